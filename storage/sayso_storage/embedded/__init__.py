"""A private Postgres server that starts and stops with the gate, for installations that name no database."""

from sayso_storage.embedded.programs import binaries
from sayso_storage.embedded.supervisor import embedded_postgres, running_gates_url

__all__ = ["binaries", "embedded_postgres", "running_gates_url"]
