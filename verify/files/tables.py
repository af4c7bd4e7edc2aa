"""A matrix in a table, which may have titles, labels and notes.

No cell that begins like a number is dropped, unless its row or column counts 0, 1, 2…
"""

import csv
import re
from collections import Counter
from typing import Any

from verify.losses.quadratic import MAX_DIMENSION, require_dimension
from verify.model.errors import InputError
from verify.model.exact import excerpt, rational

Table = list[list[str]]

DELIMITERS = "\t;|, "
SAMPLE_LINES = 30
SPARE_LINES = 100  # for titles, labels and notes

# An entry, or what programs write for a missing one.
_ENTRY = re.compile(
    r"[-+−]?(?:[.,]?\d(?:[\d.,/'’]|\s(?=\d{3}\b))*+(?<!,)(?:e[-+−]?\d+)?|nan|inf|infinity)"
    r"|n/?a|#n/?[a-z]|<na>|null|none|missing|[-+−]?∞|#\S+[!?]",
    re.I,
)
# How a number or a constant begins. R's labels, `[1,]` and `[,1]`, are none.
_NUMBER = re.compile(r"(?!\[(?:\d++,|,\d++)\])\W*+(?:(?:sqrt|exp|log)[(\[])?\d", re.I)
_INDEX = re.compile(r"\d++(?:\.0*+(?:e\+00)?)?")
_GAP = re.compile(r"[\s'’]")  # between thousands
_SPACED = re.compile(r"[-+−]?\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d*)?")
_GROUPED = r"[-+−]?(?:[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+|\d*)(?:[{1}]\d*)?(?:[eE][-+−]?\d+)?"
_WITH_POINT, _WITH_COMMA = (re.compile(_GROUPED.format(*marks)) for marks in (",.", ".,"))
# MATLAB prints a common factor just above a matrix, and so before any other number.
_FACTOR = re.compile(r"((?:[^\w\n]*+(?:[^\W\d].*)?\n)*+)\s*+(\d[^\s*]*)\s*\*(?=\s*?\n)(?=\s*-?\d)")
# How a line ends if the matrix below it is only part of an expression, as after `H = 2 *`.
_OPERATOR = re.compile(r"(?:[\w)]\s*+[*×@]|=\s*+-)\s*+\Z")


def read_table(text: str, dropped: list[str]) -> list[list[Any]]:
    if factor := _FACTOR.match(text):
        text = factor[1] + text[factor.end() :]
    written = [line for line in text.splitlines() if line.strip(" ")]
    lines = [line for line in written if line.strip(" \t,;")]
    if len(lines) > MAX_DIMENSION + SPARE_LINES:
        require_dimension(len(lines))
    try:
        delimiter = max(DELIMITERS, key=lambda mark: _fit(lines[:SAMPLE_LINES], mark))
        table = _split(lines, delimiter)
    except csv.Error as error:
        raise InputError(f"the table cannot be read: {error}") from None
    _require_last_row(written, delimiter)
    labelled = _without_prose(table, delimiter, dropped)
    table = _with_points(_without_labels(labelled, dropped), delimiter)
    if _could_be_triplets(labelled) or _could_be_triplets(table):
        raise InputError("these could be rows, or sparse triplets: use brackets, or Matrix Market")
    return [[rational(factor[2]) * rational(x) for x in row] for row in table] if factor else table


def require_title(text: str) -> None:
    """Refuse to drop text above a matrix that would change it, such as `inv(` or `H = 2 *`."""
    unclosed = text.count("(") > text.count(")") or text.count("[") > text.count("]")
    if unclosed or _OPERATOR.search(text[-200:]):
        last = text.strip().splitlines()[-1]
        raise InputError(f"{excerpt(last)} begins an expression: give a plain matrix")


def _require_last_row(lines: list[str], delimiter: str) -> None:
    """pandas writes NaN as an empty cell, so a square with an empty edge may have lost entries."""
    if len(lines) < 2 or not all(line.endswith(delimiter) for line in lines):
        return
    size, (label, *cells) = len(lines), lines[-1].split(delimiter)
    if not any(cells) and all(line.count(delimiter) == size - (not label) for line in lines):
        raise InputError(f"row {size} and column {size} are empty: fill them in, or delete them")


def _split(lines: list[str], delimiter: str) -> Table:
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    elif delimiter == "|":
        lines = [line for line in lines if line.strip("|-: ")]  # Markdown's rule
    longest = max((line.count(delimiter) for line in lines), default=0)
    if longest > 10 * MAX_DIMENSION:
        require_dimension(longest)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _fit(lines: list[str], delimiter: str) -> tuple[bool, int, int]:
    """How well a delimiter splits the lines, as a key for `max`.

    Best is one that cannot be part of a number, as a comma or a space can. Next is the one that
    makes the most text into rows of entries, and last, for a 1×1 matrix, into one entry.
    """
    rows = _split([line[:2000] for line in lines], delimiter)
    entries = [list(filter(_ENTRY.fullmatch, row)) for row in rows]
    longest = max((len(cell) for row in entries for cell in row if cell[0] != ","), default=0)
    read = sum(len(cell) for row in entries if len(row) > 1 for cell in row)
    return read > 0 and delimiter not in ", ", read, longest


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.match(cell) or _ENTRY.fullmatch(cell))


