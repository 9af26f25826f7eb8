"""Worker processes and their supervisor. Nothing here knows where channels come from or where events go."""
