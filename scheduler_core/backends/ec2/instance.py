"""What the description of an instance means for its job."""

from scheduler_core.backends.ec2.client import EC2Account, Reply
from scheduler_core.backends.ec2.errors import EC2Hold, quoted
from scheduler_core.classad import UNDEFINED, ClassAd
from scheduler_core.scheduler.events import Ending, Exited, RunFailed, RunId, Stopped

PENDING, RUNNING, SHUTTING_DOWN, TERMINATED = "pending", "running", "shutting-down", "terminated"
#: States in which an instance does no more work, but is billed until it is terminated.
HALTED = ("stopped", "shutoff")
#: HTCondor's reason for an instance that the service no longer lists.
PURGED = "purged"
_USUAL_REASONS = (
    "", PURGED, "Client.InstanceInitiatedShutdown", "Client.UserInitiatedShutdown",
    "Server.SpotInstanceTermination", "Server.SpotInstanceShutdown",
)  # fmt: skip
_RETRY_CAPACITY_SECONDS = 60


def state_of(instance: Reply) -> str:
    return quoted(instance.get("State", {}).get("Name", "")).lower()


def _reason(instance: Reply) -> str:
    return quoted(instance.get("StateReason", {}).get("Code", ""))


def purged(name: str) -> Reply:
    return {"InstanceId": name, "State": {"Name": TERMINATED}, "StateReason": {"Code": PURGED}}


def attributes_of(instance: Reply, run: RunId, account: EC2Account) -> ClassAd:
    name = instance["InstanceId"]
    values = {
        "GridJobId": f"ec2 {account.endpoint} {run} {name}",
        "GridJobStatus": state_of(instance),
        "RemoteHost": f"{name}@{account.host}",
        "EC2InstanceName": name,
        "EC2RemoteVirtualMachineName": instance.get("PublicDnsName"),
        "EC2InstanceAddress": instance.get("PublicIpAddress") or instance.get("PrivateIpAddress"),
        "EC2StatusReasonCode": _reason(instance),
        "EC2SpotRequestID": instance.get("SpotInstanceRequestId"),
    }
    return ClassAd({attribute: value or UNDEFINED for attribute, value in values.items()})


def ending_of(instance: Reply) -> Ending:
    """How an instance ended that we did not terminate. It has no exit code, so 0 stands in."""
    reason = _reason(instance)
    if reason in _USUAL_REASONS:
        return Exited()
    if reason == "Server.InsufficientInstanceCapacity":
        return Stopped(f"EC2 had no capacity to start it ({reason})", _RETRY_CAPACITY_SECONDS)
    problem = f"EC2 ended the instance {instance['InstanceId']}: {reason}"
    return RunFailed(problem, *EC2Hold.ABNORMAL_END.value)
