"""Who may reach which EC2 endpoint, and with whose credentials."""

from scheduler_core.classad import ClassAd
from scheduler_core.files.ec2_endpoint import FROM_INSTANCE, endpoint_in
from scheduler_core.files.pool_toml.model import PoolConfig

#: The grid type, and also the concurrency limit of which each instance holds one unit.
EC2 = "ec2"
DEFAULT_MOST_INSTANCES = 20


def key_files(job: ClassAd) -> tuple[str, str] | None:
    """The job's two key files, or None if it would use the daemon's own credentials."""
    key_id, secret = job.string("EC2AccessKeyId"), job.string("EC2SecretAccessKey")
    return None if FROM_INSTANCE in (key_id, secret) or not (key_id or secret) else (key_id, secret)


def why_denied(job: ClassAd, config: PoolConfig) -> str:
    """Why the job may not launch an instance, or empty. Raises ValueError for a bad URL."""
    endpoint, allowed = endpoint_in(job.string("GridResource")), config.ec2
    if (config.shared or allowed.endpoints) and endpoint not in allowed.endpoints:
        listed = ", ".join(allowed.endpoints) or "none"
        return f"{endpoint} is not among ec2.endpoints in pool.toml, which lists {listed}"
    owner = job.string("Owner")
    if config.shared and not key_files(job) and owner not in allowed.credential_users:
        return (
            f"{owner} is not among ec2.credential_users in pool.toml, so the job needs "
            "ec2_access_key_id and ec2_secret_access_key"
        )
    return ""
