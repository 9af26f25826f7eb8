"""Files that are whole or absent, even after a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def replacing(path: Path, draft: Path) -> Iterator[IO[bytes]]:
    """Write to `draft`, which becomes `path` on success. The caller must be the only one to use `draft`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
