"""The audit trail's events and seals."""
