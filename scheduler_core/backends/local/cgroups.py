"""Keeping each job in a cgroup of its own, where cgroup v2 is delegated to the daemon."""

import os
from contextlib import suppress
from typing import NamedTuple

from scheduler_core.backends.local.run_record import RunUsage

#: Names the delegated cgroup, as a path from the daemon's own. The daemon never takes its own
#: unasked, since systemd could not start a service again in a cgroup that hands out controllers.
_VARIABLE = "CONDOR_TUI_CGROUP"
_WEIGHT_PER_CORE, _MOST_WEIGHT = 100, 10_000


class Delegation(NamedTuple):
    #: The cgroup under which jobs get theirs, or empty.
    folder: str
    #: Why there is none.
    problem: str = ""


def take_delegation() -> Delegation:
    """Make the delegated cgroup ready for jobs. Call it before starting a child."""
    if not (path := os.environ.get(_VARIABLE)):
        return Delegation("", f"{_VARIABLE} names no cgroup for them")
    if not (own := _own_cgroup()):
        return Delegation("", "the host has no cgroup v2")
    base = os.path.normpath(os.path.join(own, path))
    if "memory" not in _read(f"{base}/cgroup.controllers").split():
        return Delegation("", f"{base} is not a cgroup v2 with the memory controller")
    if len(Cgroup(base).pids()) > 1:
        return Delegation("", f"other programs run in {base}")
    # To move a process, the kernel asks for this right in the cgroup above both places.
    if not os.access(f"{os.path.commonpath([own, base])}/cgroup.procs", os.W_OK):
        return Delegation("", f"the daemon may not move processes to {base}")
    try:
        _enable_controllers(base)
    except OSError as error:
        return Delegation("", f"the daemon cannot change {base}: {error.strerror}")
    return Delegation(base)


def _enable_controllers(folder: str) -> None:
    # A cgroup that hands out controllers may have no process of its own.
    for pid in Cgroup(folder).pids():
        os.makedirs(f"{folder}/main", exist_ok=True)
        _write(f"{folder}/main/cgroup.procs", pid)
    controllers = {"memory", "cpu"} & {*_read(f"{folder}/cgroup.controllers").split()}
    _write(f"{folder}/cgroup.subtree_control", " ".join(f"+{name}" for name in controllers))


def _own_cgroup() -> str:
    mounts = (line.split() for line in _read("/proc/self/mounts").splitlines())
    root = next((words[1] for words in mounts if words[2] == "cgroup2"), "")
    path = f"\n{_read('/proc/self/cgroup')}".partition("\n0::")[2].partition("\n")[0]
    return root and path and f"{root}{path}".rstrip("/")


class Cgroup:
    """One run's cgroup. Once it is gone, it reads as empty."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def create(self, cores: int, memory_mb: int) -> None:
        """Safe to repeat. Raises OSError."""
        os.makedirs(self.folder, exist_ok=True)
        if not os.path.exists(f"{self.folder}/memory.max"):
            # systemd makes the delegated cgroup anew if its unit's process is killed.
            _enable_controllers(os.path.dirname(self.folder))
        self.limit_memory(memory_mb)
        # With half of its processes killed, a job might still exit with 0.
        _write(f"{self.folder}/memory.oom.group", 1)
        optional = {"memory.swap.max": 0, "cpu.weight": min(_WEIGHT_PER_CORE * cores, _MOST_WEIGHT)}
        for name, value in optional.items():
            with suppress(OSError):
                _write(f"{self.folder}/{name}", value)

    def limit_memory(self, megabytes: int) -> None:
        _write(f"{self.folder}/memory.max", f"{megabytes}M")

    def enter(self) -> None:
        _write(f"{self.folder}/cgroup.procs", 0)

    def pids(self) -> list[int]:
        return list(map(int, _read(f"{self.folder}/cgroup.procs").split()))

    def usage(self) -> RunUsage:
        """Memory leaves out the cache of files, which the kernel takes back at the limit."""
        cpu, memory = self._figures("cpu.stat"), self._figures("memory.stat")
        user, system = (cpu.get(name, 0) / 1e6 for name in ("user_usec", "system_usec"))
        return RunUsage(user, system, (memory.get("anon", 0) + memory.get("shmem", 0)) // 1024)

    def exceeded_limit_kb(self) -> int:
        """The limit on memory if the kernel has killed the job for it, or else 0."""
        events, limit = self._figures("memory.events"), _read(f"{self.folder}/memory.max").strip()
        was_killed = events.get("oom") and events.get("oom_kill")
        return int(limit) // 1024 if was_killed and limit.isdecimal() else 0

    def kill(self) -> None:
        # Kernels before 5.14 lack the file, and there the caller kills each of `pids`.
        with suppress(OSError):
            _write(f"{self.folder}/cgroup.kill", 1)

    def remove(self) -> None:
        with suppress(OSError):
            os.rmdir(self.folder)

    def _figures(self, name: str) -> dict[str, int]:
        lines = _read(f"{self.folder}/{name}").splitlines()
        return {key: int(value) for key, value in map(str.split, lines)}


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return ""


def _write(path: str, value: object) -> None:
    with open(path, "r+b", buffering=0) as file:
        file.write(str(value).encode())
