"""A submit's jobs, as they go to a queue."""

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.files.submit.make_jobs import expand_submit

VARIED = """
executable = /bin/true
arguments = $(item)
request_memory = $(item)
queue item in (1, 200, 1)
+Added = 1
request_gpus = 1
queue item in (300, 1)
request_gpus =
-Added =
queue item in (1)
executable = /bin/false
queue 2 item in (5)
"""


def test_what_a_cluster_shares_and_what_each_job_adds_make_the_whole_ad():
    expanded = expand_submit(VARIED)
    rebuilt = [
        ClassAd({n: Expr(text) for n, text in (common | own).items()}).updated({"ProcId": proc})
        for _, common, jobs in expanded.clusters()
        for proc, own in enumerate(jobs)
    ]
    assert rebuilt == expanded.ads
    first, second = expanded.clusters()
    assert (first.number, second.number) == (1, 2)
    assert [first.jobs[0], first.jobs[2], *second.jobs] == [{}] * 4
    assert not first.common.keys() & {"Added", "RequestGPUs"}
