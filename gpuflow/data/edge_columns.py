"""Telling by their names which columns of a table hold the source, the target and the weight of an edge."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from gpuflow.data.frames import UNNAMED_INDEX
from gpuflow.errors import InputError, warn_of_input

Columns = Sequence[str | int]
"""The names or positions of the source, the target and, if there is one, the weight."""


class Evidence(IntEnum):
    """How surely a pair of names stands for the ends of an edge."""

    WEAK = 0
    """Such as `start` and `end`, which may as well be times."""
    CLEAR = 1
    NUMBERED = 2
    """Such as `node1` and `node2`, which may as well be the labels of two vertices."""
    STANDARD = 3


class Ends(NamedTuple):
    source: int
    target: int
    evidence: Evidence


def _pairs(text: str) -> list[tuple[str, str]]:
    return [(source, target) for source, target in (pair.split("/") for pair in text.split())]


_STANDARD = _pairs("source/target source/destination origin/destination src/dst src/dest from/to row/col row/column")
# These may also start or end a name, as in `from_stop` and `to_stop`.
_CLEAR = [
    *product(
        ("source", "src", "origin", "orig", "from", "start", "begin", "init"),
        ("target", "tgt", "trg", "destination", "dest", "dst", "to", "end", "sink", "term"),
    ),
    *_pairs("u/v i/j payer/payee sender/receiver sender/recipient caller/callee follower/followee follower/followed"),
    *_pairs("follower/following citing/cited predecessor/successor lender/borrower exporter/importer regulator/target"),
]
# Conventions differ on which of these is the source, so the one that comes first is.
_WEAK = _pairs(
    "1/2 a/b f/t one/two first/second left/right parent/child head/tail subject/object buyer/seller winner/loser "
    "pre/post bait/prey predator/prey ego/alter home/away pickup/dropoff"
)
_ATTRIBUTE = re.compile(
    r".*(time|date|stamp)s?|ts|at|year|month|week|day|hour|sec|ms|frame|step|age|lat|latitude|lon|lng|long|longitude|"
    r"[xyz]|pos|position|offset|port|country|type|kind|class|group|degree|weight|score|value|count|amount|balance|"
    r"price|cost|length|distance|rating|size"
)
_EDGE_ID = re.compile(r"(edge|link|row|record|tx|transaction)?[\W_]*(id|no|nr|num|number|key|idx|index)?|[fe]id|osmid")
# What pandas, polars, R and SQL call the row numbers that they put first.
_ROW_NUMBERS = re.compile(r"unnamed: ?[\d.]+|level_0|index|(row|edge)[_. ]?(id|nr|number|names)")
WEIGHT_NAMES = ("weight", "weights", "value", "cost", "length", "distance")
_KEY_NAMES = ("id", "key", "index", "edge_id")
_NEO4J_END = re.compile(r".*:(START|END)_ID(\(.*\))?")


def named_ends(names: Sequence[str]) -> Ends | None:
    """Where the source and the target are, if they have a usual pair of names, such as `FromNodeId` and `ToNodeId`."""
    return _named_ends(tuple("" if name.isdigit() else name for name in names))


@functools.lru_cache
def _named_ends(names: tuple[str, ...]) -> Ends | None:
    names = tuple(f"{found[1]}_ID" if (found := _NEO4J_END.fullmatch(name)) else name for name in names)
    plain = [re.sub(r"node|vertex|id|[\W_]", "", name.lower()) for name in names]
    for source, target in (*_STANDARD, ("1", "2")):
        if source in plain and target in plain:
            return Ends(
                plain.index(source), plain.index(target), Evidence.NUMBERED if source == "1" else Evidence.STANDARD
            )

    def rank(ends: Ends) -> tuple[bool, ...]:
        has_stem = not any(plain[ends.source] in pair for pair in (*_CLEAR, *_WEAK))
        leads = max(ends[:2]) == 1 and (has_stem or ends.evidence is Evidence.CLEAR)
        source = names[ends.source]  # `FNODE` goes before `FID`.
        return leads, ends.evidence is Evidence.CLEAR, not has_stem, not _is_no_vertex(source), _names_an_id(source)

    return max(_pairs_of_names(names, plain), key=rank, default=None)


def _pairs_of_names(names: Sequence[str], plain: list[str]) -> Iterator[Ends]:
    """The columns whose names differ by a usual pair of words, and say nothing of times, places or amounts."""
    position = {word: at for at, word in reversed(list(enumerate(plain)))}
    for at, word in enumerate(plain):
        for pair in (*_CLEAR, *_WEAK) if word.strip("0123456789") else ():
            if pair[0] not in word:
                continue
            for before, after in (("", word.removeprefix(pair[0])), (word.removesuffix(pair[0]), "")):
                other, stem = position.get(before + pair[1] + after), before + after
                if other is None or stem == word or stem.isdigit():
                    continue
                if _ATTRIBUTE.fullmatch(stem) or _is_attribute(names[at]):
                    continue
                if stem and before + {"1": "3", "a": "c"}.get(pair[0], " ") + after in position:
                    continue  # A series, such as `V1,V2,V3`.
                if pair in _WEAK:
                    yield Ends(min(at, other), max(at, other), Evidence.WEAK)
                else:
                    is_span = word in ("start", "begin") and not _names_an_id(names[at])
                    yield Ends(at, other, Evidence.WEAK if is_span else Evidence.CLEAR)


def _names_an_id(name: str) -> bool:
    return re.search("id$|node|vertex", name.lower()) is not None


def _is_attribute(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return any(map(_ATTRIBUTE.fullmatch, words)) and not _names_an_id(name)


def _is_no_vertex(name: str) -> bool:
    return _is_attribute(name) or _EDGE_ID.fullmatch(name.strip().lower()) is not None


def declares_two_sides(source: str, target: str) -> bool:
    """Whether the ends have different id spaces, as Neo4j's `:START_ID(Actor)` and `:END_ID(Movie)`."""
    one, other = _NEO4J_END.fullmatch(source), _NEO4J_END.fullmatch(target)
    return bool(one and other and one[2] != other[2])


