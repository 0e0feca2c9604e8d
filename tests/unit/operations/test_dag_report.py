"""DAGs whose files are written here, for what is hard to get of a real DAGMan."""

from itertools import pairwise

import pytest

from condor_tui.tui.data.table.table_data import TableRequest
from condor_tui.tui.panes.dag.rows import node_table
from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.past.dag_run import run_of_jobs
from scheduler_core.operations.dags.report import DagReporter
from tests.support.file_pool import FilePool, own_job
from tests.support.memory_pool import job

STARTED = "** condor_dagman (CONDOR_DAGMAN) STARTING UP\nDAGMAN_MAX_RESCUE_NUM setting: 100\n"


def counts(done=0, queued=0, post=0, waiting=0, failed=0):
    return f"Done Pre Queued\n===\n{done} 0 {queued} {post} 0 {waiting} {failed} 0\n"


def event(kind, name, cluster, proc=0):
    return f"Event: ULOG_{kind} for HTCondor Node {name} ({cluster}.{proc}.0)\n"


def ran(name, cluster, code, proc=0):
    failure = f"Node {name} job proc ({cluster}.{proc}.0) failed with status {code}.\n"
    events = (event(kind, name, cluster, proc) for kind in ("SUBMIT", "JOB_TERMINATED"))
    return "".join(events) + failure * bool(code)


@pytest.fixture
def report(tmp_path):
    def make(dag, log, *nodes, words="-Dag x.dag", **files):
        stamped = "".join(f"12/31/26 12:00:00 {line}\n" for line in (STARTED + log).splitlines())
        for name, text in {"x.dag": dag, "x.dag.dagman.out": stamped, **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        dagman = own_job(
            JobStatus=2, JobUniverse=7, Cmd="condor_dagman", Iwd=str(tmp_path), Arguments=words
        )
        pool = FilePool([dagman, *nodes])
        return DagReporter(pool).report(dagman, lambda ask, _: ask(PoolAnalysis(pool.snapshot())))

    return make


def states(found):
    return {name: node.state for name, node in found.run.nodes.items()}


def held(name, cluster):
    return job(cluster, JobStatus=5, HoldReasonCode=1, DAGManJobId=1, DAGNodeName=name)


def test_a_failure_is_not_final_while_a_retry_or_a_post_script_is_to_come(report):
    dag = "JOB a s\nRETRY a 2\nJOB b s\nSCRIPT POST b p\nJOB c s\nJOB d s\nWEAK PARENT c CHILD d\n"
    log = ran("a", 2, 1) + "Retrying node a (retry #1 of 2)...\n" + ran("b", 3, 1) + ran("c", 4, 1)
    found = report(dag, log + counts(post=1, waiting=2, failed=1))
    assert states(found) == {"a": "ready", "b": "post", "c": "failed", "d": "ready"}
    assert found.verdict == "doomed"
    assert found.run.next_rescue_file.endswith("/x.dag.rescue001")


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        ("JOB b s", "doomed"),
        ("FINAL b s", "running"),
        ("JOB b s\nABORT-DAG-ON b 3 RETURN 0", "running"),
        ("JOB b s\nABORT-DAG-ON b 3 RETURN 0\nPARENT a CHILD b", "doomed"),
        ("JOB b s\nABORT-DAG-ON b 3", "doomed"),
    ],
)
def test_only_a_node_that_can_overrule_keeps_hope(report, lines, verdict):
    found = report(f"JOB a s\n{lines}\n", ran("a", 2, 1) + counts(waiting=1, failed=1))
    assert found.verdict == verdict
    assert bool(found.run.next_rescue_file) == (verdict == "doomed")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("", "x.dag.rescue002"),
        ("USING RESCUE DAG x.dag.rescue004\n", "x.dag.rescue005"),
        ("DAGMAN_MAX_RESCUE_NUM setting: 1\n", "x.dag.rescue001"),
        ("DAGMAN_MAX_RESCUE_NUM setting: 0\n", None),
    ],
)
def test_the_next_rescue_file(report, tmp_path, log, name):
    found = report("JOB a s", log + ran("a", 2, 1) + counts(failed=1), **{"x.dag.rescue001": ""})
    assert found.run.next_rescue_file == (name and str(tmp_path / name))


def test_tolerated_jobs_and_a_service_node_fail_nothing(report):
    dag = "JOB a s\nTOLERANCE a 50%\nJOB b s\nSERVICE v s\n"
    log = event("SUBMIT", "a", 2, 1) + ran("a", 2, 1) + event("JOB_TERMINATED", "a", 2, 1)
    found = report(dag, log + ran("v", 3, 1) + counts(done=1, waiting=1))
    assert (states(found)["a"], found.run.failed, found.verdict) == ("done", [], "running")


