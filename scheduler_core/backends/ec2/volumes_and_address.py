"""Giving an instance its job's volumes and address. The calls raise EC2Error."""

from scheduler_core.backends.ec2.client import EC2Client, Reply
from scheduler_core.backends.ec2.errors import EC2Refused, quoted
from scheduler_core.backends.ec2.instance import TERMINATED, state_of
from scheduler_core.backends.ec2.request import volumes_of
from scheduler_core.classad import ClassAd


def has_attachments(ad: ClassAd) -> bool:
    return bool(ad.string("EC2ElasticBlockStorageVolumes") or ad.string("EC2ElasticIp"))


def attach(client: EC2Client, ad: ClassAd, instance: Reply) -> None:
    """Attach the volumes and the address. Safe to repeat: what is attached is left alone."""
    name = instance["InstanceId"]
    disks = instance.get("BlockDeviceMappings", ())
    attached = {disk.get("Ebs", {}).get("VolumeId") for disk in disks}
    for volume, device in volumes_of(ad):
        if volume not in attached:
            try:
                client.call("AttachVolume", InstanceId=name, VolumeId=volume, Device=device)
            except EC2Refused as refused:
                problem = f"for the volume {quoted(volume)}, {refused}"
                raise EC2Refused(problem, refused.hold, refused.code) from None
    address = usable_address(client, ad, name)
    if not address or address.get("InstanceId") == name:
        return
    if association := address.get("AssociationId"):
        # A terminated instance holds the address. Release it by id, so a newer association is safe.
        client.call("DisassociateAddress", AssociationId=association)
    # Only services other than AWS have addresses with no allocation id.
    key = "AllocationId" if address.get("AllocationId") else "PublicIp"
    # By default, AWS takes the address from whoever has got it since we looked.
    client.call(
        "AssociateAddress", InstanceId=name, AllowReassociation=False, **{key: address[key]}
    )


def usable_address(client: EC2Client, ad: ClassAd, instance: str = "") -> Reply | None:
    """The job's address, if it names one. It is refused if any but `instance` uses it."""
    if not (wanted := ad.string("EC2ElasticIp")):
        return None
    is_id = wanted.startswith("eipalloc-")
    key, by = ("AllocationId", "allocation-id") if is_id else ("PublicIp", "public-ip")
    reply = client.call("DescribeAddresses", Filters=[{"Name": by, "Values": [wanted]}])
    if "Addresses" not in reply:
        raise client.unusable_reply("DescribeAddresses")
    # Not every service applies a filter.
    address: Reply | None = next((a for a in reply["Addresses"] if a.get(key) == wanted), None)
    if address is None:
        raise EC2Refused(f"the account has no elastic IP {quoted(wanted)} in this region")
    holders = map(address.get, ("InstanceId", "NetworkInterfaceId", "AssociationId"))
    holder = next(filter(None, holders), instance)
    if holder != instance and not _is_terminated(client, holder):
        raise EC2Refused(f"the elastic IP {quoted(wanted)} is in use by {quoted(holder)}")
    return address


def _is_terminated(client: EC2Client, name: str) -> bool:
    listed = client.instances("instance-id", [name])
    return any(each["InstanceId"] == name and state_of(each) == TERMINATED for each in listed)
