"""The same submit files go through our reader and through `condor_submit -dry-run`."""

import os
import re
import subprocess

import pytest

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.syntax.printer import Style, print_tree
from scheduler_core.classad.syntax.strings import old_to_new
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.submit.arguments import job_arguments, job_environment
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from tests.support.real_condor import SERIES
from tests.support.submit_files import ACCEPTED, ACCEPTED_BY_25, REJECTED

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
    "table.csv": "Colour, size\nred,1\nsky blue , 2,3\n",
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
# Our slots have no version. At a hand-off, condor_submit adds the clause.
VERSION_CLAUSE = re.compile(r" && versioncmp\(.*>= 0")
# Where HTCondor 25 changed a default, we keep that of 23.
AS_OURS = {
    "_CONDOR_JOB_DEFAULT_REQUESTDISK": "DiskUsage",
    "_CONDOR_JOB_DEFAULT_REQUESTMEMORY": (
        "ifthenelse(MemoryUsage =!= undefined, MemoryUsage, (ImageSize + 1023) / 1024)"
    ),
}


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
        text = DISK_CLAUSE.sub(r"\1", DEFERRAL_CLAUSE.sub("", VERSION_CLAUSE.sub("", expr.text)))
        text = print_tree(Expr(text).tree, Style.OLD)
        if key in ("requirements", "onexitremove"):
            text = re.sub(r"[()]", "", text.lower()) if key == "onexitremove" else text.lower()
        is_skipped = NOT_OURS.fullmatch(key) or key == "args" or DEFAULTS.get(key) == text
        if not is_skipped and not (key in FIRST_JOB_ONLY and ad.integer("ProcId")):
            found.setdefault(key, text)
    if ad.integer("ClusterId") > 1:
        del found["imagesize"]  # HTCondor keeps the first cluster's.
    return found


@pytest.mark.parametrize("body", ACCEPTED + ACCEPTED_BY_25 * (SERIES == 25))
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
