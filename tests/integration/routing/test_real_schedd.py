"""A job's life through a route, on real daemons."""

import json
import shutil

from scheduler_core.classad import Expr
from scheduler_core.model import Edit, Hold, JobId, JobStatus, Release, Remove
from scheduler_core.policy.hold_codes import HoldCode
from tests.support.embedded import is_alive
from tests.support.proxies import write_proxy
from tests.support.waiting import wait_until

NEVER = "requirements = TARGET.Memory > 9000000"


def test_results_and_output_come_back_and_the_remote_jobs_go(router):
    (router.work / "in").write_text("from the input\n")
    (router.work / "logs").mkdir(mode=0o777)
    (router.work / "logs").chmod(0o777)
    first = router.submit(
        'id -un; cat in; echo "$2 $A"; echo oops >&2; echo made | tee also > made$1\n'
        "[ $1 = 1 ] && kill -9 $$; exit 3",
        router.grid
        + 'arguments = "$(Process) \'$(DOLLAR)(x) c:\\dir ""q"" $(DOLLAR)ENV(HOME)\'"\n'
        + "environment = A=b\noutput = logs/out$(Process)\nerror = err$(Process)\n"
        + "should_transfer_files = yes\ntransfer_input_files = in\n"
        + "transfer_output_files = made$(Process), also\n"
        + 'transfer_output_remaps = "also = logs/also$(Process)"',
        jobs=2,
    )
    exited = router.daemon.until(first, JobStatus.COMPLETED)
    killed = router.daemon.until(JobId(first.cluster, 1), JobStatus.COMPLETED)
    assert (exited.integer("ExitCode"), killed.integer("ExitSignal")) == (3, 9)
    assert exited.integer("NumJobStarts") == 1
    assert exited.string("LastRemoteHost").endswith("@localhost")
    said = ["alice", "from the input", '$(x) c:\\dir "q" $ENV(HOME) b']
    assert router.daemon.lines("logs/out0") == router.daemon.lines("logs/out1") == said
    assert (router.daemon.lines("err0"), router.daemon.lines("made0")) == (["oops"], ["made"])
    assert (router.work / "logs" / "also0").owner() == "alice"
    clusters = {ad.string("GridJobId").rpartition(".")[0] for ad in (exited, killed)}
    assert len(clusters) == 1
    router.until_cleared()


def test_a_running_jobs_output_is_read_in_the_real_pools_sandbox(router, cli):
    job = router.submit("echo so far; exec sleep 600", "output = out\nshould_transfer_files = yes")
    wait_until(lambda: cli("--state", router.daemon.state, "tail", job).out == "so far\n", "output")


def test_hold_release_and_remove_go_through(router):
    job = router.submit(f"echo $$ >> {router.work}/pids; exec sleep 600")
    router.daemon.until(job, JobStatus.RUNNING)
    (first,) = router.daemon.pids("pids")
    router.pool.act(Hold(), [job])
    router.pool.act(Release(), [job])
    second = router.daemon.pids("pids", 2)[1]
    assert not is_alive(first)
    router.pool.act(Remove(), [job])
    router.daemon.until(job, JobStatus.REMOVED)
    assert not is_alive(second)
    assert not router.condor.queue()


