"""Reconfiguring and restarting daemons. The tools only send a command, so each is followed up."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.condor_cli.central_manager import addresses, daemon_ads
from scheduler_core.condor_cli.constraints import constraint_words
from scheduler_core.condor_cli.daemon_address import NoSuchDaemon, daemon_named
from scheduler_core.condor_cli.master import ChildDaemon, Master, check_answers, kind_of
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.startd import Startd
from scheduler_core.condor_cli.tools import Denied, Tools, failure
from scheduler_core.model import JobStatus, Slot
from scheduler_core.model.actions import Answer, Outcome, Reconfig, Restart, Result
from scheduler_core.model.daemon import DaemonId, DaemonKind
from scheduler_core.model.daemon_ads import ChildState, start_of
from scheduler_core.model.job import Universe
from scheduler_core.model.units import pluralize
from scheduler_core.policy.retirement import why_any_drain_evicts
from scheduler_core.pools.condor.draining import job_ads
from scheduler_core.pools.condor.job_actions import outcome_of
from scheduler_core.pools.condor.master_log import read_master_log
from scheduler_core.support.poller import at_once
from scheduler_core.support.waiting import wait_until
from scheduler_core.transport.runner import ToolError

_RECONFIG_SECONDS, _RESTART_SECONDS, _SECONDS_TO_STOP = 20, 60, 20
_NOT_RESTARTED = {
    ChildState.DEAD: "is down; its master will start it after a pause, or at once on condor_on",
    ChildState.OFF: "is switched off",
    ChildState.UNSTARTED: "is not running",
    ChildState.STOPPING: "is already being stopped by its master",
}


@dataclass(frozen=True)
class _Target:
    """A daemon as it was before the action."""

    master: Master
    #: The daemon's name in the master's DAEMON_LIST, which is the key of the next two.
    entry: str
    children: dict[str, ChildDaemon]
    daemons: dict[str, DaemonId]

    @property
    def tools(self) -> Tools:
        return self.master.tools

    @property
    def daemon(self) -> DaemonId:
        return self.daemons[self.entry]

    @cached_property
    def ad(self) -> ClassAd:
        return self.listed_now()

    def listed_now(self) -> ClassAd:
        """The collector's ad of it; empty if there is none."""
        return daemon_ads(self.tools, self.daemon.kind, self.master.host).get(
            self.daemon, ClassAd()
        )

    @property
    def address(self) -> str:
        return self.ad.string("MyAddress") or self.children[self.entry].address

    def stopped_with_it(self, kind: DaemonKind) -> list["_Target"]:
        """The running daemons of this kind that its restart stops, which may be itself."""
        entries = self.daemons if self.entry == "MASTER" else [self.entry]
        running = (each for each in entries if self.children[each].pid)
        return [replace(self, entry=it) for it in running if kind_of(it) is kind]

    def slots(self) -> list[Slot]:
        return Startd(self.tools, Slot.of(ClassAd({"MyAddress": self.address}))).slots()

    def send(self, tool: str, *words: str) -> None:
        # Through its ad, the tool gets the rights that the collector grants to a pool's admins.
        choice = constraint_words(Expr(f"MyAddress == {to_text(self.address)}"))
        where = choice if "MyAddress" in self.ad else ("-addr", self.address)
        _send(self.tools, tool, *words, *where)


def _send(tools: Tools, tool: str, *words: str) -> None:
    done = tools.change(tool, *words)
    # With a constraint, these tools exit 0 even when they are denied.
    if "Sent " not in done.out:
        raise failure(tool, done)


def daemon_meant(action: Reconfig | Restart, typed: str, names: Collection[str]) -> str:
    """In a reconfig, any daemon's name stands for its master. Raises NoSuchDaemon."""
    host = typed.rpartition("@")[2]
    if not host:
        raise NoSuchDaemon("a machine's name cannot be empty")
    with suppress(NoSuchDaemon):
        return daemon_named(action.kind, typed, names)
    return daemon_named(action.kind, host if isinstance(action, Reconfig) else typed, names)


