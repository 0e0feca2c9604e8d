"""The console and the command line each keep their own order of machines."""

from condor_tui.columns.slots import machine_columns
from scheduler_core.model import Machine

NAMES = ["node10.example", "Node9.example", "node.example", "node-a.example"]


def test_the_console_sorts_a_name_without_a_number_first():
    by_name = machine_columns((), with_schedd=False)[0].sort_key
    machines = sorted((Machine(name, ()) for name in NAMES), key=by_name)
    assert [machine.name for machine in machines] == NAMES[::-1]


def test_the_command_line_sorts_a_name_without_a_number_last(cli, tmp_path):
    ads = (f'Name = "slot1@{name}"\nMachine = "{name}"\n' for name in NAMES)
    (tmp_path / "slots.ads").write_text("\n".join(ads))
    (tmp_path / "jobs.ads").write_text("")
    listed = cli("--snapshot", tmp_path, "slots", "-af", "Machine").out.split()
    assert listed == ["Node9.example", "node10.example", "node-a.example", "node.example"]
