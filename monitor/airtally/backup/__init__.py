"""The database and the originals in one file, which either kind of database can take back."""
