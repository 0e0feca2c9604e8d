"""EC2 jobs when the service behaves."""

import base64
import stat

import pytest

from scheduler_core.backends.ec2.client import EC2Account
from scheduler_core.classad import ClassAd, Expr
from scheduler_core.model import Hold, JobId, JobStatus, Release, Remove, Vacate
from scheduler_core.scheduler.commands import Run
from tests.support.moto_ec2 import error
from tests.support.moto_pool import EVERY_MINUTE, NOON


def test_the_reported_cron_scenario_holds_for_ten_ticks(pool, cloud):
    pool.advance(20)
    job = pool.submit(f"{EVERY_MINUTE}\nec2_keypair_file = saved.pem")
    for tick in range(1, 11):
        pool.advance(NOON + 60 * tick - 1 - pool.now().wall)
        assert (pool.status(job), cloud.alive(), cloud.keys()) == (JobStatus.IDLE, [], {})
        pool.advance(1)
        assert cloud.alive() == [pool.ad(job).string("EC2InstanceName")]
        assert cloud.lets_in(cloud.alive()[0], pool.folder / "saved.pem")
        pool.advance(10)
        assert pool.status(job) is JobStatus.RUNNING
        cloud.terminate(cloud.alive()[0])
    assert list(pool.starts.values()) == [NOON + 60 * tick for tick in range(1, 11)]
    assert len(cloud.instances()) == pool.ad(job).integer("NumJobStarts") == 10
    assert pool.ad(job).integer("NumHolds") == 0
    assert stat.S_IMODE((pool.folder / "saved.pem").stat().st_mode) == 0o600
    assert [path.name for path in pool.folder.glob("saved*")] == ["saved.pem"]


def test_a_deferred_job_makes_no_call_before_its_time(pool, cloud):
    job = pool.submit(f"deferral_time = {int(NOON) + 86_400}")
    pool.advance(86_399)
    assert (cloud.requests, pool.ad(job).string("WaitCode")) == ([], "deferral")
    pool.advance(1)
    assert len(cloud.alive()) == 1


def test_a_run_is_idle_while_pending_and_completes_only_when_terminated(pool, cloud):
    job = pool.submit()
    pool.advance(0)
    (instance,) = cloud.alive()
    cloud.states[instance] = "pending"
    pool.advance(60)
    assert pool.status(job) is JobStatus.IDLE
    assert pool.ad(job).string("WaitReason") == f"Its instance {instance} is starting."
    del cloud.states[instance]
    ad = pool.until(job, JobStatus.RUNNING)
    assert ad.string("GridJobId") == f"ec2 {cloud.url} {ad.string('RunId')} {instance}"
    assert ad.string("EC2RemoteVirtualMachineName") == cloud.instances()[0]["PublicDnsName"]
    cloud.terminate(instance)
    cloud.states[instance] = "shutting-down"
    pool.advance(60)
    assert pool.status(job) is JobStatus.RUNNING
    del cloud.states[instance]
    ad = pool.until(job, JobStatus.COMPLETED)
    assert (ad.value("ExitCode"), ad.string("GridJobStatus")) == (0, "terminated")


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("Client.InstanceInitiatedShutdown", JobStatus.COMPLETED),
        ("Server.SpotInstanceTermination", JobStatus.COMPLETED),
        ("Server.InternalError", JobStatus.HELD),
        ("Server.InsufficientInstanceCapacity", JobStatus.IDLE),
    ],
)
def test_the_reason_for_an_end_decides(pool, cloud, reason, status):
    job, instance = pool.running()
    cloud.terminate(instance)
    cloud.reasons[instance] = reason
    ad = pool.until(job, status)
    assert ad.string("EC2StatusReasonCode") == reason
    assert (reason in ad.string("HoldReason")) == (status is JobStatus.HELD)


def test_a_stopped_instance_is_terminated(pool, cloud):
    job, instance = pool.running()
    cloud.client.stop_instances(InstanceIds=[instance])
    pool.until(job, JobStatus.COMPLETED)
    assert cloud.alive() == []


