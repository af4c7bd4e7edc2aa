from typing import Annotated, Any

import typer

import verify
from verify.cli.options import AsJson, Full, Output, TimeLimit, certifies_problem
from verify.cli.outputs import deliver, require_room
from verify.provers.catalogue import with_claims

EXIT_CODES = {"proved": 0, "refuted": 1, "undecided": 3}


@certifies_problem
def command(
    claim: Annotated[str, typer.Argument(help="One of those above.", metavar="CLAIM")],
    problem: Any,
    period: Annotated[
        int | None, typer.Option(help="For periodic and the bifurcations: the period to look for.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="For run and census: the most steps to take.")
    ] = None,
    loops: Annotated[
        int | None, typer.Option(help="For chaos: more loops prove more entropy.")
    ] = None,
    gamma: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="For energy-cases: another γ.")
    ] = None,
    time_limit: TimeLimit = None,
    output: Output = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Prove one kind of claim. Exits 0 if proved, 1 if refuted and 3 if undecided.

    Example: `verify prove period-two --hessian '[[2,1],[1,2]]' --lr 1e-7`
    """
    require_room(problem, output, as_json)
    given = {"period": period, "steps": steps, "loops": loops, "gamma": gamma}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    certificate = verify.prove(claim, problem, time_limit=time_limit, **options)
    deliver(certificate, output, as_json, certificate.text(full))
    raise SystemExit(EXIT_CODES[certificate.verdict])


command.__doc__ = with_claims(command.__doc__)
