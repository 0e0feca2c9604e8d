"""A run's scratch folder, and its initial directory. These steps run as the job's owner."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress

from scheduler_core.backends.local.launch import IMAGE_FOLDER, Launch, failing_as
from scheduler_core.policy.hold_codes import HoldCode

_BLOCK_BYTES = 512


def enter_directory(launch: Launch) -> None:
    problem = f"Cannot access initial directory {launch['directory']}"
    with failing_as(HoldCode.BAD_WORKING_DIRECTORY, problem):
        os.chdir(launch["directory"])


def make_scratch(launch: Launch) -> None:
    scratch = launch["scratch"]
    with failing_as(HoldCode.CANNOT_EXECUTE, f"Cannot create the scratch folder {scratch}"):
        os.mkdir(scratch, 0o700)
        for name, text in launch["ads"].items():
            with open(f"{scratch}/{name}", "wb", buffering=0) as file:
                file.write(os.fsencode(text))


def copy_of_executable(launch: Launch) -> str:
    return os.path.join(launch["scratch"], os.path.basename(launch["arguments"][0]))


def remove_if_unused(scratch: str, names: Iterable[str]) -> bool:
    """Remove a scratch folder that has only these files. Any user may do this safely."""
    try:
        folder = os.open(scratch, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name in names:
                os.unlink(name, dir_fd=folder)
        finally:
            os.close(folder)
        os.rmdir(scratch)
    except OSError:
        return False
    return True


def remove_scratch(scratch: str) -> int:
    """Remove a scratch folder. Returns the KB that the job's files took up."""
    # Jobs leave read-only folders behind, as Go's module cache does.
    with suppress(OSError):
        os.chmod(scratch, 0o700)
    blocks = 0
    for parent, folders, files in os.walk(scratch):
        for name in (*folders, *files):
            with suppress(OSError):
                status = os.lstat(path := os.path.join(parent, name))
                blocks += 0 if f"/{IMAGE_FOLDER}" in path else status.st_blocks
                if stat.S_ISDIR(status.st_mode):
                    os.chmod(path, 0o700)
    shutil.rmtree(scratch, ignore_errors=True)
    return blocks * _BLOCK_BYTES // 1024
