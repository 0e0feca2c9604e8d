"""Whatever fails, a run gets no second instance, and none is left behind."""

import itertools
from collections import Counter

import pytest

from scheduler_core.backends.backend import pool_of
from scheduler_core.backends.ec2.request import POOL_TAG, RUN_TAG, tagging, tags_of
from scheduler_core.classad import to_expr
from scheduler_core.model import Edit, Hold, JobStatus, Release, Remove
from scheduler_core.scheduler.events import RunEnded, Tick
from tests.support.moto_ec2 import LOST, error
from tests.support.moto_pool import CrashInjector, EC2Pool

NEW_KEY = "ec2_keypair_file = saved.pem"
UNCERTAIN = {
    "lost": LOST,
    "internal": error("InternalError", 500),
    "html": (500, b"<!doctype html><title>Oops</title><p>Oops"),
    "gateway": (502, b""),
    "empty": (200, b"<RunInstancesResponse/>"),
}


def assert_clean(pool, cloud):
    pool.advance(10)
    per_run = Counter(tags_of(instance)[RUN_TAG] for instance in cloud.instances())
    assert set(per_run.values()) <= {1}
    assert (pool.queue(), cloud.alive(), cloud.keys()) == ({}, [], {})


@pytest.mark.parametrize("ending", ["exit", "remove", "early remove"])
def test_a_crash_at_any_step_gives_one_instance_and_leaves_nothing(
    tmp_path, cloud, monkeypatch, ending
):
    from moto.ec2.models import ec2_backends

    injector = CrashInjector(monkeypatch)
    for moment in itertools.count(1):
        for regions in ec2_backends.values():
            regions["us-east-1"].reservations.clear()
        pool = EC2Pool(tmp_path, cloud, "[ec2]\nvisible_within = 1", seed=moment)
        (tmp_path / "saved.pem").unlink(missing_ok=True)
        # The other two endings try the crashes of a launch.
        job, injector.left = pool.submit(NEW_KEY), 0 if ending == "remove" else moment
        if ending == "early remove":
            pool.advance(0)
        else:
            instance = pool.until(job, JobStatus.RUNNING).string("EC2InstanceName")
            assert cloud.alive() == [instance], moment
            assert cloud.lets_in(instance, tmp_path / "saved.pem"), moment
        if ending == "remove":
            injector.left = moment
        if ending == "exit":
            cloud.terminate(instance)
        else:
            pool.act(Remove(), job)
        pool.advance(100, lambda pool=pool: not pool.queue())
        assert_clean(pool, cloud)
        assert len(cloud.instances()) <= 1
        assert pool.ad(job).integer("NumJobCompletions") == (ending == "exit")
        if injector.left > 0:
            break
    assert moment > 10


@pytest.mark.parametrize("keeps_tokens", [False, True], ids=["moto", "aws"])
def test_a_lost_reply_and_an_unseen_instance_give_no_second_launch(pool, cloud, keeps_tokens):
    cloud.keeps_tokens, cloud.hides_new = keeps_tokens, True
    cloud.fail("RunInstances", LOST)
    job = pool.submit()
    pool.advance(140)
    pool.restart()
    # A service that keeps tokens may take any time.
    pool.advance(1000 if keeps_tokens else 290, lambda: len(cloud.calls("RunInstances")) > 1)
    assert pool.status(job) is JobStatus.IDLE
    cloud.hidden.clear()
    assert cloud.alive() == [pool.until(job, JobStatus.RUNNING).string("EC2InstanceName")]
    assert len(cloud.instances()) == len(pool.starts) == 1


@pytest.mark.parametrize("fault", UNCERTAIN.values(), ids=UNCERTAIN)
def test_an_uncertain_launch_keeps_its_token(pool, cloud, fault):
    cloud.fail("RunInstances", fault)
    pool.running()
    assert len({request["ClientToken"] for request in cloud.calls("RunInstances")}) == 1
    assert len(cloud.instances()) == 1


def test_a_token_whose_instance_has_come_and_gone_is_a_finished_run(pool, cloud):
    cloud.fail("RunInstances", error("InternalError", 500))
    cloud.fail("RunInstances", error("IdempotentInstanceTerminated"))
    pool.until(pool.submit(), JobStatus.COMPLETED)
    assert cloud.instances() == []


