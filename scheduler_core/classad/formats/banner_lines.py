"""The lines that come with a listing when it is saved from a terminal, and are no part of it."""

_STARTS = (
    "#",
    "--",  # -- Schedd: ...
    "All queues are empty",
    r"Total for [\w.@ -]+: \d+ jobs; ",
    r"\d+ jobs; \d+ completed",
    r"[A-Z_]+:\d+:",  # why a schedd did not answer
    r"(?:Shared c|C)onnection to \S+ closed\.",  # ssh -t
    r"(?:\([\w.-]+\) )?(?:\[[\w.-]+@[^\]\n=]*\]|[\w.-]+@[^\s=]*|[\w.-]*)[$#](?!\S)",  # a prompt
)
#: A pattern for such a line, or for blanks. Files that were joined with cat each bring a BOM.
ASIDE = rf"[\s\ufeff]+|(?:{'|'.join(_STARTS)})[^\n]*"
