"""What of an ad must never be stored."""

import re

from scheduler_core.support.caching import bounded_cache

# Whoever holds a claim id or a transfer key can use the slot, and environments often hold tokens.
_SECRET_NAME = re.compile(
    r"(match_exp_|remote_|orig_?)*(capability|transferkey|env(v?[12])?|ec2userdata)"
    r"|.*(claimid(s|list)?|(?<![^_])environment(v?[12])?|origenvironment)"
    r"|.*(password|passwd|passphrase|secret|token|(api|secret|private)_?key|credentials?)"
    # An EC2 job's attribute names a file.
    r"|(?!ec2).*secret_?access_?key",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@\"]+:)[^\s/@\"\\]+(?=@)")
_TOKEN_IN_URL = re.compile(
    r"([?&][\w-]*(?:authz|token|signature|credential|password|secret|key|sig)=)[^\s&,;\"'\\)]+",
    re.IGNORECASE,
)
# condor_submit_dag passes these variables in DAGMan's arguments.
_INSERTED_ENVIRONMENT = re.compile(r"""(-insert_env\s+)(?:'[^']*'|\\.|[^\s"'\\])+""", re.IGNORECASE)


@bounded_cache(4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


def may_hold_a_secret(text: str) -> bool:
    """False for such as `HasToken = true` and an empty environment, which matches may turn on."""
    return '"' in text and text != '""'


def may_have_inline_secrets(text: str) -> bool:
    """Far quicker than removing them."""
    return "://" in text or "-insert_env" in text


def without_inline_secrets(text: str) -> str:
    text = _INSERTED_ENVIRONMENT.sub(r"\1REDACTED", text)
    return _TOKEN_IN_URL.sub(r"\1REDACTED", _PASSWORD_IN_URL.sub(r"\1REDACTED", text))
