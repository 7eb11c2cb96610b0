"""`sayso service`: the gate under an account of its own, run by systemd.

- `/var/lib/sayso` holds the configuration, each of its secrets as a file, and the embedded database. Its folder
  `retired-receipt-keys` has the public keys for receipts from before the move.
- `/opt/sayso` holds a copy of the program that only root can change.
- `/etc/systemd/system/sayso.service` is the unit, and `/etc/sayso-service.json` says how far the move has come.

A set-up with a database of its own is refused, since whoever can reach that database can sign in.
"""
