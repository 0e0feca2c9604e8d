"""How busy this computer is, apart from its jobs."""

import glob
import os
import time
from contextlib import suppress

_TERMINALS = ("/dev/pts/[0-9]*", "/dev/tty[0-9]")
_RESCAN_SECONDS = 2


class MachineLoad:
    def __init__(self) -> None:
        self._next_scan = self._last_key = 0.0

    @property
    def load(self) -> float:
        return os.getloadavg()[0]

    @property
    def keyboard_idle(self) -> float:
        """Seconds since input on any terminal, as `w` counts them, or else since the boot."""
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + _RESCAN_SECONDS
            for terminal in (path for pattern in _TERMINALS for path in glob.glob(pattern)):
                with suppress(OSError):
                    self._last_key = max(self._last_key, os.stat(terminal).st_atime)
        return max(0, min(time.time() - self._last_key, time.clock_gettime(time.CLOCK_BOOTTIME)))
