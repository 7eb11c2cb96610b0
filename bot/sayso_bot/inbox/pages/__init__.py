"""The pages. Every module here has `routes`, with paths below /inbox, and is found without being listed."""
