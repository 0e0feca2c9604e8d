"""Writes that survive a crash or a power cut."""

import os
import shutil
from pathlib import Path

from scheduler_core.support.regular_file import regular_only


def replace_file(path: Path, text: str) -> None:
    """A reader sees the old text or the new. The file keeps its mode. Raises OSError."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "w", encoding="utf-8", opener=regular_only) as file:
        if path.exists():
            shutil.copymode(path, draft)
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Until then, a new or renamed file's name may be lost. Raises OSError."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
