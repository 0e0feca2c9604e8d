"""Seeded pools and jobs on which to hold `forecast` and `replay` against real daemons."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

USERS = ("alice", "bob", "testuser")
#: What stands out in a workload. Its seed picks one in turn.
THEMES = ("sizes", "quotas", "limits", "priorities", "arrivals", "static slots")
#: The seconds after the first submit at which forecasts are made.
MOMENTS = (75, 110, 150)
_GROUPS = dict(zip(USERS, ("physics", "chemistry", "biology"), strict=True))
_PILOT_JOBS, _MAIN_SUBMIT, _BUSY_SECONDS = 6, 40, 210


class Submit(NamedTuple):
    at: float
    user: str
    commands: dict
    run_times: list


@dataclass
class Workload:
    theme: str
    knobs: dict = field(default_factory=dict)
    #: By `replay`'s name for it, each user's setting in the accountant.
    accounts: dict = field(default_factory=dict)
    submits: list = field(default_factory=list)
    #: The settings that `replay` tries, and under which the same jobs are really run again.
    change: dict = field(default_factory=dict)


def workload(seed):
    draw, made = Random(f"workload {seed}"), Workload(THEMES[seed % len(THEMES)])
    cores = _add_machines(draw, made)
    made.knobs |= {
        "NEGOTIATOR_INTERVAL": draw.choice([5, 5, 10]),
        "CLAIM_WORKLIFE": draw.choice([0, 30, 60, 1200]),
        "PRIORITY_HALFLIFE": draw.choice([60, 600, 86400]),
    }
    if seed % 5 == 4:  # The negotiator then hears late of a user's first idle jobs.
        made.knobs["SCHEDD_INTERVAL"] = 30
    users = draw.sample(USERS, len(USERS))
    commands = {user: {} for user in users}
    _add_policy(draw, made, cores, commands)
    for user in users:
        batches = draw.choice([1, 1, 2])
        for number in range(batches):
            own = {**commands[user], "batch_name": f"{user}-{number}"}
            work = cores * _BUSY_SECONDS * draw.uniform(0.6, 1.1) / len(users) / batches
            is_stream = made.theme == "arrivals" and user == users[0]
            made.submits += _batch(draw, made.theme, user, own, work, is_stream=is_stream)
    made.submits.sort(key=lambda each: each.at)
    return made


def _add_machines(draw, made):
    is_static = made.theme == "static slots"
    sizes = [1] * draw.randint(12, 16) if is_static else draw.choice(
        [[8, 8], [8, 4, 4], [4, 4, 4, 4], [8, 8, 4], [16], [4, 4, 4]]
    )  # fmt: skip
    made.knobs |= {"NUM_CPUS": sum(sizes), "MEMORY": 400000}
    for at, cores in enumerate(sizes, 1):
        made.knobs |= {
            f"SLOT_TYPE_{at}": f"cpus={cores}, memory={cores * 2048}, disk=5%",
            f"SLOT_TYPE_{at}_PARTITIONABLE": not is_static,
            f"NUM_SLOTS_TYPE_{at}": 1,
        }
    return sum(sizes)


def _add_policy(draw, made, cores, commands):
    first, second, _ = commands
    if made.theme == "quotas":
        shares = draw.choice([(0.5, 0.25, 0.25), (0.6, 0.2, 0.2), (0.34, 0.33, 0.33)])
        made.knobs["GROUP_NAMES"] = ", ".join(_GROUPS.values())
        has_surplus = made.knobs["GROUP_ACCEPT_SURPLUS"] = draw.random() < 0.5
        for user, share in zip(commands, shares, strict=True):
            made.knobs[f"GROUP_QUOTA_{_GROUPS[user]}"] = round(cores * share)
            commands[user]["accounting_group"] = _GROUPS[user]
        made.change = draw.choice([
            {"GROUP_ACCEPT_SURPLUS": not has_surplus},
            {f"GROUP_QUOTA_{_GROUPS[first]}": 3, f"GROUP_QUOTA_{_GROUPS[second]}": cores // 2},
        ])  # fmt: skip
    elif made.theme == "limits":
        made.knobs["DB_LIMIT"] = draw.choice([4, 5])
        commands[first]["concurrency_limits"] = "db"
        made.change = {"DB_LIMIT": draw.choice([3, 8])}
    elif made.theme == "priorities":
        made.knobs["CLAIM_WORKLIFE"] = draw.choice([0, 30])
        made.accounts = {f"{first}.PriorityFactor": draw.choice([100, 300, 5000])}
        made.change = draw.choice([{f"{second}.PriorityFactor": 50}, {f"{first}.Ceiling": 8}])
    elif made.theme == "static slots":
        made.change = {"START": f'TARGET.Owner =!= "{first}" || SlotID <= 4'}
    else:
        made.change = {"CLAIM_WORKLIFE": 0 if made.knobs["CLAIM_WORKLIFE"] else 1200}


def _batch(draw, theme, user, commands, work, *, is_stream):
    """A few jobs, which give the batch a history, and later the rest."""
    sizes = {"sizes": [1, 2, 4], "static slots": [1]}.get(theme, [1, 1, 1, 2])
    cores = 1 if "concurrency_limits" in commands else draw.choice(sizes)
    commands |= {"request_cpus": cores, "request_memory": draw.choice([100, 500, 2000])}
    median, spread = draw.uniform(8, 25), draw.choice([0.05, 0.2, 0.4, 0.7])

    def submit(at, count):
        times = (median * math.exp(draw.gauss(0, spread)) for _ in range(count))
        return Submit(at, user, commands, [round(each, 1) for each in times])

    count = max(_PILOT_JOBS, round(work / cores / median))
    if is_stream:
        return [submit(at + draw.uniform(0, 6), 1 + count // 26) for at in range(0, 260, 10)]
    pilot = submit(draw.uniform(0, 3), _PILOT_JOBS)
    return [pilot, submit(_MAIN_SUBMIT + draw.uniform(0, 25), count)]
