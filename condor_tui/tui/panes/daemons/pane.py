"""The Daemons pane."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from condor_tui.columns.daemons import DAEMON_COLUMNS, sign_of
from condor_tui.common.styled_text import Line, joined
from condor_tui.previews.daemons import preview_daemons
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.filters import machine_word
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest, TableWork
from condor_tui.tui.panes.list_pane import MARK_KEYS, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.classad import to_text
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.daemon_list import NOT_IN_DUMP, DaemonStatus, list_daemons
from scheduler_core.model import Ability
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.units import pluralize


def _daemon_table(pool_state: PoolState, request: TableRequest) -> TableData:
    def text(daemon: DaemonStatus) -> str:
        return f"{daemon.id} {daemon.version} {daemon.headline}".lower()

    wanted, folds, order = request
    listed = pool_state.answer(lambda snapshot: list_daemons(PoolAnalysis(snapshot)))
    rows = [Row(each.id, each, members=(each.id,)) for each in wanted.keep(listed, text)]
    unwell = sum(not each.is_healthy for each in listed)
    caption: list[Line] = [[(f"{unwell:,} not well", "bad")] if unwell else ""]
    caption.append(pluralize(len(listed), "daemon"))
    empty = "The pool shows no daemon."
    if pool_state.snapshot.daemons is None:
        is_live = pool_state.pool.info.is_live
        empty = "Reading the daemons…" if is_live else NOT_IN_DUMP
        others = "not read yet" if is_live else "not in this dump"
        if pool_state.is_past:
            empty, others = "The daemons were not recorded at this moment.", "not recorded"
        caption.append(f"others {others}")
    if listed:
        empty = "No daemon has that text. Esc clears it."
    rows = order.sorted(rows, DAEMON_COLUMNS)
    return TableData(DAEMON_COLUMNS, rows, folds, order, empty, joined(caption) if listed else "")


def _daemon_lines(daemon: DaemonStatus) -> Iterator[Line]:
    sign, role = sign_of(daemon)
    yield [(f"{sign} ", role), (daemon.headline, "")]
    yield from (finding.headline for finding in daemon.findings[1:])
    if fix := next(filter(None, (finding.fix for finding in daemon.findings)), None):
        yield [(f"{fix.label}: ", "key"), (fix.summary, "")]
    address = daemon.ad.string("MyAddress").strip("<>").partition("?")[0]
    yield [
        (" · ".join(filter(None, (daemon.version, daemon.ad.string("Machine"), address))), "muted")
    ]


class DaemonsPane(ListPane):
    BINDINGS = key_list(
        key("enter", "open", "list its jobs, or its heaviest user's", "daemon.jobs", bar="jobs"),
        key("l", "page('Log')", "read its log", "daemon.log", bar="log"),
        key("c", "page('Settings')", "browse its settings", "daemon.settings", bar="settings"),
        key("f", "reconfig", "reconfigure its machine", "daemon.reconfig", bar="reconfig"),
        key("r", "restart", "restart it", "daemon.restart", bar="restart"),
        *MARK_KEYS,
        *SETTINGS_KEYS,
    )
    NEEDS: ClassVar[dict[str, Ability]] = {
        "reconfig": Ability.DAEMON_CONTROL,
        "restart": Ability.DAEMON_CONTROL,
    }
    EXTRA_PARTS = ("daemons",)
    FILTER_HINT = "words in a kind, a name, a version or a verdict"
    FIRST_ORDER = SortOrder("VERDICT")  # the unhealthy first

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(_daemon_lines)

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        pool = pool_state.snapshot
        return [pool.daemons, pool.schedds, pool.negotiators, *pool_state.slot_sources]

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return partial(_daemon_table, pool_state, request)

    def text_to_copy(self) -> str:
        return " ".join(each.name for each in sorted(self.chosen))

    def action_open(self) -> None:
        if self.view.handle_enter() or not (daemon := self.view.item):
            return
        if daemon.user:
            owner = to_text(daemon.user.partition("@")[0])
            self.navigator.show_jobs(f"Owner == {owner} || AccountingGroup =?= {owner}")
        elif daemon.id.kind is DaemonKind.STARTD:
            self.navigator.show_jobs(machine_word(daemon.id.name))
        elif daemon.id.kind is DaemonKind.SCHEDD:
            is_one = len(self.pool_state.snapshot.schedds) < 2 if self.pool_state else True
            self.navigator.show_jobs("" if is_one else f"{daemon.id.name}#")

    def action_page(self, title: str) -> None:
        if daemon := self.view.item:
            self.navigator.show_page(title, daemon.id)

    def _option(
        self, action: Reconfig | Restart, names: list[str], label: str = ""
    ) -> ActionOption:
        assert self.pool_state
        pool = self.pool_state.pool
        return ActionOption(lambda _: preview_daemons(pool, action, names)[0], label)

    async def action_reconfig(self) -> None:
        chosen = set(self.chosen)
        daemons = (row.item for row in self.table.table_data.rows if row.id in chosen)
        if names := sorted({_name_for_master(each) for each in daemons}):
            await self.propose(self._option(Reconfig(), names))

    async def action_restart(self) -> None:
        chosen: list[DaemonId] = sorted(self.chosen)
        kinds, names = {each.kind for each in chosen}, [each.name for each in chosen]
        if len(kinds) > 1:
            self.warn("Restart one kind of daemon at a time.")
        elif kinds and (action := Restart(chosen[0].kind)).kind_has_jobs:
            evicting = self._option(Restart(action.kind, evict=True), names, "evict them")
            await self.propose(self._option(action, names, "let jobs finish"), evicting)
        elif kinds:
            await self.propose(self._option(action, names))


def _name_for_master(daemon: DaemonStatus) -> str:
    is_master = daemon.id.kind is DaemonKind.MASTER
    return daemon.id.name if is_master else daemon.ad.string("Machine") or daemon.id.name
