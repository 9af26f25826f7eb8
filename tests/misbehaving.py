"""A job for real worker processes, whose channels do what their URL says: `fine`, `crash`, `hang`, `bug` or `end`."""

import logging
import os
import signal
import threading
import time
from contextlib import contextmanager

from airtally.errors import AirtallyError
from airtally_workers.events import HealthEvent
from airtally_workers.metrics import ChannelMetrics


class Loop:
    def __init__(self, report, metrics):
        self.report, self.metrics = report, metrics
        self.progress_at, self.busy_with, self.finished = time.monotonic(), None, False
        self.wanted, self.running, self.stopping = (), {}, False

    def apply(self, channels):
        self.wanted = channels

    def stop(self):
        self.stopping = True

    def run(self):
        while not self.stopping:
            channels = self.wanted
            self.keep(channels)
            for channel in channels:
                self.busy_with = channel.name
                self.work(channel)
            self.finished = bool(channels) and all(channel.url == "end" for channel in channels)
            self.progress_at, self.busy_with = time.monotonic(), None
            time.sleep(0.02)
        self.keep([])

    def keep(self, channels):
        names = [channel.name for channel in channels]
        for name in [name for name in self.running if name not in names]:
            self.running.pop(name).close()
            self.report(HealthEvent(name, "down", "stopped", "closed", time.time()))
        for name in [name for name in names if name not in self.running]:
            self.running[name] = ChannelMetrics(self.metrics, name)
            self.report(HealthEvent(name, "live", None, str(os.getpid()), time.time()))

    def work(self, channel):
        self.running[channel.name].heard(1)
        if channel.url == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif channel.url == "hang":
            time.sleep(600)
        elif channel.url == "bug":
            threading.Thread(target=lambda: 1 / 0).start()
            time.sleep(600)
        elif channel.url == "chatter":
            logging.getLogger("libav.mp3").error("Header missing")
            os.write(2, b"ALSA grumbles\n")


@contextmanager
def job(report, metrics):
    yield Loop(report, metrics)


def refused_job(report, metrics):
    raise AirtallyError("The table is refused.")
