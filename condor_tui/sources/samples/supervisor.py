"""The process that makes a throw-away pool, and leaves nothing of it behind.

Every process of the pool descends from it, and none can escape. It clears up when its standard
input closes, which happens however its owner ends, or when the daemon ends.
"""

import os
import select
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from scheduler_core.backends.local import processes
from scheduler_core.backends.local.scratch import remove_scratch

_KILL_SECONDS = 10
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def supervise(sample: Path) -> None:
    processes.adopt_orphans()
    folder = tempfile.mkdtemp(prefix=f"condor-tui-{sample.name}-", dir=_executable_temp_folder())
    try:
        if not (daemon := os.fork()):
            _run_daemon(sample, Path(folder))
        handle = os.pidfd_open(daemon)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the orphans.
        for number in _ENDING_SIGNALS:
            signal.signal(number, lambda *_: sys.exit())
        select.select([sys.stdin, handle], [], [])
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        everything = partial(processes.living_descendants, processes.identify(os.getpid()))
        processes.kill_all(everything, _KILL_SECONDS)
        remove_scratch(folder)


def _executable_temp_folder() -> str | None:
    places = (tempfile.gettempdir(), os.environ.get("XDG_RUNTIME_DIR", ""), os.path.expanduser("~"))
    usable = (place for place in places if os.access(place, os.W_OK))
    return next((place for place in usable if not os.statvfs(place).f_flag & os.ST_NOEXEC), None)


def _run_daemon(sample: Path, folder: Path) -> None:
    try:
        os.setsid()
        from condor_tui.sources.samples.scenario import run_sample

        run_sample(sample, folder)
    finally:
        os._exit(0)


if __name__ == "__main__":
    supervise(Path(sys.argv[1]))
