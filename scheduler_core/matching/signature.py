"""Grouping like jobs: those that agree on some attributes, and on all that those refer to."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import names_in_text, reachable
from scheduler_core.model import Job
from scheduler_core.support.caching import bounded_cache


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
) -> list[tuple[frozenset[str], list[Job]]]:
    """Each schedd's like jobs, with the names that they agree on, in order of their first jobs."""
    groups: dict[tuple[str, frozenset[str], tuple[str | None, ...]], list[Job]] = {}
    # Following references is slow, so each job first tries the names of the last one with the same
    # Requirements. They are its own too if the texts under them have the same references.
    guesses: dict[object, tuple[frozenset[str], tuple[str, ...], list[frozenset[str]] | None]] = {}
    for job in jobs:
        requirements = job.ad.texts(("requirements",))
        read, in_order, references = guesses.get(requirements) or (frozenset(), (), None)
        texts = job.ad.lookup_all(in_order)
        group = groups.get((job.id.schedd, read, texts))
        if group is None:
            if list(map(names_in_text, texts)) != references:
                read, texts = signature_of(job.ad, names)
                guesses[requirements] = *_shared(read), list(map(names_in_text, texts))
            group = groups.setdefault((job.id.schedd, read, texts), [])
        group.append(job)
    return [(read, group) for (_, read, _), group in groups.items()]


@bounded_cache(1024)
def _shared(names: frozenset[str]) -> tuple[frozenset[str], tuple[str, ...]]:
    """One copy of the names for all signatures that read them, and the names in order."""
    return names, tuple(sorted(names))
