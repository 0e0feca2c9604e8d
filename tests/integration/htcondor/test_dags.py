"""`dag`, and `why` for a DAGMan job, on what real DAGMans leave behind."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from scheduler_core.model import JobRef
from scheduler_core.operations.analysis import analysed
from scheduler_core.operations.dags.report import DagReporter, dag_of
from scheduler_core.pools import CondorPool
from scheduler_core.recording.recorder import Recorder
from scheduler_core.recording.writing import file_reader
from tests.support.real_condor import point_at, running_pool
from tests.support.scripted_pool import stored_text
from tests.support.tui import SMALL, running
from tests.support.waiting import wait_until

pytestmark = pytest.mark.each_release

# The counts in the ad of a DAG that runs stay as they were at its start.
CONFIG = """
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_MAX_SUBMIT_ATTEMPTS = 1
DAGMAN_QUEUE_UPDATE_INTERVAL = 3600
NEGOTIATOR_INTERVAL = 1
SCHEDD_MIN_INTERVAL = 1
NUM_CPUS = 32
SCHEDULER_UNIVERSE_COOL_DOWN_DURATION = 0
"""
JOB = """#!/bin/sh
echo "bad input for $1" >&2
case $2 in
    kill) kill -9 $$;;
    flaky) exit $((1 - $3));;
    second) [ $4 = 1 ] && exit 5; exec sleep 600;;
    once) [ -e mended ] || exit 8;;
    sleep) exec sleep 600;;
    *) exit $2;;
