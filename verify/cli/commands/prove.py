from typing import Annotated, Any

import typer

import verify
from verify.cli.options import AsJson, Output, TimeLimit, certifies_problem
from verify.cli.outputs import deliver, require_room

EXIT_CODES = {"proved": 0, "refuted": 1, "undecided": 3}
CLAIMS = (
    "run, basin, threshold, trapping, mean-gradient, sharp-trapping, period-two, census, branch, "
    "fold, flip, neimark-sacker, periodic, circle or chaos; and, from the RMSProp paper, "
    "genericity, cone, energy-cases, collision or corners."
)


@certifies_problem
def command(
    claim: Annotated[str, typer.Argument(help=CLAIMS, metavar="CLAIM")],
    problem: Any,
    period: Annotated[
        int | None, typer.Option(help="For periodic and the bifurcations: the period to look for.")
    ] = None,
    time_limit: TimeLimit = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Prove one kind of claim. Exits 0 if proved, 1 if refuted and 3 if undecided.

    Example: `verify prove period-two --hessian '[[2,1],[1,2]]' --lr 1e-7`
    """
    require_room(problem, output, as_json)
    options: dict[str, Any] = {} if period is None else {"period": period}
    certificate = verify.prove(claim, problem, time_limit=time_limit, **options)
    deliver(certificate, output, as_json)
    raise SystemExit(EXIT_CODES[certificate.verdict])
