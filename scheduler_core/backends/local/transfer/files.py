"""A job's input and output."""

import os
import shutil
from contextlib import suppress

from scheduler_core.backends.local.launch import (
    IMAGE_FOLDER,
    WORK_FOLDER,
    Launch,
    StepFailed,
    Transfer,
    failing_as,
)
from scheduler_core.backends.local.scratch import copy_of_executable, enter_directory
from scheduler_core.backends.local.transfer.copying import copy_tree, replace_whole
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.support.urls import file_name, inside, transfer_method

#: The size and time of each file that the scratch folder held after the input came.
Manifest = dict[str, list[int]]
_READING = "Transfer input files failure: reading"


def load_code(transfer: Transfer) -> None:
    """Import what URLs need. Few jobs have any, and their owner may be unable to read our code."""
    names = (*transfer["inputs"], *transfer["remaps"].values(), transfer["destination"])
    if any(map(transfer_method, names)):
        from scheduler_core.backends.local.transfer import urls

        urls.load_code(transfer)


def transfer_input(launch: Launch, transfer: Transfer) -> Manifest:
    scratch, downloads = launch["scratch"], []
    for source in transfer["inputs"]:
        if transfer_method(source):
            downloads.append((source, os.path.join(scratch, file_name(source))))
            continue
        with failing_as(HoldCode.INPUT_TRANSFER, f"{_READING} {source}"):
            copy = os.path.join(scratch, place_of(source, transfer["keeps_relative_paths"]))
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            copy_tree(source, copy, shutil.copy)
    for plugin in transfer["own_plugins"].values():
        _copy_program(plugin, os.path.join(scratch, os.path.basename(plugin)))
    if transfer["executable"]:
        _copy_program(launch["executable"], copy_of_executable(launch))
    if downloads:
        _transfer_urls(launch, transfer, downloads, is_upload=False)
    return _list_files(scratch)


def _copy_program(source: str, copy: str) -> None:
    with failing_as(HoldCode.INPUT_TRANSFER, f"{_READING} {source}"):
        # It may be among the inputs too, and read-only.
        with suppress(FileNotFoundError):
            os.unlink(copy)
        shutil.copyfile(source, copy)
        os.chmod(copy, 0o755)


def place_of(name: str, keeps_relative_paths: bool) -> str:
    """Where a listed file goes, within its new folder. For `dir/` that is the folder itself."""
    path = os.path.normpath(name)
    is_inside = not os.path.isabs(path) and path.partition("/")[0] != ".."
    return path if keeps_relative_paths and is_inside else os.path.basename(name)


def files_to_keep(launch: Launch, listed: list[str] | None, before: Manifest) -> list[str]:
    """The listed files or, with no list, the new and changed ones at the top of scratch."""
    ours = {*launch["ads"], IMAGE_FOLDER, WORK_FOLDER}
    if launch["transfer"] and launch["transfer"]["executable"]:
        # If the job has changed its copy of the executable, that must not replace the original.
        ours.add(file_name(copy_of_executable(launch)))
    if listed is None:
        files = _list_files(launch["scratch"]).items()
        return [name for name, stamp in files if before.get(name) != stamp and name not in ours]
    whole = sorted(set(os.listdir(launch["scratch"])) - ours)
    return [
        each for name in listed for each in (whole if os.path.normpath(name) == "." else [name])
    ]


def transfer_output(launch: Launch, transfer: Transfer, before: Manifest) -> None:
    """Deliver all that can be delivered, before reporting the first file that cannot."""
    enter_directory(launch)
    scratch, remaps, failures = launch["scratch"], transfer["remaps"], []
    with failing_as(HoldCode.OUTPUT_TRANSFER, f"Transfer output files failure: reading {scratch}"):
        names = files_to_keep(launch, transfer["outputs"], before)
    uploads: list[tuple[str, str]] = []
    for name in names:
        source, place = (
            os.path.join(scratch, name),
            place_of(name, transfer["keeps_relative_paths"]),
        )
        remapped = remaps.get(name) or remaps.get(os.path.basename(name))
        destination = inside(transfer["destination"], remapped or place) or "."
        problem = f"Transfer output files failure: sending {name}"
        try:
            with failing_as(HoldCode.OUTPUT_TRANSFER, problem):
                if transfer_method(destination):
                    uploads += _each_file(source, destination)
                    continue
                if transfer["destination"] or not remapped:
                    os.makedirs(os.path.dirname(destination) or ".", exist_ok=True)
                copy_tree(source, destination, replace_whole)
        except StepFailed as failed:
            failures.append(failed)
    if uploads:
        _transfer_urls(launch, transfer, uploads, is_upload=True)
    if failures:
        raise failures[0]


def _each_file(path: str, url: str) -> list[tuple[str, str]]:
    """The URL and the path of a file, or of each file in a folder."""
    if not os.path.isdir(path):
        os.stat(path)
        return [(url if file_name(url) else inside(url, os.path.basename(path)), path)]
    names = os.listdir(path)
    return [pair for n in names for pair in _each_file(os.path.join(path, n), inside(url, n))]


def _transfer_urls(
    launch: Launch, transfer: Transfer, pairs: list[tuple[str, str]], *, is_upload: bool
) -> None:
    from scheduler_core.backends.local.transfer.urls import transfer_urls

    transfer_urls(launch, transfer, pairs, is_upload=is_upload)


def _list_files(folder: str) -> Manifest:
    stats = {entry.name: entry.stat() for entry in os.scandir(folder) if entry.is_file()}
    return {name: [each.st_size, each.st_mtime_ns] for name, each in stats.items()}
