"""Keeping machines in step with pool.toml, and with its probes, which act as STARTD_CRON does."""

import re
from collections.abc import Sequence

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import names_in, reachable
from scheduler_core.files.pool_toml.model import MachineConfig
from scheduler_core.matching.partitionable import Resources
from scheduler_core.scheduler.commands import RunProbe
from scheduler_core.scheduler.events import ProbeFinished
from scheduler_core.scheduler.lifecycle.leases import set_worker_timer
from scheduler_core.scheduler.startd.slot_ads import base_ad
from scheduler_core.scheduler.state.machine import MachineState
from scheduler_core.scheduler.state.state import State

#: How long after its timeout a probe's failure may take to be reported.
_REPORT_SECONDS = 2


def configure_machines(state: State) -> None:
    """Rebuild the machines from pool.toml. Runs keep their slots, even on one that is gone."""
    host_name = re.sub(r"[^\w.-]", "-", state.host.name)
    whole_host = MachineConfig(name=host_name, gpus=tuple(state.host.gpus))
    configs = list(state.config.machines.values()) or [whole_host]
    old, state.machines = state.machines, {}
    for config in configs:
        total = _total(state, config, configs)
        machine = old.pop(config.name, None) or MachineState(config, total, state.now.wall)
        machine.config, machine.total, machine.is_retired = config, total, False
        state.machines[config.name] = machine
        set_worker_timer(state, machine)
    for machine in old.values():
        if machine.runs:
            machine.is_retired = True
            state.machines[machine.name] = machine
        else:
            state.unsaved.machines[machine] = None
    _advertise(state)


def add_retired_machine(state: State, name: str) -> None:
    """Add a retired machine for a saved run whose own has since left pool.toml."""
    if name not in state.machines:
        config = MachineConfig(name=name)
        total = _total(state, config, [config])
        machine = MachineState(config, total, state.now.wall, is_retired=True)
        machine.base = base_ad(state, machine)
        state.machines[name] = machine


def _advertise(state: State) -> None:
    read: set[str] = set()
    for machine in state.machines.values():
        machine.base = base_ad(state, machine)
        read |= _read_of_jobs(machine)
    state.autoclusters.group_by(read)
    state.slots_changed()


def _read_of_jobs(machine: MachineState) -> set[str]:
    """What a match with this machine may read, if a job leads it to any of its attributes."""
    # Skip the policy for running jobs, whose timers and counters would split every autocluster.
    unmatched = {"suspend", "continue", "preempt", "kill", "is_owner"}
    exprs = {name.lower(): expr for name, expr in machine.base.pairs() if expr.literal is None}
    read = {name for key, expr in exprs.items() if key not in unmatched for name in names_in(expr)}
    return reachable(machine.base, read)


def _total(state: State, config: MachineConfig, all_configs: Sequence[MachineConfig]) -> Resources:
    def amount(field: str) -> int:
        sharers = sum(getattr(each, field) is None for each in all_configs)
        given: int | None = getattr(config, field)
        return given or max(1, config.static_slots, getattr(state.host, field) // sharers)

    return {
        "Cpus": amount("cpus"),
        "Memory": amount("memory_mb"),
        "Disk": amount("disk_kb"),
        "GPUs": len(config.gpus),
        **config.resources,
    }


def start_probes(state: State) -> None:
    for name in state.config.probes:
        state.timers.set("probe", name, state.now.monotonic, _run_probe)


def probe_finished(state: State, result: ProbeFinished) -> None:
    probe = state.config.probes.get(result.name)
    if probe is None:
        return
    state.timers.set("probe", probe.name, state.now.monotonic + probe.period, _run_probe)
    failed = f"Probe {probe.name} failed"
    if result.attributes is None:
        state.report_once(f"{failed}, so its attributes are undefined: {result.problem}")
    else:
        state.reported -= {problem for problem in state.reported if problem.startswith(failed)}
    attributes = result.attributes or ClassAd()
    if state.probe_ads.get(probe.name, ClassAd()) != attributes:
        state.probe_ads[probe.name] = attributes
        state.probed_names.setdefault(probe.name, set()).update(attributes)
        _advertise(state)


def _run_probe(state: State, name: str) -> None:
    if probe := state.config.probes.get(name):
        state.out.commands.append(RunProbe(probe))
        deadline = state.now.monotonic + probe.timeout + _REPORT_SECONDS
        state.timers.set("probe", name, deadline, _probe_timed_out)


def _probe_timed_out(state: State, name: str) -> None:
    probe_finished(state, ProbeFinished(name, None, "it gave no answer in time"))
