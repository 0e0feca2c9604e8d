"""The ClassAd language as HTCondor 25.14 runs it: parse, evaluate, trace, read and write ads."""

from scheduler_core.classad.ad import ClassAd, Storable, Value, to_expr, to_text
from scheduler_core.classad.evaluation.evaluate import evaluate, holds, trace, type_name
from scheduler_core.classad.evaluation.runtime import Context
from scheduler_core.classad.evaluation.tracing import Trace
from scheduler_core.classad.expr import Expr, parse
from scheduler_core.classad.formats import AdFile, AdFormatError, load_ads, read_ads, write_ads
from scheduler_core.classad.limits import BudgetExceeded
from scheduler_core.classad.syntax.errors import ClassAdSyntaxError
from scheduler_core.classad.values import ERROR, UNDEFINED, AbsTime, RelTime

__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "AdFile",
    "AdFormatError",
    "BudgetExceeded",
    "ClassAd",
    "ClassAdSyntaxError",
    "Context",
    "Expr",
    "RelTime",
    "Storable",
    "Trace",
    "Value",
    "evaluate",
    "holds",
    "load_ads",
    "parse",
    "read_ads",
    "to_expr",
    "to_text",
    "trace",
    "type_name",
    "write_ads",
]
