"""What the `use` templates for policy, roles, slots and security do to the settings."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from scheduler_core.files.condor_config.defaults import DESKTOP_MACROS, OPEN_POLICY

#: Names with their raw values, to be assigned in this order.
Assignments: TypeAlias = Iterator[tuple[str, str]]
#: Tells whether the setting of this name has a value.
IsSet: TypeAlias = Callable[[str], bool]
Template: TypeAlias = Callable[[list[str], IsSet], Assignments]

_DAY = "24*3600"
_DESKTOP = {
    "START": "((KeyboardIdle > $(StartIdleTime))"
    ' && ($(CpuIdle) || (State != "Unclaimed" && State != "Owner")))',
    "IS_OWNER": "(START =?= False)",
    "SUSPEND": "($(KeyboardBusy) || (($(CpuBusyTimer) > 120) && $(ActivationTimer) > 90))",
    "WANT_SUSPEND": "($(SmallJob) || $(KeyboardNotBusy) || $(IsVanilla)) && ($(SUSPEND))",
    "CONTINUE": "($(CpuIdle) && ($(ActivityTimer) > 10) && (KeyboardIdle > $(ContinueIdleTime)))",
    "PREEMPT": '(((Activity == "Suspended") && ($(ActivityTimer) > $(MaxSuspendTime)))'
    " || (SUSPEND && (WANT_SUSPEND == False)))",
    "WANT_VACATE": "$(ActivationTimer) > 600 || $(IsVanilla)",
    "KILL": "False",
    "MaxJobRetirementTime": "0",
    "CLAIM_WORKLIFE": "",
}
_UWCS_VALUES = {f"UWCS_{name}": raw for name, raw in _DESKTOP.items() if name != "IS_OWNER"}
_ALWAYS = OPEN_POLICY | {"MaxJobRetirementTime": "2147483647", "CLAIM_WORKLIFE": "1200"}
# For each limit: the setting that tests it, the test, and the hold's subcode and reason.
_LIMITS = {
    "cpus": ("CPU_EXCEEDED", "(CpusUsage > Cpus + 0.8)", 101, "CPU usage exceeded request_cpus"),
    "memory": (
        "MEMORY_EXCEEDED",
        "(JobUniverse != 13 && MemoryUsage =!= UNDEFINED && MemoryUsage > Memory)",
        102,
        "memory usage exceeded request_memory",
    ),
    "disk": (
        "DISK_EXCEEDED",
        "(JobUniverse != 13 && DiskUsage =!= UNDEFINED && DiskUsage > Disk)",
        104,
        "disk usage exceeded allocated disk",
    ),
}
# Of the templates for security, only what decides who may change the pool is modelled.
_AUTHENTICATED = {"SEC_DEFAULT_AUTHENTICATION": "required"}
_HOST_BASED = {
    **dict.fromkeys(("ALLOW_ADMINISTRATOR", "ALLOW_NEGOTIATOR"), "$(CONDOR_HOST)"),
    **dict.fromkeys(
        ("ALLOW_WRITE", "ALLOW_DAEMON"), "$(FULL_HOSTNAME) $(IPV4_ADDRESS) $(IPV6_ADDRESS)"
    ),
    **dict.fromkeys(
        ("ALLOW_WRITE_COLLECTOR", "ALLOW_WRITE_STARTD"), "$(ALLOW_WRITE) $(FLOCK_FROM)"
    ),
    "ALLOW_NEGOTIATOR_SCHEDD": "$(ALLOW_NEGOTIATOR) $(FLOCK_NEGOTIATOR_HOSTS)",
    "LEGACY_ALLOW_SEMANTICS": "TRUE",
}
_RUNTIME_TEST = '(JobState == "Running") && ((time() - JobCurrentStartDate) > $(MAX_JOB_RUNTIME))'


def _fixed(*tables: dict[str, str]) -> Template:
    return lambda arguments, is_set: (pair for table in tables for pair in table.items())


def _preempt_if(arguments: list[str], is_set: IsSet) -> Assignments:
    if not arguments:
        raise ValueError("it needs the name of the setting that holds the test")
    test = f"$({arguments[0]})"
    yield "PREEMPT", test + " || $(PREEMPT)" * is_set("PREEMPT")
    yield "MAXJOBRETIREMENTTIME", f"ifthenelse({test},-1,$(MAXJOBRETIREMENTTIME:0))"
    yield "WANT_SUSPEND", f"{test} =!= true" + " && $(WANT_SUSPEND)" * is_set("WANT_SUSPEND")


def _hold_if(arguments: list[str], is_set: IsSet) -> Assignments:
    if len(arguments) < 3:
        raise ValueError("it needs the name of a setting, a subcode and a reason")
    yield from _preempt_if(arguments, is_set)
    test, subcode, reason = f"$({arguments[0]})", arguments[1], ", ".join(arguments[2:])
    yield "WANT_HOLD", f"(JobUniverse != 1 && {test})" + " || $(WANT_HOLD)" * is_set("WANT_HOLD")
    yield "WANT_HOLD_SUBCODE", f"ifThenElse({test}, {subcode}, $(WANT_HOLD_SUBCODE:UNDEFINED))"
    yield "WANT_HOLD_REASON", f'ifThenElse({test}, "{reason}", $(WANT_HOLD_REASON:UNDEFINED))'


def _over_limit(kind: str, action: Template, arguments: list[str], is_set: IsSet) -> Assignments:
    name, test, subcode, reason = _LIMITS[kind]
    yield name, test
    yield f"HOLD_REASON_{name}", reason
    yield from action([name, f"$(HOLD_SUBCODE_{name}:{subcode})", f"$(HOLD_REASON_{name})"], is_set)


def _over_time(verb: str, action: Template, arguments: list[str], is_set: IsSet) -> Assignments:
    yield "MAX_JOB_RUNTIME", arguments[0] if arguments else _DAY
    name = f"{verb}_RUNTIME_EXCEEDS"
    yield name, _RUNTIME_TEST
    reason = "runtime exceeded maximum ($(MAX_JOB_RUNTIME) seconds)"
    yield from action([name, "$(HOLD_SUBCODE_RUNTIME_EXCEEDS:103)", reason], is_set)


def _limit_runtimes(arguments: list[str], is_set: IsSet) -> Assignments:
    yield "MAX_JOB_RUNTIME", arguments[0] if arguments else _DAY
    yield "MaxJobRetirementTime", "$(MAX_JOB_RUNTIME)+120"
    busy_for = "(time() - EnteredCurrentActivity)"
    yield "PREEMPT", f'(Activity == "Busy") && ({busy_for} > $(MAX_JOB_RUNTIME))'


def _role(daemons: str) -> Template:
    return _fixed({"DAEMON_LIST": f"$(DAEMON_LIST) {daemons}"})


def _slots(count: str, share: str, arguments: list[str], is_set: IsSet) -> Assignments:
    """A partitionable slot if `count` is fixed. Else static ones, whose count is an argument."""
    number, *rest = arguments or ["1"]
    is_static = not count
    if is_static:
        count, *rest = rest or ["$(NUM_CPUS)"]
    yield f"NUM_SLOTS_TYPE_{number}", count
    yield f"SLOT_TYPE_{number}_PARTITIONABLE", str(not is_static).lower()
    yield f"SLOT_TYPE_{number}", ",".join(rest) or share


def _recommended(pool_user: str, arguments: list[str], is_set: IsSet) -> Assignments:
    user, *admins = arguments or ["condor"]
    daemons = f"{user}@* {pool_user}"
    yield from _AUTHENTICATED.items()
    yield "ALLOW_ADMINISTRATOR", " ".join([daemons, *(admins or ["root@*"])])
    yield from {"ALLOW_DAEMON": daemons, "ALLOW_NEGOTIATOR": daemons, "ALLOW_WRITE": "*"}.items()


def _secure_role(daemons: str, arguments: list[str], is_set: IsSet) -> Assignments:
    yield from _RECOMMENDED([], is_set)
    yield from _role(daemons)([], is_set)


_RECOMMENDED = partial(_recommended, "condor@password")

#: The templates by "category:name", in lower case.
TEMPLATES: dict[str, Template] = {
    "policy:always_run_jobs": _fixed(_ALWAYS),
    "policy:desktop": _fixed(_DESKTOP),
    "policy:uwcs_desktop": _fixed(
        _UWCS_VALUES,
        {name: raw if name == "IS_OWNER" else f"$(UWCS_{name})" for name, raw in _DESKTOP.items()},
    ),
    "policy:limit_job_runtimes": _limit_runtimes,
    "policy:preempt_if": _preempt_if,
    "policy:want_hold_if": _hold_if,
    **{f"policy:preempt_if_{r}_exceeded": partial(_over_limit, r, _preempt_if) for r in _LIMITS},
    **{f"policy:hold_if_{r}_exceeded": partial(_over_limit, r, _hold_if) for r in _LIMITS},
    "policy:preempt_if_runtime_exceeds": partial(_over_time, "PREEMPT", _preempt_if),
    "policy:hold_if_runtime_exceeds": partial(_over_time, "HOLD", _hold_if),
    "feature:policy_expr_fragments": _fixed(DESKTOP_MACROS),
    "feature:uwcs_desktop_policy_values": _fixed(_UWCS_VALUES),
    "feature:partitionableslot": partial(_slots, "1", "100%"),
    "feature:staticslots": partial(_slots, "", ""),
    **{
        f"security:{name}": _fixed(_AUTHENTICATED)
        for name in ("fips", "strong", "with_authentication")
    },
    **{
        f"security:{name}": _RECOMMENDED
        for name in ("get_htcondor_idtokens", "recommended", "recommended_v24_0", "user_based")
    },
    "security:recommended_v9_0": partial(_recommended, "condor_pool@*"),
    "security:host_based": _fixed(_HOST_BASED),
    "role:centralmanager": _role("COLLECTOR NEGOTIATOR"),
    "role:get_htcondor_central_manager": partial(_secure_role, "COLLECTOR NEGOTIATOR"),
    "role:get_htcondor_execute": partial(_secure_role, "STARTD"),
    "role:get_htcondor_submit": partial(_secure_role, "SCHEDD"),
    "role:execute": _role("STARTD"),
    "role:submit": _role("SCHEDD"),
    "role:personal": _fixed({"DAEMON_LIST": "MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD"}),
}
