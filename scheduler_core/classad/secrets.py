"""What of an ad must never be stored."""

import re

from scheduler_core.support.caching import bounded_cache

# Whoever holds a claim id or a transfer key can use the slot, and environments often hold tokens.
_SECRET_NAME = re.compile(
    r".*claimid(s|list)?|capability|transferkey|(orig_?)?env(ironment)?(v?[12])?|ec2userdata"
    r"|.*(password|passwd|passphrase|secret|token|(api|secret|private)_?key|credentials?)",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@\"]+:)[^\s/@\"\\]+(?=@)")
_TOKEN_IN_URL = re.compile(
    r"([?&][\w-]*(?:authz|token|signature|credential|password|secret|key|sig)=)[^\s&,;\"'\\)]+",
    re.IGNORECASE,
)


@bounded_cache(4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


def may_hold_a_secret(text: str) -> bool:
    """False for such as `HasToken = true` and an empty environment, which matches may turn on."""
    return '"' in text and text != '""'


def without_url_secrets(text: str) -> str:
    return _TOKEN_IN_URL.sub(r"\1REDACTED", _PASSWORD_IN_URL.sub(r"\1REDACTED", text))
