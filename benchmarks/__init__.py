"""Measurements of the installed command. `python -m benchmarks.acceptance` runs them all."""
