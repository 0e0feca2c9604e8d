import pytest

from scheduler_core.diagnosis.lint import lint_file
from scheduler_core.files.macros.lines import FileError

HUNG = "JobStatus == 2 && time() - JobCurrentStartDate > 600 && RemoteUserCpu < 5"


@pytest.fixture
def lint(tmp_path):
    def run(kind, lines):
        path = tmp_path / kind
        # A submit file's own lines begin at 2.
        path.write_text(f"executable = run.sh\n{lines}\nqueue\n" if kind == "submit" else lines)
        findings = lint_file(path)
        assert all(each.file == str(path) and each.fix.summary for each in findings)
        return findings

    return run


# The kind of file, its text, and the one finding's rule, severity, line and some of its words.
MISTAKES = [
    ("submit", "requirements = Memory = 1", "refused error 2", "write == to compare"),
    ("submit", "request_memroy = 1024", "submit-key warning 2", "request_memory"),
    ("submit", 'bad = Rack != "a" || Rack != "b"\nrequirements = ($(bad))', "always-true error 2", "Rack"),
    ("submit", "requirements = A || B\nrequirements = $(requirements) && C", "precedence warning 3", "($(requirements)) && C"),
    ("submit", "+Project = physics", "unquoted-string warning 2", '"physics"'),
    ("submit", '+Least = "7.5"\nrequirements = CUDACapability > Least', "quoted-value error 3", "Least = 7.5"),
    ("submit", "request_memory = 2147483648", "units warning 2", "2 GB"),
    ("submit", "request_memory = 4", "units warning 2", "4 GB"),
    ("submit", "request_disk = 500", "units warning 2", "500 MB"),
    ("submit", f"periodic_hold = {HUNG}\nperiodic_hold_subcode = 7\nperiodic_release = PeriodicHoldReasonSubcode == 7", "misspelt-attribute error 4", "HoldReasonSubCode"),
    ("submit", f"periodic_hold = {HUNG}\nperiodic_hold_subcode = 7\nperiodic_release = PeriodicHoldSubCode == 7 && NumHolds < 5", "release-tests-setting warning 4", "HoldReasonSubCode"),
    ("submit", f"periodic_hold = {HUNG}\nperiodic_hold_subcode = 7\nperiodic_release = HoldReasonSubCode == 7", "hold-release-loop warning 4", "NumHolds"),
    ("submit", "on_exit_hold = ExitCode != 0\nperiodic_release = time() - EnteredCurrentStatus > 600", "hold-release-loop warning 3", "for ever"),
    ("submit", f"periodic_hold = {HUNG.replace('600', '2 * 60')}", "early-cpu-test warning 2", "120 s"),
    ("submit", "periodic_hold = time() - JobCurrentStartDate > 3600", "unguarded-timer warning 2", "JobStatus == 2"),
    ("submit", "job_lease_duration = 7200", "slow-recovery warning 2", "127 minutes"),
    ("submit", "cron_minute = 5-59/15", "cron-difference warning 2", "5,20,35,50"),
    ("submit", "cron_minute = 0\ncron_day_of_week = MON", "cron-difference warning 3", "= 1"),
    ("submit", "deferral_time = 3600", "units warning 2", "QDate + 3600"),
    ("submit", "cron_minute = 75", "cron-invalid error 2", "between 0 and 59"),
    ("submit", "cron_month = 2\ncron_day_of_month = 30", "cron-impossible error 3", "hangs"),
    ("submit", "universe = grid\ngrid_resource = batch slurm\ncron_hour = 2", "cron-on-grid warning 4", "ignores"),
    ("config", 'START = TARGET.Owner =?= "x"', "start-false-without-job info 1", "will not stick"),
    ("config", 'START = Owner =?= "x"\nIS_OWNER = (START =?= False)', "start-false-without-job warning 1", 'Owner == "x"'),
    ("config", 'START = Owner =?= "x"\nIS_OWNER = ($(START)) =?= False', "start-false-without-job warning 1", "parked"),
    ("config", 'use POLICY : Desktop\nSTART = $(START) && (TARGET.Owner =?= "x")', "start-false-without-job warning 2", "parked"),
    ("config", 'STARTD.START = stringListMember(Owner, "a,b")\nIS_OWNER = START =?= False', "start-false-without-job warning 1", "=?= undefined ||"),
    ("config", "START = Memroy > 1\nSTART = $(START) && Cpus > 0", "misspelt-attribute warning 1", "Memory"),
    ("config", "START = A || B\nSTART = $(START) && C", "precedence warning 2", "($(START)) && C"),
    ("config", "START = START && Cpus > 0", "circular error 1", "$(START)"),
    ("config", "START = True # for now", "syntax error 1", "line of its own"),
    ("config", "\nPREEMPT @=end\n  Cpus > 0 &&\n  JobStart == undefined\n@end", "compares-undefined error 2", "=?="),
    ("config", "if true\nKILL = Cpus > 0 && \\\n  1 < Disk < 2\nendif", "chained-comparison error 2", "Disk < 2"),
    ("config", "Limit = 3600\nPREEMPT = $(ActivityTimer) > Limit", "bare-macro warning 2", "$(Limit)"),
    ("config", "PREEMPT = $(ActivtyTimer) > 60", "undefined-macro error 1", "$(ActivityTimer)"),
    ("config", "Site = west\nSTARTD_ATTRS = $(STARTD_ATTRS) Site", "unquoted-string warning 1", '"west"'),
    ("config", "SYSTEM_PERIODIC_HOLD = ResidentSetSize > RequestMemory", "units warning 1", "KB"),
    ("config", f"SYSTEM_PERIODIC_HOLD_NAMES = a\nSYSTEM_PERIODIC_HOLD_a = {HUNG}\nSYSTEM_PERIODIC_RELEASE = HoldReasonCode == 26", "hold-release-loop warning 3", "HOLD_a"),
    ("config", f"STARTER_UPDATE_INTERVAL = 900\nSYSTEM_PERIODIC_REMOVE = {HUNG}", "early-cpu-test warning 2", "900 s"),
    ("config", "JOB_DEFAULT_LEASE_DURATION = 2 * $(HOUR)", "slow-recovery warning 1", "TCP_KEEPALIVE_INTERVAL = 60"),
    ("config", "\nALIVE_INTERVAL = 30", "slow-recovery info 2", "47 minutes"),
    ("config", "START = RequestGPUs ?: 0 > 0", "version-difference warning 1", "24.12"),
    ("config", "CONDOR_HOST = cm  # the new one", "trailing-comment warning 1", "the new one"),
    ("submit", 'output = o # here\narguments = "a # b"', "trailing-comment warning 2", "here"),
    ("config", "A = 1\nthis is no setting", "syntax error 2", "NAME = VALUE"),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "text", "expected", "words"), MISTAKES)
