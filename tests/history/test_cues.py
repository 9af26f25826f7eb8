from dataclasses import replace

from airtally.history.logged import LoggedCue
from airtally.settings import Settings
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.events import CueEvent
from airtally_workers.metrics import Metrics
from airtally_workers.recorder import Recorder
from past import T0, airtally

OUT = LoggedCue("tv", T0, "out", 2**32 - 1, 30.0, "splice_insert", "/DA=")
IN = LoggedCue("tv", T0 + 30, "in", None, None, "time_signal", "/DE=")


def record(*cues):
    published = []
    with Recorder(Settings.from_environment(), published.append, Metrics()) as recorder:
        recorder.configure([ChannelConfig("tv", "-")])
        for cue in cues:
            recorder.record(CueEvent(cue, T0))
    return [event.cue for event in published]


def test_cues_are_published_and_kept_once_across_a_restart_and_a_backup(database_url, tmp_path):
    assert record(OUT) == [OUT]
    record(replace(OUT, takes_effect_at=T0 + 0.3), IN)
    assert airtally("backup", tmp_path / "backup.zip").exit_code == 0
    assert airtally("restore", tmp_path / "backup.zip", "--force").exit_code == 0
    assert airtally("cues", "--json").records == [OUT.record(), IN.record()]
    assert airtally("cues", "--json", "--since", "2025-01-15T08:00:10Z").records == [IN.record()]
    assert "splice_insert" in airtally("cues").stdout
