"""Undo on a real schedd and on our own daemon, with somebody else at work in between."""

import shlex

import pytest

from condor_tui.settings.source_spec import CondorSource, EmbeddedSource
from condor_tui.sources.audit_log import personal_trail
from condor_tui.sources.open import open_pool, open_unwrapped
from scheduler_core.audit.undo import apply_undo, plan_undo
from scheduler_core.classad import parse
from scheduler_core.model import Edit, Hold, JobId, JobStatus, Release, SetPriority
from tests.support.embedded import UNTIL_LET_GO
from tests.support.real_condor import NEVER_RUNS, SLEEPER
from tests.support.tui import running
from tests.support.waiting import wait_until


def last():
    return personal_trail().read(1).records[0]


@pytest.fixture(params=["condor", "embedded"])
def queue(request):
    """The audited pool, somebody else's view of it, and three idle jobs with their own sizes."""
    own = "+Size = $(Process)\npriority = $(Process)\n"
    if request.param == "condor":
        cluster = request.getfixturevalue("condor").submit(NEVER_RUNS + own, 3)
        source = CondorSource()
    else:
        embedded = request.getfixturevalue("daemon")
        cluster = embedded.submit("true", own + "requirements = false", 3).cluster
        source = EmbeddedSource(embedded.state)
    with open_pool(source, read_only=False) as ours, open_unwrapped(source) as theirs:
        yield ours, theirs, [JobId(cluster, proc) for proc in range(3)]


def values(pool, ids, name):
    return [job.ad[name].text for job in pool.jobs(ids).jobs]


def test_a_hold_is_undone_only_where_it_is_still_ours(queue):
    ours, theirs, ids = queue
    ours.act(Hold(), ids)
    theirs.act(Release(), ids[1:])
    theirs.act(Hold(), ids[2:])
    undo = plan_undo(ours, last())
    assert [each.message for each in undo.skipped] == [
        "it has been released since, and is idle",
        "it has been held anew since",
    ]
    apply_undo(ours, undo)
    assert values(theirs, ids, "JobStatus") == ["1", "1", "5"]
    assert last().note == f"undo of {undo.record.id}"


@pytest.mark.parametrize(
    ("name", "mine", "other"),
    [
        ("Size", Edit("size", parse('strcat( "a\\\\b","c" )+1')), Edit("Size", parse("9"))),
        ("JobPrio", SetPriority(-5), SetPriority(9)),
    ],
)
def test_each_job_gets_its_own_value_back_unless_it_changed_after_the_preview(
    queue, name, mine, other
):
    ours, theirs, ids = queue
    ours.act(mine, ids)
    undo = plan_undo(ours, last())
    assert len(undo.items) == 3
    theirs.act(other, ids[:1])
    assert [each.outcome for each in apply_undo(ours, undo)] == ["wrong-state", "done", "done"]
    assert values(theirs, ids, name) == ["9", "1", "2"]
    assert len(last().items) == 2
    assert plan_undo(ours, undo.record).items == ()


def test_the_recorded_commands_make_the_same_changes(condor, cli):
    first, second = (f"{condor.submit()}.0" for _ in range(2))
    awkward = 'it\'s "$(x)" `y`; \\d'
    for words in (
        ["hold", first, "--reason", awkward],
        ["edit", first, "Note", '"it\'s \\"$(x)\\" C:\\\\dir"'],
        ["prio", first, "--set", "-7"],
    ):
        assert cli("--condor", *words).status == 0
        (command,) = last().commands
        condor.run(*(second if word == first else word for word in shlex.split(command)))
    for attribute in ("HoldReason", "Note", "JobPrio"):
        shown = condor.queue(attribute)
        assert shown[first] == shown[second] != "undefined"
    assert last().identity == "condor@localhost"


def test_the_command_undoes_a_hold_of_a_running_job_after_asking(condor, cli):
    job = f"{condor.submit(SLEEPER)}.0"
    wait_until(lambda: condor.queue()[job] == "2", "the job to run")
    cli("--condor", "hold", job)
    wait_until(lambda: condor.queue("RemoteHost")[job] == "undefined", "its shadow to end")
    undo = ("--condor", "audit", last().id, "--undo")
    unasked = cli(*undo)
    assert (unasked.status, "will start anew" in unasked.err) == (2, True)
    assert cli("--read-only", *undo, "--yes").status == 1
    assert condor.queue()[job] == "5"
    assert cli(*undo, "--yes", "--json").outcomes == {job: "done"}
    assert cli(*undo, "--yes").status == 1


def test_the_command_reports_what_it_leaves_alone(daemon, cli):
    jobs = [str(daemon.submit(UNTIL_LET_GO, "requirements = false")) for _ in range(2)]
    pool = ("--state", daemon.state)
    cli(*pool, "hold", *jobs)
    undo = (*pool, "audit", last().id, "--undo", "--yes", "--json")
    cli(*pool, "release", jobs[1])
    ran = cli(*undo)
    assert (ran.status, ran.outcomes) == (1, {jobs[0]: "done", jobs[1]: "wrong-state"})
    assert cli(*undo).outcomes == dict.fromkeys(jobs, "wrong-state")


def test_a_factory_is_resumed_with_its_jobs(condor, cli):
    cluster = condor.submit(NEVER_RUNS + "max_materialize = 2", 9)
    wait_until(lambda: len(condor.queue()) == 2, "the first jobs")
    cli("--condor", "hold", cluster)
    ran = cli("--condor", "audit", last().id, "--undo", "--yes", "--json")
    assert ran.outcomes == dict.fromkeys([f"{cluster}", f"{cluster}.0", f"{cluster}.1"], "done")


def test_another_pools_change_is_not_undone_here(condor, daemon, cli):
    cli("--condor", "hold", condor.submit())
    ran = cli("--state", daemon.state, "audit", last().id, "--undo", "--yes")
    assert (ran.status, "was made to" in ran.err) == (2, True)


async def test_the_console_shows_its_own_changes_and_those_of_commands(daemon, cli):
    job = daemon.submit(UNTIL_LET_GO)
    daemon.until(job, JobStatus.RUNNING)
    async with running(open_pool(EmbeddedSource(daemon.state), read_only=False), (80, 24)) as term:
        await term.sees("job0")
        await term.press("h")
        await term.sees("Hold 1 job?")
        await term.press("y")
        await term.sees("■", without=["Hold 1 job?", "Working"])
        await term.press("A")
        await term.sees("hold 1.0", "$ condor_hold 1.0")
        cli("--state", daemon.state, "edit", job, "Note", '"[bold]x"')
        await term.sees('not set → "[bold]x"')
        await term.go_to("hold 1.0")
        await term.press("right", "down")
        await term.sees("running → held")
        await term.press("u")
        await term.sees("Undo 1 of 1?", "held → released")
        await term.press("y")
        await term.sees("release 1.0 (undo of")
    daemon.until(job, JobStatus.RUNNING)
