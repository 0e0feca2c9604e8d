"""The settings that a replay can change, and a pool with them changed."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatch

from scheduler_core.classad import ClassAd, ClassAdSyntaxError, Expr, Storable
from scheduler_core.classad.references import ANYTHING, SCOPES, names_in_text, reachable
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.negotiation.model_inputs import model_inputs
from scheduler_core.forecast.what_if import expanded
from scheduler_core.model import Job, Slot, Snapshot
from scheduler_core.model.accounting import account_key
from scheduler_core.negotiator.accounts import Customer, first_factor
from scheduler_core.negotiator.settings import FAMILIES, STOCK, UNMODELLED, NegotiatorSettings
from scheduler_core.pools import BadRequest

_NOT_SIMULATED = (*UNMODELLED, "PREEMPTION_RANK", "PREEMPTION_REQUIREMENTS")
_KNOBS = {*STOCK, "CLAIM_WORKLIFE", "MAX_JOBS_RUNNING", "START"}.difference(_NOT_SIMULATED)
_KNOBS |= {"NEGOTIATOR_INTERVAL", "NEGOTIATOR_CYCLE_DELAY"}
_TEXTS = ("GROUP_NAMES", "ACCOUNTANT_LOCAL_DOMAIN")
_EXPRESSIONS = ("_RANK", "_CONSTRAINT", "_EXPR", "SLOT_WEIGHT", "START")
_OF_A_GROUP = re.compile(
    r"GROUP_(?:ACCEPT_SURPLUS|AUTOREGROUP|QUOTA(?:_DYNAMIC)?|PRIO_FACTOR)_(.+)"
)
#: What may follow the name of a user or of machines, with its least and its greatest value.
_OF_A_USER = {"PriorityFactor": (1, 1e30), "Ceiling": (-1, 2**31), "Floor": (0, 2**31)}
_SUFFIXES = _OF_A_USER | {"Count": (0, 10_000)}
_FLAGS = ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP")
_MOST_SLOTS = 100_000


class PolicyChange:
    """Raises BadRequest, with the name of any setting that is unknown or has a bad value."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self._knobs: dict[str, str] = {}
        #: By suffix, and by the name before it.
        self._named: dict[str, dict[str, float]] = {suffix: {} for suffix in _SUFFIXES}
        for name, text in settings.items():
            subject, _, end = name.rpartition(".")
            if suffix := next((e for e in _SUFFIXES if subject and e.lower() == end.lower()), ""):
                self._named[suffix][subject] = _number(name, text, *_SUFFIXES[suffix])
            else:
                self._knobs[name.upper()] = _checked(name, text.strip())

    def __bool__(self) -> bool:
        return bool(self._knobs or any(self._named.values()))

    def significant_names(self, analysis: PoolAnalysis) -> frozenset[str]:
        """In lower case, what a match or a policy may read of a job, with or without the change."""
        texts = (text for knob, text in self._knobs.items() if knob.endswith(_EXPRESSIONS))
        names = analysis.index.names_reached(set[str]().union(*map(names_in_text, texts)))
        return model_inputs(analysis).significant_names | names - SCOPES - {ANYTHING}

    def applied(self, analysis: PoolAnalysis, jobs: Collection[Job]) -> Snapshot:
        """`jobs` has one of each kind in the period."""
        pool, inputs = analysis.snapshot, model_inputs(analysis)
        knobs = {k: v for k, v in inputs.knobs.items() if k.partition("@")[0] not in self._knobs}
        after = NegotiatorSettings(knobs := knobs | self._knobs)
        limits = (limit for job in jobs for limit in inputs.limits_of(job) if not limit.schedd)
        self._check_names(after, {limit.name.upper() for limit in limits})
        customers = list(dict.fromkeys(map(inputs.customer_of, jobs)))
        users = tuple(self._users(pool, customers, inputs.settings, after))
        return replace(pool, settings=knobs, users=users, slots=tuple(self._slots(pool)))

    def _check_names(self, settings: NegotiatorSettings, limits: Collection[str]) -> None:
        groups = {name.upper() for name in settings.words("GROUP_NAMES")}
        used = {f"{name}_LIMIT" for name in limits}
        used |= {f"CONCURRENCY_LIMIT_DEFAULT_{name.rpartition('.')[0]}" for name in limits}
        for knob in sorted(self._knobs.keys() - _KNOBS):
            if found := _OF_A_GROUP.fullmatch(knob):
                if found[1] not in groups:
                    raise _unknown(knob, f"GROUP_NAMES has no group {found[1].lower()}")
                if "_DYNAMIC_" in knob and settings.text(static := f"GROUP_QUOTA_{found[1]}"):
                    raise _unknown(knob, f"{static} overrides it; clear that with {static}=")
            elif knob not in used:
                raise _unknown(knob, "no job of the period uses a concurrency limit of that name")
        for knob in settings.invalid():
            raise _unknown(knob, "the negotiator would not run with that value")

    def _users(
        self,
        pool: Snapshot,
        customers: Collection[Customer],
        before: NegotiatorSettings,
        after: NegotiatorSettings,
    ) -> Iterator[ClassAd]:
        edits: dict[Customer, dict[str, Storable]] = {customer: {} for customer in customers}
        for each in customers:
            # A factor that nobody set follows the knobs, as on a pool that always had the new ones.
            if each.factor == first_factor(before, each.name, each.group.name):
                edits[each]["PriorityFactor"] = first_factor(after, each.name, each.group.name)
        for suffix in _OF_A_USER:
            for name, value in self._named[suffix].items():
                named = [each for each in customers if name.lower() in _names_of(each)]
                if not named:
                    raise _unknown(f"{name}.{suffix}", f"no job of the period is charged to {name}")
                for each in named:
                    edits[each][suffix] = value
        yield from pool.users
        for each, edit in edits.items():
            own = {"PriorityFactor": each.factor, "Floor": each.floor, **edit}
            ceiling = -1 if each.ceiling > 2**31 else each.ceiling
            yield ClassAd({"Name": each.name, "Ceiling": ceiling, **own})

    def _slots(self, pool: Snapshot) -> Iterator[Slot]:
        counts = dict.fromkeys(pool.slot_by_name, 1)
        for pattern, count in self._named["Count"].items():
            named = [slot.name for slot in pool.slots if _is_on(slot, pattern.lower())]
            if not named:
                raise _unknown(f"{pattern}.Count", f"the pool has no machine {pattern}")
            if count % 1:
                raise _unknown(f"{pattern}.Count", "it takes a whole number")
            counts |= dict.fromkeys(named, int(count))
        if sum(counts.values()) > max(_MOST_SLOTS, len(counts)):
            raise BadRequest(f"Count would give the pool more than {_MOST_SLOTS:,} slots")
        for slot in pool.slots:
            ad = self._slot_ad(slot.ad)
            for copy in range(counts[slot.name]):
                yield Slot(f"{slot.name}-copy{copy}" if copy else slot.name, ad)

    def _slot_ad(self, ad: ClassAd) -> ClassAd:
        if weight := self._knobs.get("SLOT_WEIGHT"):
            ad = ad.updated({"SlotWeight": Expr(weight)})
        if start := self._knobs.get("START"):
            ad = ad.updated({"Start": expanded("START", start, ad.get("Start", Expr("true")))})
            if "start" not in reachable(ad, ["requirements"]):  # as in a dump made by hand
                ad = ad.updated(
                    {"Requirements": Expr(f"START && ({ad.get('Requirements', True)})")}
                )
        return ad


