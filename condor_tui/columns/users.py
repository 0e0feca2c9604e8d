"""The columns of users and groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from condor_tui.columns.column import Column, Field, TimeField, member, members
from condor_tui.columns.formats import figure
from condor_tui.common.styled_text import Line, joined
from scheduler_core.model import AccountSetting
from scheduler_core.model.accounting import NO_GROUP, Account, lease_end_of, setting_of
from scheduler_core.model.units import duration

#: The settings that can be temporary.
LEASED = (AccountSetting.FACTOR, AccountSetting.CEILING, AccountSetting.FLOOR)


def _figure_column(title: str, field: str, expendable: int = 0) -> Column[Account]:
    read = attrgetter(field)
    return Column[Account](
        title,
        lambda account, _: figure(read(account)),
        widest=48,
        is_numeric=True,
        expendable=expendable,
        sort_key=lambda account: (read(account) is None, read(account) or 0),
        fields=members(field),
    )


def _notes(account: Account, now: float) -> Line:
    """What an admin has set for the user, beyond what the other columns show."""
    reason = f" ({account.disable_reason})" if account.disable_reason else ""
    notes: list[Line] = [[(f"disabled{reason}", "bad")]] if account.is_disabled else []
    if account.cap is not None:
        notes.append([(f"cap {account.cap:,}", "warning")])
    for setting in LEASED:
        value = f"{setting} {figure(setting_of(account.ad, setting)) or 'none'}"
        if end := lease_end_of(account.ad, setting):
            notes.append(f"{value} for {duration(max(0, end - now))}")
        elif setting is AccountSetting.FLOOR and account.floor:
            notes.append(value)
    return joined(notes, ", ")


def _lease_end(setting: AccountSetting) -> Field:
    return TimeField(lambda account, _: lease_end_of(account.ad, setting) or None)


ACCOUNT_COLUMNS = (
    Column[Account](
        "NAME",
        lambda account, _: [(account.name, "strong" if account.is_group else "")],
        widest=48,
        narrowest=24,
        sort_key=lambda account: (not account.is_group, account.name.lower()),
        fields=members("name", "group"),
    ),
    Column[Account](
        "KIND",
        lambda account, _: "group" if account.is_group else "user",
        expendable=7,
        sort_key=lambda account: not account.is_group,
        fields=members("is_group"),
    ),
    _figure_column("PRIORITY", "priority"),
    _figure_column("FACTOR", "factor", expendable=1),
    _figure_column("USAGE", "usage", expendable=3),
    _figure_column("CORES", "cores"),
    _figure_column("QUOTA", "quota"),
    _figure_column("DEMAND", "demand"),
    _figure_column("RUNNING", "running", expendable=2),
    _figure_column("IDLE", "idle"),
    _figure_column("HELD", "held", expendable=4),
    _figure_column("CORE HOURS", "core_hours", expendable=5),
    Column[Account](
        "NOTES",
        _notes,
        widest=80,
        narrowest=16,
        sort_key=lambda account: not _notes(account, 0),
        fields={
            "disabled": member("is_disabled"),
            **members("disable_reason", "cap", "floor"),
            **{f"{setting}_until": _lease_end(setting) for setting in LEASED},
        },
    ),
)


def by_parent(accounts: Sequence[Account]) -> dict[str | None, list[Account]]:
    """The accounts under each group, in their order. Under None are those with no listed group."""
    groups = {account.name for account in accounts if account.is_group}
    if groups == {NO_GROUP}:  # A pool with no groups of its own is a plain list.
        groups.clear()
    children: dict[str | None, list[Account]] = {None: [], **{name: [] for name in groups}}
    for account in accounts:
        children[account.group if account.group in groups else None].append(account)
    return children


def indented_by_group(accounts: Sequence[Account]) -> tuple[list[Column], list[Account]]:
    """The columns and the rows for the command line, with each group's members under it."""
    children, depths = by_parent(accounts), dict[str, int]()

    def under(group: str | None, depth: int) -> Iterator[Account]:
        for account in children.get(group, ()):
            depths[account.name] = depth
            yield account
            yield from under(account.name, depth + 1)

    name, *others = ACCOUNT_COLUMNS
    indented = replace(name, cli_cell=lambda account, _: "  " * depths[account.name] + account.name)
    return [indented, *others], list(under(None, 0))
