"""The Limits page: each concurrency limit's use, and who holds it and who waits."""

import re
import time
from collections.abc import Sequence

from condor_tui.columns.column import Column
from condor_tui.columns.limits import LIMIT_COLUMNS, shares_text
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest, TableWork
from condor_tui.tui.panes.list_pane import SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.classad import to_text
from scheduler_core.diagnosis.negotiation.limit_use import LimitUse
from scheduler_core.model import Listing
from scheduler_core.model.units import pluralize
from scheduler_core.pools.read_limits import read_limits
from scheduler_core.support.throttle import Throttle

_MOST_IN_DETAIL = 20
_Answer = tuple[list[LimitUse], Listing]


def _meter(limit: LimitUse, _: float) -> Line:
    if not limit.maximum or limit.is_unlimited:
        return ""
    return bar(
        limit.used, limit.maximum, 10, "warning" if limit.used >= limit.maximum else "accent"
    )


def _limit_table(answer: _Answer | None, request: TableRequest) -> TableData:
    def text(limit: LimitUse) -> str:
        users = (share.user for share in (*limit.holders, *limit.waiting))
        return " ".join([limit.name, *users]).lower()

    if answer is None:
        return TableData(empty="Reading the limits…")
    (limits, sources), (wanted, folds, order) = answer, request
    columns = [*LIMIT_COLUMNS[:3], Column("", _meter, expendable=1), *LIMIT_COLUMNS[3:]]
    rows = [Row(limit.name, limit) for limit in wanted.keep(limits, text)]
    silent = ", ".join(dict.fromkeys(feed.name for feed in sources.failures))
    gap = [(f"no answer from {silent}", "bad")] if silent else ""
    caption = joined([gap, [("Limits", "key")], pluralize(len(rows), "limit")])
    empty = "No concurrency limit is known to be set, and no job asks for one. Esc goes back."
    if wanted:
        empty = "No limit passes the filter. Esc clears it."
    return TableData(columns, order.sorted(rows, columns), folds, order, empty, caption)


def _limit_lines(limit: LimitUse) -> list[Line]:
    if limit.maximum is None:
        source = "its maximum is unknown, as the negotiator's configuration was not read"
    elif limit.is_unlimited:
        source = f"it has no maximum, as {limit.name.upper()}_LIMIT is not set"
    else:
        source = f"{limit.knob} allows {limit.maximum:g}"
    if limit.blocked:
        source += f", which blocks {pluralize(limit.blocked, 'idle job')}"
    shares = {"Held by ": limit.holders, "Wanted by ": limit.waiting}
    return [
        [(limit.name, "strong"), (f": {source}.", "")],
        *([(t, "muted"), (shares_text(s, _MOST_IN_DETAIL), "")] for t, s in shares.items() if s),
    ]


class LimitsPane(ListPane):
    BINDINGS = key_list(
        key("enter", "open", "list the jobs that name the limit", "limit.jobs", bar="jobs"),
        *SETTINGS_KEYS,
    )
    FILTER_HINT = "words in the name of a limit or a user"
    FIRST_ORDER = SortOrder("LIMIT")

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(_limit_lines)
        self._query = RepeatedQuery(self, Throttle(10, shortest=10))
        self._answer: _Answer | None = None

    def open(self, subject: None) -> None:
        self._query.is_outdated = True

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._answer]

    def forget_answers(self) -> None:
        super().forget_answers()
        self._answer = None

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._query.is_due and (pool_state.pool.info.is_live or self._answer is None):
            # The first reading waits for the knobs, or their maximums would show as unknown.
            wait = 0 if "NEGOTIATOR_INTERVAL" in pool_state.snapshot.settings else None
            self._query.run(
                lambda: read_limits(pool_state.pool, wait=wait), self._use, self.view.show_problem
            )

    def _use(self, answer: _Answer) -> None:
        self._answer, self.answered_at = answer, time.time()
        self.view.refresh_rows()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        answer = self._answer
        return lambda: _limit_table(answer, request)

    def action_open(self) -> None:
        if not self.view.handle_enter() and (limit := self.view.item):
            pattern = f"(^|[ ,]){re.escape(limit.name)}($|[ ,:])"
            self.navigator.show_jobs(f'regexp({to_text(pattern)}, ConcurrencyLimits, "i")')
