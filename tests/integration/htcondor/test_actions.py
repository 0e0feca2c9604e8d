import pytest

from scheduler_core.classad import parse, to_expr
from scheduler_core.model import Edit, Hold, JobId, JobRef, Release, Remove, SetPriority, Vacate
from scheduler_core.pools import BadRequest, Refused, carry_out, make_plan
from tests.support.real_condor import NEVER_RUNS, SLEEPER
from tests.support.waiting import wait_until

AWKWARD = ["-all", '"quoted" and \\" too', "C:\\new\\", "é 日本 $(X) `id` %s", "7"]


def outcomes(results):
    return [result.outcome.value for result in results]


def ad_of(pool, job):
    return pool.jobs([job]).jobs[0].ad


def test_each_job_has_its_real_outcome(condor, connect):
    mine, theirs = condor.submit(count=3, user="bob"), condor.submit()
    on_hold = condor.submit(NEVER_RUNS + "hold = true", user="bob")
    bob = connect(condor, "bob")
    ids = [JobId(theirs, 0), JobId(mine, 0), JobId(mine, 9), JobId(on_hold, 0)]
    assert outcomes(bob.act(Hold(), ids)) == ["denied", "done", "not-found", "unchanged"]
    assert condor.queue("HoldReasonCode") == {
        f"{mine}.0": "1", f"{mine}.1": "undefined", f"{mine}.2": "undefined",
        f"{theirs}.0": "undefined", f"{on_hold}.0": "15",
    }  # fmt: skip
    assert outcomes(bob.act(SetPriority(-3), ids)) == ["denied", "done", "not-found", "done"]
    assert outcomes(bob.act(SetPriority(-3), ids[1:2])) == ["unchanged"]
    assert list(condor.queue("JobPrio").values()).count("-3") == 2
    assert outcomes(bob.act(Release(), ids)) == ["wrong-state", "done", "not-found", "done"]
    assert outcomes(bob.act(Vacate(), ids[1:2])) == ["wrong-state"]
    assert outcomes(bob.act(Remove(), ids)) == ["denied", "done", "not-found", "done"]
    wait_until(lambda: set(condor.queue()) == {f"{mine}.1", f"{mine}.2", f"{theirs}.0"}, "removal")
    assert outcomes(bob.reschedule()) == ["done"]


@pytest.mark.parametrize("text", [*AWKWARD, "two\nlines"])
def test_reasons_and_values_arrive_as_text(condor, pool, text):
    cluster = condor.submit(count=2)
    job, reason = JobId(cluster, 0), text.replace("\n", " ") + " (by user"
    assert outcomes(pool.act(Hold(text), [job])) == ["done"]
    assert ad_of(pool, job).string("HoldReason").startswith(reason)
    assert outcomes(pool.act(Release(text), [job])) == ["done"]
    assert outcomes(pool.act(Edit("Note", to_expr(text)), [job])) == ["done"]
    assert outcomes(pool.act(Edit("Note", to_expr(text)), [job])) == ["unchanged"]
    assert outcomes(pool.act(Edit("Notes", to_expr([text, -1])), [job])) == ["done"]
    ad = ad_of(pool, job)
    assert ad.string("ReleaseReason").startswith(reason)
    assert (ad.value("Note"), ad.value("Notes")) == (text, (text, -1))
    assert {"Note", "ReleaseReason"}.isdisjoint(ad_of(pool, JobId(cluster, 1)))


def test_an_expression_longer_than_an_argument_can_be_set(condor, pool):
    job = JobId(condor.submit(), 0)
    assert outcomes(pool.act(Edit("Long", to_expr("x" * 200_000)), [job])) == ["done"]
    assert len(ad_of(pool, job).string("Long")) == 200_000


def test_a_private_value_is_in_no_commands_arguments(condor, pool):
    job, words = JobId(condor.submit(), 0), []
    pool.runner.before = words.extend
    assert outcomes(pool.act(Edit("Environment", to_expr("TOKEN=hunter2")), [job])) == ["done"]
    assert condor.queue("Environment") == {str(job): "TOKEN=hunter2"}
    assert "condor_qedit" in words
    assert [word for word in words if "hunter2" in word] == []


def test_a_job_that_leaves_during_an_edit_does_not_spoil_the_others(condor, pool):
    cluster = condor.submit(count=3)

    def remove_the_second(argv):
        if argv[0] == "condor_qedit":
            condor.run("condor_rm", f"{cluster}.1", check=False)
            wait_until(lambda: len(condor.queue()) == 2, "the job to leave")

    pool.runner.before = remove_the_second
    results = pool.act(SetPriority(4), [JobId(cluster, proc) for proc in range(3)])
    assert outcomes(results) == ["done", "not-found", "done"]
    assert set(condor.queue("JobPrio").values()) == {"4"}


def test_many_scattered_ids_and_no_others(condor, pool):
    cluster = condor.submit(count=1200)
    ids = [JobId(cluster, proc) for proc in range(0, 1200, 2)]
    assert set(outcomes(pool.act(Hold(), ids))) == {"done"}
    assert {job for job, status in condor.queue().items() if status == "5"} == set(map(str, ids))


def test_vacate_stops_a_running_job(condor, pool):
    job = JobId(condor.submit(SLEEPER), 0)
    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    wait_until(lambda: condor.queue() == {str(job): "2"}, "the job to run")
    pool.act(Edit("Requirements", parse("false")), [job])
    assert outcomes(pool.act(Vacate(fast=True), [job])) == ["done"]
    wait_until(lambda: condor.queue() == {str(job): "1"}, "the job to be idle")


