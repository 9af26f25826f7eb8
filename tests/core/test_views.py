import numpy as np
import pytest
from scipy.signal import resample

from airtally.core.slicer import Slicer
from airtally.core.views import SPEEDS, SpeedViews
from airtally.models import default_model
from sounds import music


@pytest.mark.parametrize("speed", SPEEDS)
def test_the_view_at_the_speed_of_play_agrees_best_with_the_original(speed):
    model = default_model()
    original = music(1, 5, model.rate)
    played = resample(original, round(len(original) / speed)).astype(np.float32)
    before, after = (SpeedViews(model).soft_bits(next(Slicer(model, 1).feed(one))) for one in (original, played))
    aligned = np.rint(np.arange(120) * speed).astype(int)
    agreement = [np.mean((view[:, :120] > 0) == (before[0][:, aligned] > 0)) for view in after]
    assert SPEEDS[np.argmax(agreement)] == speed
    assert max(agreement) > 0.8
