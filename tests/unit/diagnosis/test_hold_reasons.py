"""Holds' messages, in the wordings of HTCondor 8 to 25 and of its plug-ins."""

import pytest

from scheduler_core.diagnosis.analysis.hold_categories import hold_cause
from scheduler_core.diagnosis.analysis.hold_reasons.code_meanings import CODE_MEANINGS
from scheduler_core.diagnosis.analysis.hold_reasons.explain import explain_reason
from tests.support.ads import job

FROM = "Error from slot1_2@glidein_7@n1.example.org: "
NODE, SCRATCH = "on the execute node n1.example.org", "/var/execute/dir_3/glide_x/execute/dir_41"
ENOENT = "(errno 2) No such file or directory"
STARTER_SENDS = f"{FROM}STARTER at 192.0.2.7 failed to send file(s) to <192.0.2.1:9618>"
SHADOW_SENDS = f"{FROM}SHADOW at 192.0.2.1 failed to send file(s) to <192.0.2.7:4000>"
SHADOW_GETS_NONE = "; SHADOW failed to receive file(s) from <192.0.2.7:4000>"
STARTER_GETS_NONE = "; STARTER failed to receive file(s) from <192.0.2.1:9618>"
AP, EP = "access point ap1", "execution point slot1_2@n1.example.org"
INPUT_AT_AP = f"Transfer input files failure at {AP} while sending files to {EP}. Details: "
INPUT_AT_EP = f"Transfer input files failure at {EP} while receiving files from {AP}. Details: "
OUTPUT_AT_AP = f"Transfer output files failure at {AP} while receiving files from {EP}. Details: "
OUTPUT_AT_EP = f"Transfer output files failure at {EP} while sending files to {AP}. Details: "
EXECUTE = f"{FROM}Failed to execute '{SCRATCH}/run.sh' with arguments 'a: b' 404: "
URL = "osdf:///lab/404/in.tar"


