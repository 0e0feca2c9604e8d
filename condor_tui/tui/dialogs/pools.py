"""Choosing a pool: on the welcome screen, or from the profiles, where one can also be saved."""

from collections.abc import Callable
from dataclasses import replace

from condor_tui.columns.column import Column
from condor_tui.common.paths import default_state_dir
from condor_tui.common.styled_text import Line, joined
from condor_tui.settings.model import Profile, Settings
from condor_tui.settings.session import SessionSettings
from condor_tui.settings.source_spec import EmbeddedSource, SampleSource, SshSource, command_line
from condor_tui.sources.open import default_source, open_pool
from condor_tui.tui.data.table.table_data import Row, TableData, TableRequest
from condor_tui.tui.dialogs.dialog import Dialog, Prompt
from condor_tui.tui.dialogs.list_dialog import SavedList
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import PlainText
from scheduler_core.pools import Pool
from scheduler_core.transport.ssh.config import BadSshConfig, Destination

_MARK_ROLES = {"PRODUCTION": "bad", "read-only": "warning"}
Opening = Profile | Callable[[], Pool]


def ssh_prompt() -> Prompt[Profile]:
    def read(text: str) -> Profile:
        try:
            Destination.parse(text)
        except BadSshConfig as error:
            raise ValueError(str(error)) from None
        return Profile.unsaved(SshSource(text.strip()))

    hint = "[USER@]HOST[:PORT], or an alias from ~/.ssh/config. It needs only HTCondor."
    return Prompt("Connect to a head node", hint, read, is_expression=False)


class SwitchPoolDialog(SavedList):
    """The list of pools, which answers with a row whose item is the Profile to open."""

    BINDINGS = key_list(
        key("enter", "choose", "open this pool", "browse.choose", bar="open"),
        key("n", "ssh", "connect to a head node", "pools.ssh", bar="SSH"),
        key("w", "save", "save the pool in use as a profile", "pools.save", bar="save"),
        key("p", "production", "mark as production, or not", "pools.production", bar="production"),
        key("d", "default", "open it when no pool is named", "pools.default", bar="default"),
    )

    def __init__(self, session: SessionSettings, *, read_only: bool, problem: str = "") -> None:
        lines: list[Line] = [[(f"✗ {problem}", "bad")], ""] if problem else []
        start_at = session.profile and _id(session.profile)
        super().__init__("Pools", self._table_data, *lines, start_at=start_at)
        self._session, self._read_only = session, read_only
        self._built_in: list[Profile] | None = None

    def _table_data(self, request: TableRequest) -> TableData:
        session = self._session
        if self._built_in is None:
            session.reload()
            sources = filter(None, (default_source(), SampleSource("demo")))
            self._built_in = list(map(Profile.unsaved, sources))
        every = [*session.known_pools, *self._built_in]
        rows = list({_id(each): Row(_id(each), each) for each in every}.values())
        columns = [
            Column("PROFILE", lambda each, _: each.name or [("not saved", "muted")]),
            Column("MARKS", lambda each, _: self._marks(each), 44),
            Column("SOURCE", lambda each, _: command_line(each.options), 100, 16),
        ]
        kept = request.filter.keep(rows, lambda r: f"{r.id} {command_line(r.item.options)}".lower())
        empty = "No pool has that text. Esc clears the search."
        return TableData(columns, kept, empty=empty, caption=[(session.problem, "bad")])

    def _marks(self, profile: Profile) -> Line:
        is_current = self._session.profile and _id(self._session.profile) == _id(profile)
        marks = [*["in use"] * bool(is_current), *self._session.settings.marks(profile)]
        return joined([[(mark, _MARK_ROLES.get(mark, "accent"))] for mark in marks], " ")

    def action_ssh(self) -> None:
        ssh_prompt().open(lambda profile: self.finish(Row(_id(profile), profile)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "save" or self._session.profile is not None

    def action_save(self) -> None:
        hint = "Its name. The profile keeps the source, the theme, and whether it is read-only."
        theme = self.app.theme
        self.ask("Save the pool in use", hint, lambda n: self._save(n, theme), self._session.name)

    def _save(self, name: str, theme: str) -> None:
        session, profile = self._session, self._session.profile
        assert profile

        def saving(settings: Settings) -> Settings:
            if name.lower() in settings.profiles and name.lower() != profile.name.lower():
                raise ValueError(f"there is a profile {name!r} already")
            latest = settings.profiles.get(profile.name.lower(), profile)
            preferences = replace(latest.preferences, theme=theme)
            locked = self._read_only or latest.read_only
            saved = replace(latest, name=name, read_only=locked, preferences=preferences)
            return settings.with_profile(saved)

        session.change(saving)
        session.unsaved = [each for each in session.unsaved if each != profile]
        session.use(session.settings.profile(name))

    def action_production(self) -> None:
        self._change(lambda old, it: old.with_profile(replace(it, production=not it.production)))

    def action_default(self) -> None:
        self._change(
            lambda old, each: replace(old, default=None if old.is_default(each.name) else each.name)
        )

    def _change(self, change: Callable[[Settings, Profile], Settings]) -> None:
        if self.row and (name := self.row.item.name):
            self.write(lambda: self._session.change(lambda old: change(old, old.profile(name))))
        else:
            self.show_problem("only a profile has marks: open the pool, then save it with w")


def _id(profile: Profile) -> str:
    return profile.name.lower() or command_line(profile.options)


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
