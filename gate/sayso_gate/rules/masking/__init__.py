"""Keeps secrets off cards, and out of history."""
