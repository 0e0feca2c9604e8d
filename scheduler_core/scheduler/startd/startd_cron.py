"""Probes, as STARTD_CRON: a command's output becomes attributes of the slots."""

from scheduler_core.classad import ClassAd
from scheduler_core.scheduler.commands import RunProbe
from scheduler_core.scheduler.events import ProbeFinished
from scheduler_core.scheduler.startd.reconfig import advertise
from scheduler_core.scheduler.state.state import State

#: How long after its timeout a probe's failure may take to be reported.
_REPORT_SECONDS = 2


def start_probes(state: State) -> None:
    for name in state.config.probes:
        state.timers.set("probe", name, state.now.monotonic, _run)


def probe_finished(state: State, result: ProbeFinished) -> None:
    probe = state.config.probes.get(result.name)
    if probe is None:
        return
    state.timers.set("probe", probe.name, state.now.monotonic + probe.period, _run)
    if result.attributes is None:
        state.report_once(
            f"Probe {probe.name} failed, so its attributes are undefined: {result.problem}"
        )
    else:
        state.reported -= {p for p in state.reported if p.startswith(f"Probe {probe.name} failed")}
    attributes = result.attributes or ClassAd()
    if state.probe_ads.get(probe.name, ClassAd()) != attributes:
        state.probe_ads[probe.name] = attributes
        state.probed_names.setdefault(probe.name, set()).update(attributes)
        advertise(state)


def _run(state: State, name: str) -> None:
    if probe := state.config.probes.get(name):
        state.out.commands.append(RunProbe(probe))
        deadline = state.now.monotonic + probe.timeout + _REPORT_SECONDS
        state.timers.set("probe", name, deadline, _time_out)


def _time_out(state: State, name: str) -> None:
    probe_finished(state, ProbeFinished(name, None, "it gave no answer in time"))
