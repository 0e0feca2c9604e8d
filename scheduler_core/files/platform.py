"""What a submitted job's Requirements ask of this machine."""

import os
import platform

_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "arm64": "aarch64"}
_SYSTEMS = {"Darwin": "macOS"}
_DISTRIBUTIONS = {"almalinux": "AlmaLinux", "centos": "CentOS", "rhel": "RedHat"}
#: The attributes that say which containers a slot can run.
CONTAINER_FEATURES = (
    "HasContainer", "HasSingularity", "HasSandboxImage", "HasSIF", "HasDockerURL", "HasDocker",
)  # fmt: skip


def platform_attributes() -> dict[str, str | bool]:
    """The attributes that every slot of the embedded pool needs, for ordinary jobs to match it."""
    system = os.uname()
    return {
        "Arch": _ARCHITECTURES.get(system.machine, system.machine),
        "OpSys": _SYSTEMS.get(system.sysname, system.sysname.upper()),
        # A fixed domain, since the host's name can change while jobs wait. The pool is one machine.
        "FileSystemDomain": "localhost",
        "HasFileTransfer": True,
    }


def release_attributes() -> dict[str, str | int]:
    """Which Linux distribution this is, in HTCondor's words. Nothing if it does not say."""
    try:
        release = platform.freedesktop_os_release()
        major = int(release["VERSION_ID"].partition(".")[0])
    except (OSError, KeyError, ValueError):
        return {}
    name = _DISTRIBUTIONS.get(release["ID"], release["ID"].capitalize())
    return {
        **dict.fromkeys(("OpSysName", "OpSysShortName"), name),
        "OpSysMajorVer": major,
        "OpSysAndVer": f"{name}{major}",
    }
