import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

import sounds
from airtally.catalogue import Catalogue
from airtally.cli.main import group
from airtally.models import default_model
from airtally.settings import Settings


@pytest.fixture
def catalogue():
    with Catalogue(Settings.from_environment()) as catalogue:
        yield catalogue


@pytest.fixture
def other_model():
    model = default_model("audio")
    return replace(model, keys=model.keys._replace(bits=model.keys.bits - 1))


@pytest.fixture
def spot(tmp_path):
    """Writes the spot of a seed to a file under spots/."""
    return lambda name, seed: sounds.write(tmp_path / "spots" / name, sounds.spot(seed, 5, 22050), 22050)


@pytest.fixture
def airtally():
    """Runs the command. With --json, the result's `records` are its lines."""

    def run(*arguments):
        result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
        if "--json" in arguments:
            result.records = [json.loads(line) for line in result.stdout.splitlines()]
        return result

    return run
