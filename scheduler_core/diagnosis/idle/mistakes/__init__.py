"""Naming the slip behind a failing clause.

Each guess comes with the edit that would undo it. Unless the slip is plain to see, it is believed
only if the clause holds after that edit.
"""

from scheduler_core.diagnosis.analysis.clause_failure import ClauseFailure
from scheduler_core.diagnosis.idle.mistakes.errors import other_errors, unparsable
from scheduler_core.diagnosis.idle.mistakes.mistake import Mistake, likely_names
from scheduler_core.diagnosis.idle.mistakes.names import missing_names, undefined_names
from scheduler_core.diagnosis.idle.mistakes.rewrites import miswritten
from scheduler_core.diagnosis.idle.mistakes.types import quoted_conditions, wrong_types
from scheduler_core.diagnosis.idle.mistakes.values import wrong_strings, wrong_units

__all__ = ["Mistake", "find_mistake", "likely_names"]

_DETECTORS = (
    unparsable, undefined_names, miswritten, wrong_types, quoted_conditions, wrong_strings,
    wrong_units, other_errors, missing_names,
)  # fmt: skip


def find_mistake(scene: ClauseFailure) -> Mistake | None:
    return next((slip for detector in _DETECTORS for slip in detector(scene)), None)
