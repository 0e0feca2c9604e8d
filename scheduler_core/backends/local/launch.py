"""What a run is to do, as the daemon tells its supervisor, and how a step of that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

from scheduler_core.backends.local.run_record import RunFailure

#: Every process of a run inherits this variable, which finds them if their supervisor is killed.
MARKER = "_CONDOR_RUN_ID"
DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"
#: In the scratch folder: a container's unpacked image, which does not count as the job's disk.
IMAGE_FOLDER = ".condor_image"
#: In the scratch folder: what a container has as /tmp and /var/tmp.
WORK_FOLDER = ".condor_container"


class Transfer(TypedDict):
    executable: bool
    inputs: list[str]
    #: The files to copy back, or None for every new or changed file at the top of scratch.
    outputs: list[str] | None
    remaps: dict[str, str]
    #: The folder or URL that output goes to; empty for the job's initial directory.
    destination: str
    keeps_relative_paths: bool
    #: Output comes back only after this exit code; with None, after any.
    success_code: int | None
    #: Each scheme's plug-in: the pool's, and the job's own, which are copied into scratch.
    plugins: dict[str, str]
    own_plugins: dict[str, str]
    stall_timeout: float
    time_limit: float


class Checkpoints(TypedDict):
    #: The job exits with this code to have its files saved, and is then executed again.
    #: A negative code is a signal.
    exit_code: int | None
    on_eviction: bool
    #: The files to save, or None for those that would go back as output.
    files: list[str] | None
    #: Where they are kept. It is empty for a job that does not run in its scratch folder.
    folder: str


class Container(TypedDict):
    apptainer: str
    image: str
    #: Whether the image's entry point is run, with the job's command as its arguments.
    uses_entry_point: bool
    #: Where the job's working directory appears inside; empty for the same path.
    target: str
    options: list[str]
    #: The seconds that pulling or unpacking the image may take.
    time_limit: float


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
    #: Whether the job goes on from an earlier execution, whose output and error then stay.
    appends: bool
    scratch: str
    #: The text of `.job.ad` and `.machine.ad`, by those names.
    ads: dict[str, str]
    #: What to copy, or None if the job runs in `directory` and not in `scratch`.
    transfer: Transfer | None
    checkpoints: Checkpoints | None
    container: Container | None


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