@pytest.mark.parametrize("fault", [None, LOST])
def test_removing_a_job_whose_instance_is_not_yet_visible(pool, cloud, fault):
    cloud.hides_new = True
    cloud.fail("RunInstances", fault)
    job = pool.submit(NEW_KEY)
    pool.advance(10)
    pool.act(Remove(), job)
    pool.advance(200)
    assert job in pool.queue()
    cloud.hidden.clear()
    assert_clean(pool, cloud)


def test_an_instance_that_shows_up_after_its_job_has_left_is_swept(pool, cloud):
    cloud.hides_new = True
    cloud.fail("RunInstances", LOST)
    job = pool.submit()
    pool.advance(1)
    pool.act(Remove(), job)
    pool.advance(400)
    assert (pool.queue(), len(cloud.alive())) == ({}, 1)
    pool.restart(downtime=86_400)
    cloud.hidden.clear()
    assert_clean(pool, cloud)
    pool.advance(60)
    assert (list(pool.state.glob("ec2/*")), pool.pollers) == ([], [])


def test_an_instance_is_gone_only_after_a_long_absence(pool, cloud):
    job, instance = pool.running()
    cloud.terminate(instance)
    cloud.hidden.add(instance)
    pool.advance(299)
    assert pool.status(job) is JobStatus.RUNNING
    assert pool.until(job, JobStatus.COMPLETED).string("EC2StatusReasonCode") == "purged"


def test_an_instance_that_lost_its_tags_is_still_ours(pool, cloud):
    job, instance = pool.running()
    cloud.client.delete_tags(Resources=[instance], Tags=[{"Key": POOL_TAG}, {"Key": RUN_TAG}])
    pool.advance(600)
    assert (pool.status(job), pool.ad(job).string("LeaseState")) == (JobStatus.RUNNING, "healthy")
    pool.act(Remove(), job)
    pool.advance(10)
    assert (pool.queue(), cloud.alive()) == ({}, [])


@pytest.mark.parametrize(
    ("action", "fault", "words"),
    [
        ("RunInstances", error("RequestLimitExceeded", 503), "throttling"),
        ("RunInstances", error("InsufficientInstanceCapacity", 500), "no capacity"),
        ("RunInstances", error("VcpuLimitExceeded"), "at its limit"),
        ("RunInstances", error("SpotMaxPriceTooLow"), "ec2_spot_price"),
        ("DescribeInstances", error("Unavailable", 503), "failed to answer"),
        ("DescribeInstances", (200, b"<html>Sign in</html>"), "no usable reply"),
        ("ImportKeyPair", LOST, "no usable reply"),
    ],
)
def test_passing_troubles_wait_with_back_off(pool, cloud, action, fault, words):
    cloud.fail(action, fault, times=5)
    job = pool.submit(NEW_KEY)
    pool.advance(1)
    assert words in pool.ad(job).string("WaitReason")
    ad = pool.until(job, JobStatus.RUNNING)
    assert [b - a for a, b in itertools.pairwise(pool.starts.values())] == [2, 4, 8, 16, 32]
    assert (ad.integer("NumHolds"), ad.integer("EC2LaunchFailures")) == (0, 0)
    assert len(cloud.instances()) == len(cloud.keys()) == 1


def test_a_new_key_pair_that_is_not_yet_visible_is_waited_for(pool, cloud):
    cloud.fail("RunInstances", error("InvalidKeyPair.NotFound"), times=3)
    pool.running(NEW_KEY)
    assert len(pool.starts) == len(cloud.keys()) == 1


