import pytest

from scheduler_core.classad import ClassAd, Context, parse
from scheduler_core.model import (
    Ability,
    Edit,
    Factory,
    Feed,
    Hold,
    Job,
    JobId,
    JobRef,
    Listing,
    Outcome,
    Release,
    Remove,
    Result,
)
from scheduler_core.model.job import select
from scheduler_core.pools import (
    BadRequest,
    Pool,
    PoolInfo,
    ReadOnlyPool,
    Refused,
    Unreachable,
    carry_out,
    make_plan,
)
from scheduler_core.pools.plans import BATCH_SIZE

DAGMAN = {"JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman", "JobStatus": 2}


class Queue(Pool):
    """Jobs in memory, and a record of what was asked."""

    info = PoolInfo(name="queue", kind="test", abilities=frozenset(Ability))

    def __init__(self):
        self.ads, self.factories, self.feeds, self.calls = {}, [], [], []
        self.answer = lambda job: Outcome.DONE if job in self.ads else Outcome.NOT_FOUND

    def put(self, text, **values):
        job = JobId(*JobRef.parse(text))
        usual = {"ClusterId": job.cluster, "ProcId": job.proc, "JobStatus": 1, "Owner": "alice"}
        self.ads[job] = ClassAd(usual | values)
        return job

    def fail(self, name, schedd):
        self.feeds.append(Feed(name=name, read_at=None, problem="it is down", schedd=schedd))

    def snapshot(self, *, wait=None):
        raise AssertionError("a plan must read afresh")

    def jobs(self, refs=None, constraint=None, *, whole=True):
        jobs = [Job(job, ad) for job, ad in self.ads.items()]
        return Listing(
            jobs=select(jobs, refs, constraint, Context()),
            factories=select(self.factories, refs, constraint, Context()),
            feeds=tuple(self.feeds),
        )

    def act(self, action, ids):
        self.calls.append([str(job) for job in ids])
        return [Result(job, self.answer(job)) for job in ids]


@pytest.fixture
def queue():
    return Queue()


def plan_for(queue, action, *texts):
    return make_plan(queue, action, [JobRef.parse(text) for text in texts])


def outcomes(results):
    assert len({str(result.subject) for result in results}) == len(results)
    return {str(result.subject): result.outcome.value for result in results}


def test_each_named_job_gets_one_outcome(queue):
    queue.put("1.0")
    queue.put("1.1", JobStatus=5)
    queue.put("1.2", JobStatus=4)
    queue.put("2.0")
    results = carry_out(queue, plan_for(queue, Hold(), "1", "1.0", "9.0", "9.0"))
    assert outcomes(results) == {
        "1.0": "done", "1.1": "unchanged", "1.2": "wrong-state", "9.0": "not-found"
    }  # fmt: skip
    assert queue.calls == [["1.0"]]


def test_naming_nothing_never_means_everything(queue):
    queue.put("1.0")
    with pytest.raises(BadRequest):
        make_plan(queue, Remove())
    assert carry_out(queue, make_plan(queue, Remove(), [])) == []


def test_only_previewed_jobs_that_have_not_changed_are_touched(queue):
    ids = [queue.put(f"1.{proc}", JobStatus=5, HoldReasonCode=13) for proc in range(5)]
    plan = make_plan(queue, Release(), constraint=parse('Owner == "alice"'))
    queue.put("1.1", JobStatus=2)
    queue.put("1.2", JobStatus=5, HoldReasonCode=1)
    del queue.ads[ids[3]]
    queue.put("1.4", JobStatus=5, HoldReasonCode=13, GlobalJobId="another job")
    queue.put("2.0", JobStatus=5)
    assert list(outcomes(carry_out(queue, plan)).values()) == [
        "done", "wrong-state", "wrong-state", "not-found", "not-found"
    ]  # fmt: skip
    assert queue.calls == [["1.0"]]


def test_an_edit_does_not_overwrite_a_later_one(queue):
    queue.put("1.0", Rank=1)
    plan = plan_for(queue, Edit("rank", parse("3")), "1.0")
    queue.put("1.0", Rank=2)
    assert outcomes(carry_out(queue, plan)) == {"1.0": "wrong-state"}


def test_an_id_on_several_schedds_is_refused(queue):
    queue.put("a#1.0")
    queue.put("b#1.0")
    with pytest.raises(BadRequest, match=r"a#1\.0 or b#1\.0"):
        plan_for(queue, Hold(), "1.0")
    assert outcomes(carry_out(queue, plan_for(queue, Hold(), "b#1.0"))) == {"b#1.0": "done"}


def test_a_silent_schedd_might_hold_the_job(queue):
    queue.put("a#1.0")
    queue.fail("b", "b")
    with pytest.raises(Unreachable):
        plan_for(queue, Hold(), "1.0")
    plan = plan_for(queue, Hold(), "a#1.0", "b#1.0")
    assert plan.is_partial
    assert outcomes(carry_out(queue, plan)) == {"a#1.0": "done", "b#1.0": "unknown"}


def test_a_silent_collector_does_not_stop_work_on_a_schedd_that_answers(queue):
    queue.put("1.0")
    queue.fail("collector", None)
    plan = plan_for(queue, Hold(), "1.0", "2.0")
    assert outcomes(carry_out(queue, plan)) == {"1.0": "done", "2.0": "unknown"}
    assert not plan.is_partial
    assert make_plan(queue, Hold(), constraint=parse("true")).is_partial


