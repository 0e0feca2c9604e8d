"""Small pools written in a line or two, with the attributes that real ads have."""

from scheduler_core.classad import ClassAd, parse, read_ads
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.model import Job, Slot, Snapshot

NOW = 1_700_000_000  # a Tuesday, 22:13:20 UTC
STOCK = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk)'
    " && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)"
)
LIMITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0"
    " && TARGET.RequestMemory <= MY.Memory && MY.Disk > 0 && TARGET.RequestDisk <= MY.Disk"
    " && (TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs)"
)


def ad(text):
    return read_ads(f"[{text}]").ads[0] if text else ClassAd()


def job(wants="", extra="", cluster=1, proc=0):
    base = ClassAd(
        {"ClusterId": cluster, "ProcId": proc, "Owner": "amy", "JobStatus": 1, "JobUniverse": 5}
        | {"RequestCpus": 1, "RequestMemory": 2048, "RequestDisk": 1024, "NumJobStarts": 0}
        | {"EnteredCurrentStatus": NOW - 600, "QDate": NOW - 7200, "ServerTime": NOW}
        | {"Requirements": parse(f"({wants}) && {STOCK}" if wants else STOCK)}
    )
    return Job.of(base.updated(ad(extra)))


def slot(machine, extra=""):
    base = ClassAd(
        {"Name": f"slot1@{machine}", "Machine": machine, "State": "Unclaimed", "Activity": "Idle"}
        | {"Arch": "X86_64", "OpSys": "LINUX", "PartitionableSlot": True, "Start": True}
        | {"Cpus": 8, "Memory": 32768, "Disk": 10**8, "GPUs": 0, "TotalSlotGPUs": 0}
        | {"TotalSlotCpus": 8, "TotalSlotMemory": 32768, "TotalSlotDisk": 10**8}
        | {"MyCurrentTime": NOW, "LastHeardFrom": NOW, "ClockMin": 1333, "ClockDay": 2}
        | {"Requirements": parse("START && WithinResourceLimits")}
        | {"WithinResourceLimits": parse(LIMITS)}
    )
    return Slot.of(base.updated(ad(extra)))


def analysis(jobs, slots, **more):
    """`slots` may be given as the text that sets each apart."""
    slots = [slot(f"n{n}", each) if isinstance(each, str) else each for n, each in enumerate(slots)]
    return PoolAnalysis(Snapshot(now=NOW, jobs=tuple(jobs), slots=tuple(slots), **more))


def any_of(attribute, last):
    names = [*(f"node{number:04}.cluster.example.org" for number in range(1999)), last]
    return " || ".join(f'{attribute} == "{name}"' for name in names)
