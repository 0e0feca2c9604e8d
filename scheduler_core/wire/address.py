"""Where a daemon listens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOCKET_NAME = "socket"


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A name for the folder's socket that fits in an address's 107 bytes, however long the path."""
    folder = os.open(state_dir, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)
