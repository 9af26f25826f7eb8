"""What a part reports."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """`met` is None for a figure that has no target, or that could not be held against it."""

    what: str
    figure: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"{verdict:7} {self.what:50} {self.target:22} {self.figure}"


def at_least(what: str, values: Sequence[float | None], bound: float, form: str = "{:.3f}") -> Row:
    """Each of the values, usually one for each seed, must meet the bound. None never does."""
    met = all(value is not None and value >= bound for value in values)
    return Row(what, listed(values, form), f"at least {form.format(bound)}", met)


def at_most(what: str, values: Sequence[float | None], bound: float, form: str = "{:.3f}") -> Row:
    """The counterpart of `at_least`."""
    met = all(value is not None and value <= bound for value in values)
    return Row(what, listed(values, form), f"at most {form.format(bound)}", met)


def listed(values: Sequence[float | None], form: str) -> str:
    return ", ".join("none" if value is None else form.format(value) for value in values)
