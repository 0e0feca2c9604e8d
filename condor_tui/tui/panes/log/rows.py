"""Daemons' logs as lines, and the logs that belong with a daemon or a job."""

from collections.abc import Hashable, Sequence

from condor_tui.common.safe_text import escape_controls
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.text_lines import MOST_LINES, Output
from scheduler_core.job_log.log_search import LogLine
from scheduler_core.job_log.log_tail import LogFollower, has_many_logs, job_logs, starter_logs
from scheduler_core.model import JobId
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_log import LogId, LogKind


def related_logs(pool_state: PoolState, about: DaemonId | JobId) -> dict[str, Sequence[LogId]]:
    """The page's tabs, by name."""
    if not has_many_logs(pool_state.pool):
        return {"daemon": [LogId(LogKind.SCHEDD)]}
    if isinstance(about, JobId):
        logs = job_logs(about.schedd)
        return {"all": logs} | {log.kind: [log] for log in logs}
    kinds = (kind for kind in LogKind if kind.daemon is about.kind and kind is not LogKind.STARTER)
    logs = [LogId(kind, about.name) for kind in kinds]
    if about.kind is DaemonKind.STARTD:
        logs += starter_logs(pool_state.snapshot.slots, about.name)
    return {log.slot or log.kind: [log] for log in logs}


class LogReader:
    """Keeps the lines that a follower has given. With `names_kinds`, each says where it is from."""

    def __init__(self, follower: LogFollower, *, names_kinds: bool) -> None:
        self.follower, self._names_kinds = follower, names_kinds
        self._lines: Sequence[tuple[Hashable, str]] = ()
        self._errors: set[Hashable] = set()

    def read(self) -> Output:
        if new := self.follower.read():
            errors = {(line.log, line.place) for line in new if line.is_error}
            added = [((line.log, line.place), self._shown(line)) for line in new]
            self._lines = [*self._lines, *added][-MOST_LINES:]
            self._errors = (self._errors | errors).intersection(dict(self._lines))
        is_cut = self.follower.is_cut or len(self._lines) == MOST_LINES
        problems = dict.fromkeys(f"✗ {each}." for each in self.follower.problems)
        problem = " ".join(problems) or "No line was found." * (not self._lines)
        return Output(self._lines, "its end only" * is_cut, problem, self._errors)

    def _shown(self, line: LogLine) -> str:
        origin = f"{line.log.kind:7} " * self._names_kinds
        return "✗ " * line.is_error + origin + escape_controls(line.text.expandtabs())