def test_a_mistake_gets_one_finding_at_its_line(lint, kind, text, expected, words):
    findings = lint(kind, text)
    assert [f"{each.rule} {each.severity} {each.line}" for each in findings] == [expected]
    assert words in findings[0].headline + findings[0].fix.summary
    assert findings[0].headline[-1] in ".?"


ORDINARY = [
    ("submit", "request_memory = 2048\nrequest_disk = 2GB\nrequest_cpus = 4\nrequest_gpus = 1\noutput = o.$(Process)"),
    ("submit", '+ProjectName = "physics"\n+WantGPULab = true\n+Need = RequestMemory\nrank = KFlops\nmax_retries = 3'),
    ("submit", f"periodic_hold = {HUNG}\nperiodic_hold_subcode = 7\nperiodic_release = HoldReasonSubCode == 7 && NumJobStarts < 3"),
    ("submit", f"periodic_hold = {HUNG}\nperiodic_release = HoldReasonCode == 13"),
    ("submit", "on_exit_hold = ExitCode != 0\nperiodic_release = true\nperiodic_remove = NumJobStarts > 5"),
    ("submit", "periodic_hold = MemoryUsage > RequestMemory\nperiodic_release = HoldReasonCode == 3\nrequest_memory = ifThenElse(isUndefined(MemoryUsage), 1024, MemoryUsage * 2)"),
    ("submit", "periodic_remove = MemoryUsage > 2 * RequestMemory\njob_lease_duration = 1200"),
    ("submit", "cron_minute = */15\ncron_hour = 8-17\ncron_day_of_week = 1-5\non_exit_remove = false"),
    ("submit", "request_memory = $(mem)\nqueue mem from sizes.txt"),
    ("config", ""),
    ("config", "use ROLE : Execute\nCONDOR_HOST = cm\nSLOT_TYPE_1 = cpus=100%\nSTART = TRUE\nRANK =\nJOB_DEFAULT_REQUESTMEMORY = 2GB"),
    *[("config", f"use POLICY : {name}") for name in ("Desktop", "UWCS_Desktop", "Always_Run_Jobs", "Hold_If_Memory_Exceeded, Hold_If_Cpus_Exceeded, Hold_If_Disk_Exceeded", "Hold_If_Runtime_Exceeds", "Limit_Job_Runtimes(3600)")],
    ("config", 'Site = "west"\nUp = true\nSTARTD_ATTRS = Site, Up\nSTART = Up && TARGET.WantSite =?= true && Owner == "x"'),
    ("config", "PREEMPT = $(ActivityTimer) > 2 * $(HOUR) && Activity == \"Busy\"\nSUSPEND = $(KeyboardBusy) || $(CpuBusy)"),
    ("config", "JOB_DEFAULT_LEASE_DURATION = 300\nTCP_KEEPALIVE_INTERVAL = 60\nNEGOTIATOR_INTERVAL = 300"),
    ("config", "SUBMIT_REQUIREMENT_NAMES = Mem\nSUBMIT_REQUIREMENT_Mem = TARGET.RequestMemory < 9000\nSUBMIT_REQUIREMENT_Mem_REASON = \"Too much\""),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "text"), ORDINARY)
