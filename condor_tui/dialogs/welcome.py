"""With no source, the choice of a pool to start."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from condor_tui.dialogs.dialog import Dialog
from condor_tui.sources import EmbeddedSource, SampleSource
from condor_tui.widgets.keys import key
from condor_tui.widgets.paint import Prose
from scheduler_core.pools import Pool


def _new_pool() -> Pool:
    from condor_tui.embedded import default_state_dir, start_detached

    start_detached(default_state_dir())
    return EmbeddedSource(default_state_dir()).open()


class Welcome(Dialog[Callable[[], Pool]]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("d,enter", "demo", "open the demo", "welcome.demo", bar="demo"),
        key("n", "new_pool", "start a pool here", "welcome.new-pool", bar="new pool"),
        key("q,escape", "close", "quit", "welcome.quit", bar="quit"),
    ]

    def __init__(self, problem: str = "") -> None:
        super().__init__("No pool is set up here")
        self._problem = problem

    def compose_body(self) -> ComposeResult:
        if self._problem:
            yield Prose([(f"✗ {self._problem}", "bad")], "")
        yield Prose(
            [("d  ", "key"), ("Try the demo", "strong")],
            [("   A throw-away pool with real jobs. It ends when you quit.", "muted")],
            "",
            [("n  ", "key"), ("Start a pool on this machine", "strong")],
            [("   It keeps running after you quit, until `condor-tui stop`.", "muted")],
            "",
            [("For HTCondor or a dump, see --condor and --snapshot in --help.", "muted")],
        )

    def action_demo(self) -> None:
        self.finish(SampleSource("demo").open)

    def action_new_pool(self) -> None:
        self.finish(_new_pool)
