"""What is used of each limit. Limits are enforced in the commit, not here."""
