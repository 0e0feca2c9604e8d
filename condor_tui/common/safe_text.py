"""Other people's text, made safe for a terminal."""

# C0 controls and DEL have pictures of their own. C1 controls, direction overrides, line separators
# and bytes that are not UTF-8 do not.
_MARKS = {code: 0x2400 + code for code in range(0x20)} | {0x7F: 0x2421}
_UNPICTURED = (
    range(0x80, 0xA0),
    range(0x2028, 0x202F),
    range(0x2066, 0x206A),
    range(0xD800, 0xE000),
)
_MARKS |= {code: 0xFFFD for codes in _UNPICTURED for code in codes}
_MARKS_BUT_NEWLINE = {code: mark for code, mark in _MARKS.items() if code != ord("\n")}
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in _MARKS if code >= 0x7F}


def escape_controls(text: str, *, keep_lines: bool = False) -> str:
    """`text` with a visible mark in place of each control character."""
    if text.isprintable():
        return text
    return text.translate(_MARKS_BUT_NEWLINE if keep_lines else _MARKS)


def escaped_json(text: str) -> str:
    """Escape the control characters that JSON itself lets through."""
    return text.translate(_JSON_ESCAPES)
