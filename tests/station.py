"""A small catalogue, and recordings in which its spots air."""

import numpy as np

from airtally import Catalogue
from sounds import music, spot

RATE = 22050
SPOT_S = 8
SPOTS = {"cola": spot(1, SPOT_S, RATE), "[bold]銀行": spot(2, SPOT_S, RATE)}
COLA, BANK = SPOTS
AIR = np.r_[music(1, 6, RATE), SPOTS[COLA], music(2, 6, RATE), SPOTS[BANK], music(3, 6, RATE)]
AIRED = [(COLA, 6), (BANK, 20)]
"""Each reference in AIR, with the second at which it starts."""


def fill(settings=None):
    with Catalogue(settings) as catalogue:
        for name, samples in SPOTS.items():
            catalogue.add_samples(samples, RATE, id=name, metadata={"advertiser": "Acme"})


def summary(airings):
    return [(airing.reference, round(airing.start)) for airing in airings]
