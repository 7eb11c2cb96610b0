"""Decides, with no I/O, whether an action goes through, is refused or is put to people, and to whom."""
