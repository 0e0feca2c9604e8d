from dataclasses import replace

import pytest

from scheduler_core.classad import parse
from scheduler_core.condor_cli.schedd import Schedd
from scheduler_core.condor_cli.tools import Tools, is_configured
from scheduler_core.model import Edit, Hold, JobId, JobRef, JobStatus
from scheduler_core.pools import BadRequest, for_diagnosis
from scheduler_core.pools.condor.cache.feed_reader import Deadline
from scheduler_core.pools.condor.cache.job_queue import SMALL_QUEUE, QueueCache
from tests.support.real_condor import NEVER_RUNS, SECOND_SCHEDD, SECOND_STARTD, SLEEPER
from tests.support.spies import record_jobs_read
from tests.support.waiting import wait_until


def statuses(jobs):
    return {str(job.id): str(job.status.value) for job in jobs}


def test_a_snapshot_lists_what_the_tools_list(condor, pool):
    assert pool.snapshot().jobs == ()
    condor.submit(count=2)
    condor.submit(NEVER_RUNS + "hold = true", user="bob")
    snapshot = pool.snapshot()
    assert statuses(snapshot.jobs) == condor.queue()
    assert not any(job.is_whole or "Requirements" in job.ad for job in snapshot.jobs)
    assert "Start" in snapshot.slot_by_name["slot1@localhost"].ad
    assert [ad.string("Name") for ad in snapshot.schedds] == ["localhost"]
    assert snapshot.failures == []
    # The first negotiation gives each idle job an AutoClusterId, and then nothing changes.
    wait_until(lambda: pool.snapshot().jobs is pool.snapshot().jobs, "unchanged jobs to be reused")


def test_a_constraint_sees_whole_ads_and_keeps_its_text(condor, pool):
    cluster = condor.submit(NEVER_RUNS + 'My.Path = "C:\\dir\\é"\nMy.N = $(Process)', 3)
    chosen = parse('-N < 0 && Path == "C:\\\\dir\\\\é" && Path != "end\\\\" // not 0')
    assert [job.id.proc for job in pool.jobs(constraint=chosen, whole=False).jobs] == [1, 2]
    refs = [JobRef(cluster, 0), JobRef(cluster, 2, "localhost")]
    assert [job.id.proc for job in pool.jobs(refs, chosen).jobs] == [2]
    assert pool.jobs([]).jobs == ()
    with pytest.raises(BadRequest, match="at most"):
        pool.jobs(constraint=parse(f'Owner == "{"x" * 200_000}"'))


@pytest.mark.parametrize(
    "definition",
    [
        "request_memory = MY.A * 2\nMy.A = 50",
        "request_memory = A\nMy.A = B\nMy.B = C\nMy.C = D\nMy.D = 100",
        'request_memory = eval(strcat("Hid", "den"))\nMy.Hidden = 100',
    ],
)
def test_a_listed_attribute_can_be_evaluated(condor, pool, definition):
    condor.submit(NEVER_RUNS + definition)
    for listing in (pool.snapshot(), pool.snapshot(), pool.jobs(whole=False)):
        assert [job.ad.value("RequestMemory") for job in listing.jobs] == [100]


def test_history_is_newest_first(condor, pool):
    cluster = condor.submit(count=3)
    for proc in (1, 0, 2):
        condor.run("condor_rm", f"{cluster}.{proc}")
        wait_until(lambda proc=proc: pool.history([JobRef(cluster, proc)]).jobs, "history")
    assert [job.id.proc for job in pool.history(limit=2).jobs] == [2, 0]
    assert [job.id.proc for job in pool.history([JobRef(cluster)], parse("ProcId < 2")).jobs] == [
        0,
        1,
    ]


@pytest.mark.each_release
def test_a_remote_schedd_searches_all_of_its_history(start_condor, connect):
    condor, second = (
        start_condor(f"{SECOND_SCHEDD}HISTORY_HELPER_MAX_HISTORY = 3"),
        "second@localhost",
    )
    pool = connect(condor, schedd=second)
    for count in (1, 9):
        condor.submit(count=count, schedd=second)
        condor.clear_queue()
    assert len(condor.run("condor_history", "-name", second, "-af", "ProcId").split()) == 3
    assert len(pool.history().jobs) == 10
    assert [job.id for job in pool.history([JobRef(1)]).jobs] == [JobId(1, 0)]


