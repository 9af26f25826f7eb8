import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

import sounds
from airtally.errors import MediaError
from airtally.media import read_audio, read_media
from airtally.media.samples import Gap
from airtally.media.scene import Scene
from airtally.media.shrink import shrink
from clocks import BEEP_S, RATE, Seen, remux, write_clock

CONTAINERS = Path(__file__).parents[3] / "shared" / "containers"
WRAP_S = 2**33 / 90_000


def see(path):
    return Seen(read_media(path, RATE))


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    return write_clock(tmp_path_factory.mktemp("clock") / "clock.ts")


@pytest.mark.parametrize("fps", [5, 24, 25, Fraction(30000, 1001), 50, 60])
def test_any_frame_rate_gives_the_frame_near_each_tenth_of_a_second(tmp_path, fps):
    seen = see(write_clock(tmp_path / "a.mp4", fps=fps, sound_s=0))
    assert seen.at_s[:40] == pytest.approx(np.arange(40) / 10)
    assert seen.shown_s == pytest.approx(seen.at_s, abs=0.065 if fps > 10 else 0.115)
    assert seen.seconds == pytest.approx(4, abs=0.11)
    assert all(isinstance(scene.samples, Gap) for scene in seen.scenes)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("ten-bit.mkv", {"pix_fmt": "yuv422p10le"}),
        ("interlaced.ts", {"options": {"flags": "+ildct+ilme"}}),
        ("anamorphic.ts", {"codec": "mpeg2video", "audio_codec": "mp2", "size": (288, 176), "options": {"bf": "2"}}),
        ("full-range.avi", {"codec": "mjpeg", "audio_codec": "pcm_s16le", "pix_fmt": "yuvj420p"}),
        ("rgb.mov", {"codec": "png", "pix_fmt": "rgb24", "size": (50, 90)}),
    ],
)
def test_any_format_keeps_its_pictures_beside_its_sound(tmp_path, name, options):
    seen = see(write_clock(tmp_path / name, **options))
    assert seen.at_s == pytest.approx(np.arange(len(seen.at_s)) / 10)
    assert len(seen.at_s) >= 40
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S], abs=0.07)


def test_the_sound_is_the_same_with_and_without_pictures(clock):
    alone = list(read_media(clock, RATE, pictures=False))
    assert not any(isinstance(block, Scene) for block in alone)
    heard, both = np.concatenate(alone), np.concatenate([scene.samples for scene in see(clock).scenes])
    assert np.array_equal(both[: len(heard)], heard)


@pytest.mark.parametrize("size", [(1080, 1920), (576, 720), (100, 150), (36, 64)])
def test_each_pixel_is_the_mean_of_its_area(size):
    grey = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    rows = np.repeat(grey, 72, axis=0).reshape(72, size[0], -1).mean(axis=1)
    means = np.repeat(rows, 128, axis=1).reshape(72, 128, -1).mean(axis=2)
    assert np.abs(shrink(av.VideoFrame.from_ndarray(grey, "gray")) - means).max() < 0.51


@pytest.mark.parametrize("sound_s", [0, 4])
@pytest.mark.parametrize("shifts_s", [(500, 0), (0, 0), (0, 9000), (WRAP_S - 2, 50_000)])
def test_joined_recordings_follow_each_other_whatever_their_clocks(tmp_path, shifts_s, sound_s):
    one = write_clock(tmp_path / "one.ts", sound_s=sound_s)
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(remux(one, tmp_path / "part.ts", s).read_bytes() for s in shifts_s))
    seen = see(path)
    assert seen.seconds == pytest.approx(8, abs=0.35)
    assert len(seen.at_s) == pytest.approx(80, abs=3)
    assert np.interp([2, 6], seen.at_s, seen.shown_s) == pytest.approx([2, 2], abs=0.25)
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S] * (2 if sound_s else 0), abs=0.07)


@pytest.mark.parametrize(("pid", "codec"), [("256", "libx264"), ("600", "mpeg2video")])
def test_a_new_size_pid_or_codec_is_followed(clock, tmp_path, pid, codec):
    second = write_clock(tmp_path / "b.ts", size=(288, 352), codec=codec)
    remux(second, tmp_path / "c.ts", 4.1, mpegts_start_pid=pid)
    (path := tmp_path / "joined.ts").write_bytes(clock.read_bytes() + (tmp_path / "c.ts").read_bytes())
    assert see(path).shown_at_beeps() == pytest.approx([BEEP_S] * 2, abs=0.07)


