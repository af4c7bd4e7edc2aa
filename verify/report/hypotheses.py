"""What a theorem assumes, in LaTeX: the loss, the update rule, its settings and the start."""

import re
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import sympy
from flint import fmpq
from sympy import Expr, Symbol

from verify.losses.formula import Formula
from verify.losses.network.functions import KINKED, SMOOTH
from verify.losses.network.loss import Network
from verify.model.exact import Interval, rational, show
from verify.model.problem import Problem
from verify.model.rules import POWERS, SYMBOLS, Rule, W, h, q, share
from verify.report.account import Account
from verify.report.typesetting import as_typed, number, typeset

# A formula is set as mathematics up to the first length, and is given as typed up to the second.
SHORT_FORMULA, LONG_FORMULA = 90, 600
SHOWN_CHARACTERS = 160  # of a vector
SHOWN_TENSORS = 8
NAMES = {"epsilon": r"\varepsilon", **{p.name: rf"\{b.name}^{{t}}" for p, b in POWERS.items()}}


def weights_symbol(problem: Problem, shifted: bool) -> str:
    """Statements about a quadratic call the weights x, unless they measure x from the minimum."""
    names = problem.loss.names
    if problem.loss.semidefinite:
        return r"\theta" if shifted else "x"
    return names[0] if len(names) == 1 == len(names[0]) and not _clashes(problem) else r"\theta"


def _clashes(problem: Problem) -> bool:
    """Whether a theorem may have its own use for the letter of one of the user's variables.

    Theorems about a quadratic use most of the alphabet.
    """
    taken = {*"ghptGL", *map(_buffer_name, problem.rule.state[1:])}
    taken |= {"a"} if "centered" in problem.rule.options else set()
    letters = (name.rstrip("_0123456789") for name in problem.loss.names)
    return bool(problem.loss.semidefinite) or not taken.isdisjoint(letters)


def equations(rule: Rule, corrected: bool) -> list[tuple[Symbol, Expr]]:
    """The rule in the user's units, as assignments in turn. A prime marks a new value.

    A normalized rule is the user's own at the learning rate 1, and only its step grows with h.
    """
    position, *buffers = rule.state
    moved, *updates = (rule.corrected if corrected else None) or rule.update
    plain = {old: Symbol(_buffer_name(old), positive=True) for old in buffers}
    units = {position: Symbol("x"), q: Symbol("g"), **plain}
    units |= {W: sympy.sqrt(plain[W]), h: 1} if rule.adaptive else {}
    pending = {
        Symbol(f"{plain[old]}'", positive=True): (new**2 if old == W else new).xreplace(units)
        for old, new in zip(buffers, updates)
    }
    done: list[tuple[Symbol, Expr]] = []

    def named(expression: Expr) -> Expr:
        for symbol, _ in reversed(done):  # the longest first
            expression = expression.subs(pending[symbol], symbol)
        return expression

    for symbol in sorted(pending, key=lambda symbol: len(pending[symbol].free_symbols)):
        done.append((symbol, named(pending[symbol])))
    step = named((position - moved).xreplace(units))
    return [*done, (Symbol("x'"), units[position] - (h * step if rule.adaptive else step))]


def _buffer_name(variable: Symbol) -> str:
    return "v" if variable == W else variable.name.lower()


def update_rule(problem: Problem, weights: str, corrected: bool) -> str:
    rule = problem.rule
    letters = {"x": weights, **({"v": r"\tilde v", "m": "a"} if "centered" in rule.options else {})}
    lines = [rf"g &= \nabla L({weights}_{{t-1}})"]
    for new, expression in equations(rule, corrected):
        names = {}
        for symbol in (new, *expression.free_symbols):
            letter = symbol.name.removesuffix("'")
            if letter in ("x", *map(_buffer_name, rule.state[1:])):
                step = "t" if symbol.name != letter else "{t-1}"
                names[symbol] = f"{letters.get(letter, letter)}_{step}"
            elif letter in NAMES:
                names[symbol] = NAMES[letter]
        lines.append(f"{names[new]} &= {_sum(expression, names, rule.parameters)}")
    return "\\begin{align*}\n" + ", \\\\\n".join(lines) + ",\n\\end{align*}"


