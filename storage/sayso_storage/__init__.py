"""All SQL, the typed records, the migration runner and the embedded Postgres."""
