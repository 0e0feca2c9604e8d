"""Help, the version and Ctrl-C."""

import shlex

import pytest

from condor_tui.cli.command_table import COMMANDS
from condor_tui.cli.parser import parse_arguments
from tests.support.memory_pool import MemoryPool, job


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_the_grammar_accepts(cli, name):
    examples = cli(name, "--help").out.partition("examples:\n")[2].splitlines()
    lines = [shlex.split(example.partition(" > ~")[0]) for example in examples]
    assert name in [parse_arguments(words[1:]).command for words in lines]
    assert f"\n    {name}" in cli("--help", "queue").out


def test_the_version(cli):
    assert cli("--version").out.startswith("condor-tui 0.")


def test_ctrl_c_in_an_action_says_where_to_look(cli, monkeypatch):
    class Interrupted(MemoryPool):
        def act(self, action, ids):
            if self.acts:
                raise KeyboardInterrupt
            return super().act(action, ids)

    pool = Interrupted([job(1, proc) for proc in range(3)])
    monkeypatch.setattr("condor_tui.sources.open.open_unwrapped", lambda *_, **__: pool)
    monkeypatch.setattr("scheduler_core.pools.plans.BATCH_SIZE", 1)
    ran = cli("--condor", "hold", "1")
    assert ran.status == 130
    assert "may have been made" in ran.err
    (record,) = cli(*ran.err.split("`")[1].split()[1:], "--json").json
    outcomes = {item["subject"]: item["outcome"] for item in record["items"]}
    assert outcomes == {"1.0": "done", "1.1": "unknown"}


def test_ctrl_c_before_any_change_is_quiet(cli, monkeypatch):
    class Interrupted(MemoryPool):
        def jobs(self, *_, **__):
            raise KeyboardInterrupt

    monkeypatch.setattr("condor_tui.sources.open.open_unwrapped", lambda *_, **__: Interrupted())
    ran = cli("--condor", "hold", "1")
    assert (ran.status, ran.err.splitlines()[1:]) == (130, [])
