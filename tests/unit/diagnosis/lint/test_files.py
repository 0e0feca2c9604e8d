import pytest

from scheduler_core.diagnosis.lint.files import lint_files

HUNG = "JobStatus == 2 && time() - JobCurrentStartDate > 600 && RemoteUserCpu < 5"


def lint_file(path):
    findings, unreadable = lint_files([path])
    assert unreadable == []
    return findings


@pytest.fixture
def lint(tmp_path):
    def run(kind, lines):
        path = tmp_path / kind
        # A submit file's own lines begin at 2.
        ending = "" if "\nqueue" in lines else "queue\n"
        path.write_text(f"executable = run.sh\n{lines}\n{ending}" if kind == "submit" else lines)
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
    ("config", "START = Cpus > 0\n  && Memory > 0", "syntax error 2", "line before"),
    ("config", "use ROLE : Excute", "syntax error 1", "EXECUTE"),
    ("config", "DAEMON_LIST = MASTER, STARTD)", "stray-character warning 1", "closes nothing"),
    ("config", 'ALLOW_WRITE = *.example.org"', "stray-character warning 1", "no partner"),
    ("config", 'Hosts = a.org, b.org"\nALLOW_WRITE = $(Hosts)', "stray-character warning 1", "In Hosts"),
    ("config", 'CONDOR_HOST = "cm.example.org"', "stray-character warning 1", "quotes are part"),
    ("config", "UID_DOMAIN = example.org;", "stray-character warning 1", "semicolon"),
    ("config", "Night = (ClockMin < 420\nSTART = $(Night) && Cpus > 0", "syntax error 1", "never closed"),
    ("config", "Night = ClockMin < 420\nSTART = $( Night )", "bad-macro error 2", "space"),
    ("config", "COLLECTOR_HOST = ${CONDOR_HOST}:9618", "bad-macro error 1", "$(CONDOR_HOST)"),
    ("config", "COLLECTOR_HOST = $(CONDOR_HOST", "bad-macro error 1", "no closing"),
    ("config", "ALLOW_WRITE = $(CONDOR_HSOT)", "undefined-macro error 1", "$(CONDOR_HOST)"),
    ("config", "START = ($(SiteOk)) && Cpus > 0", "undefined-macro info 1", "$(SiteOk)"),
    ("config", "START = $(UID_DOMAIN_OK:true) && $(IsStartd) && Memroy > 0", "misspelt-attribute warning 1", "Memory"),
    ("config", "SYSTEM_PERIODIC_HOLD = $(JobStatus != 3)", "syntax error 1", "nothing but its name"),
    ("config", "SLOT_TYPE_1 = cpus = 1", "bad-slot-type error 1", "at its spaces"),
    ("config", "SLOT_TYPE_1 = cpus=8-2, auto", "bad-slot-type error 1", "cpus=8-2"),
    ("config", "SLOT_TYPE_1 @=t\ncpus=1, ram=9\ndisk=1/4\n@t", "bad-slot-type error 1", "line ends"),
    ("config", "MEMORY = 64GB", "bad-value error 1", "a number"),
    ("config", "USE_SHARED_PORT = yes", "bad-value error 1", "true or false"),
    ("config", "DEAMON_LIST = MASTER", "misspelt-setting warning 1", "DAEMON_LIST"),
    ("config", "Up = true\nSTARTD_ATTR = Up", "misspelt-setting warning 2", "STARTD_ATTRS"),
    ("config", "Release = 5.0.0\nSCHEDD_ATTRS = Release", "syntax error 1", "Release"),
    ("config", "JOB_TRANSFORM_NAMES = Limits\nJOB_TRANSFORM_Limit = SET A 1", "no-effect warning 2", "lists Limits"),
    ("config", "SUBMIT_REQUIREMENT_Big = RequestCpus < 9", "no-effect info 1", "SUBMIT_REQUIREMENT_NAMES"),
    ("config", "JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = [ set_B = 1; ]", "no-effect warning 2", "ClassAd form"),
    ("config", "JOB_ROUTER_ROUTE_A @=rt\n# note\nUNIVERSE vanilla\nSET B (1\n@rt", "syntax error 4", "SET B"),
    ("transform", "SET Requirements Requirements && HasScratch", "circular error 1", "$(MY.Requirements)"),
    ("transform", "Minutes = 5\nSET Limit 60 * Minutes", "bare-macro warning 2", "$(Minutes)"),
    ("transform", "Minutes = 5\nSET Limit 60 * $(Mintues)", "undefined-macro error 2", "$(Minutes)"),
    ("transform", 'REQUIREMENTS Owner = "a"\nSET A 1', "syntax error 1", "=="),
    ("transform", "SET A 1\nSET B ($(MY.B) + 1", "syntax error 2", "never closed"),
    ("submit", 'output = "job.out"', "stray-character warning 2", "quotes are part"),
    ("submit", "error = e.$(Process))", "stray-character warning 2", "closes nothing"),
    ("submit", 'transfer_input_files = "a.dat", "b.dat"', "stray-character warning 2", "quotes are part"),
    ("submit", "transfer_input_files = a.dat b.dat", "stray-character warning 2", "commas"),
    ("submit", 'accounting_group = "physics"', "stray-character warning 2", "quotes are part"),
    ("submit", "arguments = $(Process))", "stray-character warning 2", "closes nothing"),
    ("submit", "requirements = (Machine == $(host)", "refused error 2", "not an expression"),
    ("config", "Ok = Cpus > 0 Disk > 0\nSTART = ($(Ok))", "syntax error 1", "Ok does not parse"),
    ("config", 'Path = /a/b\nOk = Cpus >\nSTART = ($(Ok)) && Dir == "$(Path)"', "syntax error 2", "Ok does not"),
    ("submit", "error : not ready", "syntax error 2", "not ready"),
    ("config", 'STARTER_JOB_ENVIRONMENT = "A=1 B=2', "stray-character warning 1", "no partner"),
    ("submit", "arguments = ${Process}", "bad-macro error 2", "$(Process)"),
    ("submit", "output = o.$(Proccess)", "undefined-macro error 2", "$(Process)"),
    ("submit", "should_transfer_files = maybe\nwhen_to_transfer_output = ON_EXIT", "refused error 2", "maybe"),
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
    ("config", "Open = (Cpus > 0\nSTART = $(Open))\nSTARTER_JOB_ENVIRONMENT = \"A=$HOSTNAME B=:)\"\nCOLLECTOR_NAME = Ann's pool :)"),
    ("config", "NUM_CPUS = $(DETECTED_CPUS) - 1\nMAX_JOBS_RUNNING = MIN({$(DETECTED_MEMORY), 10000})\nMAX_SCHEDD_LOG = 10 Mb"),
    ("config", "PREEMPT = $(ActivityTimer) > $(MAX_JOBS_PER_OWNER) && $(OPSYSMAJORVER) > 8\nEVENTD_LOG = $(LOG)/x"),
    ("config", "SLOT_TYPE_1 = cpus=1 ram=2GB auto\nSLOT_TYPE_2 = c = 1, mem = 2 GB, 1/4"),
    ("config", 'SLOT_TYPE_1 = cpus=1, GPUs = 1 : DeviceName == "A100"'),
    ("config", "use FEATURE : GPUs\nuse feature:PartitionableSlot(1, cpus=50%)\nuse SECURITY : recommended_v9_0"),
    ("transform", "SET JobMemory 1\nSET RequestMemory JobMemory\nEVALSET A A + 1\nSET B \"$$(C:0)\"\nCOPY /^(A.*)$/ Old\\1"),
    ("submit", "dest = osdf://x\noutput_destination = $(dest)\nbox_oauth_permissions_a = read\nweb_container_port = 80"),
    ("submit", "requirements = Machine == $(host) && VMType == \"a\"\n+Seed = $INT(seed)\nrequest_cpus = $ENV(CPUS)"),
    ("submit", 'transfer_input_files = "a.dat, b.dat"\nfile = a\ninput = $(file)\narguments = "-c \'echo $file ${HOME} :)\'"'),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "text"), ORDINARY)
def test_ordinary_files_give_nothing(lint, kind, text):
    assert lint(kind, text) == []


def test_one_line_behind_several_queue_statements_is_reported_once(lint):
    findings = lint("submit", "requirements = Memroy > 1\nqueue\narguments = 2\nqueue")
    assert [(each.rule, each.line) for each in findings] == [
        ("misspelt-attribute", 2),
        ("refused", 5),
    ]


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
    findings, (error,) = lint_files([tmp_path / "none"])
    assert findings == [] and "cannot read" in error.problem


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("include command : /bin/true", "not-read"),
        ("use template : Other", "not-read"),
        ("if !defined NAME\nerror : give NAME\nendif", "not-read"),
        ("warning : the tests were not run", "submit-key"),
    ],
    ids=["command", "template", "the author's own guard", "the author's own warning"],
)
def test_only_what_the_reader_skipped_is_called_not_read(tmp_path, line, rule):
    path = tmp_path / "job.sub"
    path.write_text(f"executable = /bin/true\n{line}\nqueue\n")
    assert [finding.rule for finding in lint_file(path)] == [rule]


def test_only_so_many_queue_statements_are_read(lint):
    assert [each.rule for each in lint("submit", "\nqueue" * 1001)] == ["refused", "not-read"]
