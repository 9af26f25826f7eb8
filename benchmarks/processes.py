"""Runs programs and times them."""

import resource
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_ERROR_LINES = 15


class BenchmarkError(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Run:
    output: str
    wall_s: float
    cpu_s: float
    """User and system time of the program, and of every descendant that it waited for."""


def run(*command: str | Path, environment: Mapping[str, str] | None = None) -> Run:
    """The CPU time is right only if no other child of this process is waited for meanwhile."""
    began, used_s = time.monotonic(), _childrens_cpu_s()
    try:
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise BenchmarkError(f"{command[0]} cannot be run: {error.strerror}.") from error
    if done.returncode:
        said = "\n".join((done.stderr or done.stdout).decode(errors="replace").splitlines()[-_ERROR_LINES:])
        raise BenchmarkError(f"{' '.join(map(str, command[:3]))} ended with status {done.returncode}:\n{said}")
    return Run(done.stdout.decode(errors="replace"), time.monotonic() - began, _childrens_cpu_s() - used_s)


def _childrens_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
