"""Section 5 of The Dynamics of RMSProp Beyond the Stability Threshold."""

import itertools

import numpy as np
import pytest
from flint import arb, arb_mat, fmpq, fmpq_mat
from hypothesis import given, settings
from hypothesis import strategies as st

import verify
from tests.theorems.rmsprop_cases import (
    cases,
    diagonal,
    dot,
    enclose_eigenvalue,
    enclose_orbit,
    enclose_zero,
    exactly,
    excesses,
    has_order,
    hundredths,
    minus,
    positives,
    scalar_step,
    shares,
    size,
    step,
    times,
    vanishes,
    vectors,
)
from verify.core.equations import Reduced
from verify.core.inertia import inertia
from verify.core.maps import Map
from verify.engine import antipodal
from verify.engine.corners import climb
from verify.engine.system import System
from verify.model import rules
from verify.model.exact import precision
from verify.model.real_roots import exact_inertia
from verify.provers.antipodal import guesses
from verify.provers.orbit import prove_antipodal
from verify.symbolic.rmsprop import branch, corners, origin
from verify.symbolic.rmsprop import vectors as algebra

often = settings(max_examples=80)
generic = cases(generic=True, largest_dimension=5)
COARSE, FINE = fmpq(1, 10**40), fmpq(1, 10**60)


@pytest.fixture(scope="module", autouse=True)
def high_precision():
    with precision(2048):
        yield


def orbit(case, ratio):
    """The problem, and the X of an orbit that the checker has proved."""
    problem = case.at(ratio)
    attempts = (prove_antipodal(problem, guess) for guess in guesses(System(problem), None))
    result = next(result for result in attempts if result.proved)
    return problem, enclose_orbit(problem, result.conclusion.values["X"])


def whole_state(case, X):
    return [*X, *map(abs, times(case.A, X))]


@settings(max_examples=100)
@given(cases(), shares | excesses, positives(), shares | st.just(fmpq(0)))
def test_lemma_5_1_unequal_gradients_cannot_alternate(case, ratio, a, share):
    """If a coordinate's gradients alternate with sizes a > b, its two steps do not cancel."""
    update, beta, b = scalar_step(case.at(ratio)), case.beta, share * a
    # The memory's two-step map is affine in W², so this is its only periodic value.
    before = arb((beta * a * a + b * b) / (1 + beta)).sqrt()
    there, between = update(0, before, a)
    back, after = update(there, between, -b)
    assert vanishes([after - before])
    assert back < 0


@often
@given(generic, hundredths, st.data())
@pytest.mark.slow
def test_lemma_5_1_a_fixed_point_of_the_second_iterate_is_antipodal(case, share, data):
    """The orbit is enclosed in the full phase space, from a start without the symmetry."""
    problem, X = orbit(case, 1 + share)
    G, d, noise = Map(problem), case.d, data.draw(vectors(2 * case.d, -32, -30))
    first = enclose_zero(
        lambda z: minus(G.step(G.step(z)), z),
        lambda z: G.jacobian(G.step(z)) * G.jacobian(z) - 1,
        minus(whole_state(case, X), noise),
    )
    assert vanishes(minus(G.step(first), G.mirror(first)))
    assert vanishes(minus(first, whole_state(case, first[:d])))


@often
@given(cases(), excesses)
def test_theorem_5_2_both_forms_of_the_reduced_equation_give_the_orbit(case, ratio):
    problem, X = orbit(case, ratio)
    c, state = problem["eps"] / problem["lr"], whole_state(case, X)
    assert size(X) < fmpq(1, 2)
    assert vanishes([2 * x - q / (abs(q) + c) for x, q in zip(X, times(case.A, X))])
    assert vanishes([q - 2 * c * x / (1 - 2 * abs(x)) for x, q in zip(X, times(case.A, X))])
    assert vanishes(minus(step(problem, state), whole_state(case, [-x for x in X])))


def test_theorem_5_2_outside_the_cube_the_second_form_has_false_solutions():
    A, c, X = fmpq_mat([[63, -180], [-180, 580]]), 9, [fmpq(1), fmpq(9, 20)]
    assert exact_inertia(A) == (2, 0, 0)
    assert times(A, X) == [2 * c * x / (1 - 2 * abs(x)) for x in X]


def potential(case, c, X):
    """Φ of equation (23)."""
    barrier = sum(-(1 - 2 * abs(arb(x))).log() / 2 - abs(x) for x in X)
    return dot(X, times(case.A, X)) / 2 - c * barrier


@often
@given(cases(), shares | st.just(fmpq(1)), st.data())
def test_theorem_5_3_no_orbit_up_to_the_threshold(case, ratio, data):
    """Φ falls along every ray, so it has no critical point but the origin."""
    problem = case.at(ratio)
    assert verify.prove("period-two", problem).verdict == "refuted"
    c, X = problem["eps"] / problem["lr"], [data.draw(shares) / 2 * x for x in case.e]
    assert dot(X, times(case.A, X)) < sum(2 * c * x * x / (1 - 2 * abs(x)) for x in X)


