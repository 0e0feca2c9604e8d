"""A host program that imports all of the core, uses it, and prints what it finds changed."""

import gc
import importlib
import json
import locale
import logging
import os
import pkgutil
import random
import resource
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

# What other libraries do when they are imported is not ours to prevent.
import boto3  # noqa: F401
import lark  # noqa: F401
import paramiko  # noqa: F401


def process_state():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    return {
        "recursion limit": sys.getrecursionlimit(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "switch interval": sys.getswitchinterval(),
        "stack size": threading.stack_size(),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": dict(os.environ),
        "zone": time.tzname,
        "locale": locale.setlocale(locale.LC_ALL),
        "umask": [line for line in Path("/proc/self/status").open() if "Umask" in line],
        "open files": resource.getrlimit(resource.RLIMIT_NOFILE),
        "directory": os.getcwd(),
        "logging": [
            (each.name, each.level, list(each.handlers))
            for each in loggers
            if isinstance(each, logging.Logger) and (each.level or each.handlers)
        ],
        "warnings": list(warnings.filters),
        "random": random.getstate(),
        "path": list(sys.path),
        "threads": threading.enumerate(),
    }


def check(moment):
    changed.update(f"{key}, {moment}" for key, now in process_state().items() if now != first[key])


first, changed = process_state(), set()
core = importlib.import_module("scheduler_core")
modules = [each.name for each in pkgutil.walk_packages(core.__path__, "scheduler_core.")]
for name in modules:
    importlib.import_module(name)
check("after the imports")

from scheduler_core.classad import evaluate  # noqa: E402
from scheduler_core.operations.diagnose import doctor, why  # noqa: E402
from scheduler_core.pools import DumpPool  # noqa: E402
from scheduler_core.scheduler import VirtualPool  # noqa: E402

with DumpPool(sys.argv[1], progress=lambda _: check("during a load")) as dump:
    assert why(dump).diagnoses and doctor(dump).findings
assert evaluate("int(" * 990 + "random(1)" + ")" * 990) == 0
pool = VirtualPool()
pool.submit("executable = /bin/true\narguments = $RANDOM_INTEGER(1, 9) $RANDOM_CHOICE(a, b)\nqueue")
pool.advance(60)
assert pool.history()
check("after the calls")
print(json.dumps({"modules": len(modules), "changed": sorted(changed)}))
