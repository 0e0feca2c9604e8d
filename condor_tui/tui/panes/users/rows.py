"""Users and groups: their priority, usage and quota, and what changing those takes."""

from condor_tui.columns.column import Column
from condor_tui.columns.formats import figure
from condor_tui.columns.users import ACCOUNT_COLUMNS
from condor_tui.common.styled_text import Line, bar, joined
from condor_tui.previews.pool_toml import PolicySetting
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest
from scheduler_core.classad import holds, to_text
from scheduler_core.model import AccountSetting, SetAccount, Snapshot
from scheduler_core.model.accounting import NO_GROUP, Account, accounts_of
from scheduler_core.model.units import pluralize

GROUPS_FIRST = SortOrder("NAME")


def _columns(pool_cores: float) -> list[Column]:
    def meter(account: Account, _: float) -> Line:
        is_full = account.quota is not None and account.cores >= account.quota
        whole = pool_cores if account.quota is None else account.quota
        drawn = bar(account.cores, whole, 10, "warning" if is_full else "accent")
        return [*drawn, (" at quota" * is_full, "warning")]

    return [*ACCOUNT_COLUMNS, Column("", meter, expendable=6)]


def account_table(pool_state: PoolState, request: TableRequest) -> TableData:
    wanted, folds, order = request
    snapshot, constraint = pool_state.snapshot, wanted.constraint
    accounts = [
        account
        for account in wanted.keep(accounts_of(snapshot), lambda each: each.name.lower())
        if constraint is None or holds(constraint, account.ad, None, snapshot.context)
    ]
    columns, groups = _columns(pool_state.cores), sum(account.is_group for account in accounts)
    rows = [Row(account.name, account, members=(account.name,)) for account in accounts]
    counts = [pluralize(len(rows) - groups, "user"), pluralize(groups, "group") * bool(groups)]
    empty = "Nobody has used the pool. A first `condor-tui submit FILE` lists its user here."
    if wanted:
        empty = "Nobody passes the filter. Esc clears it."
    return TableData(columns, order.sorted(rows, columns), folds, order, empty, joined(counts))


def account_lines(account: Account) -> list[Line]:
    """What the row's figures mean."""
    ad, parts = account.ad, []
    if len(ad) == 1:
        parts.append("no priority is known: only the queue has this name")
    elif account.name == NO_GROUP:
        parts.append("those in no group, who get what the groups leave")
    elif account.is_group:
        surplus = "may" if ad.string("SurplusPolicy", "no") != "no" else "may not"
        limit = f"a quota of {figure(account.quota)} cores, and {surplus} take spare ones beyond it"
        parts.append("no quota" if account.quota is None else limit)
    elif "ConfigPriority" in ad:
        parts.append("the user with the lowest PRIORITY is served first")
    else:
        parts.append("PRIORITY is USAGE times FACTOR, and the lowest is served first")
    if (weight := ad.number("ConfigPriority")) is not None:
        parts.append(f"priority {weight:g} in pool.toml, where a higher one gets more cores")
    if account.core_hours:
        parts.append(f"{figure(account.core_hours)} core hours so far")
    return [[(account.name, "strong"), (f": {'; '.join(parts)}.", "")]]


def read_account_change(setting: AccountSetting, text: str) -> SetAccount:
    if setting is AccountSetting.CEILING and text.strip().lower() in ("", "none", "-1"):
        return SetAccount(setting, None)
    try:
        number = float(text)
    except ValueError:
        raise ValueError("write a number, with no comma in it") from None
    return SetAccount(setting, number)


def group_advice(group: Account, setting: AccountSetting, snapshot: Snapshot) -> list[Line]:
    """How to change a group's setting by hand, as no tool edits the negotiator's configuration."""
    if group.name == NO_GROUP or setting is AccountSetting.USAGE:
        return [f"{group.name} has no {setting} that can be set. Choose one of its users."]
    if setting is AccountSetting.FACTOR:
        lines = [f"GROUP_PRIO_FACTOR_{group.name} = 1000"]
        remark = "It is for members who have no factor of their own. A lower one gets more cores."
    else:
        quota, dynamic = group.ad.number("ConfigQuota") or 0, f"GROUP_QUOTA_DYNAMIC_{group.name}"
        is_share = 0 < quota < 1 or bool(snapshot.settings.get(dynamic.upper()))
        takes_surplus = group.ad.string("SurplusPolicy", "no") != "no"
        lines = [
            f"{dynamic if is_share else f'GROUP_QUOTA_{group.name}'} = {quota:g}",
            f"GROUP_ACCEPT_SURPLUS_{group.name} = {str(takes_surplus).lower()}",
        ]
        unit = "a fraction of its parent's" if is_share else "in cores"
        remark = f"These are the present values. The quota is {unit}."
    return [
        "HTCondor keeps this in the negotiator's configuration, so it cannot be changed from "
        "here. On the central manager, put your value in a file in /etc/condor/config.d:",
        "",
        *([(f"  {line}", "key")] for line in lines),
        "",
        f"Then run condor_reconfig there. {remark}",
    ]


def policy_key(
    account: Account, setting: AccountSetting, snapshot: Snapshot
) -> tuple[PolicySetting, str]:
    """What in an embedded pool's pool.toml sets this priority or quota, and a hint."""
    ad = account.ad
    user, group = ad.string("Owner", account.name), ad.string("AccountingGroup", NO_GROUP)
    if setting is AccountSetting.FACTOR:
        entry = f"group.{group}" if account.is_group else f"user.{user}"
        offered = PolicySetting(f"{entry}.priority", f"{ad.number('ConfigPriority') or 1:g}")
        return offered, "Twice the priority gets twice the cores. A what-if follows."
    if group == NO_GROUP:
        offered = PolicySetting(f"group.{user}", f"{{ users = [{to_text(user)}], quota = 1 }}")
        return offered, "Only groups have quotas, so this makes one, for jobs submitted later."
    quota = next((g for g in snapshot.users if g.string("Name") == group), ad).get("ConfigQuota")
    offered = PolicySetting(f"group.{group}.quota", quota.text if quota else "")
    return offered, "In cores, for the whole group; empty for no quota. A what-if follows."


def jobs_constraint(account: Account) -> str:
    name = account.name.partition("@")[0]
    if account.name == NO_GROUP:
        return "AccountingGroup =?= undefined"
    if account.is_group:
        return f"substr(AccountingGroup, 0, {len(name) + 1}) == {to_text(name + '.')}"
    return f"(AccountingGroup ?: Owner) == {to_text(name)}"
