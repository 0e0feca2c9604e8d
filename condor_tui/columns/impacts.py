"""What a change of policy would do to jobs, in words."""

from collections.abc import Sequence

from condor_tui.common.styled_text import Line, joined
from scheduler_core.forecast.what_if import Change, Impact

_SIGNS = {
    Change.STRANDED: ("✗", "left with no slot", "bad"),
    Change.LOSES: ("−", "fewer slots", "warning"),
    Change.GAINS: ("+", "new slots", "good"),
    Change.HELD: ("■", "held", "warning"),
    Change.RELEASED: ("○", "released", "good"),
    Change.REMOVED: ("✗", "removed", "bad"),
}


def _changes(impact: Impact) -> list[Change]:
    """The changes to show: "fewer slots" is left out for a job that has none left."""
    is_stranded = Change.STRANDED in impact.changes
    return [each for each in impact.changes if not (is_stranded and each is Change.LOSES)]


def tally(impacts: Sequence[Impact]) -> Line:
    counts = {change: sum(change in _changes(each) for each in impacts) for change in Change}
    parts = [
        [(f"{sign} {counts[change]:,} {words}", role)]
        for change, (sign, words, role) in _SIGNS.items()
        if counts[change]
    ]
    return joined(parts, "  ")


def effect_cell(impact: Impact, _: float) -> Line:
    signs = (_SIGNS[change] for change in _changes(impact))
    parts = [[(f"{sign} {words}", role)] for sign, words, role in signs]
    if impact.slots_before is not None:
        parts.append([(f"{impact.slots_before:,} → {impact.slots_after:,} slots", "muted")])
    return joined(parts, "  ")
