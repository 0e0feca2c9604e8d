"""What a machine's SUSPEND, CONTINUE, PREEMPT and KILL say of a running job."""

from collections.abc import Callable
from enum import StrEnum


class Activity(StrEnum):
    IDLE = "Idle"
    BUSY = "Busy"
    SUSPENDED = "Suspended"
    VACATING = "Vacating"
    KILLING = "Killing"


def next_activity(activity: Activity, is_true: Callable[[str], bool]) -> Activity:
    """The activity that policy asks for. `is_true` evaluates a slot's attribute against its job."""
    if activity is Activity.VACATING:
        return Activity.KILLING if is_true("KILL") else activity
    if activity not in (Activity.BUSY, Activity.SUSPENDED):
        return activity
    if is_true("PREEMPT"):
        return Activity.VACATING
    # SUSPEND beats CONTINUE, or a job for which both hold would stop and go on every check.
    if is_true("SUSPEND"):
        return Activity.SUSPENDED
    return Activity.BUSY if activity is Activity.BUSY or is_true("CONTINUE") else activity
