"""The SQL database and the original media."""
