"""The Users pane."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from condor_tui.previews.users import preview_accounts
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.pool_toml_dialog import ask_setting
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import account_ads
from condor_tui.tui.dialogs.dialog import Prompt, TextDialog
from condor_tui.tui.panes.list_pane import MARK_KEYS, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.users import rows
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.model import Ability, AccountSetting, SetAccount
from scheduler_core.model.accounting import Account, setting_of
from scheduler_core.pools import Pool

_HINTS = {
    AccountSetting.FACTOR: "At least 1. Half the factor gets twice the cores.",
    AccountSetting.USAGE: "In cores. 0.5 (0 in an embedded pool) forgives all recent use.",
    AccountSetting.CEILING: "The most cores at once. Leave it empty for no ceiling.",
}


class UsersPane(ListPane):
    BINDINGS = key_list(
        *MARK_KEYS,
        *SETTINGS_KEYS,
        key("p", "change('factor')", "change the priority", "user.priority", bar="priority"),
        key("c", "change('ceiling')", "change the quota, in cores", "user.quota", bar="quota"),
        key("u", "change('usage')", "change the recent usage", "user.usage", bar="usage"),
        key("e", "screen.edit_policy", "edit pool.toml", "user.policy", bar="policy"),
        key("enter", "open", "list the user's or the group's jobs", "user.jobs", bar="jobs"),
    )
    NEEDS: ClassVar[dict[str, Ability]] = {"change": Ability.ACCOUNTS}
    FILTER_HINT = "words in a name, or a constraint such as PriorityFactor > 1000"
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = rows.GROUPS_FIRST
    column_ads = staticmethod(account_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(rows.account_lines)

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [pool_state.snapshot.users, pool_state.snapshot.jobs]

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return lambda: rows.account_table(pool_state, request)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("mark", "mark_all"):
            return self.can(Ability.ACCOUNTS) and not self.can(Ability.POLICY)
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        if not self.view.handle_enter() and (account := self.view.item):
            self.navigator.show_jobs(rows.jobs_constraint(account))

    def action_change(self, name: str) -> None:
        setting, pool_state, account = AccountSetting(name), self.pool_state, self.view.item
        if pool_state is None or account is None:
            return
        if self.can(Ability.POLICY) and setting is not AccountSetting.USAGE:
            offered, hint = rows.policy_key(account, setting, pool_state.snapshot)
            ask_setting(pool_state.pool, offered, self.navigator.propose, hint)
        elif account.is_group and not self.table.marks:
            advice = rows.group_advice(account, setting, pool_state.snapshot)
            self.app.push_screen(TextDialog(account.name, advice))
        else:
            self._change_records(pool_state.pool, account, setting)

    def _change_records(self, pool: Pool, account: Account, setting: AccountSetting) -> None:
        names = sorted(self.chosen)

        async def propose(action: SetAccount) -> None:
            await self.propose(ActionOption(lambda _: preview_accounts(pool, action, names)))

        present = setting_of(account.ad, setting) if names == [account.name] else None
        hint = _HINTS[setting] + ("" if present is None else f" It is {present:,.6g} now.")
        title = f"The {setting} of {names[0] if len(names) == 1 else f'{len(names):,} users'}"
        read = partial(rows.read_account_change, setting)
        Prompt(title, f"{hint} A preview follows.", read).open(propose)
