"""Write a pool as wide as a production one: a slot has about 530 attributes and 24 KB.

Of the slots, 81% are dynamic, 11% partitionable and 8% static, and hardly two have the same set of
attributes. Every daemon's address is loopback port 0, which nothing can reach.
"""

import argparse
import random
import time
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

#: Attributes, each with its expression's text or a number.
Attributes = dict[str, object]

JOBS_PER_CLUSTER = 50
#: What STARTs ask of every job. Those of real shared pools ask for a ProjectName too.
JOB_ATTRIBUTES = {"ProjectName": '"survey"', "RuntimeClass": '"short"'}
REQUIREMENTS = (
    '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= RequestDisk) && '
    "(TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus) && (TARGET.HasFileTransfer)"
)

_SITES = 24
_RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
_ADDRESS = '"<127.0.0.1:0>"'
_SYSTEMS = (("AlmaLinux", 9), ("AlmaLinux", 9), ("Rocky", 8), ("Ubuntu", 22))
_VERSIONS = ("25.14.0", "25.14.0", "25.14.0", "24.0.9", "23.9.6")
_CHILD_LISTS = """AccountingGroup Activity Cpus CurrentRank Disk DSlotId EnteredCurrentState GPUs
    Memory Name RemoteOwner RemoteUser RetirementTimeRemaining State""".split()  # noqa: SIM905
_VOLUMES = [
    f"{field}_{kind}_example_org"
    for field, kind in product(
        ("astro", "bio", "chem", "climate", "geo", "neuro", "optics", "plasma"),
        ("archive", "calibration", "images", "software"),
    )
]
_COUNTERS = [
    f"{window}{what}{measure}"
    for window, what, measure in product(
        ("", "Recent"),
        ("JobBusyTime", "JobDuration", "ClaimWait", "StageIn", "StageOut", "HealthCheck"),
        ("Count", "Avg", "Max", "Min"),
    )
]
_PROBES = [
    f"{probe}_{detail}"
    for probe, detail in product(
        [
            f"{scope}_{tool}"
            for scope in ("PILOT", "NODE", "SANDBOX", "FACTORY", "MONITOR")
            for tool in ("CACHE", "COMPILER", "KERNEL", "MPI", "NETWORK", "PROXY", "RUNTIME")
        ],
        """Available CheckSeconds Config Enabled Endpoint Errors Flavour LastResult Limit Mode Path
        Retries Source Status Timeout Verified Version Warnings""".split(),  # noqa: SIM905
    )
]
_COMMON_PROBES = 118

_FITS = (
    "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && "
    "TARGET.RequestMemory <= MY.Memory && MY.Disk > 0 && {disk} <= MY.Disk && "
    "(TARGET.RequestGPUs =?= undefined || MY.GPUs >= TARGET.RequestGPUs)"
)
# Since release 25, files that the machine has already do not count against a job's disk.
_DISK_LESS_CATALOGS = (
    "(TARGET.RequestDisk - ifThenElse(RequestedCatalogs =?= undefined || Catalogs =?= undefined,0,"
    "sum(evalInEachContext(member(Catalog,RequestedCatalogs) && "
    'CatalogScope == string(TARGET[CatalogScopeType]) && AccessPoint == split(GlobalJobId,"#")[0] '
    "? CatalogSize : 0,Catalogs))))"
)
_SHARED_POLICY = (
    "(NodeIsHealthy ?: true) && (SiteIsDraining =!= true) && (LosesJobs =!= true) && "
    '(isUndefined(TARGET.WantedSites) || stringListIMember(MY.Site,TARGET.WantedSites,", ")) && '
    '(isUndefined(TARGET.AvoidedSites) || !stringListIMember(MY.Site,TARGET.AvoidedSites,", ")) && '
    "isString(TARGET.ProjectName) && (size(TARGET.ProjectName) > 0) && "
    "(isUndefined(BannedProjects) || !stringListMember(TARGET.ProjectName,BannedProjects)) && "
    "(isUndefined(TARGET.ContainerImage) || AcceptsImage) && (TARGET.IsTestbedJob =!= true)"
)
_STARTS = (
    f"{_SHARED_POLICY} && (PilotRetiresAt =?= undefined || CurrentTime < PilotRetiresAt) && "
    'ifThenElse(RuntimeClass =?= "long",PilotEndsAt - CurrentTime > 40 * 3600,'
    "PilotLifetime =?= undefined || PilotLifetime < 12 * 3600 || PilotEndsAt - CurrentTime > 3600)"
    ' && (RequestGPUs =?= undefined || RequestGPUs == 0 || SlotType == "Partitionable") && '
    "(isUndefined(TARGET.WantedSystem) || TARGET.WantedSystem == MY.OpSysAndVer) && SitePolicy",
    f"(time() < PilotRetiresAt) && {_SHARED_POLICY} && SitePolicy && "
    '(TARGET.RuntimeClass =!= "long" || PilotEndsAt - time() > 30 * 3600) && '
    "((TARGET.RequestGPUs ?: 0) > 0 || SparesRoomForGPUJobs)",
    f"{_SHARED_POLICY} && SitePolicy && (TARGET.JobUniverse != 13) && (time() < PilotRetiresAt)",
)
_SITE_POLICIES = (
    "true",
    "true",
    "TARGET.RequestMemory <= 4096 * TARGET.RequestCpus",
    "(TARGET.NumJobStarts ?: 0) < 10 && SiteHasScratch",
    "true",
    'TARGET.Owner == "user7" && TARGET.FromNotebook =?= true',
)
_EXPRESSIONS = {
    "AcceptsImage": '(RunsRegistryImages || !regexp("^docker:",TARGET.ContainerImage)) && '
    '(RunsImageFiles || !regexp("[.]sif$",TARGET.ContainerImage))',
    "MachineMaxVacateTime": "5 * 60",
    "MaxJobRetirementTime": "ifThenElse((MemoryUsage ?: 0) > Memory || (DiskUsage ?: 0) > Disk,"
    "-1,PilotEndsAt - PilotRetiresAt)",
    "NodeIsHealthy": "SiteHasScratch && ScratchErrors < 3",
    "Rank": "2 * (TARGET.RequestGPUs ?: 0)",
    "Requirements": "START && WithinResourceLimits",
    "SlotWeight": "Cpus",
    "SparesRoomForGPUJobs": "(GPUs ?: 0) == 0 || (Cpus > 2 * GPUs && Memory > 8000 * GPUs)",
    "TransfersAreVerified": "PILOT_CACHE_Version =!= undefined",
}


