"""Subcommands of `airtally`. They import nothing heavy until they run, so that `--help` stays quick."""
