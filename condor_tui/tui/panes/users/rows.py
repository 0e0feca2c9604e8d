"""Users and groups: their priority, usage and quota, and what changing those takes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from condor_tui.columns.column import Column
from condor_tui.columns.formats import figure
from condor_tui.columns.users import ACCOUNT_COLUMNS, LEASED, by_parent
from condor_tui.common.styled_text import Line, bar, joined, plain
from condor_tui.previews.pool_toml import PolicySetting
from condor_tui.tui.data.pool_state import PoolState
from condor_tui.tui.data.table.export import items_of
from condor_tui.tui.data.table.table_data import Row, SortOrder, TableData, TableRequest
from scheduler_core.classad import Expr, holds, parse, to_text
from scheduler_core.model import AccountSetting, Snapshot
from scheduler_core.model.accounting import (
    NO_GROUP,
    Account,
    accounts_of,
    lease_end_of,
    setting_after_lease,
    setting_of,
)
from scheduler_core.model.units import moment, pluralize
from scheduler_core.model.user_records import UserRecords
from scheduler_core.pools import BadRequest
from scheduler_core.pools.plans import owned_by

GROUPS_FIRST = SortOrder("NAME")


def _columns(pool_cores: float) -> list[Column]:
    def meter(account: Account, _: float) -> Line:
        is_full = account.quota is not None and account.cores >= account.quota
        whole = pool_cores if account.quota is None else account.quota
        drawn = bar(account.cores, whole, 10, "warning" if is_full else "accent")
        return [*drawn, (" at quota" * is_full, "warning")]

    return [*ACCOUNT_COLUMNS[:-1], Column("", meter, expendable=6), ACCOUNT_COLUMNS[-1]]


def account_table(pool_state: PoolState, known: UserRecords, request: TableRequest) -> TableData:
    def text(account: Account) -> str:
        return f"{account.name} {plain(ACCOUNT_COLUMNS[-1].cell(account, snapshot.now))}".lower()

    def rows_under(group: str | None) -> list[Row[Account]]:
        members = children.get(group, ())
        rows = (Row(it.name, it, rows_under(it.name), (it.name,)) for it in members)
        return order.sorted(rows, columns)

    wanted, folds, order = request
    snapshot, constraint = pool_state.snapshot, wanted.constraint
    accounts = [
        account
        for account in wanted.keep(accounts_of(snapshot, known.records), text)
        if constraint is None or holds(constraint, account.ad, None, snapshot.context)
    ]
    columns, groups = _columns(pool_state.cores), sum(account.is_group for account in accounts)
    # Any order but by name is for comparing users across groups, which a tree would hinder.
    children: dict[str | None, list[Account]]
    children = by_parent(accounts) if order.title == GROUPS_FIRST.title else {None: accounts}
    silent = ", ".join(feed.name for feed in known.failures)
    counts: list[Line] = [
        [(f"no user records from {silent}", "bad")] if silent else "",
        pluralize(len(accounts) - groups, "user"),
        pluralize(groups, "group") * bool(groups),
    ]
    empty = "Nobody has used the pool. A first `condor-tui submit FILE` lists its user here."
    if wanted:
        empty = "Nobody passes the filter. Esc clears it."
    rows, caption = rows_under(None), joined(counts)
    return TableData(columns, rows, folds, order, empty, caption, exported=items_of(Account))


def _settings(account: Account, now: float) -> Iterator[Line]:
    """What an admin has set for a user, at the schedds and at the negotiator."""
    schedds = defaultdict[tuple[str, str], list[str]](list)
    for record in account.records:
        if record.is_disabled:
            schedds[f"disabled ({record.reason or 'no reason given'})", "bad"].append(record.schedd)
        if record.cap is not None:
            ignored = "" if record.is_cap_enforced else " (not enforced before HTCondor 25.4)"
            cap = f"a cap of {pluralize(record.cap, 'running job')}{ignored}"
            schedds[cap, "warning"].append(record.schedd)
    for (fact, role), names in schedds.items():
        yield [(fact, role), (f" on {', '.join(dict.fromkeys(names))}" * any(names), "")]
    for setting in LEASED if not account.is_group else ():
        value = setting_of(account.ad, setting)
        if end := lease_end_of(account.ad, setting):
            then = figure(setting_after_lease(account.ad, setting)) or "none"
            yield f"{setting} {figure(value) or 'none'} until {moment(end, now)}, then {then}"
        elif setting is AccountSetting.CEILING and value is not None:
            yield f"a ceiling of {pluralize(value, 'core')}"
        elif setting is AccountSetting.FLOOR and value:
            yield f"a floor of {pluralize(value, 'core')}"


def account_lines(account: Account, now: float) -> list[Line]:
    """What is set for the user, or else what the row's figures mean."""
    if settings := list(_settings(account, now)):
        return [joined([[(account.name, "strong")], joined(settings, "; ")], ": ")]
    ad, parts = account.ad, []
    if len(ad) == 1:
        parts.append("no priority is known: only the queue has this name")
    elif account.name == NO_GROUP:
        parts.append("those in no group, who get what the groups leave")
    elif account.is_group:
        surplus = "may" if ad.string("SurplusPolicy", "no") != "no" else "may not"
        limit = f"a quota of {figure(account.quota)} cores, and {surplus} take spare ones beyond it"
        parts.append("no quota" if account.quota is None else limit)
        parts.append(f"it uses {figure(account.cores)}, and has jobs for {figure(account.demand)}")
    elif "ConfigPriority" in ad:
        parts.append("the user with the lowest PRIORITY is served first")
    else:
        parts.append("PRIORITY is USAGE times FACTOR, and the lowest is served first")
    if (weight := ad.number("ConfigPriority")) is not None:
        parts.append(f"priority {weight:g} in pool.toml, where a higher one gets more cores")
    if account.core_hours:
        parts.append(f"{figure(account.core_hours)} core hours so far")
    return [[(account.name, "strong"), (f": {'; '.join(parts)}.", "")]]


def group_advice(group: Account, setting: AccountSetting, snapshot: Snapshot) -> list[Line]:
    """How to change a group's setting by hand, as no tool edits the negotiator's configuration."""
    if group.name == NO_GROUP or setting in (AccountSetting.USAGE, AccountSetting.FLOOR):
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


def users_named(snapshot: Snapshot, known: UserRecords, names: Collection[str]) -> list[Account]:
    """The users among these rows, which a filter or a fold may be hiding. Raises BadRequest."""
    accounts = accounts_of(snapshot, known.records)
    if users := [each for each in accounts if each.name in names and not each.is_group]:
        return users
    raise BadRequest("this is for users, and not for a group; choose one of its users")


def jobs_to_act_on(users: Sequence[Account]) -> Expr:
    """These rows' jobs. The owners tell apart the names that differ only in case or domain."""
    tests = (f"{jobs_constraint(user)} && ({owned_by(user.owners)})" for user in users)
    return parse(" || ".join(tests))
