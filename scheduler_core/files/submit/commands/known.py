"""The keys that condor_submit knows and that need no code of their own, by what becomes of them."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from scheduler_core.files.submit.description import Attributes, Description, SubmitStep, given

#: A method of Description, or a function like one, which takes the spellings of a key.
_Read = Callable[..., Any]


def copied(
    attribute: str, read: _Read, *keys: str, default: str | float | None = None
) -> SubmitStep:
    """A step that makes one attribute of what `read` finds under any of these spellings."""

    def step(job: Description) -> Attributes:
        value = read(job, *keys)
        return given(**{attribute: default if value in (None, "") else value})

    return step


def each_copied(read: _Read, **attributes: str) -> list[SubmitStep]:
    """A step for each key. The name of its attribute is another spelling of the key."""
    return [copied(name, read, key, name.lower()) for key, name in attributes.items()]


STEPS = [
    copied("JobPrio", Description.integer, "priority", "prio", "jobprio", default=0),
    copied("Rank", Description.expr, "rank", "preferences", default=0.0),
    copied("LeaveJobInQueue", Description.expr, "leave_in_queue", "leavejobinqueue", default=False),
    *each_copied(
        Description.expr,
        periodic_hold="PeriodicHold",
        periodic_hold_reason="PeriodicHoldReason",
        periodic_hold_subcode="PeriodicHoldSubCode",
        periodic_release="PeriodicRelease",
        periodic_remove="PeriodicRemove",
        periodic_vacate="PeriodicVacate",
        on_exit_hold="OnExitHold",
        on_exit_hold_reason="OnExitHoldReason",
        on_exit_hold_subcode="OnExitHoldSubCode",
        allowed_job_duration="AllowedJobDuration",
        allowed_execute_duration="AllowedExecuteDuration",
        job_lease_duration="JobLeaseDuration",
        job_max_vacate_time="JobMaxVacateTime",
    ),
    *each_copied(Description.unquoted, batch_name="JobBatchName", batch_id="JobBatchId"),
    *each_copied(
        Description.text,
        description="JobDescription",
        grid_resource="GridResource",
        project_name="ProjectName",
        submit_event_notes="SubmitEventNotes",
        submit_event_user_notes="SubmitEventUserNotes",
    ),
    # Keys that matter only to a job that is handed to HTCondor.
    *each_copied(
        Description.flag,
        stream_input="StreamIn",
        stream_output="StreamOut",
        stream_error="StreamErr",
        transfer_input="TransferIn",
        transfer_output="TransferOut",
        transfer_error="TransferErr",
    ),
    *each_copied(
        Description.unquoted,
        encrypt_input_files="EncryptInputFiles",
        encrypt_output_files="EncryptOutputFiles",
        dont_encrypt_input_files="DontEncryptInputFiles",
        dont_encrypt_output_files="DontEncryptOutputFiles",
    ),
    *each_copied(Description.expr, want_graceful_removal="WantGracefulRemoval"),
]


def _by_key(groups: dict[str, str]) -> dict[str, str]:
    return {key: reason for reason, keys in groups.items() for key in keys.split()}


#: Keys that ask for what happens anyway, or tune machinery that one machine has no need of.
HARMLESS = frozenset(
    """
    allow_arguments_v1 allow_environment_v1 container_is_common copy_to_spool interactive_args
    interactive_executable keep_claim_idle load_profile run_as_owner skip_filechecks
    want_job_networking want_remote_io buffer_block_size buffer_files buffer_size
    """.split()  # noqa: SIM905
)

#: Keys without which the job gives the same results. They get a warning.
WITHOUT_EFFECT = _by_key(
    {
        "sends no mail": "notification notify_user email_attributes",
        "keeps no such record": """
            job_ad_information_attrs job_machine_attrs job_machine_attrs_history_length jobset
            manifest manifest_dir match_list_length starter_debug starter_log
            submit_event_notes_attrs ulog_execute_attrs
        """,
        "measures it": "memory_usage",
        "leaves that to the pool's policy": "max_job_retirement_time next_job_start_delay",
        "uses job_max_vacate_time instead": "kill_sig_timeout",
    }
)

REMOTE_UNIVERSE = ("my.remote_jobuniverse", "remote_universe")

#: Refused keys, with the feature that each needs. A * stands for any text.
REFUSED = _by_key(
    {
        "a container's network services": "container_service_names *_container_port",
        "this kind of grid job": """
            arc_application arc_data_staging arc_resources arc_rte azure_admin_key
            azure_admin_username azure_auth_file azure_image azure_location azure_size
            batch_extra_submit_args batch_project batch_queue batch_runtime cloud_label_*
            deltacloud_* gce_* remote_grid_resource my.remote_gridresource remote_initialdir
        """,
        "virtual machines": """
            vm_checkpoint vm_disk vm_macaddr vm_memory vm_networking vm_networking_type
            vm_no_output_vm vm_type vm_vcpus vm_vnc xen_initrd xen_kernel xen_kernel_params xen_root
        """,
        "the java universe": "jar_files java_vm_args java_vm_arguments java_vm_arguments2",
        "parallel jobs": """
            machine_count node_count nodecount parallel_script_shadow parallel_script_starter
            want_parallel_scheduling
        """,
        "such credentials": """
            aws_region docker_send_credentials use_oauth_services
            delegate_job_gsi_credentials_lifetime gs_access_key_id_file gs_secret_access_key_file
            *_oauth_permissions* *_oauth_resource* *_oauth_options*
            s3_access_key_id_file s3_secret_access_key_file scitokens_file send_credential
            use_scitoken use_scitokens useoauthservices
        """,
        "cuda_version; write gpus_minimum_runtime": "cuda_version",
        "checkpoints at a URL": "checkpoint_destination",
        "changing a job when it is evicted": "on_evict_checks transform_body_*",
        "this kind of file transfer": """
            append_files compress_files fetch_files file_remaps local_files max_transfer_input_mb
            max_transfer_output_mb public_input_files transfer_common_input want_io_proxy
        """,
        "DAGMan": "dagman_job_id dagman_log dag_node_name",
        "tool daemons": """
            suspend_job_at_exec tool_daemon_args tool_daemon_arguments tool_daemon_arguments2
            tool_daemon_cmd tool_daemon_error tool_daemon_input tool_daemon_output
        """,
        "skipping jobs": "noop_job noop_job_exit_code noop_job_exit_signal skip_if_dataflow",
        "this way of setting up a job": """
            core_size coresize encrypt_execute_directory exit_requirements log_xml
            primary_unix_group rendezvousdir stack_size want_ads
        """,
    }
)
_REFUSED_PATTERNS = {key: reason for key, reason in REFUSED.items() if "*" in key}


def missing_feature(key: str) -> str | None:
    """What the embedded scheduler would need in order to honour `key`."""
    fitting = (reason for pattern, reason in _REFUSED_PATTERNS.items() if fnmatchcase(key, pattern))
    return REFUSED.get(key) or next(fitting, None)


def is_unread_key(key: str) -> bool:
    """Whether HTCondor knows the key, though no step makes an attribute of it."""
    return key in HARMLESS or key in WITHOUT_EFFECT or missing_feature(key) is not None
