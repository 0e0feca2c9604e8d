"""The commands' JSON comes from the columns' fields, and scripts read its keys."""

import pytest

from tests.support.paths import SNAPSHOTS


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("leases", "job slot state duration last_heard remaining"),
        ("users", "name is_group priority factor cores quota running idle held usage core_hours"),
    ],
)
def test_the_keys_of_a_commands_json_stay_as_released(cli, command, keys):
    rows = cli("--snapshot", SNAPSHOTS / "dead-node", command, "--json").json
    assert list(rows[0])[: len(keys.split())] == keys.split()