def test_our_own_changes_show_at_the_next_call(condor, pool):
    job = JobId(condor.submit(), 0)
    pool.snapshot()
    pool.act(Hold(), [job])
    pool.act(Edit("RequestCpus", parse("3")), [job])
    (seen,) = pool.snapshot(wait=0).jobs
    assert (seen.status, seen.ad.value("RequestCpus")) == (JobStatus.HELD, 3)


def test_a_long_queue_is_polled_and_reconciled_and_seldom_listed(condor, pool):
    cluster = condor.submit(count=SMALL_QUEUE + 50)
    now, first_rows = [0], []
    queue = QueueCache(Schedd(Tools(pool.runner), "localhost", None), "", lambda: now[0])

    def refresh(seconds):
        now[0] += seconds
        pool.runner.calls.clear()
        Deadline(None).wait_for(queue.reader.poll())
        assert statuses(queue.jobs) == condor.queue()
        return [call for call in pool.runner.calls if "-stream-results" in call]

    pool.runner.before = lambda argv: first_rows.append((len(queue.jobs), queue.reader.read_at))
    refresh(0)
    assert (SMALL_QUEUE, None) in first_rows
    assert refresh(1) == []
    before = queue.jobs
    assert all("EnteredCurrentStatus >=" in " ".join(poll) for poll in refresh(2))
    # The schedd gives out autoclusters in its own time.
    old, new = ([job.ad.get("AutoClusterId") for job in jobs] for jobs in (before, queue.jobs))
    assert (queue.jobs is before) == (old == new)

    condor.run("condor_hold", f"{cluster}.1")
    condor.run("condor_rm", f"{cluster}.2")
    wait_until(lambda: f"{cluster}.2" not in condor.queue(), "the job to leave")
    condor.submit(NEVER_RUNS + "My.EnteredCurrentStatus = 5")
    assert all("-constraint" in call for call in refresh(3))

    condor.run("condor_qedit", f"{cluster}.0", "JobPrio", "7")
    refresh(100)
    assert queue.jobs[0].ad.value("JobPrio") == 7


@pytest.mark.each_release
def test_a_long_queue_at_rest_costs_one_query_and_still_shows_what_is_new(condor, pool):
    condor.submit(count=SMALL_QUEUE + 50)
    now = [0]
    queue = QueueCache(Schedd(Tools(pool.runner), "localhost", None), "", lambda: now[0])

    def queries(seconds=2):
        now[0] += seconds
        pool.runner.calls.clear()
        Deadline(None).wait_for(queue.reader.poll())
        return len(pool.runner.calls)

    wait_until(lambda: queries() == 1, "a refresh of one query")
    factory = condor.submit(NEVER_RUNS + "max_materialize = 2", 5)
    wait_until(lambda: f"{factory}.1" in condor.queue(), "the factory's first jobs")
    queries()
    assert statuses(queue.jobs) == condor.queue()
    assert [(each.id.cluster, each.unmade) for each in queue.factories] == [(factory, 3)]


@pytest.mark.each_release
def test_a_long_queue_shows_a_suspension_without_a_listing(condor, pool):
    job = f"{condor.submit(SLEEPER)}.0"
    condor.submit(count=SMALL_QUEUE + 50)
    now = [0]
    queue = QueueCache(Schedd(Tools(pool.runner), "localhost", None), "", lambda: now[0])

    def queries():
        now[0] += 2
        pool.runner.calls.clear()
        Deadline(None).wait_for(queue.reader.poll())
        return len(pool.runner.calls)

    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    queries()
    queue._listings.due_in(10**6)
    for tool, status in [("condor_suspend", "7"), ("condor_continue", "2")]:
        wait_until(lambda: queries() == 1, "a refresh of one query")
        condor.run(tool, job)
        wait_until(lambda status=status: condor.queue()[job] == status, tool)
        wait_until(queries)
        assert statuses(queue.jobs)[job] == status


@pytest.mark.parametrize("keeps_history", [True, False])
def test_the_history_spares_a_list_of_ids_when_idle_jobs_leave(
    start_condor, connect, keeps_history
):
    condor = start_condor("" if keeps_history else "HISTORY =")
    cluster = condor.submit(count=SMALL_QUEUE + 50)
    runner, now = connect(condor).runner, [0]
    queue = QueueCache(Schedd(Tools(runner), "localhost", None), "", lambda: now[0])
    Deadline(None).wait_for(queue.reader.poll())

    condor.run("condor_rm", f"{cluster}.2", f"{cluster}.7")
    wait_until(lambda: len(condor.queue()) == SMALL_QUEUE + 48, "the jobs to leave")
    now[0] += 3
    Deadline(None).wait_for(queue.reader.poll())
    assert statuses(queue.jobs) == condor.queue()
    assert queue.reader.problem == ""
    assert any("JobStatus" in call for call in runner.calls) is not keeps_history


