"""Erases history, when asked or when it is old."""
