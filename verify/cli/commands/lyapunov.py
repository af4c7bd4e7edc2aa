from typing import Annotated, Any

import typer

from verify.cli.options import AsJson, Discard, Measure, Output, TimeLimit, takes_problem
from verify.cli.outputs import deliver, require_free


@takes_problem
def command(
    problem: Any,
    discard: Discard = None,
    measure: Measure = None,
    count: Annotated[
        int | None, typer.Option(help="How many exponents; all, or 4 on a network or if over 100.")
    ] = None,
    time_limit: TimeLimit = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Measure the Lyapunov exponents, for each step, of the trajectory from the start.

    Example: `verify lyapunov --example paper-3d --lr 1.06e-6 --measure 1000000`
    """
    from verify.engine.lyapunov import lyapunov

    require_free(output, "a list of exponents")
    spectrum = lyapunov(problem, discard, measure, count, progress=True, time_limit=time_limit)
    deliver(spectrum, output, as_json)
