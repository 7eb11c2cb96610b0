"""The process that `sayso serve` runs: its start, wiring, reloads and logs."""
