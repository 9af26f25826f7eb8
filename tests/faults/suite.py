"""Runs every fault in the same minute and a half: those of sources in one watch, and each mishap in another."""

from contextlib import ExitStack

from faults.air import LENGTH_S, Clock
from faults.mishaps import MISHAPS
from faults.rigs import SOURCE_FAULTS
from faults.stage import Stage

_DEADLINE_S = 100


def run(folder):
    """The outcome of each channel, by its name."""
    clock, stages = Clock(), []
    with ExitStack() as stack:
        sources = stack.enter_context(Stage(folder / "sources", clock))
        sources.cases = {rig.__name__: rig(sources, rig.__name__) for rig in SOURCE_FAULTS}
        sources.prepare(processes=2)
        stages.append(sources)
        for mishap in MISHAPS:
            stages.append(stage := stack.enter_context(Stage(folder / mishap.__name__, clock)))
            stage.cases = mishap(stage, mishap.__name__)
            stage.prepare(processes=1)
        sources.warm_up()
        for stage in stages:
            stage.start()
        for stage in stages:
            stage.await_channels()
        clock.begin()
        clock.reach(LENGTH_S)
        while clock.now() < _DEADLINE_S and not all(stage.has_heard_all() for stage in stages):
            clock.reach(clock.now() + 0.5)
        return {name: outcome for stage in stages for name, outcome in stage.finish().items()}
