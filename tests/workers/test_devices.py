"""Sound cards, through the real PortAudio."""

import io
import json
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from airtally.errors import MediaError
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources import capture, device
from airtally_workers.sources.capture import HEADER, Device, Kind, find
from airtally_workers.sources.factory import open_source
from airtally_workers.sources.signal import Break
from feeds import SoundCards, listen, pitch, tone
from streams import AIRTALLY

RATE = 16000


@pytest.fixture
def cards(monkeypatch):
    with SoundCards("studio", "tuner") as cards:
        for name, value in cards.environment.items():
            monkeypatch.setenv(name, value)
        yield cards


def card(name, *inputs):
    return open_source(f"device:{name}", ChannelConfig(name, "", input_channels=inputs))


def plug(cards, name):
    """The left plays 300 Hz, and the right 500 Hz."""
    cards.plug(name)
    cards.play(name, np.c_[tone(300, 60, RATE), tone(500, 60, RATE)], RATE)


def test_devices_lists_the_cards_that_are_plugged_in(cards):
    def devices(*options):
        return subprocess.run([AIRTALLY, "devices", *options], capture_output=True, text=True, check=True)

    assert "No sound card" in devices().stderr
    cards.plug("tuner")
    assert [json.loads(line)["url"] for line in devices("--json").stdout.splitlines()] == ["device:tuner"]
    assert "device:tuner" in devices().stdout


def test_the_chosen_input_channel_is_heard(cards):
    plug(cards, "tuner")
    assert [pitch(listen(card("tuner", number), RATE, 1.5), RATE) for number in (1, 2)] == [300, 500]
    with pytest.raises(MediaError, match="no input channel 99"):
        listen(card("tuner", 99), RATE, 1)


def test_an_unplugged_card_is_noticed_and_found_again_while_another_plays_on(cards):
    plug(cards, "studio")
    plug(cards, "tuner")
    source = card("tuner", 1)
    with closing(card("studio", 2)(RATE)) as other, closing(source(RATE)) as signals:
        next(other), next(signals)
        cards.unplug("tuner")
        with pytest.raises(MediaError, match="sound card"):
            list(signals)
        with pytest.raises(MediaError, match="no such sound card"):
            next(source(RATE))
        plug(cards, "tuner")
        assert pitch(listen(source, RATE, 1.5), RATE) == 300
        assert pitch(listen(lambda _: other, RATE, 4), RATE) == 500


def test_an_overflow_is_a_break_in_its_place(monkeypatch):
    """PulseAudio buffers instead of overflowing, so here PortAudio is a mock."""

    def stream(callback, finished_callback, **_):
        for overflow in False, True:
            callback(bytes(4 * 100), 100, None, SimpleNamespace(input_overflow=overflow))
        finished_callback()
        return MagicMock(samplerate=RATE)

    def messages(arguments, _):
        capture.Capture(out := io.BytesIO()).run(arguments)
        out.seek(0)
        while (header := HEADER.unpack(out.read(HEADER.size)))[0] != Kind.FAILED:
            yield Kind(header[0]), out.read(header[1])

    sounddevice = MagicMock(RawInputStream=stream, PortAudioError=OSError)
    sounddevice.query_devices.return_value = [
        {"index": 0, "name": "tuner", "hostapi": 0, "max_input_channels": 1, "default_samplerate": RATE}
    ]
    monkeypatch.setitem(sys.modules, "sounddevice", sounddevice)
    monkeypatch.setattr(device, "_messages", messages)
    assert [type(signal) for signal in card("tuner")(RATE)] == [np.ndarray, Break, np.ndarray]


def test_a_missing_portaudio_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = subprocess.run([AIRTALLY, "devices"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "apt-get install libportaudio2" in result.stderr


def test_a_card_is_found_by_part_of_its_name_or_under_a_new_number_but_never_guessed():
    names = ["USB Audio: - (hw:2,0)", "PCH: Analog (hw:0,0)", "PCH: Alt Analog (hw:0,2)", "PCH"]
    devices = [Device(index, name, "ALSA", 2, 48000) for index, name in enumerate(names)]
    assert [find(devices, name).index for name in ("usb", "USB Audio: - (hw:1,0)", "PCH")] == [0, 0, 3]
    with pytest.raises(MediaError, match="several"):
        find(devices, "Analog")