@pytest.mark.parametrize(("error", "outcome"), [(Unreachable, "unknown"), (Refused, "denied")])
def test_a_failure_midway_keeps_the_earlier_batches_results(queue, error, outcome):
    for proc in range(BATCH_SIZE + 1):
        queue.put(f"1.{proc}")

    def answer(job):
        if job.proc == BATCH_SIZE:
            raise error("no")
        return Outcome.DONE

    queue.answer, progress = answer, []
    results = carry_out(queue, plan_for(queue, Hold(), "1"), lambda done, _: progress.append(done))
    assert list(outcomes(results).values()) == ["done"] * BATCH_SIZE + [outcome]
    assert progress == [BATCH_SIZE, BATCH_SIZE + 1]


@pytest.fixture
def nested_dag(queue):
    queue.put("1.0", **DAGMAN)
    queue.put("2.0", DAGManJobId=1, **DAGMAN)
    queue.put("3.0", DAGManJobId=2)
    queue.put("4.0")
    return queue


def test_removing_a_dag_takes_its_nodes_whatever_they_do_meanwhile(nested_dag):
    plan = plan_for(nested_dag, Remove(), "1")
    assert plan.dag_nodes == {JobId(2, 0), JobId(3, 0)}
    assert plan.notes == ()
    del nested_dag.ads[JobId(2, 0)]
    nested_dag.put("3.0", DAGManJobId=2, JobStatus=2)
    assert outcomes(carry_out(nested_dag, plan)) == dict.fromkeys(["1.0", "2.0", "3.0"], "done")


def test_nodes_stay_if_their_dag_is_not_removed(nested_dag):
    plan = plan_for(nested_dag, Remove(), "1")
    nested_dag.put("1.0", **DAGMAN | {"JobStatus": 5})
    assert set(outcomes(carry_out(nested_dag, plan)).values()) == {"wrong-state"}
    assert nested_dag.calls == []


def test_notes_say_what_becomes_of_the_rest_of_a_dag(nested_dag):
    plan = plan_for(nested_dag, Hold(), "1")
    assert len(plan.jobs) == 1
    assert "2 node jobs" in plan.notes[0]
    assert "fail" in plan_for(nested_dag, Remove(), "3").notes[0]


def test_a_factory_goes_first_and_only_with_its_whole_cluster(queue):
    queue.put("1.0")
    ad = ClassAd({"ClusterId": 1, "TotalSubmitProcs": 9, "JobMaterializeNextProcId": 1})
    queue.factories.append(Factory.of(ad))
    carry_out(queue, plan_for(queue, Remove(), "1"))
    assert queue.calls == [["1"], ["1.0"]]
    assert plan_for(queue, Remove(), "1.0").factories == ()


def factory_of(cluster, **values):
    usual = {"ClusterId": cluster, "TotalSubmitProcs": 9, "JobMaterializeNextProcId": 1}
    return Factory.of(ClassAd(usual | values))


@pytest.mark.parametrize(
    ("action", "constraint", "taken"),
    [
        (Remove(), 'Owner == "bob"', [1, 2]),
        (Hold(), 'Owner == "bob"', [1]),
        (Release(), 'Owner == "bob"', [2]),
        (Remove(), 'Owner == "bob" && ProcId < 5', []),
    ],
)
def test_a_constraint_takes_the_factories_that_it_is_true_of(queue, action, constraint, taken):
    queue.factories += [
        factory_of(1, Owner="bob"),
        factory_of(2, Owner="bob", JobMaterializePaused=1),
        factory_of(3, Owner="alice"),
    ]
    plan = make_plan(queue, action, constraint=parse(constraint))
    assert ([each.id.cluster for each in plan.factories], plan.skipped) == (taken, ())


def test_an_edit_says_that_it_leaves_a_factory_out(queue):
    queue.factories.append(factory_of(1))
    plan = make_plan(queue, Edit("A", parse("1")), constraint=parse("true"))
    assert plan.factories == ()
    assert "8 jobs" in plan.notes[0]


@pytest.mark.parametrize("action", [Hold(), Remove()])
def test_jobs_made_after_the_preview_go_with_their_factory(queue, action):
    queue.answer = lambda _: Outcome.DONE
    queue.put("1.0", Spared=True)
    queue.factories.append(factory_of(1))
    plan = make_plan(queue, action, constraint=parse("Spared is undefined"))
    queue.put("1.0")
    queue.put("1.1")
    queue.put("1.2", Spared=True)
    queue.put("2.0")
    carry_out(queue, plan)
    assert queue.calls == [["1"], ["1.1"]]


def test_a_factory_is_not_done_if_its_newest_jobs_cannot_be_read(queue):
    queue.answer = lambda _: Outcome.DONE
    queue.factories.append(factory_of(1))
    plan = plan_for(queue, Remove(), "1")
    queue.fail("schedd", "")
    assert [each.outcome for each in carry_out(queue, plan)] == [Outcome.UNKNOWN]


def test_a_read_only_pool_previews_but_does_not_act(queue):
    queue.put("1.0")
    plan = plan_for(ReadOnlyPool(queue), Hold(), "1.0")
    assert plan.jobs_by_owner == [("alice", 1)]
    with pytest.raises(Refused):
        carry_out(ReadOnlyPool(queue), plan)
    assert queue.calls == []
