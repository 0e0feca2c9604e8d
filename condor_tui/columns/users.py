"""The columns of users and groups."""

from operator import attrgetter

from condor_tui.columns.column import Column, members
from condor_tui.columns.formats import figure
from scheduler_core.model.accounting import Account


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


ACCOUNT_COLUMNS = (
    Column[Account](
        "NAME",
        lambda account, _: [(account.name, "strong" if account.is_group else "")],
        widest=48,
        narrowest=24,
        sort_key=lambda account: (not account.is_group, account.name.lower()),
        fields=members("name"),
    ),
    Column[Account](
        "KIND",
        lambda account, _: "group" if account.is_group else "user",
        expendable=3,
        sort_key=lambda account: not account.is_group,
        fields=members("is_group"),
    ),
    _figure_column("PRIORITY", "priority"),
    _figure_column("FACTOR", "factor"),
    _figure_column("USAGE", "usage", expendable=1),
    _figure_column("CORES", "cores"),
    _figure_column("QUOTA", "quota"),
    _figure_column("RUNNING", "running", expendable=2),
    _figure_column("IDLE", "idle"),
    _figure_column("HELD", "held", expendable=4),
    _figure_column("CORE HOURS", "core_hours", expendable=5),
)
