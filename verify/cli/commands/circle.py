from pathlib import Path
from typing import Annotated, Any

import typer

from verify.cli.options import AsJson, Output, TimeLimit, takes_problem
from verify.cli.outputs import deliver, require_free
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.progress import watch

FOLLOW = "Then continue it to this setting, through folds and loss of stability."
TOLERANCE = "The relative invariance error to aim for: 1e-14, or 1e-11 for a torus."


@takes_problem
def command(
    problem: Any,
    torus: Annotated[bool, typer.Option("--torus", help="Seek a two-torus instead.")] = False,
    follow: Annotated[str | None, typer.Option(metavar="NAME=VALUE", help=FOLLOW)] = None,
    tolerance: Annotated[float | None, typer.Option(help=TOLERANCE)] = None,
    patience: Annotated[
        int | None, typer.Option(help="Steps to wait for the run to settle.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw it in a .png, .pdf or .svg file.")] = None,
    time_limit: TimeLimit = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Compute the invariant circle that the start approaches, in floats.

    Example: `verify circle --example paper-3d --lr 6.3e-7 --plot circle.png`
    """
    from verify.engine.tori import finding
    from verify.files.tori import Summary

    require_free(output, "a circle or torus")
    name, equals, value = (follow or "").partition("=")
    target = {name.strip().replace("-", "_"): value}
    if follow is not None:
        if not equals:
            raise InputError(f"--follow needs NAME=VALUE, such as lr=1e-6, not {excerpt(follow)}")
        problem.replace(**target)  # refuse a bad target before the search
    if plot:
        from verify.report import circles, style

        style.require_format(plot)
        require_free(plot, "a picture by verify")
        if output and output.resolve() == plot.resolve():
            raise InputError("-o and --plot name the same file")

    with watch(time_limit):
        found = (finding.torus if torus else finding.circle)(problem, tolerance, patience)
        if follow:
            from verify.engine.tori.families import continued

            found = continued(found, False, **target).refined(tolerance)
        summary = Summary(found)
        if plot:
            style.save(circles.plot_circles({repr(found): found}), plot)
    deliver(summary, output, as_json)