def _names_of(customer: Customer) -> tuple[str, ...]:
    """An account in a group also goes by its user's name."""
    short = account_key(customer.name)
    return customer.name.lower(), short, short.removeprefix(f"{customer.group.name.lower()}.")


def _is_on(slot: Slot, pattern: str) -> bool:
    names = (slot.startd, slot.machine, slot.machine.partition(".")[0], slot.name)
    return any(fnmatch(name.lower(), pattern) for name in names)


def _unknown(name: str, reason: str) -> BadRequest:
    return BadRequest(f"cannot set {name}: {reason}")


def _number(name: str, text: str, least: float, most: float) -> float:
    value = ClassAd({"value": Expr(text)}).number("value")
    if value is None or not least <= value <= most:
        raise _unknown(name, f"it takes a number from {least:g} to {most:g}, and not {text!r}")
    return value


def _checked(name: str, text: str) -> str:
    knob = name.upper()
    if knob in _NOT_SIMULATED:
        raise _unknown(name, "a replay does not model it")
    if knob not in _KNOBS and not re.fullmatch("|".join(FAMILIES), knob):
        near = get_close_matches(knob, sorted(_KNOBS), 1, 0.8)
        hint = f"did you mean {near[0]}?" if near else "docs/forecast.md lists those that it does"
        raise _unknown(name, f"a replay does not know or does not model it; {hint}")
    if knob in _TEXTS or (not text and knob != "START"):
        return text
    try:
        expr = expanded(knob, text, Expr("true") if knob == "START" else None)
    except (ClassAdSyntaxError, ValueError) as error:
        raise _unknown(name, str(error)) from None
    if knob.endswith(_EXPRESSIONS):
        return text if knob == "START" else expr.text
    if not (knob.startswith(_FLAGS) or STOCK.get(knob) in ("true", "false")):
        _number(name, expr.text, -1 if knob == "CLAIM_WORKLIFE" else 0, 1e100)
    elif ClassAd({"value": expr}).value("value") not in (True, False):
        raise _unknown(name, f"it takes true or false, and not {text!r}")
    return expr.text
