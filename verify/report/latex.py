"""A report as theorems for pdfLaTeX, each of which stands alone. It needs only the AMS packages."""

import hashlib
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from sympy import pretty

from verify.certificates.answer import clauses
from verify.checker.edge_coupling.minima import variables
from verify.core.results import Result, claim_module
from verify.core.values import Enclosure, enclose
from verify.model.exact import precision
from verify.model.rules import SYMBOLS
from verify.report import hypotheses
from verify.report.account import METHOD, Account
from verify.report.located import located
from verify.report.typesetting import as_typed, number, typeset

PREAMBLE = r"""% Written by verify
\documentclass{article}
\usepackage{amsmath,amssymb,amsthm}
\newtheorem{theorem}{Theorem}
\allowdisplaybreaks
\begin{document}
"""
BITS, DIGITS, SHOWN_WEIGHTS = 256, 12, 4

TITLES = {
    "run": "the limit of the run",
    "basin": "a basin of attraction",
    "threshold": "the stability threshold",
    "mean-gradient": "the mean gradient",
    "period-two": "an orbit of period two",
    "census": "all orbits of period two",
    "branch": "a branch of orbits",
    "neimark-sacker": "a Neimark–Sacker bifurcation",
    "periodic": "a periodic orbit",
    "circle": "an invariant circle",
    "cone": "an expanding cone",
    "genericity": "the first orbit",
    "collision": "the size of the orbits",
    "corners": "orbits at large learning rates",
    "energy-cases": "an energy",
    **dict.fromkeys(["trapping", "sharp-trapping"], "a trapping region"),
    **{name: f"a {name} bifurcation" for name in ("fold", "flip")},
}
NAMES = {
    "Gradient descent": "gradient descent",
    "Heavy ball": "the heavy-ball method",
    "Nesterov": "Nesterov's method",
    "Centered RMSProp": "centered RMSProp",
}
# The statements of these claims range over the learning rate, so their hypotheses do not fix it.
ANY_RATE = ("genericity", "corners")
# A theorem has each definition whose pattern its statement matches.
DEFINITIONS = {
    r"\bG\b|multiplier|[Tt]he map": "Write $G$ for the map from one state of the optimizer "
    "to the next.",
    "multiplier": "The multipliers of a point of period $p$ are the eigenvalues of the derivative "
    "of $G^p$ there.",
    "sharpness": "The sharpness is the greatest eigenvalue of the Hessian of $L$.",
    "critical sharpness": "At the critical sharpness a minimum has the multiplier $-1$.",
    r"h\*(?! ∈ \S+ \S+ at which)": "The threshold $h^*$ is the learning rate above which the "
    "minimum is unstable.",
    "look-ahead": "The look-ahead weights are those of the rule above.",
    "amplitude": "An orbit's amplitude is half the widest range of one weight on it.",
    "symmetr|mirror": "An orbit is symmetric if it is its own mirror image, in which every "
    "variable but a second moment has the other sign.",
}


def document(accounts: Sequence[Account]) -> str:
    labels = Counter[str]()
    with precision(BITS):
        parts = [part for account in accounts for part in _section(account, labels)]
    return "\n\n".join([PREAMBLE + _wrap(typeset(METHOD)), *parts, "\\end{document}\n"])


def _wrap(text: str) -> str:
    lines = (
        textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False)
        for line in text.splitlines()
    )
    return "\n".join(filter(None, lines))


def _section(account: Account, labels: Counter[str]) -> Iterator[str]:
    yield rf"\section*{{\raggedright {as_typed(account.name)}}}"
    if account.cells:
        setting = _hypotheses(account, hypotheses.weights_symbol(account.problem, False), False)
        yield _wrap("\n".join([r"\begin{sloppypar}", setting, r"\end{sloppypar}"]))
        yield from (_wrap(typeset(sentence)) for sentence in account.cells)
    for fault in account.audit.faults:
        yield r"\textbf{This certificate does not hold.} " + _wrap(typeset(f"Left out: {fault}"))
    for result in account.decided:
        source = json.dumps([account.digest, result.witness], sort_keys=True)
        label = f"thm:{result.claim}-{hashlib.sha256(source.encode()).hexdigest()[:8]}"
        labels[label] += 1
        yield _theorem(account, result, label + f"-{labels[label]}" * (labels[label] > 1))
    if account.open_claims:
        yield _wrap(typeset(account.open_claims))


def _theorem(account: Account, result: Result, label: str) -> str:
    conclusion = result.conclusion
    fact = conclusion.statement.replace(conclusion.grounds, "").replace(conclusion.caveat, "")
    shifted = any(conclusion.problem.loss.origin) and not conclusion.in_weights
    weights, problem = hypotheses.weights_symbol(result.problem, shifted), result.problem
    corrected = bool(problem.rule.corrected) and result.scope != problem.scope
    # The hypotheses say this much of the scope already.
    said = clauses(problem.scope_with() if corrected else problem.scope)
    free = ["lr"] * (result.claim in ANY_RATE and result.proved)
    parts = [_hypotheses(account, weights, corrected, free)]
    if result.claim == "run":
        parts.append(hypotheses.start(account, weights))
    parts += [*_definitions(result, fact, weights, corrected), r"\par"]
    parts.append(typeset(_with_symbols(result, fact)))
    parts += _enclosures(result)
    if scope := [clause for clause in clauses(result.scope) if clause not in said]:
        parts.append(typeset(f"This holds {', '.join(scope)}."))
    throughout = getattr(claim_module(result.claim), "OVER_A_BOX", False)
    if problem.box and throughout and not fact.startswith("For every"):
        parts.append("This holds for all settings in the ranges.")
    title = TITLES.get(result.claim, result.claim) if result.proved else "a negative result"
    head = rf"\begin{{theorem}}[{typeset(f'{problem.rule.title}: {title}')}]\label{{{label}}}"
    proof = [r"\begin{proof}\sloppy", _proof(account, result), r"\end{proof}"]
    after = [*proof, typeset(conclusion.caveat)]
    return _wrap("\n".join([head + r"\sloppy", *parts, r"\end{theorem}", *after]))


