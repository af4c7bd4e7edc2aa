"""The flags that commands share."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

LOSS, OPTIMIZER, START = "The loss", "The optimizer", "The start"

# name: (panel, what the value looks like, help). A flag with no value is a switch.
PROBLEM_FLAGS = {
    "problem": (LOSS, "FILE", "A saved problem, such as a network. Other flags override it."),
    "hessian": (LOSS, "FILE|MATRIX", "A of the loss ½xᵀAx: a file, or '[[2,1],[1,2]]'."),
    "minimum": (LOSS, "A,B,...|FILE", "Where a Hessian's minimum is; 0 is the origin."),
    "spectrum": (LOSS, "A,B,...", "The eigenvalues of A, to be turned by the angles."),
    "angle_x": (LOSS, "DEGREES", "Turn the spectrum about the first axis."),
    "angle_y": (LOSS, "DEGREES", "Then about the second."),
    "angle_z": (LOSS, "DEGREES", "Then about the third."),
    "loss": (LOSS, "FORMULA", "A loss such as `'17*w**2/8 - w**4/4'`; variables sort by name."),
    "example": (LOSS, "NAME", "paper-2d, paper-3d, paper-4d or paper-5d."),
    "coupling": (LOSS, "NUMBER", "The coupling strength of paper-4d and paper-5d."),
    "optimizer": (
        OPTIMIZER,
        "NAME",
        "rmsprop (default), adam, adamw, gd, sgd, heavy-ball, nesterov.",
    ),
    "like": (OPTIMIZER, "NAME", "torch (default), keras or optax: its defaults, ε and decay."),
    "lr": (OPTIMIZER, "NUMBER", "The learning rate; LOW:HIGH for claims about a range."),
    "beta": (OPTIMIZER, "NUMBER", "RMSProp's memory decay (PyTorch's alpha)."),
    "beta1": (OPTIMIZER, "NUMBER", "Adam's first decay."),
    "beta2": (OPTIMIZER, "NUMBER", "Adam's second decay."),
    "momentum": (OPTIMIZER, "NUMBER", "The momentum of rmsprop, heavy-ball or nesterov."),
    "eps": (OPTIMIZER, "NUMBER", "ε."),
    "eps_inside": (OPTIMIZER, None, "Put ε inside the square root."),
    "centered": (OPTIMIZER, None, "Divide RMSProp's step by the gradient's standard deviation."),
    "weight_decay": (OPTIMIZER, "NUMBER", "Add this times the weights to the gradient."),
    "decoupled": (OPTIMIZER, None, "Shrink the weights by lr·weight-decay instead, as in AdamW."),
    "start": (START, "X,...,W,...", "A normalized state, as in the RMSProp paper."),
    "x0": (START, "A,B,...", "Weights as the optimizer sees them, with no memory yet."),
}
# Reading a problem may always take this long, so that a tiny time limit still gives a certificate.
READING_SECONDS = 2
OPPOSITES = {"eps_inside": "/--eps-outside"}

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write the result here.")]
Full = Annotated[bool, typer.Option("--full", help="Show every statement and enclosure too.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="End as undecided after this long.")
]

# Of the commands that run trajectories.
STEPS = "50,000 by default, or fewer on a costly network."
Vary = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=LOW:HIGH:COUNT[:log]",
        help="A setting, an angle, the coupling, or an entry of the start such as X1. "
        "Ends are included.",
    ),
]
Discard = Annotated[int | None, typer.Option(help=f"Steps to take before measuring; {STEPS}")]
Measure = Annotated[int | None, typer.Option(help=f"Steps over which to measure; {STEPS}")]
Workers = Annotated[int | None, typer.Option(help="How many cores to use; all by default.")]


def _parameter(name: str, panel: str, value: str | None, text: str) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-") + OPPOSITES.get(name, "")
    option = typer.Option(flag, metavar=value, help=text, rich_help_panel=panel)
    annotation = Annotated[str | None, option] if value else Annotated[bool | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def takes_problem(command: Callable[..., Any], notes: bool = True) -> Callable[..., Any]:
    """Replace a command's `problem` argument by the flags that name one, and print its notes."""

    @functools.wraps(command)
    def run(**arguments: Any) -> Any:
        from verify.files.problems import problem
        from verify.files.saved import load_problem
        from verify.model.progress import started, task, watch

        flags = {name: arguments.pop(name) for name in PROBLEM_FLAGS}
        given = {name: value for name, value in flags.items() if value is not None}
        saved = given.pop("problem", None)
        limit = arguments["time_limit"] = started(arguments["time_limit"])
        with watch(max(limit.seconds, READING_SECONDS)), task("Reading the problem"):
            named = problem(**given) if saved is None else load_problem(saved, **given)
        for note in (*named.notes, *named.loss.notes) if notes else ():
            print(f"Note: {note}", file=sys.stderr)
        return command(problem=named, **arguments)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "problem"]
    parameters = own + [_parameter(name, *flag) for name, flag in PROBLEM_FLAGS.items()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


# For commands that print a certificate, which has the notes in its summary already.
certifies_problem = functools.partial(takes_problem, notes=False)