def test_a_removed_job_stays_until_the_end_is_confirmed(pool, cloud):
    job, instance = pool.running("ec2_keypair_file = saved.pem")
    cloud.states[instance] = "running"
    pool.act(Remove(), job)
    pool.advance(30)
    assert len(cloud.calls("TerminateInstances")) > 1
    cloud.states[instance] = "shutting-down"
    pool.advance(30)
    assert job in pool.queue()
    del cloud.states[instance]
    pool.advance(5)
    assert (pool.queue(), cloud.alive(), cloud.keys()) == ({}, [], {})


@pytest.mark.parametrize("actions", [[Hold(), Release()], [Vacate()]])
def test_a_new_instance_waits_for_the_old_one_to_go(pool, cloud, actions):
    job, first = pool.running()
    for action in actions:
        pool.act(action, job)
    pool.advance(0)
    cloud.states[first] = "shutting-down"
    pool.advance(30)
    assert len(cloud.instances()) == 1
    assert cloud.alive() == []
    del cloud.states[first]
    pool.advance(20)
    assert cloud.alive() == [pool.until(job, JobStatus.RUNNING).string("EC2InstanceName")]
    assert pool.ad(job).integer("NumJobCompletions") == 0


def test_an_end_that_came_before_a_hold_is_not_run_again(pool, cloud):
    job, instance = pool.running()
    cloud.terminate(instance)
    pool.act(Hold(), job)
    pool.advance(5)
    pool.act(Release(), job)
    pool.until(job, JobStatus.COMPLETED)
    assert len(cloud.instances()) == 1


def test_job_policy_ends_an_instance(pool, cloud):
    job, _ = pool.running("allowed_job_duration = 100")
    assert pool.until(job, JobStatus.HELD).integer("HoldReasonCode") == 46
    assert cloud.alive() == []


def test_instances_are_capped_paced_and_polled_in_one_paged_call(pool, cloud):
    pool.submit("concurrency_limits = ec2:0.01", count=22)
    pool.advance(0)
    assert len(cloud.alive()) == 5
    pool.advance(25)
    assert len(cloud.alive()) == 20
    assert "ec2 is 20; 20 in use" in pool.ad(JobId(1, 21)).string("WaitReason")
    cloud.requests.clear()
    cloud.page_size = 10
    pool.advance(30)
    assert ["NextToken" in request for request in cloud.requests] == [False, True]
    pool.reload("[limits]\nec2 = 21")
    pool.advance(10)
    assert len(cloud.alive()) == 21


def test_an_instance_is_a_slot_that_matches_nothing(pool, cloud):
    job, instance = pool.running()
    pool.advance(90)
    slot = pool.scheduler.slots()[-1]
    assert slot.string("Name") == pool.ad(job).string("RemoteHost")
    assert (slot.string("GridJobStatus"), slot.integer("TotalJobRunTime")) == ("running", 90)
    assert slot.string("EC2InstanceAddress") == cloud.instances()[0]["PublicIpAddress"]
    assert slot["Requirements"] == Expr("false")
    cloud.terminate(instance)
    pool.until(job, JobStatus.COMPLETED)
    assert not any("EC2InstanceName" in slot for slot in pool.scheduler.slots())


