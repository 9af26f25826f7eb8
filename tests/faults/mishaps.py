"""Faults of the machine rather than of a source. Each takes a `Stage` to itself, and returns its channels' cases."""

import os
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from faults.air import CHANGE_S, FAULT_S, RETURN_S
from faults.outcome import Case
from faults.rigs import bursting, udp
from servers import RedisServer


def killed_worker(stage, name):
    def kill():
        for worker in _children(stage.watches[-1].process.pid):
            os.kill(worker, signal.SIGKILL)

    stage.script((CHANGE_S, kill))
    return _cut_off(stage, name, CHANGE_S)


def killed_parent(stage, name):
    back_s = CHANGE_S + 2
    stage.script((CHANGE_S, lambda: stage.watches[-1].process.kill()), (back_s, stage.start))
    return _cut_off(stage, name, back_s)


def redis_restart(stage, name):
    """It comes back empty."""
    server = stage.enter_context(RedisServer())
    stage.environment["AIRTALLY_REDIS_URL"] = server.url
    stage.script((FAULT_S, server.stop), (RETURN_S, server.start))
    return _undisturbed(stage, name)


def full_disk(stage, name):
    """A small file system of its own where one may be mounted, and otherwise a limit of nothing on files' sizes."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "airtally-test", stage.home]
    if os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0:
        stage.callback(subprocess.run, ["umount", "--lazy", stage.home], check=True)
        filler = stage.home / "filler"
        stage.script((FAULT_S, lambda: _keep_full(stage, filler)), (RETURN_S, filler.unlink))
    else:
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        stage.script((FAULT_S, lambda: _limit(stage, (0, usual[1]))), (RETURN_S, lambda: _limit(stage, usual)))
    return _undisturbed(stage, name)


MISHAPS = killed_worker, killed_parent, redis_restart, full_disk


def _cut_off(stage, name, back_s):
    """A long spot is on air at the kill. One feed has moved on by the restart; the other plays the spot again."""
    live, replayed = (stage.programme(f"{name}{kind}", during=(20, 20)) for kind in ("", "_with_replay"))
    fault, crash = (CHANGE_S, back_s), {"cause": "stopped", "unsaved_s": 3}
    return {
        name: Case(live, udp(stage, live.tape(".ts")), off=fault, **crash),
        f"{name}_with_replay": Case(replayed, bursting(stage, replayed.tape(".mp3")), blip=fault, **crash),
    }


def _undisturbed(stage, name):
    programme = stage.programme(name)
    return {name: Case(programme, udp(stage, programme.tape(".ts")), back_s=RETURN_S)}


def _children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def _keep_full(stage, filler):
    with filler.open("wb", buffering=0) as file:
        while stage.clock.now() < RETURN_S and not stage.clock.stopping.wait(0.01):
            with suppress(OSError):
                while True:
                    file.write(bytes(65536))


def _limit(stage, limits):
    parent = stage.watches[-1].process.pid
    for pid in parent, *_children(parent):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
