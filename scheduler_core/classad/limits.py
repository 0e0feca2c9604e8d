"""How large an expression, and how costly an evaluation, may be."""

MAX_EXPRESSION_LENGTH = 1_000_000
MAX_TOKENS = 100_000
MAX_NESTING = 1_000
MAX_AD_NESTING = 100
MAX_REFERENCE_DEPTH = 1_000
#: Lists that are read while an item of another is evaluated.
MAX_LIST_DEPTH = 2_000
MAX_STEPS = 300_000
MAX_VALUE_SIZE = 4_000_000
MAX_PATTERN_SECONDS = 0.5
#: Reading a longer literal costs steps.
LONG_LITERAL = 256
TOO_DEEP = "it nests too deeply"


class BudgetExceeded(Exception):
    """An evaluation was stopped for its cost. It has no value, not even ClassAd `error`."""
