"""URLs among a job's files, and the tokens that they may carry."""

import re

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
# A list of files is parted by commas, and remaps by semicolons. The bound keeps the search linear.
_URL = re.compile(
    r"""://(?:[^\s/?#,;"]{0,4000}@)?([^\s?#,;"]*)(?:[?#](?:[^\s,;"]*[^\s,;"':)])?)?"""
)


def transfer_method(name: str) -> str:
    """The scheme by which a plug-in is chosen, in lower case. Empty if `name` is no URL."""
    match = _SCHEME.match(name)
    # In `NAME+https://`, the first part names a credential.
    return match[1].lower().rpartition("+")[2] if match else ""


def file_name(name: str) -> str:
    """The last part of a path or a URL, which is the file's name in the scratch folder."""
    return (without_tokens(name) if transfer_method(name) else name).rpartition("/")[2]


def without_tokens(text: str) -> str:
    """`text`, with no user, password, query or fragment in any of its URLs."""
    return _URL.sub(r"://\1", text)
