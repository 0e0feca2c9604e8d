"""What the submit reader does beyond agreeing with condor_submit."""

import os
from dataclasses import replace

import pytest

from scheduler_core.classad import ClassAd, holds
from scheduler_core.classad.arguments import join_arguments, split_arguments
from scheduler_core.files.macros import expand
from scheduler_core.files.macros.lines import FileError
from scheduler_core.files.platform import platform_attributes
from scheduler_core.files.submit.arguments import (
    job_arguments,
    job_environment,
    remap_table,
)
from scheduler_core.files.submit.commands import known
from scheduler_core.files.submit.description import Submitter
from scheduler_core.files.submit.make_jobs import expand_submit
from tests.support.proxies import write_proxy


@pytest.fixture
def submit(tmp_path):
    """The body starts on line 2."""

    def run(body, *overrides, queue="queue", **options):
        submitter = Submitter(tmp_path, {"HOME": "/home/carol", "NOTE": "a 'b'\nc"}, name="carol")
        text = f"executable = /bin/sh\n{body}\n{queue}\n"
        return expand_submit(text, overrides, submitter=submitter, **options)

    return run


def test_an_ordinary_job_matches_a_slot_of_this_machine_without_a_warning(submit):
    result = submit("request_memory = 2 GB\nstream_output = true\nnotification = Never")
    slot = ClassAd(platform_attributes() | {"Memory": 2048, "Disk": 10**6})
    (job,) = result.ads
    assert holds(job["Requirements"], job, slot)
    assert not holds(job["Requirements"], job, slot.updated({"Memory": 2047}))
    assert result.warnings == []


def test_jobs_share_what_does_not_vary(submit):
    first, second = submit("arguments = $(Process)\nrank = $(Cluster)", queue="queue 2").ads
    differing = [name for name, expr in second.pairs() if expr is not first[name]]
    assert sorted(differing) == ["Args", "ProcId"]


def test_many_queue_statements_share_too(submit):
    body = "".join(f"n = {n}\n+Seed = {n}\nqueue\n" for n in range(5))
    ads = submit("arguments = $(n)", queue=body + "priority = 3\nqueue n in (x)").ads
    assert [(ad.string("Args"), ad.integer("Seed"), ad.integer("JobPrio")) for ad in ads] == [
        *((str(n), n, 0) for n in range(5)),
        ("x", 4, 3),
    ]
    assert ads[2]["Requirements"] is ads[4]["Requirements"]


def test_an_attribute_may_belong_to_some_jobs_only(submit):
    ads = submit("hold = $(h)\nrequest_gpus = $(g)", queue="queue h, g from (\n1 2\n0\n)").ads
    assert [("HoldReason" in ad, "GPUs" in ad["Requirements"].text) for ad in ads] == [
        (True, True),
        (False, False),
    ]


def test_random_values_are_drawn_for_each_job(submit):
    ads = submit("arguments = $RANDOM_INTEGER(0, 1000000000)", queue="queue 5").ads
    assert len({ad.string("Args") for ad in ads}) > 1


def test_the_cluster_id_comes_from_the_caller(submit):
    (job,) = submit("output = out.$(Cluster)", next_cluster=iter([41]).__next__).ads
    assert (job.integer("ClusterId"), job.string("Out")) == (41, "out.41")


def test_getenv_keeps_awkward_values(submit):
    (job,) = submit('getenv = True\nenvironment = "HOME=/tmp"').ads
    assert job_environment(job) == {"HOME": "/tmp", "NOTE": "a 'b'\nc"}


def test_words_survive_joining():
    words = ["", "a b", "it's", "''", '"', " ", "x\ny", "é\u00a0", "' '"]
    assert split_arguments(join_arguments(words)) == words


def test_remaps_may_escape_their_separators(submit):
    (job,) = submit(r'transfer_output_remaps = "a = out/a ; b\=c = d\;e"').ads
    assert remap_table(job.string("TransferOutputRemaps")) == {"a": "out/a", "b=c": "d;e"}


def test_shell_runs_a_command_line(submit):
    (job,) = submit("executable =\nshell = echo 'a b' > out").ads
    assert [job.string("Cmd"), *job_arguments(job)] == ["/bin/sh", "-c", "echo 'a b' > out"]


def test_deferral_stays_out_of_requirements(submit):
    (job,) = submit("cron_minute = 0\ncron_day_of_week = Mon-Fri\njob_lease_duration = 3").ads
    assert "Deferral" not in job["Requirements"].text
    assert (job.integer("DeferralPrepTime"), job.integer("JobLeaseDuration")) == (300, 3)


