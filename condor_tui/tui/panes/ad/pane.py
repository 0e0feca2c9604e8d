"""The page of one job or slot: its diagnosis, and its whole ad."""

import time
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

from condor_tui.common.styled_text import Line
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.diagnosis_cache import Explanation
from condor_tui.tui.data.diagnosis_text import cause_lines
from condor_tui.tui.data.highlighting import editable
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.subjects import heading
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.panes.ad.rows import AttributeRow, attribute_table
from condor_tui.tui.panes.job_action_keys import JobKeys
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.why_pane import Explained
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.filterable_table import FilterableTable, TableRequest
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import PlainText, width_of
from scheduler_core.model import Job, Slot

_SECONDS_BETWEEN_FETCHES = 3


class AdPane(Explained, JobKeys, FilterableTable):
    TITLE = BINDING_GROUP_TITLE = "Job or slot"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "prove", "go to the proof in the debugger", "page.prove", bar="proof"),
        key("d", "debug", "this attribute in the debugger", "page.debug", bar="debug attribute"),
    ]
    FILTER_HINT = "words in a name or a value"

    def __init__(self, host: Navigator) -> None:
        super().__init__(host)
        self._subject: Subject | None = None
        self._whole: Job | Slot | None = None
        self._next_fetch_at = 0.0
        self._fetch_lane = LatestTask(self)
        self._heading = PlainText(classes="heading")
        self._detail = PlainText(classes="detail")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.why
        yield from super().compose()
        yield self._detail

    @property
    def first_focus(self) -> Widget:
        return self.table

    @property
    def caption(self) -> Line:
        return self.table.table_data.caption

    @property
    def subject(self) -> Subject | None:
        return self._subject

    @property
    def _attribute(self) -> AttributeRow | None:
        return self.table.row.item if self.table.row else None

    def open(self, subject: Subject) -> None:
        self._subject, self._whole, self._next_fetch_at = subject, None, 0
        self._fetch_lane.cancel()
        self.why.show([])
        self.why.follow(None, None)
        self._heading.show([[(str(subject), "key")]])
        self.table.show(TableData(empty="Reading the ad…"), afresh=True)
        self.set_filter_text("")

    def show_reading(self, pool_state: PoolState) -> None:
        super().show_reading(pool_state)
        if (subject := self._subject) and time.monotonic() >= self._next_fetch_at:
            self._next_fetch_at = float("inf")
            self._fetch_lane.run(lambda: pool_state.whole(subject), self._use, self._fail)

    def _use(self, whole: Job | Slot) -> None:
        self._whole, self._next_fetch_at = whole, time.monotonic() + _SECONDS_BETWEEN_FETCHES
        self._heading.show([heading(whole)])
        self.rebuild(supersede=False)

    def _fail(self, problem: str) -> None:
        self._next_fetch_at = time.monotonic() + _SECONDS_BETWEEN_FETCHES
        self._heading.show([[(f"✗ {problem}", "bad")]])
        if self._whole is None:
            self.table.show(TableData(empty="It is tried again every few seconds. Esc goes back."))

    def prepare(self, request: TableRequest) -> Callable[[], TableData] | None:
        if self._whole is None or self.pool_state is None:
            return lambda: TableData(empty="Reading the ad…")
        ad, context = self._whole.ad, self.pool_state.snapshot.context
        return lambda: attribute_table(ad, context, request.filter)

    def show_table(self, table_data: TableData) -> None:
        super().show_table(table_data)
        self.on_table_moved()
        self.post_message(self.Changed())

    def on_table_moved(self) -> None:
        """What is too long for its row is given whole below the table."""
        each = self._attribute
        is_cut = each and width_of(each.line) > self.table.width_of_column(1)
        self._detail.show_or_hide([each.whole_line] if each and is_cut else [])

    def why_lines(self, explanation: Explanation) -> list[Line]:
        return cause_lines(explanation, self.fix_key, in_full=False)

    def after_acting(self) -> None:
        super().after_acting()
        self._next_fetch_at = 0

    def text_to_copy(self) -> str:
        return self.edit_to_offer()

    def edit_to_offer(self) -> str:
        each = self._attribute
        return f"{each.name} = {editable(each.expr)}" if each else ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_for_jobs = action in self.NEEDS or action == "machine"
        if action == "fold_all" or (is_for_jobs and not self.chosen_jobs()):
            return False
        return super().check_action(action, parameters)

    def go_back(self) -> bool:
        return self.clear_filter()

    def action_prove(self) -> None:
        if not self.handle_enter():
            self.show_proof()

    def action_debug(self) -> None:
        if self._subject and self._attribute:
            self.host.debug(DebugRequest.about(self._subject, self._attribute.name))
