"""The dialog for every change: it previews the change, asks, and shows each outcome."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

from textual.containers import VerticalScroll

from condor_tui.columns.column import Column
from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.previews.preview import Preview
from condor_tui.tui.actions.suspending import console_suspended
from condor_tui.tui.data.table.table_data import Row, TableData
from condor_tui.tui.dialogs.dialog import Dialog, Prompt
from condor_tui.tui.runtime.tasks import on_loop
from condor_tui.tui.widgets.key_bar import key, key_list, key_of
from condor_tui.tui.widgets.plain_text import PlainText, content
from condor_tui.tui.widgets.table import Table
from scheduler_core.model import Outcome, Result
from scheduler_core.operations.rolling_drain import RollingDrain
from scheduler_core.pools import PoolInfo
from scheduler_core.transport.runner import terminal_lender

_LINES_OF_FRAME = 7
_MESSAGE_THAT_FITS_A_ROW = 40


@dataclass(frozen=True)
class ActionOption:
    """A way of making a change, such as draining with or without eviction."""

    #: Called off the event loop, with the reason that the person typed, if any.
    preview: Callable[[str], Preview]
    label: str = ""
    takes_reason: bool = False


class _Stage(Enum):
    PLANNING = auto()
    ASKING = auto()
    ACTING = auto()
    OVER = auto()


class ConfirmDialog(Dialog[bool]):
    """Previews a change and makes it. Answers whether the pool was asked to change."""

    BINDINGS = key_list(
        key("y", "accept", "do it", "confirm.accept", bar="yes"),
        key("n", "decline", "do nothing", "confirm.decline", bar="no"),
        key("tab", "next_way", "the other way", "confirm.next-way", bar="other way"),
        key("r", "give_reason", "give a reason", "confirm.reason", bar="reason"),
    )

    def __init__(self, pool: PoolInfo, options: Sequence[ActionOption]) -> None:
        super().__init__("")
        self.frame.border_subtitle = content(f"on {pool.name} ({pool.kind})")
        self._options = options
        self._option = options[0]
        self._reason = ""
        self._stage = _Stage.PLANNING
        self._preview: Preview | None = None
        self._has_acted = False
        self._lines = PlainText()
        self._scroller = VerticalScroll(self._lines, can_focus=False)
        self._table = Table(fits_rows=True)
        self.body = [self._scroller, self._table]

    def on_mount(self) -> None:
        # Only a finished layout tells how high the text is.
        self.screen_layout_refresh_signal.subscribe(self, self._fit_table)
        self._plan()

    @property
    def _rolling(self) -> RollingDrain | None:
        return self._preview.rolling if self._preview and self._stage is _Stage.ACTING else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_asking, is_open = self._stage is _Stage.ASKING, not self._has_acted
        return {
            "accept": is_asking,
            "decline": is_open,
            "next_way": is_open and len(self._options) > 1,
            "give_reason": is_asking and self._option.takes_reason,
            "close": self._stage is not _Stage.ACTING or bool(self._rolling),
        }.get(action, True)

    def _show(
        self, stage: _Stage, title: str, lines: Sequence[Line], table_data: TableData | None = None
    ) -> None:
        self._stage = stage
        self.set_title(title)
        self._lines.show_or_hide(lines)
        self._table.show(table_data or TableData(), afresh=True)
        self._table.display = bool(table_data and table_data.rows)
        self.set_focus(self._table if self._table.display else None)
        self.refresh_bindings()

    def _fit_table(self, _: object) -> None:
        """Give the list the height that the text leaves, so that the keys stay on screen."""
        spare = self.size.height - self._scroller.size.height - _LINES_OF_FRAME
        self._table.styles.max_height = max(2, spare)

    def _choices(self) -> Line:
        if len(self._options) == 1:
            return ""
        labels = [
            [(f"(•) {it.label}", "key") if it is self._option else (f"( ) {it.label}", "muted")]
            for it in self._options
        ]
        return joined(labels, "   ")

    def _plan(self) -> None:
        option, reason = self._option, self._reason
        self._show(_Stage.PLANNING, "Preview", [self._choices(), "Reading what this would touch…"])

        def plan() -> tuple[Preview, TableData]:
            preview = option.preview(reason)
            return preview, _table_of(preview.columns, preview.items)

        self.key_task.run(plan, lambda planned: self._ask(*planned), self._fail)

    def _ask(self, preview: Preview, table_data: TableData) -> None:
        self._preview = preview
        stage = _Stage.ASKING if preview.act else _Stage.OVER
        self._show(stage, preview.question, [self._choices(), *preview.lines], table_data)

    def _fail(self, problem: str) -> None:
        title = "It failed" if self._has_acted else "Nothing was done"
        self._show(_Stage.OVER, title, [[(f"✗ {problem}", "bad")]])

    def action_next_way(self) -> None:
        self._option = self._options[(self._options.index(self._option) + 1) % len(self._options)]
        self._plan()

    async def action_give_reason(self) -> None:
        def use(reason: str) -> None:
            self._reason = reason
            self._plan()

        hint = "Users of the pool see this."
        await Prompt("Reason", hint, str.strip, self._reason, is_expression=False).open(use)

    def action_accept(self) -> None:
        assert self._preview and self._preview.act
        act, title = self._preview.act, self._preview.question.rstrip("?")
        self._has_acted = True
        self._show(_Stage.ACTING, title, ["Working…"])

        def work() -> tuple[str, TableData]:
            terminal_lender.set(partial(console_suspended, self))
            results = act(self._on_progress)
            return f"{title}: {_outcome_summary(results)}", _outcome_table(results)

        if self._rolling:
            self._rolling.on_status = self._on_status
        self.key_task.run(work, lambda report: self._report(*report), self._fail)

    def _on_status(self, status: str) -> None:
        how_to_stop = f"{key_of(self, 'dialog.close')} begins no more; those begun go on draining."
        on_loop(self, lambda: self._lines.show([status, [(how_to_stop, "muted")]]))

    def _on_progress(self, done: int, total: int) -> None:
        line = [*bar(done, total, 30), (f" {done:,} of {total:,}", "")]
        on_loop(self, lambda: self._lines.show([line]))

    def _report(self, summary: str, table_data: TableData) -> None:
        first = table_data.rows[0].item if table_data.rows else None
        if first and first.outcome is Outcome.DONE and not first.message:
            self.app.notify(escape_controls(f"✓ {summary}"), markup=False)
            self.finish(True)
        else:
            is_cut = first and len(first.message) > _MESSAGE_THAT_FITS_A_ROW
            lines = [f"{first.subject}: {first.message}"] if first and is_cut else []
            self._show(_Stage.OVER, summary, lines, table_data)

    def action_decline(self) -> None:
        self.finish(False)

    def action_close(self) -> None:
        if self._rolling:
            self._rolling.stop()
        else:
            self.finish(self._has_acted)


def _table_of(columns: Sequence[Column], items: Sequence[Any]) -> TableData:
    return TableData(columns, [Row(*each) for each in enumerate(items)])


def _outcome_summary(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[each]:,} {each}" for each in Outcome if counts[each]) or "no result"


def _outcome_table(results: Sequence[Result]) -> TableData:
    """List the failures first, and then the results that have a message."""

    def outcome(result: Result, _: float) -> Line:
        sign, role = ("✓", "good") if result.outcome.succeeded else ("✗", "bad")
        return [(f"{sign} {result.outcome}", role)]

    def order(result: Result) -> tuple[bool, ...]:
        return result.outcome.succeeded, result.outcome is Outcome.DONE, not result.message

    columns = [
        Column("ID", lambda result, _: str(result.subject), 48),
        Column("OUTCOME", outcome),
        Column("", lambda result, _: result.message, 300, 10),
    ]
    return _table_of(columns, sorted(results, key=order))
