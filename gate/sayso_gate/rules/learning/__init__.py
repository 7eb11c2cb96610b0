"""Learning from decisions. Effects decide what can be learned; approvals decide when."""
