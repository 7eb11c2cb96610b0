"""Requests: the one commit that writes them, and the queries that find them."""
