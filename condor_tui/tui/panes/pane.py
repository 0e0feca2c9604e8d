"""What every pane is. To add one, subclass ListPane or Pane and list it in pane_registry.py."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from condor_tui.common.safe_text import escape_controls
from condor_tui.common.styled_text import Line
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.diagnosis_cache import DiagnosisCache, Explanation
from condor_tui.tui.data.examination import Examination
from condor_tui.tui.data.pool_state import PoolState, Subject, slot_named
from condor_tui.tui.data.table.table_data import TableData
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.runtime.forecasts import Forecasts
from condor_tui.tui.runtime.rewinder import Rewinder
from condor_tui.tui.runtime.tasks import LatestTask, cancel_reads
from condor_tui.tui.widgets.filterable_table import FilterableTable
from condor_tui.tui.widgets.key_bar import key
from condor_tui.tui.widgets.plain_text import PlainText
from condor_tui.tui.widgets.table import Table
from condor_tui.tui.widgets.why_panel import WhyPanel
from scheduler_core.model import Ability, Job, JobId, Slot


class Navigator(Protocol):
    """What a pane may ask of the screen around it."""

    session: SessionSettings
    rewinder: Rewinder
    diagnosis_cache: DiagnosisCache
    forecasts: Forecasts
    #: Reads for the keys that work everywhere, so that a pane's own keys do not cancel them.
    read_task: LatestTask

    def open_page(self, subject: Subject) -> None: ...

    def debug(self, request: DebugRequest) -> None: ...

    def show_slot(self, name: str) -> None: ...

    def show_jobs(self, filter_text: str, first: Hashable | None = None) -> None: ...

    def show_page(self, title: str, subject: object) -> None: ...

    def show_rows(
        self, title: str, filter_text: str = "", row_id: Hashable | None = None, sort_by: str = ""
    ) -> None: ...

    def show_examination(self, examination: Examination) -> None: ...

    def job_chooser(self, start_at: JobId | None) -> ListDialog: ...

    def finished_job(self, subject: Subject | None) -> Job | None: ...

    async def propose(
        self, options: Sequence[ActionOption], then: Callable[[], object] | None = None
    ) -> None: ...


@dataclass(frozen=True, kw_only=True)
class SharedKey(Binding):
    """A key that brings its own action, so that any pane can list it in its BINDINGS."""

    run: Callable[["Pane"], Awaitable[None]]
    is_offered: Callable[["Pane"], bool]
    needs_live_pool: bool


def shared_key(
    keys: str,
    help: str,
    id: str,
    *,
    bar: str = "",
    when: Callable[["Pane"], bool] = lambda _: True,
    needs_live_pool: bool = False,
) -> Callable[[Callable[["Pane"], Awaitable[None]]], SharedKey]:
    """Make the decorated function a key, which is offered only `when` that is true of the pane."""
    binding = key(keys, f"shared({id!r})", help, id, bar=bar)
    return lambda run: SharedKey(
        **vars(binding), run=run, is_offered=when, needs_live_pool=needs_live_pool
    )


#: For a key that cannot work in the past, such as one that changes the pool.
live_key = partial(shared_key, needs_live_pool=True)


class Pane(Vertical):
    """A pane makes its parts in `__init__`, and lists its keys in BINDINGS. It inherits none."""

    #: The ability that each action needs. The action's key is offered only where the pool has it.
    NEEDS: ClassVar[dict[str, Ability]] = {}
    #: The parts of a snapshot, such as "daemons", that are read only while this pane is shown.
    EXTRA_PARTS: ClassVar[tuple[str, ...]] = ()
    #: The widgets whose keys work along with the pane's: one list for each place of the focus.
    FOCUS_CHAINS: ClassVar[Sequence[Sequence[type[Widget]]]] = [(FilterableTable, Table)]

    #: The parts, from the top down. A pane with no `view` has its `first_focus` in that place.
    heading: PlainText | None = None
    view: FilterableTable | None = None
    why: WhyPanel | None = None
    detail: PlainText | None = None
    first_focus: Widget

    class Changed(Message):
        """The pane's caption has changed."""

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__()
        self.navigator, self.title = navigator, title
        self.pool_state: PoolState | None = None
        #: Runs slow work that a key asks for. The last key wins.
        self.key_task = LatestTask(self)
        self._shared_keys = {each.id: each for each in self.BINDINGS if isinstance(each, SharedKey)}

    def compose(self) -> ComposeResult:
        yield from filter(
            None, (self.heading, self.view or self.first_focus, self.why, self.detail)
        )

    @property
    def now(self) -> float:
        return self.pool_state.snapshot.now if self.pool_state else 0

    @property
    def is_past(self) -> bool:
        return self.pool_state is not None and self.pool_state.is_past

    @property
    def caption(self) -> Line:
        return self.view.table.table_data.caption if self.view else ""

    @property
    def subject(self) -> Subject | None:
        """The job or slot under the cursor."""
        return None

    @property
    def is_about_jobs(self) -> bool:
        """Whether the keys that act on jobs apply now, if the pane lists them."""
        return True

    def chosen_jobs(self) -> Sequence[JobId]:
        """The jobs that an action would be for."""
        return [self.subject] if isinstance(self.subject, JobId) else []

    def open(self, subject: Any) -> None:
        """Called on a page just before it is shown, with what it is to be about."""

    def marked_subjects(self) -> Sequence[Subject]:
        return ()

    def finished_job(self, job_id: JobId) -> Job | None:
        """The whole ad of a job that has left the queue, if this pane has read it."""
        return None

    def reader_of(self, subject: Subject) -> Callable[[], Job | Slot]:
        """The work, to run off the loop, that gives the subject's whole ad."""
        assert self.pool_state
        finished = self.navigator.finished_job(subject)
        return (lambda: finished) if finished else partial(self.pool_state.whole, subject)

    def explainer_of(self, subject: Subject) -> Callable[[], Explanation]:
        """The work, to run off the loop, that diagnoses the subject."""
        pool_state, read = self.pool_state, self.reader_of(subject)
        assert pool_state
        if isinstance(subject, str):  # A cursor that rests on a slot need not fetch its whole ad.
            read = partial(slot_named, subject, pool_state.snapshot)
        cache, forecasts, now = self.navigator.diagnosis_cache, self.navigator.forecasts, self.now
        return lambda: forecasts.added_to(cache.explain(pool_state, read()), now)

    def table_to_export(self, shown: TableData) -> Callable[[], TableData]:
        """The work, to run off the loop, that completes the shown table for an export."""
        return lambda: shown

    async def propose(self, *options: ActionOption) -> None:
        await self.navigator.propose(options, self.after_acting)

    def after_acting(self) -> None:
        """Called when an action that this pane proposed has been carried out."""
        if self.why:
            self.why.refresh_soon()

    def notice_change(self) -> None:
        """Called when any action has been carried out, whether or not the pane is shown."""

    def notice_forecast(self) -> None:
        """Called when a forecast has come or gone, whether or not the pane is shown."""
        if self.why:
            self.why.ask_again()
        if self.display:
            self.follow_subject()

    def change_moment(self, pool_state: PoolState) -> None:
        """Called before a state of another moment is shown, whether or not the pane is."""
        if self.pool_state:
            self.pool_state = pool_state
            cancel_reads({self, *self.walk_children()})
            if self.view:
                self.view.forget_answers(is_shown=self.display)
            if self.why:
                self.why.forget_answers()
            self.forget_answers()

    def forget_answers(self) -> None:
        """Drop all that the pane itself has kept of the pool, and nothing that the user chose."""

    def notice_state(self, pool_state: PoolState) -> None:
        """Called with each new state of the pool, whether or not the pane is shown."""

    def show_state(self, pool_state: PoolState) -> None:
        """Called about once a second while the pane is shown, and when it comes into view."""
        self.pool_state = pool_state
        if self.view:
            self.view.table.set_time(pool_state.snapshot.now)
        self.follow_subject()

    def show_table(self, table_data: TableData) -> None:
        assert self.view
        self.view.show(table_data)
        self.follow_subject()
        self.post_message(self.Changed())

    def show_unreadable(self) -> None:
        """Called when the pool has never been read, and the last try failed."""

    def follow_subject(self) -> None:
        """Bring the panels up to date with the cursor."""
        if self.why and self.display:
            self.why.follow(self.pool_state, self.subject)

    def on_cursor_moved(self) -> None:
        self.follow_subject()

    def action_open(self) -> None:
        if not (self.view and self.view.handle_enter()) and self.subject:
            self.navigator.open_page(self.subject)

    def policy_to_try(self) -> str:
        """The text that the what-if prompt starts with."""
        return ""

    def edit_to_offer(self) -> str:
        """The text that the prompt to edit a job starts with."""
        return ""

    def text_to_copy(self) -> str:
        return str(self.subject or "")

    def go_back(self) -> bool:
        """Handle Esc, and return whether there was something here for it to undo."""
        return self.view is not None and self.view.clear_filter()

    def can(self, ability: Ability) -> bool:
        return self.pool_state is not None and ability in self.pool_state.pool.info.abilities

    def needs_live_pool(self, action: str) -> bool:
        """Whether a key's action, as its binding spells it, cannot work in the past."""
        if ability := self.NEEDS.get(action.partition("(")[0]):
            return ability.changes_pool
        return any(it.needs_live_pool for it in self._shared_keys.values() if it.action == action)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "shared":
            return self._shared_keys[str(parameters[0])].is_offered(self)
        return action not in self.NEEDS or self.can(self.NEEDS[action])

    async def action_shared(self, binding_id: str) -> None:
        await self._shared_keys[binding_id].run(self)

    def tell(self, text: str) -> None:
        self.notify(escape_controls(text), markup=False)

    def warn(self, text: str) -> None:
        self.notify(escape_controls(text), markup=False, severity="warning")
