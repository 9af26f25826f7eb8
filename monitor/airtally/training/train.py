"""Trains a model: gathers excerpts, distorts them, boosts for each gamma, and keeps the best on validation."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from airtally.core.enrol import usual_stride
from airtally.core.model import Model
from airtally.errors import AirtallyError
from airtally.media import find_media
from airtally.training import validation
from airtally.training.material import EXCERPT_S, gather
from airtally.training.pairs import Pairs, make_pairs
from airtally.training.recipes import RECIPES, Recipe
from airtally_models.boosting.candidates import try_filters
from airtally_models.boosting.regularisers import REGULARISERS

METHODS = ("accr", "mir", "spb")
GAMMAS = {"accr": (0.01, 0.03, 0.1, 0.3), "mir": (0.002, 0.005, 0.01, 0.03), "spb": (0.0,)}
_LEAST_EXCERPTS, _LEAST_VOICES = 40, 8
_TRAINING_EXCERPTS, _VALIDATION_EXCERPTS = 1600, 500
_PAIRS_PER_EXCERPT = 12
_RUNS, _RUN_SLICES = 600, 32
_SHARES = {"reading": 0.3, "distorting": 0.3, "trying": 0.1, "boosting": 0.2, "validating": 0.1}


def train(
    paths: Iterable[Path],
    *,
    voices: Iterable[Path] = (),
    recipe: str = "audio",
    method: str = "accr",
    gammas: Sequence[float] = (),
    seed: int = 0,
    advance: Callable[[float], None] = lambda share: None,
    skipped: Callable[[str], None] = lambda reason: None,
) -> Model:
    """From files or folders. `advance` is told of each share of the work done, `skipped` of each unusable file."""
    if recipe not in RECIPES or method not in METHODS:
        raise AirtallyError(f"The recipes are {', '.join(RECIPES)}, and the methods {', '.join(METHODS)}.")
    if method == "spb" and any(gammas):
        raise AirtallyError("Plain boosting (spb) has no regulariser for gamma to weigh. Choose accr or mir.")
    if not all(0 <= gamma < np.inf for gamma in gammas):
        raise AirtallyError("Gamma must be a number from 0 up.")
    voices = list(voices)
    plan, files, voice_files = RECIPES[recipe], find_media(paths), find_media(voices)

    def step(stage: str, steps: int) -> Callable[[], None]:
        return lambda: advance(_SHARES[stage] / steps)

    read = step("reading", len(files) + len(voice_files))
    programme, speech = (gather(some, plan.features.rate, seed, read, skipped) for some in (files, voice_files))
    _require(len(programme), _LEAST_EXCERPTS, "sound to train on")
    if voices:
        _require(len(speech), _LEAST_VOICES, "voices")
    # Excerpts lie file after file, so at most one file is on both sides of the split.
    first, second = np.split(programme, [len(programme) * 3 // 4])
    counts = min(_TRAINING_EXCERPTS, 4 * len(first)), min(_VALIDATION_EXCERPTS, 4 * len(second))
    talk, distorted = speech if voice_files else first, step("distorting", sum(counts))
    training = make_pairs(plan.features, first, talk, 0.5 if voice_files else 0.0, counts[0], 2 * seed, distorted)
    held_out = make_pairs(plan.features, second, talk, 0.0, counts[1], 2 * seed + 1, distorted)
    notes = {"recipe": recipe, "seed": seed, "material_s": EXCERPT_S * (len(programme) + len(speech))}
    return fit(plan, training, held_out, method, gammas or GAMMAS[method], seed, notes, advance)


def _require(excerpts: int, least: int, what: str) -> None:
    if excerpts < least:
        found_s, needed_s = excerpts * EXCERPT_S, least * EXCERPT_S
        raise AirtallyError(f"There are {found_s} s of {what}, silence aside, and at least {needed_s} s are needed.")


def fit(
    plan: Recipe,
    training: Pairs,
    held_out: Pairs,
    method: str,
    gammas: Sequence[float],
    seed: int,
    notes: dict[str, object],
    advance: Callable[[float], None],
) -> Model:
    rng, hop_s = np.random.default_rng(seed), plan.features.hop_s
    run_frames = min(plan.slice_frames + _RUN_SLICES - 1, training.clean.shape[1])
    candidates = try_filters(
        plan.bank(),
        *training.stretches(plan.slice_frames, _PAIRS_PER_EXCERPT * len(training.clean), rng),
        bits_per_filter=plan.bits_per_filter,
        regulariser=REGULARISERS.get(method),
        runs=training.stretches(run_frames, _RUNS, rng)[0],
        seed=seed,
        advance=lambda share: advance(share * _SHARES["trying"]),
    )
    encoders, missed, query_frames = {}, {}, round(plan.query_s / hop_s)
    for gamma in gammas:
        encoders[gamma] = candidates.boost(plan.filters, gamma)
        advance(_SHARES["boosting"] / len(gammas))
    # Every gamma is judged against the same strangers.
    strangers = validation.strangers_among(encoders[gammas[0]], held_out, query_frames)
    for gamma, encoder in encoders.items():
        missed[gamma] = round(validation.false_negatives(encoder, held_out, strangers, query_frames), 4)
        advance(_SHARES["validating"] / len(encoders))
    best = min(missed, key=missed.__getitem__)
    chance = validation.chance(encoders[best], held_out, strangers, hop_s, usual_stride(hop_s))
    if not chance > 0:
        raise AirtallyError("The material is all alike, so no filter can be learnt from it.")
    notes = notes | {"method": method, "gamma": best, "false_negatives": list(missed.items())}
    return Model(plan.features, encoders[best], plan.keys, chance, notes)