def test_a_first_listing_comes_in_parts_and_says_how_far_it_is(condor, pool, monkeypatch):
    monkeypatch.setattr("scheduler_core.pools.condor.cache.job_queue._JOBS_PER_PART", 200)
    for _ in range(3):
        condor.submit(count=160)
    queue, told = QueueCache(Schedd(Tools(pool.runner), "localhost", None), ""), []
    pool.runner.before = lambda argv: told.extend(queue.warnings)
    Deadline(None).wait_for(queue.reader.poll())
    assert "localhost: 320 of 480 jobs are read so far (66%)" in told
    assert statuses(queue.jobs) == condor.queue()
    assert [job.id for job in queue.jobs] == sorted(job.id for job in queue.jobs)


@pytest.mark.each_release
def test_jobs_without_autoclusters_are_told_apart_without_their_whole_ads(
    start_condor, connect, monkeypatch
):
    monkeypatch.setattr(for_diagnosis, "_FEW", 0)
    condor = start_condor("DAEMON_LIST = MASTER COLLECTOR SCHEDD\nSCHEDD_INTERVAL = 3600")
    condor.submit(SLEEPER + "requirements = Size == Wanted\nMy.Wanted = $(ProcId)", 2)
    cluster = condor.submit(SLEEPER + "requirements = Size == Wanted\nMy.Wanted = 1", 58)
    condor.run("condor_qedit", f"{cluster}.7", "Wanted", "2")
    pool = connect(condor)
    listed = pool.snapshot()
    jobs = tuple(replace(job, ad=job.ad.without("AutoClusterId")) for job in listed.jobs)
    asked = record_jobs_read(pool, monkeypatch)
    whole = for_diagnosis.with_whole_jobs(pool, replace(listed, jobs=jobs))
    assert {str(job.id): job.ad["Wanted"].text for job in whole.jobs} == condor.queue("Wanted")
    assert len(asked) == 4


def test_settings_come_from_the_daemons_they_belong_to(start_condor, connect):
    condor = start_condor(
        SECOND_STARTD
        + """
        second.UPDATE_INTERVAL = 7
        STARTD.IS_OWNER = (START =?= False)
        HOURS = 3
        SYSTEM_PERIODIC_HOLD_NAMES = long
        SCHEDD.SYSTEM_PERIODIC_HOLD_long = RemoteWallClockTime > $(HOURS) * 3600
        SYSTEM_PERIODIC_REMOVE @=end
          JobStatus == 5 &&
          NumHolds > 9
        @end
        NEGOTIATOR.NEGOTIATOR_INTERVAL = 9
        big.license_LIMIT = 4
        """
    )
    condor.run("condor_userprio", "-setfactor", "alice@localhost", "5")
    snapshot = connect(condor, "bob").snapshot()
    known = {knob: " ".join(value.split()) for knob, value in snapshot.settings.items()}
    assert known["IS_OWNER"] == "(START =?= False)"
    assert known["SYSTEM_PERIODIC_HOLD_LONG"] == "RemoteWallClockTime > 3 * 3600"
    assert known["SYSTEM_PERIODIC_REMOVE"] == "JobStatus == 5 && NumHolds > 9"
    assert (known["NEGOTIATOR_INTERVAL"], known["BIG.LICENSE_LIMIT"]) == ("9", "4")
    assert {"UPDATE_INTERVAL", "SYSTEM_PERIODIC_RELEASE"}.isdisjoint(known)
    assert "alice@localhost" in [ad.string("Name") for ad in snapshot.users]


def test_listing_does_not_wait_for_details(condor, pool):
    pool.jobs()
    pool.slots()
    assert not any("condor_userprio" in call or "-dump" in call for call in pool.runner.calls)


def test_being_configured_needs_tools_and_a_configuration(condor, monkeypatch, tmp_path):
    assert is_configured()
    monkeypatch.delenv("CONDOR_CONFIG")
    assert not is_configured()
    monkeypatch.setenv("CONDOR_CONFIG", condor.env["CONDOR_CONFIG"])
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not is_configured()
