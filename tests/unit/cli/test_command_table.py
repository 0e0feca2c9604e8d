"""The table names handlers and actions by strings, which mypy cannot check."""

import inspect
import shlex
from dataclasses import fields

import pytest

from condor_tui.cli.command_table import COMMANDS
from condor_tui.cli.dispatch import load_handler
from condor_tui.cli.invocation import Invocation
from condor_tui.cli.parser import parse_arguments
from scheduler_core.model.actions import ACTIONS
from tests.support.memory_pool import AcceptingPool, job


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_a_handler(name):
    command = COMMANDS[name]
    assert list(inspect.signature(load_handler(command)).parameters) == ["run"]
    assert command.action or not command.handler.endswith(":act")


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.action])
def test_a_command_performs_its_action_unless_in_a_dry_run(cli, monkeypatch, name):
    kind, words = ACTIONS[COMMANDS[name].action], shlex.split(COMMANDS[name].examples[0])
    options = vars(parse_arguments(words))
    assert {each.name for each in fields(kind)} - {"subcode"} <= options.keys()

    pool = AcceptingPool([job(1234, JobStatus={"release": 5, "continue": 7}.get(name, 2))])
    monkeypatch.setattr(Invocation, "pool", pool)
    monkeypatch.setattr(Invocation, "profile", None)
    if "dry_run" in options:
        cli(*words, "--dry-run")
        assert pool.acts == []
    cli(*words)
    assert [type(action) for action, _ in pool.acts] == [kind]
