"""The Doctor pane, which examines the pool even while hidden, for the count in the header."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from condor_tui.tui.actions.drain_options import drain_options
from condor_tui.tui.data.diagnosis_cache import what_is_unread
from condor_tui.tui.data.diagnosis_text import fix_line
from condor_tui.tui.data.examination import Examination, finding_line
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.table_data import Folds, TableRequest, TableWork
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.doctor import rows as doctor
from condor_tui.tui.panes.list_pane import LIST_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key_list, key_of
from condor_tui.tui.widgets.plain_text import PlainText
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.diagnosis.findings import Finding
from scheduler_core.model import Ability, Job
from scheduler_core.support.throttle import Throttle

# Settings and negotiators are read after the first rows, and a round without them is done again.
_SECONDS_FOR_OTHER_PARTS = 1.5


class DoctorPane(ListPane):
    BINDINGS = key_list(
        *job_keys.ALL,
        why_keys.why,
        # A finding's fix may be for a machine, so the pane has its own action for this key.
        replace(why_keys.fix, action="fix"),
        *LIST_KEYS,
    )
    EXTRA_PARTS = ("daemons",)
    FILTER_HINT = "words in a finding, a job or a slot"
    FIRST_FOLDS = Folds(open_by_default=False)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.why: WhyPanel = WhyPanel(self.explainer_of)
        self.detail: PlainText = PlainText(classes="detail")
        self._examination = Examination()
        self._rounds = RepeatedQuery(self, Throttle(4, shortest=5))
        # The header's count of problems needs rounds even while the pane is hidden.
        self._while_hidden = Throttle(100, longest=300)
        #: What was unread when the last round began; None before the first.
        self._unread: object = None

    @property
    def _finding(self) -> Finding | None:
        return self.view.item if isinstance(self.view.item, Finding) else None

    @property
    def subject(self) -> Subject | None:
        rows = [self.table.row, *self.table.row.children[:1]] if self.table.row else []
        items = (row.item for row in rows if not isinstance(row.item, Finding))
        return next((item.id if isinstance(item, Job) else item.name for item in items), None)

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._examination]

    def forget_answers(self) -> None:
        super().forget_answers()
        self._examination, self._unread = Examination(), None
        self._while_hidden.due_in(0)
        self.navigator.show_examination(self._examination)

    def notice_change(self) -> None:
        self._rounds.is_outdated = True

    def notice_state(self, pool_state: PoolState) -> None:
        self.pool_state = pool_state
        if self._unread is None and pool_state.is_loading:
            self._while_hidden.due_in(_SECONDS_FOR_OTHER_PARTS)
        elif self._unread not in (None, what_is_unread(pool_state.snapshot)):
            self.notice_change()
        is_wanted = self.display or self._rounds.is_outdated or self._while_hidden.is_due
        if pool_state.is_loading or not (is_wanted and self._rounds.is_due):
            return

        def use(examination: Examination) -> None:
            self._while_hidden.finish()
            self._examination = examination
            self.navigator.show_examination(examination)
            self.view.refresh_rows()

        self._unread, cache = what_is_unread(pool_state.snapshot), self.navigator.diagnosis_cache
        self._while_hidden.begin()
        began = time.monotonic()
        self._rounds.run(
            lambda: doctor.finding_rows(cache.findings(pool_state), pool_state.snapshot),
            lambda rows: use(Examination(rows, "", began)),
            lambda problem: use(Examination((), f"The pool cannot be examined: {problem}")),
            supersede=False,
        )

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        healthy = "No problems found."
        healthy += " The pool is examined again every few seconds." * pool_state.pool.info.is_live
        return partial(doctor.doctor_table, self._examination, request, healthy)

    def follow_subject(self) -> None:
        """Show a finding in full, or the diagnosis of a job or slot that is listed under one."""
        finding = self._finding
        self.why.display, self.detail.display = finding is None, finding is not None
        self.why.follow(self.pool_state, None if finding or not self.display else self.subject)
        if finding:
            fix = [fix_line(finding.fix, key_of(self, "why.fix"))] if finding.fix else []
            self.detail.show([finding_line(finding), *fix])

    @property
    def _machine_to_drain(self) -> str | None:
        finding = self._finding
        is_offered = finding and finding.fix and Ability.DRAIN in finding.fix.actions
        return finding.subjects[0] if finding and is_offered else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix":
            machine = self._machine_to_drain
            return self.can(Ability.DRAIN) if machine else why_keys.fix.is_offered(self)
        return super().check_action(action, parameters)

    async def action_fix(self) -> None:
        if (pool_state := self.pool_state) and (machine := self._machine_to_drain):
            await self.propose(
                *drain_options(pool_state.pool, self.navigator.forecasts.look_ahead, [machine])
            )
        else:
            await why_keys.propose_fix(self, self._finding.rule if self._finding else None)

    def action_open(self) -> None:
        if self.view.is_typing:
            self.view.handle_enter()
        elif self.subject:
            self.navigator.open_page(self.subject)
