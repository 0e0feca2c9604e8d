"""Why a slot is as it is: in Owner, taking no job, or with capacity stranded."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from scheduler_core.diagnosis import wording
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.analysis.resource_usage import hung
from scheduler_core.diagnosis.findings import (
    Answer,
    Cause,
    Evidence,
    KeptOff,
    Rule,
    Severity,
    Verdict,
)
from scheduler_core.diagnosis.health.absent_machines import still_running
from scheduler_core.diagnosis.health.owner_state import owner_cause, stuck_children
from scheduler_core.diagnosis.idle.deferral import upcoming
from scheduler_core.diagnosis.idle.job_groups import idle_groups
from scheduler_core.diagnosis.idle.match_analysis import MatchAnalysis
from scheduler_core.diagnosis.idle.no_match_causes import REFUSED, explained, with_larger_cause
from scheduler_core.diagnosis.idle.waiting_for_resources import NO_ROOM, shortage
from scheduler_core.diagnosis.idle.why_idle import READY, not_yet, why_idle
from scheduler_core.diagnosis.negotiation.barriers import hidden_slots
from scheduler_core.diagnosis.negotiation.prediction import prediction
from scheduler_core.diagnosis.why_running import HUNG, SILENT_NODE, usual_reporting
from scheduler_core.matching.match import Side
from scheduler_core.model import Job, Slot
from scheduler_core.model.slot import startd_of
from scheduler_core.model.units import pluralize
from scheduler_core.support.cancel import cancellable

CLAIMED = Rule("claimed", Severity.INFO, "A job has claimed it.")
FULL = Rule("full", Severity.INFO, "Its dynamic slots have all its cores.")
NO_DEMAND = Rule("no-demand", Severity.INFO, "No idle job wants a slot yet.")
HELD_BACK = Rule("held-back", Severity.INFO, "The jobs that match it are not due, or at a limit.")
UNWANTED = Rule("unwanted", Severity.INFO, "The idle jobs' own clauses rule it out.")
DRAINING = Rule("draining", Severity.INFO, "Its machine is draining, or drained.")
OFFLINE = Rule("offline", Severity.INFO, "Its machine is powered down.")
HOURS = Rule("hours", Severity.INFO, "It is outside its opening hours.")
INSTANCE = Rule("instance", Severity.INFO, "It is the EC2 instance of one job.")
STRANDED = Rule("stranded", Severity.WARNING, "Cores or GPUs are left, but no memory or disk.")

_MOST_GROUPS = 60
_ROOM_BESIDE_JOBS = 160
_ANY_LEFT = ("MY.Cpus > 0", "MY.Memory > 0", "MY.Disk > 0")
_SMALLEST_USEFUL = {"Cpus": 1, "Memory": 128, "Disk": 1024}


def matching_jobs(analysis: PoolAnalysis, slot: Slot) -> list[Job]:
    bit = 1 << analysis.number_of[slot.name]
    groups = cancellable(_groups_wanting_slots(analysis), 8)
    return [job for group in groups if analysis.index.matching(group[0].ad) & bit for job in group]


def jobs_only_for(analysis: PoolAnalysis, startds: Collection[str]) -> list[Job]:
    """The idle jobs that fit one of these startds, and no other machine that is in service."""
    others = analysis.where(lambda slot: slot.startd not in startds)
    jobs = []
    for group in cancellable(_groups_wanting_slots(analysis), 8):
        fitting = analysis.fitting(group[0].ad) & ~analysis.unavailable
        if fitting and not fitting & others:
            jobs += group
    return sorted(jobs, key=lambda job: (job.id.schedd, job.id))


def _groups_wanting_slots(analysis: PoolAnalysis) -> Iterator[list[Job]]:
    return (group for group in idle_groups(analysis, "matches") if group[0].needs_slot)


def slot_answer(analysis: PoolAnalysis, slot: Slot, matching: list[Job]) -> Answer:
    if slot.is_instance:
        return _instance(slot)
    if slot.startd in analysis.liveness.silent:
        return Verdict.SUSPECT, [silent_cause(analysis, slot.startd)]
    if analysis.draining >> analysis.number_of[slot.name] & 1:
        return Verdict.WAITING, [_draining(analysis, slot)]
    if slot.ad.flag("Offline"):
        summary = f"{slot.startd} is powered down (Offline), and takes no job until it is woken"
        return Verdict.WAITING, [Cause(OFFLINE, summary, attributes=("Offline",))]
    if slot.is_claimed:
        return _claimed(analysis, slot)
    if slot.ad.value("IsOpen") is False:
        return Verdict.SCHEDULED, [_closed(analysis, slot)]
    parent = analysis.snapshot.slot_by_name.get(slot.parent_name or "", slot)
    if stuck_children(analysis, parent) and (slot is parent or slot.state == "Owner"):
        return Verdict.NEVER, [owner_cause(analysis, parent)]
    for verdict, hidden in hidden_slots(analysis, 1 << analysis.number_of[slot.name], "it"):
        return verdict, [hidden]
    verdict, causes = _demand(analysis, slot, matching)
    causes = [*stranded(analysis, slot), *causes]
    if slot.state == "Owner":
        is_timed = verdict is Verdict.SCHEDULED
        causes.insert(1 if is_timed else 0, owner_cause(analysis, slot))
        verdict = Verdict.WAITING if verdict is Verdict.READY and not matching else verdict
    return verdict, causes


def silent_cause(analysis: PoolAnalysis, startd: str) -> Cause:
    age = wording.format_duration(analysis.liveness.silent[startd])
    summary = f"{startd} is unresponsive: its LastHeardFrom is {age} old"
    if count := sum(startd_of(name) == startd for name in analysis.running):
        summary += f", and {still_running(count)}"
    return Cause(SILENT_NODE, summary, usual_reporting(analysis), attributes=("LastHeardFrom",))


def _instance(slot: Slot) -> Answer:
    job, state = slot.ad.string("JobId"), slot.ad.string("GridJobStatus") or "starting"
    summary = f"it is the EC2 instance of job {job}"
    if problem := slot.ad.string("LeaseProblem"):
        summary = f"{summary}, and was last seen {state}: {wording.inline(problem)}"
        return Verdict.SUSPECT, [Cause(INSTANCE, summary, attributes=("LeaseProblem",))]
    address = slot.ad.string("EC2InstanceAddress")
    summary = f"{summary}, and is {state}" + (f" at {address}" if address else "")
    verdict = Verdict.RUNNING if state == "running" else Verdict.WAITING
    return verdict, [Cause(INSTANCE, summary, attributes=("GridJobStatus",))]


def _draining(analysis: PoolAnalysis, slot: Slot) -> Cause:
    machine = next(each for each in analysis.snapshot.machines if each.name == slot.startd)
    busy = pluralize(sum(each.is_claimed for each in machine.slots), "job")
    state = f"is draining, with {busy} still to finish"
    if machine.is_safe_to_reboot:
        state = "is drained, and safe to reboot"
    summary = f"it takes no new job: {machine.name} {state}"
    why = machine.why_draining(analysis.now)
    whole = wording.fit_headline(f"{summary}: {why}", summary)
    detail = f"The drain: {why}." if whole == summary else ""
    return Cause(DRAINING, whole, detail, attributes=("Draining", "State"))


def _closed(analysis: PoolAnalysis, slot: Slot) -> Cause:
    """The cause for a slot of the embedded scheduler, whose opening hours are not in START."""
    summary = f"it takes jobs only in its opening hours, {slot.ad.string('OpeningHours')}"
    if (opens := slot.ad.number("OpensAt")) and opens > analysis.now:
        summary += f"; it opens in {wording.format_duration(opens - analysis.now)}"
    return Cause(HOURS, summary, attributes=("OpeningHours", "IsOpen"))


def _claimed(analysis: PoolAnalysis, slot: Slot) -> Answer:
    job = analysis.running.get(slot.name)
    evidence = Evidence(Side.SLOT, slot.name)
    totals = {name: slot.total(name) for name in ("Cpus", "Memory", "GPUs")}
    size = wording.resources({name: total for name, total in totals.items() if total})
    if job and (use := hung(analysis, job)):
        after = wording.format_duration(use.seconds)
        summary = f"its job {job.id} looks hung: it uses no CPU after {after}, and holds {size}"
        cause = Cause(HUNG, summary, attributes=(use.attribute,), evidence=evidence)
        return Verdict.SUSPECT, [cause]
    number = str(job.id) if job else slot.ad.string("JobId")
    what = f"job {number}" if number else "a job"
    activities = {"Busy": f"running {what}", "Idle": "an unused claim"}
    doing = activities.get(slot.activity, f"{slot.activity.lower()} with {what}")
    user = f" of {slot.ad.string('RemoteUser')}" if "RemoteUser" in slot.ad else ""
    summary = f"it is {doing}{user}, and holds {size}"
    if began := slot.ad.number("EnteredCurrentActivity"):
        since = wording.format_duration(max(analysis.now - began, 0))
        summary = f"it has been {doing}{user} for {since}, with {size}"
    cause = Cause(CLAIMED, summary, attributes=("State", "Activity"), evidence=evidence)
    return Verdict.RUNNING, [cause]


def stranded(analysis: PoolAnalysis, slot: Slot) -> Iterator[Cause]:
    """Cores or GPUs that no job can get, because another resource has run out."""
    if not slot.is_partitionable:
        return
    free = {name: slot.ad.number(name) for name in (*_SMALLEST_USEFUL, "GPUs")}
    known = {name: left for name, left in free.items() if left is not None}
    spent = [name for name, least in _SMALLEST_USEFUL.items() if known.get(name, least) < least]
    idle = {name: known[name] for name in ("Cpus", "GPUs") if free[name] and name not in spent}
    if spent and idle:
        taken = f"its jobs have taken all its {wording.join_names(spent)}"
        if left := {name: known[name] for name in spent if known[name]}:
            taken += f" (only {wording.resources(left)} is left)"
        verb = "is" if sum(idle.values()) == 1 else "are"
        summary = f"{wording.resources(idle)} on {slot.name} {verb} stranded: {taken}"
        evidence = Evidence(Side.SLOT, slot.name)
        yield Cause(STRANDED, summary, attributes=(*idle, *spent), evidence=evidence)


def _would_start(analysis: PoolAnalysis, job: Job) -> bool:
    if upcoming(analysis, job) or job.ad.string("WaitReason"):
        return False
    is_modelled = not analysis.is_embedded and job in prediction(analysis)
    return not is_modelled or job.id in prediction(analysis).starting


def _held_back(analysis: PoolAnalysis, matching: list[Job], evidence: Evidence) -> Answer:
    ids = {job.id for job in matching}
    jobs = [group[0] for group in _groups_wanting_slots(analysis) if group[0].id in ids]
    answers = [(job, *why_idle(analysis, job, with_fixes=False)) for job in jobs[:_MOST_GROUPS]]
    job, verdict, causes = min(answers, key=lambda answer: answer[1] is Verdict.NEVER)
    lead, phrase = f"it is free, but job {job.id} is held back", replace(causes[0], ahead=0).phrase
    cause = Cause(HELD_BACK, wording.fit_headline(f"{lead}: {phrase}", lead), evidence=evidence)
    is_lasting = verdict is Verdict.NEVER and len(jobs) <= _MOST_GROUPS
    return Verdict.NEVER if is_lasting else Verdict.WAITING, [cause]


def _demand(analysis: PoolAnalysis, slot: Slot, matching: list[Job]) -> Answer:
    """Whether idle jobs can use the slot, and if not, what keeps most of them off."""
    evidence = Evidence(Side.SLOT, slot.name)
    starting = next((job for job in matching if _would_start(analysis, job)), None)
    if matching and not starting:
        return _held_back(analysis, matching, evidence)
    if starting:
        match_it = wording.agreeing(len(matching), "idle job matches it", "idle jobs match it")
        summary = f"it is free, and {len(matching):,} {match_it}, such as {starting.id}"
        return Verdict.READY, [Cause(READY, summary, evidence=evidence)]
    if slot.is_partitionable and not slot.ad.number("Cpus") and slot.total("Cpus"):
        summary = f"all its {slot.total('Cpus'):g} Cpus are in use by its dynamic slots"
        return Verdict.RUNNING, [Cause(FULL, summary, attributes=("Cpus",), evidence=evidence)]
    due = (each for each in _groups_wanting_slots(analysis) if not upcoming(analysis, each[0]))
    groups = sorted(due, key=len, reverse=True)
    if not groups:
        nobody = "no idle job wants a slot yet" if analysis.idle else "no job is idle"
        return Verdict.READY, [Cause(NO_DEMAND, f"it is free, and {nobody}", evidence=evidence)]
    counts = Counter[tuple[str, ...]]()
    examples: dict[tuple[str, ...], tuple[Verdict, Cause, Job]] = {}
    for group in groups[:_MOST_GROUPS]:
        verdict, cause = _keeps_off(analysis, slot, group[0])
        key = (cause.rule, *cause.clauses)
        counts[key] += len(group)
        examples.setdefault(key, (verdict, cause, group[0]))
    total, causes = sum(map(len, groups)), []
    # What will pass by itself matters more than jobs that were never meant for this slot.
    order = sorted(counts, key=lambda key: (examples[key][0] is Verdict.NEVER, -counts[key]))
    for key in order[:4]:
        _, cause, job = examples[key]
        causes.append(replace(cause, kept_off=KeptOff(job.id, counts[key], total)))
    return examples[order[0]][0], causes


def _keeps_off(analysis: PoolAnalysis, slot: Slot, job: Job) -> tuple[Verdict, Cause]:
    bit = 1 << analysis.number_of[slot.name]
    if analysis.index_if_empty.matching(job.ad) & bit:
        gap = shortage(analysis, job.ad, slot)
        summary = "what is left is too little until a job here ends"
        if gap:
            asked, left = ({name: pair[end] for name, pair in gap.items()} for end in (0, 1))
            idle = {
                n: free for n in ("Cpus", "GPUs") if n not in gap and (free := slot.ad.number(n))
            }
            has = f"{wording.resources(idle)} free but only" if idle else "only"
            summary = (
                f"it has {has} {wording.resources(left)} until a job here ends, "
                f"and job {job.id} asks for {wording.resources(asked)}"
            )
        clauses = tuple(f"TARGET.Request{name} <= MY.{name}" for name in gap)
        return Verdict.WAITING, Cause(NO_ROOM, summary, attributes=tuple(gap), clauses=clauses)
    match = MatchAnalysis(analysis, job.ad, bit)
    if answer := not_yet(match):
        return answer[0], answer[1][0]
    failing = [clause for clause in match.clauses if bit & ~match.passes_ever[clause]]
    if not failing:
        return Verdict.NEVER, match.faults()[0].cause
    clause = min(failing, key=lambda each: (each.policy != "START", each.expr.text in _ANY_LEFT))
    failure = match.failure(clause, bit)
    mistake, words = explained(failure, room=_ROOM_BESIDE_JOBS, job="the job")
    rule = REFUSED if clause.side is Side.SLOT else UNWANTED
    names = (*(mistake.attributes if mistake else ()), *failure.attributes)
    cause = match.cause(rule, words, "", clause, bit, *names)
    return Verdict.NEVER, with_larger_cause(cause, match.larger_cause(failure), _ROOM_BESIDE_JOBS)
