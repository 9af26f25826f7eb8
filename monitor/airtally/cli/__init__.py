"""The `airtally` command."""
