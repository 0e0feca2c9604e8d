"""The preview of a shell beside a running job."""

from condor_tui.previews.preview import Preview, consequences
from scheduler_core.model import JobId, JobRef
from scheduler_core.model.actions import SshToJob
from scheduler_core.operations.lookup import one_job
from scheduler_core.pools import BadRequest, Pool


def preview_ssh_to_job(pool: Pool, job_id: JobId) -> Preview:
    job, action = one_job(JobRef(*job_id), pool.jobs([job_id], whole=False)), SshToJob()
    if not job.status.is_on_a_slot:
        raise BadRequest(f"job {job_id} is {job.status.label}, not running")
    slot = job.ad.string("RemoteHost") or "its schedd's machine"
    return Preview(
        question=action.question(f"job {job_id}"),
        lines=[f"It is {job.owner}'s, and runs on {slot}.", *consequences(action)],
        act=lambda _: pool.perform(action, [job_id]),
    )
