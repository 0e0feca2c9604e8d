"""Running the command line inside the test's own process."""

import io
import json
from dataclasses import dataclass

import pytest

from condor_tui.cli import main
from tests.support.paths import SNAPSHOTS

MIXED = ("--snapshot", SNAPSHOTS / "mixed")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def outcomes(self):
        return {result["job"]: result["outcome"] for result in self.json}


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*words, stdin=""):
        capsys.readouterr()
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run
