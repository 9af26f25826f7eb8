from dataclasses import replace

import numpy as np
import pytest

import airtally
from airtally import api, scanning
from airtally.catalogue import open_table
from airtally.media import conform
from sounds import write
from station import AIR, AIRED, BANK, COLA, RATE, SPOTS, fill, summary


def feed(monitor, samples, size=RATE // 2):
    return [event for start in range(0, len(samples), size) for event in monitor.feed(samples[start : start + size])]


def ended(events):
    return [event.airing for event in events if event.event == "ended"]


def anonymous(airings):
    return [replace(airing, id="", channel="") for airing in airings]


@pytest.fixture
def redis_settings(redis_server):
    """A table that is read from Redis at every probe."""
    settings = airtally.Settings.from_environment(redis_url=redis_server.url, table_memory_mb=0)
    fill(settings)
    return settings


def test_every_exported_name_loads():
    assert all(getattr(airtally, name).__name__ == name for name in airtally.__all__)
    assert not hasattr(airtally, "scna")


def test_a_file_an_array_and_a_stream_give_the_same_airings(tmp_path):
    fill()
    from_file = airtally.scan(write(tmp_path / "kiss.wav", AIR, RATE, codec="pcm_f32le"))
    monitor = airtally.Monitor(RATE)
    streamed = ended(feed(monitor, AIR, 3001) + monitor.finish())
    assert summary(from_file) == AIRED
    assert from_file[0].channel == "kiss"
    assert anonymous(from_file) == anonymous(airtally.scan(AIR, RATE)) == anonymous(streamed)


def test_an_array_may_be_integer_stereo_at_any_rate():
    fill()
    samples = (np.outer(conform(AIR, RATE, 37_800), [1, -1]) * 20_000).astype(np.int16)
    assert summary(airtally.scan(samples, 37_800)) == AIRED


def test_bad_input_raises(tmp_path):
    fill()
    with pytest.raises(airtally.MediaError, match="does not exist"):
        airtally.scan(tmp_path / "missing.mp3")
    with pytest.raises(airtally.MediaError, match="NaN"):
        airtally.scan(np.r_[AIR, np.nan], RATE)
    with pytest.raises(TypeError, match="rate"):
        airtally.scan(AIR)


def test_the_decoders_name_a_clip_and_make_no_guess_at_another():
    model = airtally.load_model("audio")

    def codes(samples):
        return airtally.codes_of(model, airtally.conform(samples, RATE, model.rate))

    references = {name: codes(samples) for name, samples in SPOTS.items()}
    assert airtally.decode_single(references, codes(AIR[8 * RATE : 12 * RATE]), 0.3) == COLA
    assert airtally.decode_list(references, codes(AIR[: 4 * RATE]), 0.3) == {}


def test_a_monitor_announces_a_spot_while_it_is_on_air():
    fill()
    monitor = airtally.Monitor(RATE, channel="kiss")
    (started,) = feed(monitor, AIR[: 11 * RATE])
    (last,) = monitor.finish()
    assert (started.event, started.airing.channel, started.airing.reference) == ("started", "kiss", COLA)
    assert (last.event, last.airing.id, last.airing.complete) == ("ended", started.airing.id, None)
    with pytest.raises(ValueError, match="finished"):
        monitor.feed(AIR)


def test_a_skip_moves_later_airings():
    fill()
    monitor = airtally.Monitor(RATE)
    events = feed(monitor, AIR[: 2 * RATE]) + monitor.skip(100) + feed(monitor, AIR[2 * RATE :]) + monitor.finish()
    assert summary(ended(events)) == [(reference, start_s + 100) for reference, start_s in AIRED]


def test_a_monitor_notices_references_added_while_it_runs(monkeypatch):
    monkeypatch.setattr(api, "_REFRESH_S", 0)
    monitor = airtally.Monitor(RATE)
    events = feed(monitor, AIR[: 16 * RATE])
    fill()
    assert summary(ended(events + feed(monitor, AIR[16 * RATE :]) + monitor.finish())) == [(BANK, 20)]


def test_a_monitor_raises_during_an_outage_and_keeps_time(redis_server, redis_settings):
    monitor = airtally.Monitor(RATE, settings=redis_settings)
    redis_server.stop()
    for part in np.split(AIR[: 16 * RATE], 2):
        with pytest.raises(airtally.TableUnavailableError):
            monitor.feed(part)
    redis_server.start()
    (airing,) = ended(feed(monitor, AIR[16 * RATE :]) + monitor.finish())
    assert (airing.reference, airing.start) == (BANK, pytest.approx(20, abs=0.05))


def scan_with_mishap(settings, mishap, *, once=False):
    mishaps = [mishap]

    def read(rate):
        first, second = np.array_split(conform(AIR, RATE, rate), 2)
        yield first
        if mishaps:
            mishaps.pop()()
        yield second

    with open_table(settings) as table:
        return scanning.Scanner(table).scan(read, "kiss", "", once=once)


def test_a_scan_starts_again_when_its_table_was_lost_and_refilled(redis_server, redis_settings):
    assert summary(scan_with_mishap(redis_settings, redis_server.client().flushall).airings) == AIRED


def test_a_scan_that_cannot_start_again_fails(redis_server, redis_settings):
    with pytest.raises(airtally.TableUnavailableError):
        scan_with_mishap(redis_settings, redis_server.client().flushall, once=True)


def test_a_scan_fails_when_its_table_stays_away(redis_server, redis_settings):
    with pytest.raises(airtally.TableUnavailableError):
        scan_with_mishap(redis_settings, redis_server.stop)


def test_a_scan_keeps_to_the_catalogue_that_it_began_with():
    fill()
    with airtally.Catalogue() as catalogue:
        result = scan_with_mishap(catalogue.settings, lambda: catalogue.remove([COLA, BANK]))
    assert summary(result.airings) == AIRED
