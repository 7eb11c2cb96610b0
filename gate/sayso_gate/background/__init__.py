"""Work that goes on between calls, and how replicas share it."""
