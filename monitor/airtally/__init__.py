"""Airtally reports which known ads and tracks aired, where, when and whether whole."""