def test_one_node_of_a_parallel_job_is_not_widened_to_all(condor, pool):
    cluster = condor.submit(NEVER_RUNS + "universe = parallel\nmachine_count = 1", 2)
    ids = [JobId(cluster, 0), JobId(cluster, 1)]
    assert outcomes(pool.act(Hold(), ids[:1])) == ["wrong-state"]
    assert set(condor.queue().values()) == {"1"}
    assert outcomes(pool.act(Hold(), ids)) == ["done", "done"]


def test_a_factory_is_apart_from_its_jobs(condor, pool, connect):
    cluster = condor.submit(NEVER_RUNS + "max_materialize = 2", 10)
    wait_until(lambda: len(condor.queue()) == 2, "the first jobs")
    factory = JobId(cluster, -1)
    assert [(each.id, each.unmade) for each in pool.snapshot().factories] == [(factory, 8)]
    for ref, counts in [(JobRef(cluster), (2, 1)), (factory, (0, 1)), (JobId(cluster, 0), (1, 0))]:
        listing = pool.jobs([ref])
        assert (len(listing.jobs), len(listing.factories)) == counts

    assert outcomes(connect(condor, "bob").act(Hold(), [factory])) == ["denied"]
    assert outcomes(pool.act(Release(), [factory, JobId(999, -1)])) == ["unchanged", "not-found"]
    assert outcomes(pool.act(Hold(), [factory])) == ["done"]
    assert set(condor.queue().values()) == {"1"}
    assert pool.snapshot(wait=0).factories[0].ad.flag("JobMaterializePaused")
    assert outcomes(pool.act(Release(), [factory])) == ["done"]

    assert outcomes(carry_out(pool, make_plan(pool, Remove(), [JobRef(cluster)]))) == ["done"] * 3
    wait_until(lambda: not (condor.queue() or pool.jobs().factories), "the cluster to go")


@pytest.mark.each_release
def test_a_constraint_takes_factories_with_all_that_they_have_made(condor, pool):
    many = NEVER_RUNS + "max_materialize = 2"
    bobs, alices = condor.submit(many, 10, user="bob"), condor.submit(many, 10)
    wait_until(lambda: len(condor.queue()) == 4, "the first jobs")
    is_bobs = parse('Owner == "bob"')
    for action, paused in [(Hold(), [bobs]), (Release(), [])]:
        plan = make_plan(pool, action, constraint=is_bobs)
        assert outcomes(carry_out(pool, plan)) == ["done"] * 3
        assert [each.id.cluster for each in pool.jobs().factories if each.is_paused] == paused

    plan = make_plan(pool, Remove(), constraint=is_bobs)
    condor.run("condor_rm", f"{bobs}.0")
    wait_until(lambda: f"{bobs}.2" in condor.queue(), "a job in its place")
    carry_out(pool, plan)
    wait_until(lambda: len(pool.jobs().factories) == 1, "bob's factory to go")
    assert set(condor.queue()) == {f"{alices}.0", f"{alices}.1"}


def test_removing_a_dag_shows_and_takes_its_nodes(condor, pool):
    (condor.home() / "node.sub").write_text(NEVER_RUNS + "queue\n")
    (condor.home() / "two.dag").write_text("JOB a node.sub\nJOB b node.sub\n")
    bystander = condor.submit()
    condor.run("condor_submit_dag", "-force", "two.dag", user="alice")
    wait_until(lambda: len(condor.queue()) == 4, "the DAG's nodes")
    (manager,) = [job for job in pool.snapshot().jobs if job.is_dagman]
    plan = make_plan(pool, Remove(), [manager.id])
    assert len(plan.dag_nodes) == 2
    assert outcomes(carry_out(pool, plan)) == ["done"] * 3
    wait_until(lambda: list(condor.queue()) == [f"{bystander}.0"], "the DAG to go")


@pytest.fixture
def write(condor, monkeypatch):
    monkeypatch.chdir(condor.home())

    def write_file(text):
        path = condor.home() / "-a=b.sub"
        path.write_text(text)
        return path.relative_to(condor.home())

    return write_file


@pytest.mark.each_release
def test_submit_and_its_dry_run(condor, connect, pool, write):
    alice = connect(condor, "alice")
    file = write(NEVER_RUNS + "arguments = $(what) $(Process)\nrequst_cpus = 2\nqueue 2\n")
    dry = alice.submit(file, {"what": "-x"}, dry_run=True)
    assert condor.queue() == {}
    real = alice.submit(file, {"what": "-x"})
    for submission in (dry, real):
        assert [job.command for job in submission.jobs] == ["sleep -x 0", "sleep -x 1"]
        assert ["requst_cpus" in warning for warning in submission.warnings] == [True]
    assert [str(job.id) for job in real.jobs] == sorted(condor.queue())
    with pytest.raises(Refused):
        pool.submit(file)
    with pytest.raises(BadRequest):
        alice.submit(file, {"-name": "other"})
    with pytest.raises(BadRequest, match="nowhere"):
        alice.submit(write("executable = /nowhere\nqueue\n"))
    factory = write(NEVER_RUNS + "max_idle = 1\nqueue 5\n")
    assert len(alice.submit(factory, dry_run=True).jobs) == len(alice.submit(factory).jobs) == 5


def test_a_date_that_never_comes_does_not_reach_the_schedd(condor, connect, write):
    alice = connect(condor, "alice")
    cron = NEVER_RUNS + "cron_month = 2\ncron_day_of_month = $(day)\nqueue day in "
    with pytest.raises(BadRequest, match="never comes"):
        alice.submit(write(cron + "1, 30"))
    (job,) = alice.submit(write(cron + "28")).jobs
    assert outcomes(alice.act(Edit("CronDayOfMonth", parse('"30-31"')), [job.id])) == ["denied"]
    assert condor.queue("CronDayOfMonth") == {str(job.id): "28"}