def _hypotheses(account: Account, weights: str, corrected: bool, free: Sequence[str] = ()) -> str:
    """The loss, the rule and every setting but the `free` ones. If `corrected`, the rule has its
    bias correction."""
    problem = account.problem
    limit = bool(problem.rule.corrected) and not corrected
    name = NAMES.get(problem.rule.title, problem.rule.title)
    text = (
        f"{hypotheses.loss(account, weights)}\nConsider {typeset(name)}"
        f"{' without bias correction' * limit}, in exact "
        rf"arithmetic and coordinate by coordinate: for $t = 1, 2, \dots$,"
        f"\n{hypotheses.update_rule(problem, weights, corrected)}\n"
        f"with the learning rate {'$h$, and ' * bool(free)}{hypotheses.settings(problem, free)}."
    )
    if corrected:
        text += r" Its limit without bias correction has $0$ for $\beta_1^t$ and $\beta_2^t$."
    if "centered" in problem.rule.options:
        text += r" Here $\tilde v = v - a^2 \geq 0$, for the running mean $v$ of $g^2$."
    elif problem.rule.adaptive:
        text += r" Every state has $v \geq 0$."
    return text


def _definitions(result: Result, fact: str, weights: str, corrected: bool) -> Iterator[str]:
    for pattern, text in DEFINITIONS.items():
        if re.search(pattern, fact):  # with bias correction, each step is another map
            yield text.replace("the optimizer", "that limit") if corrected else text
    if not result.problem.loss.semidefinite:
        return
    if not result.problem.loss.stand_in and re.search(r"\bA[sXx)]|ᵀA", fact):
        yield "Write $A$ for the Hessian of $L$."
    if "x*" in fact and not any(result.problem.loss.semidefinite.origin):
        yield "Write $x^*$ for the minimum."
    if weights != "x" and re.search(r"‖x|\(x, v\)|X", fact):
        yield f"Write $x$ for ${weights}$ less the minimum."
    if "X" in fact and "h·X" not in fact and result.problem.rule.adaptive:
        yield "Put $X = x/h$" + r" and $W = \sqrt{v}/h$" * ("W" in fact.replace("Write", "")) + "."


def _with_symbols(result: Result, fact: str) -> str:
    """The statement with a letter for each setting that ranges, and with no names of the user's
    variables in a point, since the theorem may use those letters for other things."""
    names = re.escape(variables(result.problem.loss))
    fact = re.sub(rf"(about|and) {names} = ", r"\1 ", fact)
    for name in result.problem.box:
        fact = re.sub(
            rf"(?<=of ){name}(?= in)|(?<=with ){name}\b",
            pretty(SYMBOLS[name], use_unicode=True),
            fact,
        )
    return fact


def _enclosures(result: Result) -> Iterator[str]:
    """Where the object lies, and its figures to more digits than a sentence has."""
    conclusion, values = result.conclusion, result.values
    points = located(conclusion)
    if "segment" in values:
        for which, end in zip(("One end of that segment", "The other"), values["segment"]):
            yield _coordinates(f"{which} has", "weight", end)
    elif "X" in values and "h·X" in conclusion.statement:
        yield _coordinates("The vector $X$ has", "coordinate", values["X"])
    elif points and (any(x != 0 for x in points[0]) or not result.problem.loss.stand_in):
        yield _coordinates(f"{_point(result)} has", "weight", list(map(enclose, points[0])))
    if result.problem.loss.network or re.search(
        r"about \S*[\d=,]|about \w+ =", conclusion.statement
    ):
        yield "Rounded figures are correct to one unit in their last digit."


def _point(result: Result) -> str:
    values, kind = result.values, "circle" if result.claim == "circle" else "orbit"
    if "minimum" in values:
        return "One minimum" if "rank" in values else "That minimum"
    which = "the fixed point" if values.get("period") == 1 else f"one point of the {kind}"
    return f"At the bifurcation, {which}" if "at" in values else which.capitalize()


def _coordinates(subject: str, noun: str, values: Sequence[Enclosure]) -> str:
    shown = [value.rounded(DIGITS) for value in values[:SHOWN_WEIGHTS]]
    which = (
        f"first {len(shown)} {noun}s" if len(values) > len(shown) else noun + "s" * (len(shown) > 1)
    )
    rows = ", \\\\\n".join(f"{{}}[{number(x.low)},\\ {number(x.high)}]" for x in shown)
    return f"{subject} its {which} in\n\\begin{{gather*}}\n{rows}.\n\\end{{gather*}}"


def _proof(account: Account, result: Result) -> str:
    grounds = result.conclusion.grounds
    rests = "; ".join(re.sub(r"docs/(\S+)\.md", r"manual, \1", name) for name in result.theorems)
    return (
        "By computer, in ball arithmetic, from a certificate that "
        rf"\texttt{{verify check}} confirms (problem {hypotheses.digest(account.digest[:16])}). "
        + typeset(f"{grounds} {f'The check rests on: {rests}.' if rests else ''}")
    )
