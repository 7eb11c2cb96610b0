"""Callbacks, which wake an automation that holds no connection."""
