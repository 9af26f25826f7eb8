import pytest

from airtally.errors import AirtallyError
from airtally.settings import Settings


def test_flags_outrank_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("AIRTALLY_REDIS_URL", "redis://127.0.0.1:1")
    monkeypatch.setenv("AIRTALLY_TABLE_MEMORY_MB", "0")
    settings = Settings.from_environment(home=tmp_path / "flag", redis_url=None)
    assert settings == Settings(tmp_path / "flag", "redis://127.0.0.1:1", table_memory_mb=0)


def test_an_empty_variable_counts_as_unset(monkeypatch):
    monkeypatch.setenv("AIRTALLY_HOME", "")
    assert Settings.from_environment().home.name == "airtally"


def test_a_budget_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("AIRTALLY_TABLE_MEMORY_MB", "1G")
    with pytest.raises(AirtallyError, match="AIRTALLY_TABLE_MEMORY_MB"):
        Settings.from_environment()
