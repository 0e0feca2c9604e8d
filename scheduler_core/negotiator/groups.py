"""Accounting groups: their tree, their quotas, and the turns that they take in a cycle."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from scheduler_core.classad import ClassAd
from scheduler_core.model.accounting import NO_GROUP
from scheduler_core.negotiator.settings import NegotiatorSettings

#: Slot weight by group. That of a group leaves out its subgroups'.
ByGroup = Mapping["Group", float]


@dataclass(eq=False)
class Group:
    name: str
    parent: "Group | None" = None
    children: list["Group"] = field(default_factory=list)
    #: The knob that gives its quota. If none does, the static one, which an admin would set.
    knob: str = ""
    is_static: bool = False
    #: The knob's value: slot weight if it is static, else a fraction of the parent's quota.
    configured: float = 0
    accepts_surplus: bool = True
    autoregroups: bool = False
    #: The slot weight that is due to it with its subgroups, and to its own users.
    subtree_quota: float = 0
    quota: float = 0

    @property
    def lineage(self) -> list["Group"]:
        """The group and its ancestors, the root last."""
        return [self, *(self.parent.lineage if self.parent else ())]

    @property
    def hard_limit(self) -> float:
        """What it may use together with its subgroups."""
        if self.accepts_surplus:
            return inf
        return self.configured if self.is_static else self.subtree_quota

    def subtree_total(self, amounts: ByGroup) -> float:
        return amounts.get(self, 0) + sum(child.subtree_total(amounts) for child in self.children)


class GroupTree:
    def __init__(self, settings: NegotiatorSettings, pool_size: float) -> None:
        self._settings, self.root = settings, Group(NO_GROUP)
        self._sort_expr = settings.expr("GROUP_SORT_EXPR")
        self._by_name = {"": self.root}
        for name in sorted(settings.words("GROUP_NAMES"), key=lambda n: (n.count("."), n.lower())):
            # HTCondor drops a group whose parent is not listed.
            parent = self._by_name.get(name.lower().rpartition(".")[0])
            if parent and name != NO_GROUP and name.lower() not in self._by_name:
                parent.children.append(self._read(name, parent))
                self._by_name[name.lower()] = parent.children[-1]
        self.groups = list(self._by_name.values())
        self.root.autoregroups = any(group.autoregroups for group in self.groups)
        self.resize(pool_size)

    def resize(self, pool_size: float) -> None:
        self._pool_size, self._most = pool_size, dict[Group, float]()
        self._assign_quotas(self.root, pool_size)

    def _read(self, name: str, parent: Group) -> Group:
        settings = self._settings
        static, dynamic = f"GROUP_QUOTA_{name}", f"GROUP_QUOTA_DYNAMIC_{name}"
        knob = settings.first_set(static, dynamic, static)
        surplus, regroups = (
            settings.flag(settings.first_set(f"{each}_{name}", each))
            for each in ("GROUP_ACCEPT_SURPLUS", "GROUP_AUTOREGROUP")
        )
        quota = settings.number(knob)
        return Group(name, parent, [], knob, knob == static, quota, surplus, regroups)

    def _assign_quotas(self, group: Group, quota: float) -> None:
        may_oversubscribe = self._settings.flag("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION")
        static = sum(child.configured for child in group.children if child.is_static)
        dynamic = sum(child.configured for child in group.children if not child.is_static)
        granted = static if may_oversubscribe else min(static, quota)
        scales = {True: granted / (static or 1), False: max(0, quota - granted) / max(dynamic, 1)}
        for child in group.children if quota > 0 else ():
            self._assign_quotas(child, child.configured * scales[child.is_static])
        rest = max(0, quota - sum(child.subtree_quota for child in group.children))
        group.subtree_quota = quota
        group.quota = quota if may_oversubscribe and group.parent else rest

    def group_of(self, submitter: str) -> Group:
        """The deepest group that the name lies in. Its last part is always the user's."""
        name = submitter.lower().partition("@")[0]
        while (name := name.rpartition(".")[0]) not in self._by_name:
            pass
        return self._by_name[name]

    def turns(self, demand: ByGroup, usage: ByGroup) -> Iterator[tuple[Group, int]]:
        """Each group in its turn, with the most that it may then use.

        `usage` is read afresh for each turn, so the caller adds its matches to it.
        """
        settings, wanted = self._settings, dict(demand)
        step = max(1, settings.number("GROUP_QUOTA_ROUND_ROBIN_RATE", inf))
        may_preempt = settings.flag("NEGOTIATOR_CONSIDER_PREEMPTION")
        for _ in range(int(settings.number("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS", 3))):
            before = {group: usage.get(group, 0) for group in self.groups}
            allotted = _Allotment(self.root, wanted).given
            if self.root.autoregroups:
                allotted[self.root] = self._pool_size
            targets = {
                group: max(allotted[group], group.quota)
                for group in sorted(self.groups, key=lambda g: self._place(g, allotted, before))
                if allotted[group] > (0 if may_preempt else before[group])
            }
            widest = max((target - before[group] for group, target in targets.items()), default=0)
            reached = 0.0
            while reached < 1:
                reached = min(1, reached + step / widest) if widest > 0 else 1
                for group, target in targets.items():
                    more = target - before[group]
                    more = min(more, more * reached, self._headroom(group, usage))
                    yield group, int(before[group] + more)
            short = {group for group in self.groups if usage.get(group, 0) < allotted[group]}
            if not short:
                return
            wanted |= {group: usage.get(group, 0) for group in short}

    def _place(self, group: Group, allotted: ByGroup, usage: ByGroup) -> float:
        if group is self.root and group.autoregroups:
            return inf
        facts = ClassAd({
            "AccountingGroup": group.name, "GroupQuota": float(group.quota),
            "GroupResourcesInUse": float(usage[group]), "GroupResourcesAllocated": allotted[group],
            "Place": self._sort_expr or 0,
        })  # fmt: skip
        place = facts.number("Place")
        return inf if place is None else place

    def _headroom(self, group: Group, usage: ByGroup) -> float:
        if not self._settings.flag("NEGOTIATOR_STRICT_ENFORCE_QUOTA"):
            return inf
        return max(0, min(each.hard_limit - each.subtree_total(usage) for each in group.lineage))

    def most_for(self, group: Group) -> float:
        """What the group's users could have if nobody else wanted anything; -1 with no turn."""
        if group not in self._most:
            turns = self.turns({group: self._pool_size}, {})
            served = (group, self.root) if group.autoregroups else (group,)
            self._most[group] = max((pie for each, pie in turns if each in served), default=-1)
        return self._most[group]


