"""The columns that every table of airings ends with."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airtally.core.airing import Airing

VERDICT_COLUMNS = ("Reference", "Kind", "Complete", "Coverage", "Confidence", "Matched", "Notes")
_COMPLETE = {True: "yes", False: "no", None: "unknown"}
_NOTABLE_SPEED = 0.005


def verdict_cells(airing: "Airing", *more_notes: str) -> tuple[str, ...]:
    notes = {
        f"also {', '.join(airing.aliases)}": airing.aliases,
        f"or {', '.join(airing.alternatives)}": airing.alternatives,
        "bed of an ad": airing.within,
        f"speed {airing.speed:.3f}": abs(airing.speed - 1) >= _NOTABLE_SPEED,
    }
    return (
        airing.reference,
        airing.kind,
        _COMPLETE[airing.complete],
        f"{airing.coverage:.0%}",
        f"{airing.confidence:.2f}",
        airing.matched,
        "; ".join([*(note for note, applies in notes.items() if applies), *more_notes]),
    )
