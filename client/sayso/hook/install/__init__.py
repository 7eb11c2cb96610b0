"""Puts the hook into a coding agent's settings, takes it out, and tells whether the agent will run it."""