def slot_ads(slots: int, now: int, seed: int = 1) -> Iterator[str]:
    """In the long format. A smaller pool has the first machines of a larger one."""
    chance = random.Random(seed)
    sites = [_site(number, chance) for number in range(_SITES)]
    for number in count():
        if slots <= 0:
            return
        ads = _machine(number, chance.choice(sites), slots - 1, now, chance)
        slots -= len(ads)
        yield from map(_text, ads)


def requests(clusters: int, seed: int = 1) -> list[dict[str, int]]:
    chance = random.Random(seed)
    return [
        {
            "RequestCpus": chance.choice((1, 1, 1, 2, 4, 8)),
            "RequestMemory": 512 * chance.randint(1, 32),
            "RequestDisk": 2**20 * chance.randint(1, 20),
        }
        for _ in range(clusters)
    ]


def job_ads(clusters: int, now: int, seed: int = 1) -> Iterator[str]:
    for cluster, request in enumerate(requests(clusters, seed), 1):
        ad: Attributes = {
            "MyType": '"Job"', "ClusterId": cluster, "AutoClusterId": cluster, "JobStatus": 1,
            "JobUniverse": 5, "DiskUsage": 100, "Owner": f'"user{cluster % 40}"',
            "User": f'"user{cluster % 40}@example.org"',
            "QDate": now, "EnteredCurrentStatus": now, "ServerTime": now,
            "Requirements": REQUIREMENTS,
        }  # fmt: skip
        for proc in range(JOBS_PER_CLUSTER):
            yield _text(ad | request | JOB_ATTRIBUTES | {"ProcId": proc})


def write(folder: Path, slots: int, clusters: int, seed: int = 1) -> None:
    now = int(time.time())
    folder.mkdir(parents=True, exist_ok=True)
    for name, ads in ("slots", slot_ads(slots, now, seed)), ("jobs", job_ads(clusters, now, seed)):
        with (folder / f"{name}.ads").open("w") as file:
            file.writelines(f"{ad}\n" for ad in ads)


def _text(ad: Attributes) -> str:
    return "".join([f"{name} = {ad[name]}\n" for name in sorted(ad, key=str.lower)])


def _probe_result(name: str, chance: random.Random) -> object:
    match name.rpartition("_")[2]:
        case "Available" | "Enabled" | "Verified":
            return chance.choice(("true", "true", "false"))
        case "Config" | "Endpoint" | "Path" | "Source":
            return f'"/srv/{chance.choice(_VOLUMES)}/{name.lower()}/{chance.getrandbits(64):x}"'
        case "Flavour" | "Mode" | "Status" | "Version":
            return f'"{chance.choice(("stable", "testing", "legacy"))}-{chance.randrange(30)}"'
    return chance.randrange(10 ** chance.randint(1, 6))


