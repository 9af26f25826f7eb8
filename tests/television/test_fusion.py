"""One verdict from sound and picture, through `add` and `scan` on files with both tracks."""

import numpy as np
import pytest

import airtally as library
import sounds
from airtally import scanning, synth
from airtally.settings import Settings
from telly import FPS, RATE, SPOT_S, Piece, footage, joined, sound, spot, still

LEAD_S, CARD_S = 4, 3


def voiced(seed):
    """The same bed and pictures under another voice."""
    mix = 0.3 * synth.music(30, SPOT_S, RATE) + 0.7 * synth.speech(seed, SPOT_S, RATE)
    return Piece(mix.astype(np.float32), footage(30))


def carded(seed):
    """The same soundtrack and film, with another end card."""
    return Piece(sound(40), np.concatenate([footage(40, SPOT_S - CARD_S), still(seed, CARD_S)]))


SPOTS = {
    "plain": lambda: spot(10),
    "beach": lambda: Piece(sound(20), footage(21)),
    "city": lambda: Piece(sound(20), footage(22)),
    "english": lambda: voiced(31),
    "welsh": lambda: voiced(32),
    "north": lambda: carded(41),
    "south": lambda: carded(42),
    "mute": lambda: Piece(None, footage(50)),
}


def on_air(piece):
    return joined(spot(90, LEAD_S), piece, spot(91, LEAD_S))


@pytest.fixture(scope="module")
def stocked(tmp_path_factory, airtally):
    folder = tmp_path_factory.mktemp("television")
    for name, make in SPOTS.items():
        make().write(folder / "spots" / f"{name}.mp4")
    added = airtally("add", folder / "spots", "--home", folder / "home", "--json").records
    assert [(each["outcome"], each["alias_of"]) for each in added] == [("added", None)] * len(SPOTS)
    return folder / "home"