def test_lost_pictures_leave_a_hole_and_move_nothing(tmp_path):
    whole = write_clock(tmp_path / "a.ts", 8, options={"g": "25", "sc_threshold": "0"})
    seen = see(remux(whole, tmp_path / "b.ts", keep=lambda kind, at_s: kind == "audio" or not 2.99 < at_s < 5.99))
    assert not ((seen.at_s > 3.3) & (seen.at_s < 5.9)).any()
    assert len(seen.at_s) == pytest.approx(50, abs=3)
    assert seen.shown_s == pytest.approx(seen.at_s, abs=0.2)


def test_damaged_bytes_move_nothing(clock, tmp_path):
    data, rng = np.frombuffer(clock.read_bytes(), np.uint8).copy(), np.random.default_rng(1)
    data[rng.integers(4000, len(data), 60)] = rng.integers(0, 256, 60)
    (path := tmp_path / "a.ts").write_bytes(data.tobytes())
    seen = see(path)
    assert len(seen.at_s) == pytest.approx(41, abs=2)
    assert np.median(np.abs(seen.shown_s - seen.at_s)) < 0.15


@pytest.mark.parametrize("damaged", [[0], [40], [40, 41], [-1]])
def test_a_damaged_timestamp_moves_nothing(tmp_path, damaged):
    data = bytearray(write_clock(tmp_path / "a.ts", sound_s=0).read_bytes())
    headers = [match.start() for match in re.finditer(b"\0\0\1\xe0", data)]
    for n, at in enumerate(headers[index] for index in damaged):
        data[at + 10] += 1 + 5 * n  # Each step is 47 s.
    (path := tmp_path / "b.ts").write_bytes(data)
    assert see(path).seconds == pytest.approx(4, abs=0.21)


@pytest.mark.parametrize("stops", ["audio", "video"])
def test_a_track_that_stops_is_not_waited_for(tmp_path, stops):
    whole = write_clock(tmp_path / "a.ts", 150, fps=10, size=(16, 16), audio_codec="mp2")
    seen = see(remux(whole, tmp_path / "b.ts", keep=lambda kind, at_s: kind != stops or at_s < 3))
    assert seen.seconds == pytest.approx(150, abs=0.2)
    assert len(seen.at_s) == pytest.approx(1500 if stops == "audio" else 30, abs=5)
    assert max(len(scene.samples) for scene in seen.scenes) <= 31 * RATE


def test_cover_art_is_no_picture_track(tmp_path):
    path = sounds.write(tmp_path / "a.mp3", sounds.speech(1, 1, 44100), 44100, cover=True)
    assert np.array_equal(np.concatenate(list(read_media(path, RATE))), np.concatenate(list(read_audio(path, RATE))))


def test_a_file_without_a_usable_track_says_so(tmp_path):
    (path := tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nWords\n")
    with pytest.raises(MediaError, match="no sound track and no picture track"):
        list(read_media(path, RATE))
    with pytest.raises(MediaError, match=r"has no sound track\."):
        list(read_media(write_clock(tmp_path / "a.mp4", 1, sound_s=0), RATE, pictures=False))


@pytest.mark.parametrize("path", [*sorted(CONTAINERS.glob("*.ts")), *sorted(CONTAINERS.glob("*/*.m3u8"))], ids=str)
def test_broadcasters_own_files_are_read(path):
    blocks = list(read_media(path, RATE))
    assert len(blocks[0]) if path.name.startswith("heaac") else len(Seen(blocks).frames)


@pytest.mark.parametrize("first", ["sound", "pictures"])
def test_tracks_that_are_stored_one_after_the_other_still_meet(clock, tmp_path, first):
    packets = np.frombuffer(clock.read_bytes(), np.uint8).reshape(-1, 188)
    late = (packets[:, 1] & 0x1F == 1) & (packets[:, 2] == (first == "pictures"))
    (path := tmp_path / "a.ts").write_bytes(packets[~late].tobytes() + packets[late].tobytes())
    assert np.array_equal(see(path).frames, see(clock).frames)
