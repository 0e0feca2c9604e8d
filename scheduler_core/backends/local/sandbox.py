"""What a run is to execute, and the steps that touch its owner's files, each run as that user."""

import errno
import mmap
import os
import secrets
import shutil
import signal
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TypedDict

from scheduler_core.backends.local.run_record import RunExit, RunFailure

#: Every process of a run inherits this variable, which finds them if their supervisor is killed.
MARKER = "_CONDOR_RUN_ID"
# HTCondor's hold codes.
CANNOT_EXECUTE, _BAD_OUTPUT, _BAD_INPUT = 6, 7, 8
TRANSFER_OUTPUT, _TRANSFER_INPUT, _BAD_DIRECTORY = 12, 13, 14

_BLOCK_BYTES = 512
_ELF = b"\x7fELF"
_SIGNALS = {*signal.Signals} - {signal.SIGKILL, signal.SIGSTOP}

#: The size and time of each file that the scratch folder held at the start.
Manifest = dict[str, list[int]]


class Transfer(TypedDict):
    executable: bool
    inputs: list[str]
    #: The files to copy back, or None for every new or changed file at the top of scratch.
    outputs: list[str] | None
    remaps: dict[str, str]
    only_on_success: bool


class Launch(TypedDict):
    uid: int
    executable: str
    #: The argv, which begins with the program's own name.
    arguments: list[str]
    environment: dict[str, str]
    #: The job's initial directory. Its streams and transfers are relative to this.
    directory: str
    input: str
    output: str
    error: str
    scratch: str
    #: What to copy, or None if the job runs in `directory` and not in `scratch`.
    transfer: Transfer | None


class StepFailed(Exception):
    def __init__(self, failure: RunFailure) -> None:
        self.failure = failure


