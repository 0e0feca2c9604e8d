"""The Textual app: which pool is open, and the themes. The screen is main_screen.py."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual import events
from textual.actions import ActionParseResult
from textual.dom import DOMNode

from condor_tui.settings.file import in_the_file
from condor_tui.settings.model import Profile
from condor_tui.settings.session import SessionSettings
from condor_tui.settings.source_spec import RecordingSource, SshSource, command_line
from condor_tui.sources.open import open_pool
from condor_tui.sources.recordings import recording_folder
from condor_tui.tui.data.keymap import use_keys
from condor_tui.tui.data.table.table_data import Row
from condor_tui.tui.dialogs.palette import PaletteCommand, bound_commands
from condor_tui.tui.dialogs.pools import Opening, SwitchPoolDialog, Welcome
from condor_tui.tui.dialogs.ssh_login import LoginPrompter
from condor_tui.tui.main_screen import MainScreen
from condor_tui.tui.runtime.pool_reader import PoolReader, ReaderCallbacks
from condor_tui.tui.runtime.recording_watcher import RecordingWatcher
from condor_tui.tui.runtime.tasks import Failed, LatestTask, on_loop
from condor_tui.tui.runtime.terminal_app import TerminalApp
from condor_tui.tui.settings_check import checked_keys, preference_problems, rebindable, theme_key
from condor_tui.tui.themes import load_themes
from condor_tui.tui.widgets.editor import finish_typing
from condor_tui.tui.widgets.key_bar import key_name
from scheduler_core.pools import BadRequest, Pool, PoolError, PoolInfo, ReadOnlyPool, Unreachable


class CondorApp(TerminalApp):
    TITLE = "condor-tui"
    # Textual's own types for these settings are lists.
    CSS_PATH = ["app.tcss", *sorted(Path(__file__).parent.glob("panes/*/*.tcss"))]  # noqa: RUF012
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012

    def __init__(
        self,
        opening: Opening | None,
        *,
        read_only: bool = False,
        theme: str | None = None,
        syslog: bool = False,
        as_of: str | None = None,
    ) -> None:
        """The options, but for `as_of`, hold for every pool, whatever its profile says."""
        self._themes = load_themes()
        self._fixed_theme = theme and self._themes.choose(theme)
        super().__init__()
        for each in self._themes.by_name.values():
            self.register_theme(each)
        self.theme = self._themes.choose(theme)
        #: Why the pool that was asked for did not open.
        self.failure: Exception | None = None
        self._first, self._read_only, self._syslog = opening, read_only, syslog
        self._as_of = as_of
        self._session = SessionSettings()
        self._key_problems = self._use_keys()
        self._reader: PoolReader | None = None
        self._prompter = LoginPrompter(self)
        self._closers: list[threading.Thread] = []
        self._is_first_pool, self._has_opened_one = True, False
        self.main = self._new_screen(opening)

    @property
    def shows_recording(self) -> bool:
        return self.main.pane.is_past

    def _use_keys(self) -> list[tuple[str, str]]:
        """Apply the settings' keys, and return the problems. A refused action keeps its key."""
        keys, problems = checked_keys(self._session.settings.keys)
        use_keys({name: key_name(each[0]) for name, each in keys.items()})
        self._rebound = {name: ",".join(each) for name, each in keys.items()}
        return [(f"keys.{name}", problem) for name, problem in problems.items()]

    def _new_screen(self, opening: Opening | None) -> MainScreen:
        self._session.use(opening if isinstance(opening, Profile) else None)
        problems = [*self._key_problems, *preference_problems(self._session)]
        try:
            self.theme = self._themes.choose(self._fixed_theme or self._session.preferences.theme)
        except BadRequest as error:
            problems.append((theme_key(self._session), str(error)))
        warnings = [*self._themes.problems.values(), self._session.problem]
        warnings += [in_the_file(key, problem) for key, problem in problems]
        screen = MainScreen(self._read_now, list(filter(None, warnings)), self._session)
        screen.header.is_production = self._session.is_production
        return screen

    async def on_mount(self) -> None:
        mounting = self.push_screen(self.main)
        self.set_keymap(self._rebound)
        # The pool is read while the screen is built. Its messages wait until this handler ends.
        if self._first:
            self._start(self._first, self._as_of)
        await mounting
        if not self._first:
            self._welcome()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown) and not event.is_forwarded:
            await self.main.mount_other_panes()
            if not getattr(event, "is_printable", False):
                await finish_typing(self.focused)
        await super().on_event(event)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """Every key comes through here, even one that is not offered now."""
        if isinstance(action, str) and self.main.refuses(action, default_namespace):
            return True
        return await super().run_action(action, default_namespace, namespaces)

    def _welcome(self, problem: str = "") -> None:
        async def then(opening: Opening | None) -> None:
            if opening:
                await self.switch_pool(opening)
            else:
                self.exit()

        self.push_screen(Welcome(self._session, problem, read_only=self._read_only), then)

    def action_pools(self, problem: str = "") -> None:
        async def then(row: Row[Any] | None) -> None:
            self.main.header.is_production = self._session.is_production
            if row:
                await self.switch_pool(row.item)

        pools = SwitchPoolDialog(self._session, read_only=self._read_only, problem=problem)
        self.push_screen(pools, then)

    async def switch_pool(self, opening: Opening) -> None:
        """Open the pool on a new screen, so that no mark, filter or answer carries over."""
        self._leave_pool()
        self._is_first_pool = False
        old, self.main = self.main, self._new_screen(opening)
        while self.screen is not old:
            await self.pop_screen()
        await self.switch_screen(self.main)
        self._start(opening)

    def _start(self, opening: Opening, as_of: str | None = None) -> None:
        screen, self._prompter = self.main, LoginPrompter(self)
        screen.header.show_opening(None)

        def posted(show: Callable[[Any], None]) -> Callable[[Any], None]:
            """Call `show` on the loop, unless the user has switched to another pool by then."""
            return lambda value: on_loop(self, lambda: show(value) if screen is self.main else None)

        def watch(pool: Pool) -> RecordingWatcher:
            source = opening.source if isinstance(opening, Profile) else None
            tell = posted(screen.show_recorded)
            watcher = RecordingWatcher(pool, source, tell, may_record=may_record)
            if as_of is not None:
                posted(screen.rewinder.go_to)(watcher.moment_at(as_of))
            watcher.start()
            return watcher

        may_record = self._session.may_record
        callbacks = ReaderCallbacks(
            opened=posted(self._opened),
            not_opened=posted(self._not_opened),
            progress=posted(screen.header.show_progress),
            read=posted(screen.show_state),
            read_failed=posted(screen.show_read_problem),
            internal_error=posted(screen.show_fault),
            watch=watch,
            extra_parts=lambda: screen.pane.EXTRA_PARTS,
        )
        self._reader = PoolReader(
            partial(self._open, opening, self._prompter, as_of),
            callbacks,
            # Do not wait for an SSH login at exit: it may take long, and leaves nothing behind.
            finish_opening=not isinstance(getattr(opening, "source", None), SshSource),
        )

    def _open(self, opening: Opening, ask: LoginPrompter, as_of: str | None) -> Pool:
        if not isinstance(opening, Profile):
            return ReadOnlyPool(opening()) if self._read_only else opening()
        read_only, syslog = self._read_only or opening.read_only, self._syslog or opening.syslog
        try:
            return open_pool(opening.source, read_only=read_only, ask=ask, syslog=syslog)
        except Unreachable:
            if as_of is None or (folder := recording_folder(opening.source)) is None:
                raise
            return open_pool(RecordingSource(folder), read_only=True)

    def _read_now(self) -> None:
        if self._reader:
            self._reader.read_now()

    def _leave_pool(self) -> None:
        self._prompter.close()
        if self._reader:
            self._closers.append(threading.Thread(target=self._reader.close))
            self._closers[-1].start()
        self._reader = None

    def close_pool(self) -> None:
        self._leave_pool()
        for closer in self._closers:
            closer.join()

    def _opened(self, info: PoolInfo) -> None:
        self._has_opened_one = True
        self.main.header.show_opening(info)

    def _not_opened(self, error: Exception) -> None:
        if self._is_first_pool or not isinstance(error, PoolError):
            self.failure = error
            self.exit()
            return
        self.main.header.show_closed()
        self.main.show_read_problem(str(error))
        if self._has_opened_one:
            self.action_pools(str(error))
        else:
            self._welcome(str(error))

    def on_failed(self, event: Failed) -> None:
        self.main.show_fault(event.error)

    def action_next_theme(self) -> None:
        names = list(self._themes.by_name)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]

    def _keep_theme(self, name: str) -> None:
        self.theme = name
        LatestTask(self).run(
            lambda: self._session.prefer(lambda old: replace(old, theme=name)),
            lambda _: self.main.pane.tell(f"Theme {name}, for {self._session.owner}"),
            self.main.pane.warn,
        )

    async def action_palette(self) -> None:
        commands = bound_commands(self.main.active_bindings.values(), rebindable())
        for name in self._themes.by_name:
            commands.append(PaletteCommand(f"theme: {name}", partial(self._keep_theme, name)))
        for pool in self._session.known_pools:
            words = [pool.name or command_line(pool.options), *self._session.settings.marks(pool)]
            if not self._session.is_open(pool):
                switch = partial(self.switch_pool, pool)
                commands.append(PaletteCommand(f"pool: {', '.join(words)}", switch))
        await self.main.offer_commands(commands)