def _is_sentence(words: list[str]) -> bool:
    first, *others = map(_is_number, words)
    return not (first or all(others) or _NUMBER.match(" ".join(words)))


def _without_prose(table: Table, delimiter: str, dropped: list[str]) -> Table:
    """Drop the margins, the titles and named columns above the matrix, and the notes below it."""
    whole = [row for row in table if any(row)]
    if not any(any(map(_ENTRY.fullmatch, row)) for row in whole):
        raise InputError("no numbers were found that form a table or a plain matrix")
    margin = min(next(j for j, cell in enumerate(row) if cell) for row in whole)
    table = [row[margin : max(j + 1 for j, cell in enumerate(row) if cell)] for row in whole]
    lines = [" ".join(row).strip() for row in table]
    kept = [i for i, row in enumerate(table) if any(map(_is_number, row))]
    widths = Counter(len(table[i]) for i in kept)
    width = max(widths, key=lambda w: (widths[w], w))
    if delimiter == " ":  # the words of a sentence are no cells
        kept = [i for i in kept if len(table[i]) == width or not _is_sentence(table[i])]
    first, end = kept[0], kept[-1] + 1
    for i, row in enumerate(table[first:end], first):
        fits = len(row) == width or all(map(_ENTRY.fullmatch, filter(None, row)))
        if i not in kept or not fits:
            raise InputError(
                f"the line {excerpt(lines[i])} does not fit the rows of the matrix: put # before "
                "a title or a note, and save as CSV what was printed in blocks of columns"
            )
    require_title("\n".join(lines[:first]))
    _require_named_columns(whole[first - 1] if first else [], whole[first:end])
    dropped += map(excerpt, lines[:first] + lines[end:])
    dropped += ["the empty margin"] if margin and delimiter != "|" else []
    return [table[first], *(row + [""] * (width - len(row)) for row in table[first + 1 : end])]


def _require_named_columns(header: list[str], rows: Table) -> None:
    """A column with a name and no entries belongs to the matrix, and is not a margin."""
    if all(header[1:]) and len(header) > 1 and all(len(row) == len(header) for row in rows):
        for name, *cells in zip(header, *rows):
            if name and not any(cells):
                raise InputError(f"the column {excerpt(name)} is empty")


def _could_be_triplets(table: Table) -> bool:
    """Whether the rows could be (i, j, value). Those of a Hessian have (i, i) for each index i."""
    used = {index for row in table for index in row[:2]}
    diagonal = {row[0] for row in table if len(row) == 3 and row[0] == row[1]}
    return used == diagonal and all(map(_INDEX.fullmatch, used))


def _are_indices(cells: list[str]) -> bool:
    return any(cells == [str(k + first) for k in range(len(cells))] for first in (0, 1))


def _are_names(cells: list[str]) -> bool:
    """Whether the cells are labels. One word throughout, or a mere sign, means missing entries."""
    varied = len(set(cells)) > 1 or len(cells) == 1 and any(map(str.isalpha, cells[0]))
    return varied and all(cells) and not any(map(_is_number, cells))


def _without_labels(table: Table, dropped: list[str]) -> Table:
    """Drop the names or numbers of rows, and the numbers of columns."""
    head, *rest = table
    size, labels = len(rest), [row[0] for row in rest]
    corner = head[: max(0, len(head) - size)]
    if 1 < size <= len(head) and len(corner) <= 1 and _are_indices(head[len(corner) :]):
        has_labels = len(rest[0]) == size + 1 and (_are_indices(labels) or _are_names(labels))
        is_framed = has_labels and (not any(corner) or _are_names(corner))
        if is_framed or not corner and len(rest[0]) == size:
            dropped.append(f"the column labels {excerpt(' '.join(head).strip())}")
            table = rest
    labels = [row[0] for row in table]
    if _are_names(labels) or (len(table[0]) == len(table) + 1 > 2 and _are_indices(labels)):
        dropped.append(f"the row labels {excerpt(' '.join(labels))}")
        return [row[1:] for row in table]
    return table


def _with_points(table: Table, delimiter: str) -> Table:
    """Write every number with a decimal point and no separators of thousands."""
    if delimiter != " ":
        table = [[_GAP.sub("", x) if _SPACED.fullmatch(x) else x for x in row] for row in table]
    doubtful = ",." if delimiter == ";" else ","  # between semicolons, points may part thousands
    if not any(mark in cell for row in table for cell in row for mark in doubtful):
        return table
    marked = [
        (cell, f"row {i + 1}, column {j + 1} is {excerpt(cell)}")
        for i, row in enumerate(table)
        for j, cell in enumerate(row)
        if ("," in cell or "." in cell) and _ENTRY.fullmatch(cell)
    ]
    not_point = next((place for cell, place in marked if not _WITH_POINT.fullmatch(cell)), None)
    not_comma = next((place for cell, place in marked if not _WITH_COMMA.fullmatch(cell)), None)
    if not_point and not_comma:
        places = " and ".join(dict.fromkeys([not_point, not_comma]))
        raise InputError(f"decimal commas and points are mixed: {places}")
    if marked and not (not_point or not_comma):
        remedy = "write a fourth decimal, or no separator"
        raise InputError(f"{marked[0][1]}, which may have decimals or thousands: {remedy}")
    marks = str.maketrans({".": "", ",": "."} if not_point else {",": ""})
    return [[x.translate(marks) if _ENTRY.fullmatch(x) else x for x in row] for row in table]
