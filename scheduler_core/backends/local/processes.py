"""Finding, measuring and signalling Linux processes, never by a bare pid."""

import ctypes
import os
import signal
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_KB = os.sysconf("SC_PAGE_SIZE") // 1024
_prctl = ctypes.CDLL(None).prctl


class ProcessId(NamedTuple):
    """A pid with its start time, which names one process within a boot, though pids are reused."""

    pid: int
    start_tick: int


class Process(NamedTuple):
    id: ProcessId
    parent: int
    is_dead: bool
    #: CPU seconds, with those of the children that it has waited for.
    user_cpu: float
    system_cpu: float
    resident_kb: int


def adopt_orphans() -> None:
    """Become a subreaper: no descendant can leave this process's tree, however it detaches."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_on_parents_death(number: signal.Signals) -> None:
    _prctl(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)


@cache
def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def look_up(pid: int) -> Process | None:
    # The command's name comes before these fields, and may hold spaces and parentheses.
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    user, system, childrens_user, childrens_system = map(int, fields[11:15])
    return Process(
        ProcessId(pid, int(fields[19])),
        parent=int(fields[1]),
        # A process whose first thread has ended shows as a zombie while the others run on.
        is_dead=fields[0] in b"ZX" and int(fields[17]) <= 1,
        user_cpu=(user + childrens_user) / _TICKS_PER_SECOND,
        system_cpu=(system + childrens_system) / _TICKS_PER_SECOND,
        resident_kb=int(fields[21]) * _PAGE_KB,
    )


def identify(pid: int) -> ProcessId:
    """Identify this process, or a child that has not been waited for."""
    process = look_up(pid)
    if process is None:
        raise ProcessLookupError(pid)
    return process.id


def is_alive(process: ProcessId) -> bool:
    found = look_up(process.pid)
    return found is not None and found.id == process and not found.is_dead


def open_handle(process: ProcessId) -> int | None:
    """A descriptor that is readable once the process has ended; None if it is gone."""
    try:
        handle = os.pidfd_open(process.pid)
    except (ProcessLookupError, FileNotFoundError):
        return None
    if is_alive(process):
        return handle
    os.close(handle)
    return None


def send_signal(process: ProcessId, number: int) -> None:
    if (handle := open_handle(process)) is not None:
        with suppress(ProcessLookupError, PermissionError):
            signal.pidfd_send_signal(handle, number)
        os.close(handle)


class ProcessTable:
    """Every process, as one pass over /proc found it."""

    def __init__(self) -> None:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        self._by_id = {each.id: each for each in map(look_up, pids) if each}
        self._children: dict[int, list[ProcessId]] = {}
        for process in self._by_id.values():
            self._children.setdefault(process.parent, []).append(process.id)

    def trees(self, roots: Iterable[ProcessId]) -> list[Process]:
        """The processes of `roots`, and all that descend from them."""
        found: dict[ProcessId, Process] = {}
        pending = [root for root in roots if root in self._by_id]
        while pending:
            if (each := pending.pop()) not in found:
                found[each] = self._by_id[each]
                pending += self._children.get(each.pid, ())
        return list(found.values())

    def with_pids(self, pids: Collection[int]) -> list[ProcessId]:
        return [each for each in self._by_id if each.pid in pids] if pids else []

    def with_variable(self, name: str, values: Iterable[str]) -> list[ProcessId]:
        entries = {f"{name}={value}".encode() for value in values}
        candidates = self._by_id if entries else ()
        return [each for each in candidates if entries & {*_read(each.pid, "environ").split(b"\0")}]


def living_descendants(root: ProcessId) -> list[ProcessId]:
    tree = ProcessTable().trees([root])
    return [each.id for each in tree if each.id != root and not each.is_dead]


def proportional_kb(process: Process) -> int:
    """Resident memory, with each shared page divided among its users. Slow for a large process."""
    figure = _read(process.id.pid, "smaps_rollup").partition(b"\nPss:")[2]
    return int(figure.split(maxsplit=1)[0]) if figure else process.resident_kb


def freeze(find: Callable[[], list[ProcessId]]) -> set[ProcessId]:
    """Stop what `find` gives, until it gives nothing new: a stopped process cannot fork."""
    stopped: set[ProcessId] = set()
    while fresh := set(find()) - stopped:
        for process in fresh:
            send_signal(process, signal.SIGSTOP)
        stopped |= fresh
    return stopped


def kill_all(find: Callable[[], list[ProcessId]], seconds: float) -> bool:
    """Kill the living processes that `find` gives. True once they are all confirmed dead."""
    deadline = time.monotonic() + seconds
    while victims := freeze(find):
        for process in victims:
            send_signal(process, signal.SIGKILL)
        while any(map(is_alive, victims)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
    return True
