"""Loopback servers that stand in for the chat platforms, as strict as the real ones."""
