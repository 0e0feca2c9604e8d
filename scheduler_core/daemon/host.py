"""What the daemon finds out about the computer that it runs on."""

import os
import shutil
import socket
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from scheduler_core.classad import ClassAd
from scheduler_core.files.platform import platform_attributes
from scheduler_core.policy.ec2_access import EC2
from scheduler_core.policy.routing import HAND_OFF
from scheduler_core.scheduler.commands import LOCAL_BACKEND
from scheduler_core.scheduler.step import Host


def this_host(state_dir: Path) -> Host:
    return Host(
        name=socket.gethostname(),
        cpus=len(os.sched_getaffinity(0)),
        memory_mb=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 1024**2,
        disk_kb=shutil.disk_usage(state_dir).free // 1024,
        zone=local_zone(),
        attributes=ClassAd(platform_attributes()),
        backends=frozenset({LOCAL_BACKEND, HAND_OFF, EC2}),
    )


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
