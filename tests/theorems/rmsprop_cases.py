"""Random problems for the theorems of the RMSProp paper, and the arithmetic that decides them.

No test here discards a draw: each strategy builds the hypotheses in. Every comparison of balls is
asserted, and one that cannot be decided is false, so an undecided draw fails its test.
"""

from dataclasses import dataclass
from functools import cache
from operator import mul

import sympy
from flint import arb, arb_mat, fmpq, fmpq_mat
from hypothesis import strategies as st

from verify.core.arb_balls import Arb, largest
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.losses.quadratic import quadratic
from verify.model.problem import Problem
from verify.model.rules import q, rule
from verify.provers.refine import isolate, polish
from verify.symbolic.program import evaluator
from verify.symbolic.rmsprop import origin

EPS = fmpq(1, 10**8)
# Unlike the checker's, this root is defined at zero, where the theorems hold too.
CLOSED = {**Arb.functions, "sqrt": lambda x: x.nonnegative_part().sqrt()}


def diagonal(entries):
    return fmpq_mat([[x * (i == j) for j in range(len(entries))] for i, x in enumerate(entries)])


def powers_of_ten(low, high):
    return st.integers(low, high).map(lambda k: fmpq(10) ** k)


hundredths = st.integers(1, 99).map(lambda k: fmpq(k, 100))
# Strictly between 0 and 1, and often very near either: ill-conditioned or nearly degenerate.
shares = hundredths | powers_of_ten(-8, -1) | powers_of_ten(-8, -1).map(lambda x: 1 - x)
# Values of h/h* above 1.
excesses = st.builds(lambda a, b: 1 + a * b, hundredths, powers_of_ten(-8, 7))
nonzero = st.integers(1, 9) | st.integers(-9, -1)


def positives(low=-6, high=6):
    return st.builds(mul, hundredths, powers_of_ten(low, high))


def vectors(size, low=-6, high=6, signed=True):
    entries = st.builds(mul, positives(low, high), st.sampled_from([1, -1] if signed else [1]))
    return st.lists(entries | st.just(fmpq(0)), min_size=size, max_size=size)


def states(d, low=-6, high=6):
    return st.builds(list.__add__, vectors(d, low, high), vectors(d, low, high, signed=False))


@dataclass(frozen=True)
class Case:
    """A = QΛQᵀ for a rational orthogonal Q, so that the whole spectral data are exact."""

    spectrum: list  # from the greatest down
    basis: fmpq_mat
    beta: fmpq

    @property
    def d(self):
        return len(self.spectrum)

    @property
    def L(self):
        return self.spectrum[0]

    @property
    def e(self):
        return self.basis.transpose().tolist()[0]

    def function(self, f):
        """f(A)."""
        return self.basis * diagonal(tuple(map(f, self.spectrum))) * self.basis.transpose()

    @property
    def A(self):
        return self.function(lambda value: value)

    def at(self, ratio):
        """The problem with h = ratio·h*."""
        settings = {"lr": ratio * 2 * EPS / self.L, "beta": self.beta, "eps": EPS}
        return Problem(rule("rmsprop"), quadratic(self.A.tolist()), settings)

    def at_c(self, c):
        return self.at(self.L / (2 * c))


def _reflection(normal):
    v = fmpq_mat(len(normal), 1, normal)
    return diagonal((fmpq(1),) * len(normal)) - v * v.transpose() * (2 / dot(normal, normal))


@st.composite
def cases(draw, generic=False, largest_dimension=6):
    """If `generic`, L is simple and its eigenvector has no zero. If not, both may fail."""
    d = draw(st.integers(1, largest_dimension))
    rest = st.lists(nonzero if generic else nonzero | st.just(0), min_size=d - 1, max_size=d - 1)
    # The first mirror turns the first axis into e; a half-integer keeps e₁ from vanishing.
    basis = _reflection([draw(nonzero) + fmpq(1, 2), *draw(rest)])
    if d > 2:
        basis *= _reflection([fmpq(0), fmpq(1, 2), *draw(rest)[1:]])
    ratios = [draw(shares if generic else shares | st.just(fmpq(1))) for _ in range(d - 1)]
    L = draw(positives(-2, 3))
    return Case([L, *sorted((L * x for x in ratios), reverse=True)], basis, draw(shares))


def dot(a, b):
    return sum(map(mul, a, b))


def times(matrix, vector):
    return [dot(row, vector) for row in matrix.tolist()]


def minus(a, b):
    return [x - y for x, y in zip(a, b, strict=True)]


def norm(vector):
    return arb(dot(vector, vector)).nonnegative_part().sqrt()


def size(vector):
    return largest(abs(arb(x)) for x in vector)


def vanishes(vector):
    """Whether every entry is an enclosure of zero, and so narrow that this says something."""
    return all(arb(x).contains(0) and arb(x).rad() < 1e-60 for x in vector)


def has_order(power, remainder, coarse, fine):
    """Whether remainder(t)/t^power stays bounded from t = coarse down to t = fine.

    The two differ by so many powers of ten that any lower order would show.
    """
    first, second = (size(remainder(t)) / arb(t) ** power for t in (coarse, fine))
    return second < 2 * first + 1


def to_sympy(number):
    return sympy.Rational(int(number.p), int(number.q))


def exactly(expression, values):
    """A rational expression at exact values."""
    result = expression.xreplace({key: to_sympy(value) for key, value in values.items()})
    return fmpq(int(result.p), int(result.q))


@cache
def _scalar_code(chosen, normalized):
    if normalized:
        variables, updates = (*chosen.state, q), chosen.update
    else:
        variables, updates = (origin.x, origin.v, origin.g), origin.original(chosen).values()
    return evaluator(chosen.parameters, variables, updates, CLOSED)


def scalar_step(problem, normalized=True):
    """(position, memory, gradient) ↦ (position, memory), for one coordinate."""
    update = _scalar_code(problem.rule, normalized)(*Map(problem).settings.values())
    return lambda *values: update(*map(arb, values))


def step(problem, state, normalized=True):
    """G, or the original map F, on the whole closed phase space."""
    d, update = problem.dimension, scalar_step(problem, normalized)
    gradient = times(problem.loss.matrix, state[:d])
    position, memory = zip(*map(update, state[:d], state[d:], gradient))
    return [*position, *memory]


def enclose_zero(function, jacobian, guess):
    return isolate(function, jacobian, polish(function, jacobian, guess))[2]


def enclose_orbit(problem, guess):
    equation = Reduced(Map(problem))
    return enclose_zero(equation.residual, equation.jacobian, guess)


def enclose_eigenvalue(matrix, guess):
    p = matrix.charpoly()
    slope = p.derivative()
    return enclose_zero(lambda x: [p(x[0])], lambda x: arb_mat([[slope(x[0])]]), [guess])[0]
