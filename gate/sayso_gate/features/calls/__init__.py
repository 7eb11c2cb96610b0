"""Calls that the gate makes itself."""
