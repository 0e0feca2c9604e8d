"""Tasks that need both a diagnosis and a Pool."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler_core.diagnosis.findings import Cause, Diagnosis, Finding, Fix, Severity, Verdict
    from scheduler_core.operations.diagnose import DoctorReport, WhyReport, doctor, why

__all__ = [
    "Cause",
    "Diagnosis",
    "DoctorReport",
    "Finding",
    "Fix",
    "Severity",
    "Verdict",
    "WhyReport",
    "doctor",
    "why",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that a command which needs no diagnosis starts fast."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    results = import_module("scheduler_core.diagnosis.findings")
    return getattr(results, name, None) or getattr(import_module(f"{__name__}.diagnose"), name)
