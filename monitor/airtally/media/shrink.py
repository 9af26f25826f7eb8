"""A decoded picture of any size and format to the core's small grey frame.

Each pixel is the exact mean of the area that it covers, so neither fine detail nor the combing of interlace aliases.
"""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from airtally.core.pictures import HEIGHT, WIDTH, Frames
from airtally_models.jit import summing_kernel

_BLACK, _WHITE = 16, 235  # Of broadcast's limited range, at 8 bits.


@summing_kernel
def _area_means(plane: NDArray[Any], width: int, black: float, gain: float, out: Frames) -> None:
    """`plane` has shape (height, stride), and the first `width` of each row are the picture."""
    height = len(plane)
    rows, columns = out.shape
    sums = np.empty(width, np.float32)
    for row in range(rows):
        sums[:] = 0
        top, bottom = row * height, (row + 1) * height
        for y in range(top // rows, (bottom + rows - 1) // rows):
            share, line = np.float32(min(bottom, (y + 1) * rows) - max(top, y * rows)), plane[y]
            for x in range(width):
                sums[x] += share * np.float32(line[x])
        x = 0
        for column in range(columns):
            at, right, total = column * width, (column + 1) * width, 0.0
            while (x + 1) * columns <= right:
                total += sums[x] * ((x + 1) * columns - at)
                x += 1
                at = x * columns
            if at < right:
                total += sums[x] * (right - at)
            out[row, column] = min(255.0, max(0.0, (total / (width * height) - black) * gain + 0.5))


def shrink(frame: av.VideoFrame) -> Frames:
    """Shape (HEIGHT, WIDTH)."""
    name = frame.format.name
    if name.startswith(("yuv", "nv12", "nv21")) and not name.endswith("be"):
        full = name.startswith("yuvj") or frame.color_range == ColorRange.JPEG
    else:
        frame, full = frame.reformat(format="gray", dst_color_range=ColorRange.JPEG, threads=1), True
    bits, luma = frame.format.components[0].bits, frame.planes[0]
    plane = np.frombuffer(memoryview(luma), np.uint8 if bits <= 8 else np.uint16).reshape(frame.height, -1)
    step = 2.0 ** (bits - 8)
    black, white = (0.0, 2.0**bits - 1) if full else (_BLACK * step, _WHITE * step)
    out = np.empty((HEIGHT, WIDTH), np.uint8)
    _area_means(plane, frame.width, black, 255 / (white - black), out)
    return out
