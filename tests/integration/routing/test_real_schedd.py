"""A job's life through the front door, on real daemons."""

import json

from scheduler_core.classad import Expr
from scheduler_core.model import Edit, Hold, JobId, JobStatus, Release, Remove
from scheduler_core.policy.hold_codes import HoldCode
from tests.support.embedded import is_alive
from tests.support.waiting import wait_until

NEVER = "requirements = TARGET.Memory > 9000000"


def test_results_and_output_come_back_and_the_remote_jobs_go(door):
    (door.work / "in").write_text("from the input\n")
    (door.work / "logs").mkdir(mode=0o777)
    (door.work / "logs").chmod(0o777)
    first = door.submit(
        'id -un; cat in; echo "$2 $A"; echo oops >&2; echo made | tee also > made$1\n'
        "[ $1 = 1 ] && kill -9 $$; exit 3",
        door.grid
        + 'arguments = "$(Process) \'$(DOLLAR)(x) c:\\dir ""q"" $(DOLLAR)ENV(HOME)\'"\n'
        + "environment = A=b\noutput = logs/out$(Process)\nerror = err$(Process)\n"
        + "should_transfer_files = yes\ntransfer_input_files = in\n"
        + "transfer_output_files = made$(Process), also\n"
        + 'transfer_output_remaps = "also = logs/also$(Process)"',
        jobs=2,
    )
    exited = door.daemon.until(first, JobStatus.COMPLETED)
    killed = door.daemon.until(JobId(first.cluster, 1), JobStatus.COMPLETED)
    assert (exited.integer("ExitCode"), killed.integer("ExitSignal")) == (3, 9)
    assert exited.integer("NumJobStarts") == 1
    assert exited.string("LastRemoteHost").endswith("@localhost")
    said = ["alice", "from the input", '$(x) c:\\dir "q" $ENV(HOME) b']
    assert door.daemon.lines("logs/out0") == door.daemon.lines("logs/out1") == said
    assert (door.daemon.lines("err0"), door.daemon.lines("made0")) == (["oops"], ["made"])
    assert (door.work / "logs" / "also0").owner() == "alice"
    clusters = {ad.string("GridJobId").rpartition(".")[0] for ad in (exited, killed)}
    assert len(clusters) == 1
    door.until_cleared()


def test_a_running_jobs_output_is_read_in_the_real_pools_sandbox(door, cli):
    job = door.submit("echo so far; exec sleep 600", "output = out\nshould_transfer_files = yes")
    wait_until(lambda: cli("--state", door.daemon.state, "tail", job).out == "so far\n", "output")


def test_hold_release_and_remove_go_through(door):
    job = door.submit(f"echo $$ >> {door.work}/pids; exec sleep 600")
    door.daemon.until(job, JobStatus.RUNNING)
    (first,) = door.daemon.pids("pids")
    door.pool.act(Hold(), [job])
    door.pool.act(Release(), [job])
    second = door.daemon.pids("pids", 2)[1]
    assert not is_alive(first)
    door.pool.act(Remove(), [job])
    door.daemon.until(job, JobStatus.REMOVED)
    assert not is_alive(second)
    assert not door.condor.queue()


