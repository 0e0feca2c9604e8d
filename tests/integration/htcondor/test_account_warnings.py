"""The warnings of a preview, against what a real negotiator then does."""

import pytest

from condor_tui.common.styled_text import plain
from condor_tui.previews.undo import preview_undo
from condor_tui.previews.users import preview_accounts
from condor_tui.settings.source_spec import CondorSource
from condor_tui.sources.audit_log import personal_trail
from condor_tui.sources.open import open_pool
from scheduler_core.audit.undo import plan_undo
from scheduler_core.model import AccountSetting, SetAccount
from scheduler_core.model.accounting import setting_of
from tests.support.real_condor import SERIES, SLEEPER
from tests.support.waiting import wait_until

FACTOR, _, CEILING, _ = AccountSetting
BOB = "bob@localhost"


@pytest.fixture
def eight_cores(start_condor):
    condor = start_condor("NUM_CPUS = 8")
    condor.run("condor_userprio", "-setfactor", BOB, 1000)
    with open_pool(CondorSource(), read_only=False) as pool:
        yield condor, pool


def warnings_of(preview):
    return " ".join(text for text in map(plain, preview.lines) if text.startswith("!"))


def preview(pool, setting, value):
    return preview_accounts(pool, SetAccount(setting, value), [BOB])


@pytest.mark.each_release
def test_a_ceiling_below_the_smallest_slot_weight_stops_all_jobs(eight_cores):
    condor, pool = eight_cores
    assert "stops all of a user's jobs" in warnings_of(preview(pool, CEILING, 0))
    assert warnings_of(preview(pool, CEILING, 8)) == warnings_of(preview(pool, CEILING, None)) == ""
    too_low = preview(pool, CEILING, 7)
    assert "from starting: it is below the smallest slot weight, 8." in warnings_of(too_low)
    too_low.act(None)
    condor.submit(SLEEPER, user="bob")
    log = condor.folder / "log" / "NegotiatorLog"
    wait_until(lambda: "submitterCeiling remaining is 7" in log.read_text(), "bob's turn")
    assert set(condor.queue().values()) == {"1"}

    preview(pool, CEILING, 8).act(None)
    wait_until(lambda: "Busy" in condor.slots("Activity").values(), "the job to run")
    pool.snapshot()
    undo = preview_undo(pool, plan_undo(pool, personal_trail().read(1).records[0]))
    assert "when the pool is idle: the smallest slot weight is then 8." in warnings_of(undo)


def test_a_value_that_is_set_during_a_temporary_one_is_lost(eight_cores):
    condor, pool = eight_cores
    if SERIES == 23:
        pytest.skip("HTCondor 23 has no temporary settings")
    for setting, before, said in [(CEILING, None, "none"), (FACTOR, 1000, "1,000")]:
        condor.run("condor_userprio", f"-set{setting}", BOB, 16, "-duration", 3600)
        for value in (16, 32):
            shown = preview(pool, setting, value)
            assert f"is lost and the {setting} goes back to {said}." in warnings_of(shown)
        shown.act(None)
        condor.run("condor_userprio", f"-cancel{setting}lease", BOB)
        (record,) = [ad for ad in pool.users() if ad.string("Name") == BOB]
        assert setting_of(record, setting) == before
        assert warnings_of(preview(pool, setting, 32)) == ""
