"""Halting requesters, and resuming them."""