def act_on_daemons(tools: Tools, action: Reconfig | Restart, names: Sequence[str]) -> list[Result]:
    """A name is only looked up, and never reaches a tool. Raises ToolError for the collector."""
    masters = daemon_ads(tools, DaemonKind.MASTER)
    listed = masters if action.kind is DaemonKind.MASTER else daemon_ads(tools, action.kind)

    def find(typed: str) -> _Target | Answer:
        try:
            return _find(tools, action, typed, masters.values(), listed)
        except NoSuchDaemon as error:
            return Outcome.NOT_FOUND, str(error)
        except ToolError as error:
            return outcome_of(error), f"nothing was sent, for want of its master: {error}"

    def act(target: _Target) -> Answer:
        try:
            return _restart(target, action) if isinstance(action, Restart) else _reconfig(target)
        except ToolError as error:
            return outcome_of(error), f"{target.daemon}: {error}"

    found = at_once(find, names)
    targets = {each.daemon: each for each in found if isinstance(each, _Target)}
    answers = dict(zip(targets, at_once(act, list(targets.values())), strict=True))
    return [
        Result(name, *(answers[each.daemon] if isinstance(each, _Target) else each))
        for name, each in zip(names, found, strict=True)
    ]


def _find(
    tools: Tools,
    action: Reconfig | Restart,
    typed: str,
    masters: Collection[ClassAd],
    listed: Mapping[DaemonId, ClassAd],
) -> _Target | Answer:
    """Look among the masters' children, since the collector may not list a daemon that is down."""
    kind = action.kind
    own = next((ad for each, ad in listed.items() if each.name.lower() == typed.lower()), None)
    host = (own.string("Machine") if own else typed.rpartition("@")[2]).lower()
    if kind is DaemonKind.MASTER:
        masters = [listed[DaemonId(kind, daemon_meant(action, typed, [it.name for it in listed]))]]
    else:
        masters = [
            ad for ad in masters if f"{ad.string('Machine').lower()}.".startswith(f"{host}.")
        ]
    targets = {}
    for master in (Master(tools, ad) for ad in masters):
        children = master.children()
        daemons = master.daemons(children)
        for entry, daemon in daemons.items():
            if daemon.kind is kind:
                targets[daemon.name] = _Target(master, entry, children, daemons)
    if own and own.string("Name") not in targets:
        return Outcome.WRONG_STATE, "no master in the collector runs it, so it might not come back"
    if not targets:
        lack = f"runs no {kind}" if masters else "is no machine that the collector lists"
        raise NoSuchDaemon(f"{typed} {lack}")
    return targets[daemon_meant(action, typed, targets)]


def _reconfig(target: _Target) -> Answer:
    master, last = target.master, target.ad.integer("DaemonLastReconfigTime")

    def has_reported() -> bool:
        master.children()  # There is no use in waiting for a master that has died.
        return target.listed_now().integer("DaemonLastReconfigTime") > last

    time.sleep(1)  # The ad counts in seconds, so this keeps two reconfigs apart.
    target.send("condor_reconfig", "-master")
    try:
        if not wait_until(has_reported, _RECONFIG_SECONDS):
            return Outcome.UNKNOWN, "the master took the request, but has not reported a reconfig"
        # A daemon that answers has dealt with the master's signal, which came first.
        time.sleep(1)
        running = [
            (entry, it) for entry, it in master.children().items() if it.pid and kind_of(entry)
        ]
        answers = at_once(lambda each: _answers(target.tools, each[1]), running)
        after = master.children()
    except ToolError as error:
        return Outcome.UNKNOWN, f"the new configuration may have stopped the master: {error}"
    if died := [entry for entry in after if _has_died(target.children.get(entry), after[entry])]:
        return Outcome.UNKNOWN, f"after the reconfig, {_exits(master, died)}; its log says why"
    if silent := [entry for (entry, _), has in zip(running, answers, strict=True) if not has]:
        return Outcome.UNKNOWN, f"the master took it, but {' and '.join(silent)} did not answer"
    down = [entry for entry, child in after.items() if child.state is ChildState.DEAD]
    note = f"; {' and '.join(down)} was down before, and still is" if down else ""
    return Outcome.DONE, f"{pluralize(len(running), 'daemon')} read the configuration again{note}"


