"""What a submitted job's Requirements ask of this machine."""

import os

_ARCHITECTURES = {"x86_64": "X86_64", "amd64": "X86_64", "arm64": "aarch64"}
_SYSTEMS = {"Darwin": "macOS"}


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
