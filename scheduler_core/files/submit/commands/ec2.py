"""HTCondor's `ec2_*` keys. The backend checks the rest, since a job's ad can be edited."""

import os
import re
from functools import partial

from scheduler_core.classad.syntax.strings import is_plain_name
from scheduler_core.files.ec2_endpoint import FROM_INSTANCE
from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit.commands import executable
from scheduler_core.files.submit.commands.known import copied
from scheduler_core.files.submit.description import Attributes, Description, SubmitStep, given

MAX_USER_DATA_BYTES = 16 * 1024

_TEXTS = {
    "EC2AmiID": ("ec2_ami_id",),
    "EC2InstanceType": ("ec2_instance_type",),
    "EC2Region": ("ec2_region",),
    "EC2KeyPair": ("ec2_keypair", "ec2_key_pair"),
    "EC2SecurityGroups": ("ec2_security_groups",),
    "EC2SecurityIDs": ("ec2_security_ids",),
    "EC2VpcSubnet": ("ec2_vpc_subnet",),
    "EC2VpcIp": ("ec2_vpc_ip",),
    "EC2AvailabilityZone": ("ec2_availability_zone",),
    "EC2UserData": ("ec2_user_data",),
    "EC2ElasticIp": ("ec2_elastic_ip",),
    "EC2ElasticBlockStorageVolumes": ("ec2_ebs_volumes",),
    "EC2BlockDeviceMapping": ("ec2_block_device_mapping",),
    "EC2IamProfileArn": ("ec2_iam_profile_arn",),
    "EC2IamProfileName": ("ec2_iam_profile_name",),
    "EC2SpotPrice": ("ec2_spot_price",),
}
_KEY_FILES = {
    "EC2AccessKeyId": ("ec2_access_key_id", "aws_access_key_id_file"),
    "EC2SecretAccessKey": ("ec2_secret_access_key", "aws_secret_access_key_file"),
}
_KEY_PAIR_FILE = ("ec2_keypair_file", "ec2_key_pair_file")
_USER_DATA_FILE = ("ec2_user_data_file",)


def is_ec2_key(key: str) -> bool:
    return key.startswith("ec2_") or any(key in keys for keys in _KEY_FILES.values())


def names_in(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def ec2_steps(job: Description) -> list[SubmitStep]:
    if not any(map(is_ec2_key, job.given_keys())):
        return []
    return [
        *(copied(name, Description.text, *keys) for name, keys in _TEXTS.items()),
        *(partial(_key_file, name, keys) for name, keys in _KEY_FILES.items()),
        _key_pair_file,
        _user_data_file,
        copied("WantNameTag", Description.flag, "wantnametag"),
        partial(_family, "ec2_tag_", "EC2Tag", "EC2TagNames"),
        partial(_family, "ec2_parameter_", "EC2Param_", "EC2ParamNames"),
    ]


def check_whole(job: Description) -> None:
    """Check what an EC2 job must have, and what it cannot have together."""
    if not job.text("ec2_ami_id", "my.ec2amiid"):
        raise job.error(("ec2_ami_id",), "an EC2 job must name its image")
    first, second = _KEY_FILES.values()
    for one, other in ((first, second), (second, first)):
        if job.text(*one).upper() not in ("", FROM_INSTANCE) and not job.text(*other):
            raise job.error(one, f"it needs {other[0]} too")
    if job.text("ec2_ebs_volumes") and not job.text("ec2_availability_zone"):
        raise job.error(("ec2_ebs_volumes",), "it needs ec2_availability_zone")
    if job.text("ec2_iam_profile_arn") and job.text("ec2_iam_profile_name"):
        job.warn(("ec2_iam_profile_name",), "ec2_iam_profile_arn takes its place")
    for key in ("arguments", "environment", "input", "output", "error", "transfer_input_files"):
        if job.text(key):
            job.warn((key,), "it has no effect on an EC2 job; an instance gets only its user data")
    for key in (*executable.CONTAINER_IMAGE, *executable.DOCKER_IMAGE, "checkpoint_exit_code"):
        if job.text(key):
            raise job.error((key,), "an EC2 job runs an instance, and not a program of its own")
    for key in filter(is_ec2_key, job.given_keys()):
        if (setting := job.setting(key)) and "$$(" in setting.raw:
            raise job.error((key,), "an EC2 job matches no slot, so $$() has no value")
    size = len(os.fsencode(job.text("ec2_user_data")))
    if os.path.isfile(path := _path(job, _USER_DATA_FILE)):
        size += os.path.getsize(path)
    if size > MAX_USER_DATA_BYTES:
        problem = f"the user data has {size:,} bytes, and EC2 takes {MAX_USER_DATA_BYTES:,}"
        raise job.error((*_USER_DATA_FILE, "ec2_user_data"), problem)


def _path(job: Description, keys: tuple[str, ...]) -> str:
    name = job.text(*keys)
    return name and os.path.join(executable.folder_of(job), name)


def _key_file(attribute: str, keys: tuple[str, ...], job: Description) -> Attributes:
    if job.text(*keys).upper() == FROM_INSTANCE:
        return {attribute: FROM_INSTANCE}
    path = _path(job, keys)
    if path and job.checks_files and not os.path.isfile(path):
        # The value may be the key itself, so the message must not repeat it.
        raise job.error(keys, "there is no such file; give the path of a file that holds the key")
    return given(**{attribute: path})


def _key_pair_file(job: Description) -> Attributes:
    path = _path(job, _KEY_PAIR_FILE)
    if path and job.text(*_TEXTS["EC2KeyPair"]):
        job.warn(_KEY_PAIR_FILE, "ec2_keypair takes its place")
        return {}
    if path and job.checks_files and not job.is_folder(os.path.dirname(path)):
        raise job.error(_KEY_PAIR_FILE, f"there is no folder {excerpt(os.path.dirname(path))}")
    return given(EC2KeyPairFile=path)


def _user_data_file(job: Description) -> Attributes:
    path = _path(job, _USER_DATA_FILE)
    if path and job.checks_files and not os.path.isfile(path):
        raise job.error(_USER_DATA_FILE, f"there is no file {excerpt(path)}")
    return given(EC2UserDataFile=path)


def _family(prefix: str, attribute: str, listing: str, job: Description) -> Attributes:
    """Read the tags or the raw parameters. The list of names gives letter case and dots."""
    listed = {name.lower().replace(".", "_"): name for name in names_in(job.text(f"{prefix}names"))}
    names, values = [], {}
    for key in dict.fromkeys(job.given_keys()):
        if key.startswith(prefix) and key != f"{prefix}names":
            setting = job.setting(key)
            written = (setting.name if setting else key)[len(prefix) :]
            name = listed.pop(written.lower().replace(".", "_"), written)
            if not is_plain_name(full := attribute + name.replace(".", "_")):
                raise job.error((key,), "its name may have only letters, digits and underscores")
            names.append(name)
            values[full] = job.text(key)
    for name in listed.values():
        raise job.error((f"{prefix}names",), f"{excerpt(name)} has no {prefix}NAME line")
    return {**values, **given(**{listing: ",".join(names)})}
