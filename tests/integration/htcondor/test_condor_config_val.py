"""The condor_config reader, beside `condor_config_val`."""

import os
import subprocess

import pytest

from scheduler_core.classad import ClassAd, Expr, evaluate
from scheduler_core.files.condor_config.defaults import DEFAULTS, DESKTOP_MACROS
from scheduler_core.files.condor_config.metaknobs import TEMPLATES
from tests.support.real_condor import HOME
from tests.unit.files.condor_config.test_reader import our_value, write

__all__ = ["write"]

needs_condor = pytest.mark.skipif(not (HOME / "ready").exists(), reason="HTCondor is not installed")


FILES = [
    "A = 1\nB=$(a) $(C) [$(None)] $(None:d)\n  c   =  late  ",
    "A = one\nA = $(A) two\na = zero $(a)\nB = $(B:first) more",
    "START = $(START) && x\nA = $(START)",
    "A = $(B)\nB = 1\nA = $(A) $(B)\nB = 2",
    "A = one \\\n   two\\\nthree\nB = b \\\n # gone \\\n  c\n# comment \\\nC = c # kept",
    "A = a \\\n\nB = b",
    "A @=end\n  one \\\n  two\n # gone\n\n if three = $(B)\n@end\nB = b",
    "A = $ENV(HOME) $ENV(NO_SUCH_VARIABLE) $(DOLLAR)(B) $$(Memory)",
    "N = 7 * $(MINUTE)\nA = $INT(N) $REAL(N) $INT(N,%05d)\nF = /a/b.c\nB = $Fnx(F) $Fp(F)",
    "X = 1\nif defined X\nA = 1\nif !defined Y\nB = 2\nelse\nB = 3\nendif\nelif true\nA = 4\nendif",
    "X =\nif defined X\nA = 1\nelif $(X)\nA = 2\nelif 0.5\nA = 3\nelse\nA = 4\nendif",
    "if version >= 9.0\nA = new\nendif\nif version < 8.2.3\nB = old\nendif",
    "if false\nnonsense\nif 1 < 2\nendif\nerror : no\nendif\nIF Yes\nA = 1\nENDIF",
    "A = 1\ninclude : $(CONFIG_ROOT)/other\nB = $(B) after\ninclude ifexist : /no/such/file",
    "A = all\nSTARTD.A = $(A) mine\nB = $(A)\nSCHEDD.C = not mine",
    "startd.A = one\nSTARTD.A = $(STARTD.A) two\nB = $(STARTD.A)",
    "N = B\n$(N) = named\nA = $($(N))",
    "[section]\nA = 1\nB : 2",
    "A = x = y : z\nB = include : no",
]


POLICY = (
    "START", "IS_OWNER", "SUSPEND", "WANT_SUSPEND", "CONTINUE", "PREEMPT", "KILL", "WANT_VACATE",
    "MAXJOBRETIREMENTTIME", "WANT_HOLD", "WANT_HOLD_SUBCODE", "WANT_HOLD_REASON",
)  # fmt: skip


ARGUMENTS = {"policy:preempt_if": "(Test)", "policy:want_hold_if": "(Test, 7, too big)"}


def real_value(path, name):
    done = subprocess.run(
        [HOME / "bin/condor_config_val", "-subsystem", "STARTD", name],
        env=os.environ | {"CONDOR_CONFIG": str(path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or "Not defined" in done.stderr, done.stderr
    return done.stdout.strip()


def without_spaces(text):
    return "".join(text.lower().split())


@needs_condor
@pytest.mark.parametrize("text", FILES)
def test_values_are_those_of_condor_config_val(write, text):
    path = write(text)
    expected = [real_value(path, name) for name in "ABC"]
    assert any(expected)
    assert [our_value(path, name) for name in "ABC"] == expected


@needs_condor
@pytest.mark.parametrize(
    "template", [name for name in TEMPLATES if name.startswith("policy") and "uwcs" not in name]
)
def test_policy_templates(write, template):
    path = write(f"Test = Memory > 5\nuse {template}{ARGUMENTS.get(template, '')}")
    ours = {name: without_spaces(our_value(path, name)) for name in POLICY}
    assert ours == {name: without_spaces(real_value(path, name)) for name in POLICY}


@needs_condor
def test_the_uwcs_desktop_decides_as_htcondors_does(write):
    path = write("use POLICY : UWCS_Desktop")
    pairs = [(Expr(our_value(path, name)), Expr(real_value(path, name))) for name in POLICY[:8]]
    for idle, load in ((0, 0.0), (1000, 0.0), (1000, 1.0)):
        slot = ClassAd(
            {"KeyboardIdle": idle, "LoadAvg": load, "CondorLoadAvg": 0, "State": "Owner"}
        )
        for ours, theirs in pairs:
            assert evaluate(ours, slot) == evaluate(theirs, slot)


@needs_condor
def test_stock_policy_macros(write):
    path = write("use FEATURE : UWCS_DESKTOP_POLICY_VALUES")
    names = [*DESKTOP_MACROS, *POLICY, "HOUR", "StateTimer", "MachineMaxVacateTime", "IsVM"]
    for name in names:
        assert without_spaces(our_value(path, name)) == without_spaces(real_value(path, name)), name


@needs_condor
def test_stock_timers(write):
    path = write("")
    timers = [
        name for name in DEFAULTS if name.endswith(("INTERVAL", "TIMEOUT", "DURATION", "LIFE"))
    ]
    # Some have their default in a daemon's code, where condor_config_val cannot see it.
    known = {name: value for name in timers if (value := real_value(path, name)).isdigit()}
    assert len(known) > 8
    assert {name: DEFAULTS[name] for name in known} == known
