"""What the daemon finds out about the computer that it runs on."""

import asyncio
import os
import shutil
import socket
import sys
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from scheduler_core.classad import ClassAd
from scheduler_core.daemon.gpu_discovery import discover_gpus
from scheduler_core.daemon.startd_cron import output_of
from scheduler_core.files.platform import (
    CONTAINER_FEATURES,
    platform_attributes,
    release_attributes,
)
from scheduler_core.policy.ec2_access import EC2
from scheduler_core.policy.routing import HAND_OFF
from scheduler_core.scheduler.commands import LOCAL_BACKEND
from scheduler_core.scheduler.events import HostExamined
from scheduler_core.scheduler.step import Host

_TEST_RUN = "scheduler_core.backends.local.container.trial"
_TEST_RUN_SECONDS = 120


def this_host(state_dir: Path, cgroup_problem: str = "") -> Host:
    return Host(
        name=socket.gethostname(),
        cpus=len(os.sched_getaffinity(0)),
        memory_mb=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 1024**2,
        disk_kb=shutil.disk_usage(state_dir).free // 1024,
        zone=local_zone(),
        attributes=_attributes("its test run of Apptainer has not ended yet"),
        cgroup_problem=cgroup_problem,
        backends=frozenset({LOCAL_BACKEND, HAND_OFF, EC2}),
    )


async def examine_host(uid: int, scratch: str) -> HostExamined:
    """Ask for the GPUs, and try a container as this user, with its scratch folder in `scratch`."""
    problem, gpus = await asyncio.gather(_container_problem(uid, scratch), discover_gpus())
    return HostExamined(_attributes(problem), gpus)


def _attributes(container_problem: str) -> ClassAd:
    ad = ClassAd({**platform_attributes(), **release_attributes()})
    if container_problem:
        return ad.updated({"SingularityOfflineReason": container_problem})
    return ad.updated(dict.fromkeys(CONTAINER_FEATURES, True))


async def _container_problem(uid: int, scratch: str) -> str:
    if (apptainer := shutil.which("apptainer")) is None:
        return "Apptainer is not on the daemon's PATH"
    command = [sys.executable, "-P", "-m", _TEST_RUN, os.path.abspath(apptainer), str(uid), scratch]
    try:
        said = " ".join((await output_of(command, _TEST_RUN_SECONDS)).split())
    except ValueError as error:
        said = str(error)
    return said and f"a test run of Apptainer failed: {said}"


def local_zone() -> tzinfo:
    """The host's zone with its rules for daylight saving or, failing that, its present offset."""
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    try:
        if not name.startswith("/"):
            return ZoneInfo(name)
        with open(name, "rb") as file:
            return ZoneInfo.from_file(file, os.path.realpath(name).rpartition("zoneinfo/")[2])
    except (OSError, ValueError, ZoneInfoNotFoundError):
        return datetime.now().astimezone().tzinfo or UTC
