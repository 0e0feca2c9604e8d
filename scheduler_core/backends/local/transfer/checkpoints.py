"""A job's checkpoints. Each is a folder, which gets its number as a name only once it is whole."""

import os
import shutil

from scheduler_core.backends.local.launch import Checkpoints, Launch, Transfer, failing_as
from scheduler_core.backends.local.scratch import remove_scratch
from scheduler_core.backends.local.transfer.copying import copy_tree
from scheduler_core.backends.local.transfer.files import Manifest, files_to_keep, place_of
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.support.safe_files import sync_folder

_UNFINISHED = "unfinished"


def save_checkpoint(
    launch: Launch,
    transfer: Transfer,
    checkpoints: Checkpoints,
    before: Manifest,
    *,
    is_asked: bool,
) -> None:
    """Save the job's files. Unless it `is_asked` for, files that do not exist yet are left out."""
    folder, scratch, names = checkpoints["folder"], launch["scratch"], checkpoints["files"]
    unfinished, last = f"{folder}/{_UNFINISHED}", _last_number(folder)
    with failing_as(HoldCode.FAILED_TO_CHECKPOINT, "Failed to save a checkpoint"):
        names = files_to_keep(launch, transfer["outputs"] if names is None else names, before)
        remove_scratch(unfinished)
        os.mkdir(unfinished)
    for name in names:
        source, copy = os.path.join(scratch, name), os.path.join(unfinished, place_of(name, True))
        if is_asked or os.path.exists(source):
            with failing_as(HoldCode.FAILED_TO_CHECKPOINT, f"Failed to checkpoint '{name}'"):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                copy_tree(source, copy, _copy_to_disk)
    with failing_as(HoldCode.FAILED_TO_CHECKPOINT, "Failed to save a checkpoint"):
        for parent, _, _ in os.walk(unfinished):
            sync_folder(parent)
        os.rename(unfinished, f"{folder}/{last + 1}")
        sync_folder(folder)
        for older in set(os.listdir(folder)) - {str(last + 1)}:
            remove_scratch(f"{folder}/{older}")


def restore_checkpoint(launch: Launch, folder: str) -> None:
    """Lay the last checkpoint over the job's input."""
    with failing_as(HoldCode.INPUT_TRANSFER, f"Transfer input files failure: reading {folder}"):
        if last := _last_number(folder):
            copy_tree(f"{folder}/{last}", launch["scratch"], _replace)


def _last_number(folder: str) -> int:
    return max(map(int, filter(str.isdecimal, os.listdir(folder))), default=0)


def _copy_to_disk(source: str, destination: str) -> None:
    with open(shutil.copy2(source, destination), "rb") as copy:
        os.fsync(copy)


def _replace(source: str, destination: str) -> None:
    # An input of the same name may be read-only.
    if os.path.lexists(destination):
        os.unlink(destination)
    shutil.copy2(source, destination)
