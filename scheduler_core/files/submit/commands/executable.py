"""What a job runs: its universe, executable, folder, arguments and environment."""

import os
import re
from fnmatch import fnmatchcase

from scheduler_core.classad.arguments import join_arguments
from scheduler_core.files.macros.functions import constant_value
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit import arguments as command_line
from scheduler_core.files.submit.description import Attributes, Description, SubmitStep, given
from scheduler_core.model.job import Universe

UNIVERSE = ("universe", "jobuniverse")
EXECUTABLE = ("executable", "cmd")
GRID_RESOURCE = ("grid_resource", "gridresource")
TRANSFER_EXECUTABLE = ("transfer_executable", "transferexecutable")
CONTAINER_IMAGE = ("container_image", "containerimage")
DOCKER_IMAGE = ("docker_image", "dockerimage")
_FOLDER = ("initialdir", "iwd", "initial_dir", "job_iwd")
_ARGUMENTS = ("arguments", "args", "arguments2")
_ENVIRONMENT = ("environment", "env", "environment2")
_UNIVERSES = {universe.name.lower(): universe for universe in Universe}
_UNIVERSES |= dict.fromkeys(("docker", "container"), Universe.VANILLA)


def universe_name(job: Description) -> str:
    text = job.text(*UNIVERSE).lower() or "vanilla"
    for name, universe in _UNIVERSES.items():
        if text in (name, str(universe.value)):
            return name
    raise job.error(UNIVERSE, f"{excerpt(text)} is not one of {', '.join(_UNIVERSES)}")


def universe_of(job: Description) -> Universe:
    return _UNIVERSES[universe_name(job)]


def grid_resource(job: Description) -> list[str]:
    """The words of grid_resource, its type in lower case. Empty outside the grid universe."""
    if universe_of(job) is not Universe.GRID:
        return []
    words = (job.unquoted("my.gridresource") or job.text(*GRID_RESOURCE)).split()
    return [word.lower() for word in words[:1]] + words[1:]


def grid_type(job: Description) -> str:
    return "".join(grid_resource(job)[:1])


def universe(job: Description) -> Attributes:
    return {"JobUniverse": universe_of(job).value}


def folder_of(job: Description) -> str:
    return job.absolute(job.text(*_FOLDER))


def folder(job: Description) -> Attributes:
    path = folder_of(job)
    if job.can_check(path) and not job.is_folder(path):
        raise job.error(_FOLDER, f"there is no folder {excerpt(path)}")
    return {"Iwd": path}


def executable_of(job: Description) -> str:
    """The executable's path. A relative one starts where the submitter is, not at `initialdir`."""
    name = job.text(*EXECUTABLE)
    if job.text("shell"):
        return "/bin/sh"
    if not name or job.flag(*TRANSFER_EXECUTABLE) is False or grid_type(job) == "ec2":
        return name
    return os.path.join(job.macros.directory, name)


def executable_kilobytes(job: Description) -> int:
    path = os.path.join(job.macros.directory, executable_of(job))
    return (job.kilobytes(path) or 0) if os.path.isfile(path) else 0


def executable(job: Description) -> Attributes:
    path = executable_of(job)
    if grid_type(job) == "ec2":
        # An EC2 job's executable is only a label.
        return {"Cmd": path or job.text("ec2_ami_id"), "ExecutableSize": 0}
    is_transferred = False if job.text("shell") else job.flag(*TRANSFER_EXECUTABLE)
    if not path:
        if universe_name(job) != "vm" and not job.text(*CONTAINER_IMAGE, *DOCKER_IMAGE):
            raise job.error(EXECUTABLE, "the file must name one")
        # The image says what to run.
        is_transferred = False
    if job.can_check(path) and is_transferred is not False and not os.path.isfile(path):
        raise job.error(EXECUTABLE, f"there is no file {excerpt(path)}; PATH is not searched")
    size = executable_kilobytes(job)
    return {"Cmd": path, "ExecutableSize": size, **given(TransferExecutable=is_transferred)}


def image_size(job: Description) -> Attributes:
    return {"ImageSize": job.size(1024, "image_size", "imagesize") or executable_kilobytes(job)}


def arguments(job: Description) -> Attributes:
    text = job.text(*_ARGUMENTS)
    if script := job.text("shell"):
        if text or job.text(*EXECUTABLE):
            job.warn(("shell",), "it takes the place of executable and arguments")
        return {"Arguments": join_arguments(["-c", script])}
    words = job.parsed(_ARGUMENTS, command_line.read_arguments, text)
    if text and not command_line.is_new_syntax(text):
        return {"Args": " ".join(words)}
    return {"Arguments": join_arguments(words)}


def environment(job: Description) -> Attributes:
    variables = job.parsed(_ENVIRONMENT, command_line.read_environment, job.text(*_ENVIRONMENT))
    entries = (f"{name}={value}" for name, value in sorted((_inherited(job) | variables).items()))
    return {"Environment": join_arguments(entries)}


def _inherited(job: Description) -> dict[str, str]:
    """The variables that `getenv` takes: all, none, or by patterns, where `!` leaves some out."""
    text = job.text("getenv", "get_env")
    if not text:
        return {}
    answer = constant_value(text)
    if isinstance(answer, int):
        return dict(job.submitter.environment) if answer else {}
    patterns = re.findall(r"[^\s,;]+", text.lower())
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]
    return {
        name: value
        for name, value in job.submitter.environment.items()
        if any(fnmatchcase(name.lower(), pattern) for pattern in wanted)
        and not any(fnmatchcase(name.lower(), pattern) for pattern in unwanted)
    }


STEPS: list[SubmitStep] = [universe, folder, executable, image_size, arguments, environment]