def _answers(tools: Tools, child: ChildDaemon) -> bool:
    try:
        check_answers(tools, child.address)
    except ToolError as error:
        return isinstance(error, Denied)
    return True


def _has_died(before: ChildDaemon | None, after: ChildDaemon) -> bool:
    if before is None:
        return after.state is ChildState.DEAD
    return before.state is not ChildState.STOPPING and before.pid not in (0, after.pid)


def _exits(master: Master, entries: Sequence[str]) -> str:
    exits = read_master_log(master).exits
    return ", and ".join(f"{it} {exits[it][-1].how if it in exits else 'exited'}" for it in entries)


def _restart(target: _Target, action: Restart) -> Answer:
    if obstacle := _NOT_RESTARTED.get(target.children[target.entry].state):
        return Outcome.WRONG_STATE, f"the {target.daemon} {obstacle}"
    startds, is_master = target.stopped_with_it(DaemonKind.STARTD), target.entry == "MASTER"
    waits = action.kind_has_jobs and not action.evict
    busy = {it.entry: [slot for slot in it.slots() if slot.is_busy] for it in startds}
    if waits and (refusal := _why_jobs_would_die(target, busy)):
        return refusal
    for startd in startds if is_master and waits else ():
        # A master only signals its startds, even in a peaceful restart, and they then evict. With
        # no kind named, the tool first makes a startd peaceful; it finds no master to restart.
        startd.send("condor_restart", "-peaceful")
        startd.slots()  # Once it answers this, it has taken that.
    # A schedd that stops fast leaves its jobs running. A master has no fast restart.
    is_fast = action.kind is DaemonKind.SCHEDD or (action.evict and not is_master)
    target.send("condor_restart", f"-{action.kind}", *["-peaceful"] * waits, *["-fast"] * is_fast)
    for startd in startds if is_master and action.evict else ():
        with suppress(ToolError):  # An idle one has gone already.
            startd.send("condor_restart", "-startd", "-fast")
    progress = _Progress(target, startds if waits else [])
    wait_until(progress.has_outcome, _RESTART_SECONDS)
    outcome, message = progress.answer
    evicted = sum(map(len, busy.values())) * (action.evict and outcome is Outcome.DONE)
    return outcome, message + f"; it evicted {pluralize(evicted, 'job')}" * bool(evicted)


def _why_jobs_would_die(target: _Target, busy: dict[str, list[Slot]]) -> Answer | None:
    """`busy` has the busy slots of each startd, by its entry."""
    schedds = target.stopped_with_it(DaemonKind.SCHEDD)
    for entry in filter(busy.get, busy.keys() - {"STARTD"}) if schedds else ():
        problem = f"its schedd would stop while {entry} still runs jobs; drain that first"
        return Outcome.WRONG_STATE, problem
    slots = [slot for some in busy.values() for slot in some]
    try:
        if local := sum(map(_local_jobs, schedds)):
            problem = f"its schedd would kill {pluralize(local, 'job')} of the local universe"
            return Outcome.WRONG_STATE, f"{problem}; wait for that, or restart with eviction"
        jobs = job_ads(target.tools, slots, addresses(target.tools, "schedd")) if slots else {}
    except ToolError as error:
        return Outcome.UNKNOWN, f"not tried, as its jobs' schedd failed: {error}"
    problem = why_any_drain_evicts(slots, jobs).replace("drain", "restart")
    return (Outcome.WRONG_STATE, problem) if problem else None


