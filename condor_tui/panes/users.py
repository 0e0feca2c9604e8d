"""The Users pane."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from textual.binding import BindingType

from condor_tui.dialogs.confirm import Way
from condor_tui.dialogs.policy import ask_setting
from condor_tui.dialogs.prompt import Prompt
from condor_tui.dialogs.reader import Reader
from condor_tui.panes.detailed import DetailedPane
from condor_tui.views.policy import Setting
from condor_tui.views.reading import Reading
from condor_tui.views.sheet import Row, Sheet
from condor_tui.views.styled import Line
from condor_tui.views.users import (
    GROUPS_FIRST,
    account_lines,
    account_sheet,
    group_advice,
    preview_accounts,
    read_account_change,
)
from condor_tui.widgets.browser import Request
from condor_tui.widgets.keys import key
from scheduler_core.classad import to_text
from scheduler_core.model import Ability, AccountSetting, SetAccount
from scheduler_core.model.accounts import NO_GROUP, Account, setting_of

_HINTS = {
    AccountSetting.FACTOR: "At least 1. Half the factor gets twice the cores.",
    AccountSetting.USAGE: "In cores, and at least 0.5, which forgives all recent use.",
    AccountSetting.CEILING: "The most cores at once. Leave it empty for no ceiling.",
}
_POLICY_HINTS = {
    AccountSetting.FACTOR: "Twice the priority gets twice the cores.",
    AccountSetting.USAGE: "Here usage cannot be set. It halves in this time, for everybody.",
    AccountSetting.CEILING: "In cores, for the whole group. Leave it empty for no quota.",
}


class UsersPane(DetailedPane):
    TITLE = BINDING_GROUP_TITLE = "Users"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("p", "change('factor')", "change the priority", "user.priority", bar="priority"),
        key("c", "change('ceiling')", "change the quota, in cores", "user.quota", bar="quota"),
        key("u", "change('usage')", "change the recent usage", "user.usage", bar="usage"),
        key("e", "screen.edit_policy", "edit pool.toml", "user.policy", bar="policy"),
        key("enter", "open", "list the user's or the group's jobs", "user.jobs", bar="jobs"),
    ]
    FILTER_HINT = "words in a name, or a constraint such as PriorityFactor > 1000"
    FIRST_ORDER = GROUPS_FIRST

    @property
    def _account(self) -> Account | None:
        return self.table.row.item if self.table.row else None

    def rows_in(self, reading: Reading) -> object:
        inputs = (reading.snapshot.users, reading.snapshot.jobs)
        last = self._inputs[0] if self._inputs else None
        is_same = isinstance(last, tuple) and list(map(id, last)) == list(map(id, inputs))
        return last if is_same else inputs

    def prepare(self, request: Request) -> Callable[[], Sheet] | None:
        if (reading := self.reading) is None:
            return None
        return lambda: account_sheet(reading, request.order, request.filter)

    def detail_of(self, row: Row[Any]) -> Sequence[Line]:
        return account_lines(row.item)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "change":
            return self.can(Ability.ACCOUNTS) or self.can(Ability.POLICY)
        if action in ("mark", "mark_all"):
            return self.can(Ability.ACCOUNTS)
        return action != "fold_all" and super().check_action(action, parameters)

    def action_open(self) -> None:
        if not self.handle_enter() and (account := self._account):
            self.host.show_jobs(_jobs_of(account))

    def action_change(self, name: str) -> None:
        setting, reading, account = AccountSetting(name), self.reading, self._account
        if reading is None or account is None:
            return
        if self.can(Ability.POLICY):
            self._change_policy(reading, account, setting)
        elif account.is_group and not self.table.marks:
            self.app.push_screen(
                Reader(account.name, group_advice(account, setting, reading.snapshot))
            )
        else:
            self._change_records(reading, account, setting)

    def _change_records(self, reading: Reading, account: Account, setting: AccountSetting) -> None:
        names = sorted(self.chosen)

        async def propose(action: SetAccount | None) -> None:
            if action:
                way = Way(lambda _: preview_accounts(reading.pool, action, names))
                await self.host.propose([way], self.after_acting)

        present = setting_of(account.ad, setting) if names == [account.name] else None
        hint = _HINTS[setting] + ("" if present is None else f" It is {present:,.6g} now.")
        title = f"The {setting} of {names[0] if len(names) == 1 else f'{len(names):,} users'}"
        read = partial(read_account_change, setting)
        self.app.push_screen(Prompt(title, f"{hint} A preview follows.", read), propose)

    def _change_policy(self, reading: Reading, account: Account, setting: AccountSetting) -> None:
        ad, group = account.ad, account.ad.string("AccountingGroup", NO_GROUP)
        if setting is AccountSetting.USAGE:
            half_life = reading.snapshot.settings.get("PRIORITY_HALFLIFE", "")
            offered = Setting("pool.usage_half_life", half_life)
        elif setting is AccountSetting.FACTOR:
            entry = (
                f"group.{group}" if account.is_group else f"user.{ad.string('Owner', account.name)}"
            )
            offered = Setting(f"{entry}.priority", f"{ad.number('ConfigPriority') or 1:g}")
        elif group == NO_GROUP:
            offered = Setting(
                f"group.{ad.string('Owner', account.name)}",
                f"{{ users = [{to_text(ad.string('Owner', account.name))}], quota = 1 }}",
            )
        else:
            own = (each for each in reading.snapshot.users if each.string("Name") == group)
            quota = next(own, ad).get("ConfigQuota")
            offered = Setting(f"group.{group}.quota", quota.text if quota else "")
        hint = _POLICY_HINTS[setting]
        if setting is AccountSetting.CEILING and group == NO_GROUP:
            hint = "Only groups have quotas, so this makes one. It covers jobs submitted later."
        ask_setting(
            self.app, reading.pool, offered, self.host.propose, f"{hint} A what-if follows."
        )


def _jobs_of(account: Account) -> str:
    """A constraint for the Queue's filter."""
    name = account.name.partition("@")[0]
    if account.name == NO_GROUP:
        return "AccountingGroup =?= undefined"
    if account.is_group:
        return f"substr(AccountingGroup, 0, {len(name) + 1}) == {to_text(name + '.')}"
    return f"(AccountingGroup ?: Owner) == {to_text(name)}"
