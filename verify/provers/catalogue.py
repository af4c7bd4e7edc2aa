"""The claims, each with a line for those who choose one. Help texts are made from this."""

from inspect import cleandoc

CLAIMS = {
    "run": "Where the exact run from this start ends. Takes `steps`",
    "basin": "How far around an attractor all runs converge to it",
    "threshold": "The learning rate above which a minimum is unstable",
    "mean-gradient": "A bound on the gradient's long-run mean, from every start",
    "sharp-trapping": "A bound on the eventual weights and loss, from every start",
    "period-two": "Each orbit of period two that is found, and its stability",
    "census": "The exact number of orbits of period two. Takes `steps`",
    "periodic": "A point of rest or a longer cycle. Takes `period`",
    "circle": "An invariant circle that attracts",
    "chaos": "Positive topological entropy. Takes `loops`",
    "branch": "An orbit of period two throughout a range of settings",
    "fold": "Where in a range two cycles appear. Takes `period`",
    "flip": "Where in a range a cycle doubles. Takes `period`",
    "neimark-sacker": "Where in a range a cycle sheds a circle. Takes `period`",
    "trapping": "RMSProp paper: the region that every run enters",
    "genericity": "RMSProp paper: an orbit is born at the threshold",
    "cone": "RMSProp paper: the expanding cone at the minimum",
    "energy-cases": "RMSProp paper: the energy's inequality. Takes `gamma`",
    "collision": "RMSProp paper: a bound on all orbits of period two",
    "corners": "RMSProp paper: the orbits at large learning rates",
}


def with_claims(docstring: str | None) -> str:
    lines = (f"- `{name}`: {line}." for name, line in CLAIMS.items())
    return "\n".join([cleandoc(docstring or ""), "", "The claims:", "", *lines])