def _local_jobs(schedd: _Target) -> int:
    running = Expr(f"JobUniverse == {Universe.LOCAL:d} && JobStatus == {JobStatus.RUNNING:d}")
    queue = Schedd(schedd.tools, schedd.daemon.name, schedd.address)
    return len(queue.jobs(None, running, attributes=["ClusterId"]))


class _Progress:
    """Follows a restart."""

    def __init__(self, target: _Target, awaited: list[_Target]) -> None:
        """The restart waits for the jobs of `awaited`."""
        self._target, self._awaited = target, awaited
        self._was_hurried = self._was_started = False
        self._hurry_at = time.monotonic() + _SECONDS_TO_STOP
        #: What is known so far.
        self.answer: Answer = Outcome.UNKNOWN, "it took the request, but has not come back yet"

    def has_outcome(self) -> bool:
        for check in (self._is_over, self._is_pending, self._hurry_schedds):
            with suppress(ToolError):  # Whatever is asked may be restarting just now.
                if check():
                    return True
        return False

    def _is_over(self) -> bool:
        target, master = self._target, self._target.master
        if target.entry != "MASTER" and not self._has_new_process():
            return False
        ad = target.listed_now()
        old, new = ((start_of(it), it.get("MyAddress")) for it in (target.ad, ad))
        is_new = "MyAddress" in ad and new != old
        if target.entry != "MASTER":
            children = {target.entry: master.children()[target.entry]}
        elif is_new:
            children = (master := Master(target.tools, ad)).children()
        else:
            return False
        if dead := [entry for entry, it in children.items() if it.state is ChildState.DEAD]:
            self.answer = Outcome.UNKNOWN, f"it was started again, but {_exits(master, dead)}"
        elif is_new and all(it.state is not ChildState.STARTING for it in children.values()):
            self.answer = Outcome.DONE, f"the {target.daemon} has restarted"
        else:
            self.answer = Outcome.UNKNOWN, "it was started again, but has not reported yet"
            return False
        return True

    def _has_new_process(self) -> bool:
        target, master = self._target, self._target.master
        now = master.children()[target.entry]
        if now.state is ChildState.DEAD and not (self._was_hurried or self._was_started):
            self._was_hurried = True
            self.answer = Outcome.UNKNOWN, "it has exited, and its master has yet to start it"
            # The master would first wait for 10 s, and after several exits for up to an hour.
            _send(master.tools, "condor_on", "-daemon", target.entry, "-addr", master.address)
            self._was_started = True
            return False
        self._was_started |= now.pid not in (0, target.children[target.entry].pid)
        return self._was_started

    def _is_pending(self) -> bool:
        if jobs := sum(map(_jobs_retiring, self._awaited)):
            waits = f"it takes no new job, and waits for {pluralize(jobs, 'running job')} to end"
            self.answer = Outcome.DONE, f"the restart is pending: {waits}"
        return bool(jobs)

    def _hurry_schedds(self) -> bool:
        """One shadow can keep a schedd from stopping, after the collector has gone already."""
        target = self._target
        if target.entry != "MASTER" or time.monotonic() < self._hurry_at:
            return False
        now = target.master.children()
        old = {e for e, it in target.children.items() if e in now and 0 < it.pid == now[e].pid}
        if left := sorted(filter(kind_of, old - {"MASTER"})):
            self.answer = Outcome.UNKNOWN, f"its master waits for {' and '.join(left)} to exit"
        if all(kind_of(entry) is DaemonKind.SCHEDD for entry in left):
            self._hurry_at = math.inf
            for entry in left:
                _send(
                    target.tools, "condor_restart", "-schedd", "-fast", "-addr", now[entry].address
                )
        return False


def _jobs_retiring(startd: _Target) -> int:
    """0 until the startd shows that it is stopping, and after it has gone."""
    with suppress(ToolError):
        slots = startd.slots()
        if all(slot.is_closed for slot in slots if not slot.is_partitionable):
            return sum(slot.is_busy and slot.state == "Claimed" for slot in slots)
    return 0
