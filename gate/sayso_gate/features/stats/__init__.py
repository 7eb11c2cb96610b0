"""How much the gate asks of its reviewers, and where it could ask less."""
