"""A file as people really save it gives the result of a clean one, or a message with the cause."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from condor_tui.cli.program import daemon, watchdog
from scheduler_core.files.pool_toml.file import load_pool_config
from scheduler_core.files.toml.fields import TomlFileError
from scheduler_core.pools import BadRequest
from scheduler_core.transport.ssh.config import BadSshConfig, Destination, resolve
from tests.support.paths import ROOT

BANNER = "\n\n-- Schedd: ap.example.org : <192.0.2.1:9618?... @ 01/31/26 18:00:00\n"
JOB = 'ClusterId = 1\nProcId = 0\nOwner = "ann"\nCmd = "/home/zoë/run"\nJobStatus = 1\n'
SUBMIT = "executable = /bin/sh\n"


class Reader(NamedTuple):
    name: str
    text: str
    command: str
    #: What the clean file's result has in it.
    shows: str
    #: The other files that the command needs.
    beside: tuple = ()


READERS = {
    "dump": Reader(
        "jobs.ads", JOB, "--snapshot . queue -af:j Cmd", "1.0 /home/zoë/run", (("slots.ads", ""),)
    ),
    "json dump": Reader(
        "jobs.json", '[\n{\n"ClusterId": 1, "ProcId": 0,\n"Cmd": "zoë"\n}\n]\n',
        "--snapshot . queue -af:j Cmd", "1.0 zoë", (("slots.json", "[]"),),
    ),
    "ad": Reader("ad", '[\nName = "zoë";\nCpus = 2\n]\n', "eval Cpus*2 --my ad", "4"),
    "batch": Reader(
        "stdin", '{"expr": "1 + 1"}\n{"expr": "isString(\\"zoë\\")"}\n', "eval --batch", "true"
    ),
    "submit file": Reader(
        "job.sub", f"# by zoë\n{SUBMIT}request_cpus = \\\n 3\nqueue\n",
        "--state state submit job.sub --dry-run", "RequestCpus = 3\n",
    ),
    "item list": Reader(
        "items", "zoë 1\nann 2\n", "--state state submit job.sub --dry-run", "RequestCpus = 2\n",
        (("job.sub", f"{SUBMIT}request_cpus = $(n)\nqueue name, n from items"),),
    ),
    "linted submit file": Reader(
        "job", f"# by zoë\n{SUBMIT}REQUIREMENTS = OpSys &&\nqueue\n", "lint job", "job:3: error"
    ),
    "condor_config": Reader(
        "config", "# by zoë\nA = true\nSTART = $(A) &&\n", "lint config", "config:3: error"
    ),
    "pool.toml": Reader(
        "pool.toml", '[[machine]]\nname = "a"  # by zoë\ncpus = 3\n',
        "--state state --daemon --config pool.toml", "cpus=3",
    ),
    "watchdog.toml": Reader(
        "dog.toml", '# by zoë\ninterval = "2 min"\n', "--condor --daemon --config dog.toml",
        "interval=120",
    ),
    "settings": Reader(
        "condor-tui/settings.toml", '[profiles.a]\nsnapshot = "/zoë"\n', "profile", "/zoë"
    ),
    "theme": Reader(
        "condor-tui/themes/zoë.toml", "# by zoë\n" + (ROOT / "themes/dark.toml").read_text(),
        "--demo profile save a --theme zoë", "Saved",
    ),
}  # fmt: skip
WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: re.sub(r" = ", "\t=\t", text).replace("\nann ", "\nann\t").encode(),
    "padding": lambda text: re.sub(r"(?<!\\)\n", " \t\n", text).encode() + b"\n\n",
    "capitals": lambda text: re.sub(r"(?m)^\w+(?= =)", lambda key: key[0].upper(), text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def result_of(cli, tmp_path, monkeypatch):
    """Those that would run for good print what they read, and stop."""

    def show_pool(_, path):
        try:
            print(load_pool_config(path).machines)
        except TomlFileError as error:
            raise BadRequest(str(error)) from None
        return 0

    def show_watchdog(run):
        print(watchdog.load_config(run.args.config))
        return 0

    monkeypatch.setattr(daemon, "run_daemon", show_pool)
    monkeypatch.setattr(watchdog, "run_watchdog", show_watchdog)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def run(reader, data):
        for name, text in reader.beside:
            Path(name).write_text(text)
        Path(reader.name).parent.mkdir(parents=True, exist_ok=True)
        Path(reader.name).write_bytes(data)
        ran = cli(*reader.command.split(), stdin=data)
        return ran.status, re.sub(r"\b\d{10}\b", "TIME", ran.out + ran.err)

    return run


@pytest.mark.parametrize("name", READERS)
def test_the_result_is_that_of_a_clean_file(result_of, name):
    reader = READERS[name]
    clean = result_of(reader, reader.text.encode())
    assert reader.shows in clean[1]
    results = {way: result_of(reader, save(reader.text)) for way, save in WAYS.items()}
    assert results == dict.fromkeys(WAYS, clean)


@pytest.mark.parametrize("name", ["batch", "item list", "linted submit file", "condor_config"])
def test_files_joined_with_cat_may_each_have_a_bom(result_of, name):
    reader = READERS[name]
    joined = b"".join(line.encode("utf-8-sig") for line in reader.text.splitlines(keepends=True))
    assert result_of(reader, joined) == result_of(reader, reader.text.encode())


@pytest.mark.parametrize("name", ["dump", "json dump", "ad"])
def test_banners_are_skipped(result_of, name):
    reader = READERS[name]
    assert result_of(reader, (BANNER + reader.text).encode()) == (0, reader.shows + "\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", READERS)
def test_utf_16_is_named(result_of, name, encoding):
    status, said = result_of(READERS[name], READERS[name].text.encode(encoding))
    assert status == 2
    assert "UTF-16" in said and Path(READERS[name].name).name in said


@pytest.mark.parametrize("name", READERS)
def test_latin_1_passes_through_or_is_named(result_of, name):
    reader = READERS[name]._replace(command=READERS[name].command.replace(":j Cmd", " size(Cmd)>0"))
    clean = result_of(reader, reader.text.encode())
    status, said = result_of(reader, reader.text.encode("latin-1"))
    if reader.name.endswith(".toml"):
        assert status == 2 and "Latin-1" in said
    else:
        assert (status, said) == clean


def test_lint_names_a_file_that_is_missing_and_goes_on(cli, tmp_path):
    (tmp_path / "config").write_text("START = &&")
    ran = cli("lint", tmp_path / "gone", tmp_path / "config")
    assert ran.status == 2
    assert "gone: cannot read it" in ran.err and "config:1: error" in ran.out


@pytest.mark.parametrize("has_openssh", [True, False])
def test_an_ssh_configuration(tmp_path, monkeypatch, has_openssh):
    def port_in(encoding):
        (tmp_path / "config").write_text("HOST head\r\n# by zoë\r\n\tport\t2222", encoding)
        try:
            return str(resolve(Destination("head"), tmp_path / "config").port)
        except BadSshConfig as error:
            return str(error)

    if not has_openssh:
        monkeypatch.setenv("PATH", str(tmp_path))
    assert port_in("utf-8") == port_in("latin-1") == "2222"
    assert "UTF-16" in port_in("utf-16")
    assert port_in("utf-8-sig") == "2222" or "BOM" in port_in("utf-8-sig")