def _site(number: int, chance: random.Random) -> Attributes:
    """What the machines of one site share."""
    (system, major), version = chance.choice(_SYSTEMS), chance.choice(_VERSIONS)
    optional = _PROBES[_COMMON_PROBES:]
    probes = _PROBES[:_COMMON_PROBES] + chance.sample(optional, chance.randint(140, 260))
    disk = _DISK_LESS_CATALOGS if version.startswith("25") else "TARGET.RequestDisk"
    flags = """HasFileTransfer HasJobDeferral HasReconnect HasSingularity HasSshd RunsImageFiles
        SiteHasScratch""".split()  # noqa: SIM905
    return {
        **{name: _probe_result(name, chance) for name in probes},
        **{f"HAS_VOLUME_{name}": str(chance.random() < 0.9).lower() for name in _VOLUMES},
        **dict.fromkeys(flags, "true"),
        **_EXPRESSIONS,
        # HTCondor keeps the letter case in which each site's configuration has a name.
        "Start" if number % 4 == 3 else "START": _STARTS[max(0, number % 8 - 5)],
        "SitePolicy": _SITE_POLICIES[number % len(_SITE_POLICIES)],
        "WithinResourceLimits": _FITS.format(disk=disk),
        "MyType": '"Machine"', "TargetType": '"Job"', "Arch": '"X86_64"', "OpSys": '"LINUX"',
        "OpSysName": f'"{system}"', "OpSysMajorVer": major, "OpSysAndVer": f'"{system}{major}"',
        "CondorVersion": f'"$CondorVersion: {version} 2026-01-15 BuildID: {800_000 + number} $"',
        "CondorPlatform": f'"$CondorPlatform: X86_64-{system}_{major} $"',
        "Site": f'"site{number:02}"', "UidDomain": f'"site{number:02}.example.org"',
        "RunsRegistryImages": chance.choice(("true", "false")), "SiteIsDraining": "false",
        "LosesJobs": "false", "PilotLifetime": 3600 * chance.choice((8, 24, 48)),
        "HasFileTransferPluginMethods": '"data,dav,davs,file,ftp,http,https,s3"',
        "MachineResources": '"Cpus Memory Disk Swap GPUs"', "MyAddress": _ADDRESS,
        "CachedImages": '"' + ",".join(f"/srv/{name}/latest.sif" for name in _VOLUMES[::3]) + '"',
    }  # fmt: skip


def _machine(
    number: int, site: Attributes, most_children: int, now: int, chance: random.Random
) -> list[Attributes]:
    """One static slot, or a partitionable slot and its children."""
    domain = str(site["UidDomain"]).strip('"')
    host, started = f"node{number:05}.{domain}", now - chance.randrange(3600, 80_000)
    # No pilot retires within hours of `now`, so that answers hold while they are compared.
    retires = now + chance.choice((-1, 3, 4, 5, 6, 7, 8, 9, 10, 11)) * 10_000 + number
    routes = (f"relay{chance.randrange(99)}.{domain}#{chance.getrandbits(96):x}" for _ in range(12))
    machine = site | {
        "Machine": f'"{host}"', "FileSystemDomain": f'"{host}"', "SlotID": 1, "GPUs": 0,
        "DaemonStartTime": started, "PilotRetiresAt": retires, "PilotEndsAt": retires + 20_000,
        "PilotRoutes": f'"{" ".join(routes)}"', "ScratchErrors": chance.choice([0] * 30 + [5]),
        "Mips": chance.randrange(15_000, 40_000), "KFlops": chance.randrange(10**6, 3 * 10**6),
        "TotalLoadAvg": round(chance.uniform(0, 64), 2), "KeyboardIdle": now - started,
        "CurrentRank": 0.0, "RetirementTimeRemaining": 0,
    }  # fmt: skip
    if chance.random() < 8 / 19:
        slot = machine | claim(now, chance) | {"Name": f'"slot1@{host}"', "SlotType": '"Static"'}
        slot |= _totals(slot, "Total", "TotalSlot") | {"TotalSlots": 1}
        return [slot | statistics(now, chance)]

    claims = min(most_children, chance.choice((0, 1, 1, 2, 2, 2, 3, 4, 4, 4, 6, 8, 8, 8, 16, 48)))
    children = [
        claim(now, chance)
        | {"Name": f'"slot1_{index}@{host}"', "DSlotId": index, "GPUs": 0}
        | {"SlotType": '"Dynamic"', "DynamicSlot": "true"}
        for index in range(1, claims + 1)
    ]
    parent: Attributes = {
        "Name": f'"slot1@{host}"', "SlotType": '"Partitionable"', "PartitionableSlot": "true",
        "State": '"Unclaimed"', "Activity": '"Idle"', "LoadAvg": 0.0, "NumDynamicSlots": claims,
        "EnteredCurrentState": started, "EnteredCurrentActivity": started,
        "Cpus": chance.choice((0, 0, 0, 0, 1, 1, 4, 24) if claims else (8, 32)),
        "Memory": chance.choice((200, 1500, 4096, 9000, 16_384, 60_000)),
        "Disk": chance.randrange(2**20, 2**28), "GPUs": 0,
    }  # fmt: skip
    if chance.random() < 0.04:
        machine |= _share_out_gpus(parent, children, chance)
    whole = {name: sum(each[name] for each in (parent, *children)) for name in _RESOURCES}
    machine |= _totals(whole, "Total") | {"TotalSlots": claims + 1}
    parent |= _totals(whole, "TotalSlot")
    for name in _CHILD_LISTS:
        values = (str(child.get(name, machine.get(name))) for child in children)
        parent[f"Child{name}"] = f"{{ {','.join(values)} }}"
    slots = (parent, *(child | _totals(child, "TotalSlot") for child in children))
    return [machine | slot | statistics(now, chance) for slot in slots]


