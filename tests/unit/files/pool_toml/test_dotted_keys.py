import pytest

from scheduler_core.files.pool_toml.dotted_keys import (
    differences,
    every_key,
    spelled,
    typed_value,
    value_at,
)
from scheduler_core.files.pool_toml.file import edited_pool_config
from scheduler_core.files.toml.fields import TomlFileError

SAVED = '\ufeff[Pool]\r\nLease = 30\r\n\r\n[[Machine]]\r\nName = "a.b"\r\ncpus = 2\r\n'


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("group.a.quota", " 8 ", 8),
        ("group.a.quota", "", None),
        ("machine.a.start", 'TARGET.Owner != "x" # y', 'TARGET.Owner != "x" # y'),
        ("machine.a.hours", "18:00-07:00", "18:00-07:00"),
        ("group.a.users", "ann, ben", ["ann", "ben"]),
        ("pool.name", "1\nshared = true", "1\nshared = true"),
    ],
)
def test_values_are_read_as_they_are_typed(key, text, value):
    assert typed_value(key, text) == value


def test_half_a_list_is_not_taken_for_a_name():
    with pytest.raises(TomlFileError, match=r"group\.a\.users: write a list"):
        typed_value("group.a.users", "[ann, ben]")


@pytest.mark.parametrize("key", ["pool.name", "group.a.users"])
@pytest.mark.parametrize(
    "value",
    ["", " x", "7", "true", '"q"', "[x", "a\nb", 2.5, [], ["a", "b"], {"a b": {"c": ["d"]}}],
)
def test_a_value_survives_being_shown_and_typed(key, value):
    assert typed_value(key, spelled(key, value)) == value


def test_unset_keys_are_listed_beside_those_that_are_set():
    keys = set(every_key(SAVED))
    assert {("pool", "lease", "30"), ("machine.a.b", "cpus", "2")} < keys
    assert {("machine.a.b", "start", ""), ("policy", "periodic_hold", "")} < keys


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [
        ("pool.lease", "30", "45"),
        ("pool.lease", "30", ""),
        ("limits.db.write", "", "3"),
        ("machine.a.b.attributes", "", "{ Fast = true }"),
        ("machine.a.b", '{ name = "a.b", cpus = 2 }', ""),
        ("record", "", "{ every = 5 }"),
        ("record", "", "{  }"),
        ("probe.db", "", '{ name = "db", command = "/bin/true" }'),
    ],
)
def test_an_edit_is_one_difference_and_its_old_value_takes_it_back(key, old, new):
    edited = edited_pool_config(SAVED, {key: typed_value(key, new)})
    assert differences(SAVED, edited) == [(key, old, new)]
    assert value_at(edited, key) == new
    assert differences(SAVED, edited_pool_config(edited, {key: typed_value(key, old)})) == []
