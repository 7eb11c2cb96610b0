"""OpenTelemetry: what becomes of a request, as spans in its caller's trace."""