def by_plugin(error, way="input"):
    return (
        f"Transfer {way} files failure at {EP} using protocol osdf. Details: {error} "
        f"( URL file = {URL} )||FILETRANSFER:1:box_plugin.py -classad did not produce a valid classad"
    )


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "phrase"),
    [
        (13, 2, f"{STARTER_SENDS}: error reading from {SCRATCH}/d/r.dat: {ENOENT}{SHADOW_GETS_NONE}",
         f"its output file d/r.dat does not exist {NODE}"),
        (13, 2, f"{SHADOW_SENDS}: error reading from C:\\my jobs\\a.dat: {ENOENT}{STARTER_GETS_NONE}",
         "its input file C:\\my jobs\\a.dat does not exist on the access point"),
        (12, 122, f"{STARTER_SENDS}; SHADOW at 192.0.2.1 failed to write to file /h/r: (errno 122) Disk quota exceeded",
         "its output file /h/r could not be written on the access point: disk quota exceeded"),
        (12, 28, f"{SHADOW_SENDS}; STARTER at 192.0.2.7 failed to write to file {SCRATCH}/a: (errno 28) No space left on device",
         f"its input file a could not be written {NODE}: no space left on device"),
        (13, 2, f"{INPUT_AT_AP}2 total failures: first failure: reading from file /h/dir_1/a (1).dat: {ENOENT}",
         "its input file /h/dir_1/a (1).dat does not exist on the access point ap1"),
        (13, 28, "Transfer input files failure: reading /h/a: No space left on device (errno 28)",
         "its input file /h/a could not be written: no space left on device"),
        (13, 28, f"{INPUT_AT_EP}writing to file {SCRATCH}/a: (errno 28) No space left on device",
         f"its input file a could not be written {NODE}: no space left on device"),
        (12, 2, f"{OUTPUT_AT_EP}reading from file {SCRATCH}/scratch/r.dat: {ENOENT}",
         f"its output file r.dat does not exist {NODE}"),
        (12, 2, f"{OUTPUT_AT_AP}writing to file /no/r: {ENOENT}",
         "its output file /no/r could not be written on the access point ap1, as its folder does not exist"),
        (12, 13, f"{OUTPUT_AT_AP}{STARTER_SENDS}; SHADOW at 192.0.2.1 failed to create output directory (/h/o): Permission denied (errno 13)",
         "its output file /h/o could not be written on the access point ap1: permission denied"),
        (12, 2, "Transfer output files failure: sending r.dat: No such file or directory (errno 2)",
         "its output file r.dat does not exist"),
        (13, 0, f"{STARTER_SENDS}: error sending {SCRATCH}/dir_2/r{SHADOW_GETS_NONE}", "its output dir_2/r could not be transferred"),
        (7, 2, f"{FROM}Failed to open '/h/dir_1/o' as standard output: Stale file handle (errno 116)",
         f"its standard output file /h/dir_1/o could not be opened {NODE}: stale file handle"),
        (35, 0, f"{FROM}Cannot pull image a/b:9 Error response from daemon: manifest unknown",
         f"its Docker image a/b:9 could not be pulled {NODE}: manifest unknown"),
        (12, 1, f"{STARTER_SENDS}; remaps resulted in a cycle: <0: o><1: a><2: b><3: a><abort>",
         "its file remaps lead from a back to the same name"),
        (0, 0, "Error connecting to schedd ce: AUTHENTICATE:1003:Failed to authenticate",
         'authentication with its grid resource failed: "Error connecting to schedd ce: AUTHENTICATE:1003:Failed to authenticate"'),
        (13, 0, "the link went down", "a file could not be transferred: the link went down"),
        (12, 2, "", "a file could not be transferred: no such file or directory"),
        (0, 0, f"{INPUT_AT_AP}reading from file /h/a: {ENOENT}",
         "its input file /h/a does not exist on the access point ap1"),
        (12, 0, f"{FROM}FILETRANSFER:1:non-zero exit (1) from /x/curl_plugin. Error: Could not resolve host: h.example (http://h.example/a)|FILETRANSFER:1:Failed to execute box_plugin.py, ignoring",
         f"its input http://h.example/a could not be transferred by the plug-in {NODE}: could not resolve host: h.example"),
        (12, 0, f"{FROM}STARTER at 192.0.2.7 failed to receive file {SCRATCH}/a.tar: FILETRANSFER:1:non-zero exit(1792) from /x/curl_plugin",
         f"its input a.tar could not be transferred by the plug-in {NODE}: curl_plugin exited with code 7"),
        (13, 256, by_plugin("The requested URL returned error: 503"),
         f"the server of its input {URL} gave an error to the plug-in {NODE} (HTTP 503)"),
        (12, 256, by_plugin("Pelican Client Error: remote object already exists, upload aborted (Version: 7.1)", "output"),
         f"its output could not be uploaded, as {URL} already exists"),
        (13, 256, by_plugin("Attempt #2: from c:8443: request failed (HTTP status 403): no (1s since start); Attempt #1: from d:8443: 404"),
         f"access to its input {URL} was refused to the plug-in {NODE} (HTTP 403)"),
        (13, 512, by_plugin(""),
         f"its input {URL} could not be transferred by the plug-in {NODE}: the plug-in exited with code 2"),
        (33, 0, f"{STARTER_SENDS}: |Error: sending file {SCRATCH}/big: max total download bytes exceeded (max=1 MB, this file=2 MB){SHADOW_GETS_NONE}",
         "its output is over the transfer limit of 1 MB, which big passed"),
        (32, 0, "TransferInputSizeMB (9) is greater than MAX_TRANSFER_INPUT_MB (5) at submit time",
         "its input is over the transfer limit of 5 MB, at 9 MB"),
        (6, 2, f"{EXECUTE}invalid interpreter (/no/perl) specified on first line of script (errno=2: 'No such file or directory')",
         f"the interpreter /no/perl, which the script run.sh names, was not found {NODE}"),
        (6, 2, f"{EXECUTE}invalid interpreter (/bin/sh) specified on first line of script (errno=2: 'No such file or directory')",
         f"the script run.sh probably has Windows line endings, as its interpreter /bin/sh was not found {NODE}"),
        (6, 13, f"{EXECUTE}(errno=13: 'Permission denied')",
         f"the executable run.sh could not be started {NODE}: permission denied"),
        (6, 13, "File '/h/run.sh' is missing or not executable", "the executable /h/run.sh is missing or not executable on the access point"),
        (7, 2, f"{FROM}Failed to open '/h/e' as standard error: No such file or directory (errno 2)",
         f"its standard error file /h/e could not be opened {NODE}: no such file or directory"),
        (14, 13, "Cannot access initial working directory /h: Permission denied",
         "its working directory /h cannot be entered on the access point: permission denied"),
        (22, 0, "Failed to initialize user log to /h/log or /dev/null", "its event log /h/log cannot be written on the access point"),
        (35, 0, f"{FROM}Error response from daemon: Requested CPUs are not available",
         f"Docker could not make its container {NODE}: error response from daemon: Requested CPUs are not available"),
        (47, 0, "The job exceeded allowed execute duration of 1+02:00:00", "it ran past its allowed execute duration of 26 h"),
        (26, 9, "Too big. Failed to execute 'a'", "the pool's policy held it (code 26/9): \"Too big; Failed to execute 'a'\""),
        (0, 0, "Cannot expand $$ expression (Site).",
         "the macro $$(Site) could not be expanded, as the slot that it matched has no value for it"),
        (1014, 0, "Startd was draining", 'its machine was drained: "Startd was draining"'),
        (777, 1, "{file} {0}", 'its code is 777/1: "{file} {0}"'),
    ],
)  # fmt: skip
def test_a_message_is_told_with_its_file_direction_and_side(code, subcode, reason, phrase):
    assert explain_reason(code, subcode, reason).phrase() == phrase


