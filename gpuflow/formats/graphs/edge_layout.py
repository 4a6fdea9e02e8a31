"""What the first rows of an edge list tell of it: its header, its columns, and whether its vertices are labels."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile

from gpuflow.data.edge_columns import Ends, Evidence, choose_columns, declares_two_sides, named_ends
from gpuflow.errors import warn_of_input
from gpuflow.formats.graphs.edge_comments import Declared
from gpuflow.formats.graphs.edge_dicts import without_dicts
from gpuflow.formats.graphs.edges import ReadOptions
from gpuflow.formats.text.blocks import Text, shown
from gpuflow.formats.text.delimited import DECIMAL_COMMA, SAMPLE_LINES, Dialect, Row, is_number

HEADER_ADVICE = "header=True takes it for column names, header=False for an edge"
_MATRIX_ADVICE = "load a matrix with pandas or NumPy for Graph.from_scipy; columns= reads these rows as edges"
_IS_MATRIX = f"this is an adjacency matrix, not an edge list; {_MATRIX_ADVICE}"
_MAY_BE_MATRIX = f"the rows are taken for edges, but may be those of an adjacency matrix; {_MATRIX_ADVICE}"
# The usual column names of two-sided lists.
_SIDE = re.compile(
    r"(worker|employee|agent|person|user|customer|student|applicant|candidate|author|actor|member|machine|doc|document|"
    r"drug|gene|job|task|shift|project|item|product|movie|song|book|school|course|paper|group|tag|term|word|disease)"
    r"s?[\W_]*(id|name)?",
    re.IGNORECASE,
)


class FirstRow(Enum):
    """What the first row is. Where that is only likely, the labels of the whole file are to confirm it."""

    NAMES = auto()
    LIKELY_NAMES = auto()
    EDGE = auto()
    LIKELY_EDGE = auto()

    @property
    def is_header(self) -> bool:
        return self in (FirstRow.NAMES, FirstRow.LIKELY_NAMES)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    first: Row
    first_is: FirstRow
    columns: list[int]
    labelled: bool
    """The vertices are not taken as numbers."""
    bipartite: bool
    has_dicts: bool = False
    """Each line ends with a NetworkX dict, which `first` leaves out."""
    weight_key: str | None = None

    @property
    def width(self) -> int:
        return len(self.first.cells)


def read_layout(text: Text, dialect: Dialect, rows: list[Row], declared: Declared, options: ReadOptions) -> Layout:
    """The layout of the table that starts with `rows`. Reads its header, if it has one."""
    bipartite = declared.sides is not None if options.bipartite is None else options.bipartite
    if not options.header and (bare := without_dicts(dialect, rows, options.delimiter)):
        return _layout_with_dicts(*bare, bipartite, options)
    rows = rows[_title_rows(dialect, rows, options) :]
    first = rows[0]
    if len(first.cells) < 2:
        raise first.line.fault(
            f"expected a source and a target, but found {shown(first.line.text)}; "
            "delimiter= says what parts them, and a title needs a '#' before it"
        )
    commented = _commented_ends(declared, dialect, len(first.cells))
    is_snap = declared.vertices is not None and commented is not None
    is_quoted = _has_quoted_labels(rows, is_snap)
    if options.header is None and (is_snap or is_quoted):
        first_is = FirstRow.EDGE if is_snap else FirstRow.NAMES
    else:
        first_is = _classify(dialect, rows, options)
    if first_is is FirstRow.LIKELY_EDGE and declared.vertices is not None:
        first_is = FirstRow.EDGE
    header = first_is.is_header
    names = first.cells if header else [""] * len(first.cells)
    body = [row.cells for row in rows[header:] if len(row.cells) == len(names)]
    if options.columns is None and not is_snap:
        _check_is_no_matrix(rows, header, body)
        _check_has_no_marks(body)

    def holds_weights(at: int) -> bool:
        # A column without a name has no other purpose.
        return any(is_number(cells[at]) if header else cells[at] not in ("", "{}") for cells in body)

    columns = choose_columns(names, options.columns, holds_weights)
    if options.columns is None and not header and commented not in (None, (0, 1)):
        warn_of_input(
            "it takes the first two columns for the source and the target, although the last comment above them names "
            f"others; columns={commented} takes those"
        )
    _check_commas(dialect, rows[header:], options)
    if header:
        text.skip_through(first.line)
    if options.bipartite is None and declares_two_sides(names[columns[0]], names[columns[1]]):
        bipartite = True
    labelled = (is_quoted or _has_labels(body, columns, bipartite)) if options.relabel is None else options.relabel
    return Layout(dialect, first, first_is, columns, labelled, bipartite)


def _layout_with_dicts(dialect: Dialect, rows: list[Row], bipartite: bool, options: ReadOptions) -> Layout:
    wanted = (0, 1, "weight") if options.columns is None else options.columns
    is_keyed = len(wanted) == 3 and isinstance(wanted[2], str)
    columns = choose_columns([""] * 3, [*wanted[:2], 2] if is_keyed else wanted, bool)
    if 2 in columns[:2]:
        raise rows[0].line.fault("column 2 holds an edge's attributes, so it can be neither source nor target")
    key = None if len(columns) == 2 else str(wanted[2]) if is_keyed else "weight"
    body = [row.cells for row in rows if len(row.cells) == 2]
    labelled = _has_labels(body, columns, bipartite) if options.relabel is None else options.relabel
    return Layout(dialect, rows[0], FirstRow.EDGE, columns, labelled, bipartite, True, key)


def _has_labels(body: list[list[str]], columns: list[int], bipartite: bool) -> bool:
    """A word among numbers is more likely a fault than a label."""
    numbers = [sum(is_number(cells[at]) for cells in body) for at in columns[:2]]
    return (2 * min(numbers) if bipartite else sum(numbers)) <= len(body) > 0


def _has_quoted_labels(rows: list[Row], is_snap: bool) -> bool:
    """Whether the ends are quoted below column names that are not, which is how `write` marks them as text."""
    if not is_snap and (len(rows) < 2 or not re.match(r"source[,\t]target\b", rows[0].line.text)):
        return False
    return re.match(r'"(?:[^"]|"")*"[,\t]"', rows[not is_snap].line.text) is not None


def _commented_ends(declared: Declared, dialect: Dialect, width: int) -> tuple[int, int] | None:
    """Where the ends are, if the last comment has column names, such as SNAP's `# FromNodeId ToNodeId`."""
    names = dialect.split(declared.last.text[1:].strip()) if declared.last else []
    ends = named_ends(names) if len(names) == width else None
    return (ends.source, ends.target) if ends and ends.evidence is not Evidence.WEAK else None


