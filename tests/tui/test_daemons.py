"""The Daemons pane, on a pool in memory."""

from dataclasses import replace

from scheduler_core.model import Outcome, Result
from scheduler_core.model.actions import Reconfig, Restart
from scheduler_core.pools import ReadOnlyPool
from tests.support.ads import ad
from tests.support.memory_pool import MemoryPool, job
from tests.support.tui import running

DAEMONS = (
    ad('MyType = "DaemonMaster"; Name = "n1"; Machine = "n1"'),
    ad('MyType = "StartD"; Name = "gpu@n1"; Machine = "n1"'),
    ad(
        'MyType = "Scheduler"; Name = "ap"; RecentDaemonCoreDutyCycle = 0.99;'
        'TopCaller = "bob@x"; TopCallerHandler = "command_query_job_ads"'
    ),
)


class WithDaemons(MemoryPool):
    def __init__(self):
        super().__init__([job(1), job(2, Owner="bob")])
        self.is_asked = False

    def snapshot_for(self, needs, *, wait=None):
        self.is_asked = "daemons" in needs.parts
        return replace(self.snapshot(), daemons=DAEMONS if self.is_asked else None)

    def perform(self, action, targets):
        self.acts.append((action, targets))
        return [Result(each, Outcome.DONE, "so it is") for each in targets]


async def test_daemons_are_read_only_while_shown_and_enter_leads_to_the_heaviest_user():
    async with running(pool := WithDaemons(), (80, 24), "Daemons") as terminal:
        await terminal.sees("1 not well")
        await terminal.is_on("saturated")
        await terminal.press("enter")
        await terminal.sees("2.0", without=["alice"])
        await terminal.until(lambda: not pool.is_asked, "a reading without the daemons")
        await terminal.show_pane("Doctor")
        await terminal.sees("The schedd ap is saturated")


async def test_the_keys_restart_the_daemon_and_reconfigure_its_machine():
    async with running(pool := WithDaemons(), pane="Daemons") as terminal:
        await terminal.sees("1 not well")
        await terminal.go_to("gpu@n1")
        for keys, question in [(["r", "tab"], ", and evict?"), (["f"], "Reconfigure 1 machine?")]:
            await terminal.press(*keys)
            await terminal.sees(question)
            await terminal.press("y")
            await terminal.sees("so it is")
            await terminal.press("escape")
        assert pool.acts == [(Restart("startd", evict=True), ["gpu@n1"]), (Reconfig(), ["n1"])]


async def test_a_read_only_pool_offers_neither_key():
    async with running(ReadOnlyPool(WithDaemons()), pane="Daemons") as terminal:
        await terminal.sees("1 not well", without=["restart", "reconfig"])
