import json
import os
import subprocess
import sys

from tests.support.paths import ROOT


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    """Its dependencies come from this environment; all of ours must come from the wheel."""
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True, capture_output=True)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert run(sys.executable, "-c", "import condor_tui; print(condor_tui.__file__)").startswith(
        str(site)
    )
    assert json.loads(run(site / "bin" / "condor-tui", "--demo", "queue", "--json"))
    for folder in ("themes", "sample_pools"):
        shipped = {path.name for path in (site / "condor_tui" / folder).iterdir()}
        assert shipped == {path.name for path in (ROOT / folder).iterdir()}
