import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from airtally import scanning
from airtally.cli.main import group
from airtally.media import conform
from sounds import music, write
from station import AIR, AIRED, BANK, COLA, RATE, SPOT_S, fill


def scan(*arguments):
    return CliRunner().invoke(group, ["scan", *map(str, arguments)], catch_exceptions=False)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def kiss(tmp_path):
    fill()
    return write(tmp_path / "air/Kiss FM.wav", AIR, RATE)


def test_json_holds_one_full_record_for_each_airing_in_order(kiss):
    result = scan(kiss, "--json")
    first, second = records(result)
    assert (result.exit_code, result.stderr, second["reference"]) == (0, "", BANK)
    assert first == {
        "id": first["id"],
        "channel": "Kiss FM",
        "reference": COLA,
        "kind": "ad",
        "start": pytest.approx(6, abs=0.05),
        "end": pytest.approx(6 + SPOT_S, abs=0.5),
        "complete": True,
        "coverage": pytest.approx(1, abs=0.07),
        "confidence": pytest.approx(0.75, abs=0.25),
        "speed": pytest.approx(1, abs=0.005),
        "reference_start": pytest.approx(0, abs=0.5),
        "reference_end": pytest.approx(SPOT_S, abs=0.5),
        "matched": "audio",
        "version": 1,
        "aliases": [],
        "alternatives": [],
        "within": None,
        "metadata": {"advertiser": "Acme"},
    }


def test_people_get_a_table(kiss):
    header, first, second = scan(kiss).stdout.splitlines()
    assert header.split()[:4] == ["Channel", "Start", "End", "Reference"]
    assert first.startswith("Kiss FM  0:00:06.0")
    assert second.split()[4:7] == [BANK, "ad", "yes"]


def test_ids_are_stable_between_runs_and_differ_between_recordings_of_one_name(kiss, tmp_path):
    def ids(path):
        return {record["id"] for record in records(scan(path, "--json"))}

    assert ids(kiss) == ids(shutil.copy(kiss, tmp_path))
    assert len(ids(kiss) | ids(write(tmp_path / kiss.name, 0.9 * AIR, RATE))) == 4


def test_a_bad_file_is_named_and_the_rest_are_scanned(kiss):
    (kiss.parent / "Broken.mp3").write_text("Not sound.")
    (kiss.parent / "notes.txt").write_text("A stray.")
    result = scan(kiss.parent, "missing.mp3", "--json")
    broken, missing = result.stderr.splitlines()
    assert "Broken.mp3 is damaged" in broken
    assert "missing.mp3 does not exist" in missing
    assert (result.exit_code, len(records(result))) == (1, 2)


def test_a_file_that_crashes_its_decoder_is_named_and_the_rest_are_scanned(kiss, monkeypatch):
    read_media = scanning.read_media

    def fragile(path, rate, **options):
        return read_media(path, rate, **options) if path == kiss else os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(scanning, "read_media", fragile)
    result = scan("fatal.mp3", kiss, "--json")
    assert "fatal.mp3 was not scanned" in result.stderr
    assert (result.exit_code, len(records(result))) == (1, 2)


@pytest.mark.parametrize(
    ("name", "rate", "layout"),
    [("a.mp3", 8000, [1]), ("a.m4a", 44100, [1, -1]), ("a.opus", 48000, [1, 1]), ("a.ac3", 48000, [0, 0, 1, 0, 0, 0])],
)
def test_spots_are_found_in_any_format_rate_and_layout(kiss, name, rate, layout):
    path = write(kiss.with_name(name), np.outer(conform(AIR, RATE, rate), layout), rate)
    found = [(record["reference"], record["start"]) for record in records(scan(path, "--json"))]
    assert found == [(reference, pytest.approx(start_s, abs=0.05)) for reference, start_s in AIRED]


def test_a_gap_in_the_recording_is_not_the_stations_fault(kiss):
    cut, whole = records(scan(write(kiss.with_suffix(".mka"), AIR, RATE, gap=(11, 17)), "--json"))
    assert (cut["reference"], cut["complete"]) == (COLA, None)
    assert whole["start"] == pytest.approx(20, abs=0.05)


def test_when_nothing_aired_it_says_so(kiss):
    result = scan(write(kiss, music(9, 10, RATE), RATE))
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "No catalogued reference aired.\n")


def test_an_empty_catalogue_is_an_error(tmp_path):
    result = scan(write(tmp_path / "a.wav", AIR, RATE), "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "catalogue is empty" in result.stderr


def test_a_redis_without_the_table_is_an_error(tmp_path, redis_server):
    result = scan(write(tmp_path / "a.wav", AIR, RATE), "--json", "--redis-url", redis_server.url)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no table" in result.stderr


def test_a_folder_without_recordings_is_an_error(tmp_path):
    result = scan(tmp_path)
    assert result.exit_code == 1
    assert "no sound or video files" in result.stderr


def test_equal_stems_get_as_much_of_their_path_as_sets_them_apart():
    paths = ["/x/solo.mp3", "/x/mon/kiss.mp3", "/y/mon/kiss.mp3", "/x/tue/kiss.mp3", "/x/jazz.mp3", "/x/jazz.wav"]
    names = ["solo", "x/mon/kiss", "y/mon/kiss", "tue/kiss", "jazz.mp3", "jazz.wav"]
    assert scanning.channel_names([Path(path) for path in paths]) == names
