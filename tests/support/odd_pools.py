"""Random pools whose ads reach attributes in every way that a projection could miss."""

import random

from scheduler_core.classad import parse
from scheduler_core.model import Job, Slot
from scheduler_core.operations import doctor, why
from tests.support.ads import NOW, job, slot

_STARTS = (
    "",
    "",
    'Start = TARGET.Project =?= "ice" || Spare',
    'Start = eval(strcat("Policy", Floor)); Floor = 2; Policy2 = TARGET.RequestCpus < 2',
    "Start = Site.IsOpen && MY[Gate]; Site = [IsOpen = Lights; Size = 3]; Lights = true"
    '; Gate = "SideDoor"; SideDoor = TARGET.Badge =?= 7',
    "Start = Outer; Outer = Inner && true; Inner = Innermost > 1; Innermost = 2",
    "Start = ScratchOk && KeyboardIdle > 900; ScratchOk = false; KeyboardIdle = 5",
    "Start = ClockMin < 600",
    'Start = TARGET.Owner =?= "bo"; State = "Owner"',
    'Requirements = false; Draining = true; State = "Drained"',
)
_EXTRAS = (
    *[""] * 6,
    "Spare = true",
    'Cpus = 0; Memory = 0; Rack = "r1"',
    'Cpus = 2; Memory = 64; Rack = "r2"',
    "Speed = Base * 2; Base = 30",
    "LastHeardFrom = LastHeardFrom0; LastHeardFrom0 = 1",
    'MachineResources = "Cpus Memory Disk Tapes"; Tapes = 0; TotalSlotTapes = 2',
    "GPUs = 1; TotalSlotGPUs = 2; AvailableGPUs = { GPUs_GPU_%a }"
    "; GPUs_GPU_%a = [Capability = 7.0]; GPUs_GPU_%b = [Capability = 9.0]",
)
_WANTS = (
    *[""] * 3,
    "TARGET.HasOnlyOneOfThese",
    "TARGET.HasOnlyOneOfThesse",
    "TARGET.OnOneChild =?= 5 && TARGET.Cpus > 4",
    "TARGET.NobodyHasThis",
    "Speed > 50",
    "Speed > 500",
    'eval(strcat("TARGET.Ra", "ck")) =?= "r2"',
    'TARGET[Wanted] =?= "r2"',
    "TARGET.Site.Size == 3",
    "size(TARGET) > 30",
    "TARGET.'odd name' =?= 1",
    "TARGET.Tapes >= 1",
    "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 1",
    'TARGET.OpSys == "linnux"',
    "MY.OnOneJobb",
)
_JOB_EXTRAS = (
    *[""] * 4,
    'Project = "ice"',
    "Badge = 7",
    "RequestMemory = 10000000",
    "RequestCpus = 4",
    'JobStatus = 5; HoldReasonCode = 34; HoldReason = "too much"',
)


def child_of(parent, **more):
    own = {"Name": f"slot1_1@{parent.machine}", "DynamicSlot": True, "State": "Claimed", "Cpus": 1}
    return Slot.of(parent.ad.without("PartitionableSlot").updated(own | more))


def odd_slots(seed, machines=25):
    chance, slots = random.Random(seed), []
    for number in range(machines):
        texts = chance.choice(_STARTS), chance.choice(_EXTRAS).replace("%", str(number))
        parent = slot(f"n{number:02}", "; ".join(filter(None, texts)))
        slots += [parent] * (chance.random() > 0.1)
        for child in range(chance.randrange(4)):
            state = chance.choice(["Claimed"] * 8 + ["Unclaimed", "Owner"])
            activity = chance.choice(["Busy"] * 9 + ["Retiring"])
            own = {"Name": f"slot1_{child + 1}@{parent.machine}", "Activity": activity}
            own |= {"Memory": chance.choice([512, 4096]), "EnteredCurrentState": NOW - 900}
            slots.append(child_of(parent, State=state, **own))
    # The last slots are beyond any sample of the first.
    rare = {"HasOnlyOneOfThese": True, "odd name": 1}
    last = slot("z", "Start = LastWord; LastWord = TARGET.Badge =!= 7").ad.updated(rare)
    return [*slots, Slot.of(last), child_of(slot("z"), OnOneChild=5)]


def odd_jobs(seed):
    chance = random.Random(seed)
    shared = {"Wanted": "Rack", "RequireGPUs": parse("Capability > 8")}
    jobs = [job(wants, chance.choice(_JOB_EXTRAS), at) for at, wants in enumerate(_WANTS, 1)]
    return [Job.of(each.ad.updated(shared)) for each in jobs]


def questions(snapshot, slot_count=4):
    """Each as a function of a pool, which gives all that its answer says."""

    def about(subject):
        return lambda pool: why(pool, subject).diagnoses

    slots = random.Random(1).sample(snapshot.slots, min(slot_count, len(snapshot.slots)))
    subjects = [None, *(str(each.id) for each in snapshot.jobs[:20]), *(it.name for it in slots)]
    return {"doctor": lambda pool: doctor(pool).findings} | {it: about(it) for it in subjects}
