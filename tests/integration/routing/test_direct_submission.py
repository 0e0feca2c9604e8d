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
def door(locked_condor, monkeypatch, open_door):
    locked_condor.clear_queue()
    group = '[[group]]\nname = "physics"\nusers = ["alice"]'
    return open_door(point_at(locked_condor, monkeypatch), f'unix_group = "{GROUP}"', group)


def as_alice(door, *command, stdin=""):
    words = [*door.condor.become("alice"), *command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, cwd=door.work)


def test_users_can_read_the_queue_but_change_it_only_through_the_front_door(door):
    job = door.submit("true", f'{NEVER}\n+AccountingGroup = "vip.alice"\npriority = 99')
    remote = door.until_there(job)
    before = door.condor.run("condor_q", "-allusers", "-af", "JobPrio", "AccountingGroup")
    assert before.split() == ["0", "physics.alice"]

    refused = as_alice(door, "condor_submit", "-", stdin=f"{NEVER_RUNS}queue")
    assert "Failed to authenticate" in refused.stderr
    as_alice(door, "condor_prio", "-p", "99", remote)
    as_alice(door, "condor_qedit", remote, "AccountingGroup", '"vip.alice"')
    as_alice(door, "condor_qedit", remote, "Requirements", "true")
    as_alice(door, "condor_hold", remote)
    as_alice(door, "condor_userprio", "-setfactor", "physics.alice@localhost", "1")
    assert as_alice(door, "condor_q", "-af", "JobPrio", "AccountingGroup").stdout == before
    assert door.condor.queue() == {remote: "1"}
    assert "NoSuchAttribute" in door.condor.run("condor_q", "-allusers", "-af:r", "Requirements")
    factors = door.condor.run("condor_userprio", "-negotiator", "-allusers", "-long", "-modular")
    assert "PriorityFactor = 1.0" not in factors

    door.pool.act(Remove(), [job])
    door.daemon.until(job, JobStatus.REMOVED)
    door.until_cleared()


def test_a_job_runs_without_the_group_and_cannot_raise_its_own_priority(door):
    chirp = Path(door.condor.run("condor_config_val", "LIBEXEC").strip(), "condor_chirp")
    script = (
        f"id -Gn; {chirp} set_job_attr Progress 5; {chirp} set_job_attr JobPrio 99\n"
        f"{chirp} set_job_attr AccountingGroup '\"vip.alice\"'; exit 0"
    )
    ad = door.daemon.until(
        door.submit(script, "+WantIOProxy = true\noutput = out"), JobStatus.COMPLETED
    )
    assert GROUP not in door.daemon.lines("out")[0].split()
    door.until_cleared()
    remote = ad.string("GridJobId").split()[-1]
    ended = door.condor.run(
        "condor_history", remote, "-af", "Progress", "JobPrio", "AccountingGroup"
    )
    assert ended.split() == ["5", "0", "physics.alice"]


def test_root_can_still_hold_a_job(door):
    job = door.submit("true", NEVER)
    door.condor.run("condor_hold", "-reason", "by the admin", door.until_there(job))
    assert "by the admin" in door.daemon.until(job, JobStatus.HELD).string("HoldReason")


def test_a_route_without_the_group_is_turned_away(locked_condor, monkeypatch, open_door):
    door = open_door(point_at(locked_condor, monkeypatch))
    ad = door.daemon.until(door.submit("true"), JobStatus.HELD)
    assert "authenticat" in ad.string("HoldReason").lower()


def test_the_tools_read_no_configuration_of_the_users(door):
    assert not as_alice(door, "condor_config_val", "USER_CONFIG_FILE").stdout.strip()