def test_htcondors_hold_comes_back_with_its_reason(router, cli):
    job = router.submit("true", "should_transfer_files = yes\ntransfer_output_files = missing")
    ad = router.daemon.until(job, JobStatus.HELD)
    assert (ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")) == (12, 2)
    assert "missing" in ad.string("HoldReason")
    assert cli("--state", router.daemon.state, "why", job, "--json").json["verdict"] == "held"
    router.until_cleared()


def test_usage_comes_back(router):
    job = router.submit("exec sleep 600")
    router.daemon.until(job, JobStatus.RUNNING)

    def has_arrived():
        # HTCondor may record no CPU at all for a short run, so the figure is put there for it.
        router.condor.run("condor_qedit", "-constraint", "true", "RemoteUserCpu", "42.0")
        return router.daemon.job(job).ad.number("RemoteUserCpu") == 42

    wait_until(has_arrived, "the usage")
    router.pool.act(Remove(), [job])
    ad = router.daemon.until(job, JobStatus.REMOVED)
    assert ad.number("CumulativeRemoteUserCpu") == 42


def test_policy_stays_here_and_each_retry_is_a_new_remote_job(router):
    settings = "max_retries = 1\nperiodic_hold = false\nallowed_job_duration = 900\n"
    settings += "deferral_time = time()\ndeferral_window = 900\npriority = 7\n+Project = 5"
    job = router.submit(f"cat $_CONDOR_JOB_AD >> {router.work}/ads; exit 1", settings)
    assert router.daemon.until(job, JobStatus.COMPLETED).integer("NumJobCompletions") == 2
    lines = router.daemon.lines("ads")
    assert lines.count("Project = 5") == lines.count("JobPrio = 0") == 2
    assert len({line for line in lines if line.startswith("ClusterId")}) == 2
    ours = ("Deferral", "JobMaxRetries", "AllowedJob", "PeriodicHold", "OnExitRemove")
    assert not [line for line in lines if line.startswith(ours)]


def test_a_job_that_vanishes_is_held_and_not_run_again(router):
    job = router.submit("true", NEVER)
    router.condor.run("condor_rm", router.until_there(job))
    ad = router.daemon.until(job, JobStatus.HELD)
    assert ad.integer("HoldReasonCode") == HoldCode.OUTCOME_UNKNOWN
    assert "outcome unknown" in ad.string("HoldReason")
    assert "via condor_rm" in ad.string("HoldReason")
    assert not router.condor.queue()


def test_an_eviction_over_there_makes_the_job_idle_here(router):
    job = router.submit("exec sleep 600", "requirements = NumJobStarts == 0")
    router.condor.run("condor_vacate_job", "-fast", router.until_there(job, "RUNNING"))
    assert router.daemon.until(job, JobStatus.IDLE).integer("NumVacates") == 1


def test_why_uses_the_real_pools_slots_and_its_fix_goes_through(router, cli):
    job = router.submit("true", "requirements = TARGET.OpSysAndVr =!= undefined")
    router.until_there(job)
    assert router.daemon.job(job).status is JobStatus.IDLE
    answer = json.loads(cli("--state", router.daemon.state, "why", job, "--json").out)
    assert (answer["subject"], answer["verdict"]) == (str(job), "never")
    assert "OpSysAndVer" in json.dumps(answer["causes"][0])
    (group,) = json.loads(cli("--state", router.daemon.state, "why", "--json").out)
    assert group["verdict"] == "never"
    assert cli("--state", router.daemon.state, "why", job, "--fix", "--yes").status == 0
    assert router.daemon.until(job, JobStatus.COMPLETED).integer("NumJobStarts") == 1


def test_why_on_our_daemon_gives_our_reason_and_the_real_slots(condor, start_router, cli):
    router = start_router(condor, "max_in_flight = 0")
    fine, hopeless = router.submit("true"), router.submit("true", NEVER)
    fine, hopeless = (
        json.loads(cli("--state", router.daemon.state, "why", job, "--json").out)
        for job in (fine, hopeless)
    )
    assert "paused" in fine["headline"]
    assert fine["matching_slots"] == ["slot1@localhost"]
    assert "the real pool could not run it" in hopeless["causes"][1]["explanation"]


def test_an_edit_leaves_a_job_alone_once_it_has_begun(router):
    job = router.submit(f"while [ ! -e {router.work}/go ]; do sleep 0.1; done")
    remote = router.until_there(job, "RUNNING")
    router.pool.act(Edit("Project", Expr("1")), [job])
    router.daemon.let_go()
    assert router.daemon.until(job, JobStatus.COMPLETED).string("GridJobId").endswith(f" {remote}")


def test_refusals_hold_only_the_job_at_fault_and_a_full_schedd_makes_jobs_wait(
    start_condor, start_router
):
    condor = start_condor(
        "SUBMIT_REQUIREMENT_NAMES = Even\nSUBMIT_REQUIREMENT_Even = Number != 1\n"
        'SUBMIT_REQUIREMENT_Even_REASON = "one is not allowed"\nMAX_JOBS_PER_OWNER = 3'
    )
    router = start_router(condor)
    first = router.submit("true", f"+Number = $(Process)\n{NEVER}", jobs=6)
    ids = [JobId(first.cluster, proc) for proc in range(6)]
    for proc in (0, 2, 3):
        router.until_there(ids[proc])
    refused = router.daemon.until(ids[1], JobStatus.HELD)
    assert "one is not allowed" in refused.string("HoldReason")
    wait_until(
        lambda: "MAX_JOBS_PER_OWNER" in router.daemon.job(ids[5]).ad.string("WaitReason"), "a wait"
    )
    assert sorted(condor.queue("Number").values()) == ["0", "2", "3"]


def test_a_running_job_is_among_the_leases(router, cli):
    job = router.submit("exec sleep 600")
    router.daemon.until(job, JobStatus.RUNNING)
    (lease,) = json.loads(cli("--state", router.daemon.state, "leases", "--json").out)
    assert (lease["job"], lease["state"], lease["remaining"]) == (str(job), "healthy", None)
    router.pool.act(Remove(), [job])
    router.daemon.until(job, JobStatus.REMOVED)


def test_a_proxy_goes_along(router):
    text = write_proxy(router.work / "proxy")
    shutil.chown(router.work / "proxy", "alice")
    settings = "x509userproxy = proxy\nshould_transfer_files = yes\noutput = out"
    router.daemon.until(router.submit('cat "$X509_USER_PROXY"', settings), JobStatus.COMPLETED)
    assert text.partition("-----END")[0] in (router.work / "out").read_text()