@pytest.mark.parametrize(
    ("action", "fault", "codes", "words"),
    [
        (
            "RunInstances",
            error("InvalidAMIID.NotFound", 400, "The image id '[ami-1]'\n does not exist."),
            (40, 12),
            "(InvalidAMIID.NotFound): The image id '[ami-1]' does not exist",
        ),
        ("RunInstances", error("InvalidKeyPair.NotFound"), (40, 12), "InvalidKeyPair.NotFound"),
        ("RunInstances", error("IdempotentParameterMismatch"), (40, 12), "Mismatch"),
        ("RunInstances", error("Odd", 418, "&lt;a&gt;xml&lt;/a&gt;"), (40, 12), "(Odd)"),
        ("RunInstances", error("UnauthorizedOperation", 403), (37, 9), "may not call RunInstances"),
        ("DescribeInstances", error("AuthFailure", 401), (37, 9), "not accept the credentials"),
    ],
)
def test_lasting_troubles_hold_with_one_sentence(pool, cloud, action, fault, codes, words):
    cloud.fail(action, fault)
    job = pool.submit()
    ad = pool.until(job, JobStatus.HELD, seconds=0)
    assert (ad.integer("HoldReasonCode"), ad.integer("HoldReasonSubCode")) == codes
    assert words in ad.string("HoldReason")
    assert not set("<\n") & set(ad.string("HoldReason"))
    pool.act(Release(), job)
    pool.until(job, JobStatus.RUNNING)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (f"ec2_tag_note = {'x' * 257}", "too long"),
        ('+EC2TagNames = "aws:x"', "reserved"),
        ('+EC2TagNames = "condor-tui:run"', "reserved"),
        (f"ec2_keypair = {'x' * 256}", "longer than 255"),
        (f'+EC2UserData = "{"x" * 20_000}"', "16,384 bytes"),
        ("ec2_spot_price = cheap", "dollars an hour"),
        ("ec2_block_device_mapping = ephemeral0", "NAME:DEVICE"),
        ("ec2_region = Europe (Ireland)", "region's name"),
        ("ec2_parameter_MaxCount = 9", "cannot set MaxCount"),
        ("ec2_parameter_DisableApiTermination = true", "cannot set"),
        ("ec2_parameter_TagSpecification_1_Tag_2_Value = x", "cannot set"),
        ('+EC2UserDataFile = "/dev/zero"', "not a regular file"),
    ],
    ids=lambda text: text[:30],
)
def test_what_moto_would_wrongly_take_is_held_unsent(pool, cloud, settings, words):
    assert words in pool.until(pool.submit(settings), JobStatus.HELD).string("HoldReason")
    assert cloud.calls("RunInstances") == []


def test_an_outage_before_the_launch_only_delays_it(pool, cloud):
    cloud.go_down()
    job, unwanted = pool.submit(), pool.submit()
    pool.advance(3600)
    assert "cannot be reached" in pool.ad(job).string("WaitReason")
    pool.act(Remove(), unwanted)
    assert list(pool.queue()) == [job]
    cloud.come_up()
    pool.until(job, JobStatus.RUNNING)
    assert len(cloud.instances()) == 1


def test_an_outage_never_replaces_a_run_nor_confirms_its_end(pool, cloud):
    job, first = pool.running()
    cloud.go_down()
    pool.advance(3600)
    pool.restart()
    pool.advance(3600)
    assert (pool.status(job), pool.ad(job).string("LeaseState")) == (JobStatus.RUNNING, "silent")
    pool.act(Hold(), job)
    pool.act(Release(), job)
    pool.advance(3600)
    assert (cloud.alive(), len(pool.starts)) == ([first], 1)
    assert pool.ad(job).string("WaitCode") == "unconfirmed"
    cloud.come_up()
    second = pool.until(job, JobStatus.RUNNING).string("EC2InstanceName")
    assert cloud.alive() == [second] != [first]


@pytest.mark.parametrize(
    "fault", [LOST, error("RequestLimitExceeded", 503), error("OperationNotPermitted")]
)
def test_terminating_is_repeated_with_back_off_until_it_is_confirmed(pool, cloud, fault):
    job, _ = pool.running()
    cloud.fail("TerminateInstances", fault, times=100)
    pool.act(Remove(), job)
    pool.advance(60)
    assert (job in pool.queue()) == (fault != LOST)
    assert len(cloud.calls("TerminateInstances")) < 15
    cloud.mend()
    pool.advance(30)
    assert_clean(pool, cloud)


def test_an_edit_cannot_hide_a_running_instance(pool, cloud):
    job, _ = pool.running()
    pool.act(Edit("EC2Region", to_expr("eu-west-1")), job)
    pool.restart()
    pool.act(Remove(), job)
    assert_clean(pool, cloud)


