"""Users' records, temporary values, limits, owners and suspension, on two real schedds."""

import psutil
import pytest

from condor_tui.settings.source_spec import CondorSource
from condor_tui.sources.audit_log import personal_trail
from condor_tui.sources.open import open_pool
from scheduler_core.model import JobId, Outcome
from scheduler_core.model.actions import (
    AccountSetting,
    CancelLease,
    CapUser,
    DisableUser,
    SetAccount,
    Suspend,
)
from tests.support.real_condor import (
    NEVER_RUNS,
    SECOND_SCHEDD,
    SERIES,
    SLEEPER,
    point_at,
    running_pool,
)
from tests.support.tui import running
from tests.support.waiting import wait_until

CONFIG = f"""{SECOND_SCHEDD}
NUM_CPUS = 16
NEGOTIATOR_INTERVAL = 2
UPDATE_INTERVAL = 2
GROUP_NAMES = lab, lab.optics
GROUP_QUOTA_lab = 6
GROUP_QUOTA_lab.optics = 4
Matlab_LIMIT = 3
SPARE_LIMIT = 7
CONCURRENCY_LIMIT_DEFAULT_db = 1
"""
SECOND, BOB = "second@localhost", "bob@localhost"
BOTH = (f"localhost#{BOB}", f"{SECOND}#{BOB}")
only_25 = pytest.mark.skipif(SERIES == 23, reason="HTCondor 23 does not offer it")


@pytest.fixture(scope="module")
def busy():
    """Of matlab, bob holds 2 on the second schedd, and alice holds 1 and waits with 2."""
    with running_pool(CONFIG) as pool:
        pool.submit(SLEEPER + "concurrency_limits = MATLAB:2", user="bob", schedd=SECOND)
        wait_until(lambda: pool.queue(schedd=SECOND) == {"1.0": "2"}, "bob's job to run")
        pool.submit(SLEEPER + "concurrency_limits = matlab, db.a\naccounting_group = lab.optics", 3)
        pool.submit(NEVER_RUNS, 2, user="bob")
        wait_until(lambda: pool.queue()["1.0"] == "2", "alice's job to run")
        wait_until(lambda: list(pool.slots("Activity").values()).count("Busy") == 2, "the claims")
        yield pool


@pytest.fixture
def condor(busy, monkeypatch):
    yield point_at(busy, monkeypatch)
    for target in ((), ("-name", SECOND)):
        busy.run("condor_qusers", *target, "-enable", BOB)
        busy.run("condor_qusers", *target, BOB, "-edit", "MaxJobsRunning=undefined")
        busy.run("condor_release", *target, "-all", check=False)


@pytest.fixture
def live(cli, condor):
    return lambda *words: cli("--condor", *words)


@pytest.fixture
def undo(live):
    """Undo a record, by default the newest."""
    return lambda record=None: live("audit", record or last_change(), "--undo", "--yes", "--json")


def last_change():
    return personal_trail().read(1).records[0].id


def row(live, name=BOB):
    return next(each for each in live("users", "--json").json if each["name"] == name)


def at_schedds(condor, attribute):
    query = ("-constraint", f'User == "{BOB}"', "-af", attribute)
    return [condor.run("condor_qusers", *at, *query).strip() for at in ((), ("-name", SECOND))]


def at_negotiator(condor, attribute):
    text = condor.run("condor_userprio", "-negotiator", "-allusers", "-af", "Name", attribute)
    return dict(line.split() for line in text.splitlines())[BOB]


@pytest.mark.each_release
def test_a_user_is_disabled_on_each_schedd_and_that_is_undone(condor, live, undo):
    schedd, said = condor.daemon("schedd").pid, 'see "mail" $HOME'
    assert live("user", "disable", "bob", "--dry-run").status == 0
    assert live("--read-only", "user", "disable", "bob").status == 1
    assert at_schedds(condor, "Enabled") == ["1", "1"]

    ran = live("user", "disable", "bob", "--reason", 'see "mail"\n$HOME', "--json")
    assert (ran.status, ran.outcomes) == (0, dict.fromkeys(BOTH, "done"))
    assert condor.daemon("schedd").pid == schedd  # A line break would have crashed it.
    assert (row(live)["disabled"], row(live)["disable_reason"]) == (True, said)
    with pytest.raises(AssertionError, match="disabled"):
        condor.submit(user="bob", schedd=SECOND)
    disabling = last_change()
    assert set(live("user", "disable", "bob", "--json").outcomes.values()) == {"unchanged"}

    assert live("user", "enable", BOTH[1], "--json").outcomes == {BOTH[1]: "done"}
    assert undo().status == 0
    assert at_schedds(condor, "DisableReason") == [said, said]
    condor.run("condor_qusers", "-disable", BOB, "-reason", "another admin's")
    assert undo(disabling).outcomes == {BOTH[0]: "wrong-state", BOTH[1]: "done"}
    assert at_schedds(condor, "Enabled") == ["0", "1"]


