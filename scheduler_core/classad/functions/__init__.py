"""The builtin functions. Each treats undefined in its own way, as HTCondor's do."""

from scheduler_core.classad import tree
from scheduler_core.classad.compiler import Compiler
from scheduler_core.classad.functions import (  # noqa: F401  (importing registers them)
    clock,
    control,
    conversions,
    jobs,
    lists,
    numbers,
    patterns,
    string_lists,
    text,
)
from scheduler_core.classad.functions.registry import BUILTINS
from scheduler_core.classad.runtime import Thunk, constant
from scheduler_core.classad.values import ERROR


def compile_call(call: tree.Call, compiler: Compiler) -> Thunk:
    known = BUILTINS.get(call.name.lower())
    if known is None or not known.fewest_arguments <= len(call.arguments) <= known.most_arguments:
        return constant(ERROR)
    return known.compile(call.arguments, compiler)
