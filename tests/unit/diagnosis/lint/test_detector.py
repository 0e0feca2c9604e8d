"""The one detector: that each check is run, what a pool adds, and how `why` uses the result."""

import re
from importlib import import_module
from pathlib import Path

import pytest

from scheduler_core.diagnosis import lint
from scheduler_core.diagnosis.lint.ads import lint_job
from scheduler_core.diagnosis.lint.detector import CHECKS
from scheduler_core.diagnosis.why import why_job
from tests.support.ads import analysis, job

FOLDER = Path(lint.__file__).parent


@pytest.mark.parametrize("path", sorted(FOLDER.glob("checks/[!_]*.py")), ids=lambda path: path.stem)
def test_no_check_is_left_unmarked_or_in_a_module_that_is_not_run(path):
    module = import_module(f"{lint.__name__}.checks.{path.stem}")
    source = "".join(each.read_text() for each in FOLDER.rglob("*.py"))
    names = re.findall(r"^def (\w+)\([^)]*\) -> Mistakes:", path.read_text(), re.M)
    uncalled = [name for name in names if not re.search(rf"(?<!def )\b{name}\(", source)]
    assert names
    assert [name for name in uncalled if getattr(module, name) not in CHECKS] == []


def diagnosis(wants, extra, slot=""):
    idle = job(wants, extra)
    return why_job(analysis([idle], [slot]), idle)


@pytest.mark.parametrize(
    ("wants", "extra", "slot", "rules"),
    [
        # A mistake that a cause tells of is not told again, under either rule.
        ("Memroy > 1", "", "", ["misspelt-attribute"]),
        ('KFlops > "1"', "", "KFlops = 2", ["quoted-number"]),
        ("Cpus > 6 && Up && Cpus < 4", "", "Up = true", ["contradiction"]),
        # The failing clause is part of a name in the policy, which is still a mistake of its own.
        ("Big", "OnExitHold = BigJob == undefined", "Big = false", ["unmet-requirement", "compares-undefined"]),
        # The pool shows that the name is the site's own.
        ("Memroy > 1", "", "Memroy = 2", ["ready"]),
    ],
)  # fmt: skip
def test_each_mistake_is_told_once(wants, extra, slot, rules):
    assert [cause.rule for cause in diagnosis(wants, extra, slot).causes] == rules


@pytest.mark.parametrize(
    ("extra", "in_a_sentence", "alone"),
    [
        ("OnExitHold = X == undefined", "in OnExitHold, X", "In OnExitHold, X"),
        ("JobLeaseDuration = 7200", "a dead node's", "A dead node's"),
    ],
)
def test_a_mistake_leads_only_where_nothing_else_is_wrong(extra, in_a_sentence, alone):
    assert diagnosis("", extra).headline.startswith(f"Ready: it matches, but {in_a_sentence}")
    assert diagnosis("false", extra).causes[1].phrase.startswith(alone)


def test_a_name_that_opens_a_headline_keeps_its_spelling():
    (mistake,) = lint_job(job(extra='CondorVersion = "25"; CronMinute = 75').ad, {})
    assert mistake.finding.headline.startswith("cron_minute = ")
