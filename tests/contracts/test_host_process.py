"""The core leaves its host process as it was, and only tui/runtime tunes ours."""

import ast
import inspect
import json
import re
import subprocess
import sys
from functools import cache
from importlib import import_module

from tests.support.paths import DATA, ROOT

RUNTIME = ROOT / "condor_tui/tui/runtime"
OUTSIDE_RUNTIME = {
    str(path.relative_to(ROOT)): path.read_text()
    for package in ("condor_tui", "scheduler_core")
    for path in (ROOT / package).rglob("*.py")
    if not path.is_relative_to(RUNTIME)
}
PRIVATE_NAME = re.compile(r"(?:self\.|super\(\)\.|def |\(self, ['\"]|^    )(_[a-zA-Z]\w*)", re.M)


def files_with(pattern):
    return [name for name, text in OUTSIDE_RUNTIME.items() if re.search(pattern, text, re.M)]


def test_importing_and_calling_the_core_changes_nothing_in_the_process():
    command = [sys.executable, "-m", "tests.support.plain_host", DATA / "snapshots/mixed"]
    report = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert report["modules"] > 200
    assert report["changed"] == []


def test_the_interpreter_is_tuned_only_in_the_runtime_folder():
    assert (
        files_with(r"(import|from) gc\b|setswitchinterval|stack_size\(|mallopt|malloc_trim") == []
    )
    assert files_with("setrecursionlimit") == ["scheduler_core/classad/stack.py"]


def test_a_cache_that_lasts_as_long_as_the_process_is_registered():
    """Use `bounded_cache`, which the console can empty."""
    assert files_with(r"^( *@|\w+ = )(functools\.)?lru_cache") == []


@cache
def private_names(kind):
    return set(PRIVATE_NAME.findall(inspect.getsource(kind)))


def private_uses(path, text):
    tree, module = ast.parse(text), import_module(path.removesuffix(".py").replace("/", "."))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and re.match("_(?!_|replace|asdict|exit)", node.attr):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                yield ast.unparse(node)
        elif isinstance(node, ast.ClassDef) and node in tree.body:
            kinds = getattr(module, node.name).__mro__
            bases = [each for each in kinds if each.__module__.startswith("textual.")]
            used = set(PRIVATE_NAME.findall(ast.unparse(node)))
            yield from (name for base in bases for name in used & private_names(base))


def test_textuals_private_parts_are_used_only_in_the_runtime_folder():
    assert files_with(r"\btextual[\w.]*(\._| import .*\b_)|UPDATE_PERIOD") == []
    screens = {path: text for path, text in OUTSIDE_RUNTIME.items() if "/tui/" in path}
    uses = [(path, use) for path, text in screens.items() for use in private_uses(path, text)]
    assert uses == []
    base = "condor_tui/tui/runtime/terminal_app.py"
    assert "_display" in private_uses(base, (ROOT / base).read_text())
