"""The settings that docs/hand-off.md gives, read from that page and tried on real daemons."""

import grp
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from scheduler_core.model import JobStatus, Remove
from tests.support.paths import DOCS
from tests.support.real_condor import NEVER_RUNS, point_at, running_pool

pytestmark = pytest.mark.each_release

PAGE = DOCS / "hand-off.md"
#: Stands in for the page's own group: it has no members, and is on every Debian and Ubuntu.
GROUP = "proxy"
NEVER = "requirements = TARGET.NoSuchAttribute =?= true"


@pytest.fixture(scope="module")
def locked_condor():
    (settings,) = re.findall(r"```ini\n(.*?)```", PAGE.read_text(), re.DOTALL)
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        running_pool(settings.replace("/var/lib/condor-frontdoor", folder)) as pool,
    ):
        shutil.chown(folder, "condor", grp.getgrnam(GROUP).gr_gid)
        Path(folder).chmod(0o1770)
        pool.run("condor_reschedule")
        yield pool


@pytest.fixture
def router(locked_condor, monkeypatch, start_router):
    locked_condor.clear_queue()
    group = '[[group]]\nname = "physics"\nusers = ["alice"]'
    return start_router(point_at(locked_condor, monkeypatch), f'unix_group = "{GROUP}"', group)


def as_alice(router, *command, stdin=""):
    words = [*router.condor.become("alice"), *command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, cwd=router.work)


def test_users_can_read_the_queue_but_change_it_only_through_our_daemon(router):
    job = router.submit("true", f'{NEVER}\n+AccountingGroup = "vip.alice"\npriority = 99')
    remote = router.until_there(job)
    before = router.condor.run("condor_q", "-allusers", "-af", "JobPrio", "AccountingGroup")
    assert before.split() == ["0", "physics.alice"]

    refused = as_alice(router, "condor_submit", "-", stdin=f"{NEVER_RUNS}queue")
    assert "Failed to authenticate" in refused.stderr
    as_alice(router, "condor_prio", "-p", "99", remote)
    as_alice(router, "condor_qedit", remote, "AccountingGroup", '"vip.alice"')
    as_alice(router, "condor_qedit", remote, "Requirements", "true")
    as_alice(router, "condor_hold", remote)
    as_alice(router, "condor_userprio", "-setfactor", "physics.alice@localhost", "1")
    assert as_alice(router, "condor_q", "-af", "JobPrio", "AccountingGroup").stdout == before
    assert router.condor.queue() == {remote: "1"}
    assert "NoSuchAttribute" in router.condor.run("condor_q", "-allusers", "-af:r", "Requirements")
    factors = router.condor.run("condor_userprio", "-negotiator", "-allusers", "-long", "-modular")
    assert "PriorityFactor = 1.0" not in factors

    router.pool.act(Remove(), [job])
    router.daemon.until(job, JobStatus.REMOVED)
    router.until_cleared()


def test_a_job_runs_without_the_group_and_cannot_raise_its_own_priority(router):
    chirp = Path(router.condor.run("condor_config_val", "LIBEXEC").strip(), "condor_chirp")
    script = (
        f"id -Gn; {chirp} set_job_attr Progress 5; {chirp} set_job_attr JobPrio 99\n"
        f"{chirp} set_job_attr AccountingGroup '\"vip.alice\"'; exit 0"
    )
    ad = router.daemon.until(
        router.submit(script, "+WantIOProxy = true\noutput = out"), JobStatus.COMPLETED
    )
    assert GROUP not in router.daemon.lines("out")[0].split()
    router.until_cleared()
    remote = ad.string("GridJobId").split()[-1]
    ended = router.condor.run(
        "condor_history", remote, "-af", "Progress", "JobPrio", "AccountingGroup"
    )
    assert ended.split() == ["5", "0", "physics.alice"]


def test_root_can_still_hold_a_job(router):
    job = router.submit("true", NEVER)
    router.condor.run("condor_hold", "-reason", "by the admin", router.until_there(job))
    assert "by the admin" in router.daemon.until(job, JobStatus.HELD).string("HoldReason")


def test_a_route_without_the_group_is_turned_away(locked_condor, monkeypatch, start_router):
    router = start_router(point_at(locked_condor, monkeypatch))
    ad = router.daemon.until(router.submit("true"), JobStatus.HELD)
    assert "authenticat" in ad.string("HoldReason").lower()


def test_the_tools_read_no_configuration_of_the_users(router):
    assert not as_alice(router, "condor_config_val", "USER_CONFIG_FILE").stdout.strip()
