"""What the gate decides, as pure functions of the configuration, a request and the time."""
