"""Learning from decisions. Effects decide what can be learned; approvals decide when.

The stored entries hold the truth: each is one person's decision, grant or choice to keep being asked. No verdict is
stored. `classify` finds an action's patterns, `matching` the keys of their entries, and `judge` what those entries add
up to. This is done for a new request, and again at its claim.

Learning never overrides a rule. Whatever it cannot read with certainty raises `Unlearnable`, and a person is asked.
"""
