"""Puts made-up sound on the air of a pipeline, with a table built in memory."""

import numpy as np

from airtally import synth
from airtally.core.enrol import fingerprint
from airtally.core.pipeline import Pipeline
from airtally.core.reference import Reference
from airtally.core.segment import Entry, Snapshot, build_segment
from airtally.models import default_model

MODEL = default_model()
RATE = MODEL.rate


def music(seed, seconds):
    return synth.music(seed, seconds, RATE)


def speech(seed, seconds):
    return synth.speech(seed, seconds, RATE)


def spot(seed, seconds):
    return synth.spot(seed, seconds, RATE)


def voiced(bed, seed):
    """A spot: a voice over `bed`, which is 10 dB down."""
    return speech(seed, len(bed) / RATE + 1)[: len(bed)] + 0.3 * bed


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def noise(seed, seconds, rms=0.07):
    return rms * np.random.default_rng(seed).standard_normal(round(seconds * RATE), np.float32)


def tone(seconds, *hz):
    times = np.arange(round(seconds * RATE)) / RATE
    return sum(0.1 * np.sin(2 * np.pi * one * times) for one in hz).astype(np.float32)


def part(sound, start_s, end_s=None):
    return sound[round(start_s * RATE) : None if end_s is None else round(end_s * RATE)]


def joined(*sounds):
    return np.concatenate(sounds, dtype=np.float32)


def entries_of(ads=None, tracks=None):
    named = [(name, "ad", sound) for name, sound in (ads or {}).items()]
    named += [(name, "music", sound) for name, sound in (tracks or {}).items()]
    return [
        Entry(serial, Reference(name, kind, len(sound) / RATE), fingerprint(MODEL, [sound]))
        for serial, (name, kind, sound) in enumerate(named)
    ]


def table(ads=None, tracks=None):
    entries = entries_of(ads, tracks)
    return Snapshot(MODEL, [build_segment(MODEL.keys, entries)], [np.ones(len(entries), bool)])


def events_of(snapshot, *sounds):
    """A number among `sounds` is that many seconds of outage. Checks the life cycle of every airing."""
    pipeline, events = Pipeline(snapshot, "test"), []
    for sound in sounds:
        events += pipeline.skip(sound) if np.isscalar(sound) else pipeline.feed(sound)
    events += pipeline.finish()
    for airing_id in {event.airing.id for event in events}:
        life = [event.event for event in events if event.airing.id == airing_id]
        assert life in (["started", "ended"], ["started", "retracted"])
    return events


def aired(snapshot, *sounds):
    ended = [event.airing for event in events_of(snapshot, *sounds) if event.event == "ended"]
    return sorted(ended, key=lambda airing: (round(airing.start), airing.kind))


def names(airings):
    return [(airing.reference, airing.complete) for airing in airings]
