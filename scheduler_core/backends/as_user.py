"""Taking on the rights of a job's submitter, in this process or in a child."""

import os
import pwd
from typing import Any


def credentials_of(uid: int) -> dict[str, Any]:
    """Keyword arguments for `subprocess`. Raises PermissionError if there is no such account."""
    if uid == os.getuid():
        return {}
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        raise PermissionError(1, f"no account has uid {uid}") from None
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"user": uid, "group": account.pw_gid, "extra_groups": groups}


def become(uid: int) -> None:
    """Switch to this account for good. Import first, since it may be unable to read our code."""
    if credentials := credentials_of(uid):
        os.setgroups(credentials["extra_groups"])
        os.setgid(credentials["group"])
        os.setuid(uid)