def test_a_nice_job_keeps_its_group(submit):
    (job,) = submit("nice_user = true\naccounting_group = physics").ads
    assert (job.flag("NiceUser"), job.string("AcctGroup")) == (True, "physics")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("requst_memory = 1", "did you mean request_memory?"),
        ("request_memroy = 1", "did you mean request_memory?"),
        ("request_cpu = 2", "did you mean request_cpus?"),
        ("request_gpu = 2", "did you mean request_gpus?"),
        ("argument = x", "did you mean arguments?"),
        ("periodic_hold_sub_code = 1", "did you mean periodic_hold_subcode?"),
        ("cron_minutes = 1", "did you mean cron_minute?"),
        ("zzz = 1", "no macro uses it"),
        ("notify_user = a@example.org", "sends no mail"),
        ("universe = local", "gives local jobs a slot"),
        ("warning : mind $(OPSYS:x)", "mind "),
    ],
)
def test_warnings_come_once_with_their_line(submit, line, words):
    (warning,) = submit(line, queue="queue 3").warnings
    assert warning.startswith("submit description:2: ")
    assert words in warning


def test_settings_that_come_too_late_are_reported(submit):
    (warning,) = submit("", queue="queue\nrequest_cpus = 2").warnings
    assert "after the last queue statement" in warning
    (warning,) = submit("priority = 1", "priority=2").warnings
    assert "replaces the command line's value" in warning


@pytest.mark.parametrize("item", ["a;1", "# name, size", ","])
def test_a_doubtful_item_gets_a_warning(submit, tmp_path, item):
    (tmp_path / "items").write_text(f"b,2\n{item}\n")
    (warning,) = submit("", queue="queue name, size from items").warnings
    assert repr(item) in warning


def test_a_queue_variable_may_be_an_attribute(submit):
    assert [ad.integer("Seed") for ad in submit("", queue="queue MY.Seed in (4 5)").ads] == [4, 5]


def test_an_empty_list_makes_no_jobs_and_says_so(submit):
    result = submit("", queue="queue matching *.none")
    assert result.ads == []
    assert "makes no jobs" in result.warnings[0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("universe = java", "does not support the java universe"),
        ("universe = Grid", "a grid job needs a grid_resource"),
        ("universe = standard", "'standard' is not one of"),
        ("gce_image = x", "this kind of grid job"),
        ("output = https://example.org/a", "a URL as a standard stream"),
        ("log = $$(Name).log", "before any match"),
        ("output_destination = out", "for a folder, write output_directory"),
        ("transfer_plugins = box.py", "is not SCHEME = PROGRAM"),
        ("checkpoint_exit_code = 300", "between 0 and 255"),
        ("max_idle = 0", "no job would ever be made"),
        ("retry_request_memory = 4G, 2G", "larger than the one before"),
        ("retry_request_memory_increase = 2 * ImageSize", "an expression of RequestMemory"),
        ("use template : Lab", "no submit templates"),
        ("input = missing", "there is no file"),
        ("transfer_input_files = missing", "there is no file"),
        ("output = missing/out", "there is no folder"),
        ("log = .", "is a folder"),
        ("request_cpus = -1", "below 0"),
        ("request_memory = 2 gigs", "is not a size"),
        ("requirements = Requirements && x", "refers to itself"),
        ("cron_hour = 24", "cron_hour = '24': 24 is not between 0 and 23"),
        ("cron_day_of_month = 30\ncron_month = 2", "has such a day"),
        ("if true", "no endif"),
        ("a @=end", "no closing '@end'"),
        ("queue = 5", "with no ="),
        ("queue from /bin/false |", "failed with status 1"),
        ("queue from /not/a/program |", "cannot run"),
        ("arguments = $(a)\na = $(b)\nb = $(a)", "circle"),
        ("queue 1000001", "at most 1,000,000 jobs"),
        ("queue 600000 in (a b)", "at most 1,000,000 jobs"),
    ],
)
def test_errors_name_their_line_and_cause(submit, line, words):
    with pytest.raises(FileError) as caught:
        submit(line)
    assert caught.value.place.line == 2
    assert words in caught.value.problem


@pytest.mark.parametrize("key", [key.replace("*", "x") for key in known.REFUSED])
def test_every_refused_key_is_refused_by_name(submit, key):
    with pytest.raises(FileError, match=f"{key}: the embedded scheduler does not support"):
        submit(f"{key} = 1")


def test_a_refused_feature_may_be_turned_off_and_a_look_alike_may_be_a_macro(submit):
    assert submit("log_xml = False\nrequire_this = 1\narguments = $(require_this)").warnings == []


def test_a_fault_in_the_last_job_refuses_them_all(submit):
    with pytest.raises(FileError, match="priority"):
        submit("priority = $(p)", queue="queue p in (1 2 high)")


def test_a_file_with_no_queue_statement_is_refused(submit):
    with pytest.raises(FileError, match="no queue statement"):
        submit("", queue="")


@pytest.mark.parametrize(
    ("seed", "words"), [("x" * 1000, "1,000,000 characters"), ("", "50,000 times")]
)
def test_macros_that_double_are_refused(submit, seed, words):
    doubling = "".join(f"a{n + 1} = $(a{n})$(a{n})\n" for n in range(60))
    with pytest.raises(FileError, match=words):
        submit(f"a0 = {seed}\n{doubling}arguments = $(a60)")


