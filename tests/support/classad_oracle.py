"""HTCondor's own library, in a child process: some inputs crash it, and it reads TZ only once."""

import json
import math
import os
import signal
import subprocess
import sys

from scheduler_core import classad


class Oracle:
    def __init__(self, zone="UTC"):
        self._zone = zone
        self._process = None

    def ask(self, question, *arguments):
        """The answer of the function named `question` below, or None if the library died."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"TZ": self._zone, "CONDOR_CONFIG": "ONLY_ENV"},
                text=True,
            )
        print(json.dumps([question, *arguments]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            self.close()
        return json.loads(line) if line else None

    def close(self):
        if self._process is not None:
            self._process.communicate()
            self._process = None


def encoded(value):
    """One of our values in the form of classad-cases.jsonl."""
    kind = classad.type_name(value)
    if kind == "list":
        return {"type": kind, "value": [encoded(item) for item in value]}
    if kind == "real":
        return {"type": kind, "value": _real(value)}
    if kind in ("boolean", "integer", "string"):
        return {"type": kind, "value": value}
    return {"type": kind}


def our_answer(expr, my=None, target=None, run=classad.evaluate):
    ads = [classad.read_ads(text).ads if text else [] for text in (my, target)]
    try:
        return encoded(run(expr, *[found[0] if found else None for found in ads]))
    except classad.ClassAdSyntaxError:
        return {"type": "parse-error"}


def _real(value):
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"


def _library_value(source, my, target, depth=0):
    def run(text):
        try:
            return classad2.ExprTree(text).eval(my, target)
        except UnicodeDecodeError as error:
            return error.object.decode("utf-8", "surrogateescape")

    # The bindings blur these types, so the language itself is asked.
    for kind in ("List", "ClassAd", "AbsTime", "RelTime"):
        if run(f"is{kind}({source}\n)") is True:
            if kind != "List":
                return {"type": kind.lower()}
            if depth > 6:
                raise RecursionError
            items = [f"({source}\n)[{index}]" for index in range(run(f"size({source}\n)"))]
            values = [_library_value(item, my, target, depth + 1) for item in items]
            return {"type": "list", "value": values}
    value = run(source)
    if isinstance(value, classad2.Value):
        return {"type": value.name.lower()}
    return encoded(value)


def evaluate(expr, my=None, target=None):
    ads = [classad2.ClassAd(my or "[]"), classad2.ClassAd(target) if target else None]
    try:
        # The bindings parse by pasting into an ad, so one setting alone would let `1; b = 2` by.
        classad2.ExprTree(f"{expr}\n")
        classad2.ExprTree(f"({expr}\n)")
    except classad2.ClassAdException:
        return {"type": "parse-error"}
    try:
        return _library_value(f"{expr}\n", *ads)
    except RecursionError:
        return None
    except (classad2.ClassAdException, RuntimeError):
        return {"type": "error"}  # the bindings raise where the library gives up with error


def read(text, form):
    """Each ad's values, by name."""
    parser = {"long": "Old", "new": "New", "json": "JSON"}[form]
    return [
        {name: _library_value(f"MY.'{name}'", ad, None) for name in ad}
        for ad in classad2.parseAds(text, classad2.ParserType[parser])
    ]


def write(text, form):
    ad = classad2.ClassAd(text)
    return {"long": ad.printOld, "new": ad.__str__, "json": ad.printJson}[form]()


if __name__ == "__main__":
    # Only htcondor2 switches the library to the semantics that pools use.
    import htcondor2  # noqa: F401, I001
    import classad2

    for request in sys.stdin:
        signal.alarm(60)
        question, *arguments = json.loads(request)
        print(json.dumps(globals()[question](*arguments)), flush=True)
