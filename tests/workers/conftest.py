import dataclasses

import pytest

import sounds
from airtally.catalogue import Catalogue
from airtally.settings import Settings


@pytest.fixture
def add_spots():
    """`add_spots(coffee=(seed, seconds))` catalogues `sounds.spot` in this test's home, and returns the settings."""

    def add(redis_url=None, **spots):
        settings = dataclasses.replace(Settings.from_environment(), redis_url=redis_url)
        with Catalogue(settings) as catalogue:
            for name, (seed, seconds) in spots.items():
                catalogue.add_samples(sounds.spot(seed, seconds, 22050), 22050, id=name)
        return settings

    return add
