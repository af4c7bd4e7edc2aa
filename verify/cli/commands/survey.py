from contextlib import nullcontext
from typing import Annotated, Any

import typer

from verify.cli.options import (
    AsJson,
    Discard,
    Measure,
    Output,
    TimeLimit,
    Vary,
    Workers,
    takes_problem,
)
from verify.model.errors import InputError


@takes_problem
def command(
    problem: Any,
    vary: Vary = None,
    discard: Discard = None,
    measure: Measure = None,
    exponents: Annotated[int, typer.Option(help="How many Lyapunov exponents to measure.")] = 1,
    longer: Annotated[
        int, typer.Option(help="Run doubtful cells twice this many more steps, and seek a period.")
    ] = 0,
    retire: Annotated[bool, typer.Option(help="Stop a cell once it is at an attractor.")] = True,
    certify: Annotated[
        bool, typer.Option("--certify", help="Prove the fixed-point and period-two cells.")
    ] = False,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    time_limit: TimeLimit = None,
    output: Output = None,
    as_json: AsJson = False,
) -> None:
    """Classify the long-run motion over a grid. With `-o`, a stopped run resumes.

    Example: `verify survey --example paper-3d --vary lr=1e-7:3e-6:60 --vary beta=0.5:0.99:50
    --certify -o survey.nc`
    """
    from verify.surveys.driver import survey

    with _dask_client(scheduler) if scheduler else nullcontext() as executor:
        result = survey(
            problem,
            vary or [],
            discard=discard,
            measure=measure,
            exponents=exponents,
            longer=longer,
            retire=retire,
            certify=certify,
            output=output,
            workers=workers,
            executor=executor,
            progress=True,
            time_limit=time_limit,
        )
    print(result.to_json() if as_json else result)


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    try:
        return Client(address, set_as_default=False)
    except (ValueError, OSError) as error:
        raise InputError(f"--scheduler: {error}") from None
