"""Choosing, among the results of several attempts, those that a certificate should hold."""

from collections.abc import Iterable

from verify.core.results import Result, distinct
from verify.model.progress import counted, keeping

PATIENCE = 8


def collect(attempts: Iterable[Result], limit: int) -> list[Result]:
    """Up to `limit` proved results about different objects, or else the first failure.

    The search also ends once `PATIENCE` more attempts have failed than have succeeded.
    """
    failures: list[Result] = []
    with keeping(list[Result]()) as proved:
        for result in counted(attempts, "Searching", "tried"):
            if not result.proved:
                failures.append(result)
            elif all(distinct(result, other) for other in proved):
                proved.append(result)
            if len(proved) >= limit or len(failures) >= PATIENCE + len(proved):
                break
    return proved or failures[:1]
