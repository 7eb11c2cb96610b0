"""The rules: lifecycle, policy, learning, audit, delivery and the HTTP API. It knows no chat platform."""
