"""A simulated pool that can crash, freeze and reboot, and that checks its invariants as it goes."""

import math
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from scheduler_core.classad import ClassAd
from scheduler_core.classad.references import reachable
from scheduler_core.files.pool_toml.file import parse_pool_config
from scheduler_core.model import Drain, JobStatus
from scheduler_core.scheduler import commands, events
from scheduler_core.scheduler.events import Caller, NewCluster, Stopped
from scheduler_core.scheduler.matchmaking.priority_order import update_bands
from scheduler_core.scheduler.scheduler import Scheduler
from scheduler_core.scheduler.simulation.simulator import Behaviour, Simulator
from scheduler_core.scheduler.state.jobs import Phase
from scheduler_core.scheduler.step import Host, Submitted

MONDAY_NOON = datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp()
ADMIN = Caller("admin", 0, is_admin=True)
PLATFORM = ClassAd({"Arch": "X86_64", "OpSys": "LINUX"})
HOST = Host(cpus=4, memory_mb=8192, attributes=PLATFORM, backends=frozenset({"local", "ec2"}))


def machine(name="node1", cpus=4, more=""):
    return f'[[machine]]\nname = "{name}"\ncpus = {cpus}\nmemory = "{cpus * 2} GB"\n{more}\n'


def user(name, *unix_groups):
    return Caller(name, 1000 + sum(name.encode()), unix_groups)


def behaviour_of(ad):
    """A test job's ad says what it does."""
    return Behaviour(
        seconds=ad.number("Seconds") or math.inf,
        exit_code=ad.integer("Code"),
        cpus=ad.integer("Busy", 1),
        memory_mb=ad.integer("Uses", 1),
        ignores_vacate=ad.flag("Stubborn"),
    )


class SimulatedPool(Simulator):
    def __init__(self, config="", start=MONDAY_NOON, behaviour=behaviour_of):
        super().__init__(parse_pool_config(config), HOST, start, behaviour, seed=1)
        self.store = {}
        #: Every run that was ever started, with when.
        self.starts = []
        self.sent, self.log, self.notices = [], [], []
        #: Machines whose worker is frozen, with what it has yet to say.
        self.frozen = {}
        self.can_kill = True
        self.revoked = set()
        self.settle()

    def submit(self, owner="alice", count=1, **attributes):
        reply = self.try_submit(owner, count, **attributes)
        assert isinstance(reply, Submitted), reply
        return reply.ids

    def one(self, owner="alice", **attributes):
        return self.submit(owner, **attributes)[0]

    def try_submit(self, owner="alice", count=1, **attributes):
        return self.request(submission(owner, count, **attributes))

    def act(self, action, *ids, by=ADMIN):
        return [result.outcome for result in self.request(events.ActOnJobs(by, action, ids))]

    def drain(self, name="node1", action=None, by=ADMIN):
        return self.request(events.ActOnMachines(by, action or Drain(), [name]))[0].outcome

    def reload(self, config):
        return self.request(events.Reconfigure(parse_pool_config(config)))

    def queue(self):
        return {view.id: view.ad for view in self.scheduler.jobs(ADMIN)}

    def ad(self, job):
        return self.queue().get(job) or next(each.ad for each in self.history if each.id == job)

    def status(self, job):
        return JobStatus(self.ad(job).integer("JobStatus"))

    def wait(self, job):
        return self.ad(job).string("WaitCode")

    def running(self, attribute="Owner"):
        return Counter(process.run.ad.value(attribute) for process in self.alive())

    def start_times(self, job):
        return [at for run, at in self.starts if run.job == job]

    def slots(self):
        return {ad.string("Name"): ad for ad in self.scheduler.slots()}

    def restart(self, downtime=0.0, *, reboot=False, config=None):
        self.inbox.clear()
        self.elapsed += downtime
        for process in self.alive():
            if reboot:
                process.ending = Stopped("the host rebooted")
            elif process.ends <= self.elapsed:
                process.ending = events.Exited(process.behaviour.exit_code)
        policy = self.scheduler.config if config is None else parse_pool_config(config)
        saved = sorted(self.store.items(), reverse=True)
        self.scheduler = Scheduler(policy, self.host, self.now, saved, seed=len(self.starts) + 2)
        self.settle()

    def set_clock(self, by):
        self.start += by
        self.settle()

    def freeze(self, name):
        self.frozen[name] = []

    def thaw(self, name):
        self.inbox += self.frozen.pop(name)
        self.settle()

    def tell(self, machine, event):
        self.frozen.get(machine, self.inbox).append(event)

    def commit(self, step):
        super().commit(step)
        self.store = {k: v for k, v in {**self.store, **step.changes}.items() if v is not None}
        self.log += step.events
        self.notices += step.notices

    def carry_out(self, command):
        self.sent.append(command)
        match command:
            case commands.StartRun(run) | commands.AdoptRun(run) if run.id in self.processes:
                ending = self.processes[run.id].ending
                report = events.RunEnded(run.id, ending) if ending else events.RunStarted(run.id)
                self.tell(run.machine, report)
            case commands.StartRun(run):
                self._check_start(run)
                super().carry_out(command)
            case commands.AdoptRun(run):
                raise AssertionError(f"{run.id} was forgotten before its end was saved")
            case commands.KillRun(run) if not self.can_kill:
                self.inbox.append(events.RunSilent(run.id, "a process will not die"))
            case commands.KillRun(run):
                self.revoked.add(run.id)
                super().carry_out(command)
            case commands.SignalRun(run) if run.machine in self.frozen:
                pass
            case _:
                super().carry_out(command)

    def _check_start(self, run):
        assert ("run", run.id) in self.store, "a run's id is saved before it starts"
        assert run.id not in self.revoked
        assert run.id not in {earlier.id for earlier, _ in self.starts}, "a run starts once"
        assert run.job not in {process.run.job for process in self.alive()}, "runs never overlap"
        taken = {gpu for p in self.alive() if p.run.machine == run.machine for gpu in p.run.gpus}
        assert taken.isdisjoint(run.gpus)
        self.starts.append((run, self.now.wall))

    def check(self):
        """Resources are conserved, every job is somewhere, and what is saved says the same."""
        state = self.scheduler._state
        _check_slots(self.scheduler.slots(), state)
        _check_resources_held(state)
        _check_autoclusters(state)
        for job in state.jobs.values():
            _check_job(job, state)
        assert sum(autocluster.size for autocluster in state.autoclusters) == sum(
            job.autocluster is not None for job in state.jobs.values()
        )
        assert {process.run.id for process in self.alive()} <= state.runs.keys()
        twin = Scheduler(state.config, self.host, self.now, self.store.items())._state
        assert _durable(twin) == _durable(state)


