"""The real `airtally` command, in a home of its own."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.processes import Run, run
from benchmarks.yardstick import Test

PROGRAM = Path(sys.executable).with_name("airtally")


class Airtally:
    """Runs with default settings but for `variables`, and caches its bytecode as it does for users."""

    def __init__(self, home: Path, **variables: str) -> None:
        self.home = home
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRTALLY_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        self.environment = inherited | {"AIRTALLY_HOME": str(home)} | variables

    def run(self, *arguments: str | Path) -> Run:
        return run(PROGRAM, *arguments, environment=self.environment)

    def add(self, test: Test) -> float:
        """Catalogues the test's references, and returns the CPU seconds that it took."""
        return sum(self.run("add", folder, "--kind", kind).cpu_s for kind, folder in test.folders.items())

    def scan(self, recordings: list[Path]) -> Run:
        return self.run("scan", "--json", *recordings)


def records(finished: Run) -> list[dict[str, Any]]:
    """What a command printed with `--json`."""
    return [json.loads(line) for line in finished.output.splitlines()]
