"""What running processes use, as Linux tells it."""

import os
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    cpu_s: float
    memory_mb: float
    """Proportional set size: a page that processes share is counted once among them."""
    threads: int
    descriptors: int


def usage(*pids: int) -> Usage:
    return Usage(*map(sum, zip(*map(_usage, pids), strict=True)))


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def _usage(pid: int) -> Usage:
    folder = Path(f"/proc/{pid}")
    fields = (folder / "stat").read_text().rpartition(") ")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    memory_kb = int((folder / "smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return Usage(cpu_s, memory_kb / 1024, int(fields[17]), len(list((folder / "fd").iterdir())))
