"""Checking the certificates and surveys in files and folders."""

import json
import lzma
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from verify.certificates.audit import Audit, audit_json
from verify.certificates.certificate import Certificate
from verify.certificates.format import MAX_BYTES
from verify.model.errors import InputError
from verify.model.progress import watch

if TYPE_CHECKING:
    from verify.surveys.survey import Survey

HDF5 = b"\x89HDF\r\n\x1a\n"  # how a survey's file begins
PATTERNS = ("*.json", "*.json.xz", "*.nc")


def check(
    source: "str | Path | Certificate | Survey",
    workers: int | None = None,
    progress: bool = False,
    arb_only: bool = False,
    time_limit: float | None = None,
) -> Audit:
    """Derive every verdict, statement and value of a certificate again, with no search.

    Of a survey, each cell that is marked proved is proved again, on `workers` cores. With
    `arb_only` no float arithmetic is trusted. A check that reaches `time_limit` raises `Undecided`.
    """
    with watch(time_limit, progress):
        return _check(source, workers, arb_only)


def _check(
    source: "str | Path | Certificate | Survey", workers: int | None, arb_only: bool
) -> Audit:
    if isinstance(source, Certificate):
        return audit_json(json.dumps(source.to_dict()), arb_only)  # no file, so no limit on size
    if not isinstance(source, str | PathLike):
        return _check_survey(source, workers, arb_only)
    path = Path(source)
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(HDF5)) == HDF5:
                    return _check_survey(path, workers, arb_only)
        return audit_json(contents(path), arb_only)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def contents(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("there is no such file")
    _require_size(path.stat().st_size)
    return _unpacked(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def _unpacked(packed: bytes) -> bytes:
    reader = lzma.LZMADecompressor(memlimit=MAX_BYTES)
    try:
        text = reader.decompress(packed, MAX_BYTES + 1)
    except lzma.LZMAError as error:
        raise InputError(f"xz cannot unpack it: {error}") from None
    _require_size(len(text))
    if not reader.eof or reader.unused_data:
        raise InputError("the packed certificate is cut short, or something follows it")
    return text


def _require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES >> 20} MB")


def _check_survey(source: "Path | Survey", workers: int | None, arb_only: bool) -> Audit:
    from verify.surveys.audit import audit_survey
    from verify.surveys.netcdf import Contents, read_netcdf

    if isinstance(source, Path):
        return audit_survey(read_netcdf(source), workers, arb_only)
    from verify.surveys.survey import Survey

    if not isinstance(source, Survey):
        kind = type(source).__name__
        raise InputError(f"expected a path, a certificate or a survey, not a {kind}")
    return audit_survey(Contents(source.data.variables, source.data.attrs), workers, arb_only)


def certificate_files(paths: Iterable[Path]) -> list[Path]:
    """The paths, with each folder replaced by the certificates and surveys anywhere in it."""
    files = []
    for path in paths:
        inside = (file for pattern in PATTERNS for file in path.rglob(pattern))
        found = sorted(inside) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: the folder holds no certificate")
        files += found
    return files
