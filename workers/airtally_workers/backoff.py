"""How long to wait before trying again."""

from random import Random

_FIRST_S = 0.25
_LONGEST_S = 4.0


class Backoff:
    """Doubles up to a limit, with jitter so that channels cut off together do not come back together."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.reset()

    def reset(self) -> None:
        self._limit_s = _FIRST_S

    def next_delay_s(self) -> float:
        delay_s = self._random.uniform(self._limit_s / 2, self._limit_s)
        self._limit_s = min(2 * self._limit_s, _LONGEST_S)
        return delay_s
