"""What can go wrong with the database, split by what the caller should do."""


class StorageError(Exception):
    """The database cannot be used as it is. The text tells the operator what to fix."""


class DatabaseUnused(StorageError):
    def __init__(self) -> None:
        super().__init__("No gate has used this database yet. Start one with `sayso serve`.")


class DatabaseUnavailable(StorageError):
    """Postgres did not answer. A write may or may not have been committed; the same call is safe to repeat."""


class CannotWrite(DatabaseUnavailable):
    """Its disk is full, or it is read-only. The text says which, and may be shown to anyone."""
