"""A job runs with its volumes and its address, or is held. Nobody else loses an address to it."""

import pytest

from scheduler_core.model import JobStatus, Release, Remove
from tests.support.moto_ec2 import LOST, error
from tests.support.moto_pool import CrashInjector


@pytest.fixture
def address(cloud):
    return cloud.client.allocate_address(Domain="vpc")


@pytest.fixture
def volume(cloud):
    return cloud.client.create_volume(AvailabilityZone="us-east-1a", Size=1)["VolumeId"]


def wanting(volume):
    return f"ec2_availability_zone = us-east-1a\nec2_ebs_volumes = {volume}:/dev/sdf\n"


def holder(cloud):
    return cloud.client.describe_addresses()["Addresses"][0].get("InstanceId")


def give_to_another(cloud, address):
    launched = cloud.client.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1)
    other = launched["Instances"][0]["InstanceId"]
    cloud.client.associate_address(InstanceId=other, AllocationId=address["AllocationId"])
    return other


def reason(pool, job):
    return pool.until(job, JobStatus.HELD).string("HoldReason")


@pytest.mark.parametrize("form", ["PublicIp", "AllocationId"])
@pytest.mark.parametrize("ignores_filters", [False, True])
def test_an_address_is_asked_for_by_its_allocation_id(pool, cloud, address, form, ignores_filters):
    cloud.ignores_filters = ignores_filters
    wanted = cloud.client.allocate_address(Domain="vpc")
    pool.running(f"ec2_elastic_ip = {wanted[form]}")
    (sent,) = cloud.calls("AssociateAddress")
    assert (sent["AllocationId"], sent["AllowReassociation"]) == (wanted["AllocationId"], "false")
    assert "PublicIp" not in sent
    assert cloud.instances()[0]["PublicIpAddress"] == wanted["PublicIp"]


@pytest.mark.parametrize("form", ["PublicIp", "AllocationId"])
def test_an_address_in_use_holds_the_job_before_any_launch(pool, cloud, address, form):
    other = give_to_another(cloud, address)
    job = pool.submit(f"ec2_elastic_ip = {address[form]}")
    assert f"{address[form]} is in use by {other}" in reason(pool, job)
    assert (holder(cloud), cloud.calls("RunInstances")) == (other, [])


def test_an_address_of_a_bare_interface_is_in_use(pool, cloud, address):
    subnet = cloud.client.describe_subnets()["Subnets"][0]["SubnetId"]
    made = cloud.client.create_network_interface(SubnetId=subnet)["NetworkInterface"]
    name = made["NetworkInterfaceId"]
    cloud.client.associate_address(NetworkInterfaceId=name, AllocationId=address["AllocationId"])
    assert f"in use by {name}" in reason(pool, pool.submit(f"ec2_elastic_ip={address['PublicIp']}"))


@pytest.mark.parametrize("unknown", ["192.0.2.1", "eipalloc-0123"])
def test_an_unknown_address_holds_the_job(pool, cloud, address, unknown):
    assert f"no elastic IP {unknown}" in reason(pool, pool.submit(f"ec2_elastic_ip = {unknown}"))
    assert cloud.instances() == []


def test_an_address_that_was_taken_while_the_daemon_was_down_stays_taken(pool, cloud, address):
    cloud.fail("AssociateAddress", error("RequestLimitExceeded", 503))
    job, _ = pool.running(f"ec2_elastic_ip = {address['PublicIp']}")
    other = give_to_another(cloud, address)
    pool.restart(60)
    assert f"in use by {other}" in reason(pool, job)
    assert (holder(cloud), cloud.alive()) == (other, [other])


def test_of_two_jobs_with_one_address_one_is_held(pool, cloud, address):
    pool.submit(f"ec2_elastic_ip = {address['PublicIp']}", count=2)
    pool.advance(60)
    assert set(map(pool.status, pool.queue())) == {JobStatus.RUNNING, JobStatus.HELD}
    assert cloud.alive() == [holder(cloud)]


def test_the_next_run_gets_what_the_last_one_had(pool, cloud, address, volume):
    settings = f"{wanting(volume)}ec2_elastic_ip = {address['PublicIp']}\non_exit_remove = false"
    job, first = pool.running(settings)
    cloud.terminate(first)
    pool.advance(120)
    assert pool.status(job) is JobStatus.RUNNING
    assert cloud.alive() == [holder(cloud)] != [first]


@pytest.mark.parametrize(
    ("action", "code", "times"),
    [
        ("AttachVolume", "VolumeInUse", 1),
        ("AttachVolume", "IncorrectInstanceState", 999),
        ("AssociateAddress", "Resource.AlreadyAssociated", 1),
        ("AssociateAddress", "UnauthorizedOperation", 1),
    ],
)
def test_a_refusal_holds_the_job_until_released(pool, cloud, address, volume, action, code, times):
    cloud.fail(action, error(code), times)
    job = pool.submit(f"{wanting(volume)}ec2_elastic_ip = {address['PublicIp']}")
    assert code in reason(pool, job)
    assert (pool.ad(job).integer("HoldReasonCode"), cloud.alive()) == (40, [])
    cloud.mend()
    pool.act(Release(), job)
    pool.advance(60)
    assert (pool.status(job), cloud.alive()) == (JobStatus.RUNNING, [holder(cloud)])


@pytest.mark.parametrize("action", ["AttachVolume", "AssociateAddress"])
@pytest.mark.parametrize(
    "fault", [LOST, error("RequestLimitExceeded", 503), error("InvalidInstanceID.NotFound")]
)
def test_a_passing_fault_does_not_hold_it(pool, cloud, address, volume, action, fault):
    cloud.fail(action, fault)
    job, instance = pool.running(f"{wanting(volume)}ec2_elastic_ip = {address['PublicIp']}")
    pool.advance(60)
    assert (pool.status(job), holder(cloud)) == (JobStatus.RUNNING, instance)
    (attached,) = cloud.client.describe_volumes(VolumeIds=[volume])["Volumes"][0]["Attachments"]
    assert attached["InstanceId"] == instance
    assert len(cloud.calls(action)) == (1 if fault == LOST else 2)


def test_an_instance_that_ends_without_its_volume_is_no_success(pool, cloud, volume):
    cloud.fail("AttachVolume", error("InternalError", 500))
    job, instance = pool.running(wanting(volume))
    cloud.terminate(instance)
    assert "ended before it could be given its volumes" in reason(pool, job)


def test_a_job_removed_while_it_is_being_refused_leaves(pool, cloud):
    cloud.fail("TerminateInstances", error("InternalError", 500))
    job, _ = pool.running(wanting("vol-missing"))
    pool.act(Remove(), job)
    pool.advance(60)
    assert (pool.queue(), cloud.alive()) == ({}, [])


def test_the_hold_survives_a_crash_at_any_moment(pool, cloud, monkeypatch):
    pool.reload("[ec2]\nvisible_within = 5")
    injector, moment = CrashInjector(monkeypatch), 0
    while injector.left <= 0:
        injector.left = moment = moment + 1
        before = len(cloud.instances())
        assert "the volume vol-missing" in reason(pool, pool.submit(wanting("vol-missing")))
        assert (len(cloud.instances()), cloud.alive()) == (before + 1, [])
    assert moment > 10