def test_htcondors_hold_comes_back_with_its_reason(door, cli):
    job = door.submit("true", "should_transfer_files = yes\ntransfer_output_files = missing")
    ad = door.daemon.until(job, JobStatus.HELD)
    assert (ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")) == (12, 2)
    assert "missing" in ad.string("HoldReason")
    assert cli("--state", door.daemon.state, "why", job, "--json").json["verdict"] == "held"
    door.until_cleared()


def test_usage_comes_back(door):
    job = door.submit("exec sleep 600")
    door.daemon.until(job, JobStatus.RUNNING)

    def has_arrived():
        # HTCondor may record no CPU at all for a short run, so the figure is put there for it.
        door.condor.run("condor_qedit", "-constraint", "true", "RemoteUserCpu", "42.0")
        return door.daemon.job(job).ad.number("RemoteUserCpu") == 42

    wait_until(has_arrived, "the usage")
    door.pool.act(Remove(), [job])
    ad = door.daemon.until(job, JobStatus.REMOVED)
    assert ad.number("CumulativeRemoteUserCpu") == 42


def test_policy_stays_here_and_each_retry_is_a_new_remote_job(door):
    settings = "max_retries = 1\nperiodic_hold = false\nallowed_job_duration = 900\n"
    settings += "deferral_time = time()\ndeferral_window = 900\npriority = 7\n+Project = 5"
    job = door.submit(f"cat $_CONDOR_JOB_AD >> {door.work}/ads; exit 1", settings)
    assert door.daemon.until(job, JobStatus.COMPLETED).integer("NumJobCompletions") == 2
    lines = door.daemon.lines("ads")
    assert lines.count("Project = 5") == lines.count("JobPrio = 0") == 2
    assert len({line for line in lines if line.startswith("ClusterId")}) == 2
    ours = ("Deferral", "JobMaxRetries", "AllowedJob", "PeriodicHold", "OnExitRemove")
    assert not [line for line in lines if line.startswith(ours)]


def test_a_job_that_vanishes_is_held_and_not_run_again(door):
    job = door.submit("true", NEVER)
    door.condor.run("condor_rm", door.until_there(job))
    ad = door.daemon.until(job, JobStatus.HELD)
    assert ad.integer("HoldReasonCode") == HoldCode.OUTCOME_UNKNOWN
    assert "outcome unknown" in ad.string("HoldReason")
    assert "via condor_rm" in ad.string("HoldReason")
    assert not door.condor.queue()


def test_an_eviction_over_there_makes_the_job_idle_here(door):
    job = door.submit("exec sleep 600", "requirements = NumJobStarts == 0")
    door.condor.run("condor_vacate_job", "-fast", door.until_there(job, "RUNNING"))
    assert door.daemon.until(job, JobStatus.IDLE).integer("NumVacates") == 1


def test_why_uses_the_real_pools_slots_and_its_fix_goes_through(door, cli):
    job = door.submit("true", "requirements = TARGET.OpSysAndVr =!= undefined")
    door.until_there(job)
    assert door.daemon.job(job).status is JobStatus.IDLE
    answer = json.loads(cli("--state", door.daemon.state, "why", job, "--json").out)
    assert (answer["subject"], answer["verdict"]) == (str(job), "never")
    assert "OpSysAndVer" in json.dumps(answer["causes"][0])
    (group,) = json.loads(cli("--state", door.daemon.state, "why", "--json").out)
    assert group["verdict"] == "never"
    assert cli("--state", door.daemon.state, "why", job, "--fix", "--yes").status == 0
    assert door.daemon.until(job, JobStatus.COMPLETED).integer("NumJobStarts") == 1


def test_why_at_the_front_door_gives_our_reason_and_the_real_slots(condor, open_door, cli):
    door = open_door(condor, "max_in_flight = 0")
    fine, hopeless = door.submit("true"), door.submit("true", NEVER)
    fine, hopeless = (
        json.loads(cli("--state", door.daemon.state, "why", job, "--json").out)
        for job in (fine, hopeless)
    )
    assert "paused" in fine["headline"]
    assert fine["matching_slots"] == ["slot1@localhost"]
    assert "the real pool could not run it" in hopeless["causes"][1]["explanation"]


def test_an_edit_leaves_a_job_alone_once_it_has_begun(door):
    job = door.submit(f"while [ ! -e {door.work}/go ]; do sleep 0.1; done")
    remote = door.until_there(job, "RUNNING")
    door.pool.act(Edit("Project", Expr("1")), [job])
    door.daemon.let_go()
    assert door.daemon.until(job, JobStatus.COMPLETED).string("GridJobId").endswith(f" {remote}")


def test_refusals_hold_only_the_job_at_fault_and_a_full_schedd_makes_jobs_wait(
    start_condor, open_door
):
    condor = start_condor(
        "SUBMIT_REQUIREMENT_NAMES = Even\nSUBMIT_REQUIREMENT_Even = Number != 1\n"
        'SUBMIT_REQUIREMENT_Even_REASON = "one is not allowed"\nMAX_JOBS_PER_OWNER = 3'
    )
    door = open_door(condor)
    first = door.submit("true", f"+Number = $(Process)\n{NEVER}", jobs=6)
    ids = [JobId(first.cluster, proc) for proc in range(6)]
    for proc in (0, 2, 3):
        door.until_there(ids[proc])
    refused = door.daemon.until(ids[1], JobStatus.HELD)
    assert "one is not allowed" in refused.string("HoldReason")
    wait_until(
        lambda: "MAX_JOBS_PER_OWNER" in door.daemon.job(ids[5]).ad.string("WaitReason"), "a wait"
    )
    assert sorted(condor.queue("Number").values()) == ["0", "2", "3"]


def test_a_running_job_is_among_the_leases(door, cli):
    job = door.submit("exec sleep 600")
    door.daemon.until(job, JobStatus.RUNNING)
    (lease,) = json.loads(cli("--state", door.daemon.state, "leases", "--json").out)
    assert (lease["job"], lease["state"], lease["remaining"]) == (str(job), "healthy", None)
    door.pool.act(Remove(), [job])
    door.daemon.until(job, JobStatus.REMOVED)
