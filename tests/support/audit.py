"""Each way to change a pool, and a pool in memory whose changes are recorded."""

from dataclasses import replace
from pathlib import Path

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.pool import AuditedPool
from scheduler_core.model import AccountSetting, Drain, Hold, JobId, SetAccount
from tests.support.memory_pool import MemoryPool

CHANGES = {
    "act": lambda pool: pool.act(Hold(), [JobId(1, 0)]),
    "act_on_machines": lambda pool: pool.act_on_machines(Drain(), ["node1"]),
    "act_on_accounts": lambda pool: pool.act_on_accounts(
        SetAccount(AccountSetting.USAGE, 1), ["a"]
    ),
    "replace_policy": lambda pool: pool.replace_policy("", replacing=""),
    "reschedule": lambda pool: pool.reschedule(),
    "stop": lambda pool: pool.stop(kill_jobs=True),
    "submit": lambda pool: pool.submit(Path("job.sub")),
}


class EmbeddedInMemory(MemoryPool):
    info = replace(MemoryPool().info, kind="embedded")


def audited(*jobs):
    return AuditedPool(EmbeddedInMemory(jobs), personal_trail())


def recorded():
    return personal_trail().read(100).records
