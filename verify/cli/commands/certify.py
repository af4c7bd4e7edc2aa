from dataclasses import replace
from typing import Any

import typer

import verify
from verify.cli.options import PROBLEM_FLAGS, AsJson, Full, Output, TimeLimit, certifies_problem
from verify.cli.outputs import deliver, require_room
from verify.provers.suggestions import for_shell


@certifies_problem
def command(
    context: typer.Context,
    problem: Any,
    time_limit: TimeLimit = None,
    output: Output = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Explore in floats, prove what is found, and say what the optimizer does.

    Example: `verify certify --example paper-3d --lr 5e-7 -o certificate.json`
    """
    require_room(problem, output, as_json)
    certificate = verify.certify(problem, time_limit=time_limit)
    # The commands hold the user's paths, so they are only shown, and stay out of the file.
    commands = [for_shell(text, _flags(context)) for text in certificate.suggestions]
    deliver(certificate, output, as_json, replace(certificate, suggestions=commands).text(full))


def _flags(context: typer.Context) -> list[str]:
    """The flags that named the problem, to be typed again."""
    words: list[str] = []
    for flag in context.command.params:
        value = context.params.get(flag.name or "")
        if flag.name in PROBLEM_FLAGS and value is not None:
            switch = flag.secondary_opts if value is False else flag.opts
            words += switch if isinstance(value, bool) else [*flag.opts, value]
    return words
