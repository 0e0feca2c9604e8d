import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from scheduler_core.classad import BudgetExceeded, ClassAd, Context, Expr, evaluate, trace

DEEP = "int(" * 900 + "random(1)" + ")" * 900


@pytest.fixture(autouse=True)
def _usual_limit():
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(before)


def limit_within(text, then=lambda: None):
    """The recursion limit at the moment that `text` calls random()."""
    seen = []

    def random():
        seen.append(sys.getrecursionlimit())
        then()
        return 0

    assert evaluate(text, context=Context(random=random)) == 0
    return seen[-1]


@contextmanager
def paused_thread(work):
    """Runs `work(pause)` as far as its call of `pause`, and finishes it after the block."""
    is_paused, may_go_on = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as worker:
        result = worker.submit(work, lambda: (is_paused.set(), may_go_on.wait(60)))
        try:
            assert is_paused.wait(60)
            yield
        finally:
            may_go_on.set()
        result.result()


@pytest.mark.parametrize("limit", [200, 1000])
def test_only_a_deep_expression_takes_more_stack_and_it_gives_it_back(limit):
    sys.setrecursionlimit(limit)
    assert limit_within("random(1)") == limit
    assert limit_within(DEEP) > limit
    assert sys.getrecursionlimit() == limit


def test_a_refusal_gives_the_stack_back_too():
    with pytest.raises(BudgetExceeded, match="nests too deeply"):
        evaluate("a", ClassAd({"a": Expr("-" * 900 + 'MY["a"]')}))
    assert sys.getrecursionlimit() == 1000


def test_a_higher_limit_is_left_alone_and_lets_no_runaway_overflow_the_c_stack():
    sys.setrecursionlimit(1_000_000)
    assert limit_within(DEEP) == 1_000_000
    with pytest.raises(BudgetExceeded, match="nests too deeply"):
        evaluate("sum(l)", ClassAd({"l": Expr("{sum(l)}")}))


def test_a_limit_that_the_host_sets_meanwhile_stays():
    limit_within(DEEP, then=lambda: sys.setrecursionlimit(20_000))
    assert sys.getrecursionlimit() == 20_000


@pytest.mark.parametrize("text", [DEEP, "random(1)"], ids=["deep", "may yet go deep"])
def test_the_limit_is_not_lowered_under_another_evaluation(text):
    with paused_thread(lambda pause: limit_within(text, then=pause)):
        raised = limit_within(DEEP)
        assert sys.getrecursionlimit() == raised
    assert sys.getrecursionlimit() == 1000


def test_the_limit_is_not_lowered_under_a_deep_thread_of_the_host():
    def descend(frames, pause):
        return descend(frames - 1, pause) if frames else pause()

    host = paused_thread(lambda pause: descend(2000, pause))
    raised = limit_within(DEEP, then=host.__enter__)
    assert sys.getrecursionlimit() == raised
    host.__exit__(None, None, None)
    evaluate("1")
    assert sys.getrecursionlimit() == 1000


@pytest.mark.parametrize("value_of", [evaluate, lambda *args: trace(*args).value])
def test_a_seeded_source_of_chance_is_drawn_once_though_the_stack_runs_out(value_of):
    chain = ClassAd({f"a{n}": Expr(f"a{n + 1}") for n in range(900)} | {"a900": Expr("random()")})
    value_of("a0", chain)  # Compiling the chain would take more stack before the run needs it.
    draws = iter([0.1, 0.2, 0.3, 0.4])
    context = Context(random=draws.__next__)
    assert value_of("{random(), a0, random()}", chain, None, context) == (0.1, 0.2, 0.3)
    assert list(draws) == [0.4]
    assert sys.getrecursionlimit() == 1000