def test_ordinary_files_give_nothing(lint, kind, text):
    assert lint(kind, text) == []


def test_one_line_behind_several_queue_statements_is_reported_once(lint):
    assert len(lint("submit", "requirements = Memroy > 1\nqueue\narguments = 2\nqueue")) == 1


def test_a_finding_in_an_included_file_names_that_file(tmp_path):
    (tmp_path / "main").write_text("include : policy\n")
    (tmp_path / "policy").write_text("\nSTART = Memroy > 1\n")
    assert [(f.file, f.line) for f in lint_file(tmp_path / "main")] == [
        (str(tmp_path / "policy"), 2)
    ]


def test_no_command_is_run(lint, tmp_path):
    (finding,) = lint("config", f"include command : touch {tmp_path / 'ran'}")
    assert (finding.rule, finding.severity) == ("not-read", "info")
    assert not (tmp_path / "ran").exists()


def test_a_missing_file_is_an_error_not_a_finding(tmp_path):
    with pytest.raises(FileError, match="cannot read"):
        lint_file(tmp_path / "none")


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("include command : /bin/true", "not-read"),
        ("use template : Other", "not-read"),
        ("queue\n" * 1001, "not-read"),
        ("warning : the tests were not run", "submit-key"),
    ],
    ids=["command", "template", "too many queue statements", "the author's own warning"],
)
def test_only_what_the_reader_skipped_is_called_not_read(tmp_path, line, rule):
    path = tmp_path / "job.sub"
    path.write_text(f"executable = /bin/true\n{line}\nqueue\n")
    assert [finding.rule for finding in lint_file(path)] == [rule]