@pytest.mark.parametrize(("post", "verdict"), [(0, "blocked"), (1, "running")])
def test_a_held_node_blocks_a_dag_only_if_no_script_runs(report, post, verdict):
    log = event("SUBMIT", "a", 2) + counts(queued=1, post=post, waiting=1 - post)
    found = report("JOB a s\nJOB b s\n", log, held("a", 2))
    assert (found.verdict, [node.path for node in found.waiting_on]) == (verdict, ["a"])


def test_a_held_service_node_blocks_nothing(report):
    log = event("SUBMIT", "v", 2) + counts(waiting=1)
    found = report("JOB a s\nSERVICE v s\n", log, held("v", 2))
    assert (found.verdict, found.waiting_on) == ("running", [])


def test_a_node_that_looks_hung_is_named_but_blocks_nothing(report):
    times = dict.fromkeys(("JobCurrentStartDate", "EnteredCurrentStatus"), 1000)
    quiet = job(2, JobStatus=2, DAGManJobId=1, DAGNodeName="a", RemoteUserCpu=0, **times)
    found = report("JOB a s\n", event("SUBMIT", "a", 2) + counts(queued=1), quiet)
    assert found.verdict == "running" and "looks hung" in found.headline


def test_a_halt_is_known_before_the_ad_shows_it(report):
    found = report("JOB a s\n", "DAG status: 6 (DAG_STATUS_HALTED)\n" + counts(waiting=1))
    assert found.verdict == "blocked" and "halted" in found.headline


def test_without_the_dag_file_doom_is_not_certain(report):
    log = ran("a", 2, 1) + counts(failed=1)
    assert "unless it has a FINAL node" in report("INCLUDE gone", log).headline
    assert "unless" not in report("JOB a s", log).headline


def test_splices_includes_and_several_files_name_nodes_as_dagman_does(report):
    dag = "\ufeffjob a s\r\nINCLUDE more\r\nSPLICE s in.dag DIR d\r\nPARENT a b CHILD s\r\n"
    files = {"more": "JOB b s", "d/in.dag": "JOB x s\nJOB y s", "y.dag": "JOB a s"}
    found = report(dag, counts(waiting=6), words="-Dag x.dag -Dag y.dag", **files)
    ready, waiting = ("0.a", "0.b", "1.a"), ("0.s+x", "0.s+y")
    assert states(found) == dict.fromkeys(ready, "ready") | dict.fromkeys(waiting, "waiting")
    assert found.remarks == ["DAGMan's counts include 1 join node of its own."]


@pytest.mark.parametrize(
    ("dag", "words"),
    [
        ("JOB a s\nJOB b s", "has changed"),
        ("JOB other s", "has changed"),
        ("INCLUDE gone", "gone has not been made"),
        ("SPLICE again x.dag", "too deeply"),
        ("\0", "binary"),
    ],
)
def test_a_dag_file_that_does_not_fit_is_not_used(report, dag, words):
    found = report(dag, ran("a", 2, 1) + counts(failed=1))
    assert states(found) == {"a": "failed"}
    assert words in found.run.gaps[0]


@pytest.mark.parametrize("width", [1, 2, 1500])
def test_each_node_of_a_large_dag_has_one_row_near_the_margin(report, width):
    names = [f"n{number}" for number in range(3000)]
    layers = [" ".join(names[at : at + width]) for at in range(0, len(names), width)]
    lines = [f"PARENT {a} CHILD {b}" for a, b in pairwise(layers)]
    dag = "\n".join([*(f"JOB {name} s" for name in reversed(names)), *lines])
    found = report(dag, ran("n0", 2, 1) + counts(waiting=2999, failed=1))
    table = node_table(found, TableRequest())
    assert sorted(row.id for row in table.rows[1:]) == sorted(names)
    assert max(len(table.guide(at)) for at in range(len(table.rows))) <= 14
    assert states(found)["n2999"] == "futile"


@pytest.mark.parametrize(
    ("count", "child_of", "failed"),
    [(2, "", ["a", "b"]), (1, "a", ["b"]), (1, "", []), (0, "", [])],
)
def test_the_jobs_alone_name_no_more_failures_than_dagman_counts(count, child_of, failed):
    ended = [job(n, JobStatus=4, ExitCode=1, DAGNodeName=name) for n, name in ((2, "a"), (3, "b"))]
    child = job(4, DAGNodeName="c", DAGParentNodeNames=child_of)
    run = run_of_jobs(job(1, JobStatus=2, DAG_NodesFailed=count), [child], ended)
    assert [node.name for node in run.failed] == failed
