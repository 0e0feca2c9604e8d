"""From a job's ad to what EC2 is sent. What EC2 would not take raises EC2Refused."""

import os
import re

from scheduler_core.backends.backend import pool_of
from scheduler_core.backends.ec2.client import Reply
from scheduler_core.backends.ec2.errors import EC2Refused, quoted
from scheduler_core.backends.ec2.user_files import read_file
from scheduler_core.classad import ClassAd
from scheduler_core.files.submit.commands.ec2 import MAX_USER_DATA_BYTES, names_in
from scheduler_core.scheduler.commands import Run
from scheduler_core.scheduler.events import RunId

POOL_TAG, RUN_TAG = "condor-tui:pool", "condor-tui:run"
_MOST_TAGS, _LONGEST_TAG_NAME, _LONGEST_TAG, _LONGEST_KEY_NAME = 48, 127, 256, 255
_LEAST_SPOT_PRICE = 0.001
#: Parameters that a job may not set: they could make several instances, or one we cannot end.
_OURS = re.compile(
    r"action|version|clienttoken|mincount|maxcount|disableapitermination|tagspecification\.0*1\..*"
    r"|instancemarketoptions\.spotoptions\.(spotinstancetype|instanceinterruptionbehavior)",
    re.IGNORECASE,
)


def tags_of(resource: Reply) -> dict[str, str]:
    return {tag.get("Key"): tag.get("Value") for tag in resource.get("Tags", ())}


def tagging(kind: str, run: RunId, others: dict[str, str]) -> list[Reply]:
    tags = {**others, POOL_TAG: pool_of(run), RUN_TAG: run}
    return [{"ResourceType": kind, "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}]


def launch_request(run: Run) -> Reply:
    ad = run.ad
    if not ad.string("EC2AmiID"):
        raise EC2Refused("it has no ec2_ami_id")
    if len(ad.string("EC2KeyPair")) > _LONGEST_KEY_NAME:
        raise EC2Refused(f"ec2_keypair is longer than {_LONGEST_KEY_NAME} characters")
    volumes_of(ad)
    zone = ad.string("EC2AvailabilityZone")
    arn, profile = ad.string("EC2IamProfileArn"), ad.string("EC2IamProfileName")
    request = {
        "ClientToken": run.id,
        "MinCount": 1,
        "MaxCount": 1,
        # The default is to stop, and a stopped instance's disks are billed.
        "InstanceInitiatedShutdownBehavior": "terminate",
        "TagSpecifications": tagging("instance", run.id, _own_tags(ad)),
        "ImageId": ad.string("EC2AmiID"),
        "InstanceType": ad.string("EC2InstanceType"),
        "KeyName": ad.string("EC2KeyPair"),
        "SecurityGroups": names_in(ad.string("EC2SecurityGroups")),
        "SecurityGroupIds": names_in(ad.string("EC2SecurityIDs")),
        "SubnetId": ad.string("EC2VpcSubnet"),
        "PrivateIpAddress": ad.string("EC2VpcIp"),
        "Placement": zone and {"AvailabilityZone": zone},
        "IamInstanceProfile": {"Arn": arn} if arn else profile and {"Name": profile},
        "BlockDeviceMappings": [
            {"VirtualName": name, "DeviceName": device}
            for name, device in _pairs(ad, "EC2BlockDeviceMapping", "ec2_block_device_mapping")
        ],
        "InstanceMarketOptions": _spot(ad),
        "UserData": _user_data(run),
    }
    return {name: value for name, value in request.items() if value}


def raw_parameters(ad: ClassAd) -> dict[str, str]:
    names = [name.replace("_", ".") for name in names_in(ad.string("EC2ParamNames"))]
    for name in filter(_OURS.fullmatch, names):
        raise EC2Refused(f"ec2_parameter_* cannot set {quoted(name)}")
    return {name: ad.string(f"EC2Param_{name.replace('.', '_')}") for name in names}


def volumes_of(ad: ClassAd) -> list[tuple[str, str]]:
    """The job's volumes, each with its device."""
    return _pairs(ad, "EC2ElasticBlockStorageVolumes", "ec2_ebs_volumes")


def _pairs(ad: ClassAd, attribute: str, key: str) -> list[tuple[str, str]]:
    pairs = [item.partition(":")[::2] for item in names_in(ad.string(attribute))]
    if not all(map(all, pairs)):
        raise EC2Refused(f"{key} must be a list of NAME:DEVICE")
    return pairs


def _own_tags(ad: ClassAd) -> dict[str, str]:
    names = names_in(ad.string("EC2TagNames"))
    tags = {name: ad.string(f"EC2Tag{name.replace('.', '_')}") for name in names}
    if ad.value("WantNameTag") is not False and "name" not in map(str.lower, tags):
        tags["Name"] = ad.string("Cmd")[:_LONGEST_TAG]
    if len(tags) > _MOST_TAGS:
        raise EC2Refused(f"it has more than {_MOST_TAGS} tags")
    for name, value in tags.items():
        if name.lower().startswith(("aws:", "condor-tui:")):
            raise EC2Refused(f"the tag name {quoted(name)} is reserved")
        if len(name) > _LONGEST_TAG_NAME or len(value) > _LONGEST_TAG:
            limits = f"{_LONGEST_TAG_NAME} characters in a name and {_LONGEST_TAG} in a value"
            raise EC2Refused(f"the tag {quoted(name)[:40]} is too long; EC2 takes {limits}")
    return tags


def _spot(ad: ClassAd) -> Reply:
    if "EC2SpotPrice" not in ad:
        return {}
    price = str(ad.value("EC2SpotPrice"))
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", price) or float(price) <= _LEAST_SPOT_PRICE:
        raise EC2Refused(f"ec2_spot_price must be dollars an hour, above {_LEAST_SPOT_PRICE}")
    options = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
    return {"MarketType": "spot", "SpotOptions": {"MaxPrice": price, **options}}


def _user_data(run: Run) -> bytes:
    """The user data as raw bytes, which boto3 encodes."""
    data = os.fsencode(run.ad.string("EC2UserData"))
    if path := run.ad.string("EC2UserDataFile"):
        data += read_file(run.uid, path, "ec2_user_data_file")
    if len(data) > MAX_USER_DATA_BYTES:
        raise EC2Refused(f"its user data has more than {MAX_USER_DATA_BYTES:,} bytes")
    return data
