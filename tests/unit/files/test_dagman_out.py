import pytest

from scheduler_core.files.dagman_out import DagmanOut
from scheduler_core.model import JobId
from scheduler_core.model.program_exit import ProgramExit
from tests.support.memory_pool import job

LINES = """** condor_dagman (CONDOR_DAGMAN) STARTING UP
Workflow batch-id: <1.0>
Event: ULOG_SUBMIT for HTCondor Node é (2.0.0) {12/31/26 12:32:22}
Event: ULOG_SUBMIT for HTCondor Node é (2.1.0) {12/31/26 12:32:22}
Event: ULOG_SUBMIT for HTCondor Node _condor_join_node0 (0.2147483647.1) {12/31/26 12:32:22}
 Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile
  ===     ===      ===     ===     ===        ===      ===      ===
    1       0        1       0       0          0        0        0
** condor_dagman (CONDOR_DAGMAN) STARTING UP
Workflow batch-id: <5.0>
**** condor_dagman (condor_DAGMAN) pid 7 EXITING WITH STATUS 1
Event: ULOG_JOB_TERMINATED for HTCondor Node é (2.1.0) {12/31/26 12:32:30}
Node é job proc (2.1.0) failed with signal 9.
Event: ULOG_JOB_ABORTED for HTCondor Node é (2.0.0) {12/31/26 12:32:33}
 Done     Pre   Queued    Post   Ready   Un-Ready   Failed   Futile
  ===     ===      ===     ===     ===        ===      ===      ===
    1       0        0       0       0          0        1        0
"""


@pytest.mark.parametrize("time", ["12/31/26 12:32:22", "1798720342", "12/31/26 12:32:22 (pid:7)"])
@pytest.mark.parametrize("size", [1, 7, 100, 10_000])
def test_a_log_is_read_in_any_pieces_and_past_a_second_dagman_that_gave_up(time, size):
    data = "".join(f"{time} {line}\n" for line in LINES.splitlines()).encode()
    out = DagmanOut()
    for start in range(0, len(data), size):
        out.feed(data[start : start + size])
    run = out.run_of(job(1, JobStatus=4))
    assert (run.counts["DAG_NodesTotal"], run.counts["DAG_NodesFailed"]) == (2, 1)
    [(name, attempt)] = run.attempts.items()
    assert (name, attempt.job, attempt.has_ended) == ("é", JobId(2, 1), True)
    assert attempt.job_exit == ProgramExit(9, is_signal=True)
    assert out.run_of(job(5, JobStatus=4)).attempts == {}
    assert out.run_of(job(9, JobStatus=4)) is None
