"""Slips that can be seen without a pool, in ads, submit files and condor_config files."""

from scheduler_core.diagnosis.lint.ads import lint_job, lint_slot
from scheduler_core.diagnosis.lint.files import lint_file

__all__ = ["lint_file", "lint_job", "lint_slot"]
