"""The Textual app: the pool's life, the themes and the way out. What it shows is in console.py."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable
from functools import partial

from textual.app import App

from condor_tui import watch
from condor_tui.background import Failed
from condor_tui.console import Console
from condor_tui.dialogs.welcome import Welcome
from condor_tui.theming import load_themes
from scheduler_core.pools import Pool, PoolError, ReadOnlyPool

# Drawing waits this long for the interpreter each time that background work holds it.
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.0005
# A full collection stops the screen for as long as it takes to visit every job.
_GC_THRESHOLDS = (20_000, 20, 100)


class CondorApp(App[None]):
    TITLE = "condor-tui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012  (Textual's own type)
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012

    def __init__(
        self,
        open_pool: Callable[[], Pool] | None,
        *,
        read_only: bool = False,
        theme: str | None = None,
    ) -> None:
        self._themes = load_themes()
        chosen = self._themes.choose(theme)
        super().__init__()
        for each in self._themes.by_name.values():
            self.register_theme(each)
        self.theme = chosen
        #: Why the pool that was asked for did not open.
        self.failure: Exception | None = None
        self._open_pool = open_pool
        self._read_only = read_only
        self._watch: watch.Watch | None = None
        self.main = Console(self._read_now, list(self._themes.problems.values()))

    def get_default_screen(self) -> Console:
        return self.main

    def on_mount(self) -> None:
        if self._open_pool:
            self._start(self._open_pool)
        else:
            self.push_screen(Welcome(), self._start)

    def _start(self, open_pool: Callable[[], Pool] | None) -> None:
        if open_pool is None:
            self.exit()
            return
        self.main.header.show_opening(None)
        self._watch = watch.Watch(partial(self._opened_with, open_pool), self.post_message)

    def _opened_with(self, open_pool: Callable[[], Pool]) -> Pool:
        pool = open_pool()
        return ReadOnlyPool(pool) if self._read_only else pool

    def _read_now(self) -> None:
        if self._watch:
            self._watch.read_now()

    def close_pool(self) -> None:
        if self._watch:
            self._watch.close()

    def on_opened(self, event: watch.Opened) -> None:
        self.main.header.show_opening(event.info)

    def on_not_opened(self, event: watch.NotOpened) -> None:
        if self._open_pool is None and isinstance(event.error, PoolError):
            self.push_screen(Welcome(str(event.error)), self._start)
        else:
            self.failure = event.error
            self.exit()

    def on_read(self, event: watch.Read) -> None:
        self.main.show_reading(event.reading)

    def on_not_read(self, event: watch.NotRead) -> None:
        self.main.show_read_problem(event.problem)

    def on_failed(self, event: Failed) -> None:
        self.main.show_fault(event.error)

    def action_next_theme(self) -> None:
        names = list(self._themes.by_name)
        self.theme = names[(names.index(self.theme) + 1) % len(names)]


def run_app(open_pool: Callable[[], Pool] | None, *, read_only: bool, theme: str | None) -> int:
    """Raises PoolError, with the terminal given back, for a bad theme or a pool that won't open."""
    app = CondorApp(open_pool, read_only=read_only, theme=theme)
    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    gc.set_threshold(*_GC_THRESHOLDS)

    async def run() -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            leave = partial(app.exit, return_code=128 + number)
            asyncio.get_running_loop().add_signal_handler(number, leave)
        await app.run_async()

    try:
        asyncio.run(run())
    finally:
        app.close_pool()
        gc.freeze()  # Or leaving would wait for a big pool to be taken apart.
    if app.failure:
        raise app.failure
    return app.return_code or 0
