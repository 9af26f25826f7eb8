"""What the demo's station plays, and what is catalogued."""

from dataclasses import dataclass

import numpy as np

from airtally import synth
from airtally.core.reference import Kind

RATE = 22050


@dataclass(frozen=True)
class Item:
    """One item of the running order. `reference` and `complete` are what Airtally ought to say of it."""

    label: str
    start_s: float
    end_s: float
    reference: str | None
    complete: bool


@dataclass(frozen=True)
class Programme:
    references: dict[Kind, dict[str, synth.Samples]]
    items: list[Item]
    air: synth.Samples


def make_programme() -> Programme:
    coffee, tyres, ferry = (synth.spot(seed, seconds, RATE) for seed, seconds in ((1, 2.5), (2, 5), (3, 5)))
    song = synth.music(4, 20, RATE)
    running_order = [
        ("Presenter", synth.speech(5, 0.5, RATE), None, False),
        ("Tyre ad, cut off early", tyres[: round(3.5 * RATE)], "tyres", False),
        ("A few bars of a song", song[8 * RATE : 11 * RATE], "night-drive", False),
        ("An ad not catalogued", synth.spot(6, 1.5, RATE), None, False),
        ("Coffee ad", coffee, "coffee", True),
        ("Coffee ad again", coffee, "coffee", True),
        ("Presenter", synth.speech(7, 1, RATE), None, False),
    ]
    items, start = [], 0
    for label, samples, reference, complete in running_order:
        items.append(Item(label, start / RATE, (start + len(samples)) / RATE, reference, complete))
        start += len(samples)
    return Programme(
        {"ad": {"coffee": coffee, "tyres": tyres, "ferry": ferry}, "music": {"night-drive": song}},
        items,
        np.concatenate([samples for _, samples, _, _ in running_order]),
    )
