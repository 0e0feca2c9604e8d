"""Running a job in its container, through Apptainer. These steps run as the job's owner."""

import os
import re
import subprocess
from contextlib import suppress

from scheduler_core.backends.local.launch import (
    DEFAULT_PATH,
    IMAGE_FOLDER,
    MARKER,
    WORK_FOLDER,
    Container,
    Launch,
    StepFailed,
    failing_as,
)
from scheduler_core.backends.local.run_record import RunFailure
from scheduler_core.model.units import duration
from scheduler_core.policy.hold_codes import HoldCode
from scheduler_core.support.urls import transfer_method

#: Of the job's variables, those that Apptainer itself gets. Others could change the container.
_FOR_APPTAINER = re.compile(
    rf"HOME|{MARKER}|APPTAINERENV_\w+|APPTAINER_DOCKER_(USERNAME|PASSWORD)"
    r"|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)"
)
#: It prints a line for each argument, and fails at the first that is no program.
_FIND = 'for each; do command -v "$each" || exit; done'
_APPTAINER_FAILED = 255
_LONGEST_ERROR = 500


def prepare_container(launch: Launch, container: Container, program: str) -> str:
    """Get the image ready, and check that it starts and has `program`. Returns its path.

    Once the job runs, a failure of Apptainer cannot be told from an exit with the same code.
    """
    image, folder = container["image"], os.path.join(launch["scratch"], IMAGE_FOLDER)
    with failing_as(HoldCode.CONTAINER_TEST_FAILED, "Singularity test failed"):
        os.mkdir(folder)
        os.mkdir(os.path.join(launch["scratch"], WORK_FOLDER))
        is_remote = bool(transfer_method(image))
        image = image if is_remote else os.path.join(working_directory(launch), image)
        # Without FUSE an image cannot be mounted, and so is unpacked.
        can_mount = os.access("/dev/fuse", os.R_OK | os.W_OK)
        if is_remote or not (can_mount or os.path.isdir(image)):
            verb = ["pull"] if can_mount else ["build", "--sandbox"]
            source, image = image, os.path.join(folder, "image")
            done = _run(
                [container["apptainer"], "--silent", *verb, image, source], launch, container
            )
            if done.returncode and is_remote:
                raise _failed(HoldCode.BAD_DOCKER_IMAGE, f"Cannot pull image '{source}'", done)
            if done.returncode:
                raise _failed(HoldCode.CONTAINER_TEST_FAILED, "Singularity test failed", done)
        test = container | {"image": image, "uses_entry_point": False}
        needed = [] if container["uses_entry_point"] else _needed_programs(program, launch)
        inside = [_inside(each, launch, container) for each in needed]
        done = _run(command(launch, test, ["/bin/sh", "-c", _FIND, "sh", *inside]), launch, test)
    # An image with no shell has started, though it cannot be searched.
    if done.returncode and "stat /bin/sh: no such file" not in done.stderr:
        if done.returncode == _APPTAINER_FAILED or done.stderr:
            raise _failed(HoldCode.CONTAINER_TEST_FAILED, "Singularity test failed", done)
        missing = needed[min(done.stdout.count("\n"), len(needed) - 1)] if needed else program
        problem = f"Failed to execute '{missing}': No such file in the container's image (errno 2)"
        raise StepFailed(RunFailure(HoldCode.CANNOT_EXECUTE, 2, problem))
    return image


def _needed_programs(program: str, launch: Launch) -> list[str]:
    """The program and, if it is a script of the job's own, its interpreter."""
    folder = working_directory(launch)
    path = os.path.join(folder, program)
    with suppress(OSError):
        if path.startswith(f"{folder}/") and os.path.isfile(path):
            with open(path, "rb") as file:
                if line := re.match(rb"#![ \t]*(/[^ \t\n]+)", file.readline(256)):
                    return [program, os.fsdecode(line[1])]
    return [program]


def working_directory(launch: Launch) -> str:
    return launch["scratch"] if launch["transfer"] else launch["directory"]


def command(launch: Launch, container: Container, arguments: list[str]) -> list[str]:
    """Apptainer's argv, to run these arguments with the folders bound as HTCondor binds them."""
    scratch, working = launch["scratch"], working_directory(launch)
    target = container["target"] or working
    # With a namespace for process ids, a death by a signal would read as an exit code.
    options = ["--no-eval", "--contain", "--ipc", "--cleanenv", "--pwd", target]
    options += ["--workdir", os.path.join(scratch, WORK_FOLDER), *container["options"]]
    binds = {scratch: scratch, working: target}
    # The home's own mount is hidden where it lies under /tmp or /var/tmp, so it is bound again.
    options += ["--home", f"{scratch}:{binds[scratch]}"]
    for paths in binds.items():
        quoted = (path.replace('"', '""') for path in paths)
        options += ["--mount", 'type=bind,"src={}","dst={}"'.format(*quoted)]
    if launch["uid"] == 0:
        # Otherwise Apptainer insists on every capability, which a service may lack.
        options.append("--userns")
    verb = "run" if container["uses_entry_point"] else "exec"
    # With no executable, the first argument is empty.
    program = [_inside(arguments[0], launch, container)] if arguments[0] else []
    runtime = [container["apptainer"], "--silent", verb, *options, container["image"]]
    return [*runtime, *program, *arguments[1:]]


def environment(launch: Launch, container: Container) -> dict[str, str]:
    """Apptainer's environment, which tells it the job's."""
    given = launch["environment"]
    passed = {
        f"APPTAINERENV_{name}": _moved(value, launch, container)
        for name, value in given.items()
        # The image's own PATH stands, unless the job has set one.
        if name.isidentifier() and name != "HOME" and (name, value) != ("PATH", DEFAULT_PATH)
    }
    own = {name: value for name, value in given.items() if _FOR_APPTAINER.fullmatch(name)}
    path = f"{os.path.dirname(container['apptainer'])}:{DEFAULT_PATH}:/usr/sbin:/sbin"
    folder = os.path.join(launch["scratch"], IMAGE_FOLDER)
    return {**passed, **own, "PATH": path, "APPTAINER_TMPDIR": folder}


def _moved(text: str, launch: Launch, container: Container) -> str:
    """`text`, with the working directory as the container sees it."""
    if not container["target"]:
        return text
    whole_path = rf"{re.escape(working_directory(launch))}(?![^/:])"
    return re.sub(whole_path, lambda _: container["target"], text)


def _inside(program: str, launch: Launch, container: Container) -> str:
    """A bare name is a file of the job's if there is one, or else is on the image's PATH."""
    is_own = "/" not in program and os.path.isfile(os.path.join(working_directory(launch), program))
    return f"./{program}" if is_own else _moved(program, launch, container)


def _run(argv: list[str], launch: Launch, container: Container) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv,
            env=environment(launch, container),
            cwd=launch["scratch"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=container["time_limit"],
        )
    except subprocess.TimeoutExpired as late:
        said = f"it timed out after {duration(late.timeout)}"
        return subprocess.CompletedProcess(argv, _APPTAINER_FAILED, "", said)


def _failed(code: int, what: str, done: subprocess.CompletedProcess[str]) -> StepFailed:
    said = " ".join(re.sub(r"\x1b\[\d*m|(FATAL|ERROR) *:", " ", done.stderr).split())
    said = said[-_LONGEST_ERROR:] or f"Apptainer ended with status {done.returncode}"
    return StepFailed(RunFailure(code, 0, f"{what}: {said}"))
