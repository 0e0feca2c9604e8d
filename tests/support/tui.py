"""Driving the real app with real keys, and reading its screen as text."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager

import pytest
from textual._xterm_parser import XTermParser
from textual.events import Key

from condor_tui.settings.model import Profile
from condor_tui.tui.app import CondorApp
from condor_tui.tui.pane_registry import TABS
from condor_tui.tui.runtime.tasks import LatestTask
from scheduler_core.pools import DumpPool
from tests.support.paths import DATA

SMALL = (80, 24)


def _named(key):
    return Key(key, {"space": " ", "enter": "\r", "tab": "\t"}.get(key))


def _displayed(widget):
    return [widget, *(each for child in widget.displayed_children for each in _displayed(child))]


def _is_a_task_running():
    return any(LatestTask._serve.__name__ in each.name for each in threading.enumerate())


class Terminal:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app
        # One parser for all keys, as in a real terminal: a cache of Textual's keeps each alive.
        self._parser = XTermParser()

    @property
    def lines(self):
        """Under a dialog, only the dialog's own."""
        screen = self.app.screen
        lines = [strip.text for strip in screen._compositor.render_strips()]
        if frame := getattr(screen, "frame", None):
            box = frame.region
            return [line[box.x : box.right] for line in lines[box.y : box.bottom]]
        return lines

    @property
    def text(self):
        """With runs of spaces as one."""
        return "\n".join(" ".join(line.split()) for line in self.lines)

    @property
    def cursor(self):
        return next(
            (line[line.index("▌") :] for line in self.text.split("\n") if "▌" in line[:3]), ""
        )

    async def press(self, *keys):
        for key in keys:
            await self._send(self._parser.feed(key) if len(key) == 1 else [_named(key)])

    async def type(self, text):
        """All at once, as a slow link delivers it."""
        await self._send(XTermParser().feed(text))

    async def click(self, text, times=1):
        await self.sees(text)
        lines = [strip.text for strip in self.app.screen._compositor.render_strips()]
        y = next(y for y, line in enumerate(lines) if text in line)
        await self.click_at(lines[y].index(text), y, times)

    async def click_at(self, x, y, times=1):
        self.app.CLICK_CHAIN_TIME_THRESHOLD = 90 if times > 1 else -1
        # Pilot.click goes round the app, which is what mounts the other panes before any input.
        await self.type(f"\x1b[<0;{x + 1};{y + 1}M\x1b[<0;{x + 1};{y + 1}m" * times)

    async def _send(self, keys):
        # Pilot.press waits for an idle CPU after each key, which a loaded machine never has.
        for key in keys:
            self.app.post_message(key)
        await self._drain([self.app])
        if not self.app.is_running:
            return
        # Rows are made off the loop. The wait is short, since a test may hold work up on purpose.
        deadline = time.monotonic() + 0.05
        while _is_a_task_running() and time.monotonic() < deadline:
            await asyncio.sleep(0.002)
        await self._drain(_displayed(self.app.screen))
        # The widgets have now asked the screen for a new layout.
        await self._drain([self.app, self.app.screen])
        self.app.screen._on_timer_update()

    async def _drain(self, nodes):
        """Wait for the nodes' queued messages. Pilot.pause would also visit every hidden pane."""
        waiting = set(nodes)
        for node in nodes:
            if not node.call_later(lambda done: waiting.remove(done), node):
                waiting.remove(node)
        while any(node.is_running for node in waiting):
            await asyncio.sleep(0)

    async def until(self, condition, what, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            has_failed = not self.app.is_running or "internal error" in self.text
            if has_failed or time.monotonic() > deadline:
                faults = "\n".join(self.app.main._warnings)
                pytest.fail(f"gave up waiting for {what}:\n" + "\n".join([*self.lines, faults]))
            await asyncio.sleep(0.02)

    async def sees(self, *texts, without=()):
        def is_shown():
            screen = self.text
            return all(text in screen for text in texts) and not any(t in screen for t in without)

        await self.until(is_shown, f"{texts} without {without}")

    async def show_pane(self, title):
        await self.press(TABS[title].key)

    async def is_on(self, text):
        await self.until(lambda: text in self.cursor, f"the cursor on {text!r}")

    async def go_to(self, text):
        """Move down from the top to the row that has `text`."""
        await self.sees(text)
        await self.press("home")
        for _ in range(100):
            if text in self.cursor:
                return
            await self.press("down")
        pytest.fail(f"no row has {text!r}:\n" + "\n".join(self.lines))


@asynccontextmanager
async def running(pool, size=(120, 36), pane="Queue", **options):
    """`pool` is a Pool, a Profile, a folder under tests/data, or None for no source.

    The test begins on `pane`; with None, no key has been pressed.
    """
    source = DumpPool(DATA / pool) if isinstance(pool, str) else pool
    opening = source if isinstance(source, Profile | None) else lambda: source
    app = CondorApp(opening, **options)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            terminal = Terminal(pilot)
            if source:
                await terminal.until(lambda: app.main.pool_state, "the first snapshot")
                if pane:
                    await terminal.show_pane(pane)
            yield terminal
            assert "internal error" not in "".join(app.main._warnings)
    finally:
        app.close_pool()
