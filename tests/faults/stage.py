"""One real `airtally watch --config`, with its home, its stations and what is done to it."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime

import sounds
from airtally import Catalogue, Settings
from faults.air import RATE, Programme
from faults.outcome import Outcome
from streams import AIRTALLY, PATIENCE_S, Watch

_MOST_SCRIPTS = 64


class Stage(ExitStack):
    """Whatever a rig enters here is closed with it."""

    def __init__(self, folder, clock):
        super().__init__()
        self.folder, self.clock = folder, clock
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRTALLY_")}
        self.environment["AIRTALLY_HOME"] = str(self.home)
        self.cases, self.watches = {}, []
        self._shared, self._scripts = {}, []
        self._threads = ThreadPoolExecutor(_MOST_SCRIPTS)

    def __exit__(self, *failure):
        self.clock.stop()
        self._threads.shutdown()
        return super().__exit__(*failure)

    def programme(self, name, **places):
        return Programme(name, self.folder, **places)

    def shared(self, make):
        """One for all the rigs that ask."""
        if make not in self._shared:
            self._shared[make] = self.enter_context(make())
        return self._shared[make]

    def script(self, *steps):
        """Each step is a second of the air and something to call then."""

        def run():
            for seconds, action in steps:
                if self.clock.reach(seconds):
                    action()

        self._scripts.append(self._threads.submit(run))

    def prepare(self, processes):
        with Catalogue(Settings(home=self.home, redis_url=self.environment.get("AIRTALLY_REDIS_URL"))) as catalogue:
            for case in self.cases.values():
                for spot in filter(None, [*case.programme.spots.values(), case.advert]):
                    catalogue.add_samples(spot.samples, RATE, id=spot.reference)
        lines = ["[watch]", f"processes = {processes}"]
        for name, case in self.cases.items():
            lines += [f"[channels.{name}]", f'url = "{case.url}"', f"backups = {json.dumps(list(case.backups))}"]
        (self.folder / "channels.toml").write_text("\n".join(lines))

    def warm_up(self):
        """Has matching compiled and cached, so that no watch spends its air on that."""
        path = sounds.write(self.folder / "warm-up.wav", next(iter(self.cases.values())).programme.samples, RATE)
        subprocess.run([AIRTALLY, "scan", path], env=self.environment, capture_output=True, check=True)

    def start(self):
        self.watches.append(self.enter_context(Watch("--config", self.folder / "channels.toml", env=self.environment)))

    def await_channels(self):
        for name in self.cases:
            self.watches[-1].expect(event="health", channel=name, state="connecting")

    def has_heard_all(self):
        ended = {event["reference"] for event in self.watches[-1].events(event="ended")}
        return all(case.programme.spots["after"].reference in ended for case in self.cases.values())

    def finish(self):
        """Stops the watch, and asks the history what happened."""
        watch = self.watches[-1]
        watch.process.terminate()
        assert watch.wait() == 0, "".join(watch.err)
        for script in self._scripts:
            script.result(PATIENCE_S)
        airings, outages = self._ask("airings"), self._ask("outages")
        events = [event | {"at_s": self._second(event["at"])} for each in self.watches for event in each.events()]
        return {name: self._outcome(name, airings, outages, events) for name in self.cases}

    def _outcome(self, name, *records):
        case = self.cases[name]
        first, *_, last = case.programme.spots.values()
        since_s, until_s = first.start_s, last.start_s + last.seconds
        airings, outages, events = ([each for each in kind if each["channel"] == name] for kind in records)
        outages = [each for each in outages if each["end_s"] > since_s and each["start_s"] < until_s]
        health = [each for each in events if each["event"] == "health" and since_s < each["at_s"] < until_s]
        return Outcome(case, airings, outages, health, events)

    def _ask(self, command):
        answer = subprocess.run([AIRTALLY, command, "--json"], env=self.environment, capture_output=True, text=True)
        assert answer.returncode == 0, answer.stderr
        records = [
            each | {"start_s": self._second(each["started_at"]), "end_s": self._second(each["ended_at"])}
            for each in map(json.loads, answer.stdout.splitlines())
        ]
        return sorted(records, key=lambda each: each["start_s"])

    def _second(self, text):
        return datetime.fromisoformat(text).timestamp() - self.clock.began_at if text else float("inf")
