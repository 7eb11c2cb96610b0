"""Connections to Postgres, its schema, and how replicas share it."""