def test_every_command_reaches_the_service(pool, cloud):
    client, zone = cloud.client, "us-east-1a"
    subnet = next(s for s in client.describe_subnets()["Subnets"] if s["AvailabilityZone"] == zone)
    address = subnet["CidrBlock"].replace("0/20", "99")
    group = client.create_security_group(GroupName="web", Description="-")["GroupId"]
    volume = client.create_volume(AvailabilityZone=zone, Size=1)["VolumeId"]
    elastic = client.allocate_address(Domain="vpc")["PublicIp"]
    client.create_key_pair(KeyName="mine")
    (pool.folder / "data").write_bytes(b"\0\xff")
    job, _ = pool.running(f"""
        ec2_instance_type = t3.small
        ec2_key_pair = mine
        ec2_security_ids = {group}
        ec2_vpc_subnet = {subnet["SubnetId"]}
        ec2_vpc_ip = {address}
        ec2_availability_zone = {zone}
        ec2_user_data = héllo
        ec2_user_data_file = data
        ec2_elastic_ip = {elastic}
        ec2_ebs_volumes = {volume}:/dev/sdf
        ec2_spot_price = 0.05
        ec2_tag_names = CostCentre
        ec2_tag_costcentre = physics
        ec2_parameter_names = Monitoring.Enabled
        ec2_parameter_monitoring_enabled = true
    """)
    (sent,), (instance,) = cloud.calls("RunInstances"), cloud.instances()
    assert base64.b64decode(sent["UserData"]) == "héllo".encode() + b"\0\xff"
    assert sent.items() >= {
        ("InstanceType", "t3.small"),
        ("KeyName", "mine"),
        ("SecurityGroupId.1", group),
        ("SubnetId", subnet["SubnetId"]),
        ("PrivateIpAddress", address),
        ("Placement.AvailabilityZone", zone),
        ("InstanceMarketOptions.SpotOptions.MaxPrice", "0.05"),
        ("InstanceMarketOptions.SpotOptions.SpotInstanceType", "one-time"),
        ("InstanceInitiatedShutdownBehavior", "terminate"),
        ("Monitoring.Enabled", "true"),
        ("ClientToken", pool.ad(job).string("RunId")),
    }
    tags = {tag["Key"]: tag["Value"] for tag in instance["Tags"]}
    assert (tags["CostCentre"], tags["Name"]) == ("physics", "label")
    assert instance["PublicIpAddress"] == elastic
    assert client.describe_volumes(VolumeIds=[volume])["Volumes"][0]["State"] == "in-use"
    pool.act(Remove(), job)
    pool.advance(60)
    assert list(cloud.keys()) == ["mine"]


def test_a_profile_name_alone_is_sent_and_an_unknown_one_holds(pool, cloud):
    job = pool.submit(
        "ec2_iam_profile_name = nobody\nec2_block_device_mapping = ephemeral0:/dev/sdb\n"
        "ec2_security_groups = default"
    )
    cloud.fail("RunInstances", error("NoSuchEntity", 404))
    assert "NoSuchEntity" in pool.until(job, JobStatus.HELD).string("HoldReason")
    assert cloud.calls("RunInstances")[0].items() >= {
        ("IamInstanceProfile.Name", "nobody"),
        ("BlockDeviceMapping.1.VirtualName", "ephemeral0"),
        ("BlockDeviceMapping.1.DeviceName", "/dev/sdb"),
        ("SecurityGroup.1", "default"),
    }


def test_ec2_region_is_where_it_runs(pool, cloud):
    pool.running("ec2_region = eu-west-1")
    assert cloud.instances() == []
    assert len(cloud.client_in("eu-west-1").describe_instances()["Reservations"]) == 1


@pytest.mark.parametrize(
    ("url", "region"),
    [
        ("https://EC2.eu-west-1.amazonaws.com/", "eu-west-1"),
        ("https://ec2-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        ("https://ec2.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("https://cloud.example.org:8773/services/Cloud", "us-east-1"),
    ],
)
def test_the_url_tells_the_region(url, region):
    ad = ClassAd({"GridResource": f"ec2 {url}"})
    assert EC2Account.of(Run(id="a", job=JobId(1, 0), backend="ec2", ad=ad, uid=0)).region == region


def test_jobs_that_share_a_key_file_share_its_key(pool, cloud):
    pool.running("ec2_keypair_file = saved.pem", count=3)
    assert len(cloud.keys()) == 3
    assert len(set(cloud.keys().values())) == 1


def test_a_file_that_is_no_key_is_never_overwritten(pool, cloud):
    (pool.folder / "thesis").write_text("precious")
    ad = pool.until(pool.submit("ec2_keypair_file = thesis"), JobStatus.HELD)
    assert "not an unencrypted private key" in ad.string("HoldReason")
    assert ((pool.folder / "thesis").read_text(), cloud.instances()) == ("precious", [])
