"""The Events page."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from condor_tui.common.styled_text import joined
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.table_data import Folds, Row, TableData, TableRequest, TableWork
from condor_tui.tui.data.trends import count_until, time_of_day
from condor_tui.tui.panes.events.columns import EVENT_COLUMNS
from condor_tui.tui.panes.list_pane import SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.runtime.recording_watcher import RecordedSoFar
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.model import JobId, JobRef
from scheduler_core.model.units import pluralize
from scheduler_core.recording.events import Burst, bursts, events_of
from scheduler_core.recording.moment import Event
from scheduler_core.support.cancel import cancellable
from scheduler_core.support.throttle import Throttle

#: Earlier periods are read until there are so many events.
_ENOUGH_EVENTS = 20_000
_FIRST_SECONDS = 900
_ENDINGS = ("completed", "removed", "left", "action")
#: The list that has the subject of an event that is not a job's, by the event's kind.
_LISTS = {
    **dict.fromkeys(("joined", "gone", "draining", "drained", "resumed"), "Slots"),
    "restarted": "Daemons",
    "raised": "Doctor",
}


class _LatestEvents(NamedTuple):
    events: Sequence[Event]
    #: The time from which they were read, or 0 if they are all that there are.
    since: float


def _read(recorded: RecordedSoFar, until: float) -> _LatestEvents:
    assert recorded.recording
    first, seconds = recorded.moments[0], _FIRST_SECONDS
    while True:
        since = max(until - seconds, earliest := first.time - first.interval)
        events = events_of(recorded.recording, since, until, recorded.trail)
        if since == earliest or len(events) >= _ENOUGH_EVENTS:
            return _LatestEvents(events, since * (since > earliest))
        seconds *= 4


def _row(burst: Burst) -> Row[Any]:
    first, *others = rows = [Row(event, event) for event in burst.events]
    return Row((Burst, first.id), burst, rows) if others else first


def _event_table(latest: _LatestEvents, now: float, request: TableRequest) -> TableData:
    def text(event: Event) -> str:
        return f"{event.kind} {event.subject} {event.owner} {event.text}".lower()

    shown = request.filter.keep(latest.events, text)
    rows = [_row(burst) for burst in cancellable(bursts(shown)[::-1])]
    since = f" since {time_of_day(latest.since, now, '%H:%M')}" if latest.since else ""
    empty = "No event was recorded up to this moment. Esc goes back."
    if request.filter:
        empty = f"No event{since} has those words. Esc clears them."
    caption = joined([[("Events", "key")], pluralize(len(shown), "event") + since])
    return TableData(
        EVENT_COLUMNS, rows, request.folds, empty=empty, caption=caption, exported=items_of(Event)
    )


class EventsPane(ListPane):
    BINDINGS = key_list(
        key("enter", "open", "go to its moment, or unfold a burst", "events.open", bar="go there"),
        *SETTINGS_KEYS,
    )
    FILTER_HINT = "words in an event: a kind, a job, a user or a machine"
    FIRST_FOLDS = Folds(open_by_default=False)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(lambda item: [item.text])
        self._query = RepeatedQuery(self, Throttle(20, shortest=3))
        self._latest: _LatestEvents | None = None

    @property
    def subject(self) -> Subject | None:
        if isinstance(event := self.view.item, Event):
            with suppress(ValueError):
                if (ref := JobRef.parse(event.subject)).proc is not None:
                    return JobId(ref.cluster, ref.proc, ref.schedd)
        return None

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [self._latest]

    def forget_answers(self) -> None:
        super().forget_answers()
        self._latest = None

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        rewinder = self.navigator.rewinder
        if rewinder.moments and self._query.is_due:
            read = partial(_read, rewinder.recorded, pool_state.pool.info.as_of or rewinder.end)
            self._query.run(read, self._use, self.view.show_problem)

    def _use(self, latest: _LatestEvents) -> None:
        self._latest = latest
        self.view.refresh_rows()

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        if self._latest is None:
            return partial(TableData, empty="Reading the events…")
        return partial(_event_table, self._latest, self.navigator.rewinder.now, request)

    def action_open(self) -> None:
        if self.view.handle_enter() or (event := self.view.item) is None:
            return
        navigator, job = self.navigator, self.subject
        # The first reading from the event's time on is the one that saw it.
        moments = navigator.rewinder.moments
        later = moments[count_until(moments, event.time - 1) :]
        navigator.rewinder.go_to(later[0].time if later else None)
        if job:
            navigator.show_page("Timeline" if event.kind in _ENDINGS else "Job or slot", job)
        elif event.kind in _LISTS:
            navigator.show_rows(_LISTS[event.kind], event.subject)
        elif event.kind == "cleared":
            navigator.show_rows("Doctor")