def _totals(resources: Attributes, *prefixes: str) -> Attributes:
    return {prefix + name: resources[name] for prefix in prefixes for name in _RESOURCES}


def _share_out_gpus(
    parent: Attributes, children: list[Attributes], chance: random.Random
) -> Attributes:
    """Give the first child one of two devices. Returns what all the machine's slots say of them."""
    ids = [f"{chance.getrandbits(32):08x}" for _ in range(2)]
    capability, memory = chance.choice(((7.5, 15_000), (8.0, 40_000), (9.0, 80_000)))
    model = {"Capability": capability, "GlobalMemoryMb": memory, "DeviceName": '"Example GPU"'}
    shares = [(children[0], ids[:1]), (parent, ids[1:])] if children else [(parent, ids)]
    for slot, own in shares:
        slot["GPUs"] = len(own)
        slot["AssignedGPUs"] = '"' + ",".join(f"GPU-{each}" for each in own) + '"'
        slot["AvailableGPUs"] = "{ " + ",".join(f"GPUs_GPU_{each}" for each in own) + " }"
    details = "; ".join(f"{name} = {value}" for name, value in model.items())
    devices = {f"GPUs_GPU_{each}": f'[ Id = "GPU-{each}"; {details} ]' for each in ids}
    return devices | {f"GPUs_{name}": value for name, value in model.items()}


def claim(now: int, chance: random.Random) -> Attributes:
    user, schedd = f"user{chance.randrange(60)}@example.org", f"ap{chance.randrange(4)}.example.org"
    job = f"{chance.randrange(10**6, 10**7)}.{chance.randrange(5000)}"
    began, cpus = now - chance.randrange(60, 3600), chance.choice((1, 1, 1, 1, 1, 2, 4))
    volumes = product(chance.sample(_VOLUMES, 24), ("REVISION", "READ_ERRORS"))
    return {
        **{f"VOLUME_{name}_{what}": chance.getrandbits(14) for name, what in volumes},
        "State": '"Claimed"', "Activity": '"Busy"', "LoadAvg": round(chance.random() * cpus, 2),
        "Cpus": cpus, "Memory": cpus * chance.choice((512, 1024, 2048, 4096)),
        "Disk": chance.randrange(2**20, 2**23), "ImageSize": chance.getrandbits(19),
        "RemoteUser": f'"{user}"', "RemoteOwner": f'"{user}"', "ClientMachine": f'"{schedd}"',
        "AccountingGroup": f'"group_shared.{user}"', "RemoteScheddName": f'"{schedd}"',
        "JobId": f'"{job}"', "GlobalJobId": f'"{schedd}#{job}#{began - 900}"', "JobStart": began,
        "EnteredCurrentState": began, "EnteredCurrentActivity": began,
    }  # fmt: skip


def statistics(now: int, chance: random.Random) -> Attributes:
    """A counter that has had no sample is left out."""
    heard = now - chance.randrange(200)
    counters = {name: chance.getrandbits(16) for name in _COUNTERS if chance.random() < 0.85}
    return counters | {
        "LastHeardFrom": heard,
        "MyCurrentTime": heard,
        "DaemonCoreDutyCycle": chance.random() / 100,
        "UpdateSequenceNumber": chance.getrandbits(9),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide_pool", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slots", type=int, default=10_000)
    parser.add_argument("--clusters", type=int, default=200, help="of 50 idle jobs each")
    parser.add_argument("--seed", type=int, default=1)
    write(**vars(parser.parse_args()))
