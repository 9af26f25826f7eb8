"""Listens to a source just long enough to say what it holds."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from airtally.errors import MediaError
from airtally.media.samples import Gap
from airtally.media.scene import Scene
from airtally.media.tracks import Track
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources.demux import is_air, track_listener
from airtally_workers.sources.factory import open_source
from airtally_workers.sources.signal import Title

_RATE = 8000
_LISTEN_S = 2  # Long enough for a multiplex to name its services, and for a title to come.
_RAW = Track("audio", "pcm", 0)  # What a source without a container, such as a sound card, holds.


@dataclass
class Findings:
    tracks: Sequence[Track] = (_RAW,)
    heard: Track = _RAW
    title: str | None = None


def probe(channel: ChannelConfig) -> Findings:
    """Raises `MediaError` if neither sound nor pictures come."""
    findings, samples = Findings(), 0

    def found(tracks: Sequence[Track], chosen: Track) -> None:
        findings.tracks, findings.heard = tracks, chosen

    token = track_listener.set(found)
    try:
        with closing(open_source(channel.url, channel)(_RATE)) as signals:
            for signal in signals:
                if isinstance(signal, Title):
                    findings.title = signal.text
                elif isinstance(signal, Scene) and is_air(signal):
                    samples += len(signal.samples)
                elif isinstance(signal, np.ndarray) and not isinstance(signal, Gap):
                    samples += len(signal)
                if samples >= _LISTEN_S * _RATE:
                    break
    except MediaError:
        if not samples:
            raise
    finally:
        track_listener.reset(token)
    if not samples:
        raise MediaError("the stream ended before any sound came")
    return findings