def test_key_files_that_go_missing_do_not_strand_an_instance(pool, cloud):
    job, _ = pool.running()
    other = pool.submit()
    (pool.folder / "secret").unlink()
    assert "No such file" in pool.until(other, JobStatus.HELD).string("HoldReason")
    for each in (job, other):
        pool.act(Remove(), each)
    assert_clean(pool, cloud)


def test_a_changed_key_that_shows_no_instance_holds_the_job(pool, cloud):
    job, instance = pool.running("on_exit_remove = false")
    (pool.folder / "key-id").write_text("AKIADUMMYOTHER")
    cloud.hidden.add(instance)
    assert pool.until(job, JobStatus.HELD).integer("HoldReasonCode") == 42
    assert len(cloud.instances()) == 1


@pytest.mark.parametrize("harm", [lambda path: path.write_text("{"), lambda path: path.unlink()])
def test_a_harmed_record_does_not_double_a_run(pool, cloud, harm):
    cloud.hides_new = True
    job = pool.submit()
    pool.advance(1)
    harm(next(pool.state.glob("ec2/*.json")))
    pool.restart()
    pool.advance(100)
    cloud.hidden.clear()
    pool.until(job, JobStatus.RUNNING)
    assert len(cloud.instances()) == 1


def test_nothing_is_launched_that_cannot_be_written_down(pool, cloud):
    (pool.state / "ec2").write_text("in the way")
    job = pool.submit()
    pool.advance(10)
    assert "record cannot be saved" in pool.ad(job).string("WaitReason")
    assert cloud.instances() == []


def test_a_run_that_a_backup_caught_before_its_launch_is_not_launched_again(pool, cloud):
    job = pool.submit()
    pool._step(Tick())
    backup = pool.store
    pool.until(job, JobStatus.RUNNING)
    pool.act(Remove(), job)
    pool.advance(4000)
    assert (cloud.alive(), list(pool.state.glob("ec2/*"))) == ([], [])
    [first] = pool.starts
    pool.store = backup
    pool.restart()
    assert pool.until(job, JobStatus.RUNNING).string("RunId") != first
    assert len(cloud.alive()) == 1


def test_a_dropped_report_is_made_again_when_asked(pool, cloud):
    job, instance = pool.running()
    cloud.terminate(instance)
    pool.pollers[0].work()
    assert isinstance(pool.inbox.pop(), RunEnded)
    pool.backend.adopt(*pool.scheduler.runs())
    pool.until(job, JobStatus.COMPLETED, seconds=0)


@pytest.mark.parametrize("ignores_filters", [False, True])
def test_the_sweep_takes_this_pools_leftovers_and_nothing_else(pool, cloud, ignores_filters):
    def plant(name, tags):
        def specifications(kind):
            return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags}]} if tags else {}

        cloud.client.create_key_pair(KeyName=f"condor-tui-{name}", **specifications("key-pair"))
        request = {"ImageId": "ami-1", "MinCount": 1, "MaxCount": 1, **specifications("instance")}
        return cloud.client.run_instances(**request)["Instances"][0]["InstanceId"]

    cloud.ignores_filters = ignores_filters
    _, of_other_pool = EC2Pool(pool.folder, cloud, seed=2).running(NEW_KEY)
    (pool.folder / "other-id").write_text("AKIADUMMYOTHER")
    _, of_other_account = pool.running(f"{NEW_KEY}\nec2_access_key_id = other-id")
    job, own = pool.running(NEW_KEY)
    run = pool.ad(job).string("RunId")
    untagged = plant("untagged", [])
    half_tagged = plant("half", [{"Key": POOL_TAG, "Value": pool_of(run)}])
    plant("double", tagging("", run, {})[0]["Tags"])
    plant("leftover", tagging("", f"{pool_of(run)}-99.0-1", {})[0]["Tags"])
    others = {of_other_pool, of_other_account, untagged, half_tagged}
    pool.advance(30)
    assert set(cloud.alive()) == {*others, own}
    pool.act(Remove(), job)
    pool.advance(30)
    assert set(cloud.alive()) == others
    keys = {i["KeyName"] for i in cloud.instances() if i["InstanceId"] in others and "KeyName" in i}
    assert set(cloud.keys()) == {*keys, "condor-tui-untagged", "condor-tui-half"}
