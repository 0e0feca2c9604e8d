"""The same submit files go through our reader and through `condor_submit -dry-run`."""

import os
import re
import subprocess

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.printer import Style, print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit import Submitter, expand_submit
from scheduler_core.files.submit.arguments import job_arguments, job_environment
from tests.support.real_condor import SERIES

pytestmark = pytest.mark.each_release

ENVIRONMENT = {"COLOUR": "sky blue", "LAB_A": "1", "LAB_B": "it's", "EMPTY": ""}
FILES = {
    "run.sh": "#!/bin/sh\n",
    "a.dat": "x" * 3000,
    "b.dat": "y",
    "data/c.tar.gz": "z" * 5000,
    "dir.dat/inside": "",
    "run0/in": "0",
    "run1/in": "1",
    "rows.txt": "a, 1, rest of it\n  b 2 q\nc,,3\r\nd, 4 x , y\n#e 5 r\n",
    "common.inc": "request_cpus = 2\nif defined big\nrequest_memory = 4G\nendif\n",
    "queue.inc": "queue 2\n",
}
# What the scheduler adds when it accepts a job, and what only HTCondor's own transfer needs.
NOT_OURS = re.compile(
    r"owner|qdate|enteredcurrentstatus|(max|min|current)hosts|num.*|exit(status|bysignal)|condor.*"
    r"|(remote|cumulative|committed).*|totalsuspensions|lastsuspensiontime|jobsubmit.*"
    r"|jobnotification|transfer(in|out|err|inputsizemb)|stream(in|out|err)|scheddinterval"
    r"|submitversion"
)
# These get a value from HTCondor when the file gives none.
DEFAULTS = {"jobleaseduration": "2400", "killsig": '"SIGTERM"', "onexithold": "false"}
# HTCondor works these out for a cluster's first job only.
FIRST_JOB_ONLY = ("diskusage", "executablesize", "imagesize")
DEFERRAL_CLAUSE = re.compile(r" && TARGET.HasJobDeferral.*")
# Since 25.12, a job leaves the test of its disk to the slot. Our jobs always make it.
DISK_CLAUSE = re.compile(r'\(versionGE\([^|]*"25.12.0"\) \|\| (\(TARGET.Disk >= RequestDisk\))\)')
# Where HTCondor 25 changed a default, we keep that of 23.
AS_OURS = {
    "_CONDOR_JOB_DEFAULT_REQUESTDISK": "DiskUsage",
    "_CONDOR_JOB_DEFAULT_REQUESTMEMORY": (
        "ifthenelse(MemoryUsage =!= undefined, MemoryUsage, (ImageSize + 1023) / 1024)"
    ),
}

