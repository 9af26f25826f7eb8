import subprocess
import sys

import sounds
import station

_CODE = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from airtally.catalogue import open_table
from airtally.core.pipeline import Pipeline
from airtally.settings import Settings
from airtally_workers.pool.warm_up import warm_up
from airtally_workers.sources.demux import decode_bytes

def ready():
    return {(k.__name__, str(s)) for k in gc.get_objects() if issubclass(type(k), Dispatcher) for s in k.signatures}

snapshot = open_table(Settings.from_environment()).snapshot()
warm_up(snapshot.model)
before, pipeline = ready(), Pipeline(snapshot, "a")
events = [e.event for block in decode_bytes(sys.stdin.buffer.read, snapshot.model.rate) for e in pipeline.feed(block)]
print(events.count("ended"), sorted(name for name, _ in ready() - before))
"""


def test_after_warming_up_real_airings_need_no_further_kernel(tmp_path):
    station.fill()
    air = sounds.write(tmp_path / "air.mp3", station.AIR, station.RATE).read_bytes()
    done = subprocess.run([sys.executable, "-c", _CODE], input=air, capture_output=True)
    assert done.stdout.strip() == b"2 []", done.stdout + done.stderr
