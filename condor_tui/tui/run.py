"""Running the app as a process: signals, and leaving nothing behind."""

import asyncio
import os
import signal
import threading
from functools import partial

from condor_tui.tui.app import CondorApp
from condor_tui.tui.dialogs.pools import Opening
from condor_tui.tui.runtime.console_tuning import tune_for_console
from condor_tui.tui.runtime.key_priority import key_priority_loop

_SECONDS_TO_LEAVE = 5


def _leave(app: CondorApp, loop: asyncio.AbstractEventLoop, number: int, _frame: object) -> None:
    """With its terminal gone, Textual can block for ever on a write, so leaving has a deadline."""

    def give_up() -> None:
        try:
            app.close_pool()
        finally:
            os._exit(128 + number)

    deadline = threading.Timer(_SECONDS_TO_LEAVE, give_up)
    deadline.daemon = True
    deadline.start()
    if not loop.is_closed():
        loop.call_soon_threadsafe(partial(app.exit, return_code=128 + number))


def run_app(
    opening: Opening | None,
    *,
    read_only: bool,
    theme: str | None,
    syslog: bool = False,
    as_of: str | None = None,
) -> int:
    """Raises PoolError, with the terminal given back, for a bad theme or a pool that won't open."""
    app = CondorApp(opening, read_only=read_only, theme=theme, syslog=syslog, as_of=as_of)
    tune_for_console()

    async def run() -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, partial(_leave, app, asyncio.get_running_loop()))
        await app.run_async()

    try:
        with asyncio.Runner(loop_factory=key_priority_loop) as runner:
            runner.run(run())
    finally:
        app.close_pool()
    if app.failure:
        raise app.failure
    return app.return_code or 0