@pytest.mark.each_release
def test_a_mistyped_name_makes_no_record(condor, live):
    for words in (("enable", "bbo"), ("disable", "bbo"), ("cap", "bbo", 1), ("floor", "bbo", 1)):
        ran = live("user", *words, "--json")
        assert (ran.status, ran.outcomes) == (1, {"bbo": "not-found"})
    assert "bbo" not in condor.run("condor_qusers") + live("users").out
    assert f"{SECOND} has no record of alice" in live("user", "disable", "alice", "--dry-run").err


@pytest.mark.each_release
def test_a_cap_is_set_only_where_it_is_enforced(condor, live, undo):
    ran = live("user", "cap", "bob", 1, "--json")
    if SERIES == 23:
        assert (ran.status, ran.outcomes) == (1, dict.fromkeys(BOTH, "denied"))
        assert at_schedds(condor, "MaxJobsRunning") == ["undefined"] * 2
        condor.run("condor_qusers", BOB, "-edit", "MaxJobsRunning=1")
        assert row(live)["cap"] is None
        assert live("user", "cap", "bob", "none", "--json").outcomes[BOTH[0]] == "done"
        return
    assert (ran.status, row(live)["cap"]) == (0, 1)
    cluster = condor.submit(SLEEPER, user="bob", schedd=SECOND)
    assert "MaxJobsRunning allows 1" in live("why", f"{SECOND}#{cluster}.0").out
    condor.run("condor_rm", "-name", SECOND, cluster)
    assert live("user", "cap", "bob", "none").status == 0
    assert at_schedds(condor, "MaxJobsRunning") == ["undefined"] * 2
    assert undo().status == 0
    assert at_schedds(condor, "MaxJobsRunning") == ["1", "1"]


def test_a_disabled_user_with_no_cap_is_not_taken_for_capped_at_0(condor, live, cli, tmp_path):
    live("user", "disable", "bob")
    assert "MaxJobsRunning" not in live("why", "localhost#2.0").out
    live("snapshot", tmp_path / "dump")
    saved = row(lambda *words: cli("--snapshot", tmp_path / "dump", *words))
    assert (saved["disabled"], saved["cap"]) == (True, None)
    assert cli("--snapshot", tmp_path / "dump", "limits").out == live("limits").out


def test_a_schedd_that_is_down_is_named_and_the_other_is_changed(condor, live, monkeypatch):
    monkeypatch.setattr("scheduler_core.condor_cli.schedd.BRIEF", 1)
    with condor.frozen("schedd", "second"):
        ran = live("user", "disable", "bob", "--json")
    assert (ran.status, ran.outcomes) == (3, {BOTH[0]: "done", f"{SECOND}#bob": "unknown"})


@pytest.mark.each_release
def test_a_user_without_rights_changes_nothing(condor, connect):
    pool = connect(condor, "bob")
    changes = [DisableUser(), CapUser(3), SetAccount(AccountSetting.FLOOR, 3)]
    for action in [*changes, SetAccount(AccountSetting.FACTOR, 1, 60)]:
        assert {each.outcome for each in pool.perform(action, [BOB])} == {Outcome.DENIED}
    assert pool.act(Suspend(), [JobId(1, 0, "localhost")])[0].outcome is Outcome.DENIED
    assert (at_schedds(condor, "Enabled"), condor.queue()["1.0"]) == (["1", "1"], "2")


@pytest.mark.each_release
def test_a_floor_is_set_and_a_temporary_value_only_where_there_are_any(condor, live, undo):
    assert (live("user", "floor", "bob", 4).status, row(live)["floor"]) == (0, 4)
    assert (undo().status, at_negotiator(condor, "Floor")) == (0, "0")
    ran = live("user", "ceiling", "bob", 32, "--duration", "2s")
    if SERIES == 23:
        assert (ran.status, "needs HTCondor 25.11" in ran.out) == (1, True)
    else:
        assert ran.status == 0
    wait_until(lambda: at_negotiator(condor, "Ceiling") == "-1", "no ceiling")
    if SERIES != 23:
        assert "has ended" in undo().json[0]["message"]


