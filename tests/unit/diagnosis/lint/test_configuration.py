"""The mistakes in a configuration that HTCondor takes in silence, or finds only when it starts."""

import pytest

from scheduler_core.diagnosis.lint.files import lint_files
from tests.support import config_mistakes as samples

GROUPS = "GROUP_NAMES = a, b, a.x, a.y\n"
STATIC = GROUPS + "GROUP_QUOTA_a = 10\nGROUP_QUOTA_b = 90\nGROUP_QUOTA_a.x = 6\n"
REQUIRED = "SEC_DEFAULT_AUTHENTICATION = REQUIRED\n"


@pytest.fixture
def lint(tmp_path):
    def run(text, *, is_whole=False):
        path = tmp_path / "config.d/50-site"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return lint_files([path.parent if is_whole else path]).findings

    return run


def brief(findings):
    return [f"{each.rule} {each.severity} {each.line}" for each in findings]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("MAX_JOB_RUNNING", "MAX_JOBS_RUNNING"),
        ("MAX_JOBSRUNNING", "MAX_JOBS_RUNNING"),
        ("negotiator_intreval", "NEGOTIATOR_INTERVAL"),
        ("SCHEDD.MAX_JOBS_RUNING", "MAX_JOBS_RUNNING"),
        ("NUMCPUS", "NUM_CPUS"),
        ("PREMPT", "PREEMPT"),
        ("SCHED_DEBUG", "SCHEDD_DEBUG"),
        ("ALOW_WRITE", "ALLOW_WRITE"),
        ("ALLOW_ADMINSTRATOR", "ALLOW_ADMINISTRATOR"),
        ("SEC_CLIENT_AUTHENTICATION_METHOD", "SEC_CLIENT_AUTHENTICATION_METHODS"),
        ("SLOT_TYPE1", "SLOT_TYPE_1"),
        ("NUM_SLOT_TYPE_12", "NUM_SLOTS_TYPE_12"),
        ("STARTD_CRON_disk_PEROID", "STARTD_CRON_DISK_PERIOD"),
        ("GRUOP_QUOTA_a.b", "GROUP_QUOTA_A.B"),
        ("SUBMIT_REQUIREMENTS_Big", "SUBMIT_REQUIREMENT_BIG"),
        ("SUBMIT_REQUIREMENT_NAME", "SUBMIT_REQUIREMENT_NAMES"),
        ("SHEDD.MAX_JOBS_RUNNING", "SCHEDD.MAX_JOBS_RUNNING"),
        ("Start.UPDATE_INTERVAL", "STARTD.UPDATE_INTERVAL"),
    ],
)
def test_a_misspelt_name(lint, typed, meant):
    (finding,) = lint(f"{typed} = 1")
    assert (finding.rule, finding.fix.summary) == ("misspelt-setting", f"Write {meant}")


