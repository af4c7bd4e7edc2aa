"""Results as text for a terminal and as HTML for a notebook."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from verify.certificates.answer import Sentence, sharing_scope
from verify.core.results import Result, Verdict
from verify.core.values import Enclosure
from verify.model.problem import Problem

WIDTH = 99
DIGITS = 12
SHOWN_ENTRIES = 5
ABSENT = {"lr_safe": "none proved"}
COLOURS = {Verdict.PROVED: "#0072b2", Verdict.REFUTED: "#d55e00", Verdict.UNDECIDED: "#777777"}
CODE = re.compile(r"`([^`]+)`")


def value_rows(result: Result, digits: int, entries: int) -> Iterator[tuple[str, str, Any]]:
    """Each value as (label, relation, an enclosure or text). A long vector is cut short."""

    def rows(name: str, value: Any) -> Iterator[tuple[str, str, Any]]:
        if isinstance(value, Enclosure):
            relation, short = result.conclusion.bounds.get(name, "∈"), value.rounded(digits)
            yield name, relation, {"≥": short.low, "≤": short.high}.get(relation, short)
        elif isinstance(value, list) and not all(isinstance(entry, int) for entry in value):
            for i, entry in enumerate(value[:entries], 1):
                yield from rows(f"{name}[{i}]", entry)
            if len(value) > entries:
                yield name, "", f"has {len(value) - entries} more entries"
        else:
            yield name, "=", ABSENT.get(name, "undecided") if value is None else str(value)

    for name, value in result.values.items():
        yield from rows(name, value)


def _values(result: Result) -> list[str]:
    rows = list(value_rows(result, DIGITS, SHOWN_ENTRIES))
    width = max((len(label) for label, *_ in rows), default=0)
    return [f"{label:{width}} {f'{relation} {shown}'.strip()}" for label, relation, shown in rows]


def _wrap(paragraph: str, first: str = "") -> str:
    """Code is never broken, so that a command can be pasted."""
    spans = CODE.finditer(paragraph)
    wrapped = textwrap.fill(
        CODE.sub(lambda span: f"`{'x' * len(span[1])}`", paragraph),
        WIDTH,
        initial_indent=first,
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return CODE.sub(lambda _: next(spans)[0], wrapped)


def text(problem: Problem, answer: Sequence[Sentence], results: Sequence[Result]) -> str:
    """The answer, what it is about, and then these results with their enclosures."""
    sentences, scope = sharing_scope(answer)
    parts = [map(str, sentences), [" ".join([f"Problem: {problem}.", *scope])]]
    paragraphs = ["\n".join(map(_wrap, part)) for part in parts]
    for result in results:
        head = [f"{result.claim}: {result.verdict}", _wrap(result.statement, first="    ")]
        paragraphs.append("\n".join(head + ["      " + line for line in _values(result)]))
    return "\n\n".join(filter(None, paragraphs))


def marked_up(words: str) -> str:
    """The words as HTML, with what is between backquotes set as code."""
    return CODE.sub(r"<code>\1</code>", escape(words))


def html(problem: Problem, answer: Sequence[Sentence], results: Sequence[Result]) -> str:
    sentences, scope = sharing_scope(answer)
    lines = [f"<b>{escape(s.lead)}:</b> {marked_up(s.body)}" for s in sentences]
    lines.append(escape(" ".join([f"Problem: {problem}.", *scope])))
    cell = '<td style="text-align:left;vertical-align:top">{}</td>'
    rows = []
    for result in results:
        verdict = f'<b style="color:{COLOURS[result.verdict]}">{result.verdict}</b>'
        values = "<pre>" + escape("\n".join(_values(result))) + "</pre>"
        cells = (escape(result.claim), verdict, escape(result.statement), values)
        rows.append(f"<tr>{''.join(map(cell.format, cells))}</tr>")
    table = f"<summary>Every statement and enclosure</summary><table>{''.join(rows)}</table>"
    return "".join(f"<p>{line}</p>" for line in lines) + f"<details>{table}</details>"
