"""The choice of a pool to start, for a user who named no source."""

from collections.abc import Callable

from condor_tui.common.paths import default_state_dir
from condor_tui.settings.model import Profile
from condor_tui.settings.session import SessionSettings
from condor_tui.settings.source_spec import EmbeddedSource, SampleSource
from condor_tui.sources.open import open_pool
from condor_tui.tui.dialogs.dialog import Dialog
from condor_tui.tui.dialogs.pools.switch import SwitchPoolDialog, ssh_prompt
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.pools import Pool

Opening = Profile | Callable[[], Pool]


def _new_pool() -> Pool:
    from condor_tui.sources.local_daemon import start_detached

    start_detached(default_state_dir())
    return open_pool(EmbeddedSource(default_state_dir()), read_only=False)


class Welcome(Dialog[Opening]):
    BINDINGS = key_list(
        key("d,enter", "demo", "open the demo", "welcome.demo", bar="demo"),
        key("n", "new_pool", "start a pool here", "welcome.new-pool", bar="new pool"),
        key("s", "ssh", "connect to a head node", "welcome.ssh", bar="SSH"),
        key("p,P", "profiles", "open a profile", "welcome.profiles", bar="profiles"),
        key("q,escape", "close", "quit", "welcome.quit", bar="quit"),
    )

    def __init__(self, session: SessionSettings, problem: str, *, read_only: bool) -> None:
        super().__init__("No pool is set up here")
        self._session, self._read_only = session, read_only
        choices = PlainText(
            [("d  ", "key"), ("Try the demo", "strong")],
            [("   A throw-away pool with real jobs. It ends when you quit.", "muted")],
            "",
            [("n  ", "key"), ("Start a pool on this machine", "strong")],
            [("   It keeps running after you quit, until `condor-tui stop`.", "muted")],
            "",
            [("s  ", "key"), ("Connect to a head node by SSH", "strong")],
            [("   It needs HTCondor, and nothing of ours.", "muted")],
            "",
            [("For HTCondor or a dump, see --condor and --snapshot in --help.", "muted")],
        )
        self.body = [PlainText([(f"✗ {problem}", "bad")], ""), choices] if problem else [choices]

    def action_demo(self) -> None:
        self.finish(Profile.unsaved(SampleSource("demo")))

    def action_ssh(self) -> None:
        ssh_prompt().open(self.finish)

    def action_profiles(self) -> None:
        pools = SwitchPoolDialog(self._session, read_only=self._read_only)
        pools.open(lambda row: self.finish(row.item))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "profiles" or bool(self._session.settings.profiles)

    def action_new_pool(self) -> None:
        self.finish(_new_pool)
