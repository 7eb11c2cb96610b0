"""What a request is, and how it may change. No I/O, and no configuration."""
