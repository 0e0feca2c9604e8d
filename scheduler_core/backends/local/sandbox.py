"""Setting up a job's sandbox and executing its program. These steps run as the job's owner."""

import errno
import mmap
import os
import signal
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import NamedTuple, NoReturn

from scheduler_core.backends.local.launch import Launch, failing_as
from scheduler_core.backends.local.scratch import copy_of_executable, enter_directory, make_scratch
from scheduler_core.backends.local.transfer.checkpoints import restore_checkpoint
from scheduler_core.backends.local.transfer.files import Manifest, transfer_input
from scheduler_core.policy.hold_codes import HoldCode

_ELF = b"\x7fELF"
_SIGNALS = {*signal.Signals} - {signal.SIGKILL, signal.SIGSTOP}


class Sandbox(NamedTuple):
    manifest: Manifest
    #: The path of the container's image, now that it is ready.
    image: str


def load_container_code() -> None:
    """Import it late, or every fork of the worker would be slower, yet before a change of user."""
    import_module("scheduler_core.backends.local.container.apptainer")


def set_up(launch: Launch) -> Sandbox:
    """Make the scratch folder, with the job's input, its last checkpoint and its image."""
    enter_directory(launch)
    make_scratch(launch)
    transfer, checkpoints, wanted = launch["transfer"], launch["checkpoints"], launch["container"]
    manifest = transfer_input(launch, transfer) if transfer else {}
    if checkpoints and checkpoints["folder"]:
        restore_checkpoint(launch, checkpoints["folder"])
    if not wanted:
        return Sandbox(manifest, "")
    from scheduler_core.backends.local.container.apptainer import prepare_container

    return Sandbox(manifest, prepare_container(launch, wanted, _command(launch)[0]))


def execute(launch: Launch, *, is_set_up: bool) -> NoReturn:
    os.setpgid(0, 0)
    _prepare(launch, is_set_up=is_set_up)
    # Python ignores some signals, as may whoever started the daemon, and exec would keep that.
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    with _executing(launch) as (program, arguments, environment):
        os.execve(program, arguments, environment)


def can_spawn(launch: Launch) -> bool:
    """Whether `spawn` will do: not for another user, nor with a FIFO, whose opening may hang."""
    streams = launch["input"], launch["output"], launch["error"]
    paths = {os.path.join(launch["directory"], stream) for stream in streams}
    return launch["uid"] == os.getuid() and all(
        os.path.isfile(path) or not os.path.exists(path) for path in paths - {os.devnull}
    )


def spawn(launch: Launch, *, is_set_up: bool) -> int:
    """Do as `execute` does in a child, without the cost of a fork. Returns the pid."""
    try:
        _prepare(launch, is_set_up=is_set_up)
        with _executing(launch) as (program, arguments, environment):
            return os.posix_spawn(program, arguments, environment, setpgroup=0, setsigdef=_SIGNALS)
    finally:
        detach()


def detach() -> None:
    """Let go of the present folder and the standard streams."""
    os.chdir("/")
    for number in (0, 1, 2):
        _open_as(number, os.devnull, os.O_RDWR)


def _prepare(launch: Launch, *, is_set_up: bool) -> None:
    enter_directory(launch)
    _open_streams(launch)
    if not is_set_up:
        make_scratch(launch)
    elif launch["transfer"]:
        problem = f"Cannot enter the scratch folder {launch['scratch']}"
        with failing_as(HoldCode.CANNOT_EXECUTE, problem):
            os.chdir(launch["scratch"])


@contextmanager
def _executing(launch: Launch) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    """The program to start, with its argv and its environment."""
    with failing_as(HoldCode.CANNOT_EXECUTE, f"Failed to execute '{launch['arguments'][0]}'"):
        (program, arguments), environment = _command(launch), launch["environment"]
        if wanted := launch["container"]:
            from scheduler_core.backends.local.container import apptainer

            program, arguments = wanted["apptainer"], apptainer.command(launch, wanted, arguments)
            environment = apptainer.environment(launch, wanted)
        try:
            yield program, arguments, environment
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}{_hint(program, error)}") from None


def _hint(program: str, error: OSError) -> str:
    """Explain a fault in a script's first line, for which the kernel blames the script itself."""
    if error.errno not in (errno.ENOENT, errno.ENOEXEC):
        return ""
    with suppress(OSError), open(program, "rb") as file:
        line = file.readline(256)
        if error.errno == errno.ENOENT and line.startswith(b"#!"):
            if line.endswith(b"\r\n"):
                return "; the script has Windows (CRLF) line endings"
            return "; the interpreter that its #! line names is missing"
        if error.errno == errno.ENOEXEC and not line.startswith((b"#!", _ELF)):
            return "; a script must begin with a #! line, such as #!/bin/sh"
    return ""


def _command(launch: Launch) -> tuple[str, list[str]]:
    """The program to start, and its argv."""
    original, copy, transfer = launch["executable"], copy_of_executable(launch), launch["transfer"]
    is_copied = transfer and transfer["executable"]
    if is_copied and (launch["container"] or not _runs_only_in_place(original, copy)):
        return copy, [copy, *launch["arguments"][1:]]
    return original, launch["arguments"]


def _runs_only_in_place(original: str, copy: str) -> bool:
    """Whether a binary finds its libraries by its own path, as a virtualenv's Python does."""
    with open(copy, "rb") as file:
        if file.read(len(_ELF)) != _ELF or not os.access(original, os.X_OK):
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            has_relative_libraries = data.find(b"$ORIGIN") >= 0 or data.find(b"${ORIGIN}") >= 0
    environment = os.path.dirname(os.path.dirname(original))
    return has_relative_libraries or os.path.exists(os.path.join(environment, "pyvenv.cfg"))


def _open_streams(launch: Launch) -> None:
    writing = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if launch["appends"] else 0)
    streams = (
        (launch["input"], os.O_RDONLY, HoldCode.CANNOT_OPEN_INPUT, "input"),
        (launch["output"], writing, HoldCode.CANNOT_OPEN_OUTPUT, "output"),
        (launch["error"], writing, HoldCode.CANNOT_OPEN_OUTPUT, "error"),
    )
    for number, (path, flags, hold_code, name) in enumerate(streams):
        with failing_as(hold_code, f"Failed to open '{path}' as standard {name}"):
            _open_as(number, path, flags)
    # Truncate last, so that a job which cannot open one stream leaves the other's old output.
    for number in () if launch["appends"] else (1, 2):
        if stat.S_ISREG(os.fstat(number).st_mode):
            with failing_as(HoldCode.CANNOT_OPEN_OUTPUT, f"Failed to empty '{streams[number][0]}'"):
                os.ftruncate(number, 0)
    # Two descriptors on one file would write over each other.
    if os.path.sameopenfile(1, 2):
        os.dup2(1, 2)


def _open_as(number: int, path: str, flags: int) -> None:
    opened = os.open(path, flags | os.O_NOCTTY, 0o666)
    os.dup2(opened, number)
    os.close(opened)
