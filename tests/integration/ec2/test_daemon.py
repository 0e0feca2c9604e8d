"""The whole product: a real daemon with its threads, the command line, and the sample."""

import re
import signal

import pytest

from condor_tui.sources.local_daemon import open_sample
from scheduler_core.model import JobStatus, Remove
from tests.support.embedded import ONE_MACHINE
from tests.support.moto_ec2 import KEY_ID, LOST, OWN_KEY_ID, OWN_SECRET, SECRET, error
from tests.support.moto_pool import KEY_FILES, description
from tests.support.tui import running
from tests.support.waiting import wait_until

CONFIG = f"[ec2]\npoll_interval = 0.3\n{ONE_MACHINE}"


def submit(daemon, cloud, settings="", keys=KEY_FILES):
    file = daemon.work / "ec2.sub"
    file.write_text(description(daemon.work, cloud.url, f"log = log\n{settings}", keys))
    return daemon.pool.submit(file).jobs[0].id


def test_a_killed_daemon_finds_its_instance_and_keeps_no_credential(cloud, start_daemon, cli):
    daemon = start_daemon(CONFIG)
    cloud.hides_new = True
    cloud.fail("RunInstances", LOST)
    job = submit(daemon, cloud, "ec2_keypair_file = saved.pem")
    wait_until(lambda: cloud.hidden, "the launch")
    daemon.end(signal.SIGKILL)
    daemon.start()
    wait_until(lambda: "no answer" in daemon.job(job).ad.string("WaitReason"), "the search")
    cloud.hidden.clear()
    instance = daemon.until(job, JobStatus.RUNNING).string("EC2InstanceName")
    assert cloud.alive() == [instance]
    why = cli("--state", daemon.state, "why", job, "--json").json
    assert (why["verdict"], instance in why["headline"]) == ("running", True)

    for keys, echo in ((KEY_FILES, f"{KEY_ID} {SECRET}"), ("", f"{OWN_KEY_ID} {OWN_SECRET}")):
        cloud.fail("RunInstances", error("InvalidParameterValue", 400, echo))
        daemon.until(submit(daemon, cloud, keys=keys), JobStatus.HELD)
    cli("--state", daemon.state, "snapshot", daemon.work / "dump")
    kept = [*daemon.state.rglob("*"), *daemon.work.glob("dump/*"), daemon.log, daemon.work / "log"]
    everything = b"".join(path.read_bytes() for path in kept if path.is_file())
    assert instance.encode() in (daemon.work / "dump/slots.ads").read_bytes()
    private = (daemon.work / "saved.pem").read_text().splitlines()[5]
    for secret in (KEY_ID, SECRET, OWN_KEY_ID, OWN_SECRET, private):
        assert secret.encode() not in everything

    daemon.pool.act(Remove(), [job])
    daemon.until(job, JobStatus.REMOVED)
    assert (cloud.alive(), len(cloud.instances())) == ([], 1)
    wait_until(lambda: not cloud.keys(), "the key pair to go")


async def test_the_sample_shows_its_instance_in_the_slots_pane(cloud):
    row = re.compile(r"i-[0-9a-f]+…? ● running [0-9.]+ [0-9]+ s 1.0 alice")
    with open_sample("ec2-cron") as pool:
        async with running(pool) as terminal:
            await terminal.sees("every-minute")
            await terminal.show_pane("Slots")
            await terminal.until(lambda: row.search(terminal.text), "a running instance")


def test_stop_with_a_kill_unconfirmed_stops_and_says_so(cloud, start_daemon, cli):
    daemon = start_daemon(CONFIG)
    job = submit(daemon, cloud)
    daemon.until(job, JobStatus.RUNNING)
    cloud.go_down()
    ran = cli("--state", daemon.state, "stop", "--kill-jobs")
    assert (ran.status, "could not confirm the end of 1 run" in ran.err) == (1, True)
    assert cli("--state", daemon.state, "queue").status == 3


@pytest.mark.parametrize("has_backup", [True, False])
def test_an_instance_that_the_queue_does_not_list_is_ended_and_named(
    cloud, start_daemon, has_backup
):
    daemon = start_daemon(CONFIG)
    daemon.run("true")
    if has_backup:
        daemon.back_up()
    old = daemon.until(submit(daemon, cloud), JobStatus.RUNNING)
    daemon.replace_queue()
    new = daemon.start().until(submit(daemon, cloud), JobStatus.RUNNING)
    said = f"terminated the leftover instance {old.string('EC2InstanceName')} of run "
    wait_until(lambda: said + old.string("RunId") in daemon.log.read_text())
    assert cloud.alive() == [new.string("EC2InstanceName")]
    assert new.string("RunId") != old.string("RunId")