def _title_rows(dialect: Dialect, rows: list[Row], options: ReadOptions) -> int:
    """How many rows stand above the column names and are too short to be edges."""
    titles = len(list(takewhile(lambda row: sum(map(bool, row.cells)) < 2, rows)))
    return titles if 0 < titles < len(rows) and _classify(dialect, rows[titles:], options).is_header else 0


def _classify(dialect: Dialect, rows: list[Row], options: ReadOptions) -> FirstRow:
    if options.header is not None:
        return FirstRow.NAMES if options.header else FirstRow.EDGE
    if any(isinstance(column, str) for column in options.columns or ()):
        return FirstRow.NAMES
    first = rows[0].cells
    numbers = list(map(is_number, first))
    if all(numbers):
        return FirstRow.EDGE
    body = [row.cells for row in rows[1:] if len(row.cells) == len(first)]
    ends = named_ends(first)
    end_columns = ends[:2] if ends else range(min(len(first), 2))
    labels = {cells[at] for cells in body for at in end_columns}
    recurs = any(first[at] in labels for at in end_columns)

    def is_word_above_numbers(at: int) -> bool:
        is_word = bool(first[at]) and not numbers[at] and not (at in end_columns and first[at] in labels)
        return is_word and 2 * sum(is_number(cells[at]) for cells in body) > len(body)

    if any(numbers):
        if ends and all(map(is_word_above_numbers, end_columns)):
            return FirstRow.NAMES
    elif any(map(is_word_above_numbers, range(len(first)))) or (len(first) > 2 and "weight" in map(str.lower, first)):
        return FirstRow.NAMES
    has_no_weight = options.columns is None and len(first) > 2 and bool(first[2]) and not numbers[2]
    if ends and ends.evidence >= Evidence.NUMBERED:
        return FirstRow.NAMES if has_no_weight else _names_or_labels(dialect, rows[0], labels, recurs, ends.evidence)
    if any(numbers):
        return FirstRow.EDGE
    is_named = ends is not None and (has_no_weight or _are_unlike_labels(dialect, first, ends, labels))
    if not recurs and (is_named or all(_SIDE.fullmatch(name) for name in first[:2])):
        return FirstRow.LIKELY_NAMES
    return FirstRow.LIKELY_EDGE


def _are_unlike_labels(dialect: Dialect, first: list[str], ends: Ends, labels: set[str]) -> bool:
    """Whether the usual names of `ends` are not also what labels may be: letters, or of a series like `gene3`."""
    start = first[ends.source][:3]
    is_clear = ends.evidence is Evidence.CLEAR or dialect.delimiter is not None
    return is_clear and len(start) > 1 and not any(label.startswith(start) for label in labels)


