"""The audio front end: samples in, one row of integer features a frame out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from airtally_models.jit import kernel

_PER_NEPER = 32
_PER_BAND_WIDTH = 1024
_FRAMES_AT_ONCE = 64  # few enough for a batch of spectra to stay in the processor's cache


@dataclass(frozen=True)
class AudioFeatures:
    """Bands are evenly spaced in log(1 + f / `knee_hz`); 700 Hz gives the mel scale.

    `energies` are the logarithms of triangular bands' energies, over a floor `floor_db` under the frame's
    mean, so that empty bands stay still. `centroids` are the subband centroids of Yu 2015, section 3.6.2.
    """

    kind: Literal["energies", "centroids"]
    rate: int
    window_samples: int
    hop_samples: int
    bands: int
    low_hz: float
    high_hz: float
    knee_hz: float
    floor_db: float = 40.0

    def __post_init__(self) -> None:
        if not (
            self.kind in ("energies", "centroids")
            and all(isinstance(n, int) for n in (self.rate, self.window_samples, self.hop_samples, self.bands))
            and 0 < self.hop_samples <= self.window_samples <= self.rate <= 48_000
            and 0 < self.low_hz < self.high_hz < self.rate / 2
            and 0 < self.bands <= 1024
            and 0 < self.knee_hz < np.inf
            and 0 <= self.floor_db < np.inf
        ):
            raise ValueError("the feature settings are out of range")

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.bands,)

    @property
    def hop_s(self) -> float:
        return self.hop_samples / self.rate

    @property
    def window_s(self) -> float:
        return self.window_samples / self.rate

    def band_at(self, hz: NDArray[np.floating]) -> NDArray[np.float64]:
        """Where frequencies lie on the scale on which band i runs from i to i + 1."""
        low, high = np.log1p(np.array([self.low_hz, self.high_hz]) / self.knee_hz)
        places: NDArray[np.float64] = (np.log1p(hz / self.knee_hz) - low) / (high - low) * self.bands
        return places

    @cached_property
    def edges_hz(self) -> NDArray[np.float64]:
        low, high = np.log1p(np.array([self.low_hz, self.high_hz]) / self.knee_hz)
        return self.knee_hz * np.expm1(np.linspace(low, high, self.bands + 1))

    @cached_property
    def _window(self) -> NDArray[np.float32]:
        # Scaled so that the squared spectrum sums to the mean square of the samples.
        window = np.hanning(self.window_samples + 1)[:-1]
        return np.asarray(window / np.sqrt((window**2).sum() * self.window_samples / 2), np.float32)

    @cached_property
    def _shares(self) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
        """Each bin lies in a span between two points of the band scale: where spans begin, and how far in it is."""
        places = self.band_at(np.fft.rfftfreq(self.window_samples, 1 / self.rate))
        points = np.arange(self.bands + 2) - 0.5 if self.kind == "energies" else np.arange(self.bands + 1.0)
        return np.searchsorted(places, points).astype(np.uint32), ((places - points[0]) % 1).astype(np.float32)

    def frame_count(self, samples: int) -> int:
        return max(0, (samples - self.window_samples) // self.hop_samples + 1)

    def extract(self, samples: NDArray[np.float32]) -> tuple[NDArray[np.int16], NDArray[np.float32]]:
        """The features (frames, bands) of every whole frame, and each frame's mean square within the bands."""
        count = self.frame_count(len(samples))
        values, power = np.empty((count, self.bands), np.float32), np.empty(count, np.float32)
        floor = np.float32(10 ** (-self.floor_db / 10) / self.bands)
        for first in range(0, count, _FRAMES_AT_ONCE):
            part = slice(first, min(count, first + _FRAMES_AT_ONCE))
            frames = _frames(samples[first * self.hop_samples :], self._window, self.hop_samples, part.stop - first)
            spectra = fft.rfft(frames, overwrite_x=True).view(np.float32)
            _bands(spectra, *self._shares, self.kind == "centroids", floor, values[part], power[part])
        if self.kind == "energies":
            np.log(values, out=values)
        values *= _PER_NEPER if self.kind == "energies" else _PER_BAND_WIDTH
        return np.rint(values, out=values).astype(np.int16), power


@kernel
def _frames(samples: NDArray[np.float32], window: NDArray[np.float32], hop: int, count: int) -> NDArray[np.float32]:
    frames = np.empty((count, len(window)), np.float32)
    for index in range(count):
        source, frame = samples[index * hop :], frames[index]
        for at in range(len(window)):
            frame[at] = source[at] * window[at]
    return frames


@kernel
def _bands(
    spectra: NDArray[np.float32],
    spans: NDArray[np.uint32],
    shares: NDArray[np.float32],
    centroids: bool,
    floor: np.float32,
    values: NDArray[np.float32],
    power: NDArray[np.float32],
) -> None:
    """Each span's energy and its first moment give both the centroids and the triangular bands."""
    tiny = np.float32(1e-14)
    energies = np.empty(len(shares), np.float32)
    for frame in range(len(spectra)):
        spectrum, out = spectra[frame], values[frame]
        for at in range(len(energies)):
            energies[at] = spectrum[2 * at] * spectrum[2 * at] + spectrum[2 * at + 1] * spectrum[2 * at + 1]
        total, rising = np.float32(0), np.float32(0)
        for span in range(len(spans) - 1):
            energy, moment = np.float32(0), np.float32(0)
            for at in range(spans[span], spans[span + 1]):
                energy += energies[at]
                moment += energies[at] * shares[at]
            if centroids:
                out[span] = moment / (energy + tiny)
            elif span:
                out[span - 1] = rising + max(energy - moment, np.float32(0))
            rising = moment
            total += energy
        power[frame] = total
        if not centroids:
            lowest = floor * total + tiny
            for band in range(len(out)):
                out[band] += lowest
