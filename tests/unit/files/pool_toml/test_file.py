import dataclasses

import pytest

from scheduler_core.files.pool_toml import model, schema
from scheduler_core.files.pool_toml.file import (
    edited_pool_config,
    load_pool_config,
    parse_pool_config,
)
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.files.toml.file import save_toml_text
from scheduler_core.policy.fair_share import UsageAccount, application_of, weight_of

ENTRIES = ("machines", "probes", "groups", "users", "applications", "routes")
PLAIN = """\
[pool]
lease = "2 min"  # a comment
[[machine]]
name = "nœud"
cpus = 4
memory = "8 GB"
start = 'TARGET.Owner != "guest"'
"""
MACHINE = '[[machine]]\nname = "n"\n'


def test_the_smallest_file():
    config = parse_pool_config(PLAIN)
    machine = config.machines["nœud"]
    assert (config.lease, machine.cpus, machine.memory_mb) == (120, 4, 8192)
    assert machine.start.text == 'TARGET.Owner != "guest"'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(" = ", "\t=\t").replace("\n", "\n\n").rstrip(),
        PLAIN.replace("[machine]", "[Machine]").replace("cpus", "CPUs").replace("8 GB", "8gib"),
        PLAIN.replace('"8 GB"', "8192").replace('"2 min"', "120"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "pool.toml").write_bytes(text.encode())
    assert load_pool_config(tmp_path / "pool.toml") == parse_pool_config(PLAIN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 2\nnovelty = 1", "version: the file has format 2"),
        ("[pool\n", "line 1"),
        ("[pool]\nleese = 5", "pool.leese: unknown key; did you mean lease?"),
        ("[pool]\nlease = 1", "pool.lease: it must be at least 3"),
        ("[pool]\nlease = nan", "pool.lease: expected a number"),
        ("[pool]\nlease = 5\nLease = 6", "pool.Lease: it is given twice"),
        ('[pool]\nshared = "yes"', "pool.shared: expected true or false"),
        ('[pool]\ntime_zone = "Mars/Base"', "pool.time_zone: 'Mars/Base' is not a time zone"),
        ("[policy]\nperiodic_hold = 'a +'", "policy.periodic_hold: "),
        ("[limits]\ndb = -1", "limits.db: expected a number"),
        ('[machine]\nname = "n"', "machine: begin each one with [[machine]]"),
        ("[[machine]]\ncpus = 1", "machine.1.name: it is missing"),
        ('[[machine]]\nname = "a/b"', "machine.a/b.name: use up to 63"),
        (MACHINE * 2, "machine.n.name: it is given twice"),
        (MACHINE + "cpus = 1.5", "machine.n.cpus: expected a whole number"),
        (MACHINE + 'memory = "lots"', "machine.n.memory: expected such as"),
        (MACHINE + 'hours = "6pm-7am"', "machine.n.hours: '6pm-7am' is not a span"),
        (MACHINE + 'at_close = "vacate"', "machine.n.at_close: it means nothing without hours"),
        (MACHINE + "cpus = 2\nstatic_slots = 3", "machine.n.static_slots"),
        (MACHINE + "resources = { cpus = 2 }", "machine.n.resources: cpus has a key of its own"),
        (MACHINE + "gpus = [0, 0]", "machine.n.gpus: a device is listed twice"),
        ('[[user]]\nname = "a"\npriority = 0', "user.a.priority: it must be at least"),
        ('[[probe]]\nname = "p"\ncommand = "x"\nmachines = ["m"]', "probe.p.machines: there is no"),
        ('[[application]]\nname = "a"', "application.a.paths: it is missing"),
        ("a = " + "[" * 50_000, "nests too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_an_error_names_the_file_and_the_key(text, words):
    with pytest.raises(TomlFileError, match=r"^pool\.toml(:\d+)?: ") as error:
        parse_pool_config(text)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("content", "words"), [(None, "No such file"), (PLAIN.encode("utf-16"), "UTF-8")]
)
def test_a_file_that_cannot_be_read(tmp_path, content, words):
    if content:
        (tmp_path / "pool.toml").write_bytes(content)
    with pytest.raises(TomlFileError, match=words):
        load_pool_config(tmp_path / "pool.toml")


def test_applications_go_by_resolved_paths_and_others_rank_lowest(tmp_path):
    (tmp_path / "v2").mkdir()
    (tmp_path / "current").symlink_to("v2")
    (tmp_path / "pool.toml").write_text(
        'application = [{name = "suite", paths = ["current"], priority = 4},'
        ' {name = "slow", paths = ["v2/slow"], priority = 0.5}]'
    )
    config, folder = load_pool_config(tmp_path / "pool.toml"), tmp_path.resolve()
    paths = ("v2/run", "v2/slow", "v22/run", "v2/../mine")
    assert [application_of(f"{folder}/{path}", config) for path in paths] == [
        "suite",
        "slow",
        "",
        "",
    ]
    assert weight_of(UsageAccount("alice"), config) == 0.5


def test_an_edit_is_saved_and_the_old_file_is_kept(tmp_path):
    path = tmp_path / "pool.toml"
    path.write_text(PLAIN)
    path.chmod(0o600)
    changes = {"user.j.doe.priority": 2, "machine.nœud.cpus": 8, "pool.lease": None}
    save_toml_text(path, edited_pool_config(PLAIN, changes))
    config = load_pool_config(path)
    assert (config.users["j.doe"].priority, config.machines["nœud"].cpus, config.lease) == (
        2,
        8,
        60,
    )
    assert path.read_text().startswith('[pool]\n[[machine]]\nname = "nœud"\ncpus = 8\n')
    assert path.stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "pool.toml.previous").read_text() == PLAIN


