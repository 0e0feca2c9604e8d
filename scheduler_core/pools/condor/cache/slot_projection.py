"""Turning what a question needs of slots into the names to ask the collector for."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from scheduler_core.classad import ClassAd
from scheduler_core.classad.bulk_lookup import names_across, strings_across, texts_across
from scheduler_core.classad.references import ANYTHING, names_in_text, without_targets_names
from scheduler_core.model.needs import EVERY_SLOT

#: By a constraint, the lower-case names to fetch of the slots that it selects.
Selections = dict[str, frozenset[str]]

WHOLE = frozenset({ANYTHING})
# This lists each device's own ad, under a name that no other machine has. So the slots that have it
# are read whole, and only once an answer needs it.
_DEVICES, _WITH_DEVICES = "availablegpus", "AvailableGPUs =!= undefined"
# An attribute that leads to more than this has names of each machine's own too.
_MOST_NAMES_FOLLOWED = 200


class SlotProjection:
    """It only saves queries: a name that it misses raises NotFetched, and is fetched then."""

    def __init__(self, sample: Sequence[ClassAd]) -> None:
        """`sample` has a few whole ads, which show how names are spelled and what they refer to."""
        self._spellings = {name.lower(): name for name in sorted(names_across(sample))}
        self._usual = frozenset(self._spellings)
        self._sample, self.has_sample = sample, bool(sample)
        #: The names that each attribute has been seen to lead to.
        self._references = defaultdict[str, set[str]](set)

    def learn(self, ads: Sequence[ClassAd], keys: frozenset[str]) -> None:
        """Note what the ads refer to, under those keys that are likely to hold expressions."""
        known = dict(self._references)
        unseen = set[str]().union(*known.values()) - self._usual
        self._follow(ads, [key for key in keys if known.get(key) or key in unseen])

    def _follow(self, ads: Sequence[ClassAd], keys: Iterable[str]) -> None:
        for key in filter(_DEVICES.__ne__, keys):
            texts = filter(None, set(texts_across(ads, key)))
            code = [text for text in texts if not (text[0] == '"' or text[0].isdigit())]
            if key == "machineresources":
                resources = re.findall(r"\w+", " ".join(set(strings_across(ads, key))))
                code += [f"{each} + TotalSlot{each}" for each in resources]
            if ads is not self._sample:  # A name of the job's is worth no query of its own.
                code = list(map(without_targets_names, code))
            if len(self._references[key]) <= _MOST_NAMES_FOLLOWED:
                self._references[key] |= self._names_in(code)
                self._references[key].discard(_DEVICES)

    def selections(self, wanted: Mapping[str, frozenset[str]]) -> Selections:
        """The queries that fetch `wanted`. That for every slot is the first."""
        if ANYTHING in wanted[EVERY_SLOT]:
            return {EVERY_SLOT: WHOLE}
        some = {
            where: WHOLE if ANYTHING in texts else self._reached(texts)
            for where, texts in wanted.items()
        }
        common = some[EVERY_SLOT]
        if any(_DEVICES in keys for keys in some.values()):
            some[_WITH_DEVICES] = WHOLE
        return {EVERY_SLOT: common} | {w: k - common for w, k in some.items() if k - common}

    def spelling(self, key: str) -> str:
        """The name in its usual letter case, since the collector answers as it was asked."""
        return self._spellings.get(key, key)

    def _reached(self, texts: Collection[str]) -> frozenset[str]:
        found, new = set[str](), self._names_in(texts)
        while new:
            found |= new
            self._follow(self._sample, new - self._references.keys())
            further = (self._references[key] for key in new)
            new = set[str]().union(*(f for f in further if len(f) <= _MOST_NAMES_FOLLOWED)) - found
        return frozenset(found)

    def _names_in(self, texts: Collection[str]) -> set[str]:
        for word in re.findall(r"[A-Za-z_]\w*", " ".join(sorted(texts))):
            self._spellings.setdefault(word.lower(), word)
        return set[str]().union(*map(names_in_text, texts)) - WHOLE