def test_a_macro_that_doubles_itself_is_refused(submit):
    with pytest.raises(FileError, match="1,000,000 characters"):
        submit("a = x\n" + "a = $(a)$(a)\n" * 60)


def test_the_text_of_all_jobs_together_is_limited(submit, monkeypatch):
    monkeypatch.setattr(expand, "MAX_TOTAL_LENGTH", 100_000)
    with pytest.raises(FileError, match="expands to over"):
        submit(f"arguments = {'x' * 1000} $(Process)", queue="queue 200")


def test_a_long_list_of_hosts_is_ordinary(submit):
    hosts = " || \\\n".join(f'Machine == "node{n}"' for n in range(2000))
    (job,) = submit(f"requirements = {hosts}").ads
    slot = ClassAd(platform_attributes() | {"Machine": "node1999", "Memory": 9, "Disk": 10**6})
    assert holds(job["Requirements"], job, slot)


def test_includes_are_limited(submit, tmp_path):
    (tmp_path / "loop").write_text("include : loop")
    with pytest.raises(FileError, match=r"loop:1: .* includes itself"):
        submit("include : loop")
    for n in range(15):
        (tmp_path / f"f{n}").write_text(f"include ifexist : f{n + 1}\n" * 3)
    with pytest.raises(FileError, match="includes are limited"):
        submit("include : f0")


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \t\n"),
        lambda data: data.replace(b" ", b"\t"),
        lambda data: data.replace(b",", b" , "),
        lambda data: b"\xef\xbb\xbf" + data.rstrip(),
        lambda data: b"\n" + data.replace(b"2\n", b"2\n\n") + b"\n\n",
    ],
)
def test_files_as_people_save_them(tmp_path, resave):
    text = 'EXECUTABLE = /bin/sh\nArguments = "$(a) \\\n $(B)"\nQueue a,b FROM items\n'
    (tmp_path / "job.sub").write_bytes(resave(text.encode()))
    (tmp_path / "items").write_bytes(resave("é,2\nx,3\n".encode()))
    ads = expand_submit(tmp_path / "job.sub", submitter=Submitter(tmp_path)).ads
    assert [job_arguments(ad) for ad in ads] == [["é", "2"], ["x", "3"]]


def test_other_encodings(tmp_path):
    path = tmp_path / "job.sub"
    text = "executable = /bin/sh\narguments = café\nqueue\n"
    path.write_text(text, encoding="latin-1")
    assert os.fsencode(job_arguments(expand_submit(path).ads[0])[0]) == b"caf\xe9"
    path.write_text(text, encoding="utf-16")
    with pytest.raises(FileError, match="UTF-16"):
        expand_submit(path)


@pytest.mark.parametrize(
    ("lines", "later"),
    [
        ("request_memory = 1G\nretry_request_memory = 2G, 4 GB", [2048, 4096]),
        ("request_memory = 1G, 2G, max({3000, RequestMemory})", [2048, 3000]),
        ("request_memory = 1G\nretry_request_memory_max = 3G", [3072]),
        ("request_memory = 1G\nretry_request_memory_increase = 512M", [1536]),
        ("request_memory = 1G\nretry_request_memory_increase = RequestMemory * 4\n"
         "retry_request_memory_max = 3G", [3072]),
    ],
)  # fmt: skip
def test_the_requests_of_later_tries(submit, lines, later):
    (job,) = submit(lines).ads
    assert (job.value("RequestMemory"), list(job.value("RetryRequestMemory"))) == (1024, later)


def test_a_url_needs_its_plugin_even_where_files_are_shared(submit):
    (job,) = submit("transfer_input_files = osdf:///a").ads
    assert "FileSystemDomain" not in job["Requirements"].text
    assert job.string("WantTransferPluginMethods") == "osdf"


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        ("queue from table (\na;b\n1;2\n)", "'a;b' is no name"),
        ("queue from table(skip=2) (\na\n1\n)", "not skip=2"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(submit, queue, words):
    with pytest.raises(FileError, match=words):
        submit("", queue=queue)


def test_a_value_that_a_spreadsheet_quoted_gets_a_warning(submit):
    expanded = submit("arguments = $(b)", queue='queue from table (\na,b\n"1,5,6,x\n)')
    assert "split inside its quotes" in expanded.warnings[0]


def test_a_proxy_must_be_there_and_valid(tmp_path):
    def expand(line, later=0):
        submitter = Submitter(tmp_path, {"X509_USER_PROXY": "mine"})
        submitter = replace(submitter, now=submitter.now + later)
        return expand_submit(f"executable = /bin/sh\n{line}\nqueue", submitter=submitter).ads[0]

    write_proxy(tmp_path / "mine")
    for line in ("use_x509userproxy = true", "x509userproxy = mine"):
        assert expand(line).string("x509userproxy") == str(tmp_path / "mine")
    faults = [
        ("absent", 0, "no file"),
        ("/bin/sh", 0, "no certificate"),
        ("mine", 10**6, "expired"),
    ]
    for name, later, words in faults:
        with pytest.raises(FileError, match=words):
            expand(f"x509userproxy = {name}", later)
