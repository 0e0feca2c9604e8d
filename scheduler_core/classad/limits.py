"""How large an expression, and how costly an evaluation, may be."""

import sys

MAX_EXPRESSION_LENGTH = 1_000_000
MAX_TOKENS = 100_000
MAX_NESTING = 1_000
MAX_AD_NESTING = 100
MAX_REFERENCE_DEPTH = 1_000
MAX_STEPS = 300_000
MAX_VALUE_SIZE = 4_000_000
MAX_PATTERN_SECONDS = 0.5
#: Reading a longer one costs steps.
LONG_LITERAL = 256

# HTCondor allows 1,000 levels, and each costs us a few frames. Since Python 3.11 a call between
# Python functions uses no C stack, so the higher limit is safe.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 12_000))


class BudgetExceeded(Exception):
    """An evaluation was stopped for its cost. It has no value, not even ClassAd `error`."""
