"""Compiles or loads the matcher's kernels. Left to a first airing, that would hold up every channel for seconds."""

import dataclasses

import numpy as np

from airtally import synth
from airtally.core.enrol import fingerprint
from airtally.core.model import Model
from airtally.core.pipeline import Pipeline
from airtally.core.reference import Reference
from airtally.core.segment import Entry, Snapshot, build_segment
from airtally_workers.demo.station import Recording
from airtally_workers.sources.demux import decode_bytes

_SECONDS = 4
_STREAM_RATE = 16000
"""Not the model's, so that the resampler runs too."""


def warm_up(model: Model) -> None:
    """Matches a made-up spot against a table of its own, since the real one may be empty or out of reach."""
    spot = synth.spot(1, _SECONDS, model.rate)
    segment = build_segment(model.keys, [Entry(1, Reference("warm-up", "ad", _SECONDS), fingerprint(model, [spot]))])
    # A stored table is read-only, which to numba is another type.
    for field in dataclasses.fields(segment):
        if isinstance(array := getattr(segment, field.name), np.ndarray):
            array.flags.writeable = False
    pipeline = Pipeline(Snapshot(model, [segment], [np.ones(1, np.bool_)]), "warm-up")
    air = np.concatenate([synth.speech(2, _SECONDS, _STREAM_RATE), synth.spot(1, _SECONDS, _STREAM_RATE)] * 2)
    frames = iter(Recording.from_samples(air, _STREAM_RATE).frames)
    for samples in decode_bytes(lambda _: next(frames, b""), model.rate):
        pipeline.feed(samples)
    pipeline.finish()
