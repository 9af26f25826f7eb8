"""Samples in, airings out. Nothing here does I/O or reads a clock."""
