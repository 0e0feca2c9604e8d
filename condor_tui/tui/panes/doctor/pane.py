"""The Doctor pane. It examines the pool even while hidden, for the count in the header."""

import time
from collections.abc import Callable, Sequence

from textual.app import ComposeResult

from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.previews import preview_machines
from condor_tui.tui.data.diagnosis_cache import stale_feeds
from condor_tui.tui.data.diagnosis_text import fix_line
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.filters import words_of
from condor_tui.tui.data.table.table_data import Folds, Row, TableData
from condor_tui.tui.panes.doctor.rows import (
    alarm_of,
    doctor_table,
    finding_line,
    finding_rows,
    problem_count,
)
from condor_tui.tui.panes.job_action_keys import JobKeys
from condor_tui.tui.panes.list_pane import ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import TableRequest
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.diagnosis.findings import Finding
from scheduler_core.diagnosis.health.unread_feeds import is_anything_unreachable
from scheduler_core.model import Ability, Drain, Job, JobId

_LEAST_SECONDS_BETWEEN_ROUNDS = 5
_REST_PER_SECOND_OF_WORK = 20
_REST_WHILE_SHOWN = 4


class DoctorPane(ListPane, JobKeys):
    TITLE = BINDING_GROUP_TITLE = "Doctor"
    FILTER_HINT = "words in a finding, a job or a slot"

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self.folds = Folds(open_by_default=False)
        self._rows: list[Row[Finding]] = []
        self._empty = "Examining the pool…"
        #: When the last round ended, and how long it took; None during a round.
        self._last_round: tuple[float, float] | None = (float("-inf"), 0)
        #: The sources that had failed when the last round began.
        self._unread: list[str] = []
        self._round_lane = LatestTask(self)
        self._detail = PlainText(classes="detail")

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield self._detail

    @property
    def _finding(self) -> Finding | None:
        return (
            self.table.row.item
            if self.table.row and self.table.table_data.parent(self.table.cursor) is None
            else None
        )

    @property
    def subject(self) -> Subject | None:
        rows = [self.table.row, *self.table.row.children[:1]] if self.table.row else []
        items = (row.item for row in rows if not isinstance(row.item, Finding))
        return next((item.id if isinstance(item, Job) else item.name for item in items), None)

    def rows_in(self, pool_state: PoolState) -> object:
        return self._rows

    def chosen_jobs(self) -> Sequence[JobId]:
        return self.chosen

    def notice_change(self) -> None:
        if self._last_round:
            self._last_round = self._last_round[0], 0

    def _is_due(self, pool_state: PoolState) -> bool:
        if self._last_round is None:
            return False
        if stale_feeds(pool_state.snapshot) != self._unread:
            return True
        ended, took = self._last_round
        rest = took * (_REST_WHILE_SHOWN if self.display else _REST_PER_SECOND_OF_WORK)
        return time.monotonic() - ended >= max(_LEAST_SECONDS_BETWEEN_ROUNDS, rest)

    def notice_reading(self, pool_state: PoolState) -> None:
        began = time.monotonic()
        if pool_state.is_loading or not self._is_due(pool_state):
            return
        self._last_round = None

        def use(rows: list[Row[Finding]], empty: str, *, was_examined: bool) -> None:
            self._last_round = time.monotonic(), time.monotonic() - began
            self._rows, self._empty = rows, empty
            findings = [row.item for row in rows]
            count = problem_count(findings)
            is_certain = was_examined and not is_anything_unreachable(findings)
            self.host.show_problem_count(count if count or is_certain else None, alarm_of(findings))
            self.rebuild(supersede=False)

        healthy = "No problems found."
        healthy += " The pool is examined again every few seconds." * pool_state.pool.info.is_live
        self._unread = stale_feeds(pool_state.snapshot)
        self._round_lane.run(
            lambda: finding_rows(
                self.host.diagnosis_cache.findings(pool_state), pool_state.snapshot
            ),
            lambda rows: use(rows, healthy, was_examined=True),
            lambda problem: use([], f"The pool cannot be examined: {problem}", was_examined=False),
            supersede=False,
        )

    def filter_typed(self, text: str) -> None:
        self.use_filter(words_of(text))

    def prepare(self, request: TableRequest) -> Callable[[], TableData]:
        rows, empty = self._rows, self._empty
        return lambda: doctor_table(rows, request.filter, request.folds, empty)

    def follow_subject(self) -> None:
        """A finding is given whole; a job or slot under it gets its own diagnosis."""
        finding = self._finding
        self.why.display, self._detail.display = finding is None, finding is not None
        self.why.follow(self.pool_state, None if finding or not self.display else self.subject)
        if finding:
            fix = [fix_line(finding.fix, self.fix_key)] if finding.fix else []
            self._detail.show([finding_line(finding), *fix])

    def fix_ways(
        self, pool_state: PoolState, job: JobId, rule: str | None = None
    ) -> Sequence[ActionOption]:
        return super().fix_ways(pool_state, job, self._finding.rule if self._finding else None)

    @property
    def _machine_to_drain(self) -> str | None:
        finding = self._finding
        is_offered = finding and finding.fix and Ability.DRAIN in finding.fix.actions
        return finding.subjects[0] if finding and is_offered else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix" and self._machine_to_drain:
            return self.can(Ability.DRAIN)
        return super().check_action(action, parameters)

    async def action_fix(self) -> None:
        if (pool_state := self.pool_state) and (machine := self._machine_to_drain):
            way = ActionOption(lambda _: preview_machines(pool_state, Drain(), [machine]))
            await self.host.propose([way], self.after_acting)
        else:
            await super().action_fix()

    def action_open(self) -> None:
        if self.is_typing:
            self.handle_enter()
        elif self.subject:
            self.host.open_page(self.subject)