# The text, and the one finding's rule, severity, line and some of its words.
MISTAKES = [
    ("MATLAB_LIMIT = ten\nIDL_LIMIT = 2 * 5", "bad-value warning 1", "concurrency limit"),
    ("QUEUE_ALL_USERS_TRUSTED = True", "open-access warning 1", "anybody's jobs"),
    ("STARTD_ATTR = $(STARTD_ATTR) Up", "misspelt-setting warning 1", "STARTD_ATTRS"),
    ("DAEMON_LIST = MASTER, SHEDD\nuse ROLE : Execute", "unknown-daemon error 1", "SCHEDD"),
    ("More = negotator\nDAEMON_LIST = MASTER $(More)", "unknown-daemon error 1", "NEGOTIATOR"),
    ("DAEMON_LIST = MASTER SHEDD $(Others)", "unknown-daemon error 1", "SCHEDD"),
    ("DAEMON_LIST = MASTER SUBMIT", "unknown-daemon info 1", "no program"),
    ("ALLOW_WRITE = a.org # was *", "trailing-comment warning 1", "was *"),
    ("Max = 5\nMAX_JOBS_RUNING = $(Max)", "misspelt-setting warning 2", "MAX_JOBS_RUNNING"),
    ("DAEMON_LIST = MASTER START", "unknown-daemon error 1", "STARTD"),
    ("DAEMON_LIST = MASTER VIEWER\nVIEWER = $(COLLECTOR)\nVEIWER.COLLECTOR_NAME = a", "misspelt-setting warning 3", "VIEWER."),
    ("NUM_CPUS = DETECTED_CPUS", "bad-value error 1", "stops"),
    ("MAX_JOBS_RUNNING = true", "bad-value warning 1", "takes it for 1"),
    ("USE_SHARED_PORT = 9618", "bad-value warning 1", "takes it for true"),
    ("CLAIM_WORKLIFE = 20 min", "bad-value error 1", "ignores or misreads"),
    ("SEC_WRITE_ENCRYPTION = mandatory", "bad-value error 1", "REQUIRED"),
    ("SLOT_TYPE_1_PARTITIONABLE = yes", "bad-value error 1", "true or false"),
    ("GROUP_NAMES = a\nGROUP_QUOTA_a = -1", "bad-value error 2", "0 or more"),
    ("GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 30", "bad-value error 2", "from 0 to 1"),
    ("GROUP_NAMES = a a.start\nGROUP_QUOTA_a = 5\nGROUP_QUOTA_a.start = 30%", "bad-value error 3", "a number"),
    ("GROUP_NAMES = a b\nGROUP_QUOTA_DYNAMIC_a = 0.7\nGROUP_QUOTA_DYNAMIC_B = 1.0/2", "quotas-exceed warning 3", "add up to 1.2"),
    (STATIC + "GROUP_QUOTA_a.y = 6", "quotas-exceed warning 5", "add up to 12, but a has 10"),
    (STATIC + "GROUP_QUOTA_a.y = 4\nGROUP_PRIO_FACTOR_c = 9", "no-effect warning 6", "GROUP_NAMES does not"),
    (STATIC + "GROUP_QUOTA_a.y = 6\nNEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = false", "quotas-exceed warning 5", "scales them down"),
    (STATIC, "undefined-name warning 1", "GROUP_QUOTA_a.y"),
    ("GROUP_NAMES = physics\nGROUP_QUOTA_phyiscs = 1", "no-effect warning 2", "but lists physics"),
    ("GROUP_NAMES = a.x\nGROUP_QUOTA_a.x = 1", "no-effect warning 1", "its parent a"),
    ("JOB_TRANSFORM_NAMES = A\nJOB_TRANSFORM_A = SET A 1\nJOB_TRANSFORM_B = SET B 1", "no-effect warning 3", "files that were read"),
    ("JOB_TRANSFORM_NAMES = Gone\nJOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) A\nJOB_TRANSFORM_A = SET A 1", "undefined-name warning 1", "JOB_TRANSFORM_Gone"),
    ('SUBMIT_REQUIREMENT_NAMES = A\nSUBMIT_REQUIREMENT_A_REASON = "No"', "undefined-name warning 1", "ignored"),
    ("NUM_SLOTS = 1\nSLOT_TYPE_1 = 100%", "no-effect warning 2", "NUM_SLOTS_TYPE_1"),
    ("NUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = cpus=50%", "slots-exceed error 2", "150% of the machine's cpus"),
    (samples.TWO_TYPES.format(1, "100%", "cpus=1"), "slots-exceed error 4", "more besides"),
    ("NUM_CPUS = 2 * 4\nNUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = cpus=4", "slots-exceed error 3", "12 cores"),
    ("Hosts = a, *\nALLOW_WRITE = $(Hosts)", "open-access warning 1", "anybody"),
    ("use SECURITY : HOST_BASED\nFLOCK_FROM = *", "open-access warning 2", "ALLOW_WRITE_"),
    (REQUIRED + "ALLOW_ADMINISTRATOR = *@*", "open-access warning 2", "every user who can authenticate"),
    ("use SECURITY : recommended(condor, *)", "open-access warning 1", "ADMINISTRATOR"),
    ("LEGACY_ALLOW_SEMANTICS = true\nALLOW_WRITE = *\n" + REQUIRED, "open-access warning 2", "DAEMON rights"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "expected", "words"), MISTAKES)
def test_a_mistake_gets_one_finding_at_its_line(lint, text, expected, words):
    findings = lint(text)
    assert brief(findings) == [expected]
    assert words in findings[0].headline + findings[0].fix.summary


@pytest.mark.parametrize(
    ("text", "in_folder"),
    [
        ("GROUP_QUOTA_a = 1\nGROUP_ACCEPT_SURPLUS_a = true", "no-effect warning 1"),
        ("GROUP_NAMES = a", "undefined-name warning 1"),
        ("GROUP_NAMES = $(GROUP_NAMES) a.x\nGROUP_QUOTA_a.x = 1", "no-effect warning 1"),
        ("SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) A", "undefined-name warning 1"),
        ("DAEMON_LIST = $(DAEMON_LIST) SCHEDD2", "unknown-daemon error 1"),
    ],
)
def test_what_another_file_may_have_is_a_remark_unless_the_folder_is_read(lint, text, in_folder):
    assert [each.severity for each in lint(text)] == ["info"]
    assert brief(lint(text, is_whole=True)) == [in_folder]
    assert {each.severity for each in lint(text + "\ninclude : gone", is_whole=True)} == {"info"}


