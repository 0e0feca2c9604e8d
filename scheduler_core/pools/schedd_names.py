"""The names of schedds, as people type them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from scheduler_core.model import JobId, JobRef
from scheduler_core.pools.pool import BadRequest

_MOST_LISTED = 9


def check_schedds(refs: Iterable[JobId | JobRef], known: Collection[str]) -> None:
    """A schedd that is mistyped must not pass for one that lacks the job. Raises BadRequest."""
    for typed in {ref.schedd for ref in refs if isinstance(ref, JobRef)}.difference(known, [""]):
        names = sorted(filter(None, known))
        close = [name for name in names if name.lower().startswith(typed.lower())]
        close = (close or get_close_matches(typed, names, n=1))[:_MOST_LISTED]
        hint = f"it has {', '.join(names[:_MOST_LISTED])}" if names else "write the number alone"
        if close:
            hint = f"did you mean {' or '.join(close)}?"
        raise BadRequest(f"this pool has no schedd {typed}; {hint}")
