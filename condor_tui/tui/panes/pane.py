"""What every pane is. To add one, subclass Pane and list it in console.PANES."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import ClassVar, Protocol

from textual.containers import Vertical
from textual.message import Message
from textual.widget import Widget

from condor_tui.common.safe_text import escape_controls
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.diagnosis_cache import DiagnosisCache
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.common.styled_text import Line
from scheduler_core.model import Ability, Job, JobId, Slot


class Navigator(Protocol):
    """What a pane may ask of the screen around it."""

    in_use: SessionSettings

    diagnosis_cache: DiagnosisCache

    def show_problem_count(self, count: int | None, alarm: str) -> None: ...

    def open_page(self, subject: Subject) -> None: ...

    def debug(self, question: DebugRequest) -> None: ...

    def show_slot(self, name: str) -> None: ...

    def show_jobs(self, filter_text: str, first: Hashable | None = None) -> None: ...

    def show_output(self, job: JobId) -> None: ...

    def show_timeline(self, job: JobId) -> None: ...

    async def propose(
        self, ways: Sequence[ActionOption], then: Callable[[], object] | None = None
    ) -> None: ...


class Pane(Vertical):
    TITLE: ClassVar[str]
    #: The ability that each action needs. Its key is offered only where the pool has that.
    NEEDS: ClassVar[dict[str, Ability]] = {}

    class Changed(Message):
        """Its caption is different."""

    def __init__(self, host: Navigator) -> None:
        super().__init__()
        self.host = host
        self.pool_state: PoolState | None = None

    @property
    def caption(self) -> Line:
        return ""

    @property
    def first_focus(self) -> Widget:
        raise NotImplementedError

    @property
    def subject(self) -> Subject | None:
        """The job or slot under the cursor."""
        return None

    def chosen_jobs(self) -> Sequence[JobId]:
        """Those that an action would be for."""
        return [self.subject] if isinstance(self.subject, JobId) else []

    def marked_subjects(self) -> Sequence[Subject]:
        return ()

    def reader_of(self, subject: Subject) -> Callable[[], Job | Slot]:
        """The work that gives its whole ad, off the loop."""
        assert self.pool_state
        return partial(self.pool_state.whole, subject)

    def after_acting(self) -> None:
        """An action that this pane proposed was carried out."""

    def notice_change(self) -> None:
        """Some action was carried out. Called whether or not the pane is shown."""

    def notice_reading(self, pool_state: PoolState) -> None:
        """Called whether or not the pane is shown."""

    def show_reading(self, pool_state: PoolState) -> None:
        """Called about once a second while the pane is shown, and when it comes into view."""
        self.pool_state = pool_state

    def show_no_reading(self) -> None:
        """The pool has never been read, and the last try failed."""

    def policy_to_try(self) -> str:
        """What what-if should start from."""
        return ""

    def text_to_copy(self) -> str:
        return str(self.subject or "")

    def go_back(self) -> bool:
        """Whether there was something here for Esc to undo."""
        return False

    def can(self, ability: Ability) -> bool:
        return self.pool_state is not None and ability in self.pool_state.pool.info.abilities

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_offered = action not in self.NEEDS or self.can(self.NEEDS[action])
        return is_offered and super().check_action(action, parameters) is not False

    def say(self, text: str) -> None:
        self.notify(escape_controls(text), markup=False, severity="warning")
