"""Stations that fail in known ways. Each rig sets one up on a `Stage`, and says what must come of it."""

import random
import socket
from datetime import UTC, datetime

import numpy as np

from faults.air import CHANGE_S, FAULT_S, LENGTH_S, RATE, RETURN_S, Spot, encoded
from faults.outcome import Case
from feeds import TS_DATAGRAM, SoundCards
from servers import free_port
from streams import Icecast, http_server, paced, reply

_LASTING = (FAULT_S, RETURN_S)
_SEGMENT_S = 2
_BEHIND_S = 30
_WRAP_S = 2**33 / 90_000


def refused_connection(stage, name):
    programme, server = stage.programme(name), Icecast()
    pieces = programme.tape(".mp3")
    stage.callback(server.stop)

    def play(from_s):
        server.start().feed(name, "audio/mpeg", _between(pieces, from_s), stage.clock.began_at)

    stage.script((0, lambda: play(0)), (FAULT_S, server.stop), (RETURN_S, lambda: play(RETURN_S)))
    return Case(programme, server.url(name), off=_LASTING, says="refused")


def server_that_sends_nothing(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".mp3")

    def answer(handler):
        if FAULT_S <= (now := stage.clock.now()) < RETURN_S:
            stage.clock.stopping.wait()
        else:
            _send(stage, handler, _between(pieces, now - 1, FAULT_S if now < FAULT_S else LENGTH_S))

    return Case(programme, stage.enter_context(http_server(answer)), off=_LASTING)


def stall_mid_stream(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".aac")

    def answer(handler):
        now = stage.clock.now()
        _send(stage, handler, _between(pieces, now - 1, FAULT_S if now < RETURN_S else LENGTH_S))
        stage.clock.stopping.wait()

    return Case(programme, stage.enter_context(http_server(answer)), off=_LASTING, state="stalled")


def replay_after_a_reconnect(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".mp3")

    def answer(handler):
        now = stage.clock.now()
        _send(stage, handler, _between(pieces, now - 15, CHANGE_S if now < CHANGE_S - 1 else LENGTH_S))

    return Case(programme, stage.enter_context(http_server(answer)), back_s=CHANGE_S)


def backup_30_s_behind(stage, name):
    """It takes over at 39 s, and so plays the first two spots again."""
    programme, dies_s = stage.programme(name, after=(41, 6)), 39
    pieces = programme.tape(".mp3")
    late = [(seconds + _BEHIND_S, data) for seconds, data in programme.tape(".aac")]

    def main(handler):
        if (now := stage.clock.now()) < dies_s - 1:
            _send(stage, handler, _between(pieces, now - 1, dies_s))
        else:
            reply(handler, status=503)

    backup = _relay(stage, late, from_s=dies_s - 1)
    return Case(programme, stage.enter_context(http_server(main)), backups=[backup], back_s=dies_s)


def advert_at_connection(stage, name):
    programme, advert = stage.programme(name), Spot(f"{name}-advert", 0, 6)
    opening = [(-1, data) for _, data in encoded(stage.folder / "advert.mp3", advert.samples)]
    return Case(programme, _relay(stage, programme.tape(".mp3"), opening=opening), advert=advert)


