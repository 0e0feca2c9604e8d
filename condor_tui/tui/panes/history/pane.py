"""The History pane. Words are sought in the latest jobs, and a constraint in all of them."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

from condor_tui.columns.history import HISTORY_COLUMNS, ResourceUse, exit_text, outcome_of
from condor_tui.columns.jobs import batch_name
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import Filter
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest, TableWork
from condor_tui.tui.panes import job_keys
from condor_tui.tui.panes.list_pane import MARK_KEYS, OPEN_KEY, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.job_log.timeline_entries import last_change
from scheduler_core.model import Ability, Job, JobId, Listing, units
from scheduler_core.support.cancel import cancellable
from scheduler_core.support.throttle import Throttle

_MOST_JOBS = 1000
_READING = "Reading the history…"
_NONE_YET = "No job has finished yet. Jobs come here when they leave the queue."
_SECONDS_OF_QUIET_TYPING = 0.4
_NO_HISTORY = "This dump has no history. To add it: condor_history -long > history.ads"


def _text(job: Job) -> str:
    words = (job.id, job.owner, job.status.label, outcome_of(job)[0], exit_text(job), job.command)
    return f"{' '.join(map(str, words))} {batch_name(job)} {_machine(job)}".lower()


def _machine(job: Job) -> str:
    return job.ad.string("LastRemoteHost").rpartition("@")[2]


def _history_table(jobs: Sequence[Job], request: TableRequest, empty: str) -> TableData:
    wanted, _, order = request
    shown = wanted.keep(jobs, _text)
    rows = [Row(job.id, job, members=(job.id,)) for job in cancellable(shown)]
    failed = sum(outcome_of(job)[0] == "failed" for job in cancellable(shown))
    total = "the last " * (len(jobs) >= _MOST_JOBS) + units.pluralize(len(jobs), "job")
    caption: list[Line] = [
        f"{len(shown):,} of {total}" if wanted.words else total,
        [(f"✗ {failed:,} failed", "bad")] if failed else "",
    ]
    return TableData(
        HISTORY_COLUMNS,
        order.sorted(rows, HISTORY_COLUMNS),
        order=order,
        empty=empty or ("No job passes the filter. Esc clears it." if wanted else _NONE_YET),
        caption=joined(caption),
    )


def _share_line(use: ResourceUse) -> Line:
    name = use.resource.lower()
    if use.used is None:
        return [(f"{name} not measured", "muted")]
    if use.share is None:
        return [(f"{name} ", "muted"), (use.amount(use.used), "")]
    return [(f"{name} ", "muted"), *bar(use.share, 1, 8), (f" {use.share:.0%}", "")]


def _ending_lines(job: Job) -> list[Line]:
    _, sign, role = outcome_of(job)
    kind, how = last_change(job) or (job.status.label, "")
    ending = [(f"{sign} {kind}", role), (f": {how}" if how else "", "")]
    runs = job.ad.integer("NumJobStarts")
    place = f"on {_machine(job)}" if _machine(job) else ""
    facts = [place, units.pluralize(runs, "run") if runs != 1 else ""]
    shares = [_share_line(ResourceUse.of(job, each)) for each in ("Cpus", "Memory", "Disk")]
    return [
        joined([[(str(job.id), "key")], ending, *facts]),
        joined([[("Used:", "muted")], *shares], "  "),
        joined([batch_name(job), [(job.command, "muted")]]),
    ]


class HistoryPane(ListPane):
    BINDINGS = key_list(
        key("e", "events", "events: what changed, and when", "history.events", bar="events"),
        *job_keys.PAGES,
        OPEN_KEY,
        *MARK_KEYS,
        *SETTINGS_KEYS,
    )
    FILTER_HINT = "words, such as failed, or a constraint such as ExitCode > 1"
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = SortOrder("ENDED", is_descending=True)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(_ending_lines).add_class("unwrapped")
        self._jobs: Sequence[Job] = ()
        self._job_by_id: dict[JobId, Job] = {}
        self._why_empty = _READING
        self._silent: list[str] = []
        self._query = RepeatedQuery(self, Throttle(20, shortest=2))

    @property
    def caption(self) -> Line:
        if self._silent:
            return [(f"✗ no answer from {', '.join(self._silent)}", "bad")]
        return super().caption

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._jobs]

    def finished_job(self, job_id: JobId) -> Job | None:
        return self._job_by_id.get(job_id)

    def column_ads(self, _: PoolState, __: Sequence[Expr]) -> dict[Hashable, ClassAd]:
        return {job.id: job.ad for job in self._job_by_id.values()}

    def forget_answers(self) -> None:
        super().forget_answers()
        self._jobs, self._job_by_id, self._silent, self._why_empty = (), {}, [], _READING

    def show_state(self, pool_state: PoolState) -> None:
        if Ability.HISTORY not in pool_state.pool.info.abilities:
            self._why_empty = _NO_HISTORY
        if self.is_recovery(pool_state):
            self._query.is_outdated = True
        super().show_state(pool_state)
        self._read_if_due()

    def use_filter(self, wanted: Filter) -> None:
        before = self.view.filter
        super().use_filter(wanted)
        if wanted.constraint or before.constraint:
            self._query.cancel(due_in=_SECONDS_OF_QUIET_TYPING)
            self.view.note_on_filter("asking the pool…")
            self.set_timer(_SECONDS_OF_QUIET_TYPING + 0.01, self._read_if_due)

    def _read_if_due(self) -> None:
        pool_state, constraint = self.pool_state, self.view.filter.constraint
        if not (pool_state and self._query.is_due and self.can(Ability.HISTORY)):
            return

        def show(why_empty: str) -> None:
            self._why_empty = why_empty
            self.view.note_filter_kind()
            self.view.refresh_rows()

        def use(listing: Listing) -> None:
            # A schedd that was set up afresh uses its numbers again. The newest job has the id.
            self._job_by_id = {job.id: job for job in reversed(listing.jobs)}
            # A cell is left blank for what a recording lacks.
            jobs = reversed(self._job_by_id.values())
            self._jobs = [replace(job, ad=job.ad.projected(None)) for job in jobs]
            self._silent, self.answered_at = [feed.name for feed in listing.failures], time.time()
            show(" ".join(f"✗ {feed.name}: {feed.problem}" for feed in listing.failures))

        def fail(problem: str) -> None:
            self._jobs = ()
            show(f"✗ {problem}")

        read = partial(pool_state.pool.history, None, constraint, limit=_MOST_JOBS)
        self._query.run(read, use, fail)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "events":
            return bool(self.navigator.rewinder.moments)
        return super().check_action(action, parameters)

    def action_events(self) -> None:
        self.navigator.show_page("Events", None)

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return partial(_history_table, self._jobs, request, self._why_empty)
