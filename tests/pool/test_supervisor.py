"""Real worker processes, with shortened timers."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import misbehaving
from airtally.errors import AirtallyError
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.metrics import Metrics
from airtally_workers.pool.supervisor import Patience, Supervisor
from streams import PATIENCE_S, eventually


def channels(**urls):
    return [ChannelConfig(name, url) for name, url in urls.items()]


class Pool:
    """A supervisor, and the ledger that it reports to."""

    def __init__(self, processes, **patience):
        self.metrics, self.events, self.abandoned = Metrics(), [], []
        self.supervisor = Supervisor(misbehaving.job, self.metrics, processes, Patience(**patience))
        self.record = self.events.append

    def configure(self, channels):
        self.configured = [channel.name for channel in channels]

    def abandon(self, names, reason):
        self.abandoned.append((list(names), reason))

    def pids(self, name):
        return [int(event.reason) for event in self.events if (event.channel, event.state) == (name, "live")]

    def value(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"airtally_{name}", labels)


@contextmanager
def running(processes, urls, **patience):
    pool = Pool(processes, **patience)
    pool.supervisor.apply(channels(**urls))
    with ThreadPoolExecutor(1) as thread:
        done = thread.submit(pool.supervisor.run, pool)
        try:
            yield pool
        finally:
            pool.supervisor.stop()
            done.result(PATIENCE_S)


def gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_pool_grows_and_shrinks_with_its_channels_and_leaves_the_others_alone():
    with running(2, {"a": "fine"}) as pool:
        eventually(lambda: not pool.supervisor.problems())
        assert pool.value("workers") == 1
        pool.supervisor.apply(channels(a="fine", b="fine", c="fine"))
        eventually(lambda: pool.value("audio_seconds_total", channel="b") and pool.pids("c"))
        assert len({*pool.pids("a"), *pool.pids("b"), *pool.pids("c")}) == 2
        pool.supervisor.apply(channels(a="fine"))
        eventually(lambda: gone(pool.pids("b")[0]) and pool.value("workers") == 1)
        assert pool.value("audio_seconds_total", channel="b") is None
    assert len(pool.pids("a")) == 1
    assert sorted(event.channel for event in pool.events if event.reason == "closed") == ["a", "b", "c"]
    assert (pool.configured, pool.abandoned) == (["a"], [])


def test_a_killed_worker_is_replaced_its_counts_are_kept_and_nothing_piles_up():
    with running(2, {"a": "fine", "b": "fine"}) as pool:
        heard = eventually(lambda: pool.pids("b") and pool.value("audio_seconds_total", channel="a"))

        def size():
            series = sum(len(family.samples) for family in pool.metrics.registry.collect())
            return series, threading.active_count(), len(list(Path("/proc/self/fd").iterdir()))

        before = size()
        os.kill(pool.pids("a")[0], signal.SIGKILL)
        eventually(lambda: pool.abandoned)
        assert pool.value("audio_seconds_total", channel="a") >= heard
        eventually(lambda: len(pool.pids("a")) == 2)
        assert all(now <= then for now, then in zip(size(), before, strict=True))
    assert pool.abandoned == [(["a"], "the worker process died (Killed)")]
    assert [event.state for event in pool.events if event.channel == "a"] == ["live", "down", "live", "down"]
    assert len(pool.pids("b")) == 1
    assert pool.value("worker_failures_total", how="died") == 1


def test_a_frozen_worker_is_unhealthy_until_it_has_been_replaced():
    with running(1, {"a": "fine"}, hang_s=4, unhealthy_s=2) as pool:
        eventually(lambda: pool.pids("a") and not pool.supervisor.problems())
        os.kill(pool.pids("a")[0], signal.SIGSTOP)
        eventually(lambda: "no progress" in str(pool.supervisor.problems()))
        eventually(lambda: len(pool.pids("a")) == 2 and not pool.supervisor.problems())
    assert pool.abandoned == [(["a"], "the worker process hung and was killed")]


@pytest.mark.parametrize("harm", ["crash", "hang"])
def test_a_channel_that_keeps_harming_its_process_ends_up_alone(harm, caplog):
    with running(1, {"a": "fine", "b": "fine", "bad": harm}, hang_s=2.5, stop_s=2) as pool:
        eventually(lambda: pool.value("isolated_channels") == 1)
        count = len(pool.abandoned)
        eventually(lambda: len(pool.abandoned) > count and not pool.supervisor.problems())
        assert {tuple(names) for names, _ in pool.abandoned[count:]} == {("bad",)}
        eventually(lambda: all(any(not gone(pid) for pid in pool.pids(name)) for name in "ab"))
        pool.supervisor.apply(channels(a="fine", b="fine"))
        eventually(lambda: pool.value("isolated_channels") == 0)
    assert "bad keeps crashing or hanging" in caplog.text


def test_what_a_worker_logs_prints_or_dies_of_reaches_the_log(caplog):
    with running(1, {"a": "chatter", "b": "bug"}, stop_s=2) as pool:
        eventually(lambda: pool.abandoned)
    assert pool.abandoned[0] == (["a", "b"], "the worker process exited with status 1")
    assert all(text in caplog.text for text in ("Header missing", "ALSA grumbles", "ZeroDivisionError"))


def test_the_supervisor_returns_once_every_source_has_ended():
    pool = Pool(2)
    pool.supervisor.apply(channels(a="end", b="end"))
    pool.supervisor.run(pool)
    assert sorted(event.channel for event in pool.events if event.reason == "closed") == ["a", "b"]


def test_work_that_is_refused_at_the_start_is_an_error():
    supervisor = Supervisor(misbehaving.refused_job, Metrics())
    supervisor.apply(channels(a="fine"))
    with pytest.raises(AirtallyError, match="The table is refused"):
        supervisor.run(Pool(1))


def test_workers_die_with_a_killed_supervisor_even_when_frozen():
    code = """if True:
        import types, misbehaving
        from airtally_workers.channel_config import ChannelConfig
        from airtally_workers.metrics import Metrics
        from airtally_workers.pool.supervisor import Supervisor
        supervisor = Supervisor(misbehaving.job, Metrics(), 2)
        supervisor.apply([ChannelConfig("a", "fine"), ChannelConfig("b", "fine")])
        supervisor.run(types.SimpleNamespace(configure=len, record=lambda event: print(event.reason, flush=True)))
    """
    folder = Path(misbehaving.__file__).parent
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, stdout=subprocess.PIPE) as supervisor:
        try:
            pids = [int(supervisor.stdout.readline()) for _ in range(2)]
            os.kill(pids[0], signal.SIGSTOP)
        finally:
            supervisor.kill()
    assert eventually(lambda: all(map(gone, pids)))
