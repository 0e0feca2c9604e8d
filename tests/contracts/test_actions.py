"""What a new action or ability must have, so that a half-made one fails here."""

import re
import subprocess
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path
from typing import get_args

import pytest

from condor_tui.sources.audit_log import personal_trail
from scheduler_core.audit.pool import AuditedPool
from scheduler_core.audit.undo import OBSTACLES
from scheduler_core.classad import Expr
from scheduler_core.condor_cli.change_commands import nearest_commands
from scheduler_core.model import Ability, Drain, JobAction, JobId, MachineAction, actions
from scheduler_core.model.actions import ACTIONS, TargetKind
from scheduler_core.pools import CondorPool, EmbeddedPool, PoolError, ReadOnlyPool, Refused
from scheduler_core.transport.runner import ToolError
from scheduler_core.wire.messages import read_action, write_action
from tests.support.memory_pool import AcceptingPool, job
from tests.support.paths import DOCS

#: Arguments for the actions that need some.
ARGUMENTS = {
    actions.Edit: ("Size", Expr("2")),
    actions.SetPriority: (-5,),
    actions.SetAccount: (actions.AccountSetting.USAGE, 1),
    actions.CancelLease: (actions.AccountSetting.FLOOR,),
    actions.CapUser: (2,),
    actions.SubmitJobs: (Path("job.sub"), {"n": "1"}),
    actions.ReplacePolicy: ("", ""),
    actions.StopDaemon: (True,),
    actions.Restart: ("schedd",),
}


def example(kind):
    return kind(*ARGUMENTS.get(kind, ()))


def targets_of(action):
    return [JobId(1, 0)] if action.target is TargetKind.JOB else ["name"]


@pytest.fixture(params=ACTIONS)
def action(request):
    return example(ACTIONS[request.param])


class NoTools:
    def run(self, *_, **__):
        raise ToolError("there are no tools")

    def close(self):
        pass


def test_a_pool_performs_just_the_actions_that_it_lists(action, tmp_path):
    with CondorPool(runner=NoTools()) as live, EmbeddedPool(tmp_path) as embedded:
        assert action.ability in live.info.abilities | embedded.info.abilities
        for pool in (live, embedded):
            with pytest.raises(PoolError) as caught:
                pool.perform(action, targets_of(action))
            is_refused = "does not offer" in str(caught.value)
            assert is_refused == (action.ability not in pool.info.abilities)
        if action.ability in embedded.info.abilities:
            assert nearest_commands(action, ["1.0"])


def test_an_action_is_recorded_under_its_documented_name(action):
    AuditedPool(inner := AcceptingPool([job(1)]), personal_trail()).perform(
        action, targets_of(action)
    )
    (record,) = personal_trail().read(9).records
    assert inner.acts == [(action, targets_of(action))]
    assert (record.action, record.has_succeeded) == (action.name, True)
    assert f"`{action.name}`" in re.search(r"\| `action` .*", (DOCS / "audit.md").read_text())[0]


def test_read_only_refuses_an_action(action):
    pool = ReadOnlyPool(inner := AcceptingPool())
    with pytest.raises(Refused, match="read-only"):
        pool.perform(action, targets_of(action))
    assert (inner.acts, action.ability in pool.info.abilities) == ([], False)


def test_an_action_on_jobs_can_be_planned(action):
    assert isinstance(action, JobAction | actions.SshToJob) == (action.target is TargetKind.JOB)


def test_an_undo_first_checks_for_later_changes(action):
    fields = action.audit_fields()
    has_undo = action.undo(fields.attribute, "1") or isinstance(action, actions.ReplacePolicy)
    assert bool(has_undo) == (action.name in OBSTACLES)


def test_every_ability_to_change_a_pool_has_an_action():
    assert {kind.ability for kind in ACTIONS.values()} == {a for a in Ability if a.changes_pool}


def test_an_ability_must_say_whether_it_changes_the_pool():
    with pytest.raises(ValueError, match="unpack"):
        Ability._new_member_(Ability, "logs")
    assert not Ability._new_member_(Ability, "logs", False).changes_pool


def test_nobody_offers_a_new_ability(tmp_path):
    probe = """if True:
        from scheduler_core.model import Ability
        Ability._member_map_["NEW"] = new = Ability._new_member_(Ability, "new", False)
        new._name_ = "NEW"
        Ability._member_names_.append("NEW")
        assert new in list(Ability)
        from scheduler_core.pools import CondorPool, DumpPool, EmbeddedPool
        for pool in (CondorPool(), DumpPool("."), EmbeddedPool(".")):
            assert new not in pool.info.abilities, pool
    """
    for name in ("jobs.ads", "slots.ads", "history.ads"):
        (tmp_path / name).touch()
    environment = {"PYTHONPATH": str(DOCS.parent)}
    subprocess.run([sys.executable, "-c", probe], cwd=tmp_path, env=environment, check=True)


def test_the_daemon_knows_actions_by_their_released_names():
    examples = [example(kind) for kind in get_args(JobAction | MachineAction)]
    assert [read_action(write_action(each)) for each in examples] == examples
    released = "hold release remove vacate edit priority drain cancel-drain"
    assert {write_action(each)["kind"] for each in examples} >= set(released.split())


def test_a_request_may_leave_out_only_what_has_a_default():
    assert read_action({"kind": "drain", "evict": True}) == Drain(evict=True)
    with pytest.raises(ValueError, match="expected str"):
        read_action({"kind": "edit", "attribute": "A"})


def test_an_action_is_an_immutable_value(action):
    assert [kind for kind in ACTIONS.values() if example(kind) == action] == [type(action)]
    with pytest.raises(FrozenInstanceError):
        action.name = "other"


def test_actions_are_told_apart_and_shown_by_their_fields():
    assert len({actions.Hold("a"), actions.Hold("a"), actions.Hold("b")}) == 2
    assert repr(actions.Hold("a")) == "Hold(reason='a', subcode=0)"
