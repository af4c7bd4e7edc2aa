"""`write_report`: from certificates to a page or to theorems."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from verify.certificates.atomic import replacing, require_writable
from verify.certificates.audit import Audit
from verify.certificates.certificate import Certificate
from verify.files.checking import certificate_files, check
from verify.model.errors import InputError
from verify.model.progress import watched
from verify.report import html, latex
from verify.report.account import Account

WRITERS = {".html": html.page, ".tex": latex.document}

Source = str | Path | Certificate


@watched
def write_report(sources: Source | Iterable[Source], path: str | Path) -> list[Audit]:
    """Check certificates again, and write what was derived to an `.html` or a `.tex` file.

    A source is a certificate, its file or a folder of them. A result that does not hold is left
    out, and the report says so. Returns the outcome of each check.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in WRITERS:
        raise InputError(f"cannot write a report to {path}: its name must end in .html or .tex")
    require_writable(path)
    accounts = list(_accounts([sources] if isinstance(sources, Source) else sources))
    if not accounts:
        raise InputError("a report needs at least one certificate")
    text = WRITERS[suffix](accounts)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return [account.audit for account in accounts]


def _accounts(sources: Iterable[Source]) -> Iterator[Account]:
    for number, source in enumerate(sources, 1):
        if isinstance(source, Certificate):
            yield Account(f"Certificate {number}", check(source))
        else:
            yield from (Account(f.name, check(f)) for f in certificate_files([Path(source)]))
