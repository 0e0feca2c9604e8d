"""The one detector of mistakes, in ads, submit files and condor_config files.

The checks are in `checks`, which says how to add one. A pool is optional evidence to them.
"""

from scheduler_core.diagnosis.lint.ads import lint_job, lint_slot
from scheduler_core.diagnosis.lint.detector import find_mistake
from scheduler_core.diagnosis.lint.files import lint_file
from scheduler_core.diagnosis.lint.mistake import Mistake

__all__ = ["Mistake", "find_mistake", "lint_file", "lint_job", "lint_slot"]
