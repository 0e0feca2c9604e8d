"""URLs among a job's files, and the tokens that they may carry."""

import re
from typing import NamedTuple

#: The schemes that need no plug-in.
BUILT_IN_METHODS = ("file", "http", "https")
#: The schemes of images that a container runtime pulls by itself.
REGISTRIES = ("docker", "oras")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
# What follows a colon and is no port is a password, even with a `/` in it that is not escaped.
# The bounds keep a search linear.
_LOGIN = r"""([^\s/?#"]{0,4000}|[^\s/:@"\[]{0,4000}:(?!\d*/)[^\s@",]{0,4000})@(?!sha256:)"""
# In a list, a query takes the names after it along.
_IN_TEXT = re.compile(rf"""://(?:{_LOGIN})?((?:(?!://)[^\s?#"])*)(?:[?#](?:[^\s"]*[^\s"':)])?)?""")
_PARTS = re.compile(rf"([^:]*://)(?:{_LOGIN})?([^?#]*)(.*)", re.DOTALL)
_ESCAPES = str.maketrans({"%": "%25", "#": "%23", "?": "%3F"})


class Url(NamedTuple):
    #: The URL without the other two parts, in which a token may be.
    bare: str
    login: str
    #: The query or the fragment, with its `?` or `#`.
    query: str

    @classmethod
    def of(cls, name: str) -> "Url":
        """A plain path is all `bare`."""
        parts = _PARTS.fullmatch(name) if transfer_method(name) else None
        return cls(parts[1] + parts[3], parts[2] or "", parts[4]) if parts else cls(name, "", "")


def transfer_method(name: str) -> str:
    """The scheme by which a plug-in is chosen, in lower case. Empty if `name` is no URL."""
    match = _SCHEME.match(name)
    # In `NAME+https://`, the first part names a credential.
    return match[1].lower().rpartition("+")[2] if match else ""


def file_name(name: str) -> str:
    """The last part of a path or a URL, which is the file's name in the scratch folder."""
    return Url.of(name).bare.rpartition("/")[2]


def without_tokens(text: str) -> str:
    """`text`, with no user, password, query or fragment in any of its URLs."""
    return _IN_TEXT.sub(r"://\2", text)


def inside(place: str, name: str) -> str:
    """`name` within a folder or a URL, unless it is a whole path or URL itself."""
    if not place or name.startswith("/") or transfer_method(name):
        return name
    query = Url.of(place).query
    name = name.translate(_ESCAPES) if transfer_method(place) else name
    return f"{place.removesuffix(query).rstrip('/')}/{name}{query}"