def submission(owner="alice", count=1, **attributes):
    caller = user(owner) if isinstance(owner, str) else owner
    ad = ClassAd({"Cmd": "/bin/job", "UserLog": "events", **attributes})
    request = events.Submit(caller, [NewCluster(ad, [ClassAd()] * count)])
    return replace(request, resolved_commands={ad.string("Cmd"): ad.string("Cmd")})


def _check_slots(slots, state):
    assert len({ad.string("Name") for ad in slots}) == len(slots)
    for name, each in state.machines.items():
        ads = [ad for ad in slots if ad.string("Machine") == name]
        for resource, total in each.total.items():
            held = sum(run.grant.resources.get(resource, 0) for run in each.runs.values())
            shown = sum(ad.integer(resource) for ad in ads)
            # Only a reload that shrinks a machine can leave its runs with more than it has.
            if (
                held <= total
                and each.is_partitionable
                and any("PartitionableSlot" in a for a in ads)
            ):
                assert shown == total, (name, resource)
            assert shown <= max(total, held), (name, resource)


def _check_resources_held(state):
    cores, limits = Counter(), Counter()
    for run in state.runs.values():
        cores[run.job.account.group] += run.grant.resources["Cpus"]
        limits.update(run.grant.limits)
        assert state.jobs[run.job.id].run is run
    assert +state.group_cores == cores
    assert state.limits_held == dict(limits)


def _check_autoclusters(state):
    update_bands(state)
    listed = [place for places in state.autoclusters.bands.values() for place in places]
    assert {place[-1] for place in listed} == {each for each in state.autoclusters if each.fits}
    assert all(job == autocluster.head().id for _, _, job, autocluster in listed)
    assert all(places == sorted(places) for places in state.autoclusters.bands.values())
    for autocluster in state.autoclusters:
        first = autocluster.head().ad
        read = tuple(reachable(first, state.autoclusters._roots))
        assert {job.ad.lookup_all(read) for job in autocluster.members()} == {
            first.lookup_all(read)
        }


def _check_job(job, state):
    assert job.status == job.ad.integer("JobStatus")
    assert ("HoldReason" in job.ad) == (job.status is JobStatus.HELD) or job.status.is_finished
    if job.status.is_on_a_slot or job.status is JobStatus.REMOVED:
        assert job.run
    if job.status is JobStatus.IDLE:
        has_timer = state.timers.has("wait", job) or state.wall_timers.has("wait", job)
        assert bool(job.run) + bool(job.autocluster) + has_timer == 1, f"{job.id} is lost"
    else:
        assert not job.autocluster
        assert not job.run or job.status.is_on_a_slot or job.run.is_stopping


_MEASURED = (
    "RemoteUserCpu", "RemoteSysCpu", "CpusUsage", "ResidentSetSize", "ImageSize", "MemoryUsage",
    "DiskUsage",
)  # fmt: skip


def _durable(state):
    runs = {
        run.id: (run.grant, run.phase, run.activity, run.is_expired)
        for run in state.runs.values()
        if run.phase is not Phase.PREPARING
    }
    jobs = {
        job.id: (
            job.ad.without(*_MEASURED) if job.run and job.run.id in runs else job.ad,
            *(job.account, job.priority, job.runs_launched),
            *(job.was_on_time, job.has_unsettled_exit, job.kept_run, job.avoids),
        )
        for job in state.jobs.values()
    }
    draining = {name for name, m in state.machines.items() if m.is_draining and not m.is_retired}
    return jobs, runs, draining, state.next_cluster, state.receipts.keys()
