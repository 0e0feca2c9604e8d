"""Measuring the scratch folders of running jobs. These calls block."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from scheduler_core.backends.local.launch import IMAGE_FOLDER

_MOST_KEPT_FREE = 5 * 1024**3
_SHARE_KEPT_FREE = 0.1


def kilobytes_in(folders: Iterable[str]) -> dict[str, int]:
    """The size of each folder that exists. `du` follows no link, and leaves the daemon free."""
    options = ["--summarize", "--block-size=1K", "--null", f"--exclude={IMAGE_FOLDER}"]
    listed = os.fsencode("\0".join(folders))
    with suppress(OSError):
        done = subprocess.run(
            ["du", *options, "--files0-from=-"], input=listed, capture_output=True
        )
        rows = (row.partition("\t") for row in os.fsdecode(done.stdout).split("\0") if row)
        return {folder: int(size) for size, _, folder in rows}
    return {}


def fills_disk(folder: str, kilobytes: int) -> bool:
    """Whether the folder's disk is nearly full, and the folder takes up more than is left."""
    with suppress(OSError):
        disk = shutil.disk_usage(folder)
        return disk.free < min(disk.total * _SHARE_KEPT_FREE, _MOST_KEPT_FREE, kilobytes * 1024)
    return False
