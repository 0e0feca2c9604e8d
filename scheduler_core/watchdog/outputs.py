"""Where the watchdog's reports go besides stdout: the hook, and Prometheus's text file."""

import logging
import queue
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scheduler_core.condor_cli.tools import error_text
from scheduler_core.model import JobStatus, Snapshot
from scheduler_core.transport.runner import LocalRunner, ToolError
from scheduler_core.watchdog.state import WatchdogState

_log = logging.getLogger(__name__)

_HOOK_SECONDS = 30
_MOST_WAITING = 1000
_SECONDS_TO_FINISH = 5
_COUNTED_STATUSES = (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD)
#: How many actions there have been, by their kind and outcome.
Outcomes = Counter[tuple[str, str]]


class Hook:
    """Runs a command for each line, in order and in the background, so it holds up no round."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._runner = LocalRunner()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def send(self, line: str) -> None:
        if self._lines.qsize() < _MOST_WAITING:
            self._lines.put(line)
        else:
            _log.warning("the hook is %d events behind, and misses this one", _MOST_WAITING)

    def _serve(self) -> None:
        while (line := self._lines.get()) is not None:
            try:
                done = self._runner.run(self._command, seconds=_HOOK_SECONDS, stdin=line + "\n")
                if done.status:
                    _log.warning("the hook failed: %s", error_text(done))
            except ToolError as error:
                _log.warning("the hook failed: %s", error)

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_SECONDS_TO_FINISH)
        self._runner.close()


def prometheus_text(
    pool: str, snapshot: Snapshot, state: WatchdogState, outcomes: Outcomes, *, is_paused: bool
) -> str:
    def metric(
        name: str, meaning: str, labels: Sequence[str], samples: Mapping[Any, float]
    ) -> Iterator[str]:
        name = f"condor_watchdog_{name}"
        yield f"# HELP {name} {meaning}\n"
        yield f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        for values, figure in sorted(samples.items()):
            pairs = zip(("pool", *labels), (pool, *values), strict=True)
            inside = ",".join(f'{label}="{_escaped(value)}"' for label, value in pairs)
            yield f"{name}{{{inside}}} {figure:.0f}\n"

    def single(name: str, meaning: str, figure: float) -> Iterator[str]:
        return metric(name, meaning, (), {(): figure})

    problems = Counter((each.rule, each.severity) for each in state.problems)
    statuses = Counter(job.status for job in snapshot.jobs)
    jobs = {(each.label,): statuses[each] for each in _COUNTED_STATUSES}
    return "".join([
        *single("last_round_timestamp_seconds", "When the pool was last examined.", snapshot.now),
        *single("up", "Whether the collector and every schedd answered.", not snapshot.failures),
        *single("paused", "Whether actions are paused.", is_paused),
        *single("open_problems", "Problems of every rule.", len(state.problems)),
        *metric("problems", "Problems by rule.", ("rule", "severity"), problems),
        *metric("jobs", "Jobs in the queue.", ("status",), jobs),
        *single("actions_last_hour", "Actions that count against the cap.", len(state.actions)),
        *metric("actions_total", "Actions since the start.", ("action", "outcome"), outcomes),
    ])  # fmt: skip


def _escaped(value: str) -> str:
    text = value.encode("utf-8", "replace").decode()
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