@pytest.mark.parametrize(
    ("error", "recurs"),
    [
        ("server returned 404 Not Found", True),
        ("Operation timed out", False),
        ("odd", False),
        ("short read: 404 bytes were received", False),
        ("cannot parse: 403.json", False),
        ("bad target for token", False),
    ],
)
def test_whether_a_release_would_fail_again_goes_by_the_error(error, recurs):
    assert explain_reason(13, 256, by_plugin(error)).meaning.recurs is recurs


@pytest.mark.parametrize(
    ("code", "reason", "guess"),
    [
        (0, "Error connecting to schedd ce: SECMAN:2007:Failed to end classad message", "reached"),
        (0, "Job removed from batch queue manually", "lost"),
        (6, f"{EXECUTE}(errno=1: 'Operation not permitted')", "chmod"),
        (13, f"{INPUT_AT_EP}writing to file {SCRATCH}/a: (errno 5) Input/output error", "same name"),
        (13, by_plugin("write a: no space left on device"), "URL"),
        (13, by_plugin("connection refused"), "broke off"),
        (34, "The machine has no swap left", "request"),
    ],
)  # fmt: skip
def test_a_message_does_not_get_the_explanation_of_one_that_it_resembles(code, reason, guess):
    hold = explain_reason(code, 0, reason)
    assert guess not in f"{hold.title} {hold.meaning.advice}"


@pytest.mark.parametrize(
    ("room", "phrase"),
    [
        (110, "its input file /home/amy/study/a.dat could not be read on the access point ap1: permission denied"),
        (95, "its input file /home/amy/study/a.dat could not be read on the access point: permission denied"),
        (75, "its input file /home/amy/study/a.dat could not be read on the access point"),
        (55, "its input file /home/amy/study/a.dat could not be read"),
        (40, "its input file a.dat could not be read"),
        (10, "input file may not be read"),
    ],
)  # fmt: skip
def test_a_phrase_keeps_the_file_longest(room, phrase):
    reason = f"{INPUT_AT_AP}reading from file /home/amy/study/a.dat: (errno 13) Permission denied"
    assert explain_reason(13, 13, reason).phrase(room) == phrase


@pytest.mark.parametrize("reason", ["", "x" * 9000, "It broke (badly. " * 400, FROM, "{on} }"])
def test_any_message_under_any_code_gives_a_phrase_that_fits(reason):
    for code in (*CODE_MEANINGS, 12, 13, -1):
        explained = explain_reason(code, 2**40, reason)
        assert 0 < len(explained.phrase(150)) <= 150
        assert "…" not in explained.phrase(150) + explained.title


def test_holds_are_grouped_by_direction_and_status_and_not_by_host_or_file():
    def title(reason):
        held = f'HoldReasonCode = 13; HoldReasonSubCode = 2; HoldReason = "{reason}"'
        return hold_cause(job(extra=held)).title

    assert title(f"{SHADOW_SENDS}: error reading from /h/1: {ENOENT}") == "Input file is missing"
    assert title(f"{INPUT_AT_AP}reading from file /h/22: {ENOENT}") == "Input file is missing"
    assert title(f"{STARTER_SENDS}: error reading from /x/3: {ENOENT}") == "Output file is missing"
    assert title(by_plugin("server returned 403")) == "Input URL was refused"
