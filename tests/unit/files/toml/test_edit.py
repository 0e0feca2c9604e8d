"""An edit of a TOML file changes the values concerned, and nothing else."""

import copy
import random
import tomllib

import pytest

from scheduler_core.files.pool_toml.file import edited_pool_config
from scheduler_core.files.toml.edit import edited_toml
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import read_toml_text, save_toml_text

POOL = """\
# Our pool.

limits.matlab = 2   # licences
ec2 = { poll_interval = 30 }  # inline

[Pool]
Lease   = "2 min"   # long enough
# name = "old"

# --- People ---

# Physics
[[group]]
name = "physics"
quota = 4  # agreed
users = [
  "ann",  # head
  "ben",  # student
  "cy",  # guest
]

# Chemistry
[[group]]
name = "chem"

# Ann
[[user]]
name = "ann"
priority = 2

# The big one
[[machine]]
name = "big"
start = '''
/*
# not a comment */
[a = 1].a == 1'''
[machine.attributes]
Fast = true  # since May

[[machine]]
name = "small"
# The end.
"""


@pytest.mark.parametrize(
    ("changes", "old", "new"),
    [
        ({"pool.lease": "2 min", "policy.periodic_hold": None}, "", ""),
        ({"pool.lease": 45}, '"2 min"   #', "45   #"),
        ({"pool.lease": None}, 'Lease   = "2 min"   # long enough\n', ""),
        ({"pool.name": "new"}, "enough\n", 'enough\nname = "new"\n'),
        ({"limits.matlab": 3}, "matlab = 2", "matlab = 3"),
        ({"limits.db.write": 1}, "licences\n", 'licences\nlimits."db.write" = 1\n'),
        ({"ec2.poll_interval": 9}, "= 30 }", "= 9 }"),
        ({"group.physics.quota": 8}, "quota = 4", "quota = 8"),
        ({"group.physics.users": ["ann", "cy"]}, '  "ben",  # student\n', ""),
        ({"group.physics.users": ["ann", "ben", "cy", "di"]}, "guest\n", 'guest\n  "di",\n'),
        ({"group.chem.quota": 1}, '"chem"\n', '"chem"\nquota = 1\n'),
        ({"group.chem": {"quota": 1}}, '"chem"\n', '"chem"\nquota = 1\n'),
        ({"group.chem.name": "bio"}, '"chem"', '"bio"'),
        ({"user.ann": None}, '[[user]]\nname = "ann"\npriority = 2\n\n', ""),
        ({"user.bo": {}}, "priority = 2\n", 'priority = 2\n\n[[user]]\nname = "bo"\n'),
        ({"machine.big.attributes": {"Fast": False}}, "Fast = true", "Fast = false"),
        ({"machine.big.cpus": 2}, "== 1'''\n", "== 1'''\ncpus = 2\n\n"),
        ({"machine.small.attributes": {"A": 1}}, "end.\n", "end.\nattributes = { A = 1 }\n"),
        ({"machine.small": None}, '[[machine]]\nname = "small"\n', ""),
        (
            {"policy.periodic_hold": 'Owner == "x"'},
            "# The end.\n",
            "# The end.\n\n[policy]\nperiodic_hold = 'Owner == \"x\"'\n",
        ),
    ],
)
@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_value_changes(changes, old, new, mark, line_end):
    assert not old or POOL.count(old) == 1
    edited = edited_pool_config(mark + POOL.replace("\n", line_end), changes)
    assert edited == mark + POOL.replace(old, new).replace("\n", line_end)


def test_kinds_that_alternate_are_regrouped_with_their_comments():
    a, b, c = (
        f'\n# {n}\n[[{k}]]\nname = "{n}"\n'
        for k, n in [("user", "a"), ("group", "b"), ("user", "c")]
    )
    edited = edited_pool_config(f"version = 1\n{a}{b}{c}", {"user.c.priority": 2})
    assert edited == f"version = 1\n{a}{c}priority = 2\n{b}"


def test_a_new_file_names_its_format():
    assert edited_pool_config("", {"pool.lease": 9}) == "version = 1\n\n[pool]\nlease = 9\n"


def test_saving_keeps_the_link_the_mode_the_bom_and_the_line_ends(tmp_path):
    real, link = tmp_path / "real.toml", tmp_path / "pool.toml"
    saved = POOL.replace("\n", "\r\n").encode("utf-8-sig")
    real.write_bytes(saved)
    real.chmod(0o640)
    link.symlink_to(real)
    save_toml_text(link, edited_pool_config(read_toml_text(link), {"group.physics.quota": 8}))
    assert real.read_bytes() == saved.replace(b"quota = 4", b"quota = 8")
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


LAYOUTS = [
    POOL,
    "",
    "# Only a comment",
    "# Mine\n[a.b]\nx = 1\n# Inner\n[a.b.c]\ny = 'z'\n\n# Other\n[a.d]\nx = [1]\n# Last",
]
SCATTERED = [
    "[a.b]\nx = 1\n[c]\n  y.z = 2\n  w = 3\n  y.v = [1, 2]\n[a]\nq = 1\n[a.d.e]",
    'u = [\n  { name = "a", x = 1 }, # one\n  { name = "b", y.z = 1 },\n]\nt = { a.b = 1, c = {} }',
    "a.b.c = 1\nz = 1\na.d = 2\n[a.e]\nf = 1\n[[m]]\nname = 1\n[x]\n[m.k]\nv = 1\n[[m]]\nname = 2",
]
VALUES = [1, True, 2.5, 'a"b', "\x1b'\n", ["p", "q"], {"k": 1}, {"k": {"l": "m"}, "n": 2}]


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def without_empties(value):
    if isinstance(value, list):
        return [without_empties(each) for each in value]
    if not isinstance(value, dict):
        return value
    pruned = {key: without_empties(each) for key, each in value.items()}
    return {key: each for key, each in pruned.items() if each not in ({}, [])}


def change_something(document, chance):
    target, value = chance.choice(list(containers(document))), copy.deepcopy(chance.choice(VALUES))
    if isinstance(target, dict):
        key = chance.choice([*(key for key in target if key != "name"), "new", "a b.c"])
        target[key] = value
        if chance.random() < 0.3:
            del target[key]
    elif target and chance.random() < 0.5:
        del target[chance.randrange(len(target))]
    else:
        is_of_tables = target and isinstance(target[0], dict)
        target.append({"name": chance.random(), "v": value} if is_of_tables else "r")


@pytest.mark.parametrize("layout", LAYOUTS + SCATTERED)
def test_any_edit_of_any_layout_says_what_was_wanted(layout):
    chance = random.Random(1)
    for _ in range(40):
        text = layout
        for _ in range(3):
            wanted = tomllib.loads(text)
            for _ in range(chance.randint(1, 4)):
                change_something(wanted, chance)
            try:
                before, text = text, edited_toml(text, wanted)
            except TomlFileError:
                assert layout in SCATTERED, (text, wanted)
                continue
            assert without_empties(tomllib.loads(text)) == without_empties(wanted), before
        comments = [line for line in layout.splitlines() if line[:1] == "#" and "not a" not in line]
        assert [line for line in text.splitlines() if line in comments] == comments
