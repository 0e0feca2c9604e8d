"""Moved to scheduler_core.pacing."""

from scheduler_core.pacing import checked as checked
from scheduler_core.pacing import checkpoint as checkpoint
