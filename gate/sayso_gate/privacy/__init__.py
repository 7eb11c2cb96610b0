"""Keeps secrets out of sight and history short, and erases history when asked or when it is old."""
