"""Turns files and streams into samples."""