def _sum(expression: Expr, names: dict[Symbol, str], settings: Sequence[Symbol]) -> str:
    """A sum in a paper's order: the old value first, and in each term the settings first."""
    variables = expression.free_symbols - {*settings, *POWERS}

    def product(term: Expr) -> str:
        constant, rest = term.as_independent(*variables, as_Add=False)
        sign = "-" if constant.as_coeff_Mul()[0] < 0 else "+"
        factors = [f for f in (-constant if sign == "-" else constant, rest) if f != 1]
        shown = (sympy.latex(f, symbol_names=names) for f in factors)
        bracketed = (rf"\left({x}\right)" if f.is_Add else x for f, x in zip(factors, shown))
        return f"{sign} {' '.join(bracketed)}"

    terms = sorted(
        sympy.Add.make_args(expression),
        key=lambda term: (not term.is_Symbol, term.has(Symbol("g")), str(term)),
    )
    return " ".join(map(product, terms)).removeprefix("+ ")


def settings(problem: Problem, without: Sequence[str] = ()) -> str:
    def stated(name: str, value: Any) -> str:
        symbol = NAMES.get(SYMBOLS[name].name) or sympy.latex(SYMBOLS[name])
        if isinstance(value, Interval):
            return rf"${symbol} \in [{_exact(value.low)}, {_exact(value.high)}]$"
        return f"${symbol} = {_exact(value)}$"

    given = {name: value for name, value in problem.settings.items() if name not in without}
    text = _explaining_fl(", ".join(stated(*pair) for pair in given.items()))
    if problem.rule.own:
        text += f", and the share ${share}$ of the decay: {_shares(problem.loss.shares)}"
    return text


def _shares(shares: Sequence[fmpq]) -> str:
    """Each share of the decay, with the weights that have it, counted from 1."""
    parts = []
    for value, run in groupby(enumerate(shares, 1), key=itemgetter(1)):
        numbers = [number for number, _ in run]
        which = f"s {numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else f" {numbers[0]}"
        parts.append(f"${_exact(fmpq(value))}$ for weight{which}")
    return ", ".join(parts)


def _explaining_fl(text: str) -> str:
    return text + r" ($\mathrm{fl}$ is the nearest double)" * (r"\mathrm{fl}" in text)


def _exact(value: fmpq) -> str:
    """The number in full, or as fl(0.1) if it is a double with many digits."""
    full, double = show(value), repr(float(value))
    if len(full) > len(double) + 8 and rational(float(value)) == value:
        return rf"\mathrm{{fl}}({number(double.replace('e+', 'e'))})"
    return number(full)


def vector(values: Sequence[fmpq]) -> str:
    """The exact vector, or "" if that would be long."""
    entries = list(map(show, values[:SHOWN_CHARACTERS]))
    if sum(len(entry) + 1 for entry in entries) > SHOWN_CHARACTERS:
        return ""
    inside = r",\allowbreak ".join(map(number, entries))
    return f"${inside}$" if len(values) == 1 else f"$({inside})$"


def digest(text: str) -> str:
    """A digest in type that may break across lines."""
    return r"\texttt{" + r"\allowbreak ".join(re.findall(".{8}", text)) + "}"


def loss(account: Account, weights: str) -> str:
    """A sentence that defines L."""
    own, source = account.problem.loss, f"the problem with SHA-256 {digest(account.digest)}"
    if own.network:
        return _network(own.network, source)
    if isinstance(own, Formula):
        return _formula(own, weights, source, not _clashes(account.problem))
    if not own.semidefinite:
        return f"Let $L$ be the loss of {source}."
    d, origin = own.dimension, own.semidefinite.origin
    x = f"({weights} - {weights}^*)" if any(origin) else weights
    text = rf"Let $L({weights}) = \tfrac12 {x}^{{T}} A {x}$, where "
    if any(origin):
        place = vector(origin)
        text += f"${weights}^*$ is {place or f'the minimum in {source}'} and "
    if not (entries := account.matrix):
        return text + rf"$A$ is the ${d} \times {d}$ matrix in {source}."
    rows = " \\\\[3pt]\n".join(" & ".join(map(number, row)) for row in entries)
    return text + f"\n\\[ A = \\begin{{pmatrix}}\n{rows}\n\\end{{pmatrix}}. \\]"


