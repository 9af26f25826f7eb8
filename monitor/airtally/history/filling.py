"""Fills outages with what was found in a recording of the channel."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from airtally.history.airings import Airings
from airtally.history.columns import ms
from airtally.history.logged import LoggedAiring
from airtally.history.spans import Span, Spans


@dataclass
class Filling:
    """`disputed` airings lie wholly in monitored time, yet history does not have them. They are left out."""

    filled_s: float = 0.0
    added: list[LoggedAiring] = field(default_factory=list)
    corrected: list[LoggedAiring] = field(default_factory=list)
    known: int = 0
    disputed: list[LoggedAiring] = field(default_factory=list)


def fill(connection: sa.Connection, heard: Sequence[Span], found: Sequence[LoggedAiring]) -> Filling:
    """`heard` is the air that the recording holds. Doing it again adds only what was not found the first time."""
    spans, airings, filling = Spans(connection), Airings(connection), Filling()

    def holes(but: Sequence[str]) -> list[tuple[int, int]]:
        within = (spans.holes(span.channel, ms(span.since), ms(span.until), but) for span in heard)
        return [(hole.since_ms, hole.until_ms) for each in within for hole in each]

    filling.filled_s = sum(until_ms - since_ms for since_ms, until_ms in holes(())) / 1000
    unmonitored = holes([span.id for span in heard])
    # Ads first, so that a bed finds the id under which its ad is kept.
    for report in sorted(found, key=lambda each: each.airing.within is not None):
        airing = report.airing
        if airings.has(airing.id):
            filling.known += 1
        elif airings.twins(airing):
            corrections = [each for each in airings.put(report) if each.airing.id != airing.id]
            filling.corrected += corrections
            filling.known += not corrections
        elif any(since_ms < ms(airing.end) and ms(airing.start) < until_ms for since_ms, until_ms in unmonitored):
            filling.added += airings.put(report) or [report]
        else:
            filling.disputed.append(report)
    spans.put(heard)
    return filling