@contextmanager
def failing_as(hold_code: int, what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        cause = getattr(error, "strerror", None) or error
        failure = RunFailure(hold_code, number, f"{what}: {cause} (errno {number})")
        raise StepFailed(failure) from None


def transfer_input(launch: Launch, transfer: Transfer) -> Manifest:
    _enter_directory(launch)
    _make_scratch(launch)
    scratch = launch["scratch"]
    for source in transfer["inputs"]:
        with failing_as(_TRANSFER_INPUT, f"Transfer input files failure: reading {source}"):
            _copy_tree(source, os.path.join(scratch, os.path.basename(source)), shutil.copy)
    source, program = launch["executable"], _copy_of_executable(launch)
    if transfer["executable"]:
        with failing_as(_TRANSFER_INPUT, f"Transfer input files failure: reading {source}"):
            # The executable may be among the inputs too, and read-only.
            with suppress(FileNotFoundError):
                os.unlink(program)
            shutil.copyfile(source, program)
            os.chmod(program, 0o755)
    return _list_files(scratch)


def execute(launch: Launch) -> NoReturn:
    os.setpgid(0, 0)
    _prepare(launch)
    # Python ignores some signals, as may whoever started the daemon, and exec would keep that.
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    with _executing(launch) as (program, arguments):
        os.execve(program, arguments, launch["environment"])


def can_spawn(launch: Launch) -> bool:
    """Whether `spawn` will do: not for another user, nor with a FIFO, whose opening may hang."""
    streams = launch["input"], launch["output"], launch["error"]
    paths = {os.path.join(launch["directory"], stream) for stream in streams}
    return launch["uid"] == os.getuid() and all(
        os.path.isfile(path) or not os.path.exists(path) for path in paths - {os.devnull}
    )


def spawn(launch: Launch) -> int:
    """Do as `execute` does in a child, without the cost of a fork. Returns the pid."""
    try:
        _prepare(launch)
        with _executing(launch) as (program, arguments):
            environment = launch["environment"]
            return os.posix_spawn(program, arguments, environment, setpgroup=0, setsigdef=_SIGNALS)
    finally:
        detach()


def detach() -> None:
    """Let go of the present folder and the standard streams."""
    os.chdir("/")
    for number in (0, 1, 2):
        _open_as(number, os.devnull, os.O_RDWR)


def _prepare(launch: Launch) -> None:
    _enter_directory(launch)
    _open_streams(launch)
    if launch["transfer"]:
        with failing_as(CANNOT_EXECUTE, f"Cannot enter the scratch folder {launch['scratch']}"):
            os.chdir(launch["scratch"])
    else:
        _make_scratch(launch)


@contextmanager
def _executing(launch: Launch) -> Iterator[tuple[str, list[str]]]:
    with failing_as(CANNOT_EXECUTE, f"Failed to execute '{launch['arguments'][0]}'"):
        program, arguments = _command(launch)
        try:
            yield program, arguments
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


def transfer_output(launch: Launch, transfer: Transfer, before: Manifest) -> None:
    """Copy back all that can be copied, before reporting the first file that cannot."""
    _enter_directory(launch)
    scratch, names = launch["scratch"], transfer["outputs"]
    if names is None:
        with failing_as(TRANSFER_OUTPUT, f"Transfer output files failure: reading {scratch}"):
            files = _list_files(scratch)
        if transfer["executable"]:
            # If the job has changed its copy, that must not replace the original.
            files.pop(os.path.basename(_copy_of_executable(launch)), None)
        names = [name for name, stamp in files.items() if before.get(name) != stamp]
    failures = []
    for name in names:
        last = os.path.basename(name)
        destination = transfer["remaps"].get(name) or transfer["remaps"].get(last) or last or "."
        try:
            with failing_as(TRANSFER_OUTPUT, f"Transfer output files failure: sending {name}"):
                _copy_tree(os.path.join(scratch, name), destination, _replace_whole)
        except StepFailed as failed:
            failures.append(failed)
    if failures:
        raise failures[0]


def has_undelivered_output(end: RunExit | None) -> bool:
    """Whether scratch holds the only copy of the output, and stays until the run is forgotten."""
    return bool(end and end.failure and end.failure.hold_code == TRANSFER_OUTPUT)


def remove_scratch(scratch: str) -> int:
    """Remove a scratch folder. Returns the KB that it took up."""
    # Jobs leave read-only folders behind, as Go's module cache does.
    with suppress(OSError):
        os.chmod(scratch, 0o700)
    blocks = 0
    for parent, folders, files in os.walk(scratch):
        for name in (*folders, *files):
            with suppress(OSError):
                status = os.lstat(path := os.path.join(parent, name))
                blocks += status.st_blocks
                if stat.S_ISDIR(status.st_mode):
                    os.chmod(path, 0o700)
    shutil.rmtree(scratch, ignore_errors=True)
    return blocks * _BLOCK_BYTES // 1024


def _copy_of_executable(launch: Launch) -> str:
    return os.path.join(launch["scratch"], os.path.basename(launch["arguments"][0]))


def _command(launch: Launch) -> tuple[str, list[str]]:
    """The program to start, and its argv."""
    original, copy, transfer = launch["executable"], _copy_of_executable(launch), launch["transfer"]
    if transfer and transfer["executable"] and not _runs_only_in_place(original, copy):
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


def _enter_directory(launch: Launch) -> None:
    with failing_as(_BAD_DIRECTORY, f"Cannot access initial directory {launch['directory']}"):
        os.chdir(launch["directory"])


def _make_scratch(launch: Launch) -> None:
    with failing_as(CANNOT_EXECUTE, f"Cannot create the scratch folder {launch['scratch']}"):
        os.mkdir(launch["scratch"], 0o700)


def _open_streams(launch: Launch) -> None:
    writing = os.O_WRONLY | os.O_CREAT
    streams = (
        (launch["input"], os.O_RDONLY, _BAD_INPUT, "input"),
        (launch["output"], writing, _BAD_OUTPUT, "output"),
        (launch["error"], writing, _BAD_OUTPUT, "error"),
    )
    for number, (path, flags, hold_code, name) in enumerate(streams):
        with failing_as(hold_code, f"Failed to open '{path}' as standard {name}"):
            _open_as(number, path, flags)
    # Truncate last, so that a job which cannot open one stream leaves the other's old output.
    for number in (1, 2):
        if stat.S_ISREG(os.fstat(number).st_mode):
            with failing_as(_BAD_OUTPUT, f"Failed to empty '{streams[number][0]}'"):
                os.ftruncate(number, 0)
    # Two descriptors on one file would write over each other.
    if os.path.sameopenfile(1, 2):
        os.dup2(1, 2)


def _open_as(number: int, path: str, flags: int) -> None:
    opened = os.open(path, flags | os.O_NOCTTY, 0o666)
    os.dup2(opened, number)
    os.close(opened)


def _list_files(folder: str) -> Manifest:
    stats = {entry.name: entry.stat() for entry in os.scandir(folder) if entry.is_file()}
    return {name: [each.st_size, each.st_mtime_ns] for name, each in stats.items()}


def _copy_tree(source: str, destination: str, copy_file: Callable[[str, str], object]) -> None:
    if os.path.isdir(source):
        os.makedirs(destination, exist_ok=True)
        for name in os.listdir(source):
            _copy_tree(os.path.join(source, name), os.path.join(destination, name), copy_file)
    else:
        copy_file(source, destination)


def _replace_whole(source: str, destination: str) -> None:
    """Copy a file. One that is there stays as it is until its replacement is whole."""
    if os.path.isdir(destination) or destination.endswith("/"):
        destination = os.path.join(destination, os.path.basename(source))
    if os.path.exists(destination):
        if os.path.samefile(source, destination):
            return
        # A rename would replace a device such as /dev/null, and a file that is write-protected.
        if not os.path.isfile(destination):
            shutil.copyfile(source, destination)
            return
        if not os.access(destination, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    destination = os.path.realpath(destination)
    temporary = os.path.join(os.path.dirname(destination), f".condor-tui-{secrets.token_hex(6)}")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        shutil.copy(source, temporary)
        # Some file systems report a lack of room only at fsync.
        os.fsync(descriptor)
        os.replace(temporary, destination)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    finally:
        os.close(descriptor)