def _names_or_labels(dialect: Dialect, first: Row, labels: set[str], recurs: bool, evidence: Evidence) -> FirstRow:
    """Classify a row that has the standard names of the ends, but would also do as an edge between labels."""
    is_blank_parted = dialect.delimiter is None  # Such lists seldom have a header, and CSV files seldom lack one.
    if evidence is Evidence.NUMBERED:
        is_edge = not {re.sub(r"\d+", "1", label) for label in labels}.isdisjoint(first.cells)
        is_sure = recurs and dialect.delimiter in (None, "\t")
    else:
        is_edge, is_sure = recurs and (is_blank_parted or any(map(is_number, first.cells))), False
    if not is_sure and (is_edge or any(map(is_number, first.cells))):
        warn_of_first_row(first, "an edge" if is_edge else "column names")
        return FirstRow.EDGE if is_edge else FirstRow.NAMES
    return FirstRow.EDGE if is_edge else FirstRow.LIKELY_NAMES


def warn_of_first_row(first: Row, taken_for: str) -> None:
    line = first.line
    warn_of_input(
        f"line {line.number}: {shown(line.text)} is taken for {taken_for}, which is in doubt; {HEADER_ADVICE}"
    )


def _check_is_no_matrix(rows: list[Row], header: bool, body: list[list[str]]) -> None:
    """Refuse an adjacency matrix, or warn where its rows would do as edges too."""
    first, line = rows[0].cells, rows[0].line
    is_cut = len(rows) >= SAMPLE_LINES
    if len(rows) > 2 and rows[1].cells[0] in first and not (is_number(first[0]) and len(rows[1].cells) == len(first)):
        # Row labels that are the column names. R leaves out the corner.
        names, labels = first[len(rows[1].cells) == len(first) :], [row.cells[0] for row in rows[1:]]
        if (len(labels) == len(names) or is_cut) and len({*labels}) == len(labels) and {*labels} <= {*names}:
            raise line.fault(_IS_MATRIX)
    size, ends = len(first), named_ends(first) if header else None
    if size < 3 or (ends and ends.evidence is not Evidence.WEAK):
        return
    if not header and len(body) == size + 1 and first == list(map(str, range(size))):  # The column names of pandas.
        body = body[1:]
    if not (len(body) == size or (is_cut and size > len(body))):
        # That of a bipartite graph need not be square.
        has_labels = header and not first[0]
        if size > 3 and len(body) > 1 and all(cell in ("0", "1") for cells in body for cell in cells[has_labels:]):
            warn_of_input(_MAY_BE_MATRIX)
        return
    if not all(is_number(cell) for cells in body for cell in cells):
        return
    matrix = [[float(cell.replace(",", ".")) for cell in cells] for cells in body]
    is_binary = all(value in (0, 1) for values in matrix for value in values)
    is_symmetric = all(matrix[i][j] == matrix[j][i] for i in range(len(matrix)) for j in range(i))
    is_hollow = not any(values[at] for at, values in enumerate(matrix))
    if size > 3 and (is_binary or (is_symmetric and is_hollow)):
        raise line.fault(_IS_MATRIX)
    if size > 4 or is_hollow or is_binary or (is_symmetric and size > 3):
        warn_of_input(_MAY_BE_MATRIX)


def _check_has_no_marks(body: list[list[str]]) -> None:
    """Warn where arrows or colons, which part the ends in other notations, are taken for parts of labels."""
    if body and all(len(cells) > 2 and re.fullmatch(r"[-=<>:→↔]+", cells[1]) for cells in body):
        warn_of_input(f"{shown(body[0][1])} is taken for the target of each edge; columns=(0, 2) skips it")
    elif body and all(cells[0].endswith(":") for cells in body):
        warn_of_input(
            "each line is taken for one edge, whose source ends with a colon. Adjacency lists are not read; "
            "delimiter=':' reads lines of one target, and columns= confirms these labels"
        )


def _check_commas(dialect: Dialect, rows: list[Row], options: ReadOptions) -> None:
    """Warn where the comma that is taken for the delimiter may be a decimal sign."""
    if dialect.delimiter != "," or options.delimiter or not rows:
        return
    if len(rows[0].cells) == 2:
        parted = (re.split(r"[ |]+", row.line.text) for row in rows)
        if all(len(words) > 2 and DECIMAL_COMMA.fullmatch(words[-1]) for words in parted):
            warn_of_input("commas are taken to part the ends; delimiter= and decimal=',' take them for decimal signs")
    elif dialect.decimal == "," and len(rows[0].cells) > 3 and not any('"' in row.line.text for row in rows):
        warn_of_input("commas are taken to part the fields, so a decimal comma needs quotes; delimiter=',' confirms it")