def frozen_playlist(stage, name):
    programme = stage.programme(name)
    lost = range(FAULT_S // _SEGMENT_S, RETURN_S // _SEGMENT_S)
    return Case(programme, _hls(stage, programme, lost, frozen=True), off=(20, 32), back_s=34, state="stalled")


def missing_segments(stage, name):
    programme = stage.programme(name)
    lost = range(FAULT_S // _SEGMENT_S, RETURN_S // _SEGMENT_S)
    return Case(programme, _hls(stage, programme, lost, frozen=False), off=(20, 32), back_s=34)


def corrupt_mp3_frames(stage, name):
    programme = stage.programme(name)
    return Case(programme, _icecast(stage, name, "audio/mpeg", _corrupted(programme.tape(".mp3"))), blip=_LASTING)


def corrupt_ts_packets(stage, name):
    programme = stage.programme(name)
    return Case(programme, udp(stage, _corrupted(programme.tape(".ts"))), blip=_LASTING)


def interrupted_udp(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".ts")
    return Case(programme, udp(stage, _between(pieces, 0, FAULT_S) + _between(pieces, RETURN_S)), off=_LASTING)


def new_sample_rate(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".mp3", 0, CHANGE_S) + programme.tape(".mp3", CHANGE_S, rate=44100)
    return _changed(programme, _icecast(stage, name, "audio/mpeg", pieces))


def new_layout(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".aac", 0, CHANGE_S) + programme.tape(".aac", CHANGE_S, channels=2)
    return _changed(programme, _icecast(stage, name, "audio/aac", pieces))


def new_codec_over_http(stage, name):
    programme = stage.programme(name)
    return _changed(programme, _relay(stage, programme.tape(".mp3", 0, CHANGE_S) + programme.tape(".aac", CHANGE_S)))


def new_codec_in_ts(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".ts", 0, CHANGE_S) + programme.tape(".ts", CHANGE_S, codec="aac", tables_version=1)
    return _changed(programme, udp(stage, pieces))


def new_audio_pid(stage, name):
    programme = stage.programme(name)
    moved = programme.tape(".ts", CHANGE_S, mpegts_start_pid=0x200, tables_version=1)
    return _changed(programme, udp(stage, programme.tape(".ts", 0, CHANGE_S) + moved))


def chained_ogg(stage, name):
    programme = stage.programme(name)
    pieces = programme.tape(".ogg", 0, CHANGE_S) + programme.tape(".ogg", CHANGE_S, channels=2)
    return _changed(programme, _icecast(stage, name, "application/ogg", pieces))


def timestamp_wrap(stage, name):
    programme = stage.programme(name)
    return Case(programme, udp(stage, programme.tape(".ts", output_ts_offset=round(_WRAP_S - CHANGE_S, 3))))


def unplugged_device(stage, name):
    programme, cards = _card(stage, name)

    def plug_in():
        cards.plug(name)
        _play(stage, cards, name, programme)

    stage.script((FAULT_S, lambda: cards.unplug(name)), (RETURN_S, plug_in))
    return Case(programme, f"device:{name}", off=_LASTING, says="sound card")


def device_beside_it(stage, name):
    return Case(_card(stage, name)[0], f"device:{name}")


SOURCE_FAULTS = (
    refused_connection,
    server_that_sends_nothing,
    stall_mid_stream,
    replay_after_a_reconnect,
    backup_30_s_behind,
    advert_at_connection,
    frozen_playlist,
    missing_segments,
    corrupt_mp3_frames,
    corrupt_ts_packets,
    interrupted_udp,
    new_sample_rate,
    new_layout,
    new_codec_over_http,
    new_codec_in_ts,
    new_audio_pid,
    chained_ogg,
    timestamp_wrap,
    unplugged_device,
    device_beside_it,
)


def udp(stage, pieces):
    """A feed that keeps nothing for a listener who was away."""
    port = free_port()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for data in paced(pieces, stage.clock.began_at, stage.clock.stopping):
                for start in range(0, len(data), TS_DATAGRAM):
                    sender.sendto(data[start : start + TS_DATAGRAM], ("127.0.0.1", port))

    stage.script((0, send))
    return f"udp://127.0.0.1:{port}"


def bursting(stage, pieces):
    """A feed that gives each new listener its last 15 s again."""
    return _relay(stage, pieces, burst_s=15)


def _changed(programme, url):
    return Case(programme, url, blip=(CHANGE_S, CHANGE_S))


def _between(pieces, start_s, end_s=np.inf):
    return [piece for piece in pieces if start_s <= piece[0] < end_s]


def _corrupted(pieces):
    """Noise in place of part of every twentieth piece."""
    noise = random.Random(1)
    return [
        (seconds, data[:2] + noise.randbytes(60) + data[62:] if FAULT_S <= seconds < RETURN_S and not n % 20 else data)
        for n, (seconds, data) in enumerate(pieces)
    ]


def _send(stage, handler, pieces):
    if stage.clock.now() < 0:
        reply(handler, status=503)
        return
    reply(handler)
    for data in paced(pieces, stage.clock.began_at, stage.clock.stopping):
        handler.wfile.write(data)


def _relay(stage, pieces, *, burst_s=1, from_s=0, opening=()):
    def answer(handler):
        if from_s <= (now := stage.clock.now()) < pieces[-1][0]:
            _send(stage, handler, [*opening, *_between(pieces, now - burst_s)])
        else:
            reply(handler, status=503)

    return stage.enter_context(http_server(answer))


def _icecast(stage, mount, content_type, pieces):
    server = stage.shared(Icecast)
    stage.script((0, lambda: server.feed(mount, content_type, pieces, stage.clock.began_at)))
    return server.url(mount)


def _hls(stage, programme, lost, frozen):
    """The `lost` segments are never served. If `frozen`, the playlist stands still while they are due."""
    pieces = programme.tape(".ts", pat_period=0.05)

    def playlist():
        ready = min(int(stage.clock.now() / _SEGMENT_S), LENGTH_S // _SEGMENT_S)
        if frozen and lost.start < ready <= lost.stop:
            ready = lost.start
        first = max(ready - 5, lost.stop if frozen and ready > lost.stop else 0)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{_SEGMENT_S}", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
        for number in range(first, ready):
            aired = datetime.fromtimestamp(stage.clock.began_at + number * _SEGMENT_S, UTC)
            date = aired.isoformat(timespec="milliseconds")
            lines += [f"#EXT-X-PROGRAM-DATE-TIME:{date}", f"#EXTINF:{_SEGMENT_S},", f"{number}.ts"]
        return "\n".join([*lines, ""]).encode()

    def answer(handler):
        stem = handler.path[1:].partition(".")[0]
        if stem == "live" and stage.clock.now() >= _SEGMENT_S:
            reply(handler, playlist())
        elif stem.isdigit() and int(stem) not in lost:
            start_s = int(stem) * _SEGMENT_S
            reply(handler, b"".join(data for _, data in _between(pieces, start_s, start_s + _SEGMENT_S)))
        else:
            reply(handler, status=404)

    return stage.enter_context(http_server(answer)) + "/live.m3u8"


def _cards():
    return SoundCards(unplugged_device.__name__, device_beside_it.__name__)


def _card(stage, name):
    programme, cards = stage.programme(name), stage.shared(_cards)
    stage.environment |= cards.environment
    cards.plug(name)
    stage.script((1, lambda: _play(stage, cards, name, programme)))
    return programme, cards


def _play(stage, cards, name, programme):
    cards.play(name, programme.samples[round(stage.clock.now() * RATE) :], RATE)
