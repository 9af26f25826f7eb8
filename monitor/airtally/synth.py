"""Made-up music, speech, spots and footage for the demo and for tests, so that neither needs a recording.

They sound like toys, but a spectral fingerprinter meets in them what it meets on air: partials that start and
stop, moving formants, pauses. Every choice, down to the tuning, is drawn from the seed, so different seeds share
no material. All sounds are mono float32 of exactly `round(seconds * rate)` samples at -23 dBFS RMS.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Samples = NDArray[np.float32]
_Wave = NDArray[np.float64]

_RMS = 10 ** (-23 / 20)
_BED_GAIN = 10 ** (-10 / 20)
_CYCLE_SAMPLES = 4096
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 3, 5, 7, 9, 10), (0, 2, 4, 5, 7, 9, 10))
_STEPS_PER_BAR = 16
_SPEECH_HOP_S = 0.008
_WAVES, _SHAPES = 16, 4
_FORMANT_RANGES_HZ = np.array([(270.0, 850.0), (850.0, 2300.0), (2300.0, 3100.0), (3200.0, 4000.0)])


def music(seed: int, seconds: float, rate: int) -> Samples:
    """Bass, chords, two melodies and drums, in a key and tempo of their own, with no bar played twice."""
    rng = np.random.default_rng([seed, 1])
    mix = np.zeros(round(seconds * rate))
    step_s = 60 / rng.uniform(84, 140) / 4
    tonic_hz = 55 * 2 ** rng.uniform(0, 1)
    scale = _SCALES[rng.integers(len(_SCALES))]
    chords = rng.integers(0, 7, int(seconds / step_s / _STEPS_PER_BAR) + 1)

    def play(
        gain: float, octave: int, lengths: tuple[int, ...], degrees: tuple[int, ...], voices: tuple[int, ...] = (0,)
    ) -> None:
        instrument = _Instrument.draw(rng)
        step = 0
        while step * step_s < seconds:
            length = lengths[rng.integers(len(lengths))]
            degree = chords[step // _STEPS_PER_BAR] + degrees[rng.integers(len(degrees))]
            for voice in voices:
                octaves, place = divmod(int(degree) + voice, 7)
                pitch_hz = tonic_hz * 2 ** (octave + octaves + scale[place] / 12)
                note = instrument.note(rng, pitch_hz, length * step_s + 0.06, rate)
                _add(mix, gain * rng.uniform(0.6, 1) * note, step * step_s + rng.uniform(0, 0.015), rate)
            step += length

    play(0.9, 0, (2, 2, 3, 4, 6), (0, 0, 2, 4, 7))
    play(0.4, 1, (3, 4, 6, 8), (0, 2, 4), voices=(0, 2, 4))
    play(0.8, 2, (1, 2, 2, 3, 4), tuple(range(8)))
    play(0.4, 3, (1, 1, 2, 3), tuple(range(-2, 7)))
    _play_drums(rng, mix, step_s, rate)
    return _levelled(mix)


def speech(seed: int, seconds: float, rate: int) -> Samples:
    """One voice: a buzz of moving pitch through moving formants, with fricatives, syllables and short pauses."""
    rng = np.random.default_rng([seed, 2])
    count = round(seconds * rate)
    hop = round(_SPEECH_HOP_S * rate)
    frames = count // hop + 2
    knots = _utterance(rng, seconds)
    frame_s = np.arange(frames) * hop / rate
    pitch_hz, voicing, friction, hiss_hz, *formants_hz = (
        np.interp(frame_s, knots[:, 0], column)[:, None] for column in knots[:, 1:].T
    )

    pitch_hz = np.interp(np.arange(count), np.arange(frames) * hop, pitch_hz[:, 0] * rng.normal(1, 0.006, frames))
    buzz = _pulses(pitch_hz, rate) + rng.normal(0, 0.06, count)

    hz = np.fft.rfftfreq(2 * hop, 1 / rate)
    tract = np.zeros((frames, len(hz)))
    for index, centre_hz in enumerate(formants_hz):
        tract += rng.uniform(0.5, 0.8) ** index / (1 + ((hz - centre_hz) / (70 + 30 * index)) ** 2)
    hiss = 0.2 / (1 + ((hz - hiss_hz) / 700) ** 2)
    return _levelled(_filtered(buzz, voicing * tract) + _filtered(rng.normal(0, 1, count), friction * hiss))


def spot(seed: int, seconds: float, rate: int) -> Samples:
    """An advert: a voice over a bed 10 dB down. Neither is the `speech` or `music` of any seed in ordinary use."""
    own_seed = seed + 2**64
    return _levelled(speech(own_seed, seconds, rate) + _BED_GAIN * music(own_seed, seconds, rate))


def footage(seed: int, seconds: float, fps: float = 25, size: tuple[int, int] = (180, 320)) -> NDArray[np.uint8]:
    """Grey pictures, (round(seconds * fps), *size): shots of 2 to 4 s, each a camera move with shapes crossing it.

    A seed shows the same thing at the same moment whatever the rate, size and length.
    """
    frames = np.empty((round(seconds * fps), *size), np.uint8)
    time_s = np.arange(len(frames)) / fps
    start_s, shot = 0.0, 0
    while start_s < seconds:
        rng = np.random.default_rng([seed, 3, shot])
        end_s = start_s + rng.uniform(2, 4)
        first, last = np.searchsorted(time_s, [start_s, end_s])
        _film(rng, time_s[first:last] - start_s, frames[first:last])
        start_s, shot = end_s, shot + 1
    return frames


def _film(rng: Generator, time_s: _Wave, frames: NDArray[np.uint8]) -> None:
    """Fill `frames` with one shot. Each wave and shape is a column times a row, so a frame is one matrix product."""
    at_s = time_s[:, None, None]
    cycles = np.geomspace(0.4, 9, _WAVES)
    gains = np.concatenate([rng.normal(0, 20, _WAVES) / cycles**0.7, rng.uniform(40, 90, _SHAPES) * [1, -1, 1, -1]])
    zoom = 1 + rng.uniform(-0.08, 0.08) * at_s
    factors = []
    for pixels in frames.shape[1:]:
        place = ((np.arange(pixels) + 0.5) / pixels - 0.5)[:, None]
        seen = place * zoom + rng.uniform(-0.08, 0.08) * at_s
        waves = np.cos(2 * np.pi * (seen * cycles * rng.uniform(0.3, 1.3, _WAVES) + rng.random(_WAVES)))
        centres = 0.45 * np.sin(rng.uniform(0.3, 1.2, _SHAPES) * at_s + rng.uniform(0, 2 * np.pi, _SHAPES))
        shapes = np.clip((rng.uniform(0.06, 0.2, _SHAPES) - np.abs(place - centres)) * 40, 0, 1)
        factors.append(np.concatenate([waves, shapes], axis=2).astype(np.float32))
    level = float(rng.uniform(105, 150))
    for frame, columns, rows in zip(frames, factors[0] * gains.astype(np.float32), factors[1], strict=True):
        frame[:] = np.clip(columns @ rows.T + level, 0, 255)


@dataclass(frozen=True)
class _Instrument:
    partials: _Wave
    attack_s: float
    decay_s: float
    vibrato: float

    @classmethod
    def draw(cls, rng: Generator) -> "_Instrument":
        partials = rng.uniform(0.2, 1, 24) / np.arange(1, 25) ** rng.uniform(0.7, 1.3)
        return cls(partials, rng.uniform(0.004, 0.03), rng.uniform(0.15, 0.7), rng.uniform(0, 0.004))

    def note(self, rng: Generator, pitch_hz: float, seconds: float, rate: int) -> _Wave:
        # Colour and phase differ from note to note, as a player's do, so that equal pitches are not equal samples.
        partials = self.partials[: int(0.45 * rate / pitch_hz)]
        spectrum = partials * rng.uniform(0.5, 1.5, len(partials)) * np.exp(2j * np.pi * rng.random(len(partials)))
        cycle = np.fft.irfft(np.concatenate([[0], spectrum]), _CYCLE_SAMPLES) * _CYCLE_SAMPLES / 2
        time_s = np.arange(round(seconds * rate)) / rate
        wobble = np.sin((35 * time_s).astype(np.float32)) * (self.vibrato / 35)
        phase = (pitch_hz * _CYCLE_SAMPLES * (time_s + wobble)).astype(np.int64) & (_CYCLE_SAMPLES - 1)
        edges = np.minimum(1, np.minimum(time_s / self.attack_s, (seconds - time_s) / 0.06))
        note: _Wave = cycle[phase] * edges * np.exp(-time_s / self.decay_s)
        return note


def _play_drums(rng: Generator, mix: _Wave, step_s: float, rate: int) -> None:
    time_s = np.arange(round(0.2 * rate)) / rate
    kick = np.sin(2 * np.pi * rng.uniform(45, 70) * (time_s + 0.04 * (1 - np.exp(-time_s / 0.02))))
    kick *= np.exp(-time_s / 0.045)
    snare_decay = np.exp(-time_s / rng.uniform(0.025, 0.05))
    hat_decay = np.exp(-time_s / rng.uniform(0.008, 0.02))
    for step in range(int(len(mix) / rate / step_s) + 1):
        if rng.random() < (0.8 if step % 8 == 0 else 0.12):
            _add(mix, rng.uniform(0.7, 1.2) * kick, step * step_s, rate)
        if rng.random() < (0.8 if step % 8 == 4 else 0.06):
            _add(mix, rng.uniform(0.2, 0.4) * rng.normal(0, 1, len(time_s)) * snare_decay, step * step_s, rate)
        if rng.random() < 0.5:
            hat = np.diff(rng.normal(0, 1, len(time_s) + 1)) * hat_decay
            _add(mix, rng.uniform(0.04, 0.12) * hat, step * step_s, rate)


def _add(mix: _Wave, sound: _Wave, start_s: float, rate: int) -> None:
    place = mix[round(start_s * rate) :][: len(sound)]
    place += sound[: len(place)]


def _utterance(rng: Generator, seconds: float) -> _Wave:
    """Targets that the voice glides between. Rows: time, pitch, voicing, friction, hiss centre, four formants."""
    base_hz, tract_scale, pace = rng.uniform(90, 230), rng.uniform(0.88, 1.15), rng.uniform(0.85, 1.2)
    knots: list[list[float]] = []
    now_s = 0.0

    def hold(duration_s: float, pitch_hz: float, voicing: float, friction: float) -> None:
        nonlocal now_s
        hiss_hz = rng.uniform(2000, 5500)
        formants_hz = tract_scale * rng.uniform(*_FORMANT_RANGES_HZ.T)
        for at_s in (now_s, now_s + duration_s * pace):
            glide = rng.normal(1, 0.05, 5)
            knots.append([at_s, pitch_hz * glide[0], voicing, friction, hiss_hz, *(formants_hz * glide[1:])])
        now_s += duration_s * pace + 0.025

    while now_s <= seconds:
        for declination in np.linspace(1.15, 0.85, rng.integers(5, 14)):
            pitch_hz = base_hz * declination * rng.uniform(0.85, 1.2)
            voicing, friction = ((0.0, 1.0), (0.03, 0.1), (0.3, 0.0))[rng.integers(3)]  # fricative, stop, nasal
            hold(rng.uniform(0.02, 0.07), pitch_hz, voicing, friction)
            hold(rng.uniform(0.06, 0.18), pitch_hz, rng.uniform(0.5, 1), 0)
        hold(rng.uniform(0.1, 0.3), base_hz, 0.002, 0.004)
    return np.array(knots)


def _pulses(pitch_hz: _Wave, rate: int) -> _Wave:
    """One impulse a period, shared between its two nearest samples, at about unit power."""
    cycles = np.cumsum(pitch_hz / rate)
    after = np.flatnonzero(np.diff(np.floor(cycles))) + 1
    period = rate / pitch_hz[after]
    overshoot = cycles[after] % 1 * period
    pulses = np.zeros(len(pitch_hz))
    pulses[after - 1] = overshoot * np.sqrt(period)
    pulses[after] = (1 - overshoot) * np.sqrt(period)
    return pulses


def _filtered(source: _Wave, gains: _Wave) -> _Wave:
    """`source` through a filter that changes every hop. `gains` is (frames, hop + 1)."""
    frames, hop = gains.shape[0], gains.shape[1] - 1
    hops = np.pad(source, (hop, frames * hop - len(source))).reshape(frames + 1, hop)
    window = np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop))
    shaped: _Wave = np.fft.irfft(np.fft.rfft(np.hstack([hops[:-1], hops[1:]]) * window) * gains) * window
    return (shaped[:-1, hop:] + shaped[1:, :hop]).ravel()[: len(source)]


def _levelled(wave: NDArray[np.floating]) -> Samples:
    rms = float(np.sqrt(np.mean(np.square(wave)))) if len(wave) else 0.0
    return np.clip(wave * (_RMS / rms if rms else 0), -1, 1).astype(np.float32)
