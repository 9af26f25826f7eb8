"""How long `train` takes, and whether it reproduces the shipped model."""

import random
from collections.abc import Iterator
from pathlib import Path

from airtally.models import default_model
from benchmarks.bench import Bench
from benchmarks.command import records
from benchmarks.rows import Row, at_most
from benchmarks.yardstick import duration_s

_MATERIAL_S = 3 * 3600


def measure(bench: Bench) -> Iterator[Row]:
    corpus, airtally = bench.yardstick.training_corpus(), bench.airtally()
    music, speech = corpus / "music", corpus / "speech"

    # This run comes first, so that the timed one finds its kernels compiled.
    whole = airtally.run("train", *sorted(music.glob("*.ogg")), "--json", "-o", bench.folder() / "model.npz")
    trained, shipped = records(whole)[0]["model"], default_model().id
    yield Row("model from the documented command", trained, shipped, trained == shipped)
    yield Row("wall time of that training", f"{whole.wall_s:.0f} s")

    files, seconds = _sample([*sorted(music.iterdir()), *sorted(speech.iterdir())])
    material = [f"--voices={path}" if path.parent == speech else path for path in files]
    timed = airtally.run("train", *material, "-o", bench.folder() / "model.npz")
    yield at_most(f"wall time of train on {seconds / 3600:.1f} h", [timed.wall_s], 300, "{:.0f} s")


def _sample(files: list[Path]) -> tuple[list[Path], float]:
    """Files drawn at random until there is enough material, and their length in seconds."""
    chosen, seconds = [], 0.0
    for path in random.Random(0).sample(files, len(files)):
        if seconds >= _MATERIAL_S:
            break
        chosen.append(path)
        seconds += duration_s(path)
    return chosen, seconds
