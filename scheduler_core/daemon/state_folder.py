"""The folder that one daemon owns."""

import fcntl
import glob
import os
import socket
import stat
from contextlib import suppress
from pathlib import Path

from scheduler_core.wire.frames import SOCKET_NAME, socket_address

PID_NAME = "daemon.pid"


class StartError(Exception):
    """The daemon cannot start. Its text is a sentence for the admin."""


class AlreadyRunning(StartError):
    pass


class StateFolder:
    """Holds the folder's lock until `release`, or until the process ends.

    The lock is on the folder itself, since any file in it may be tidied away.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
        if status.st_uid != os.getuid() or status.st_mode & stat.S_IWOTH:
            raise StartError(f"{path} must belong to you, and others must not be able to write it")
        self._lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._pid_file: int | None = None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # A daemon of the first release locks only its pid file, which may have been removed.
            if _lock_holder(path.resolve() / PID_NAME):
                raise BlockingIOError
            self.write_pid()
        except OSError as error:
            os.close(self._lock)
            if not isinstance(error, BlockingIOError):
                raise
            pid = _lock_holder(path.resolve(), path.resolve() / PID_NAME)
            which = f" (pid {pid})" if pid else ""
            raise AlreadyRunning(f"a daemon is already running in {path}{which}") from None

    def lacks(self, name: str) -> bool:
        return not os.path.lexists(self.path / name)

    def write_pid(self) -> None:
        """Write the pid file and lock it, since a daemon of the first release heeds only that."""
        file = os.open(self.path / PID_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        self._close_pid_file()
        self._pid_file = file
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.ftruncate(file, os.pwrite(file, b"%d\n" % os.getpid(), 0))

    def bind(self) -> socket.socket:
        (self.path / SOCKET_NAME).unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with socket_address(self.path) as address:
            listener.bind(address)
        listener.listen()  # A client that sees the socket then waits its turn.
        return listener

    def set_access(self, *, shared: bool) -> None:
        """Set the modes. In a shared pool everybody can reach the socket, and nothing else."""
        if shared:
            # All else that the daemon keeps here is private from its creation.
            for policy in self.path.glob("pool.toml*"):
                with suppress(FileNotFoundError):
                    policy.chmod(0o600)
            self.path.chmod(0o711)
        with suppress(FileNotFoundError):
            (self.path / SOCKET_NAME).chmod(0o666 if shared else 0o600)

    def is_in_place(self) -> bool:
        """Whether the path is still our folder. Once that is moved, it may be another daemon's."""
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._lock), self.path.stat())
        return False

    def release(self) -> None:
        if self.is_in_place():
            (self.path / SOCKET_NAME).unlink(missing_ok=True)
        self._close_pid_file()
        os.close(self._lock)

    def _close_pid_file(self) -> None:
        if self._pid_file is not None:
            os.close(self._pid_file)


def _lock_holder(*paths: Path) -> int | None:
    """The pid of a process that has locked one of `paths`, even one that has been removed."""
    names = {f"{path}{mark}" for path in paths for mark in ("", " (deleted)")}
    for link in glob.iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            details = Path(link.replace("/fd/", "/fdinfo/")) if os.readlink(link) in names else None
            if details and " FLOCK " in details.read_text():
                return int(link.split("/")[2])
    return None
