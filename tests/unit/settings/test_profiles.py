"""Profiles on the command line, and the file that keeps them."""

import tomllib
from dataclasses import replace

import pytest

from condor_tui.common.paths import settings_path
from condor_tui.settings.file import change_settings, load_settings
from condor_tui.settings.model import Profile
from condor_tui.settings.source_spec import DumpSource, SshSource
from tests.support.settings import DUMP, write_settings

#: Format 1. Every later release must read this.
FORMAT_1 = """\
version = 1
default = "Prod"
theme = "light"

[filters.queue]
held = "JobStatus == 5"

[profiles.Prod]
ssh = "admin@head"
ssh_config = "ssh.conf"
system_ssh = true
schedd = "ap1"
read_only = true
production = true
theme = "dark"

[profiles.Prod.columns]
queue = ["OWNER", "STATUS"]

[profiles.Prod.filters.queue]
"big é" = "RequestMemory > 4096"

[profiles.dump]
snapshot = "~/dump"
"""


def test_format_1_is_read_whole_and_written_back_whole(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_settings(FORMAT_1)
    settings = load_settings()
    prod, config = settings.profile("prod"), settings_path().with_name("ssh.conf")
    assert prod.source == SshSource("admin@head", config, system_ssh=True, schedd="ap1")
    assert settings.marks(prod) == ["PRODUCTION", "read-only", "default"]
    assert settings.profile("dump").source == DumpSource(tmp_path / "dump")
    own, shared = settings.preferences_of("prod"), settings.preferences_of("dump")
    assert (own.theme, own.columns) == ("dark", {"queue": ("OWNER", "STATUS")})
    assert sorted(own.filters["queue"]) == ["big é", "held"]
    assert (shared.theme, list(shared.filters["queue"])) == ("light", ["held"])
    change_settings(lambda same: same)
    assert tomllib.loads(settings_path().read_text()) == tomllib.loads(FORMAT_1)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FORMAT_1.replace("\n", "\r\n"),
        FORMAT_1.replace("read_only", "Read-Only").replace(".queue]", ".Queue]"),
        FORMAT_1.replace("[profiles", "[PROFILES").replace("version = 1", "\n# mine"),
    ],
)
def test_as_people_save_it(saved):
    write_settings(FORMAT_1)
    clean = load_settings()
    write_settings(saved)
    assert load_settings() == clean


BY_HAND = """\
# My settings.

[keys]
job.hold = 'H'  # as in vi

# The real one
[Profiles.Prod]
SSH = "admin@head"  # by the VPN
Read-Only = false  # for now
columns.Queue = "OWNER"  # short
expressions.queue = { a-b = "1", a_b = "2" }

[Profiles.Prod.filters.Queue]
held = "JobStatus == 5"  # daily
Held = "HoldReasonCode == 1"

# For teaching
[Profiles.demo]
demo = true
"""


def on_prod(**fields):
    return lambda old: old.with_profile(replace(old.profile("prod"), **fields))


