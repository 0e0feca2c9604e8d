import random
from itertools import product

import pytest

from scheduler_core.classad import BudgetExceeded, ClassAd, evaluate, parse
from scheduler_core.classad.functions.regex import simple_pattern

PIECES = [*"aabB1_-. @..()|^$*+?", r"\d", r"\w", r"\.", r"\$", r"\-", "[a-b]", "[^a]", "[A-Z1-]"]
PIECES += ["[^_.]", "[", "]", "{2}", r"\b", "\\", "é"]
SEARCH = parse("regexp(Pattern, Text, Options)")
# A comment means nothing, but leaves the pattern to PCRE2.
GUARDED_SEARCH = parse('regexp(strcat("(?#)", Pattern), Text, Options)')


@pytest.mark.parametrize("seed", range(4))
def test_a_simple_pattern_finds_what_pcre2_finds(seed):
    rng, answers = random.Random(seed), []
    while len(answers) < 3000:
        pattern = "".join(rng.choices(PIECES, k=rng.randint(0, 6)))
        options = rng.choice(["", "i"])
        for _ in range(5) if simple_pattern(pattern, options == "i") else ():
            text = "".join(rng.choices("aaAbB1_-. @$\n\r\té", k=rng.randint(0, 6)))
            ad = ClassAd({"Pattern": pattern, "Text": text, "Options": options})
            answers.append(evaluate(SEARCH, ad))
            assert answers[-1] is evaluate(GUARDED_SEARCH, ad), ad
    assert min(answers.count(True), answers.count(False)) > 500


def test_every_short_class_means_what_it_does_to_pcre2():
    for length in range(5):
        for inside, text in product(product("a.^-:=", repeat=length), "a.-"):
            ad = ClassAd({"Pattern": f"[{''.join(inside)}]", "Text": text, "Options": ""})
            assert evaluate(SEARCH, ad) is evaluate(GUARDED_SEARCH, ad), ad


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|a)*b", "a{2}", "(?i)a", "[[:alpha:]]", "a*+"])
def test_anything_subtle_is_left_to_pcre2(pattern):
    assert simple_pattern(pattern, False) is None


@pytest.mark.parametrize("pattern", ["a*" * 30 + "$b", "(a|a)" * 38 + "$b"])
def test_simple_pieces_that_would_backtrack_for_ever_are_stopped(pattern):
    with pytest.raises(BudgetExceeded):
        evaluate(SEARCH, ClassAd({"Pattern": pattern, "Text": "a" * 60 + "cb", "Options": ""}))
