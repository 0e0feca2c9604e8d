"""The Usage page."""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from condor_tui.columns.column import Column
from condor_tui.columns.formats import duration
from condor_tui.columns.usage import CORE_HOURS, USAGE_COLUMNS, hours_text, period_text
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.previews.preview import warning_lines
from condor_tui.previews.right_size import preview_right_sizes
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest, TableWork
from condor_tui.tui.dialogs.dialog import TextDialog
from condor_tui.tui.panes.list_pane import OPEN_KEY, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list, key_of
from condor_tui.tui.widgets.plain_text import DetailPanel, PlainText
from scheduler_core.model import Ability
from scheduler_core.model.units import pluralize
from scheduler_core.pools import Pool
from scheduler_core.support.throttle import Throttle
from scheduler_core.usage.report import UsageReport, UsageRow, pool_time, read_usage
from scheduler_core.usage.totals import UNKNOWN_MACHINE, Grouping, Period

_DAY = 86400
_PERIODS = (
    ("the last day", _DAY),
    ("the last 7 days", 7 * _DAY),
    ("the last 30 days", 30 * _DAY),
    ("the whole history", math.inf),
    ("the last hour", 3600),
)
_READING = "Reading the history…"


def _period(pool: Pool, seconds: float) -> Period:
    return Period(pool_time(pool) - seconds)


def _usage_table(report: UsageReport, request: TableRequest) -> TableData:
    wanted, folds, order = request
    shown = wanted.keep(report.rows, lambda row: f"{row.name} {row.owner}".lower())
    most = max((row.totals.core_hours for row in shown), default=0)
    at = USAGE_COLUMNS.index(CORE_HOURS) + 1
    meter = Column[UsageRow]("", lambda row, _: bar(row.totals.core_hours, most, 12), expendable=1)
    columns = [*USAGE_COLUMNS[:at], meter, *USAGE_COLUMNS[at:]]
    rows = [Row((row.name, row.owner), row) for row in shown]
    hours = hours_text(sum(row.totals.core_hours for row in shown))
    empty = "No row passes the filter. Esc clears it." if wanted else "No job ran in this period."
    caption = joined([[("Usage", "key")], f"{hours} core hours"])
    return TableData(columns, order.sorted(rows, columns), folds, order, empty, caption)


def _facts(row: UsageRow) -> Line:
    totals = row.totals
    hours = {
        "core hours": totals.core_hours,
        "of them lost": totals.lost_core_hours,
        "more still running": row.running_core_hours,
        "GPU hours": totals.gpu_hours,
    }
    return joined([
        [(row.name, "strong")],
        pluralize(totals.jobs, "job"),
        *(f"{hours_text(value)} {words}" for words, value in hours.items() if value),
        "" if totals.median_wait is None else f"median wait {duration(totals.median_wait)}",
    ])  # fmt: skip


class UsagePane(ListPane):
    BINDINGS = key_list(
        key("b", "regroup", "by user, group, batch or machine", "usage.by", bar="by"),
        key("p", "next_period", "the next period", "usage.period", bar="period"),
        key("f", "fix", "right-size the batch's idle jobs", "usage.fix", bar="fix"),
        OPEN_KEY,
        *SETTINGS_KEYS,
    )
    NEEDS: ClassVar[dict[str, Ability]] = {"fix": Ability.EDIT}
    FILTER_HINT = "words in a name"
    FIRST_ORDER = SortOrder(CORE_HOURS.title, is_descending=True)

    heading: PlainText

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.heading = PlainText(classes="heading")
        self.detail = DetailPanel(lambda row: self._remarks(row) or [_facts(row)])
        self._query = RepeatedQuery(self, Throttle(50, shortest=30))
        self._groupings, self._periods = list(Grouping), list(_PERIODS)
        self._report: UsageReport | None = None
        self._why_empty = _READING

    def open(self, subject: None) -> None:
        self._query.is_outdated = True

    def after_acting(self) -> None:
        super().after_acting()
        self._query.is_outdated = True

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._report]

    def forget_answers(self) -> None:
        super().forget_answers()
        self._show(None, _READING)

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._query.is_due and (pool_state.pool.info.is_live or self._why_empty == _READING):
            self._read()

    def _start_again(self) -> None:
        """The rows go at once, so that they are not taken for those of the new question."""
        self._show(None, _READING)
        self._read()

    def _read(self) -> None:
        if self.pool_state:
            pool, by, seconds = self.pool_state.pool, self._groupings[0], self._periods[0][1]
            self._query.run(
                lambda: read_usage(pool, by, _period(pool, seconds)),
                self._show,
                lambda problem: self._show(None, f"✗ {problem}"),
            )

    def _show(self, report: UsageReport | None, why_empty: str = "") -> None:
        self._report, self._why_empty = report, why_empty
        question = [(f"By {self._groupings[0]}", "strong"), (f", {self._periods[0][0]}", "")]
        lines: list[Line] = [joined([question, [(period_text(report) if report else "", "muted")]])]
        if report:
            problems = {feed.name: feed.problem for feed in report.sources.failures}
            lines += [[(f"✗ {name}: {problem}", "bad")] for name, problem in problems.items()]
            lines += warning_lines(report.sources.warnings)
        self.heading.show(lines)
        self.view.rebuild()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        if self._report is None:
            return partial(TableData, empty=self._why_empty)
        return partial(_usage_table, self._report, request)

    def _remarks(self, row: UsageRow) -> list[Line]:
        if size := row.right_size:
            offer = f"{key_of(self, 'usage.fix')} fixes {pluralize(len(size.idle), 'idle job')}: "
            is_offered = bool(size.idle) and self.can(Ability.EDIT)
            return [[(offer * is_offered, "key"), (f"{size.summary} {size.gain}", "")]]
        unknown = "History has only the machine of a job's last run. These are the other runs."
        return [unknown] if row.name == UNKNOWN_MACHINE else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "fix" and self._groupings[0] is not Grouping.BATCH:
            return False
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        if not self.view.handle_enter() and (row := self.view.item):
            self.app.push_screen(TextDialog(row.name, [_facts(row), *self._remarks(row)]))

    def action_regroup(self) -> None:
        self._groupings.append(self._groupings.pop(0))
        self._start_again()

    def action_next_period(self) -> None:
        self._periods.append(self._periods.pop(0))
        self._start_again()

    async def action_fix(self) -> None:
        if self.pool_state and (row := self.view.item):
            pool, seconds = self.pool_state.pool, self._periods[0][1]
            preview = partial(preview_right_sizes, pool, names=[row.name], owner=row.owner)
            await self.propose(ActionOption(lambda _: preview(_period(pool, seconds))))