def test_quotas_are_added_up_in_a_file_that_does_not_list_the_groups(lint):
    findings = lint("GROUP_QUOTA_DYNAMIC_a = 0.6\nGROUP_QUOTA_DYNAMIC_b = 0.6")
    assert brief(findings) == ["no-effect info 1", "quotas-exceed warning 2"]


SOUND = [
    "NumCpus = 1\nNUM_GPUS = 2\nMINUTES = 60\nVO_TYPE = a\nHAS_LOG = true\nMEMORY2 = 1\nCONDOR_HOST1 = a\nMATLAB_LIMIT = 4",
    "MAX_JOB_RUNNING = 5\nMAX_JOBS_RUNNING = $(MAX_JOB_RUNNING)",
    "Premt = true\nSTARTD_ATTRS = Premt",
    "USE_SHARED_PORTS = true\nif defined USE_SHARED_PORTS\nUSE_SHARED_PORT = true\nendif",
    "SCHEDDB = $(SCHEDD)\nSCHEDDB_ARGS = -local-name schedd_x\nSCHEDDB_LOG = /a\nDAEMON_LIST = MASTER SCHEDDB\nSCHEDD_X.SPOOL = /b\nSCHEDDB.SPOOL = /c",
    "use FEATURE : ChildCollector(1)\nDAEMON_LIST = MASTER, COLLECTOR, COLLECTOR1\nCOLLECTOR2.COLLECTOR_NAME = a",
    "shedd.big_LIMIT = 4\nCONCURRENCY_LIMIT_DEFAULT_a.start = 2\nTOOL.SEC_CLIENT_AUTHENTICATION = never",
    "MAX_TRANSFER_INPUT_MB = RequestDisk / 1024\nCLAIM_WORKLIFE = ifThenElse(Cpus > 1, 0, 600)\nDAGMAN_USE_STRICT = false",
    STATIC + "GROUP_QUOTA_a.y = 6\nNEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION = true",
    GROUPS + "".join(f"GROUP_QUOTA_DYNAMIC_{n} = 0.5\n" for n in ("a", "b", "a.x", "a.y")),
    GROUPS + "GROUP_ACCEPT_SURPLUS = true\nGROUP_QUOTA_ROUND_ROBIN_RATE = 100",
    "GROUP_QUOTA_UNIT = 5\nGROUP_NAMES = a\nGROUP_QUOTA_a = 2 * $(GROUP_QUOTA_UNIT)",
    "JOB_TRANSFORM_NAMES = $(Others) A\nJOB_TRANSFORM_B = SET B 1",
    "JOB_TRANSFORM_NAMES = Off\nJOB_TRANSFORM_Off =",
    'use FEATURE : AssignAccountingGroup(map)\nSUBMIT_REQUIREMENT_AssignAccountingGroup_REASON = "Ask"',
    "SUBMIT_REQUIREMENT_NAMES = Has_Reason\nSUBMIT_REQUIREMENT_Has_Reason = true",
    "NUM_SLOTS_TYPE_1 = 64\nSLOT_TYPE_1 = cpus=1, memory=4GB",
    "NUM_CPUS = 2 * $(DETECTED_CPUS)\nNUM_SLOTS_TYPE_1 = 64\nSLOT_TYPE_1 = cpus=1",
    "NUM_CPUS = 4\nNUM_SLOTS_TYPE_1 = $(DETECTED_CORES)\nSLOT_TYPE_1 = cpus=1",
    "NUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = 1/3",
    "NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = 100%\nNUM_SLOTS_TYPE_2 = 0\nSLOT_TYPE_2 = 50%",
    "ALLOW_READ = *\nALLOW_CLIENT = *\nALLOW_WRITE = *.$(Domain)\nALLOW_ADMINISTRATOR = root@*",
    "ALLOW_WRITE = *\nALLOW_WRITE = *.example.org",
    REQUIRED + "SEC_DAEMON_AUTHENTICATION_METHODS = PASSWORD\nALLOW_DAEMON = *",
    "use SECURITY : get_htcondor_idtokens\nSEC_READ_AUTHENTICATION_METHODS = FS, ANONYMOUS",
]  # fmt: skip


@pytest.mark.parametrize("text", SOUND)
def test_a_sound_configuration_gives_nothing(lint, text):
    assert lint(text) == lint(text, is_whole=True) == []


@pytest.mark.parametrize(
    ("text", "is_sound"),
    [
        *((samples.MACHINE + text, fits) for text, fits in samples.SLOTS),
        *((text, not is_open) for text, is_open in samples.ACCESS),
        *samples.MASTER,
    ],
)
def test_the_samples_that_real_daemons_judge(lint, text, is_sound):
    assert len(lint(text, is_whole=True)) == (0 if is_sound else 1)