@pytest.mark.parametrize("change", [{"user.a.priority": -1}, {"group.none.quota": 1}, {"lease": 5}])
def test_a_bad_edit_is_refused(change):
    with pytest.raises(TomlFileError, match=next(iter(change))):
        edited_pool_config(PLAIN, change)


@pytest.mark.parametrize(
    ("mistake", "line"),
    [
        ('[[machine]]\nname = "b"\ncpus = "many"', 6),
        ('[[machine]]\nname = "b.example.org"\n# cpuz = 1\nCPUz = 2', 7),
        ("[[machine]]\nname = 7.5", 5),
        ('[[route]]\nname = "far"', 5),
        ('[pool]\nlease = "soon"', 5),
        ("gpus = [{ Capability = 8 }, 0]", 4),
        ('[transfer]\nplugins = { osdf = "stash_plugin" }', 5),
        ('[transfer]\nplugins = { "osdf://" = "/bin/stash_plugin" }', 5),
        ('[[route]]\nname = "a"\nschedd = "s"\npool = "p"\nunix_group = "g"\nspool = true', 9),
    ],
)
def test_a_mistake_is_told_with_its_line(mistake, line):
    with pytest.raises(TomlFileError, match=rf"^pool\.toml:{line}: "):
        parse_pool_config(f'[[machine]]\nname = "a"\ncpus = 1\n{mistake}\n'.replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("kind", "config", "elsewhere"),
    [
        (
            "pool",
            model.PoolConfig,
            {"system_policy", "limits", "transfer", "ec2", "record", *ENTRIES},
        ),
        ("transfer", model.TransferConfig, set()),
        ("ec2", model.EC2Config, set()),
        ("machine", model.MachineConfig, {"gpu_properties"}),
        ("probe", model.ProbeConfig, set()),
        ("group", model.GroupConfig, set()),
        ("user", model.UserConfig, set()),
        ("application", model.ApplicationConfig, set()),
        ("route", model.RouteConfig, set()),
    ],
)
def test_each_key_has_a_field_and_each_field_a_key(kind, config, elsewhere):
    keys = set(schema.KEYS[kind])
    if "hours" in keys:
        keys -= {"time_zone", "at_close"}
    filled = {schema._FIELD_OF_KEY.get(key, key) for key in keys}
    assert filled | elsewhere == {field.name for field in dataclasses.fields(config)}


def test_a_fault_is_found_on_its_line_whatever_the_entry_is_called():
    with pytest.raises(TomlFileError, match=r"^pool.toml:3: user.a: b.priority: expected a number"):
        parse_pool_config('[[user]]\nname = "a: b"\npriority = "high"\n')
