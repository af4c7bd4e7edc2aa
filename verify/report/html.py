"""A report as one HTML page that loads nothing and runs nothing."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING

from verify.certificates.answer import Sentence, answer, sharing_scope
from verify.certificates.display import marked_up
from verify.core.results import Result, Verdict
from verify.report.account import METHOD, Account, value_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="generator" content="verify">
<title>Certified results</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 56rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.25; margin: 0 0 .3rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
section + section { border-top: 1px solid #ccc; margin-top: 3rem; padding-top: 2rem }
.said, .faults, details { border-left: 4px solid #999; padding: .1rem 0 .1rem .8rem;
  margin: .7rem 0 }
.lead { font-size: 1.1rem; background: #f4f7f9; padding: .6rem .8rem }
.proved { border-color: #0072b2 }
.refuted, .faults { border-color: #d55e00 }
summary, strong { font-weight: 600 }
summary { cursor: pointer }
.pictures { display: grid; gap: 1.2rem 2rem; margin: 1.5rem 0;
  grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid }
figure.wide { grid-column: 1 / -1 }
img { width: 100% }
table { border-collapse: collapse; font: 14px/1.5 ui-monospace, monospace }
th, td { text-align: left; padding: 0 .8rem 0 0; vertical-align: top; font-weight: normal }
th, span { white-space: nowrap }
figcaption, .note { color: #555; font-size: 14px }
</style>
</head>
<body>"""
LEADING = 2  # sentences come before the pictures
DPI = 200


def page(accounts: Sequence[Account]) -> str:
    sections = ("\n".join(["<section>", *_section(account), "</section>"]) for account in accounts)
    return "\n".join([HEAD, *sections, _tag("p", METHOD, "note"), "</body>\n</html>\n"])


def _text(text: str) -> str:
    """Escaped, with numbers such as 1e-7 kept on one line. All text enters the page this way."""
    return re.sub(r"[\d.]+e-\d+", r"<span>\g<0></span>", marked_up(text))


def _tag(name: str, text: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{_text(text)}</{name}>"


def _section(account: Account) -> Iterator[str]:
    from verify.report.illustrations import of_results, of_run
    from verify.report.runs import Story

    problem, certificate = account.problem, account.audit.certificate
    yield _tag("h1", account.title)
    yield _tag("p", f"{account.name}: {problem}.", "note")
    if account.audit.faults:
        yield '<div class="faults">' + _tag("strong", "This certificate does not hold")
        yield from (_tag("p", f"Left out: {fault}") for fault in account.audit.faults)
        yield "</div>"
    yield from (_tag("p", sentence) for sentence in account.cells)
    story = None if problem.box or account.cells else Story(certificate)
    sentences, scope = sharing_scope(
        answer(problem, account.decided, [story.observation] if story else [])
    )
    yield from (_sentence(sentence, "lead") for sentence in sentences[:LEADING])
    yield from (_tag("p", line, "note") for line in scope)
    pictures = [*(of_run(story) if story else ()), *of_results(certificate)]
    yield f'<div class="pictures">{"".join(_figure(*each) for each in pictures)}</div>'
    yield from map(_sentence, sentences[LEADING:])
    if account.open_claims:
        yield _tag("p", account.open_claims, "said")
    yield from _appendix(account)


def _sentence(sentence: Sentence, style: str = "") -> str:
    verdict = next((v for v in Verdict if sentence.lead.lower().startswith(v)), "")
    lead = _tag("strong", f"{sentence.lead}:")
    return f'<p class="said {verdict} {style}">{lead} {_text(sentence.body)}</p>'


def _appendix(account: Account) -> Iterator[str]:
    yield _tag("h2", "Statements and enclosures")
    if not account.audit.faults:
        yield _tag("p", account.audit.conclusion)
    yield from (line for result in account.decided for line in _result(result))
    if account.matrix and "A = [" not in str(account.problem):
        rows = ("".join(_tag("td", entry) for entry in row) for row in account.matrix)
        yield f"<table><caption>A</caption><tr>{'</tr><tr>'.join(rows)}</tr></table>"
    yield _tag("p", f"{account.notation} SHA-256 of the exact problem: {account.digest}", "note")


def _result(result: Result) -> Iterator[str]:
    yield f'<details class="{result.verdict}">'
    yield _tag("summary", f"{result.claim}: {result.verdict}")
    yield _tag("p", result.statement) + "<table>"
    for name, relation, value in value_rows(result):
        shown = value if relation in ("", "=") else f"{relation} {value}"
        yield f"<tr>{_tag('th', name)}{_tag('td', shown)}</tr>"
    yield "</table>"
    if result.theorems:
        yield _tag("p", f"It rests on: {'; '.join(result.theorems)}.", "note")
    yield "</details>"


def _figure(picture: "Figure", caption: str) -> str:
    png = io.BytesIO()
    picture.savefig(png, format="png", dpi=DPI)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    wide = ' class="wide"' if picture.get_figwidth() > 5 else ""
    image = f'<img src="{source}" alt="{escape(caption)}">'
    return f"<figure{wide}>{image}{_tag('figcaption', caption)}</figure>"
