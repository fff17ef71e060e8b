"""Tables, transactions and queries: all of difdb's SQL, for SQLite and Postgres."""
