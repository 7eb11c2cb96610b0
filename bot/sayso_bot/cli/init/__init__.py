"""Guided changes to the configuration: connecting a chat, adding people, and replacing keys."""
