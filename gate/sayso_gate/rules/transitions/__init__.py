"""The rules of each transition, as pure functions from a request to the change that should be committed."""
