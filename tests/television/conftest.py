import json

import pytest
from click.testing import CliRunner

from airtally.cli.main import group


@pytest.fixture(scope="session")
def airtally():
    """Runs the command. With --json, the result's `records` are its lines."""

    def run(*arguments):
        result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
        if "--json" in arguments:
            result.records = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run