@often
@given(generic, st.builds(lambda a, b: 1 + a / b, hundredths, hundredths))
@pytest.mark.slow
def test_theorem_5_3_maximizing_the_potential_finds_an_orbit_above_the_threshold(case, ratio):
    problem = case.at(ratio)
    equation, c = antipodal.Reduced(System(problem)), problem["eps"] / problem["lr"]
    start = np.array([[float(x * (1 - 1 / ratio) / 4) for x in case.e]])
    [top] = equation.newton(equation.ascend(start, steps=3000))
    X = enclose_orbit(problem, top.tolist())
    assert potential(case, c, X) > potential(case, c, list(map(arb, start[0]))) > 0


@often
@given(cases(), excesses)
def test_theorem_5_4_every_orbit_obeys_the_bound(case, ratio):
    problem, X = orbit(case, ratio)
    values = verify.prove("collision", problem)[0].conclusion.values
    assert values["bound"].overlaps(arb(case.d * (ratio - 1) / 2))
    assert size(X) < values["bound"]
    if case.d == 1:
        assert abs(size(X) - values["sharper_bound"]) < 1e-30
    else:
        assert size(X) < values["sharper_bound"] + 1e-30 < values["bound"]


class Branch:
    """The derived expansions with this Hessian's exact constants, and the enclosed orbit."""

    def __init__(self, case):
        self.case, e = case, case.e
        resolvent = case.function(lambda x: 1 / (case.L - x) if x != case.L else fmpq(0))
        self.resolved = times(resolvent, [x * abs(x) for x in e])
        self.values = {
            origin.L: case.L,
            rules.beta: case.beta,
            algebra.rho: dot([x * abs(x) for x in e], self.resolved),
            **{algebra.sigma(k): sum(abs(x) ** k for x in e) for k in (3, 4)},
        }
        self.signs = [1 if x > 0 else -1 for x in e]

    def scalar(self, coefficients, delta, extra=()):
        values = {**self.values, **dict(extra)}
        return sum(exactly(a, values) * delta**k for k, a in enumerate(coefficients))

    def vector(self, coefficients, delta):
        """With the signs of e taken out."""
        keys = (algebra.e, algebra.R(algebra.e**2))
        return [
            self.scalar(coefficients, delta, zip(keys, (s * x, s * y)))
            for s, x, y in zip(self.signs, self.case.e, self.resolved)
        ]

    def problem(self, delta):
        return self.case.at_c((self.case.L - delta) / 2)

    def X(self, delta):
        first_order = self.vector(branch.orbit_position()[:2], delta)
        return enclose_orbit(self.problem(delta), [s * x for s, x in zip(self.signs, first_order)])

    def agrees(self, derived, enclose, evaluate):
        """Cut after δ, as in the paper, the remainder is O(δ²); cut after δ², it is O(δ³)."""
        truth = {delta: enclose(delta) for delta in (COARSE, FINE)}
        return all(
            has_order(n, lambda t, n=n: minus(truth[t], evaluate(derived[:n], t)), COARSE, FINE)
            for n in (2, 3)
        )

    def agrees_in_scalar(self, derived, enclose):
        return self.agrees(derived, lambda t: [enclose(t)], lambda a, t: [self.scalar(a, t)])


@often
@given(generic)
def test_lemma_5_5_branch_expansion(case):
    B = Branch(case)
    values = verify.prove("genericity", B.problem(COARSE))[0].values
    assert B.values[algebra.sigma(3)] in values["sigma_3"]
    assert B.values[algebra.sigma(4)] in values["sigma_4"]
    assert B.values[algebra.rho] in values["rho"]
    assert exactly(branch.blow_up()[1][1], B.values) in values["c_slope"]

    def unsigned(vector):
        result = [s * x for s, x in zip(B.signs, vector)]
        assert all(x > 0 for x in result)
        return result

    assert B.agrees(branch.orbit_position(), lambda t: unsigned(B.X(t)), B.vector)
    assert B.agrees(branch.orbit_memory(), lambda t: unsigned(times(case.A, B.X(t))), B.vector)


@often
@given(generic)
def test_lemma_5_6_the_orbit_is_a_nondegenerate_maximum(case):
    B = Branch(case)

    def top_eigenvalue(delta):
        hessian = arb_mat(case.A)
        for i, x in enumerate(B.X(delta)):
            hessian[i, i] -= (case.L - delta) / (1 - 2 * abs(x)) ** 2
        assert inertia(hessian) == (0, case.d)
        return enclose_eigenvalue(hessian, -delta)

    derived = branch.hessian_eigenvalue()
    assert B.agrees_in_scalar(derived, top_eigenvalue)
    # The test of orders is not vacuous: a slightly wrong last coefficient fails it.
    assert not B.agrees_in_scalar([*derived[:2], derived[2] * 1001 / 1000], top_eigenvalue)


