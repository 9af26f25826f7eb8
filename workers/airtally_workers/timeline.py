"""Lays a channel's audio on one unbroken timeline, and ties that timeline to the clock.

Audio can arrive late but never early, so the best estimate of when position 0 was on air is the *least* recent
value of (time of arrival - position). A source that dates its audio is believed instead. Every second of clock
time is accounted for once, as a `Block` or as `Unheard`.

A burst is held until it is over. What then overlaps the timeline, by the clock or by its sound, is a replay and
is dropped; what is missing before it went unheard. Times are those of a monotonic clock, and arrive as arguments.
"""

import math

from airtally_workers.burst import Burst
from airtally_workers.replay import KEPT_S, Tail
from airtally_workers.stretches import Block, Feed, Stretch, Unheard

_LATE_S = 2.0
"""Lateness up to this is the network's jitter."""
_SEAM_S = 0.15
"""Less than this between two connections is only the error of the estimate."""
_DATE_JITTER_S = 0.5
_DRIFT_WINDOW_S = 30.0
_FLOOD_GAIN_S = 20.0
"""Audio that gains this much on the clock within one window is not live, and its arrival says nothing."""
_BACKLOG_S = 10.0
"""How long a silent source's last stretch stays open, for a new connection to fill."""


class Timeline:
    """Each method returns the stretches that follow those returned before."""

    def __init__(self, extra_backlog_s: float = 0.0) -> None:
        self.position_s = 0.0
        self.epoch: float | None = None
        """While the source dates its audio: what turns this timeline's clock into the source's."""
        self._backlog_s = _BACKLOG_S + extra_backlog_s
        self._origins = [math.inf, math.inf]  # The least in the last drift window, and in this one.
        self._window_end_s = _DRIFT_WINDOW_S
        self._burst: Burst | None = None
        self._tail, self._feed = Tail(), Feed()
        self._continuous = self._reconnected = self._dated = self._flooded = False
        self._delay_s = 0.0  # How far behind the air the present feed is known to run.
        self._replay_left_s = 0.0
        self._backup_delays_s: dict[int, float] = {}

    @property
    def origin(self) -> float:
        """When position 0 was on air. Infinite until the first audio is released."""
        return min(self._origins)

    def arrive(self, block: Block, epoch: float = 0.0) -> list[Stretch]:
        """`epoch` is the wall clock less the monotonic one."""
        if block.aired_at is not None:
            return self._arrive_dated(block, block.aired_at, epoch)
        if self._replay_left_s > 0:
            block, self._replay_left_s = block.after(self._replay_left_s), self._replay_left_s - block.seconds
            if not len(block.samples):
                return []
        late_s = _LATE_S + 1.5 * block.feed.lump_s
        if self._burst is None:
            if self._continuous and (self._dated or self._lateness_s(block.received_at - block.seconds) <= late_s):
                return [self._place(block)]
            self._burst = Burst(self._tail.replay_check(block.rate) if self._reconnected else None)
        self._burst.add(block)
        caught_up = self._continuous and self._lateness_s(self._burst.began_at) <= late_s
        return self._release() if caught_up or self._burst.over else []

    def interrupt(self, *, reconnecting: bool) -> list[Stretch]:
        """The next block, if any, does not follow from the last."""
        stretches = self._release()
        self._continuous, self._reconnected = False, self._reconnected or reconnecting
        self._replay_left_s = 0.0
        return stretches

    def wait(self, now: float) -> list[Stretch]:
        """Time has passed, and every block received before `now` has arrived."""
        if self._burst is not None:
            return self._release() if self._burst.abandoned(now) else []
        if (lost_s := self._lateness_s(now) - self._backlog_s - 4 * self._feed.lump_s) <= 0:
            return []
        self._continuous = False
        return [self._skip(lost_s)]

    def _lateness_s(self, time: float) -> float:
        return time - self._delay_s - self.origin - self.position_s

    def _arrive_dated(self, block: Block, aired_at: float, epoch: float) -> list[Stretch]:
        stretches = self._release()
        # Fixed once, so that a step of our own clock does not look like a jump in the source's.
        self.epoch = epoch if self.epoch is None else self.epoch
        began_at = aired_at - self.epoch
        missing_s = began_at - self.origin - self.position_s
        if _DATE_JITTER_S < missing_s < math.inf:
            # Dates can leap when an encoder's clock is set; only time that really passed went unheard.
            stretches.append(self._skip(min(missing_s, max(0, self._lateness_s(block.received_at)) + KEPT_S)))
        elif not self._continuous and -KEPT_S < missing_s < -_SEAM_S:
            block, began_at = block.after(-missing_s), began_at - missing_s
            if not len(block.samples):
                return stretches
        self._origins = [began_at - self.position_s] * 2
        self._continuous, self._reconnected, self._dated = True, False, True
        return [*stretches, self._place(block)]

    def _release(self) -> list[Stretch]:
        if (burst := self._burst) is None:
            return []
        missing_s = self._missing_before(burst)
        stretches: list[Stretch] = [self._skip(missing_s)] if missing_s > 0 else []
        self._origins[1] = min(self._origins[1], burst.began_at - self._delay_s - self.position_s - min(0, missing_s))
        self._flooded, replayed_s = burst.flooding, max(0.0, -missing_s)
        for block in burst.blocks:
            if len((fresh := block.after(replayed_s)).samples):
                stretches.append(self._place(fresh))
            replayed_s -= block.seconds
        self._burst, self._continuous, self._reconnected = None, True, False
        return stretches

    def _missing_before(self, burst: Burst) -> float:
        """Negative for a replay. Learns how far behind the air a new connection runs."""
        feed = burst.blocks[0].feed
        if self._continuous:
            missing_s = self._lateness_s(burst.began_at)
            return missing_s if missing_s > _LATE_S + 1.5 * feed.lump_s else 0.0
        if not self._reconnected and math.isfinite(self.origin):
            return 0.0 if self._dated else self._lateness_s(burst.began_at)
        self._dated, self.epoch, self._delay_s = False, None, 0.0
        missing_s, skipped_s = self._lateness_s(burst.began_at), self.position_s - self._tail.end_s
        if math.isinf(missing_s):
            return 0.0
        overlap_s = burst.replay.overlap_s(-missing_s - skipped_s) if burst.replay else None
        if overlap_s is not None:
            if (delay_s := missing_s + overlap_s + skipped_s) > 1:
                self._delay_s = self._backup_delays_s[feed.rank] = delay_s
            self._replay_left_s = overlap_s + skipped_s - burst.seconds
            return -overlap_s - skipped_s
        if feed.rank:
            self._delay_s = min(self._backup_delays_s.get(feed.rank, 0.0), max(0.0, missing_s))
        missing_s -= self._delay_s
        # A source of segments resumes with the first that it has not sent, so it loses whole ones or nothing.
        resumed = feed.rank == self._feed.rank and abs(missing_s) < 0.75 * feed.lump_s
        return 0.0 if resumed or 0 < missing_s < _SEAM_S else missing_s

    def _skip(self, seconds: float) -> Unheard:
        self.position_s += seconds
        self._window_end_s += seconds
        return Unheard(seconds)

    def _place(self, block: Block) -> Stretch:
        start_s, self._feed = self.position_s, block.feed
        self.position_s += block.seconds
        if self._dated:
            self._delay_s = block.received_at - self.origin - self.position_s
        else:
            self._refine_origin(block.received_at - self._delay_s - self.position_s)
        if block.lost:
            return Unheard(block.seconds, *block.lost)
        self._tail.add(block, start_s)
        return block

    def _refine_origin(self, estimate: float) -> None:
        flooding = self._flooded or _FLOOD_GAIN_S < self._origins[0] - estimate < math.inf
        self._flooded = flooding and estimate <= self.origin
        if self._flooded:
            return
        if self.position_s > self._window_end_s:
            # Forgetting old arrivals lets the origin follow a station or sound card whose clock is slower than ours.
            self._origins = [self._origins[1], math.inf]
            self._window_end_s = self.position_s + _DRIFT_WINDOW_S
        self._origins[1] = min(self._origins[1], estimate)
