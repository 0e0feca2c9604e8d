"""The columns of a list of events, in which a burst is one row above its own events."""

from condor_tui.columns.column import Column, TimeField, members
from condor_tui.columns.formats import date_to_the_second
from condor_tui.common.styled_text import Line
from scheduler_core.recording.events import Burst
from scheduler_core.recording.moment import Event

_ROLES = {
    **dict.fromkeys(("raised", "gone", "gap"), "bad"),
    **dict.fromkeys(("held", "evicted", "suspended", "draining", "restarted"), "warning"),
    **dict.fromkeys(("cleared", "completed"), "good"),
    "action": "accent",
}


def _first(item: Event | Burst) -> Event:
    return item.events[0] if isinstance(item, Burst) else item


def _kind(item: Event | Burst, _: float) -> Line:
    kind = _first(item).kind
    return [(kind, _ROLES.get(kind, ""))]


EVENT_COLUMNS = (
    Column[Event | Burst](
        "TIME",
        lambda item, _: [(date_to_the_second(_first(item).time), "muted")],
        fields={"time": TimeField(lambda item, _: item.time)},
    ),
    Column[Event | Burst]("KIND", _kind, fields=members("kind")),
    Column[Event | Burst](
        "EVENT",
        lambda item, _: [(item.text, "strong" if isinstance(item, Burst) else "")],
        400,
        30,
        fields=members("subject", "text", "machine", "owner"),
    ),
)