@pytest.fixture
def scan(stocked, airtally, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRTALLY_HOME", str(stocked))

    def run(air, *options):
        result = airtally(
            "scan", air.write(tmp_path / "air.mp4") if isinstance(air, Piece) else air, *options, "--json"
        )
        assert result.exit_code == 0, result.stderr
        return result.records

    return run


def verdicts(airings):
    return [(each["reference"], each["matched"]) for each in airings]


def assert_in_place(airing, within_s=0.15):
    assert (airing["start"], airing["end"]) == pytest.approx((LEAD_S, LEAD_S + SPOT_S), abs=within_s)


@pytest.mark.parametrize("name", ["plain", "beach", "city", "english", "welsh", "north", "south"])
def test_a_spot_is_one_airing_even_if_another_shares_a_track(scan, name):
    airings = scan(on_air(SPOTS[name]()))
    assert verdicts(airings) == [(name, "both")]
    assert (airings[0]["complete"], airings[0]["alternatives"]) == (True, [])
    assert_in_place(airings[0])


def test_a_tv_spot_is_found_on_radio(scan, tmp_path):
    airings = scan(sounds.write(tmp_path / "radio.mp3", on_air(spot(10)).sound, RATE))
    assert verdicts(airings) == [("plain", "audio")]
    assert airings[0]["complete"]


def test_on_radio_spots_with_one_soundtrack_are_one_airing_that_names_both(scan, tmp_path):
    (airing,) = scan(sounds.write(tmp_path / "radio.mp3", on_air(spot(20)).sound, RATE))
    assert {airing["reference"], *airing["alternatives"]} == {"beach", "city"}


@pytest.mark.parametrize(("sound_seed", "picture_seed", "matched"), [(60, 10, "video"), (10, 60, "audio")])
def test_a_spot_is_found_with_one_track_replaced(scan, sound_seed, picture_seed, matched):
    airings = scan(on_air(Piece(sound(sound_seed), footage(picture_seed))))
    assert verdicts(airings) == [("plain", matched)]
    assert_in_place(airings[0])


@pytest.mark.parametrize("late_s", [-0.3, 0.3])
def test_sound_and_picture_may_be_apart(scan, late_s):
    air = on_air(spot(10))
    airings = scan(air._replace(sound=np.roll(air.sound, round(late_s * RATE))))
    assert verdicts(airings) == [("plain", "both")]
    assert airings[0]["complete"]
    assert_in_place(airings[0], 0.45)


def test_repeats_back_to_back_are_two_airings(scan):
    assert verdicts(scan(on_air(joined(spot(10), spot(10))))) == [("plain", "both")] * 2


def test_a_cut_spot_is_not_whole(scan):
    (airing,) = scan(on_air(Piece(sound(10)[: 5 * RATE], footage(10)[: 5 * FPS])))
    assert (airing["reference"], airing["matched"], airing["complete"]) == ("plain", "both", False)


def test_a_spot_without_sound_is_found_by_its_pictures(scan):
    assert verdicts(scan(on_air(Piece(sound(60), footage(50))))) == [("mute", "video")]


def test_a_recording_without_sound_is_scanned(scan):
    airings = scan(on_air(spot(10))._replace(sound=None))
    assert verdicts(airings) == [("plain", "video")]
    assert_in_place(airings[0])


def test_an_end_card_alone_starts_no_airing(scan):
    assert scan(on_air(Piece(sound(60), still(41)))) == []


def test_sound_only_leaves_the_pictures_out(scan):
    assert verdicts(scan(on_air(spot(10)), "--sound-only")) == [("plain", "audio")]


def test_sound_only_refuses_a_recording_without_sound(scan, airtally, tmp_path):
    result = airtally("scan", "--sound-only", Piece(None, footage(10)).write(tmp_path / "mute.mp4"))
    assert (result.exit_code, "mute.mp4 has no sound track" in result.stderr) == (1, True)


def test_a_file_with_no_usable_track_says_so(scan, airtally, tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    result = airtally("scan", tmp_path / "words.srt")
    assert (result.exit_code, "words.srt has no sound track and no picture track" in result.stderr) == (1, True)


def test_the_table_shows_what_matched(scan, airtally, tmp_path):
    header, *_, row = airtally("scan", on_air(spot(10)).write(tmp_path / "air.mp4")).stdout.splitlines()
    assert row[header.lower().index("matched") :].startswith("both")


def test_no_video_is_decoded_for_a_radio_catalogue(airtally, tmp_path, monkeypatch):
    airtally("add", sounds.write(tmp_path / "radio.wav", sound(10), RATE))
    read_media, blocks = scanning.read_media, []

    def noting(*arguments, **options):
        blocks.extend(read_media(*arguments, **options))
        return iter(blocks)

    monkeypatch.setattr(scanning, "read_media", noting)
    assert [each.matched for each in library.scan(on_air(spot(10)).write(tmp_path / "air.mp4"))] == ["audio"]
    assert all(isinstance(block, np.ndarray) for block in blocks)


@pytest.mark.parametrize(("heard", "matched"), [(True, "both"), (False, "video")])
def test_a_monitor_takes_pictures_of_any_size(stocked, heard, matched):
    air, events = on_air(spot(10)), []
    frames = air.frames[(np.arange(len(air.frames) * 10 // FPS) * FPS / 10).astype(int)].repeat(2, 1).repeat(3, 2)
    with library.Monitor(RATE, settings=Settings(stocked)) as monitor:
        for samples, pictures in zip(np.split(air.sound, 80), np.split(frames, 80), strict=True):
            events += monitor.feed(samples if heard else None, pictures)
        events += monitor.finish()
    (airing,) = [event.airing for event in events if event.event == "ended"]
    assert (airing.reference, airing.matched) == ("plain", matched)
    assert airing.start == pytest.approx(LEAD_S, abs=0.15)


def test_a_monitor_refuses_pictures_that_are_not_grey_frames(stocked):
    with library.Monitor(RATE, settings=Settings(stocked)) as monitor, pytest.raises(library.MediaError, match="uint8"):
        monitor.feed(None, np.zeros((2, 72, 128, 3), np.uint8))


def test_import_fills_history_from_pictures_alone(airtally, tmp_path):
    airtally("add", spot(10).write(tmp_path / "plain.mp4"))
    logged = on_air(spot(10))._replace(sound=None).write(tmp_path / "logger.mp4")
    assert airtally("import", logged, "--channel", "one", "--start", "2024-05-01T12:00:00Z").exit_code == 0
    assert verdicts(airtally("airings", "--since", "2024-05-01T00:00:00Z", "--json").records) == [("plain", "video")]
