"""The tamper-evident audit trail: sealing, erasing, verifying and exporting."""