PATH_LETTERS = ("", "p", "d", "dd", "n", "x", "nx", "pn", "pb", "db", "xb", "qa")
ACCEPTED = [
    "",
    "Arguments = a  b\tc\nOUTPUT = o\nError = e\nLOG = run0/l\ninput = a.dat",
    r"arguments = say \"hi\" it's C:\dir",
    "arguments = \"one 'two three' ''  \"\"q\"\" 'it''s' a'b c'd\"",
    'arguments = ""',
    "args = x $(Process) $(ProcId) $(Cluster) $(ClusterId) $(Step) $(Row)\nqueue 3",
    "arguments = a \\\n   b\\\nc",
    "arguments = a \\\n# left out \\\n  b",
    "# a comment \\\narguments = kept",
    "arguments = a # not a comment",
    "environment = A=1;B=two words; C=x=y",
    "environment = \"A=1 B='two words' C='it''s' D=\"\"q\"\" E=\"",
    "getenv = COLOUR, lab_*",
    'getenv = LAB_* !LAB_B\nenvironment = "LAB_A=mine"',
    "getenv = false",
    "a = 1\nA = $(a)2\na = $(A)3\narguments = $(a) $(none) $(none:x) $(a:y) $(none:$(a))",
    "e =\narguments = [$(e:dflt)] $(none:a b) $(none:-x) $(none:) $(ls -l) $(DOLLAR)(a) $ $a",
    "n = b\nb = deep\narguments = $($(n))",
    "arguments = $(late)\nlate = yes",
    "arguments = $ENV(COLOUR) $ENV(NONE) $ENV(NONE:d) [$ENV(EMPTY)]",
    "n = $(Process) * 2 + 1\narguments = $INT(n) $INT(n,%03d) $INT(Process,%x) $INT(7/2)\nqueue 2",
    "r = 1.5 * 3\narguments = $REAL(r) $REAL(r,%.2f) $INT(r) $REAL(2)",
    "s = abcdef\narguments = $SUBSTR(s,1,2) $SUBSTR(s,1,-1) $SUBSTR(s,-2,1) $SUBSTR(s,2)",
    "l = x, y, z\narguments = $CHOICE(Process, l) $CHOICE(1, p, q)\nqueue 3",
    's = strcat("a", "b")\nn = 1 + 2\narguments = $STRING(s) $EVAL(s) $EVAL(n)',
    "arguments = $RANDOM_INTEGER(4,4) $RANDOM_CHOICE(k,k)",
    *(
        f"f = {path}\narguments = "
        + " ".join(f"[$F{x}(f)]" for x in PATH_LETTERS)
        + " $Ff(f) $Fdnx(f) $BASENAME(f) $DIRNAME(f)"
        for path in ("/one/two/three/c.tar.gz", "plain", "data/sub/x.y")
    ),
    "f = a/b.c\n+Name = $Fqn(f)\n+Whole = $Fq(f)",
    "arguments = $(OPSYS) $(IsLinux) $(YEAR) $(MONTH)",
    "x = 1\nif defined x\narguments = a\nelif true\narguments = b\nelse\narguments = c\nendif",
    "if defined x\narguments = a\nelif ! $(x:0)\nif no\npriority = 1\nendif\narguments = b\nendif",
    "if version >= 8.9\narguments = new\nendif\nif version > 99.0.0\npriority = 2\nendif",
    "if $(unset)\narguments = a\nelse\narguments = b\nendif",
    "big = 1\ninclude : common.inc\ninclude ifexist : none.inc",
    "arguments @=end\n one\n two\n@end",
    "request_memory = 2G\nrequest_disk = 1.5 gb\nrequest_cpus = 4",
    "request_memory = 1500K\nrequest_disk = 100\nrequest_cpus = 1",
    "request_memory = 1.5\nrequest_disk = 0",
    "request_memory = 1",
    "request_memory = undefined\nrequest_disk = undefined\nrequest_cpus = undefined",
    "RequestMemory = 1T\nRequestCpus = 2",
    "request_memory = 1024 * (NumJobStarts + 1)\nrequest_cpus = TARGET.Cpus",
    "request_gpus = 1\nrequest_Licence = 2\nrequest_none = 0",
    'request_flavour = "a.*"',
    "request_gpus = 0",
    "+RequestMemory = 99\n+RequestCpus = 3\n+RequestGPUs = 1",
    'requirements = Arch == "aarch64" || TARGET.OpSysAndVer == "Debian12"',
    "requirements = Memory > 1 && Disk > 2 && Cpus > 3 && GPUs > 0\n"
    "request_cpus = 2\nrequest_gpus = 1",
    'requirements = Name == "Arch OpSys" && MY.Disk > 1',
    "requirements = HasFileTransfer",
    'requirements = FileSystemDomain == "x"',
    "requirements = a\nrequirements = $(requirements) && b",
    "+Requirements = Memory > 5",
    'rank = Memory + 1\npriority = -3\nbatch_name = "my run"\ndescription = What it\'s for',
    '+Project = "a\\b \\"c\\""\nMY.Count = $(Process) + 1\n+Nothing =\nmy.L = {1, "a"}\nqueue 2',
    "priority = $(Process)\n+JobPrio = 7\nqueue 2",
    "hold = True\nleave_in_queue = JobStatus == 4",
    "hold = $(Process)\nqueue 1",
    "max_retries = 3",
    "max_retries = 3\nsuccess_exit_code = 2\nretry_until = 7\non_exit_hold = ExitCode == 9",
    "retry_until = ExitCode > 5\non_exit_remove = ExitBySignal",
    "on_exit_remove = false\non_exit_hold = ExitCode != 0\non_exit_hold_subcode = 4\n"
    'on_exit_hold_reason = "bad"',
    'periodic_hold = JobStatus == 2\nperiodic_hold_reason = strcat("a", "b")\n'
    "periodic_hold_subcode = 12345\nperiodic_release = true\nperiodic_remove = NumHolds > 3",
    "allowed_job_duration = 60 * 60\nallowed_execute_duration = 5\njob_lease_duration = 30\n"
    "job_max_vacate_time = 10",
    "kill_sig = 2\nremove_kill_sig = sigusr1\nhold_kill_sig = SIGHUP",
    "concurrency_limits = Zed, db:2 a.b",
    'concurrency_limits_expr = strcat("db", Owner)',
    "accounting_group = physics",
    "accounting_group = physics.hep\naccounting_group_user = carol",
    "deferral_time = time() + 60\ndeferral_window = 30",
    "deferral_time = 2000000000\ndeferral_prep_time = 0",
    "cron_minute = */5\ncron_hour = 1-3\ncron_day_of_week = 1,2\ncron_window = 9\n"
    "cron_prep_time = 20",
    "initialdir = run$(Process)\ninput = in\noutput = out\nlog = log\nqueue 2",
    "should_transfer_files = yes\ntransfer_input_files = a.dat , data/, b.dat\n"
    'transfer_output_files = x, y\ntransfer_output_remaps = "x = data/x; y = z"',
    'should_transfer_files = YES\ntransfer_output_files = ""\nwhen_to_transfer_output = on_exit',
    "should_transfer_files = NO",
    "executable = /not/here\ntransfer_executable = false",
    "image_size = 2M",
    "universe = local",
    "Universe = Scheduler",
    "n = 2\nQueue $(n) + 1",
    "arguments = $(Item) $(ItemIndex) $(Step)\nqueue 2 in (a, b c)",
    "arguments = $(name)\nqueue Name in x y,z",
    "arguments = $(v)\nqueue v in (\n a b\n# skipped\n c\n)",
    "arguments = $(v) $(ItemIndex) $(Row)\nqueue v in [1::2] (a b c d e)",
    "arguments = $(v)\nqueue v in [:-1] (a b c)",
    "arguments = [$(a)] [$(b)] [$(c)]\nqueue a,b c from rows.txt",
    "arguments = [$(Item)]\nqueue from rows.txt",
    "arguments = [$(a)] [$(b)]\nqueue 2 a, b from (\n 1 x y\n 2,z\n)",
    "arguments = $(n)\nqueue n from /usr/bin/seq 3 |",
    "queue arguments from (\n a b\n c\n)",
    "queue request_memory in (1G 2G)",
    "request_gpus = $(g)\nqueue g in (0 1 2)",
    "arguments = $(f) $Fn(f)\nqueue f matching *.dat",
    "arguments = $(f)\nqueue f matching files *.dat a.* data/*",
    "arguments = $(Item)\nqueue matching dirs run* *.dat",
]
REJECTED = [
    "executable =",
    "executable = missing.sh",
    "initialdir = missing",
    "include : missing",
    "universe = vanila",
    'arguments = a "b c"',
    'arguments = "a \'b"',
    'arguments = "a" b',
    "environment = NOVALUE",
    "requirements = Memory >",
    "+Name = two words",
    "request_memory = 2 gigs",
    "request_memory = 2GiB",
    "hold = perhaps",
    "priority = high",
    "kill_sig = SIGNONE",
    "deferral_time = -5",
    "should_transfer_files = maybe",
    "should_transfer_files = NO\ntransfer_input_files = a.dat",
    "concurrency_limits = a-b",
    "if 1 < 2\nendif",
    "endif",
    "just words",
    "error : stop here",
    "queue many",
    "queue -1",
    "queue x in (\na",
    "queue x from missing.txt",
    "arguments = $INT(word)\nword = abc",
]


