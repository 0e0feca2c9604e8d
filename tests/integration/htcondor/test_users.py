"""Priorities on a real negotiator, and whom a real schedd takes us for."""

import pwd

import pytest

from condor_tui.settings.source_spec import CondorSource
from condor_tui.sources.open import open_pool
from scheduler_core.condor_cli.tools import why_turned_away
from scheduler_core.model import AccountSetting, Outcome, SetAccount
from scheduler_core.pools import CondorPool, Refused
from scheduler_core.transport.runner import LocalRunner
from tests.support.real_condor import SLEEPER, point_at, running_pool
from tests.support.tui import running
from tests.support.waiting import wait_until

CONFIG = """
GROUP_NAMES = lab, guests
GROUP_QUOTA_lab = 2
GROUP_QUOTA_DYNAMIC_guests = 0.25
DENY_WRITE = testuser@*
"""
FACTOR, USAGE, CEILING, _ = AccountSetting
BOB = "bob@localhost"


def records(condor, attribute):
    text = condor.run("condor_userprio", "-negotiator", "-allusers", "-af", "Name", attribute)
    return dict(line.split() for line in text.splitlines())


@pytest.fixture(scope="module")
def negotiated():
    with running_pool(CONFIG) as pool:
        pool.submit(SLEEPER + "accounting_group = lab", user="alice")
        pool.submit(SLEEPER, user="bob")
        wait_until(lambda: set(pool.queue().values()) == {"2"}, "both users to run")
        wait_until(lambda: BOB in records(pool, "Priority"), "bob's record")
        yield pool


@pytest.fixture
def condor(negotiated, monkeypatch):
    negotiated.run("condor_userprio", "-setfactor", BOB, 1000)
    return point_at(negotiated, monkeypatch)


def pool_of(user):
    return CondorPool(runner=LocalRunner(user=user, group=pwd.getpwnam(user).pw_gid, cwd="/"))


async def test_a_factor_is_previewed_set_and_undone(condor):
    async with running(open_pool(CondorSource(), read_only=False), (80, 24)) as terminal:
        await terminal.show_pane("Users")
        await terminal.sees("as condor", "lab.alice@localhost", without=["e policy"])
        await terminal.go_to(BOB)
        await terminal.type("p")
        await terminal.sees("It is 1,000 now")
        await terminal.type("0.5")
        await terminal.press("enter")
        await terminal.sees("must lie between 1 and")
        await terminal.press("ctrl+u", *"5000", "enter")
        await terminal.sees("1,000 → 5,000")
        await terminal.press("y")
        await terminal.is_on(" 5,000 ")
        assert float(records(condor, "PriorityFactor")[BOB]) == pytest.approx(5000)

        await terminal.press("A")
        await terminal.sees(f"condor_userprio -setfactor {BOB} 5000")
        await terminal.press("u")
        await terminal.sees("5000 → 1000")
        await terminal.press("y")
        await terminal.sees(f"-setfactor {BOB} 5000", "1 done", without=["Undo 1 of 1?"])
        await terminal.until(lambda: terminal.text.count("set factor") == 2, "the undo's record")
    assert float(records(condor, "PriorityFactor")[BOB]) == pytest.approx(1000)


async def test_a_groups_quota_is_explained_by_lines_that_work(condor):
    async with running(open_pool(CondorSource(), read_only=False), (80, 24)) as terminal:
        await terminal.show_pane("Users")
        await terminal.sees("lab.alice@localhost")
        await terminal.go_to("guests")
        await terminal.press("c")
        await terminal.sees("GROUP_QUOTA_DYNAMIC_guests = 0.25", "condor_reconfig")
        await terminal.press("escape")
        await terminal.go_to("lab ")
        await terminal.press("c")
        await terminal.sees("GROUP_QUOTA_lab = 2", "cannot be")
        line = next(each for each in terminal.lines if "GROUP_QUOTA_lab" in each).strip("│ ")
    with (condor.folder / "condor_config").open("a") as config:
        config.write(line.replace("2", "3") + "\n")
    condor.run("condor_reconfig", "-negotiator")
    wait_until(lambda: records(condor, "ConfigQuota").get("lab") == "3.0", "the new quota")


def test_a_ceiling_and_usage_are_set_and_read_back(condor, cli):
    def bob():
        return next(each for each in cli("--condor", "users", "--json").json if each["name"] == BOB)

    with CondorPool() as pool:
        for ceiling in (0, 4, None):
            (result,) = pool.act_on_accounts(SetAccount(CEILING, ceiling), [BOB])
            assert (result.outcome, bob()["quota"]) == (Outcome.DONE, ceiling)
        outcomes = [pool.act_on_accounts(SetAccount(USAGE, n), [BOB])[0].outcome for n in (30, 0)]
        assert outcomes == [Outcome.DONE, Outcome.DENIED]
        assert pool.act_on_accounts(SetAccount(FACTOR, 1000), [BOB])[0].outcome is Outcome.UNCHANGED
    assert bob()["usage"] == pytest.approx(30, rel=0.02)


def test_a_mistyped_name_makes_no_record(condor):
    before = records(condor, "Priority").keys()
    with CondorPool() as pool:
        results = pool.act_on_accounts(SetAccount(FACTOR, 7), ["bbo@localhost", "bob", "lab"])
    assert [each.outcome for each in results] == ["not-found", "not-found", "denied"]
    assert all(f"did you mean {BOB}?" in each.message for each in results[:2])
    assert records(condor, "Priority").keys() == before


@pytest.mark.parametrize("setting", AccountSetting)
def test_only_an_admin_may(condor, setting):
    with pool_of("bob") as pool:
        assert pool.identity() == BOB
        (result,) = pool.act_on_accounts(SetAccount(setting, 2), [BOB])
    assert result.outcome is Outcome.DENIED
    assert "ALLOW_ADMINISTRATOR" in result.message


def test_a_user_whom_the_schedd_refuses_is_told_as_whom(condor):
    with (
        pool_of("testuser") as pool,
        pytest.raises(Refused, match=r"as testuser@localhost \(by FS"),
    ):
        pool.identity()


@pytest.mark.each_release
async def test_a_failed_authentication_is_one_sentence(condor, monkeypatch, cli):
    monkeypatch.setenv("_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS", "KERBEROS")
    ran = cli("--condor", "queue")
    assert "authentication failed" in ran.err
    assert "may be down" not in ran.err
    async with running(open_pool(CondorSource(), read_only=False), (160, 30)) as terminal:
        await terminal.sees("authentication failed", without=["as condor"])


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("AUTHENTICATE:1004:Failed to authenticate using KERBEROS", "kinit"),
        ("Failed to authenticate using FS|Failed to authenticate using IDTOKENS", "condor_token_"),
        ('"DENIED" from server for user unauthenticated@unmapped using no', "could not tell who"),
    ],
)
def test_each_way_of_failing_has_its_remedy(said, advice):
    assert advice in why_turned_away(said)
