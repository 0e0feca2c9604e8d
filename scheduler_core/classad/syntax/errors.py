"""The error for text that is not a ClassAd expression."""

_EXCERPT_RADIUS = 36


class ClassAdSyntaxError(ValueError):
    """The message gives the problem, then the offending line with a caret under the spot."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        super().__init__(problem, text, position)
        self.problem = problem
        self.text = text
        self.position = position

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.position) + 1

    @property
    def column(self) -> int:
        return self.position - self.text.rfind("\n", 0, self.position)

    def __str__(self) -> str:
        line = self.text.split("\n")[self.line - 1].replace("\t", " ").rstrip("\r")
        before, after = line[: self.column - 1], line[self.column - 1 :]
        if len(line) > 2 * _EXCERPT_RADIUS:
            if len(before) > _EXCERPT_RADIUS:
                before = "..." + before[-_EXCERPT_RADIUS:]
            if len(after) > _EXCERPT_RADIUS:
                after = after[:_EXCERPT_RADIUS] + "..."
        return (
            f"syntax error at line {self.line}, column {self.column}: {self.problem}\n"
            f"  {before}{after}\n  {' ' * len(before)}^"
        )
