"""Acting as a job's owner."""

import os
import pwd


def become(uid: int) -> None:
    """Drop to this account for good. Import first: it may be unable to read our own code."""
    if uid == os.getuid():
        return
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        raise PermissionError(1, f"no account has uid {uid}") from None
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(uid)