esac
"""
SUBMIT = """executable = job.sh
arguments = $(JOB) $(how:0) $(RETRY) $(Process)
error = $(JOB).$(Process).err
request_memory = 32
request_disk = 1024
{}
queue $(count:1)
"""


def node(name, how=0, *more):
    return "\n".join([f'JOB {name} job.sub\nVARS {name} how="{how}"', *more]) + "\n"


FILES = {
    "job.sh": JOB,
    "exit.sh": "#!/bin/sh\nexit $1\n",
    "job.sub": SUBMIT.format(""),
    "held.sub": SUBMIT.format("hold = true"),
    "never.sub": SUBMIT.format("requirements = TARGET.Memory > 999999"),
    "every.dag": node("first")
    + node("retried", 7, "RETRY retried 1")
    + node("pre", 0, "SCRIPT PRE pre exit.sh 3")
    + node("skipped", 0, "SCRIPT PRE skipped exit.sh 4", "PRE_SKIP skipped 4")
    + node("overruled", 2, "SCRIPT POST overruled exit.sh 0")
    + node("post", 0, "SCRIPT POST post exit.sh 6")
    + node("killed", "kill")
    + node("flaky", "flaky", "RETRY flaky 3")
    + node("unless", 9, "RETRY unless 3 UNLESS-EXIT 9")
    + node("several", "second", 'VARS several count="3"')
    + node("last")
    + "JOB lost missing.sub\nJOB noop job.sub NOOP\nJOB marked job.sub DONE\n"
    "SUBDAG EXTERNAL sub sub.dag\nSPLICE part part.dag\n"
    "PARENT first CHILD part\nPARENT retried part CHILD last\n",
    "sub.dag": node("inside", 4),
    "part.dag": node("x") + node("y") + "PARENT x CHILD y\n",
    "rerun.dag": node("good") + node("mended", "once", "PARENT good CHILD mended"),
    "final.dag": node("bad", 7) + "FINAL tidy job.sub\n",
    "syntax.dag": node("a") + "PARENT a CHILD nobody\n",
    # DAGMan updates its ad in its second cycle, and submits a child in its third at the earliest.
    "doomed.dag": node("root")
    + node("broken", 7, "PARENT root CHILD broken")
    + node("slow", "sleep")
    + node("z", 0, "PARENT broken CHILD z"),
    "hopeful.dag": node("bad2", 7) + node("slow2", "sleep") + "FINAL tidy2 job.sub\n",
    "outer.dag": "SUBDAG EXTERNAL middle middle.dag\n",
    "middle.dag": node("deep", 7) + node("slow3", "sleep"),
    "held.dag": "JOB stuck held.sub\n" + node("after", 0, "PARENT stuck CHILD after"),
    "never.dag": "JOB huge never.sub\n",
    "served.dag": "SERVICE helper held.sub\n" + node("work", "sleep"),
}
ENDING = ("every", "rerun", "final", "syntax")
GOING_ON = ("doomed", "hopeful", "outer", "held", "never", "served")


class Dags:
    def __init__(self, condor):
        self.condor, self.home = condor, condor.home()
        for name, text in FILES.items():
            (self.home / name).write_text(text)
            (self.home / name).chmod(0o755)
        condor.run("chown", "-R", "alice", self.home)
        self.jobs = {name: self.submit(name) for name in (*ENDING, *GOING_ON)}

    def submit(self, name, *options):
        said = self.condor.run("condor_submit_dag", *options, f"{name}.dag", user="alice")
        return re.search(r"submitted to cluster (\d+)", said)[1] + ".0"

    def wait_for_end(self, job):
        wait_until(lambda: self.condor.run("condor_history", job, "-af", "ProcId"), f"{job} to end")

    def wait_for_line(self, name, pattern):
        path = self.home / f"{name}.dag.dagman.out"
        wait_until(lambda: path.exists() and re.search(pattern, path.read_text()), pattern)


@pytest.fixture(scope="module")
def all_dags():
    with running_pool(CONFIG) as condor:
        dags = Dags(condor)
        for name in ENDING:
            dags.wait_for_end(dags.jobs[name])
        for name in ("doomed", "hopeful", "middle"):
            dags.wait_for_line(name, r"DAG status: 2 (?s:.*) currently held")
        dags.wait_for_line("served", "ULOG_EXECUTE")
        yield dags


@pytest.fixture
def dags(all_dags, monkeypatch):
    point_at(all_dags.condor, monkeypatch)
    return all_dags


@pytest.fixture
def ask(cli, dags):
    def answer(name, *source):
        ran = cli(*(source or ["--condor"]), "dag", dags.jobs.get(name, name), "--nodes", "--json")
        assert ran.status == 0, ran.err
        return ran.json

    return answer


def states(answer):
    return {each["node"]: each["state"] for each in answer["nodes"]}


def endings(answer):
    return {e["node"]: (e["failed_in"], e["exit_code"], e["signal"]) for e in answer["failed"]}


EVERY_ENDING = {
    "retried": ("job", 7, None),
    "pre": ("PRE", 3, None),
    "post": ("POST", 6, None),
    "killed": ("job", None, 9),
    "unless": ("job", 9, None),
    "several": ("job", 5, None),
    "lost": ("submit", None, None),
    "sub": ("job", 1, None),
}


def test_the_nodes_states_are_those_of_dagmans_rescue_file(ask, dags):
    answer = ask("every")
    assert (answer["verdict"], answer["unknown"]) == ("failed", [])
    assert answer["rescue_file"] == str(dags.home / "every.dag.rescue001")
    rescue = Path(answer["rescue_file"]).read_text()
    done = {name for name, state in states(answer).items() if state == "done"}
    assert done == set(re.findall(r"^DONE (\S+)", rescue, re.M)) > {"part+y", "overruled"}
    assert set(endings(answer)) == set(re.search(r"# +(.*),<ENDLIST>", rescue)[1].split(","))
    assert endings(answer) == EVERY_ENDING
    assert states(answer)["last"] == "futile"
    failed = {each["node"]: each for each in answer["failed"]}
    assert (failed["pre"]["job"], failed["retried"]["retry"]) == (None, 1)
    assert failed["several"]["job"].endswith(".1")
    assert failed["retried"]["stderr"] == ["bad input for retried"]
    [inside] = failed["sub"]["failed"]
    assert (inside["exit_code"], inside["stderr"]) == (4, ["bad input for inside"])
    assert ask(failed["retried"]["job"])["job"] == answer["job"]
    assert ask(failed["sub"]["job"])["rescue_file"] == str(dags.home / "sub.dag.rescue001")


@pytest.mark.parametrize(
    ("name", "verdict", "words"),
    [
        ("doomed", "doomed", "can no longer succeed, as 1 node has failed; broken ("),
        ("outer", "doomed", "middle/deep ("),
        ("hopeful", "running", "but node tidy2 may yet make it succeed"),
        ("held", "blocked", "waits on node stuck ("),
        ("never", "blocked", "which can never run"),
        ("served", "running", "has done 0 of 1 node"),
        ("final", "done", "has succeeded, although 1 node has failed"),
        ("syntax", "failed", "nobody"),
    ],
)
def test_dag_and_why_give_the_same_cause(cli, ask, dags, name, verdict, words):
    answer = ask(name)
    assert answer["verdict"] == verdict
    assert words in answer["headline"]
    why = cli("--condor", "why", dags.jobs[name], "--json").json
    assert why["headline"].partition(":")[2] == answer["headline"].partition(":")[2]
    listed = {each["job"]: each["headline"] for each in cli("--condor", "dag", "--json").json}
    assert listed.get(answer["job"]) == (answer["headline"] if name in GOING_ON else None)


def test_a_dag_is_doomed_before_its_ad_says_so(ask, dags):
    assert dags.condor.queue("DAG_NodesFailed")[dags.jobs["doomed"]] == "0"
    answer = ask("doomed")
    assert states(answer) == {"root": "done", "broken": "failed", "slow": "running", "z": "futile"}
    assert answer["rescue_file"] is None
    assert answer["next_rescue_file"] == str(dags.home / "doomed.dag.rescue001")


def test_each_run_of_a_file_has_its_own_nodes_and_rescue_file(ask, dags):
    def run_again(*options):
        job = dags.submit("rerun", *options)
        dags.wait_for_end(job)
        return job

    second, forced = run_again(), run_again("-force")
    (dags.home / "mended").touch()
    last = run_again()
    answers = [ask(job) for job in (dags.jobs["rerun"], second, forced, last)]
    names = [each["rescue_file"] and each["rescue_file"].rpartition("dag.")[2] for each in answers]
    assert names == ["rescue001.old", "rescue002.old", "rescue001", None]
    assert [states(each)["mended"] for each in answers] == ["failed"] * 3 + ["done"]
    assert {states(each)["good"] for each in answers} == {"done"}
    assert len({each["failed"][0]["job"] for each in answers[:3]}) == 3
    assert "run again" in answers[0]["unknown"][0]


def test_a_dagman_that_was_held_and_released_is_followed(ask, dags):
    job = dags.jobs["hopeful"]
    before = ask(job)
    dags.condor.run("condor_hold", job)
    dags.wait_for_line("hopeful", "EXITING")
    assert ask(job)["verdict"] == "blocked"
    dags.condor.run("condor_release", job)
    dags.wait_for_line("hopeful", r"EXITING(?s:.*)DAG status: 2 (?s:.*) currently held")
    assert ask(job) == before


def test_without_the_files_the_schedd_answers_and_says_what_it_lacks(dags, connect):
    pool = connect(dags.condor, "bob")
    reporter = DagReporter(pool)

    def report(name, reporter):
        dag = dag_of(pool, JobRef.parse(dags.jobs[name]))
        return reporter.report(dag, lambda question, _: analysed(pool, pool.snapshot(), question))

    dags.home.chmod(0o700)
    try:
        ended = report("every", DagReporter(pool))
        first, second = report("doomed", reporter), report("doomed", reporter)
    finally:
        dags.home.chmod(0o755)
    assert (ended.verdict, ended.run.rescue_file) == ("failed", None)
    assert ended.run.nodes["retried"].in_full("it").endswith("gave exit code 7, on retry 1.")
    assert "permission denied" in ended.run.gaps[0]
    assert first.verdict == second.verdict == "running"
    assert second.run.nodes["broken"].ending == "gave exit code 7"
    stops = [call[call.index("-since") + 1] for call in pool.runner.calls if "-since" in call]
    earlier, later = (int(re.search(r"\d+", stop)[0]) for stop in stops[-2:])
    assert earlier < later


def test_a_dump_has_the_jobs_and_perhaps_copies_of_the_files(cli, ask, dags, tmp_path):
    (tmp_path / "jobs.ads").write_text(dags.condor.run("condor_q", "-allusers", "-long"))
    (tmp_path / "slots.ads").write_text(dags.condor.run("condor_status", "-long"))
    (tmp_path / "history.ads").write_text(dags.condor.run("condor_history", "-long"))
    assert ask("held", "--snapshot", tmp_path)["waiting_on"][0]["node"] == "stuck"
    assert "no copy" in ask("every", "--snapshot", tmp_path)["unknown"][0]
    for name in ("every.dag", "part.dag", "every.dag.dagman.out"):
        (tmp_path / name).write_text((dags.home / name).read_text())
    assert endings(ask("every", "--snapshot", tmp_path)) == EVERY_ENDING


def test_over_ssh_the_answer_is_the_same(ask, dags, sshd, monkeypatch):
    here = ask("every"), ask("doomed")
    sshd.on_login(dags.condor.env)
    monkeypatch.delenv("CONDOR_CONFIG")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    assert (ask("every", *sshd.options), ask("doomed", *sshd.options)) == here


def record(folder):
    with CondorPool() as pool, closing(Recorder(pool, folder)) as recorder:
        recorder.record()


def without_durations(text):
    return re.sub(r"\d+ (s|min)( \d+ s)?\b", "a while", text)


def test_a_recording_answers_as_the_files_did(cli, ask, dags, tmp_path):
    def without_output(failures):
        return [e | {"stderr": None, "failed": without_output(e["failed"])} for e in failures]

    def answers(*source):
        # An earlier test may have run this one again, which a copy from its end cannot know.
        for name in sorted(dags.jobs.keys() - {"rerun"}):
            report = ask(name, *source)
            yield without_durations(str(report | {"failed": without_output(report["failed"])}))
            yield without_durations(cli(*source, "why", dags.jobs[name]).out)

    record(tmp_path)
    assert list(answers("--recording", tmp_path)) == list(answers("--condor"))
    stored = stored_text(tmp_path)
    assert "RETRY flaky 3" in stored
    assert not re.search(r"VARS|exit\.sh \d", stored), "what a user gave a node or a script"


def test_a_recording_keeps_only_the_end_of_a_long_log(cli, ask, dags, tmp_path, monkeypatch):
    monkeypatch.setattr(file_reader, "DAG_LOG_BYTES", 10)
    record(tmp_path)
    past, live = (
        without_durations(cli(*source, "why", dags.jobs["never"]).out)
        for source in (("--recording", tmp_path), ("--condor",))
    )
    assert past == live
    assert "has only the end of" in ask("doomed", "--recording", tmp_path)["unknown"][0]


async def test_the_console_leads_to_the_failure_and_releases_the_held_node(dags, connect):
    async with running(connect(dags.condor), SMALL) as terminal:
        await terminal.show_pane("History")
        await terminal.type(f"/ClusterId == {dags.jobs['every'][:-2]}")
        await terminal.sees("1 job")
        await terminal.press("enter", "D")
        await terminal.sees("Failed: 8 nodes", "every.dag.rescue001")
        await terminal.is_on("retried")
        await terminal.sees("bad input for retried")
        await terminal.press("w")
        await terminal.sees("exit code 7", "Why ")
        await terminal.press("escape")
        await terminal.type("/subdag")
        await terminal.is_on("SUBDAG")
        await terminal.press("enter", "enter")
        await terminal.is_on("inside")
        await terminal.press("enter")
        await terminal.sees("ATTRIBUTE")
        await terminal.press("escape", "escape")
        await terminal.sees("Failed: 8 nodes")

        await terminal.show_pane("Queue")
        await terminal.go_to("held.dag")
        await terminal.press("enter")
        await terminal.is_on("stuck")
        await terminal.sees("Blocked:", "Held: it was submitted on hold")
        await terminal.press("r")
        await terminal.sees("Release 1 job")
        await terminal.press("y")
        await terminal.sees("Done: the DAG has succeeded, with 2 of 2 nodes done")
