"""Turns what channels report into history."""

from airtally_workers.recorder.recorder import Recorder

__all__ = ["Recorder"]
