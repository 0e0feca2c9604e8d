"""The Users pane."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from condor_tui.common.user_changes import read_account_change, read_cap
from condor_tui.previews.jobs import preview_plan
from condor_tui.previews.preview import Preview
from condor_tui.previews.users import preview_accounts, preview_users
from condor_tui.tui.actions.confirm import ActionOption
from condor_tui.tui.actions.pool_toml_dialog import ask_setting
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Folds, TableRequest, TableWork
from condor_tui.tui.data.table.user_columns import account_ads
from condor_tui.tui.dialogs.dialog import Prompt, TextDialog
from condor_tui.tui.panes.list_pane import MARK_KEYS, SETTINGS_KEYS, ListPane
from condor_tui.tui.panes.pane import Navigator
from condor_tui.tui.panes.users import rows
from condor_tui.tui.runtime.tasks import RepeatedQuery
from condor_tui.tui.widgets.key_bar import key, key_list
from condor_tui.tui.widgets.plain_text import DetailPanel
from scheduler_core.model import Ability, AccountSetting, Hold, JobAction, Release, Remove, Vacate
from scheduler_core.model.accounting import Account, setting_of
from scheduler_core.model.actions import AccountAction, DisableUser, EnableUser, UserAction
from scheduler_core.model.user_records import UserRecords
from scheduler_core.pools import Pool, make_plan
from scheduler_core.support.throttle import Throttle

_TEMPORARY = "Add such as `for 2 h` to make it temporary; `cancel` ends a temporary one."
_HINTS = {
    AccountSetting.FACTOR: f"At least 1. Half the factor gets twice the cores. {_TEMPORARY}",
    AccountSetting.USAGE: "In cores. 0.5 (0 in an embedded pool) forgives all recent use.",
    AccountSetting.CEILING: f"The most cores at once. Leave it empty for no ceiling. {_TEMPORARY}",
    AccountSetting.FLOOR: f"The cores that are served first. Leave it empty for none. {_TEMPORARY}",
}
_ON_JOBS: dict[str, Callable[[str], JobAction]] = {
    "hold": Hold, "release": Release, "remove": Remove, "vacate": lambda _: Vacate(),
}  # fmt: skip


class UsersPane(ListPane):
    BINDINGS = key_list(
        key("enter", "open", "list the user's or the group's jobs", "user.jobs", bar="jobs"),
        key("d", "disable", "disable the user, or enable", "user.disable", bar="disable"),
        key("h", "on_jobs('hold')", "hold the user's jobs", "user.hold", bar="hold"),
        key("U", "show_usage", "usage: hours, efficiency, waits", "user.hours", bar="hours"),
        key("l", "limits", "the concurrency limits", "user.limits", bar="limits"),
        key("m", "cap", "cap the user's running jobs", "user.cap", bar="cap"),
        key("p", "change('factor')", "change the priority", "user.priority", bar="priority"),
        key("c", "change('ceiling')", "change the quota, in cores", "user.quota", bar="quota"),
        key("e", "screen.edit_policy", "edit pool.toml", "user.policy", bar="policy"),
        key("f", "change('floor')", "change the floor, in cores", "user.floor", bar="floor"),
        key("u", "change('usage')", "change the recent usage", "user.usage", bar="usage"),
        key("r", "on_jobs('release')", "release the user's jobs", "user.release", bar="release"),
        key("x,delete", "on_jobs('remove')", "remove the user's jobs", "user.remove", bar="remove"),
        key("v", "on_jobs('vacate')", "vacate the user's jobs", "user.vacate"),
        *MARK_KEYS,
        *SETTINGS_KEYS,
    )
    NEEDS: ClassVar[dict[str, Ability]] = {
        "change": Ability.ACCOUNTS,
        "disable": Ability.USER_RECORDS,
        "cap": Ability.USER_RECORDS,
        "on_jobs": Ability.HOLD,
        "show_usage": Ability.HISTORY,
    }
    FILTER_HINT = "words in a name or a note, or a constraint such as PriorityFactor > 1000"
    TAKES_CONSTRAINTS = True
    FIRST_ORDER = rows.GROUPS_FIRST
    FIRST_FOLDS = Folds()
    column_ads = staticmethod(account_ads)

    def __init__(self, navigator: Navigator, title: str) -> None:
        super().__init__(navigator, title)
        self.detail = DetailPanel(lambda account: rows.account_lines(account, self.now))
        self._query = RepeatedQuery(self, Throttle(10, shortest=30))
        self._records = UserRecords()

    def row_sources(self, pool_state: PoolState) -> Sequence[object]:
        return [pool_state.snapshot.users, pool_state.snapshot.jobs, self._records]

    def prepare(self, pool_state: PoolState, request: TableRequest) -> TableWork:
        return partial(rows.account_table, pool_state, self._records, request)

    def show_state(self, pool_state: PoolState) -> None:
        super().show_state(pool_state)
        if self._query.is_due:
            self._query.run(pool_state.pool.user_records, self._use_records, self.warn)

    def _use_records(self, records: UserRecords) -> None:
        self._records = records
        self.view.refresh_rows()

    def forget_answers(self) -> None:
        super().forget_answers()
        self._records = UserRecords()

    def notice_change(self) -> None:
        self._query.is_outdated = True

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("mark", "mark_all"):
            return self.can(Ability.ACCOUNTS) and not self.can(Ability.POLICY)
        if parameters == (AccountSetting.FLOOR,) and self.can(Ability.POLICY):
            return False
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        if self.view.is_typing:
            self.view.handle_enter()
        elif account := self.view.item:
            self.navigator.show_jobs(rows.jobs_constraint(account))

    def action_show_usage(self) -> None:
        self.navigator.show_page("Usage", None)

    def action_limits(self) -> None:
        self.navigator.show_page("Limits", None)

    @property
    def _chosen_users(self) -> Callable[[], list[Account]]:
        """The work, to run off the loop, that gives the users who are chosen now."""
        assert self.pool_state
        return partial(rows.users_named, self.pool_state.snapshot, self._records, self.chosen)

    async def action_on_jobs(self, name: str) -> None:
        def preview(reason: str) -> Preview:
            plan = make_plan(pool, _ON_JOBS[name](reason), None, rows.jobs_to_act_on(users()))
            return preview_plan(pool, replace(plan.without_wrong_state(), is_by_owner=True))

        if self.pool_state and self.chosen:
            pool, users = self.pool_state.pool, self._chosen_users
            await self.propose(ActionOption(preview, takes_reason=name != "vacate"))

    async def action_disable(self) -> None:
        if self.pool_state and (account := self.view.item):
            preview = partial(_preview_owners, self.pool_state.pool, self._chosen_users)
            ways = [
                ActionOption(lambda reason: preview(DisableUser(reason)), "disable", True),
                ActionOption(lambda reason: preview(EnableUser(reason)), "enable", True),
            ]
            is_enabling = account.is_disabled and not self.table.marks
            await self.propose(*(reversed(ways) if is_enabling else ways))

    def action_cap(self) -> None:
        async def propose(action: UserAction) -> None:
            await self.propose(ActionOption(lambda _: preview(action)))

        if self.pool_state and self.chosen:
            preview = partial(_preview_owners, self.pool_state.pool, self._chosen_users)
            hint = "The most running jobs on each schedd; empty for no cap. A preview follows."
            Prompt(f"The cap of {_who(self.chosen)}", hint, read_cap).open(propose)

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

        async def propose(action: AccountAction) -> None:
            await self.propose(ActionOption(lambda _: preview_accounts(pool, action, names)))

        present = setting_of(account.ad, setting) if names == [account.name] else None
        hint = ("" if present is None else f"It is {present:,.6g} now. ") + _HINTS[setting]
        title, read = f"The {setting} of {_who(names)}", partial(read_account_change, setting)
        Prompt(title, f"{hint} A preview follows.", read, is_expression=False).open(propose)


def _preview_owners(pool: Pool, users: Callable[[], list[Account]], action: UserAction) -> Preview:
    return preview_users(pool, action, sorted({name for user in users() for name in user.owners}))


def _who(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{len(names):,} users"