@pytest.fixture(scope="module")
def folder(shared_condor):
    folder = shared_condor.home() / "dry-run"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run(["chown", "-R", "alice", folder], check=True)
    return folder


def write(folder, body):
    ending = "" if re.search(r"^queue\b", body, re.IGNORECASE | re.MULTILINE) else "queue\n"
    path = folder / "job.sub"
    path.write_text(f"executable = run.sh\n{body}\n{ending}")
    return path


def ours(path, *overrides):
    submitter = Submitter(path.parent, ENVIRONMENT, name="alice")
    return expand_submit(path, overrides, submitter=submitter).ads


def theirs(pool, path, *overrides):
    """None if condor_submit refuses the file. It prints only what differs from a first job."""
    done = subprocess.run(
        [*pool.become("alice"), "condor_submit", "-dry-run", "-", *overrides, path],
        cwd=path.parent,
        env=os.environ | ENVIRONMENT | AS_OURS,
        capture_output=True,
        text=True,
    )
    # After a bad $INT(), 25 prints an error, empties the value and exits with 0.
    if done.returncode or "ERROR" in done.stderr:
        return None
    ads, first = [], {}
    for block in re.split(r"^\.+$", done.stdout, flags=re.MULTILINE):
        pairs = re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE)
        attributes = {name: Expr(old_to_new(text)) for name, text in pairs}
        first = attributes if "ClusterId" in attributes else first
        ads += [ClassAd(first | attributes)] if attributes else []
    return ads


