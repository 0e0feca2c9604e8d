"""Finding and starting embedded pools: the user's own, and the throw-away samples."""

import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from scheduler_core.pools import BadRequest, Pool, Unreachable
from scheduler_core.pools.embedded.pool import LOG_NAME, EmbeddedPool

#: In the state folder of an embedded pool.
RECORDING_NAME = "recording"
_START_SECONDS = 120


def has_pool(state_dir: Path) -> bool:
    return any(os.path.exists(state_dir / name) for name in ("queue.db", "socket"))


def sample_folder(name: str) -> Path:
    return Path(str(files("condor_tui") / "sample_pools")) / name


def sample_names() -> list[str]:
    return sorted(path.parent.name for path in sample_folder("").glob("*/sample.toml"))


def open_sample(name: str) -> Pool:
    """A throw-away pool with its jobs submitted. Nothing of it outlives this process."""
    if name not in sample_names():
        raise BadRequest(f"there is no sample {name!r}; there are {', '.join(sample_names())}")
    module, folder = "condor_tui.sources.samples.supervisor", sample_folder(name)
    supervisor = spawn(module, folder, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        reply = _next_reply(supervisor, f"the sample {name} could not start")
    except BaseException:
        supervisor.communicate()
        raise
    return SamplePool(Path(reply["state"]), name, supervisor, has_night=reply["has_night"])


def _next_reply(supervisor: Popen[bytes], failure: str) -> Any:
    assert supervisor.stdout
    reply = json.loads(supervisor.stdout.readline() or '{"problem": "its daemon ended"}')
    if "problem" in reply:
        raise Unreachable(f"{failure}: {reply['problem']}")
    return reply


class SamplePool(EmbeddedPool):
    def __init__(
        self, state_dir: Path, name: str, supervisor: Popen[bytes], *, has_night: bool
    ) -> None:
        super().__init__(state_dir, name=name)
        self._supervisor = supervisor
        self._is_night_due, self._replies = has_night, threading.Lock()

    def wait_for_night(self) -> None:
        """Have the night before recorded, if the sample has one. Only the first call can fail."""
        with self._replies:
            if self._is_night_due:
                self._is_night_due = False
                with suppress(ProcessLookupError):
                    os.kill(self.daemon_pid(), signal.SIGUSR2)
                _next_reply(self._supervisor, "the sample's night could not be recorded")

    def close(self) -> None:
        super().close()
        assert self._supervisor.stdin and self._supervisor.stdout
        # The supervisor cleans up when this pipe closes, which also happens if we are killed.
        self._supervisor.stdin.close()
        self._supervisor.wait()
        with self._replies:
            self._supervisor.stdout.close()


def start_detached(state_dir: Path, config: Path | None = None) -> None:
    """Start a daemon that outlives this process and its terminal, unless one is running."""
    state_dir = state_dir.absolute()
    log_path = state_dir / LOG_NAME
    options = ["--config", config.absolute()] if config else []
    command = ["condor_tui", "--daemon", "--state", state_dir, *options]
    with EmbeddedPool(state_dir) as pool:
        if _is_answering(pool):
            return
        try:
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            log_path.touch(0o600)
            with log_path.open("ab") as log:
                log_start = log.tell()
                daemon = spawn(*command, stdin=DEVNULL, stdout=log, stderr=log)
        except OSError as error:
            raise BadRequest(f"cannot use {state_dir}: {error.strerror}") from None
        deadline = time.monotonic() + _START_SECONDS
        while not _is_answering(pool):
            if daemon.poll() is not None or time.monotonic() > deadline:
                output = log_path.read_bytes()[log_start:].decode(errors="replace")
                cause = output.strip().rpartition("\n")[2].removeprefix("condor-tui: ")
                raise Unreachable(f"the daemon did not start: {cause or 'it does not answer'}")
            time.sleep(0.02)
    # Reap the daemon when it stops, so that it leaves no zombie.
    threading.Thread(target=daemon.wait, daemon=True).start()


def _is_answering(pool: EmbeddedPool) -> bool:
    with suppress(Unreachable):
        return bool(pool.daemon_pid())
    return False


def spawn(*module_and_arguments: object, **streams: Any) -> Popen[bytes]:
    """Run one of our modules, apart from this terminal and this folder."""
    command = [sys.executable, "-P", "-m", *map(str, module_and_arguments)]
    return Popen(command, cwd="/", start_new_session=True, **streams)
