"""The watchdog's configuration, state file, clauses and metrics."""

import json
import re

import pytest

from scheduler_core.classad import parse
from scheduler_core.diagnosis.idle.exclude_machine import with_clause, without_clause
from scheduler_core.files.recording_options import RecordTable
from scheduler_core.model import Snapshot
from scheduler_core.pools import BadRequest, Refused
from scheduler_core.watchdog.config import load_config
from scheduler_core.watchdog.outputs import prometheus_text
from scheduler_core.watchdog.state import JobState, Problem, StateFile, WatchdogState
from tests.support.paths import ROOT, SNAPSHOTS
from tests.support.simulated_watchdog import SimulatedWatchdog, held

VERSION_1 = """{"version": 1, "actions": [1700000000.0],
 "jobs": {"ap#1.0#1": {"exclusions": {"n0": "TARGET.Machine =!= \\"n0\\""}, "restore_after": 0,
                       "releases": 2, "acted_on": "2 5 - -", "hold_reason": ""}},
 "problems": [{"rule": "hung", "severity": "warning", "headline": "h", "subjects": ["1.0"],
               "since": 5}]}"""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("intervall = 5", "intervall: unknown key; did you mean interval?"),
        ("interval = 0", "interval: it must be at least 1"),
        ("interval = ", "line 1|end of document"),
        ("version = 2", "version: this release reads version 1"),
        ("[move_off_silent]", "move_off_silent.constraint: it is missing; name the jobs"),
        ('[move_off_silent]\nconstraint = "A &&"', "move_off_silent.constraint: "),
        ("move_off_silent = true", "move_off_silent: expected a table"),
        ("[hold_hung]\nafter = 5", "hold_hung.subcode: it is missing"),
        ("[[release]]\ncode = 13\n[[release]]\ncode = 1", r"release\[2\].code: a person made"),
        ("[hold_hung]\nsubcode = 4\n[[release]]\ncode = 1\nsubcode = 5", "a person made"),
        ("[[release]]\ncode = 15", "a person made"),
        ("[[release]]\ncode = 13\ntries = 0", r"release\[1\].tries"),
        ("record = true", "record: expected a table"),
        ("[record]\nevery = 0", "record.every: it must be at least 1"),
        ('hook = "./missing"', "hook: .*missing is not a program"),
        ('prometheus = "no/such.prom"', "prometheus: .*no is no folder"),
    ],
)
def test_a_bad_configuration_is_refused_by_file_and_key(cli, tmp_path, text, said):
    path = tmp_path / "watchdog.toml"
    path.write_text(text)
    ran = cli("--condor", "--daemon", "--config", path)
    assert ran.status == 2
    assert re.search(rf"{re.escape(str(path))}(:\d+)?: .*({said})", ran.err)


