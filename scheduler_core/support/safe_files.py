"""Opening only regular files, and writes that survive a crash or a power cut."""

import errno
import os
import shutil
import stat
from pathlib import Path


def regular_only(path: str, flags: int, *, or_device: bool = False) -> int:
    """An `opener` for `open`. It raises OSError where a FIFO or a terminal would hang the caller.

    `or_device` allows such as /dev/null.
    """
    descriptor = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, 0o666)
    mode = os.fstat(descriptor).st_mode
    if not (stat.S_ISREG(mode) or (or_device and stat.S_ISCHR(mode) and not os.isatty(descriptor))):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    return descriptor


def replace_file(path: Path, text: str) -> None:
    """Replace a file's text in one step, keeping its mode. Raises OSError."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", encoding="utf-8", opener=regular_only) as file:
        if path.exists():
            shutil.copymode(path, draft)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path | str) -> None:
    """Flush a folder, so that a new or renamed file's name is not lost. Raises OSError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
