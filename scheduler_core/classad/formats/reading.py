"""What the three readers share: equal attributes are made once, and bad ones are reported."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from scheduler_core.classad.ad import AdSeries, Attribute, ClassAd
from scheduler_core.classad.expr import Expr
from scheduler_core.classad.values import fold

Entry = tuple[str, Attribute]


class AdFormatError(ValueError):
    """Text that cannot be read as ads. The message names the file and the line."""


@dataclass
class AdFile:
    ads: list[ClassAd] = field(default_factory=list)
    #: One for each distinct attribute that does not parse, with file and line.
    warnings: list[str] = field(default_factory=list)


class Reading:
    def __init__(self, text: str, origin: str) -> None:
        self.text = text
        self.result = AdFile()
        self._origin = origin
        self._series = AdSeries()
        self._names: dict[str, tuple[str, str]] = {}
        self._counted_to = self._lines_counted = 0

    def entry(self, name: str, source: str, position: int, written: str) -> Entry:
        """An attribute not seen before. It stands as `written`, at or after `position`."""
        expr = Expr(source)
        if expr.literal is None and (error := expr.problem):
            position = max(position, self.text.find(written, position))
            self.warn(position, f"{name} does not parse, so its value is error: {error.problem}")
        if name not in self._names:
            self._names[name] = (fold(name), name)
        key, name = self._names[name]
        return key, Attribute(name, expr)

    def add(self, entries: Iterable[Entry]) -> None:
        self.result.ads.append(self._series.make(dict(entries)))

    def warn(self, position: int, problem: str) -> None:
        self.result.warnings.append(f"{self._place(position)}: {problem}")

    def error(self, position: int, problem: str) -> AdFormatError:
        return AdFormatError(f"{self._place(position)}: {problem}")

    def _place(self, position: int) -> str:
        if position < self._counted_to:
            self._counted_to = self._lines_counted = 0
        self._lines_counted += self.text.count("\n", self._counted_to, position)
        self._counted_to = position
        return f"{self._origin}:{self._lines_counted + 1}"
