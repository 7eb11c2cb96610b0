"""The web inbox: pages rendered on the server, where reviewers sign in, read and decide."""