def choose_columns(names: Sequence[str], wanted: Columns | None, holds_numbers: Callable[[int], bool]) -> list[int]:
    """The positions of the source, the target and perhaps the weight. Without a header, all `names` are empty.

    Without `wanted`, columns are recognized by name. Failing that, the first two are the ends and the third the weight,
    with a warning if the names suggest that they may not be.
    """
    if wanted is not None:
        return _positions(names, wanted)
    if len(names) < 2:
        raise InputError(f"a table of edges needs a source and a target column, but this one has {list(names)}")
    if not any(names):
        return [0, 1, 2] if len(names) > 2 and holds_numbers(2) else [0, 1]
    plain = [name.strip().lower() for name in names]
    usable = _without_row_numbers(plain)
    weight = [plain.index(name) for name in WEIGHT_NAMES if name in plain][:1] if len(usable) > 2 else []
    leading = [at for at in usable if at not in weight][:2]
    ends, is_doubtful = _choose_ends(names, usable, leading)
    third = [at for at in usable[2:3] if {*ends} == {*usable[:2]} and plain[at] not in _KEY_NAMES and holds_numbers(at)]
    chosen = ends + (weight or third)
    if is_doubtful:
        roles = [
            f"{names[at]!r} for the {role}" for at, role in zip(chosen, ("source", "target", "weight"), strict=False)
        ]
        warn_of_input(
            f"the column names do not tell the ends of an edge, so it takes {', '.join(roles)}; "
            "columns= says which columns to read"
        )
    return chosen


def _without_row_numbers(plain: list[str]) -> list[int]:
    usable = list(range(len(plain)))[len(plain) > 2 and not plain[0] and bool(plain[1]) :]
    if len(named := [at for at in usable if not UNNAMED_INDEX.fullmatch(plain[at])]) >= 2:
        usable = named
    while _ROW_NUMBERS.fullmatch(plain[usable[0]]) and sum(plain[at] not in WEIGHT_NAMES for at in usable) > 2:
        usable.pop(0)
    return usable


def _choose_ends(names: Sequence[str], usable: list[int], leading: list[int]) -> tuple[list[int], bool]:
    """The source and the target, and whether they are in doubt."""
    found = named_ends(names)
    if found and found.evidence is not Evidence.WEAK:
        return [found.source, found.target], False
    is_wide = sum(bool(names[at]) for at in usable) > 3
    if found:
        ends = [found.source, found.target]
        before = [_is_no_vertex(names[at]) for at in usable if at < min(ends)]
        if len(before) < 2 or any(before[:2]):
            return ends, not all(before) or (is_wide and len(names[found.source]) == 1)
    return leading, is_wide or (len(usable) > 2 and any(_is_no_vertex(names[at]) for at in leading[:1]))


def _positions(names: Sequence[str], wanted: Columns) -> list[int]:
    if isinstance(wanted, str) or len(wanted) not in (2, 3):
        raise InputError(f"columns is {wanted!r}; it must name the source, the target and perhaps the weight")
    positions = []
    for column in wanted:
        if column not in (names if isinstance(column, str) else range(len(names))):
            known = list(names) if any(names) else f"0 to {len(names) - 1}"
            raise InputError(f"there is no column {column!r}; the columns are {known}")
        positions.append(names.index(column) if isinstance(column, str) else int(column))
    if len(set(positions)) < len(positions):
        raise InputError(f"columns is {wanted!r}, which names one column twice")
    return positions
