"""Ads as rows of text. What like ads have in common is stored once, in a template."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from scheduler_core.classad import ClassAd, Expr
from scheduler_core.classad.ad import (
    NO_AD,
    Attribute,
    NotFetched,
    Row,
    RowAttribute,
    Table,
    layered,
)
from scheduler_core.classad.secrets import (
    is_secret_name,
    may_have_inline_secrets,
    may_hold_a_secret,
    without_inline_secrets,
)
from scheduler_core.classad.values import fold
from scheduler_core.support.cancel import yielding

#: Joins a row's cells: its template's id, and then a text or nothing for each of the `own` names.
SEPARATOR = "\0"
#: Templates are stored in batches, and an id is its batch's number times this, plus its place.
BATCH_SIZE = 2000
# It differs in every answer of a schedd, so it is set anew when a job is unpacked.
_SERVER_TIME = "ServerTime"


class Template(NamedTuple):
    shared: dict[str, str]
    own: Sequence[str]
    #: The lower-case names that were fetched; None for whole ads.
    fetched: Sequence[str] | None
    #: The secrets that the ads have, and that were left out.
    withheld: Sequence[str]


def template_of(row: str) -> int:
    return int(row.partition(SEPARATOR)[0])


class Packer:
    def __init__(self, next_batch: int) -> None:
        self.templates: dict[int, Template] = {}
        self._next_batch = next_batch
        self._new_batches: dict[int, list[Template]] = {}
        self._by_family: dict[Hashable, int] = {}
        #: The first spelling that was seen of each name that is no secret.
        self._spellings: dict[str, str] = {}
        self._usual: set[str] = set()

    def pack(self, ads: Sequence[tuple[Hashable, ClassAd]]) -> list[str]:
        """A row for each ad. It comes with its family, whose ads should be much alike."""
        starts = range(0, len(ads), BATCH_SIZE)
        return [row for at in starts for row in self._pack_batch(ads[at : at + BATCH_SIZE])]

    def take_new_batches(self) -> dict[int, list[Template]]:
        new, self._new_batches = self._new_batches, {}
        return new

    def keep_only(self, ids: set[int]) -> None:
        self.templates = {each: self.templates[each] for each in ids}
        self._by_family = {key: each for key, each in self._by_family.items() if each in ids}

    def _pack_batch(self, ads: Sequence[tuple[Hashable, ClassAd]]) -> list[str]:
        families: dict[tuple[object, ...], dict[int, dict[str, str]]] = {}
        for place, (family, ad) in enumerate(yielding(ads, 10)):
            texts, withheld, respelled = self._texts_of(ad)
            families.setdefault((family, ad.fetched, withheld, respelled), {})[place] = texts
        rows, batch = [""] * len(ads), list[Template]()
        for key, members in yielding(families.items(), 5):
            number = self._by_family.get(key, -1)
            old = self.templates.get(number)
            template = _covering(list(members.values()), old)
            if template is not old:
                number = self._by_family[key] = self._next_batch * BATCH_SIZE + len(batch)
                fetched, secrets = key[1:3]
                assert isinstance(secrets, tuple)
                names = sorted(fetched) if isinstance(fetched, frozenset) else None
                self.templates[number] = template._replace(fetched=names, withheld=secrets)
                batch.append(self.templates[number])
            for place, texts in yielding(members.items(), 50):
                rows[place] = SEPARATOR.join(
                    [str(number), *[texts.get(n, "") for n in template.own]]
                )
        if batch:
            self._new_batches[self._next_batch] = batch
            self._next_batch += 1
        return rows

    def _texts_of(self, ad: ClassAd) -> tuple[dict[str, str], tuple[str, ...], tuple[str, ...]]:
        """The texts to store by name, the secrets' names, and the names in an unusual case."""
        texts = {name: text for _, name, text in ad.projected(None).sources()}
        withheld, respelled = [], []
        for name in sorted(texts.keys() - self._usual):
            is_secret = is_secret_name(name)
            if is_secret and may_hold_a_secret(texts[name]):
                withheld.append(name)
                del texts[name]
            elif self._spellings.setdefault(fold(name), name) != name:
                respelled.append(name)
            elif not is_secret:
                self._usual.add(name)
        if _SERVER_TIME in texts:
            texts[_SERVER_TIME] = "0"
        if may_have_inline_secrets(joined := "".join(texts.values())) or SEPARATOR in joined:
            texts = {name: _cleaned(text) for name, text in texts.items()}
        return texts, tuple(withheld), tuple(respelled)


def _cleaned(text: str) -> str:
    text = without_inline_secrets(text) if may_have_inline_secrets(text) else text
    return text.replace(SEPARATOR, r"\000")


def _covering(members: list[dict[str, str]], old: Template | None) -> Template:
    """The old template if it fits all the members, or else one with more `own` names."""
    # A family whose names keep changing would otherwise get ever longer rows.
    if old is None or len(old.own) > 2 * len(members[0]):
        old, template = None, Template(members[0], (), None, ())
    else:
        template = old
    shared, own = template.shared.items(), set(template.own)
    varying = {name for texts in yielding(members, 20) for name, _ in texts.items() ^ shared} - own
    if old and not varying:
        return old
    alike = {name: text for name, text in shared if name not in varying}
    return template._replace(shared=alike, own=sorted(own | varying))


class _Withheld(Attribute):
    """An attribute that an ad has, but that is left out of its listing and cannot be read."""

    def read(self, _row: Row = ()) -> Expr:
        raise NotFetched(self.name, NO_AD)

    def __bool__(self) -> bool:
        return False


class Unpacker:
    def __init__(self, template: Callable[[int], Template]) -> None:
        #: The ServerTime of jobs whose template is first used from now on.
        self.now = 0
        self._template = template
        self._tables: dict[str, tuple[Table, frozenset[str] | None]] = {}
        self._attributes: dict[tuple[str, str], Attribute] = {}
        self._columns: dict[tuple[str, int], RowAttribute] = {}
        self._fetched: dict[tuple[str, ...], frozenset[str]] = {}
        self._texts: dict[str, str | None] = {"": None}

    def unpack(self, rows: Iterable[str]) -> list[ClassAd]:
        ads, shared_text = [], self._texts.setdefault
        for row in yielding(rows, 200):
            cells = row.split(SEPARATOR)
            table, fetched = self._tables.get(cells[0]) or self._table(cells[0])
            ads.append(layered(table, tuple(map(shared_text, cells, cells)), fetched=fetched))
        self._texts = {"": None}
        return ads

    def _table(self, number: str) -> tuple[Table, frozenset[str] | None]:
        shared, own, fetched, withheld = self._template(int(number))
        if _SERVER_TIME in shared:
            shared = shared | {_SERVER_TIME: str(self.now)}
        entries: list[Attribute | RowAttribute] = [_Withheld(fold(n), n, "error") for n in withheld]
        for pair in shared.items():
            if pair not in self._attributes:
                self._attributes[pair] = Attribute(fold(pair[0]), *pair)
            entries.append(self._attributes[pair])
        for place, name in enumerate(own, 1):
            if (name, place) not in self._columns:
                self._columns[name, place] = RowAttribute(fold(name), name, place)
            entries.append(self._columns[name, place])
        keys = None
        if fetched is not None:
            keys = self._fetched.setdefault(tuple(fetched), frozenset(fetched))
        self._tables[number] = {each.key: each for each in entries}, keys
        return self._tables[number]
