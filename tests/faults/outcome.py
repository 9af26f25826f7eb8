"""What must come of a fault, and what came of it. Seconds count from the start of the air."""

from collections.abc import Sequence
from dataclasses import dataclass

from faults.air import Programme, Spot

RECOVERY_S = 10
SLACK_S = 2
"""For buffers between the station's clock and the listener, and for a busy machine."""


@dataclass(frozen=True)
class Case:
    programme: Programme
    url: str
    backups: Sequence[str] = ()
    off: tuple[float, float] | None = None
    """Air that cannot have been heard, so an outage must cover it."""
    blip: tuple[float, float] | None = None
    """Air in which there may be outages. Without this or `off` there may be none."""
    back_s: float | None = None
    """When the source works again, if that is not the end of `off` or `blip`."""
    unsaved_s: float = 0
    """Air before the fault that was matched but not yet on record, and so is part of the outage."""
    cause: str = "source"
    state: str | None = None
    says: str = ""
    """The cause of the outage, a state that the channel must pass through, and words from one of its reasons."""
    advert: Spot | None = None
    """Played to each new listener, and never on air."""

    @property
    def returned_s(self):
        return self.back_s or (self.off or self.blip or (None, None))[1]

    @property
    def audible(self):
        """The spots that were not wholly off the air."""
        start_s, end_s = self.off or (0, 0)
        return [each for each in self.programme.spots.values() if not start_s <= each.start_s <= end_s - each.seconds]


@dataclass(frozen=True)
class Outcome:
    """`airings` and `outages` are the commands' records, with `start_s` and `end_s` added; `events` have `at_s`.
    Outages and changes of health are those from the first spot to the last."""

    case: Case
    airings: list[dict]
    outages: list[dict]
    health: list[dict]
    events: list[dict]

    @property
    def recovery_s(self):
        """From the source's return until the channel was live and its outage over. None if it never was."""
        if self.health and self.health[-1]["state"] != "live":
            return None
        marks = [*(each["end_s"] for each in self.outages), *(each["at_s"] for each in self.health[-1:])]
        return max([0, *(mark - (self.case.returned_s or 0) for mark in marks)])

    def wrong_airings(self):
        aired = [each for each in self.airings if not self._is_advert(each)]
        found, due = [each["reference"] for each in aired], [each.reference for each in self.case.audible]
        if found != due:
            return [f"{due} aired, but the history has {found}"]
        problems = [
            f"the advert is not flagged: {each}"
            for each in self.airings
            if each["at_connection"] != self._is_advert(each)
        ]
        for spot, airing in zip(self.case.audible, aired, strict=True):
            if abs(airing["start_s"] - spot.start_s) > SLACK_S:
                problems.append(f"{spot.reference} aired at {spot.start_s} s, not {airing['start_s']:.1f} s")
            touched = any(
                each["start_s"] < spot.start_s + spot.seconds and spot.start_s < each["end_s"] for each in self.outages
            )
            if airing["complete"] is False or (airing["complete"] is None and not touched):
                problems.append(f"{spot.reference} aired whole, but complete is {airing['complete']}")
        return problems

    def wrong_outages(self):
        case, spans = self.case, [(round(each["start_s"], 1), round(each["end_s"], 1)) for each in self.outages]
        if not (fault := case.off or case.blip):
            return [f"no air was lost, but there are outages {spans}"] if spans else []
        problems = [f"the cause is not {case.cause}: {each}" for each in self.outages if each["cause"] != case.cause]
        if any(
            start < fault[0] - case.unsaved_s - SLACK_S or end > case.returned_s + RECOVERY_S + SLACK_S
            for start, end in spans
        ):
            problems.append(f"the outages {spans} reach well beyond the fault {fault}")
        if case.off and not any(start <= fault[0] + SLACK_S and end >= fault[1] - SLACK_S for start, end in spans):
            problems.append(f"none of the outages {spans} covers the fault {fault}")
        return problems

    def _is_advert(self, airing):
        return self.case.advert is not None and airing["reference"] == self.case.advert.reference
