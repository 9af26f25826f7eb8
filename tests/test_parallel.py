import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest

from airtally.errors import MediaError
from airtally.parallel import WorkerError, parallel_map


def test_results_keep_the_order_of_the_items_and_need_no_pickled_function():
    outcomes = parallel_map(lambda item: item * item, range(50), workers=3)
    assert [(outcome.item, outcome.result()) for outcome in outcomes] == [(n, n * n) for n in range(50)]


def test_unordered_results_do_not_wait_for_a_slow_item():
    released = multiprocessing.Event()
    outcomes = parallel_map(lambda slow: slow and released.wait(60), [True, False], ordered=False, workers=2)
    assert next(outcomes).item is False
    released.set()
    assert next(outcomes).result() is True


def test_workers_are_reused():
    pids = {outcome.result() for outcome in parallel_map(lambda _: os.getpid(), range(20), workers=2)}
    assert len(pids) == 2
    assert os.getpid() not in pids


def test_an_error_or_a_crash_affects_only_its_item():
    def work(item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "bad":
            raise MediaError("bad is empty.")
        return threading.Lock() if item == "unpicklable" else item

    outcomes = list(parallel_map(work, ["a", "crash", "bad", "crash", "unpicklable", "b"], workers=2))
    assert [outcome.value for outcome in outcomes] == ["a", None, None, None, None, "b"]
    assert [type(outcome.error) for outcome in outcomes[1:5]] == [WorkerError, MediaError, WorkerError, TypeError]
    with pytest.raises(WorkerError, match="Killed"):
        outcomes[1].result()


def test_closing_early_stops_the_workers():
    outcomes = parallel_map(lambda stuck: signal.pause() if stuck else os.getpid(), [False, True, True], workers=2)
    pid = next(outcomes).result()
    outcomes.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_workers_end_when_their_parent_is_killed():
    script = """
import os
from airtally.parallel import parallel_map
outcomes = parallel_map(abs, range(9), workers=3)
print(next(outcomes).result(), flush=True)
os.kill(os.getpid(), 9)
"""
    # The workers hold stdout open, so this returns only once they have all gone.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).stdout == b"0\n"