@only_25
@pytest.mark.parametrize(
    ("setting", "attribute"),
    [("factor", "PriorityFactor"), ("ceiling", "Ceiling"), ("floor", "Floor")],
)
def test_an_undo_leaves_no_lease_behind(condor, live, undo, connect, setting, attribute):
    def state():
        value, end = (at_negotiator(condor, attribute + more) for more in ("", "LeaseExpiration"))
        return round(float(value)), int(end)

    assert live("user", setting, "bob", 20).status == 0
    lasting = last_change()
    assert live("user", setting, "bob", 30, "--for", "1h").status == 0
    temporary, (_, end) = last_change(), state()
    assert row(live)[f"{setting}_until"] == end
    assert live("user", setting, "bob", 40, "--for", "2h", "--json").outcomes[BOB] == "wrong-state"
    assert "temporary" in undo(lasting).json[0]["message"]
    (denied,) = connect(condor, "bob").perform(CancelLease(AccountSetting(setting)), [BOB])
    assert (denied.outcome, state()) == (Outcome.DENIED, (30, end))

    assert (undo(temporary).status, state()) == (0, (20, 0))
    assert (undo().status, state()) == (0, (30, pytest.approx(end, abs=5)))
    assert (live("user", setting, "bob", "cancel").status, state()) == (0, (20, 0))
    assert undo(lasting).status == 0


@pytest.mark.each_release
def test_limits_count_the_claims_of_schedds_that_are_not_in_view(live):
    limits = {each["name"]: each for each in live("--schedd", "localhost", "limits", "--json").json}
    figures = {name: (it["used"], it["maximum"], it["blocked"]) for name, it in limits.items()}
    assert figures == {"db.a": (1, 1, 2), "matlab": (3, 3, 2), "spare": (0, 7, 0)}
    assert limits["matlab"]["holders"] == [
        {"user": BOB, "amount": 2, "jobs": [f"{SECOND}#1.0"]},
        {"user": "alice@localhost", "amount": 1, "jobs": ["1.0"]},
    ]
    assert limits["matlab"]["waiting"][0]["jobs"] == ["1.1", "1.2"]


@pytest.mark.each_release
def test_a_group_counts_its_subgroups(live):
    wait_until(lambda: row(live, "lab")["cores"] == 1, "the negotiator's count")
    assert (row(live, "lab")["quota"], row(live, "lab")["demand"]) == (6, 3)
    assert "\n    lab.optics.alice@localhost " in live("users").out


@pytest.mark.each_release
def test_a_job_is_suspended_and_continued(condor, live, undo):
    def is_stopped():
        family = condor.daemon("startd").children(recursive=True)
        (job,) = (it for it in family if it.username() == "alice" and it.name() == "sleep")
        return job.status() == psutil.STATUS_STOPPED

    job = "localhost#1.0"
    ran = live("suspend", job, "localhost#1.1", "--json")
    assert ran.outcomes == {job: "done", "localhost#1.1": "wrong-state"}
    first = last_change()
    assert (condor.queue()["1.0"], is_stopped()) == ("7", True)
    assert "suspended on slot1" in live("why", job).out
    assert "continue it first" in live("vacate", job).out
    assert (live("continue", job).status, is_stopped()) == (0, False)
    assert (undo().status, is_stopped()) == (0, True)
    second = last_change()
    assert "anew since" in undo(first).json[0]["message"]
    assert (undo(second).status, condor.queue()["1.0"]) == (0, "2")


def test_an_owners_jobs_are_held_only_after_asking_and_over_ssh(condor, cli, sshd):
    sshd.on_login(condor.env)
    there = (*sshd.options, "--schedd", "localhost")
    assert cli(*there, "hold", "bob").status == 2
    ran = cli(*there, "hold", "bob", "Alice", "--yes", "--json")
    assert ran.outcomes == {"2.0": "done", "2.1": "done", "Alice": "not-found"}
    assert cli(*there, "user", "disable", "bob", "--reason", "it's $(full)").status == 0
    assert at_schedds(condor, "DisableReason") == ["it's $(full)", "undefined"]
    assert cli(*there, "limits").out == cli("--condor", *there[-2:], "limits").out


async def test_a_flood_is_stopped_from_the_users_row(condor):
    pool = open_pool(CondorSource(schedd="localhost"), read_only=False)
    async with running(pool, (80, 24)) as terminal:
        await terminal.show_pane("Users")
        await terminal.sees("└ lab.optics.alice")
        await terminal.go_to(BOB)
        await terminal.press("d")
        await terminal.sees("enabled → disabled")
        await terminal.press("r")
        await terminal.type("flood")
        await terminal.press("enter")
        await terminal.sees("enabled → disabled: flood")
        await terminal.press("y")
        await terminal.sees(f"{BOB}: disabled (flood)")
        await terminal.press("h")
        await terminal.sees("Hold 2 jobs?")
        await terminal.press("y")
        await terminal.sees("2 done")
        assert [condor.queue()[job] for job in ("1.0", "2.0", "2.1")] == ["2", "5", "5"]
        await terminal.press("m", "9", "enter")
        await terminal.sees("none → 9")
        await terminal.press("y")
        await terminal.sees("a cap of 9 running jobs")
        await terminal.press("l")
        await terminal.sees("bob 2, alice 1", "full")
        await terminal.press("enter")
        await terminal.sees("3 of 5 jobs")
