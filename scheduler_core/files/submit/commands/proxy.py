"""A job's X.509 proxy, with which it reaches grid storage."""

import os
from pathlib import Path

from scheduler_core.files.macros.lines import excerpt
from scheduler_core.files.submit.commands.executable import folder_of
from scheduler_core.files.submit.description import Attributes, Description

_KEYS = ("x509userproxy", "use_x509userproxy")


def x509_proxy(job: Description) -> Attributes:
    name, is_wanted = job.text(_KEYS[0]), job.flag(_KEYS[1])
    if not (name or is_wanted):
        return {}
    usual = job.submitter.environment.get("X509_USER_PROXY") or f"/tmp/x509up_u{os.getuid()}"
    path = os.path.join(folder_of(job), name or usual)
    if job.checks_files:
        if not os.path.isfile(path):
            raise job.error(_KEYS, f"there is no file {excerpt(path)}; voms-proxy-init makes one")
        try:
            expiry = _expiry(Path(path).read_bytes())
        except (OSError, ValueError):
            raise job.error(_KEYS, f"{excerpt(path)} is no certificate that you can read") from None
        if expiry < job.submitter.now:
            raise job.error(_KEYS, f"the proxy in {excerpt(path)} has expired")
    return {"x509userproxy": path}


def _expiry(chain: bytes) -> float:
    from cryptography.x509 import load_pem_x509_certificates

    return min(each.not_valid_after_utc for each in load_pem_x509_certificates(chain)).timestamp()
