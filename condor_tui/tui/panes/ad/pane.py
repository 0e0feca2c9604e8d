"""The page of one job or slot: its diagnosis, and its whole ad."""

from functools import partial

from textual.app import ComposeResult

from condor_tui.common.highlighting import editable
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.diagnosis_text import cause_lines, debug_request
from condor_tui.tui.data.pool_state import PoolState, Subject, heading
from condor_tui.tui.data.table.table_data import TableData, TableRequest, TableWork
from condor_tui.tui.panes import job_keys, why_keys
from condor_tui.tui.panes.ad.rows import attribute_table
from condor_tui.tui.panes.pane import Navigator, Pane
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText, width_of
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Job, JobId, Slot
from scheduler_core.support.throttle import Throttle

_ONLY_RECORDED = "This is what was recorded. An attribute that is not listed may have been set."


class AdPane(Pane):
    BINDINGS = key_list(
        *job_keys.ALL,
        *why_keys.ALL,
        key("enter", "prove", "go to the proof in the debugger", "page.prove", bar="proof"),
        key("d", "debug", "this attribute in the debugger", "page.debug", bar="debug attribute"),
    )

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        hint = "words in a name or a value"
        self.view: FilterableTable = FilterableTable(self._prepare, self.show_table, hint=hint)
        self.first_focus = self.view.table
        self.why: WhyPanel = WhyPanel(self.explainer_of, partial(cause_lines, in_full=False))
        self._subject: Subject | None = None
        self._whole: Job | Slot | None = None
        self._fetch = RepeatedQuery(self, Throttle(0, shortest=3))
        self.heading: PlainText = PlainText(classes="heading")
        self.detail: PlainText = PlainText(classes="detail")

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.why, self.view, self.detail)

    @property
    def subject(self) -> Subject | None:
        return self._subject

    @property
    def is_about_jobs(self) -> bool:
        return isinstance(self._subject, JobId)

    def open(self, subject: Subject) -> None:
        self._subject, self._whole = subject, None
        self._fetch.cancel()
        self.why.show([])
        self.why.follow(None, None)
        self.heading.show([[(str(subject), "key")]])
        self.view.table.show(TableData(empty="Reading the ad…"), afresh=True)
        self.view.set_filter_text("")

    def forget_answers(self) -> None:
        self._whole = None
        self.heading.show([[(str(self._subject), "key")]])

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._subject and self._fetch.is_due:
            self._fetch.run(self.reader_of(self._subject), self._use, self._fail)

    def _use(self, whole: Job | Slot) -> None:
        self._whole = whole
        caveat = [(_ONLY_RECORDED, "warning")] if self.is_past else ""
        self.heading.show_or_hide([heading(whole), caveat])
        self.view.refresh_rows()

    def _fail(self, problem: str) -> None:
        self.heading.show([[(f"✗ {problem}", "bad")]])
        if self._whole is None:
            is_retried = bool(self.pool_state and self.pool_state.pool.info.is_live)
            advice = "It is tried again every few seconds. " * is_retried + "Esc goes back."
            self.show_table(TableData(empty=advice))

    def _prepare(self, request: TableRequest) -> TableWork:
        if self._whole is None or self.pool_state is None:
            return lambda: TableData(empty="Reading the ad…")
        ad, context = self._whole.ad, self.pool_state.snapshot.context
        return lambda: attribute_table(ad, context, request.filter)

    def follow_subject(self) -> None:
        """Show below the table, in full, a value that is too long for its row."""
        super().follow_subject()
        each = self.view.item
        is_cut = each and width_of(each.line) > self.view.table.width_of_column(1)
        self.detail.show_or_hide([each.whole_line] if each and is_cut else [])

    def after_acting(self) -> None:
        super().after_acting()
        self._fetch.is_outdated = True

    def text_to_copy(self) -> str:
        return self.edit_to_offer()

    def edit_to_offer(self) -> str:
        each = self.view.item
        return f"{each.name} = {editable(each.expr)}" if each else ""

    def action_prove(self) -> None:
        if not self.view.handle_enter():
            why_keys.explain_then(self, lambda answer: self.navigator.debug(debug_request(answer)))

    def action_debug(self) -> None:
        if self._subject and self.view.item:
            self.navigator.debug(DebugRequest.about(self._subject, self.view.item.name))