def comparable(ad):
    found = {"arguments": job_arguments(ad), "environment": job_environment(ad)}
    for name, expr in ad.pairs():
        key = name.lower()
        text = DISK_CLAUSE.sub(r"\1", DEFERRAL_CLAUSE.sub("", expr.text))
        text = print_tree(Expr(text).tree, Style.OLD)
        if key in ("requirements", "onexitremove"):
            text = re.sub(r"[()]", "", text.lower()) if key == "onexitremove" else text.lower()
        is_skipped = NOT_OURS.fullmatch(key) or key == "args" or DEFAULTS.get(key) == text
        if not is_skipped and not (key in FIRST_JOB_ONLY and ad.integer("ProcId")):
            found.setdefault(key, text)
    if ad.integer("ClusterId") > 1:
        del found["imagesize"]  # HTCondor keeps the first cluster's.
    return found


@pytest.mark.parametrize("body", ACCEPTED)
def test_the_ads_are_those_of_condor_submit(shared_condor, folder, body):
    path = write(folder, body)
    expected = theirs(shared_condor, path)
    assert expected
    assert list(map(comparable, ours(path))) == list(map(comparable, expected))


@pytest.mark.parametrize(
    ("between", "last"),
    [
        ("arguments = two.$(Process)", "two.2"),
        ("executable = /bin/echo", "2.0"),
        ("executable = run.sh", "1.2"),
    ],
)
def test_several_queue_statements_are_read_as_by_23(shared_condor, folder, between, last):
    path = write(folder, f"arguments = $(Cluster).$(Process)\nqueue 2\n{between}\nqueue")
    assert list(map(job_arguments, ours(path))) == [["1.0"], ["1.1"], [last]]
    expected = theirs(shared_condor, path)
    if SERIES == 23:
        assert list(map(comparable, ours(path))) == list(map(comparable, expected))
    else:
        assert expected is None


@pytest.mark.parametrize("body", REJECTED)
def test_both_refuse(shared_condor, folder, body):
    path = write(folder, body)
    assert theirs(shared_condor, path) is None
    with pytest.raises(FileError):
        ours(path)


def test_values_from_the_command_line_come_before_the_file(shared_condor, folder):
    path = write(folder, "a = file\nb = $(b) more\narguments = $(a) $(b) $(c)")
    overrides = ("a=line", "b=line", "c=line", "priority=4")
    expected = theirs(shared_condor, path, *overrides)
    assert list(map(comparable, ours(path, *overrides))) == list(map(comparable, expected))
