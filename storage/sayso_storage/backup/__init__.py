"""Backup, restore, and recovery from lost history."""
