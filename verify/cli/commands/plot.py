import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from verify.cli.options import PROBLEM_FLAGS, Discard, Measure, TimeLimit, Vary, takes_problem
from verify.cli.outputs import require_free
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.progress import task, watch

KINDS = ("attractor", "attractors", "diagram", "radii", "schedule")
SAMPLES, FEWEST_SAMPLES = 256, 32
WHAT = f"A certificate's or a survey's file, or one of: {', '.join(KINDS)}."
SHOW = (
    "Of a survey: motion, exponent or attractor. Of a diagram: an entry such as X2. "
    "Of attractors: planes such as X1:X2,X1:W1."
)


@takes_problem
def _experiment(
    what: Annotated[str, typer.Argument(help=WHAT, metavar="WHAT")],
    problem: Any,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png, .pdf or .svg file.")],
    vary: Vary = None,
    carry: Annotated[
        bool, typer.Option("--carry", help="Start each value where the one before ended.")
    ] = False,
    show: Annotated[str | None, typer.Option(help=SHOW)] = None,
    discard: Discard = None,
    measure: Measure = None,
    steps: Annotated[
        int | None,
        typer.Option(help="Steps to draw of an attractor or schedule; up to 20,000 by default."),
    ] = None,
    starts: Annotated[
        int | None,
        typer.Option(help="Starts from which to seek attractors; 256, or 8 on a network."),
    ] = None,
    check: Annotated[
        bool, typer.Option(help="Prove a survey's cells again, or else draw all as observed.")
    ] = True,
    time_limit: TimeLimit = None,
) -> Any:
    """Draw a certificate's run, a survey, or an experiment on a problem.

    Examples: `verify plot certificate.json -o run.png`, `verify plot survey.nc -o map.png`, and
    `verify plot diagram --example paper-3d --vary lr=1e-7:3e-6:1000 -o diagram.png`
    """
    from verify.engine.coexistence import attractors
    from verify.engine.diagrams import diagram
    from verify.engine.lengths import run_length
    from verify.engine.schedule import schedule
    from verify.report import diagrams, projections

    if what in ("diagram", "radii"):
        if not vary:
            raise InputError(f"plot {what} needs one --vary, as in lr=1e-7:3e-6:100")
        samples = _samples(problem, vary)
        found = diagram(
            problem,
            vary,
            carry=carry,
            discard=discard,
            measure=measure,
            samples=samples,
        )
        return diagrams.plot_radii(found) if what == "radii" else diagrams.plot_diagram(found, show)
    if vary or carry:
        raise InputError("--vary and --carry are for a diagram or radii")
    steps = projections.drawn_steps(problem, steps)
    if what == "schedule":
        return diagrams.plot_schedule(schedule(problem, steps))
    pairs = [plane.partition(":")[::2] for plane in show.split(",")] if show else None
    if pairs and not all(map(all, pairs)):
        raise InputError(f"--show needs planes such as X1:X2,X1:W1, not {excerpt(show)}")
    if what == "attractor":
        return projections.plot_attractor(problem, discard, steps, pairs)
    coexisting = attractors(problem, starts, run_length(problem, discard), measure)
    return projections.plot_attractors(problem, coexisting, steps, pairs)


def _samples(problem: Any, vary: list[str]) -> int:
    """How many states to draw at each value: fewer, where there are very many values."""
    from verify.surveys.grid import MAX_NUMBERS, grid

    count, room = len(grid(problem, vary)), MAX_NUMBERS // problem.size
    if count * FEWEST_SAMPLES > room:
        most = room // FEWEST_SAMPLES
        raise InputError(f"--vary gives {count:,} values; this diagram can hold {most:,}")
    return min(SAMPLES, room // count)


@functools.wraps(_experiment)
def command(**arguments: Any) -> None:
    from verify.report import style

    what, output = arguments["what"], arguments["output"]
    style.require_format(output)
    require_free(output, "a picture by verify")
    with watch(arguments["time_limit"]), task("Drawing"):
        picture = _experiment(**arguments) if what in KINDS else _of_file(what, arguments)
        style.save(picture, output)


def _of_file(what: str, arguments: dict[str, Any]) -> Any:
    from verify.report.maps import plot_survey
    from verify.surveys.survey import load_survey

    if not Path(what).is_file():
        raise InputError(f"{excerpt(what)} is neither a file nor one of {', '.join(KINDS)}")
    if any(arguments[name] for name in (*PROBLEM_FLAGS, "vary", "carry")):
        raise InputError("the file holds its problem, and any grid: leave their flags out")
    if what.endswith((".json", ".json.xz")):
        return _of_certificate(what)
    check = arguments["check"] and arguments["show"] in (None, "motion")
    return plot_survey(load_survey(what, check), arguments["show"])


def _of_certificate(path: str) -> Any:
    from verify.files.checking import check
    from verify.report.runs import plot_run

    audit = check(path)
    if audit.faults:
        print(audit.conclusion)
        raise SystemExit(1)
    return plot_run(audit.certificate)
