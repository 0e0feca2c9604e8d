"""The screen: the header, one pane at a time, and the ways between panes."""

import traceback
from collections.abc import Callable, Hashable, Sequence
from inspect import isawaitable
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import AwaitMount

from condor_tui.common.styled_text import Span
from condor_tui.previews.preview import preview_whole_pool
from condor_tui.settings.session import SessionSettings
from condor_tui.tui.actions.confirm import ActionOption, ConfirmDialog
from condor_tui.tui.actions.pool_toml_dialog import browse_policy
from condor_tui.tui.copy_and_export import AdComparison, can_export, copy, copy_part, export_list
from condor_tui.tui.data.debug_request import DebugRequest
from condor_tui.tui.data.diagnosis_cache import DiagnosisCache
from condor_tui.tui.data.examination import Examination
from condor_tui.tui.data.keymap import key_for
from condor_tui.tui.data.pool_state import PoolState, Subject
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData
from condor_tui.tui.data.trends import time_of_day
from condor_tui.tui.dialogs.dialog import TextDialog
from condor_tui.tui.dialogs.help import Help
from condor_tui.tui.dialogs.list_dialog import ListDialog
from condor_tui.tui.dialogs.palette import Palette, PaletteCommand
from condor_tui.tui.dialogs.what_if import ask_what_if
from condor_tui.tui.header.summary import banner_lines, banner_problems
from condor_tui.tui.header.time_bar import TimeBar
from condor_tui.tui.header.widget import PaneTabs, PoolHeader
from condor_tui.tui.pane_registry import PANES, TABS
from condor_tui.tui.panes import time_keys
from condor_tui.tui.panes.debugger.pane import DebuggerPane
from condor_tui.tui.panes.overview.pane import OverviewPane
from condor_tui.tui.panes.pane import Pane
from condor_tui.tui.panes.queue.pane import QueuePane, job_chooser
from condor_tui.tui.panes.slots.pane import SlotsPane
from condor_tui.tui.runtime.forecasts import Forecasts
from condor_tui.tui.runtime.pool_reader import Identity
from condor_tui.tui.runtime.recording_watcher import RecordedSoFar
from condor_tui.tui.runtime.rewinder import Rewinder
from condor_tui.tui.runtime.tasks import LatestTask
from condor_tui.tui.widgets.key_bar import KeyBar, key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.model import Ability, Job, JobId
from scheduler_core.model.actions import RescheduleJobs
from scheduler_core.pools import PolicyText

SomePane = TypeVar("SomePane", bound=Pane)
_SECONDS_FOR_FIRST_ROWS = 0.3
_NEEDS = {"reschedule": Ability.RESCHEDULE, "edit_policy": Ability.POLICY}
_LIVE_ONLY = {entry.title for entry in PANES if entry.needs_live_pool}
_NOT_IN_THE_PAST = {"pause", *_NEEDS, *(f"show_pane({title!r})" for title in _LIVE_ONLY)}


class MainScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDINGS = key_list(
        *[entry.binding for entry in TABS.values()],
        key(
            "escape", "back", "clear the filter, then the marks; or go back", "app.back", bar="back"
        ),
        key("W", "what_if", "what if: try a policy now, or in a replay", "app.what-if"),
        key("E", "edit_policy", "edit pool.toml, after a what-if", "app.policy"),
        *[entry.binding for entry in PANES if entry.key and not entry.has_tab],
        key("R", "reschedule", "reschedule: ask for matchmaking now", "app.reschedule"),
        key("exclamation_mark", "warnings", "warnings: read them in full", "app.warnings"),
        key("y", "copy", "copy the ids, the value or the selected text", "app.copy"),
        key("Y", "copy_part", "copy a cell, the row or the whole ad", "app.copy-part"),
        key("equals_sign", "compare", "compare two jobs or slots", "app.compare"),
        key("X", "export", "export the list as CSV or JSON", "app.export"),
        key("Z", "pause", "pause the refresh, or resume it", "app.pause"),
        *time_keys.ALL,
        key("P", "app.pools", "pools: switch to another, or save this one", "app.pools"),
        key("ctrl+l", "app.redraw", "draw the screen again", "app.redraw"),
        key("T", "app.next_theme", "the next theme", "app.theme"),
        key("colon", "app.palette", "commands: find one by typing", "app.palette", bar="menu"),
        key("question_mark", "help", "help: the keys that work here", "app.help", bar="help"),
        key("q", "app.quit", "quit", "app.quit", bar="quit"),
        key("ctrl+c", "app.quit", "quit, even while typing", "app.interrupt"),
    )

    def __init__(
        self, read_now: Callable[[], object], warnings: Sequence[str], session: SessionSettings
    ) -> None:
        super().__init__()
        self.session = session
        self.diagnosis_cache = DiagnosisCache()
        self.forecasts = Forecasts(self, self._show_forecast)
        self.read_task = LatestTask(self)
        self.rewinder = Rewinder(self, self._catch_up)
        self.header = PoolHeader(self.rewinder)
        #: What is shown, which may be a moment of the recording.
        self.pool_state: PoolState | None = None
        self.panes = [entry.kind(self, entry.title) for entry in PANES]
        self.pane = self.panes[0]
        self._read_now = read_now
        self._warnings = list(warnings)
        self._read_problem = ""
        self._last_policy = ""
        self._identity = Identity(self, self._show_identity)
        self._comparison = AdComparison()
        self._is_choosing = False
        #: The panes that Esc leads back to, the latest last.
        self._back_stack: list[Pane] = []
        self._tabs = PaneTabs({title: str(entry.binding.id) for title, entry in TABS.items()})
        self._time_bar = TimeBar(self.rewinder)
        self._banner = PlainText(id="banner")
        self._key_bar = KeyBar()
        self._mounting: AwaitMount | None = None

    def compose(self) -> ComposeResult:
        yield from (self.header, self._time_bar, self._tabs, self._banner, self.pane, self._key_bar)

    async def mount_other_panes(self) -> None:
        """Mount the hidden panes: after the first rows are painted, or at the first key."""
        if self.is_mounted and self._mounting is None:
            self._mounting = self.mount_all(self.panes[1:], before=self._key_bar)
            await self._mounting
            self._tell_panes()
        elif self._mounting and not all(pane.is_mounted for pane in self.panes):
            await self._mounting

    def _tell_panes(self) -> None:
        for pane in self.panes:
            if self.pool_state and pane.is_mounted:
                pane.notice_state(self.pool_state)
            elif self._read_problem and pane.is_mounted:
                pane.show_unreadable()

    def on_mount(self) -> None:
        self._switch_to(self.pane)
        self._show_banner()

    def on_unmount(self) -> None:
        self.forecasts.close()

    def find(self, kind: type[SomePane]) -> SomePane:
        return next(pane for pane in self.panes if isinstance(pane, kind))

    def _titled(self, title: str) -> Pane:
        return next(pane for pane in self.panes if pane.title == title)

    def show_state(self, pool_state: PoolState) -> None:
        """Take the newest state of the pool, and show it unless another is chosen."""
        self.rewinder.newest, self._read_problem = pool_state, ""
        self._identity.check_if_due(pool_state.pool)
        self._catch_up()

    def show_recorded(self, recorded: RecordedSoFar) -> None:
        had_moments, self.rewinder.recorded = bool(self.rewinder.moments), recorded
        self.rewinder.load_chosen()
        if not (had_moments and recorded.moments):
            self.refresh_bindings()
        move, self.rewinder.early_move = self.rewinder.early_move, ""
        if move:
            self.app.clear_notifications()
            if not self._lacks_a_past():
                self.call_later(self.action_rewind, move)
        if self.pool_state and isinstance(self.pane, OverviewPane):
            self.pane.dashboard.lay_out()
        self._show_banner()

    def _catch_up(self) -> None:
        wanted, shown = self.rewinder.pool_state, self.pool_state
        if self.rewinder.time:
            self.header.is_paused = False
            self._time_bar.refresh()
        if wanted is None or wanted is shown or (shown and self._is_choosing):
            return
        if shown is None or wanted.pool is shown.pool:
            if not self.header.is_paused:
                self._show(wanted)
        elif self.is_active:  # A dialog is about the moment at which it was opened.
            self.diagnosis_cache = DiagnosisCache()
            self.read_task.cancel()
            self._comparison.forget()
            for pane in self.panes:
                pane.change_moment(wanted)
            self._show(wanted)

    def on_screen_resume(self) -> None:
        self._catch_up()

    def _show(self, pool_state: PoolState) -> None:
        before, self.pool_state = self.pool_state, pool_state
        self.forecasts.follow(pool_state, self.rewinder.recorded.recording)
        self._time_bar.display = pool_state.is_past
        self.header.show_state(pool_state)
        self.pane.show_state(pool_state)
        self._tell_panes()
        self._show_banner()
        if before is None or before.is_past != pool_state.is_past:
            self.refresh_bindings()
        if self._mounting is None and (pool_state.snapshot.jobs or not pool_state.is_loading):
            self.set_timer(_SECONDS_FOR_FIRST_ROWS, self.mount_other_panes)

    def _show_forecast(self) -> None:
        for pane in self.panes:
            if pane.pool_state:
                pane.notice_forecast()

    def _show_identity(self) -> None:
        self.header.user = self._identity.user
        self._show_banner()

    def show_read_problem(self, problem: str) -> None:
        self._read_problem = problem
        if self.pool_state is None:
            self._tell_panes()
        self._show_banner()

    def show_fault(self, error: Exception) -> None:
        report = "internal error: " + "".join(traceback.format_exception(error)[::-1])
        if report not in self._warnings:
            self._warnings.append(report)
            self._show_banner()

    def _problems(self) -> list[Span]:
        warnings = list(filter(None, (*self._warnings, self.rewinder.recorded.problem)))
        if self.pool_state and self.pool_state.is_past:
            return banner_problems(self.pool_state, "", "", warnings)
        return banner_problems(
            self.pool_state, self._read_problem, self._identity.problem, warnings
        )

    def _show_banner(self) -> None:
        is_retried = self.pool_state is not None and self.pool_state.pool.info.is_live
        width = self.app.size.width - self._banner.gutter.width
        self._banner.show_or_hide(banner_lines(self._problems(), width, is_retried=is_retried))

    async def offer_commands(self, commands: Sequence[PaletteCommand]) -> None:
        """Open the palette. The refresh pauses, so that the selected job cannot change."""

        async def then(command: PaletteCommand | None) -> None:
            if command and isawaitable(running := command.run()):
                await running
            self._is_choosing = False
            if self.is_attached:
                self._catch_up()

        self._is_choosing = True
        await self.app.push_screen(Palette(commands), then)

    def _switch_to(self, pane: Pane) -> None:
        self.pane = pane
        for each in self.panes:
            each.display = each is pane
        self.set_focus(pane.first_focus, scroll_visible=False)
        if self.pool_state:
            pane.show_state(self.pool_state)
        self.on_pane_changed()

    def _go_on_to(self, pane: SomePane) -> SomePane:
        """Show the pane, so that Esc leads back to the present one."""
        path = [*self._back_stack, self.pane]
        self._back_stack = path[: path.index(pane)] if pane in path else path
        self._switch_to(pane)
        return pane

    def on_pane_changed(self) -> None:
        self._key_bar.left_out = () if self._back_stack else ("app.back",)
        path = (self.pane, *reversed(self._back_stack), self.panes[0])
        self._tabs.show(next(each.title for each in path if each.title in TABS), self.pane.caption)

    def open_page(self, subject: Subject) -> None:
        self.show_page("Job or slot", subject)

    def show_page(self, title: str, subject: object) -> None:
        page = self._titled(title)
        page.open(subject)
        self._go_on_to(page)

    def debug(self, request: DebugRequest) -> None:
        self._go_on_to(self.find(DebuggerPane)).open(request)

    def show_slot(self, name: str) -> None:
        self._go_on_to(self.find(SlotsPane)).show_slot(name)

    def show_jobs(self, filter_text: str, first: Hashable | None = None) -> None:
        self._go_on_to(self.find(QueuePane)).show_jobs(filter_text, first)

    def show_rows(
        self, title: str, filter_text: str = "", row_id: Hashable | None = None, sort_by: str = ""
    ) -> None:
        """Go on to a list. `sort_by` is a column's title, and puts the largest first."""
        view = self._go_on_to(self._titled(title)).view
        assert view
        if sort_by:
            view.order = SortOrder(sort_by, is_descending=True)
        view.table.show(TableData(empty="Reading…"), afresh=True)
        view.set_filter_text(filter_text)
        view.go_to(row_id)

    def show_examination(self, examination: Examination) -> None:
        self.header.show_problem_count(examination.problem_count, examination.alarm)
        self.find(OverviewPane).show_examination(examination)

    def job_chooser(self, start_at: JobId | None) -> ListDialog:
        assert self.pool_state
        return job_chooser(self.pool_state, start_at)

    def finished_job(self, subject: Subject | None) -> Job | None:
        """The whole ad of a job that has left the queue, from whichever pane has read it."""
        queued = self.pool_state.snapshot.job_by_id if self.pool_state else {}
        if not isinstance(subject, JobId) or subject in queued:
            return None
        return next(filter(None, (pane.finished_job(subject) for pane in self.panes)), None)

    async def propose(
        self, options: Sequence[ActionOption], then: Callable[[], object] | None = None
    ) -> None:
        def on_close(has_acted: bool | None) -> None:
            if has_acted:
                self.header.is_paused = False
                self._catch_up()
                self._read_now()
                self.diagnosis_cache.forget()
                self.forecasts.notice_change()
                for pane in self.panes:
                    pane.notice_change()
                if then:
                    then()

        if self.pool_state and not self._refuses_in_the_past():
            await self.app.push_screen(ConfirmDialog(self.pool_state.pool.info, options), on_close)

    def refuses(self, action: str, owner: object) -> bool:
        """Whether a key's action needs the present, or a past, that it lacks. If so, say that."""
        if action.startswith("rewind(") and self.pool_state and self._lacks_a_past():
            return True
        name = action.removeprefix("screen.")
        is_own = (owner is self or name != action) and name in _NOT_IN_THE_PAST
        is_the_panes = owner is self.pane and self.pane.needs_live_pool(action)
        return (is_own or is_the_panes) and self._refuses_in_the_past()

    def _lacks_a_past(self) -> bool:
        """If so, say that."""
        if self.rewinder.moments or self.rewinder.recorded.wait:
            return False
        off = ", and the settings turn recording off" * (not self.session.may_record)
        self.pane.warn(f"There is no recording of this pool to rewind{off}.")
        return True

    def _refuses_in_the_past(self) -> bool:
        moment = self.rewinder.time or (self.pool_state and self.pool_state.pool.info.as_of)
        if moment:
            back = f" {key_for('time.now')} returns to now." * self.rewinder.has_present
            shown = time_of_day(moment, self.rewinder.now)
            self.pane.warn(f"That does not work in the past: this is the pool as of {shown}.{back}")
        return bool(moment)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "rewind":
            return time_keys.is_offered(str(parameters[0]), self.rewinder, self.pane.subject)
        if action == "export":
            return can_export(self.pane)
        if action == "compare":
            return self.pane.subject is not None
        if action == "pause" or (action == "show_pane" and parameters[0] in _LIVE_ONLY):
            return self.pool_state is not None and self.pool_state.pool.info.is_live
        return action not in _NEEDS or self.pane.can(_NEEDS[action])

    def action_show_pane(self, title: str) -> None:
        pane = self._titled(title)
        if title not in TABS:
            self._go_on_to(pane)
            return
        subject = next(filter(None, (each.subject for each in (self.pane, *self.panes))), None)
        self._back_stack = []
        self._switch_to(pane)
        if isinstance(pane, DebuggerPane) and pane.request == DebugRequest() and subject:
            pane.open(DebugRequest.about(subject))

    def action_back(self) -> None:
        if not self.pane.go_back() and self._back_stack:
            self._switch_to(self._back_stack.pop())

    async def action_reschedule(self) -> None:
        if pool_state := self.pool_state:
            option = ActionOption(lambda _: preview_whole_pool(pool_state.pool, RescheduleJobs()))
            await self.propose([option])

    def action_edit_policy(self) -> None:
        def browse(policy: PolicyText) -> None:
            if self.pool_state and self.is_active:
                browse_policy(self.pool_state.pool, policy, self.propose)

        if self.pool_state:
            self.read_task.run(self.pool_state.pool.read_policy, browse, self.pane.warn)

    async def action_what_if(self) -> None:
        def then(typed: str, row: Row[Any] | None) -> None:
            self._last_policy = typed
            if row and isinstance(row.id, JobId):
                self.open_page(row.id)

        if self.pool_state:
            text = self.pane.policy_to_try() or self._last_policy
            await ask_what_if(self.pool_state, self.forecasts.look_ahead, text, then)

    def action_copy(self) -> None:
        if text := self.get_selected_text() or self.pane.text_to_copy():
            copy(self.pane, text)
        else:
            self.pane.warn(f"There is no id here. {key_for('app.copy-part')} copies a cell.")

    async def action_copy_part(self) -> None:
        await copy_part(self.pane)

    def action_compare(self) -> None:
        self._comparison.choose(self.pane)

    async def action_export(self) -> None:
        await export_list(self.pane)

    async def action_rewind(self, move: str) -> None:
        if self.rewinder.recorded.wait and move != "go":
            self.rewinder.early_move = move
            self.notify("Waiting for the recording…")
        else:
            await time_keys.press(move, self.rewinder, self.pane.subject)

    def action_pause(self) -> None:
        self.header.is_paused = not self.header.is_paused
        self._catch_up()

    async def action_help(self) -> None:
        keys = self.active_bindings.values()
        await self.app.push_screen(Help(keys, self.pane.title, self.size.width))

    async def action_warnings(self) -> None:
        lines = [[(line, role)] for text, role in self._problems() for line in text.split("\n")]
        await self.app.push_screen(TextDialog("Warnings", lines or ["There are none."]))
