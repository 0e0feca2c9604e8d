"""The Users pane and the policy editor, with real keys on a real daemon."""

import getpass
import tomllib

import pytest

from condor_tui.settings.source_spec import EmbeddedSource
from condor_tui.sources.open import open_pool
from scheduler_core.model import AccountSetting, JobStatus, Outcome, SetAccount
from scheduler_core.operations.edit_pool_toml import draft_policy
from scheduler_core.pools import BadRequest, Refused
from tests.support.embedded import ONE_MACHINE, UNTIL_LET_GO
from tests.support.tui import running

ME = getpass.getuser()
LAB = f'# Ask Ann first.\n{ONE_MACHINE}\n[[group]]\nname = "lab"\nusers = ["{ME}"]\nquota = 1\n'


@pytest.fixture
def lab(start_daemon):
    daemon = start_daemon(LAB)
    daemon.until(daemon.submit(UNTIL_LET_GO, jobs=5), JobStatus.RUNNING)
    return daemon


def console(daemon, size=(80, 24), *, read_only=False):
    return running(open_pool(EmbeddedSource(daemon.state), read_only=read_only), size)


async def retype(terminal, text):
    await terminal.sees("Edit pool.toml")
    await terminal.press("ctrl+u")
    await terminal.type(text)
    await terminal.press("enter")


async def test_a_quota_shows_its_what_if_and_applies_with_no_restart(lab):
    pid = lab.pool.daemon_pid()
    async with console(lab) as terminal:
        await terminal.show_pane("Users")
        await terminal.sees(f"as {ME}", "a quota of 1 cores")
        await terminal.press("c")
        await terminal.sees("group.lab.quota = 1")
        await retype(terminal, "group.lab.quota = 3")
        await terminal.sees("group.lab.quota: 1 → 3", f"{ME} 1 → 3", "y yes")
        assert lab.config.read_text() == LAB
        await terminal.press("y")
        await terminal.sees("a quota of 3 cores")
        await terminal.until(
            lambda: terminal.app.main.pool_state.resources["Cpus"].in_use == 3, "three runs"
        )
        assert tomllib.loads(lab.config.read_text())["group"][0]["quota"] == 3
        assert lab.config.with_name("pool.toml.previous").read_text() == LAB

        await terminal.press("A")
        await terminal.sees("set group.lab.quota: 1 → 3")
        await terminal.press("u")
        await terminal.sees("group.lab.quota: 3 → 1", f"{ME} 3 → 1")
        await terminal.press("y")
        await terminal.sees("set group.lab.quota: 3 → 1")
    assert tomllib.loads(lab.config.read_text())["group"][0]["quota"] == 1
    assert lab.pool.daemon_pid() == pid


async def test_a_bad_value_names_its_key_and_a_declined_one_changes_nothing(lab):
    async with console(lab) as terminal:
        await terminal.press("E")
        await terminal.sees("The pool's policy")
        await terminal.type("/node1.start")
        await terminal.sees("start", without=["lease"])
        await terminal.press("enter")
        await terminal.go_to("start")
        await terminal.press("enter")
        await terminal.sees("machine.node1.start =")
        await terminal.type("Owner ==")
        await terminal.press("enter")
        await terminal.sees("✗ machine.node1.start")
        await terminal.type(' "nobody"')
        await terminal.press("enter")
        await terminal.sees("4 left with no slot", "1 → 0")
        await terminal.press("n")
        await terminal.sees("Queue")
    assert lab.config.read_text() == LAB
    assert lab.pool.slots().slots[0].ad["Start"].text == "true"


async def test_usage_is_set_and_outlives_the_daemon(lab):
    async with console(lab, (140, 40)) as terminal:
        await terminal.show_pane("Users")
        await terminal.go_to(f"lab.{ME}@")
        await terminal.type("u")
        await terminal.sees("The usage of")
        await terminal.type("40")
        await terminal.press("enter")
        await terminal.sees("→ 40")
        await terminal.press("y")
        await terminal.is_on("1,000 40 1")
        await terminal.press("enter")
        await terminal.sees("[1 Queue]", "AccountingGroup", "job0")
    lab.end()
    assert [round(ad.number("RecentUsage")) for ad in lab.start().pool.users()] == [40, 40]
    (result,) = lab.pool.act_on_accounts(SetAccount(AccountSetting.USAGE, 0), ["nobody"])
    assert result.outcome is Outcome.NOT_FOUND


async def test_read_only_offers_no_change(lab):
    async with console(lab, read_only=True) as terminal:
        await terminal.show_pane("Users")
        await terminal.sees("Enter jobs", without=["p priority", "e policy"])
        await terminal.press("p", "e", "E", "A")
        await terminal.sees("No change to this pool", without=["undo", "pool.toml"])


def test_somebody_elses_edit_is_not_overwritten(lab):
    draft = draft_policy(lab.pool, {"pool.lease": "30"})
    draft_policy(lab.pool, {"pool.lease": "90"}).apply(lab.pool)
    with pytest.raises(Refused, match="has changed since"):
        draft.apply(lab.pool)
    assert lab.pool.snapshot().settings["JOB_DEFAULT_LEASE_DURATION"] == "90"


def test_a_file_that_was_spoilt_by_hand_is_named_and_kept(lab):
    lab.config.write_text(LAB.replace("quota = 1", 'quota = "many"'))
    with pytest.raises(BadRequest, match=r"running policy stays: .*group\.lab\.quota"):
        draft_policy(lab.pool, {"pool.lease": "30"})
    assert lab.pool.users()[0].number("EffectiveQuota") == 1


def test_every_machine_of_a_pool_that_lists_none_is_its_host(start_daemon):
    pool = start_daemon("").pool
    (machine,) = pool.slots().machines
    draft_policy(pool, {"Machine.*.start": "false"}).apply(pool)
    assert [(s.machine, s.ad["Start"].text) for s in pool.slots().slots] == [
        (machine.name, "false")
    ]


def test_limits_are_shown_and_what_is_not_offered_is_said(start_daemon, cli):
    daemon = start_daemon(f"{ONE_MACHINE}\n[limits]\nsw = 1\n")
    job = daemon.submit(UNTIL_LET_GO, "concurrency_limits = sw.a", jobs=2)
    daemon.until(job, JobStatus.RUNNING)
    here = ("--state", daemon.state)
    limit = cli(*here, "limits", "--json").json[-1]
    assert [limit[key] for key in ("name", "used", "maximum", "blocked")] == ["sw.a", 1, 1, 1]
    for words in (("suspend", job), ("user", "disable", ME), ("user", "cap", ME, 1)):
        ran = cli(*here, *words)
        assert (ran.status, "(embedded) does not offer" in ran.err) == (1, True)
    assert "has no floors" in cli(*here, "user", "floor", ME, 1).out
    assert cli(*here, "user", "usage", ME, 5).status == 0
    assert set(cli(*here, "hold", ME, "--yes", "--json").outcomes.values()) == {"done"}
