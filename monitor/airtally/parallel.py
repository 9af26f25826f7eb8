"""A map over all cores.

Workers are forked, so they share whatever the caller has loaded (numba, the model, a mapped table), and neither the
function nor the items need to be picklable. Only results and exceptions travel back.
"""

import contextlib
import multiprocessing
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar, cast

from airtally.errors import AirtallyError

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkerError(AirtallyError):
    """A worker process died, as when a decoder crashes or memory runs out."""


@dataclass(frozen=True)
class Outcome(Generic[Item, Result]):
    item: Item
    value: Result | None = None
    error: Exception | None = None

    def result(self) -> Result:
        """The function's value for this item, or the exception that it raised."""
        if self.error is not None:
            raise self.error
        return cast(Result, self.value)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, ordered: bool = True, workers: int | None = None
) -> Generator[Outcome[Item, Result], None, None]:
    """Yields one outcome for each item. A failure, even a crash, affects that item alone.

    Closing the generator early stops the workers.
    """
    work = list(items)
    waiting = list(reversed(range(len(work))))
    pool = _Pool(function, work)
    finished: dict[int, Outcome[Item, Result]] = {}
    limit = max(1, workers or usable_cores())
    try:
        for turn in range(len(work)):
            while True:
                # Hand out work before yielding, so that the workers are busy while the caller is.
                while waiting and len(pool.busy) < limit:
                    pool.start(waiting.pop())
                if turn in finished if ordered else finished:
                    break
                finished.update(pool.collect())
            yield finished.pop(turn if ordered else next(iter(finished)))
    finally:
        pool.close()


class _Pool(Generic[Item, Result]):
    def __init__(self, function: Callable[[Item], Result], items: Sequence[Item]) -> None:
        self.busy: dict[Connection, int] = {}
        self._function, self._items = function, items
        self._processes: dict[Connection, multiprocessing.process.BaseProcess] = {}

    def start(self, index: int) -> None:
        pipe = next((pipe for pipe in self._processes if pipe not in self.busy), None) or self._fork()
        self.busy[pipe] = index
        with contextlib.suppress(OSError):  # `collect` reports a worker that has died.
            pipe.send(index)

    def collect(self) -> dict[int, Outcome[Item, Result]]:
        outcomes = {}
        for pipe in cast(list[Connection], wait(list(self.busy))):
            index = self.busy.pop(pipe)
            try:
                value, error = pipe.recv()
            except (EOFError, OSError):
                status = self._stop(pipe)
                cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                value, error = None, WorkerError(f"The process that was working on it died ({cause}).")
            outcomes[index] = Outcome(self._items[index], value, error)
        return outcomes

    def close(self) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)

    def _stop(self, pipe: Connection) -> int:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()
        return process.exitcode or 0

    def _fork(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=self._serve, args=(theirs, ours), daemon=True)
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def _serve(self, pipe: Connection, parents_end: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # With the parent's ends closed here, a worker sees the end of its pipe when the parent is killed.
        for inherited in [parents_end, *self._processes]:
            inherited.close()
        with contextlib.suppress(EOFError, OSError):
            while True:
                pipe.send_bytes(self._attempt(self._items[pipe.recv()]))

    def _attempt(self, item: Item) -> bytes:
        try:
            return pickle.dumps((self._function(item), None), pickle.HIGHEST_PROTOCOL)
        except Exception as error:  # noqa: BLE001 (raised again by Outcome.result)
            return pickle.dumps((None, _portable(error)))


def _portable(error: Exception) -> Any:
    """The error in a form that survives pickling, with the worker's traceback if it is a bug."""
    trace = "".join(traceback.format_exception(error))
    if not isinstance(error, AirtallyError):
        error.add_note(f"In a worker process:\n{trace}")
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001 (a constructor may raise anything)
        return RuntimeError(trace)
