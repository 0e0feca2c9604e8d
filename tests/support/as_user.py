"""`python as_user.py USER ARGUMENTS...` runs condor-tui as that user.

It imports first, because the account may be unable to read this Python or this checkout.
"""

import encodings.utf_8_sig  # noqa: F401
import importlib
import pkgutil
import pwd
import sys

import condor_tui.cli
import scheduler_core.audit
import scheduler_core.files
import scheduler_core.pools
from scheduler_core.backends.as_user import become
from scheduler_core.classad import evaluate

for package in (condor_tui.cli, scheduler_core.files, scheduler_core.pools, scheduler_core.audit):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
for name in ("sources.audit_log", "sources.local_daemon", "settings.file"):
    importlib.import_module(f"condor_tui.{name}")
evaluate("a + 1")
become(pwd.getpwnam(sys.argv[1]).pw_uid)
sys.exit(condor_tui.cli.main(sys.argv[2:]))
