"""The condor_config reader, beside `condor_config_val`."""

import os
import subprocess

import pytest

from scheduler_core.classad import ClassAd, Expr, evaluate
from scheduler_core.files.condor_config.defaults import DEFAULTS, DESKTOP_MACROS
from scheduler_core.files.condor_config.metaknobs import TEMPLATES
from tests.support.config_files import FILES, our_value, write
from tests.support.real_condor import HOME

__all__ = ["write"]

needs_condor = pytest.mark.skipif(not (HOME / "ready").exists(), reason="HTCondor is not installed")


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
@pytest.mark.parametrize(
    "template",
    [
        *(name for name in TEMPLATES if name.startswith(("security", "role:get"))),
        "security:recommended(pool, ann@*, bo@*)",
        "feature:PartitionableSlot",
        "feature:PartitionableSlot(2, cpus=1, 25%)",
        "feature:StaticSlots",
        "feature:StaticSlots(2, 3, cpus=1, auto)",
    ],
)
def test_templates_for_access_and_slots(write, template):
    detected = ("FULL_HOSTNAME", "IPV4_ADDRESS", "IPV6_ADDRESS")
    lines = [f"{name} = {real_value(write(''), name)}" for name in detected]
    lines += ["CONDOR_HOST = cm", "NUM_CPUS = 4", "CondorIsAdmin = true", f"use {template}"]
    path = write("\n".join(lines))
    names = ["SEC_DEFAULT_AUTHENTICATION", "LEGACY_ALLOW_SEMANTICS"]
    names += [f"ALLOW_{level}" for level in ("WRITE", "ADMINISTRATOR", "DAEMON", "NEGOTIATOR")]
    names += [f"{stem}_TYPE_{n}" for stem in ("SLOT", "NUM_SLOTS") for n in (1, 2)]
    ours = {name: without_spaces(our_value(path, name)) for name in names}
    assert ours == {name: without_spaces(real_value(path, name)) for name in names}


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
