"""Each rule is declared once, and has one row in the docs."""

import ast
import importlib
import json
import pickle
import re
from collections import Counter
from dataclasses import asdict

from scheduler_core.diagnosis.findings import Finding, Rule
from tests.support.paths import DOCS, ROOT

SOURCES = {
    path.relative_to(ROOT): path.read_text()
    for package in ("scheduler_core", "condor_tui")
    for path in (ROOT / package).rglob("*.py")
}
TABLE = re.compile(r"^\| Rule \|.*\n\|[-|]+\n((?:\|.*\n)+)", re.M)
#: Released with two meanings: a slot refuses a job, and condor_submit refuses a line.
RELEASED_TWICE = {"refused": 2}


def declared():
    for path, text in SOURCES.items():
        if re.search(r"\bRule\(", text):
            importlib.import_module(".".join(path.with_suffix("").parts))
    return Rule.declared


def rows():
    """The first and the last cell of each row of a table of rules."""
    for page in DOCS.glob("*.md"):
        for row in "".join(TABLE.findall(page.read_text())).splitlines():
            cells = row.removeprefix("| ").removesuffix(" |").split(" | ")
            yield cells[0].strip("`"), cells[-1].replace(r"\|", "|")


def test_no_id_is_declared_twice():
    counts = Counter(declared())
    assert {name: count for name, count in counts.items() if count > 1} == RELEASED_TWICE


def test_the_docs_have_a_row_for_each_rule_and_for_nothing_else():
    found = list(rows())
    missing = [
        f"| `{rule}` | {rule.doc} |"
        for rule in declared()
        if not any(name == rule and text.startswith(rule.doc) for name, text in found)
    ]
    assert missing == []
    assert Counter(name for name, _ in found) == Counter(declared())


def test_no_code_tests_the_spelling_of_a_rule():
    def is_rule(node):
        return isinstance(node, ast.Attribute) and node.attr == "rule"

    def spells(node):
        if isinstance(node, ast.Attribute):
            return is_rule(node.value) and hasattr(str, node.attr)
        sides = (node.left, *node.comparators) if isinstance(node, ast.Compare) else ()
        values = (each for side in sides for each in getattr(side, "elts", [side]))
        is_text = any(isinstance(getattr(each, "value", None), str) for each in values)
        return is_text and any(map(is_rule, sides))

    trees = {path: ast.parse(text) for path, text in SOURCES.items() if ".rule" in text}
    places = [f"{p}:{n.lineno}" for p, tree in trees.items() for n in ast.walk(tree) if spells(n)]
    assert places == []


def test_a_rule_is_its_id_in_copies_and_in_json():
    rule = declared()[0]
    finding = pickle.loads(pickle.dumps(Finding(rule, "headline")))
    assert (finding.rule, finding.rule.doc) == (rule, rule.doc)
    assert json.loads(json.dumps(asdict(finding)))["rule"] == rule


def test_each_rule_and_function_of_the_diagnosis_is_used():
    """A rule that nothing raises, or whose function nothing calls, would be silently absent."""
    mentions = Counter(re.findall(r"\w+", "\n".join(SOURCES.values())))
    diagnosis = "\n".join(text for path, text in SOURCES.items() if "diagnosis" in path.parts)
    # A function under a decorator, such as a check of lint's, is called through a registry.
    functions = re.findall(r"\n\ndef (\w+)", diagnosis)
    rules = re.findall(r"^(\w+) = Rule\(", diagnosis, re.M)
    assert functions and rules
    assert [name for name in (*functions, *rules) if mentions[name] < 2] == []
