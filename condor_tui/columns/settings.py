"""The columns of a daemon's settings, and of those in which two daemons differ."""

from collections.abc import Sequence
from operator import attrgetter

from condor_tui.columns.column import Column, Field, member, members
from condor_tui.common.styled_text import Line
from scheduler_core.model.daemon_config import DaemonConfig, DaemonSetting, SettingPair, differences


def shown_value(value: str | None) -> str:
    return "(not defined)" if value is None else " ".join(value.splitlines()) or "(empty)"


def _knob(each: DaemonSetting | SettingPair, _: float) -> Line:
    return [(each.knob, "strong" if each.is_changed else "muted")]


def _short_source(setting: DaemonSetting, _: float) -> Line:
    """The folder says least, and is the same on most rows."""
    return [(setting.source.rpartition("/")[2].replace(", line ", ":"), "muted")]


_KNOB = Column("KNOB", _knob, widest=36, fields=members("knob", "is_changed"))
SETTING_COLUMNS: Sequence[Column] = (
    _KNOB,
    Column(
        "VALUE",
        lambda each, _: shown_value(each.value),
        widest=120,
        narrowest=16,
        exact=attrgetter("value"),
        fields=members("value", "raw", "default"),
    ),
    Column("SOURCE", _short_source, 40, 16, cli_cell=member("source"), fields=members("source")),
)


def _side(title: str, side: str, prefix: str) -> Column:
    def field(name: str) -> Field:
        return lambda pair, _: getattr(getattr(pair, side), name, None)

    def value(pair: SettingPair) -> str | None:
        return getattr(getattr(pair, side), "value", None)

    fields = {prefix + name: field(name) for name in ("value", "raw", "source")}
    return Column(
        title, lambda pair, _: shown_value(value(pair)), 80, 16, exact=value, fields=fields
    )


def settings_table(
    one: DaemonConfig, other: DaemonConfig | None
) -> tuple[Sequence[Column], Sequence[DaemonSetting | SettingPair]]:
    """The columns and the items: one daemon's settings, or those that differ on the other."""
    if other is None:
        return SETTING_COLUMNS, one.settings
    columns = (_KNOB, _side(one.name, "one", ""), _side(other.name, "other", "other_"))
    return columns, differences(one, other)
