"""Long computing in a process of low priority, so that it shares no interpreter with the keys.

The child is a new interpreter, since a process that has threads cannot safely fork. It reports ten
times a second, which gives the parent its checkpoints, and ends the child if the parent has gone.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from condor_tui.tui.runtime.interpreter_tuning import collector_paused, tuned_for_command
from scheduler_core.forecast.simulation import Answer, Progress, no_progress
from scheduler_core.pools import PoolError
from scheduler_core.support.cancel import checkpoint

_SECONDS_BETWEEN_REPORTS = 0.1
_LOWEST_PRIORITY = 19


def in_child_process(
    work: Callable[[Progress], Answer], progress: Progress = no_progress
) -> Answer:
    """A `Compute`. The child is killed as soon as the caller is cancelled."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        process_group=0,
    )
    assert child.stdin and child.stdout
    try:
        os.setpriority(os.PRIO_PROCESS, child.pid, _LOWEST_PRIORITY)
        with child.stdin:
            pickle.dump(work, child.stdin)
        while True:
            kind, value = pickle.load(child.stdout)
            checkpoint()
            if kind == "error":
                raise value
            if kind == "answer":
                answer: Answer = value
                return answer
            progress(*value)
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        raise PoolError("the simulation's process ended early, maybe for lack of memory") from None
    finally:
        child.kill()
        child.wait()
        child.stdout.close()


def _send(kind: str, value: object) -> None:
    pickle.dump((kind, value), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _serve() -> None:
    latest = [0, 1]

    def note(done: int, total: int) -> None:
        latest[:] = done, total

    running = ThreadPoolExecutor().submit(pickle.load(sys.stdin.buffer), note)
    while not wait([running], _SECONDS_BETWEEN_REPORTS).done:
        _send("progress", latest.copy())
    if error := running.exception():
        _send("error", error)
    else:
        _send("answer", running.result())


if __name__ == "__main__":
    with suppress(Exception), tuned_for_command(ends_process=True), collector_paused():
        _serve()
    os._exit(0)  # An ordinary exit would wait for the working thread.
