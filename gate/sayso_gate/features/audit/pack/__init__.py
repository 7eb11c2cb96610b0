"""The audit pack: one signed zip for a period, which verifies with only the gate's public keys."""