def test_the_manuals_example_loads_however_it_is_saved(tmp_path):
    manual = (ROOT / "docs/watchdog.md").read_text()
    example = re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "a").write_text(example)
    (tmp_path / "b").write_bytes(
        example.replace("interval", "Interval").replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert load_config(tmp_path / "a") == load_config(tmp_path / "b")
    assert load_config(tmp_path / "a").rules == ["move_off_silent", "hold_hung", "release"]


def test_the_record_table_is_read_with_its_folder_and_its_lines(tmp_path):
    path = tmp_path / "watchdog.toml"
    path.write_text('[Record]\nTo = "past"\nevery = "2 min"\nkeep = "3 d"\nmax_size = "1 GB"\n')
    wanted = RecordTable(to=tmp_path / "past", every=120, keep=3 * 86400, max_bytes=1024**3)
    assert load_config(path).record == wanted
    path.write_text("[record]\n")
    assert load_config(path).record == RecordTable()
    path.write_text("")
    assert load_config(path).record is None
    path.write_text('interval = 5\n[record]\nkeep = "long"\n')
    with pytest.raises(BadRequest, match=r"watchdog.toml:3: record.keep: expected such as"):
        load_config(path)


@pytest.mark.parametrize("keep", ["7", '"7"', '"1M"'])
def test_how_long_to_keep_a_recording_needs_a_plain_unit(tmp_path, keep):
    path = tmp_path / "watchdog.toml"
    path.write_text(f"[record]\nkeep = {keep}\n")
    with pytest.raises(BadRequest, match=r"watchdog.toml:2: record.keep: give it a plain unit"):
        load_config(path)


def test_a_dump_gets_no_watchdog(cli):
    assert cli("--snapshot", SNAPSHOTS / "mixed", "--daemon").status == 2


def test_format_1_opens_whole_for_one_watchdog_at_a_time(tmp_path):
    (tmp_path / "state").write_text(VERSION_1)
    state = StateFile(tmp_path / "state")
    past = JobState(exclusions={"n0": 'TARGET.Machine =!= "n0"'}, releases=2, acted_on="2 5 - -")
    problem = Problem(rule="hung", severity="warning", headline="h", subjects=["1.0"], since=5)
    assert state.load() == WatchdogState(
        actions=[1.7e9], jobs={"ap#1.0#1": past}, problems=[problem]
    )
    with pytest.raises(Refused, match="another watchdog"):
        StateFile(tmp_path / "state")
    state.close()


def test_with_the_lock_file_removed_only_one_watchdog_can_save_and_so_act(tmp_path):
    first = StateFile(tmp_path / "state")
    (tmp_path / "state.lock").unlink()
    first.save(WatchdogState())
    with pytest.raises(Refused, match="another watchdog"):
        StateFile(tmp_path / "state")
    (tmp_path / "state.lock").unlink()
    second = StateFile(tmp_path / "state")
    second.save(WatchdogState(actions=[1.0]))
    with pytest.raises(OSError, match="another watchdog has taken over"):
        first.save(WatchdogState())
    assert second.load().actions == [1.0]
    first.close()
    second.close()


@pytest.mark.parametrize(
    "text", ["", "[]", VERSION_1[:80], VERSION_1.replace(": 2,", ': "2",'), '{"version": 2}']
)
def test_a_state_file_that_cannot_be_trusted_is_refused_and_kept(tmp_path, text):
    (tmp_path / "state").write_text(text)
    state = StateFile(tmp_path / "state")
    with pytest.raises(BadRequest, match=r"state (is damaged|has format version 2)"):
        state.load()
    state.close()
    assert (tmp_path / "state").read_text() == text


@pytest.mark.parametrize("old", ["true", "A || B", "(A) && (B)", "A ? B : C", 'X == "a && b)"'])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_two_clauses_come_out_in_either_order(old, order):
    clauses = [parse('TARGET.Machine =!= "a"'), parse('TARGET.Machine =!= "b\\""')]
    requirements = with_clause(with_clause(parse(old), clauses[0]), clauses[1])
    for index in order:
        requirements = without_clause(requirements, clauses[index])
    assert requirements.text == old


def test_a_pools_name_stays_inside_its_label():
    text = prometheus_text('a"\n\\', Snapshot(now=5), WatchdogState(), {}, is_paused=False)
    assert 'condor_watchdog_up{pool="a\\"\\n\\\\"} 1\n' in text


def test_events_metrics_and_the_state_keep_their_released_keys_and_name_a_rule_by_its_id(tmp_path):
    sim = SimulatedWatchdog(
        tmp_path, 'prometheus = "m"\n[[release]]\ncode = 13\nbackoff = 1', [held(1, 13)]
    )
    sim.run()
    problem, action = json.loads(json.dumps(sim.events))
    heading, of_problem = ["time", "pool", "event"], ["rule", "severity", "headline", "subjects"]
    assert list(problem) == [*heading, *of_problem, "since"]
    assert list(action) == [*heading, "action", "job", "outcome", "why", "message"]
    saved = json.loads((tmp_path / "state.json").read_text())
    released = json.loads(VERSION_1)
    assert saved.keys() == released.keys()
    assert saved["jobs"]["ap#1.0#1"].keys() == released["jobs"]["ap#1.0#1"].keys()
    assert saved["problems"][0].keys() == released["problems"][0].keys()
    assert problem["rule"] == saved["problems"][0]["rule"] == "held"
    assert 'rule="held",severity="warning"} 1\n' in (tmp_path / "m").read_text()