def _formula(own: Formula, weights: str, source: str, plain: bool) -> str:
    """A sentence that defines L. Unless `plain`, the variables get a typeface of their own."""
    names = {x: _variable(x.name, plain) for x in own.variables}
    listed = r",\allowbreak ".join(names.values())
    point = f"({listed})" if own.dimension > 1 else listed
    text = f"Let ${weights} = {point}$, and let " if point != weights else "Let "
    if len(own.text) > LONG_FORMULA:
        return f"{text}$L$ be the formula in {source}."
    if len(own.text) > SHORT_FORMULA:
        typed = (as_typed(part) for part in re.split(r"(?<=[+\-/,(])", own.text))
        code = r"\allowbreak{}".join(typed)
        return rf"{text}$L({weights})$ be \texttt{{{code}}}."
    formula = sympy.latex(own.expression, symbol_names=names)
    return f"{text}\n\\[ L({weights}) = {formula}. \\]"


def _variable(name: str, plain: bool) -> str:
    if indexed := re.fullmatch(r"([A-Za-z])_?(\d*)", name):
        letter = indexed[1] if plain else rf"\mathsf{{{indexed[1]}}}"
        return letter + f"_{{{indexed[2]}}}" * bool(indexed[2])
    return rf"\mathit{{{as_typed(name)}}}"


def _network(own: Network, source: str) -> str:
    def shape(sizes: Sequence[int]) -> str:
        return "$" + r" \times ".join(map(str, sizes or [1])) + "$"

    def few(items: Sequence[str]) -> str:
        return ", ".join([*items[:SHOWN_TENSORS], *[r"\dots{}"] * (len(items) > SHOWN_TENSORS)])

    known = (*SMOOTH, *KINKED, "logsumexp")
    functions = [as_typed(op) for op in dict.fromkeys(n.op for n in own.nodes if n.op in known)]
    decays = {parameter.decay for parameter in own.parameters}
    penalty = ", with its weight decay" * own.has_decay
    if own.has_decay and len(decays) == 1:
        penalty = _explaining_fl(rf", plus $\tfrac12 \cdot {_exact(*decays)} \cdot \|\theta\|^2$")
    return (
        rf"Let $L(\theta)$ be the full-batch loss of the network in {source}{penalty}. Its "
        rf"{typeset(f'{own.dimension:,}')} weights $\theta$ form tensors of shapes "
        f"{few([shape(p.shape) for p in own.parameters])}; its nonlinear functions are "
        f"{few(functions) or 'products'}; and its data, of shapes "
        f"{few([shape(x.shape) for x in own.data])}, have SHA-256 {digest(own.digest)}."
    )


def start(account: Account, weights: str) -> str:
    """Sentences that define the "given" weights or state, of which a run's statement speaks."""
    problem = account.problem
    stored = f"in the problem with SHA-256 {digest(account.digest)}"
    stored = "in that problem" if problem.loss.network else stored
    if problem.x0 is None:
        return f"The given state is the one {stored}."
    # Only a bias correction reads the step count, and PyTorch's SGD keeps none.
    age = problem.history.steps if problem.history and problem.rule.corrected else 0
    text = f"The given weights ${weights}_{{{age}}}$ are {vector(problem.x0) or f'those {stored}'}"
    if problem.history:
        state = f"The optimizer's present state, its other variables at $t = {age}$, is {stored}."
        return f"{text}. {state}"
    return text + ", and the other variables start at zero" * (len(problem.rule.state) > 1) + "."
