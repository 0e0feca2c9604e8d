"""What diagnoses read of slots. A name that is missing here costs a query, never a wrong answer."""

from collections.abc import Sequence

from scheduler_core.classad import ClassAd, Expr, to_text
from scheduler_core.classad.bulk_lookup import texts_across
from scheduler_core.classad.references import ANYTHING, SCOPES, reachable, reachable_through
from scheduler_core.model.needs import (
    DRAIN_NOTE,
    EVERY_PART,
    IS_CLOSED,
    NOT_DYNAMIC,
    RETIRING,
    SIZES,
    SLOT_KINDS,
    SLOT_STATES,
    Needs,
)

#: Enough for `Liveness`.
LIVENESS = SLOT_KINDS.reading(
    ("Offline", "UpdateSequenceNumber", "EnteredCurrentState", "DaemonStartTime", "MyCurrentTime")
)
#: What the console's panes show of every slot, and so what a recording keeps besides.
SHOWN = (SLOT_STATES | LIVENESS).reading((
    "Disk", "TotalSlotDisk", "LoadAvg", "TotalLoadAvg", "OpSysAndVer", "OpSys",
    "Arch", "EC2InstanceAddress", "MyAddress",
))  # fmt: skip
_OF_EVERY_SLOT = LIVENESS.reading((
    "ConcurrencyLimits", "CpusUsage", "GPUsUsage", "GPUsAverageUsage", "ProbeAttributes",
    "WorkerPid", "CurrentTime", *SCOPES,
    "AccountingGroup", "RemoteUser", "SlotWeight", "Cpus", "Rank", "CurrentRank",
    "RetirementTimeRemaining",
))  # fmt: skip
_TO_MATCH = (
    *SIZES, *IS_CLOSED, "WithinResourceLimits", "MachineResources", "ClockMin", "ClockDay",
    "RunningCODJob", "MyAddress", "Disk", "TotalSlotDisk",
    "RemoteOwner", "KFlops", "SlotID", "ConsumptionCpus", "SingularityOfflineReason",
)  # fmt: skip
# Besides the above, what lint and `why SLOT` read, and what condor_submit's own clauses do.
_FOR_THE_WHOLE_POOL = (
    "IsOwner", "IsOpen", "EnteredCurrentActivity", "Arch", "OpSys",
    "CondorVersion", "HasFileTransfer", "FileSystemDomain", *DRAIN_NOTE,
)  # fmt: skip
_OFFERED = f'{NOT_DYNAMIC} || State =!= "Claimed"'
# The collector evaluates the constraint on every slot.
_LONGEST_CONSTRAINT = 4_000


def for_jobs(jobs: Sequence[ClassAd] = ()) -> Needs:
    """For any diagnosis, where these are the whole jobs."""
    wanted = _OF_EVERY_SLOT.reading((*_TO_MATCH, *_FOR_THE_WHOLE_POOL))
    return wanted.reading(_texts_of_requirements(jobs))


def for_one_job(job: ClassAd) -> Needs:
    """As `for_jobs`, but without the policy of each claimed dynamic slot that the job rejects.

    Those are most of a pool. The collector picks them out, and our own match checks its choice.
    """
    # In a constraint the slot is `root`, and a nested ad's names do not fall through to it.
    keys = sorted(reachable(job, ["requirements"]) - SCOPES - {ANYTHING})
    own = {key: job.get(key) or Expr(f"root.{key}") for key in keys}
    nested = to_text(ClassAd({**own, "MY": Expr("self"), "TARGET": Expr("root")}))
    where = f"{_OFFERED} || {RETIRING} || Draining =?= true || {nested}.Requirements"
    # A constraint is in old syntax, which cannot spell every quoted name or escaped string.
    if len(where) > _LONGEST_CONSTRAINT or "'" in where or "\\" in where:
        return for_jobs([job])
    needs = _OF_EVERY_SLOT.reading(_TO_MATCH, where).reading(_texts_of_requirements([job]))
    # Only a running job's diagnosis asks which machines have gone.
    return needs if "RemoteHost" in job else needs.only(*EVERY_PART - {"absent_slots"})


def for_rivals(jobs: Sequence[ClassAd]) -> Needs:
    """For the model of the negotiator, which matches other idle jobs with unclaimed slots."""
    return Needs().reading(_texts_of_requirements(jobs), _OFFERED) if jobs else Needs()


def _texts_of_requirements(jobs: Sequence[ClassAd]) -> set[str]:
    texts: set[str] = set()

    def texts_under(keys: set[str]) -> set[str]:
        found = {text for key in keys for text in texts_across(jobs, key) if text}
        texts.update(text for text in found if not (text.isdigit() or text.startswith('"')))
        return found

    reachable_through(texts_under, ["requirements", "rank"])
    return texts
