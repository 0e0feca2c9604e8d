"""Whether the embedded pool's jobs are kept within their memory."""

from collections.abc import Iterator

from scheduler_core.diagnosis.analysis.pool_analysis import PoolAnalysis
from scheduler_core.diagnosis.findings import Finding, Fix, Rule, Severity

NO_CGROUPS = Rule("no-cgroups", Severity.INFO, "The embedded pool's jobs are not kept in cgroups.")


def missing_cgroups(analysis: PoolAnalysis) -> Iterator[Finding]:
    if reason := analysis.snapshot.settings.get("CGROUP_OFFLINE_REASON"):
        yield Finding(
            NO_CGROUPS,
            f"Jobs have no cgroups, so one can take all memory for a moment: {reason}.",
            fix=Fix("Run the daemon from its systemd units, on a host with cgroup v2."),
        )
