"""Videos that show their own time, and what a decoder made of them."""

import av
import numpy as np

from airtally.media.scene import Scene
from screens import write_video

RATE = 8000
SPAN_S = 8
BEEP_S = 2.0


def write_clock(path, seconds=4, fps=25, size=(144, 256), sound_s=None, **options):
    """White grows from the left, and would fill the picture after `SPAN_S`. The sound is loud from `BEEP_S` on."""
    edges = np.arange(round(seconds * fps)) / fps / SPAN_S * size[1]
    rows = (255 * np.clip(edges[:, None] - np.arange(size[1]), 0, 1)).astype(np.uint8)
    times = np.arange(round((seconds if sound_s is None else sound_s) * 48000)) / 48000
    sound = (np.sin(2 * np.pi * 440 * times) * np.where(times < BEEP_S, 0.02, 0.5)).astype(np.float32)
    return write_video(path, np.repeat(rows[:, None], size[0], axis=1), fps, sound if len(sound) else None, **options)


def remux(source, target, shift_s=0.0, keep=lambda kind, at_s: True, **options):
    with av.open(source) as old, av.open(target, "w", container_options=options) as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.size and keep(packet.stream.type, float(packet.dts * packet.time_base)):
                shift = round(shift_s / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
    return target


class Seen:
    """`at_s` is where each frame was placed, and `shown_s` the time that it shows."""

    def __init__(self, blocks):
        self.scenes = [block for block in blocks if isinstance(block, Scene)]
        at_s, frames, position = [], [], 0
        for scene in self.scenes:
            if scene.pictures:
                within_s = scene.pictures.start_s + np.arange(len(scene.pictures.frames)) / 10
                assert 0 <= within_s[0] <= within_s[-1] < len(scene.samples) / RATE
                at_s += list(position / RATE + within_s)
                frames += list(scene.pictures.frames)
            position += len(scene.samples)
        self.seconds, self.at_s, self.frames = position / RATE, np.array(at_s), np.array(frames)
        self.shown_s = np.array([frame.mean() / 255 * SPAN_S for frame in frames])

    def shown_at_beeps(self):
        """The time on the screen whenever the sound grows loud."""
        loud = np.flatnonzero(np.abs(np.concatenate([scene.samples for scene in self.scenes])) > 0.25) / RATE
        return list(np.interp(loud[np.diff(loud, prepend=-9) > 1], self.at_s, self.shown_s))
