"""Batches: many requests that are made in one commit, and decided in one."""
