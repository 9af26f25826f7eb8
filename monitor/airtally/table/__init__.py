"""Where the table is kept: an embedded file, or Redis."""
