"""What the demo's stations play, and what is catalogued."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airtally import synth
from airtally.core.reference import Kind
from airtally_workers.demo.station import Recording
from airtally_workers.demo.transport import FRAME_RATE, televise

RATE = 22050
RADIO, TELEVISION = "demo-fm", "demo-tv"

_footage = partial(synth.footage, fps=FRAME_RATE, size=(90, 160))


@dataclass(frozen=True)
class Item:
    """One item of a running order. `reference`, `complete` and `matched` are what Airtally ought to say of it."""

    channel: str
    label: str
    start_s: float
    end_s: float
    reference: str | None
    complete: bool
    matched: str


@dataclass(frozen=True)
class Programme:
    """`sounds` and `films` are the references, and `air` is by channel."""

    sounds: dict[Kind, dict[str, synth.Samples]]
    films: dict[str, Recording]
    items: list[Item]
    air: dict[str, Recording]


class _Slot(NamedTuple):
    label: str
    samples: synth.Samples
    reference: str | None = None
    complete: bool = True
    matched: str = "audio"
    frames: NDArray[np.uint8] | None = None


def make_programme() -> Programme:
    coffee, tyres, ferry = (synth.spot(seed, seconds, RATE) for seed, seconds in ((1, 2.5), (2, 5), (3, 5)))
    song, ferry_frames = synth.music(4, 20, RATE), _footage(3, 5)
    radio = [
        _Slot("Presenter", synth.speech(5, 0.5, RATE)),
        _Slot("Tyre ad, cut off early", tyres[: round(3.5 * RATE)], "tyres", complete=False),
        _Slot("A few bars of a song", song[8 * RATE : round(10.5 * RATE)], "night-drive", complete=False),
        _Slot("An ad not catalogued", synth.spot(6, 1, RATE)),
        _Slot("Coffee ad", coffee, "coffee"),
        _Slot("Coffee ad again", coffee, "coffee"),
        _Slot("Presenter", synth.speech(7, 1, RATE)),
    ]
    television = [
        _Slot("News", synth.speech(8, 1, RATE), frames=_footage(8, 1)),
        _Slot("Ferry ad", ferry, "ferry", matched="both", frames=ferry_frames),
        _Slot("Weather", synth.speech(9, 1, RATE), frames=_footage(9, 1)),
        _Slot("Ferry ad, dubbed", synth.spot(10, 5, RATE), "ferry", matched="video", frames=ferry_frames),
        _Slot("News", synth.speech(11, 1.6, RATE), frames=_footage(11, 1.6)),
    ]
    return Programme(
        {"ad": {"coffee": coffee, "tyres": tyres}, "music": {"night-drive": song}},
        {"ferry": televise(ferry_frames, ferry, RATE)},
        _items(RADIO, radio) + _items(TELEVISION, television),
        {RADIO: _recorded(radio), TELEVISION: _recorded(television)},
    )


def _items(channel: str, slots: list[_Slot]) -> list[Item]:
    items, start_s = [], 0.0
    for slot in slots:
        end_s = start_s + len(slot.samples) / RATE
        items.append(Item(channel, slot.label, start_s, end_s, slot.reference, slot.complete, slot.matched))
        start_s = end_s
    return items


def _recorded(slots: list[_Slot]) -> Recording:
    samples = np.concatenate([slot.samples for slot in slots])
    frames = [slot.frames for slot in slots if slot.frames is not None]
    return televise(np.concatenate(frames), samples, RATE) if frames else Recording.from_samples(samples, RATE)
