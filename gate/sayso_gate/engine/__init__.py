"""Carries the rules out on Postgres: submit, decide, claim and read, and the work between calls."""
