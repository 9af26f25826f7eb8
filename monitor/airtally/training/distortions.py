"""What broadcasting does to sound. Each distortion keeps the length, and the timing to within half a hop."""

from collections.abc import Callable
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

Sound = NDArray[np.float32]
_PROGRAMME_RMS = 0.07


def level(sound: NDArray[np.floating], db: float = 0.0) -> Sound:
    """Scaled to `db` from the programme level of -23 dBFS."""
    rms = float(np.sqrt(np.mean(np.square(sound)))) + 1e-9
    return (sound * (_PROGRAMME_RMS * 10 ** (db / 20) / rms)).astype(np.float32)


@dataclass(frozen=True)
class Transmitter:
    """Distorts sound at `rate`. `voices` are (n, samples) excerpts to talk over it with."""

    rate: int
    voices: Sound
    rng: np.random.Generator

    def voice(self) -> Sound:
        return level(self.voices[self.rng.integers(len(self.voices))])

    def voice_over(self, sound: Sound) -> Sound:
        return sound + level(self.voice(), self.rng.uniform(-2, 12))

    def noise(self, sound: Sound, quietest_db: float = -10, loudest_db: float = 0) -> Sound:
        slope = self.rng.uniform(0.2, 0.7)
        noise = self._shaped(self.rng.standard_normal(len(sound), np.float32), lambda hz: (hz + 20) ** -slope)
        return sound + level(noise, self.rng.uniform(quietest_db, loudest_db))

    def room(self, sound: Sound) -> Sound:
        decay = np.linspace(0, 1, int(self.rng.uniform(0.2, 0.7) * self.rate))
        response = self.rng.standard_normal(len(decay)) * 10 ** (-3 * decay)
        response /= np.linalg.norm(response)
        response[0] += self.rng.uniform(0.7, 1.5)
        return self.noise(level(signal.oaconvolve(sound, response.astype(np.float32))[: len(sound)]), -20, -8)

    def band_limit(self, sound: Sound) -> Sound:
        low, high = self.rng.uniform(150, 400), self.rng.uniform(3000, 4500)
        noisy = self.noise(sound, -30, -12)
        return self._shaped(noisy, lambda hz: 1 / (1 + (low / (hz + 1)) ** 4) / (1 + (hz / high) ** 4))

    def processing(self, sound: Sound) -> Sound:
        """A station's equaliser, compressor and clipper."""
        points, gains_db = np.geomspace(60, self.rate / 2, 7), self.rng.uniform(-8, 8, 7)
        equalised = level(self._shaped(sound, lambda hz: 10 ** (np.interp(hz, points, gains_db) / 20)))
        envelope = ndimage.uniform_filter1d(np.abs(equalised), int(self.rng.uniform(0.02, 0.2) * self.rate))
        return np.tanh(level(equalised / (envelope + 0.005) ** self.rng.uniform(0.5, 0.95), 16))

    def codec(self, sound: Sound) -> Sound:
        """AAC at 1 to 2 bits a sample."""
        encoder = av.CodecContext.create("aac", "w")
        encoder.sample_rate, encoder.layout, encoder.format = self.rate, av.AudioLayout("mono"), av.AudioFormat("fltp")
        encoder.bit_rate, encoder.options = int(self.rate * self.rng.uniform(1, 2)), {"aac_coder": "fast"}
        frame = av.AudioFrame.from_ndarray(np.clip(sound, -1, 1)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = self.rate, 0
        packets = [*encoder.encode(frame), *encoder.encode(None)]
        decoder = av.CodecContext.create("aac", "r")
        decoder.extradata = encoder.extradata
        decoded = np.concatenate([out.to_ndarray()[0] for packet in packets for out in decoder.decode(packet)])
        return decoded[encoder.frame_size :][: len(sound)].astype(np.float32)

    def detune(self, sound: Sound, speed: float, delay_samples: int) -> Sound:
        """Plays a little faster and later. Sample i of the original lands at i / speed + delay."""
        moved = fft.irfft(fft.rfft(sound), round(len(sound) / speed))
        return np.pad(level(moved), (delay_samples, len(sound)))[: len(sound)]

    def _shaped(self, sound: Sound, gain: Callable[[NDArray[np.floating]], NDArray[np.floating]]) -> Sound:
        gains = gain(np.fft.rfftfreq(len(sound), 1 / self.rate)).astype(np.float32)
        return np.asarray(fft.irfft(fft.rfft(sound) * gains, len(sound)), np.float32)


DISTORTIONS: dict[str, Callable[[Transmitter, Sound], Sound]] = {
    "voice": Transmitter.voice_over,
    "noise": Transmitter.noise,
    "room": Transmitter.room,
    "band": Transmitter.band_limit,
    "processing": Transmitter.processing,
    "codec": Transmitter.codec,
}