def prefers(field, value):
    return lambda old: old.preferring("prod", lambda own: replace(own, **{field: {"queue": value}}))


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (lambda same: same, "", ""),
        (lambda old: replace(old, default="Prod"), "settings.\n", 'settings.\ndefault = "Prod"\n'),
        (lambda old: old.without("demo"), "[Profiles.demo]\ndemo = true\n", ""),
        (on_prod(read_only=True), "= false", "= true"),
        (on_prod(options={"ssh": "other"}), "admin@head", "other"),
        (prefers("columns", ("A", "B")), '"OWNER"', '["A", "B"]'),
        (prefers("expressions", {"A-B": "1", "A_B": "3"}), '"2"', '"3"'),
        (prefers("filters", {"held": "JobStatus == 5"}), 'Held = "HoldReasonCode == 1"\n', ""),
        (
            lambda old: old.with_profile(replace(old.profile("demo"), name="b")),
            "demo = true\n",
            "demo = true\n\n[Profiles.b]\ndemo = true\n",
        ),
    ],
)
def test_saving_changes_only_what_is_new(change, old, new):
    def as_on_windows(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    write_settings(as_on_windows(BY_HAND))
    assert change_settings(change).preferences_of("prod") == load_settings().preferences_of("prod")
    assert settings_path().read_bytes() == as_on_windows(BY_HAND.replace(old, new))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version = 2\nnew = 1", "version: the file has format 2"),
        ("[profiles.a]\nssh = head", "line 2"),
        ("[profiles.a]\nssh = 'h'\nreadonly = true", "profiles.a.readonly: unknown key; did you"),
        ("[profiles.a]\nssh = 'h'\nread_only = 'yes'", "profiles.a.read_only: expected true"),
        ("[profiles.a]\nssh = 'h'\nread_only = true\nread-only = false", "a key is given twice"),
        ("[profiles.a]\ntheme = 'dark'", "profiles.a: it names no pool"),
        ("[profiles.a]\nssh = 'h'\nsnapshot = 'd'", "profiles.a: name one pool only"),
        ("[profiles.a]\ncondor = true\n[profiles.A]\ncondor = true", "only in letter case"),
        ("[profiles.a]\ncondor = true\nfilters.queue.b = 1", "profiles.a.filters.queue.b: exp"),
        ("[columns]\nqueue = [1]", ":2: columns.queue: expected text"),
        ("[keys]\njob.hold = 'H'\njob.edit = []", ":3: keys.job.edit: give at least one key"),
        ("[expressions.queue]\na = '1'\nA = '2'", ":3: expressions.queue.A: each column needs"),
        ("profiles = ['a']", "profiles: expected a table"),
        ("default = 'a'", "default: there is no profile 'a'"),
        ("theme = 'dark'".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_key_and_left_alone(cli, text, said):
    write_settings(text)
    before = settings_path().read_bytes()
    for words in (["queue"], ["--profile", "a", "queue"], ["--condor", "profile", "save", "b"]):
        ran = cli(*words)
        assert ran.status == 2
        assert f"{settings_path()}:" in ran.err
        assert said in ran.err
    assert settings_path().read_bytes() == before
    assert cli("--snapshot", DUMP, "queue").status == 0


def test_production_goes_by_the_pool_and_not_by_the_login():
    write_settings(FORMAT_1)
    settings = load_settings()
    assert settings.is_production(Profile.unsaved(SshSource("root@head", schedd="ap1")))
    assert not settings.is_production(Profile.unsaved(SshSource("admin@head2", schedd="ap1")))


def test_saving_using_and_removing(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(DUMP.parent)
    assert cli("--snapshot", DUMP.name, "profile", "save", "Old", "--theme", "light").status == 0
    monkeypatch.chdir(tmp_path)
    queue = cli("--snapshot", DUMP, "queue", "--json").json
    assert cli("queue", "--json", "--profile", "old").json == queue
    assert cli("profile", "default", "old").status == 0
    assert cli("queue", "--json").json == queue
    assert cli("profile", "--json").json == [
        {
            "name": "Old",
            "source": {"snapshot": str(DUMP)},
            "read_only": False,
            "production": False,
            "syslog": False,
            "default": True,
        }
    ]
    assert load_settings().preferences_of("old").theme == "light"
    assert "there are Old" in cli("--profile", "new", "queue").err
    assert cli("--profile", "old", "--demo", "queue").status == 2
    assert cli("profile", "save", "copy").status == 2
    assert cli("profile", "remove", "old").status == 0
    assert tomllib.loads(settings_path().read_text()) == {"version": 1}


def test_a_default_pool_that_is_down_is_not_replaced_by_another(cli, tmp_path):
    cli("--state", tmp_path, "profile", "save", "down", "--default")
    ran = cli("queue")
    assert (ran.status, str(tmp_path) in ran.err) == (3, True)
