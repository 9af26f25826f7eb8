"""The only code that touches PortAudio. It runs as a process of its own for each open sound card.

PortAudio lists devices once, when it starts, and restarting it closes every stream of the process. So only a new
process can find a card that was plugged in again without disturbing the others. A driver that hangs or aborts takes
only that process with it.

It writes messages to standard output: a `HEADER` of kind and length, then that many bytes.
"""

import json
import os
import queue
import re
import struct
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Any, BinaryIO

from airtally.errors import MediaError

HEADER = struct.Struct("=BI")
_BLOCK_S = 0.1
_BACKLOG_S = 30
_ALSA_PLACE = re.compile(r" \(hw:\d+,(\d+)\)$")


class Kind(IntEnum):
    DEVICES = 0
    """JSON: a list of `Device`."""
    OPENED = 1
    """JSON: `rate` and `inputs`."""
    SOUND = 2
    """Interleaved float32."""
    OVERFLOW = 3
    FAILED = 4
    """JSON: the reason."""


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    system: str
    inputs: int
    rate: int


def find(devices: Sequence[Device], name: str) -> Device:
    """By its whole name, or else by a part that only one name has. ALSA's card number changes when a card is plugged
    in again, so a name that ends in one also finds the same card under another."""
    for matches in (
        [each for each in devices if each.name == name],
        [each for each in devices if _ALSA_PLACE.sub(r" \1", each.name) == _ALSA_PLACE.sub(r" \1", name)],
        [each for each in devices if name.casefold() in each.name.casefold()],
    ):
        if len(names := sorted({each.name for each in matches})) > 1:
            raise MediaError(f"several sound cards have that name: {', '.join(names)}")
        if matches:
            return matches[0]
    raise MediaError("no such sound card is plugged in and free; `airtally devices` lists those that are")


class Capture:
    def __init__(self, out: BinaryIO) -> None:
        self._out = out

    def run(self, arguments: Sequence[str]) -> None:
        """Lists the devices, or with a name and a number of inputs (0 for the first two) records from one."""
        try:
            import sounddevice
        except OSError:
            self._say(Kind.FAILED, "sound cards need PortAudio. On Debian: apt-get install libportaudio2")
            return
        try:
            systems = sounddevice.query_hostapis()
            devices = [
                Device(each["index"], each["name"], systems[each["hostapi"]]["name"], inputs, round(rate))
                for each in sounddevice.query_devices()
                if (inputs := each["max_input_channels"]) and (rate := each["default_samplerate"])
            ]
            if arguments:
                self._record(sounddevice, find(devices, arguments[0]), int(arguments[1]))
            else:
                self._say(Kind.DEVICES, [asdict(each) for each in devices])
        except sounddevice.PortAudioError as error:
            self._say(Kind.FAILED, f"the sound card cannot be opened: {error.args[0]}")
        except MediaError as error:
            self._say(Kind.FAILED, str(error))

    def _record(self, sounddevice: Any, device: Device, inputs: int) -> None:
        if inputs > device.inputs:
            raise MediaError(f"the sound card has no input channel {inputs}, only {device.inputs}")
        inputs = inputs or min(2, device.inputs)
        blocks: queue.SimpleQueue[tuple[bool, bytes] | None] = queue.SimpleQueue()
        lost = False

        def take(data: Any, _frames: int, _time: object, status: Any) -> None:
            nonlocal lost
            if blocks.qsize() >= _BACKLOG_S / _BLOCK_S:
                lost = True
            else:
                blocks.put((lost or status.input_overflow, bytes(data)))
                lost = False

        stream = sounddevice.RawInputStream(
            samplerate=device.rate,
            blocksize=round(_BLOCK_S * device.rate),
            device=device.index,
            channels=inputs,
            dtype="float32",
            latency=5 * _BLOCK_S,
            callback=take,
            finished_callback=lambda: blocks.put(None),  # The only sign that a card has gone.
        )
        stream.start()
        self._say(Kind.OPENED, {"rate": round(stream.samplerate), "inputs": inputs})
        while block := blocks.get():
            overflowed, sound = block
            if overflowed:
                self._send(Kind.OVERFLOW, b"")
            self._send(Kind.SOUND, sound)
        raise MediaError("the sound card was unplugged, or its driver stopped")

    def _say(self, kind: Kind, value: object) -> None:
        self._send(kind, json.dumps(value).encode())

    def _send(self, kind: Kind, body: bytes) -> None:
        self._out.write(HEADER.pack(kind, len(body)) + body)
        self._out.flush()


def _main() -> None:
    def leave_with_the_parent() -> None:
        os.read(0, 1)  # The parent holds the other end open, and never writes.
        os._exit(0)

    threading.Thread(target=leave_with_the_parent, daemon=True).start()
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    Capture(out).run(sys.argv[1:])
    os._exit(0)  # Closing the stream of a card that has gone can hang.


if __name__ == "__main__":
    _main()
