"""Random expressions, against HTCondor's library. docs/classads.md tells how to run longer."""

import json
import os
import random
import re

import pytest

from scheduler_core.classad import BudgetExceeded
from tests.support import expression_generators
from tests.support.classad_oracle import our_answer

CASES = int(os.environ.get("CLASSAD_CASES", "500"))
SEED = os.environ.get("CLASSAD_SEED", "1")
ZONES = ["CST6CDT,M3.2.0,M11.1.0", "IST-5:30", "AEST-10AEDT,M10.1.0,M4.1.0/3"]
KNOWN_DIFFERENCES = re.compile(
    r"""(?s) ^(?=.*unresolved).*\["   # unresolved() through ad["name"]
    | \(\*UTF\).*é
    | -0x | \(\?=b\).*b\)\?b
    | 0x\w*\. | \.\s*\.                              # hexadecimal reals, and a doubled dot
    | (?:format|split)Time\((?:\[|-?9\d{15})         # dates that do not exist
    | absTime\("(?:0x10|1e400) | absTime\([^()]*,\ (?:-1|9223372036854775807)\)
    """,
    re.VERBOSE,
)


def is_known_difference(case, answer):
    """These are listed in docs/classads.md."""
    # The library frees the lists inside these results before the oracle has read them.
    if re.search(r'evalInEachContext|\["', str(case)) and str(answer).count("'list'") > 1:
        return True
    if "24855+" in str(answer):  # a duration of more than 68 years
        return True
    return KNOWN_DIFFERENCES.search(" ".join(filter(None, case))) is not None


def compare(oracle, generate):
    rng, wrong, compared = random.Random(SEED), [], 0
    for _ in range(CASES):
        case = generate(rng)
        try:
            ours = our_answer(*case)
        except BudgetExceeded:
            continue  # endless recursion, which the library ends by crashing or at some depth
        theirs = oracle.ask("evaluate", *case)
        if theirs is not None and not is_known_difference(case, theirs):
            compared += 1
            # As text, since Python takes 0.0 and -0.0 for equal.
            if json.dumps(ours) != json.dumps(theirs):
                wrong.append((case, theirs, ours))
    assert wrong == []
    assert compared > 0.8 * CASES


@pytest.mark.parametrize("generate", expression_generators.GENERATORS)
def test_same_answers(oracle, generate):
    compare(oracle, generate)


@pytest.mark.parametrize("zone", ZONES, indirect=True)
def test_same_answers_in_other_zones(oracle, zone):
    # Time literals are read once for each text, so each zone gets texts of its own.
    compare(oracle, lambda rng: (f"/* {zone} */ {expression_generators.times(rng)[0]}",))
