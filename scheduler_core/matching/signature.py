"""Grouping like jobs: those that agree on some attributes, and on all that those refer to."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import names_in_text, reachable
from scheduler_core.model import Job
from scheduler_core.support.caching import bounded_cache
from scheduler_core.support.cancel import yielding


class Signature(NamedTuple):
    """Ads with one signature are alike, unless it reads ANYTHING: then they may still differ."""

    #: The names that were given, and all that they lead to.
    read: frozenset[str]
    #: The ad's text under each of those names, in order of name.
    texts: tuple[str | None, ...]


def signature_of(ad: ClassAd, names: Iterable[str]) -> Signature:
    """`names` are the attributes that the caller reads, in lower case."""
    read, in_order = _shared(frozenset(reachable(ad, names)))
    return Signature(read, ad.texts(in_order))


def group_by_signature(
    jobs: Iterable[Job], names: Collection[str]
) -> Iterator[tuple[frozenset[str], list[Job]]]:
    """Each schedd's like jobs, with the names that they agree on.

    Following references is slow, so it is done for a whole group at once, one step at a time, and
    no further for a job that is found to be like no other.
    """
    pending = [(jobs, frozenset(names), tuple(names))]
    for candidates, read, step in pending:
        groups: dict[tuple[str, tuple[str | None, ...]], list[Job]] = {}
        for job in candidates:
            groups.setdefault((job.id.schedd, job.ad.lookup_all(step)), []).append(job)
        for (_, texts), group in yielding(groups.items()):
            if len(group) > 1 and (further := set().union(*map(names_in_text, texts)) - read):
                pending.append((yielding(group), read | further, tuple(sorted(further))))
            else:
                yield read, group


@bounded_cache(1024)
def _shared(names: frozenset[str]) -> tuple[frozenset[str], tuple[str, ...]]:
    """One copy of the names for all signatures that read them, and the names in order."""
    return names, tuple(sorted(names))
