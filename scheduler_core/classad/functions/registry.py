"""How a builtin is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from scheduler_core.classad.evaluation.compiler import Compiler
from scheduler_core.classad.evaluation.runtime import Datum, Evaluation, Scope, Thunk
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.values import ERROR, UNDEFINED, Special

Function = TypeVar("Function", bound=Callable[..., Datum])
Arguments = tuple[tree.Node, ...]
Form = Callable[[Arguments, Compiler], Thunk]
ANY_NUMBER = 1 << 30


@dataclass(frozen=True)
class Builtin:
    name: str
    fewest_arguments: int
    most_arguments: int
    compile: Form


BUILTINS: dict[str, Builtin] = {}


def form(name: str, fewest: int, most: int | None = None) -> Callable[[Form], Form]:
    """Declare a builtin that sees its arguments unevaluated."""

    def register(compile_form: Form) -> Form:
        BUILTINS[name.lower()] = Builtin(name, fewest, most or fewest, compile_form)
        return compile_form

    return register


def builtin(
    name: str, fewest: int, most: int | None = None, *, cuts_text: bool = False
) -> Callable[[Function], Function]:
    """Declare a builtin that is called with the caller's scope, then its arguments' values.

    A builtin that `cuts_text` into pieces pays more for long strings than one that copies them.
    """
    spend = Evaluation.spend_on_pieces if cuts_text else Evaluation.spend_on_text

    def register(function: Function) -> Function:
        @form(name, fewest, most)
        def compile_call(arguments: Arguments, compiler: Compiler) -> Thunk:
            thunks = [compiler.thunk(argument) for argument in arguments]

            def call(scope: Scope) -> Datum:
                values = [thunk(scope) for thunk in thunks]
                for value in values:
                    if isinstance(value, str) and len(value) > 64:
                        spend(scope.run, len(value))
                return function(scope, *values)

            return call

        return function

    return register


def wrong_type(*values: Datum) -> Special:
    """The usual result for an argument of the wrong type: error, else undefined, else error."""
    return UNDEFINED if UNDEFINED in values and ERROR not in values else ERROR
