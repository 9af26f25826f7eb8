import numpy as np
import pytest

from airtally import synth
from airtally.core.model import Model
from airtally.errors import AirtallyError
from airtally.training import train as training
from screens import write_video


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for seed in range(12):
        write_video(folder / f"{seed}.mp4", synth.footage(seed, 5, 10, (72, 128)), 10)
    return folder


@pytest.mark.parametrize(("recipe", "bits"), [("video", 128), ("thesis-video", 32)])
def test_a_model_for_pictures_tells_footage_apart(clips, recipe, bits, monkeypatch):
    monkeypatch.setattr(training, "_TRAINING_EXCERPTS", 150)
    monkeypatch.setattr(training, "_VALIDATION_EXCERPTS", 40)
    model = Model.from_bytes(training.train([clips], recipe=recipe, gammas=[0.01]).to_bytes())
    assert (model.medium, model.encoder.bits) == ("video", bits)
    one, other = (synth.footage(seed, 5, 10, (72, 128)) for seed in (50, 51))
    codes = [
        np.unpackbits(model.encoder.encode(model.features.level(model.features.extract(frames)[0])))
        for frames in (one, (0.9 * one).astype(np.uint8), other)
    ]
    assert np.mean(codes[0] != codes[1]) < 0.15 < 0.3 < np.mean(codes[0] != codes[2])


def test_too_few_clips_are_refused(clips):
    with pytest.raises(AirtallyError, match="1 files with 4 s of pictures, and at least 8"):
        training.train([clips / "0.mp4"], recipe="video")