class _Allotment:
    """Each group gets its demand up to its quota, and what is left goes to those that accept it."""

    def __init__(self, root: Group, demand: ByGroup) -> None:
        self.given: dict[Group, float] = Counter()  # type: ignore[assignment]
        self._demand = demand
        self._settle(root)

    def _settle(self, group: Group) -> float:
        """Gives the quota that the group and its subgroups leave unused."""
        self.given[group] = min(self._demand.get(group, 0), group.quota)
        surplus = group.quota - self.given[group] + sum(map(self._settle, group.children))
        return self._share_out(group, surplus)

    def _lack(self, group: Group) -> float:
        return max(0, self._demand.get(group, 0) - self.given[group])

    def _subtree_lack(self, group: Group) -> float:
        takers = (child for child in group.children if child.accepts_surplus)
        return self._lack(group) + sum(map(self._subtree_lack, takers))

    def _share_out(self, group: Group, surplus: float) -> float:
        """Divide by quota, and then equally, among the group and its children. Gives the rest."""
        lacks = {each: self._subtree_lack(each) for each in group.children if each.accepts_surplus}
        lacks[group] = self._lack(group)
        quotas = {each: each.subtree_quota for each in lacks} | {group: group.quota}
        shares = dict.fromkeys(lacks, 0.0)
        for weights in (quotas, dict.fromkeys(lacks, 1.0)):
            wanting = [each for each in lacks if weights[each] and shares[each] < lacks[each]]
            total = sum(weights[each] for each in wanting)
            # Those that are satisfied soonest go first, so that the rest share what they leave.
            for each in sorted(wanting, key=lambda g: (lacks[g] - shares[g]) / weights[g]):
                share = min(lacks[each] - shares[each], surplus * weights[each] / total)
                shares[each] += share
                surplus, total = surplus - share, total - weights[each]
        self.given[group] += shares.pop(group)
        for child, share in shares.items():
            self._share_out(child, share)
        return surplus
