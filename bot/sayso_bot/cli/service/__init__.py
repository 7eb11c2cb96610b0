"""`sayso service`: the gate under an account of its own, run by systemd."""
