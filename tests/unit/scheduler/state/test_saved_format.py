"""Records as format 1 has them. Every later release must read these, so never update them."""

from scheduler_core.model import JobId, JobStatus, Release
from scheduler_core.scheduler import events
from scheduler_core.scheduler.commands import AdoptRun
from scheduler_core.scheduler.step import RecordKey
from tests.support.simulated_pool import machine, submission, user

RECORDS = {
    ("pool", "counters"): '{"token":"cafe","next_cluster":3}',
    ("reserved", "2"): '{"uid":1510}',
    ("receipt", "1510:'a'"): '{"clusters":[[1,2]],"at":1767614400.0}',
    ("machine", "node1"): '{"draining":true}',
    ("usage", '["alice","",""]'): '{"recent":0.5,"core_seconds":90.0,"at":1767614400.0}',
    ("cluster", "1"): (
        r'{"uid":1510,"ad":{"ClusterId":"1","Owner":"\"alice\"","Cmd":"\"/bin/job\"",'
        '"JobUniverse":"5","JobStatus":"1","Requirements":"true"}}'
    ),
    ("job", "1.0"): (
        r'{"ad":{"ProcId":"0","JobStatus":"2","RunId":"\"cafe-1.0-2\""},'
        '"runs":2,"on_time":true,"avoids":"node2"}'
    ),
    ("job", "1.1"): (
        r'{"ad":{"ProcId":"1","JobStatus":"5","HoldReason":"\"x\"","HoldReasonCode":"1",'
        '"HoldReasonSubCode":"0","ExitCode":"7"},"runs":1,"unsettled_exit":true}'
    ),
    ("job", "1.2"): "{}",
    ("run", "cafe-1.0-2"): (
        '{"job":"1.0","grant":{"resources":{"Cpus":2,"Memory":128,"Disk":1024,"GPUs":1},'
        '"charge":2.0,"limits":{"db":1},"machine":"node1","slot":"slot1_1@node1","gpus":["0"]},'
        '"phase":"executing","activity":"Busy","entered_state":1767614300.0,'
        '"entered_activity":1767614300.0,"stop_reason":"","expired":false}'
    ),
}


def test_format_1_opens_whole(pool):
    sim = pool(machine(more="gpus = 1"))
    sim.store = {RecordKey(*key): text for key, text in RECORDS.items()}
    sim.carry_out = sim.sent.append
    sim.restart()
    (adoption,) = sim.sent
    assert isinstance(adoption, AdoptRun)
    assert (adoption.run.id, adoption.run.uid, adoption.run.gpus) == ("cafe-1.0-2", 1510, ("0",))
    assert (sim.status(JobId(1, 2)), sim.ad(JobId(1, 2)).value("ProcId")) == (JobStatus.IDLE, 2)
    slot = sim.slots()["slot1@node1"]
    assert (slot.value("Cpus"), slot.value("State")) == (2, "Drained")
    assert sim.scheduler.users()[0].value("WeightedAccumulatedUsage") == 90
    repeat = events.Submit(user("alice"), submission().clusters, request_id="a")
    assert sim.request(repeat).ids == [JobId(1, 0), JobId(1, 1)]
    sim.act(Release(), JobId(1, 1))
    assert sim.status(JobId(1, 1)) is JobStatus.COMPLETED
    assert sim.one() == JobId(3, 0)
