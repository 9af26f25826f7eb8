"""The CPU time of a peer, Olaf (github.com/JorenSix/Olaf), whose binary reads only raw samples."""

import os
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import run

_RAW = ("-ac", "1", "-ar", "16000", "-f", "f32le")


@dataclass(frozen=True)
class Cost:
    decoding_s: float
    own_s: float

    @property
    def cpu_s(self) -> float:
        return self.decoding_s + self.own_s

    def __str__(self) -> str:
        return f"{self.cpu_s:.1f} s (ffmpeg {self.decoding_s:.1f} s, Olaf {self.own_s:.1f} s)"


class Olaf:
    """Keeps its database in `home`."""

    def __init__(self, binary: Path, home: Path) -> None:
        self._binary, self._home = binary, home
        (home / ".olaf" / "db").mkdir(parents=True)

    def store(self, paths: list[Path]) -> Cost:
        return self._each("store", paths)

    def query(self, paths: list[Path]) -> Cost:
        return self._each("query", paths)

    def _each(self, action: str, paths: list[Path]) -> Cost:
        raw, environment = self._home / "samples.raw", os.environ | {"HOME": str(self._home)}
        decoding_s = own_s = 0.0
        for path in paths:
            decoding_s += run("ffmpeg", "-v", "error", "-y", "-i", path, *_RAW, raw).cpu_s
            own_s += run(self._binary, action, raw, path.name, environment=environment).cpu_s
        return Cost(decoding_s, own_s)
