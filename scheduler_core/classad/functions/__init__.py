"""The builtin functions. Each function treats undefined in its own way, as HTCondor's do."""

from scheduler_core.classad.evaluation.compiler import Compiler
from scheduler_core.classad.evaluation.runtime import Thunk, constant
from scheduler_core.classad.functions import (  # noqa: F401  (importing registers them)
    clock,
    control,
    conversions,
    jobs,
    lists,
    numbers,
    regex,
    string_lists,
    text,
)
from scheduler_core.classad.functions.registry import BUILTINS
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import ERROR


def compile_call(call: tree.Call, compiler: Compiler) -> Thunk:
    known = BUILTINS.get(call.name.lower())
    if known is None or not known.fewest_arguments <= len(call.arguments) <= known.most_arguments:
        return constant(ERROR)
    return known.compile(call.arguments, compiler)