def inside_the_unit_circle(matrix):
    """Whether all eigenvalues provably are, by the test of Schur and Cohn."""
    p = matrix.charpoly().coeffs()
    while len(p) > 1:
        ratio = p[0] / p[-1]
        if not abs(ratio) < 1:
            return False
        p = [a - ratio * b for a, b in zip(p, reversed(p))][1:]
    return True


@often
@given(generic)
def test_theorem_5_7_the_branch_attracts_with_the_stated_multiplier(case):
    B = Branch(case)

    def multiplier(delta):
        G, first = Map(B.problem(delta)), whole_state(case, B.X(delta))
        monodromy = G.jacobian(G.mirror(first)) * G.jacobian(first)
        assert inside_the_unit_circle(monodromy)
        return enclose_eigenvalue(monodromy, 1)

    assert B.agrees_in_scalar(branch.critical_multiplier(), multiplier)


def margins(case, s):
    return [sign * x for sign, x in zip(s, times(case.A, s))]


def signs(name):
    return [{"+": 1, "-": -1}[sign] for sign in name]


@often
@given(cases(), st.data())
def test_theorem_5_9_corner_expansion(case, data):
    values = verify.prove("corners", case.at(fmpq(1)))[0].conclusion.values
    s = signs(data.draw(st.sampled_from(values["corners"])))
    a = margins(case, s)
    turned = [sign * x for sign, x in zip(s, times(case.A, [t / x for t, x in zip(s, a)]))]
    points = [{corners.a: x, corners.B(1 / corners.a): y} for x, y in zip(a, turned)]
    derived = [[exactly(part, point) for part in corners.corner_position()] for point in points]
    # The equation depends on c alone, so a fixed learning rate reaches any c through ε.
    problem = case.at(fmpq(1))

    def remainder(c, terms):
        equation = Reduced(Map(problem, eps=arb(c * problem["lr"])))
        X = enclose_zero(equation.residual, equation.jacobian, [fmpq(sign, 2) for sign in s])
        powers = [c**k for k in range(terms)]
        return [sign * x - dot(row, powers) for sign, x, row in zip(s, X, derived)]

    for terms in (2, 3):
        assert has_order(terms, lambda c, n=terms: remainder(c, n), COARSE, FINE)


@often
@given(cases(), excesses, st.data())
def test_theorem_5_9_the_orbit_is_in_its_box_from_the_stated_learning_rate_on(case, ratio, data):
    values = verify.prove("corners", case.at(fmpq(1)))[0].conclusion.values
    listed = list(zip(values["corners"], values["lr_from"], values["radius"]))
    name, lr_from, radius = data.draw(st.sampled_from(listed))
    problem = case.at(fmpq(1)).replace(lr=ratio * lr_from)
    X = enclose_orbit(problem, [fmpq(sign, 2) for sign in signs(name)])
    assert all(fmpq(1, 2) - radius < s * x < fmpq(1, 2) for s, x in zip(signs(name), X))


@often
@given(cases())
def test_theorem_5_10_the_best_corner_is_admissible(case):
    A, every = case.A, list(itertools.product([1, -1], repeat=case.d))
    best = max(every, key=lambda s: dot(s, times(A, s)))
    assert all(margin >= A[i, i] > 0 for i, margin in enumerate(margins(case, best)))
    problem = case.at(fmpq(1))
    admissible = [s for s in every if min(margins(case, s)) > 0]
    assert 2 * verify.prove("corners", problem)[0].values["count"] == len(admissible)
    assert tuple(climb(problem.loss.floats, np.ones(case.d))) in admissible


@often
@given(cases(), shares)
def test_theorem_5_10_diagonal_dominance_makes_every_corner_admissible(case, margin):
    rows = case.A.tolist()
    for i, row in enumerate(rows):
        row[i] = sum(abs(x) for j, x in enumerate(row) if j != i) + margin
    result = verify.prove("corners", verify.problem(rows, lr="1e-20"))[0]
    assert result.values["count"] == 2 ** (case.d - 1)


@often
@given(cases(largest_dimension=4), st.data())
def test_a_corner_orbit_attracts_for_large_h_when_every_nu_is_below_its_limit(case, data):
    """Not in the paper: ν runs over the eigenvalues of 2·diag(|As|)⁻¹A; the limit is 1 + 1/β."""
    names = verify.prove("corners", case.at(fmpq(1)))[0].values["corners"]
    s, problem = signs(data.draw(st.sampled_from(names))), case.at(fmpq(10**40))
    limit = diagonal(tuple(a * (1 + 1 / case.beta) / 2 for a in margins(case, s)))
    X = enclose_orbit(problem, [fmpq(sign, 2) for sign in s])
    attracts = inside_the_unit_circle(Reduced(Map(problem)).monodromy(X))
    assert attracts == (exact_inertia(case.A - limit) == (0, case.d, 0))
