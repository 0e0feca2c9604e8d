"""The folder that one daemon owns."""

import fcntl
import os
import socket
import stat
from pathlib import Path

from scheduler_core.wire.address import SOCKET_NAME, socket_address

LOCK_NAME = "daemon.pid"


class StartError(Exception):
    """The daemon cannot start. Its text is a sentence for the admin."""


class AlreadyRunning(StartError):
    pass


class StateFolder:
    """Holds the folder's lock until `release`, or until the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
        if status.st_uid != os.getuid() or status.st_mode & stat.S_IWOTH:
            raise StartError(f"{path} must belong to you, and others must not be able to write it")
        self._lock = os.open(path / LOCK_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = os.read(self._lock, 32).decode().strip()
            os.close(self._lock)
            raise AlreadyRunning(f"a daemon is already running in {path} (pid {pid})") from None
        os.ftruncate(self._lock, os.write(self._lock, b"%d\n" % os.getpid()))

    def bind(self) -> socket.socket:
        (self.path / SOCKET_NAME).unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with socket_address(self.path) as address:
            listener.bind(address)
        listener.listen()  # so that a client that sees the socket waits its turn
        return listener

    def set_access(self, *, shared: bool) -> None:
        """In shared mode everybody can reach the socket, and nothing else in the folder."""
        if shared:
            # All else that the daemon keeps here is private from its creation.
            for policy in self.path.glob("pool.toml*"):
                policy.chmod(0o600)
            self.path.chmod(0o711)
        (self.path / SOCKET_NAME).chmod(0o666 if shared else 0o600)

    def release(self) -> None:
        (self.path / SOCKET_NAME).unlink(missing_ok=True)
        os.close(self._lock)
