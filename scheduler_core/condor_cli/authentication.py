"""Whom a daemon takes us for, and why it would not have us."""

import re

_REFUSED = re.compile(r'"DENIED" from server for user (\S+) using (?:method (\w+))?')
_TRIED = re.compile(r"Failed to authenticate using (\w+)")
_NO_METHOD = re.compile(r"AUTHENTICATE:|Failed to received? post-auth|No auth methods")
_REMEDIES = {
    "IDTOKENS": "get a token with condor_token_request",
    "TOKEN": "get a token with condor_token_request",
    "KERBEROS": "get a ticket with kinit",
    "SCITOKENS": "renew your bearer token",
    "SSL": "check the certificates",
    "FS": "FS works only on the daemon's own machine, which --ssh reaches",
}


def why_turned_away(said: str) -> str:
    """A clause to follow the daemon's name, from a tool's output. Empty for another fault."""
    if refused := _REFUSED.search(said):
        user, method = refused.groups()
        if not method or user.endswith("@unmapped"):
            return (
                f"it could not tell who you are, and refuses {user}; "
                "you need credentials that it knows"
            )
        return f"it knows you as {user} (by {method}), but its ALLOW and DENY settings refuse you"
    if methods := list(dict.fromkeys(_TRIED.findall(said))):
        remedy = next((f"; {text}" for each, text in _REMEDIES.items() if each in methods), "")
        return f"authentication failed, as it took no proof by {' or '.join(methods)}{remedy}"
    if _NO_METHOD.search(said):
        return (
            "authentication failed, as you have credentials for none of the methods that it takes "
            "(SEC_DEFAULT_AUTHENTICATION_METHODS)"
        )
    return ""
