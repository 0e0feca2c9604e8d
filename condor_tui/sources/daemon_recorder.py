"""Recording an embedded pool for its daemon, as the [record] table of pool.toml asks.

The recorder is an ordinary client in a process of its own, since a thread would take turns with
the scheduler at the interpreter. It ends when its standard input closes, however the daemon ends.
"""

import asyncio
import json
import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from subprocess import PIPE

from condor_tui.common.log_setup import start_log
from condor_tui.sources.local_daemon import RECORDING_NAME, spawn
from scheduler_core.files.recording_options import RecordingOptions
from scheduler_core.model.units import duration
from scheduler_core.pools import EmbeddedPool, PoolError
from scheduler_core.support.poller import back_off

Wanted = Callable[[], RecordingOptions | None]

_log = logging.getLogger(__name__)
_CHECK_SECONDS = 0.5


@asynccontextmanager
async def recording_while_wanted(state_dir: Path, wanted: Wanted) -> AsyncIterator[None]:
    """`wanted` gives the options that are in force, which a new pool.toml may change."""
    task = asyncio.create_task(_keep_recording(state_dir.absolute(), wanted))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _keep_recording(state_dir: Path, wanted: Wanted) -> None:
    failures, known = 0, ""
    while True:
        while (options := wanted()) is None:
            await asyncio.sleep(_CHECK_SECONDS)
        if not failures:
            folder = state_dir / RECORDING_NAME
            _log.info("recording every %s in %s", duration(options.every), folder)
        problem = await _run_recorder(state_dir, options, wanted)
        if problem and problem != known:
            _log.warning("%s; it will be started again", problem)
        elif not wanted():
            _log.info("no longer recording")
        failures, known = failures + 1 if problem else 0, problem
        await asyncio.sleep(back_off(failures) if problem else 0)


async def _run_recorder(state_dir: Path, options: RecordingOptions, wanted: Wanted) -> str:
    """Run it until other options are wanted. If it ends before that, say how."""
    given = {"every": options.every, "keep": options.keep, "max_bytes": options.max_bytes}
    try:
        recorder = spawn(__name__, state_dir, json.dumps(given), stdin=PIPE)
    except OSError as error:
        return f"the recorder cannot start: {error.strerror}"
    with recorder:
        try:
            while wanted() == options and recorder.poll() is None:
                await asyncio.sleep(_CHECK_SECONDS)
            status = recorder.returncode
            return "" if status is None else f"the recorder ended with status {status}"
        finally:
            # A reading is one transaction, so there is nothing to wait for.
            recorder.kill()


def _record(state_dir: Path, options: RecordingOptions) -> None:
    from scheduler_core.recording.reader import Recording
    from scheduler_core.recording.recorder import Recorder

    start_log()
    folder, name = state_dir / RECORDING_NAME, ""
    # A pool is named after its folder, which may have been moved, or spelled in another way.
    with suppress(PoolError), closing(Recording(folder)) as recording:
        name = recording.pool.name
    Recorder(EmbeddedPool(state_dir, name=name), folder, options).start()
    sys.stdin.buffer.read()


if __name__ == "__main__":
    _record(Path(sys.argv[1]), RecordingOptions(**json.loads(sys.argv[2])))
