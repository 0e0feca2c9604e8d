"""Submit files: expand one into job ads, or inspect one without submitting it."""

from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.inspection import QueueStatement, inspect_submit
from scheduler_core.files.submit.make_jobs import ExpandedSubmit, expand_submit

__all__ = ["ExpandedSubmit", "QueueStatement", "Submitter", "expand_submit", "inspect_submit"]
