import re
from datetime import datetime

import pytest

from scheduler_core.model import Drain, Hold, JobStatus
from scheduler_core.scheduler import Behaviour, VirtualPool
from tests.support.paths import DOCS

SLEEP = "executable = /bin/sleep\narguments = 60\n"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_pool_in_the_docs_opens_at_six_in_berlin():
    pool = VirtualPool(block("scheduler.md", "toml"))
    pool.submit(SLEEP + "request_gpus = 1\nqueue 3")
    pool.advance(5 * 3600)
    assert [job.ad.string("AssignedGPUs") for job in pool.snapshot().jobs] == ["0", "1", ""]


def test_jobs_of_one_file_keep_their_own_attributes():
    pool = VirtualPool()
    pool.submit(SLEEP + "hold = true\n+Only = 1\nqueue\nhold = false\npriority = $(Cluster)\nqueue")
    seen = [(job.status, job.ad.value("JobPrio")) for job in pool.snapshot().jobs]
    assert seen == [(JobStatus.HELD, 0), (JobStatus.RUNNING, 1)]


def test_max_retries_and_a_behaviour_of_ones_own():
    pool = VirtualPool(behaviour=lambda ad: Behaviour(seconds=5, exit_code=1))
    pool.submit(SLEEP + "max_retries = 2\nqueue")
    pool.advance(60)
    assert [job.ad.value("NumJobStarts") for job in pool.history()] == [3]


def test_actions_probes_and_reloads():
    pool = VirtualPool('probe = [{name = "db", command = "check", period = 5}]')
    first, _ = pool.submit(SLEEP + "requirements = Up\nqueue 2", user="alice")
    assert [pool.act(Hold(), [first], user=name)[0].outcome for name in ("bob", None)] == [
        "denied",
        "done",
    ]
    pool.set_probe("db", {"Up": True})
    pool.advance(5)
    assert [job.status for job in pool.snapshot().jobs] == [JobStatus.HELD, JobStatus.RUNNING]
    pool.act_on_machines(Drain(evict=True), ["localhost"])
    assert pool.snapshot().machines[0].is_safe_to_reboot
    pool.reconfigure('group = [{name = "physics", users = ["alice"]}]')
    with pytest.raises(PermissionError):
        pool.submit(SLEEP + "accounting_group = physics\nqueue", user="bob")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: VirtualPool("[pool]\nleese = 3"),
        lambda: VirtualPool(start=datetime(2026, 1, 1)),
        lambda: VirtualPool().submit("queue"),
        lambda: VirtualPool().advance(-1),
        lambda: VirtualPool().set_probe("db", {}),
    ],
)
def test_bad_input_is_a_value_error(mistake):
    with pytest.raises(ValueError):
        mistake()
