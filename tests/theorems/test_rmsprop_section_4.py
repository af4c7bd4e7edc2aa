"""Section 4 of The Dynamics of RMSProp Beyond the Stability Threshold."""

from dataclasses import replace

import pytest
from flint import arb, fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

import verify
from tests.theorems.rmsprop_cases import (
    CLOSED,
    EPS,
    cases,
    dot,
    excesses,
    has_order,
    hundredths,
    minus,
    norm,
    positives,
    scalar_step,
    shares,
    size,
    states,
    step,
    times,
    vanishes,
    vectors,
)
from verify.checker.claims import trapping
from verify.core.maps import Map
from verify.model.exact import precision
from verify.model.rules import rule
from verify.symbolic.program import evaluator
from verify.symbolic.rmsprop import origin

from_the_threshold_on = excesses | st.just(fmpq(1))
often = settings(max_examples=120)


@pytest.fixture(scope="module", autouse=True)
def high_precision():
    with precision(1024):
        yield


def nudged(vector):
    """Not the zero vector, at which strict inequalities turn into equations."""
    return vector if any(x != 0 for x in vector) else [fmpq(1), *vector[1:]]


@often
@given(cases(), shares, hundredths, st.data())
def test_theorem_4_4_a_strongly_convex_loss_falls_below_the_threshold(case, ratio, weight, data):
    """f = (1 − w)·½xᵀAx + wL·Σ log cosh xᵢ is L-smooth, strongly convex and not quadratic."""
    problem, A, L = case.at(ratio), case.A * (1 - weight), case.L

    def f(x):
        return dot(x, times(A, x)) / 2 + weight * L * sum(t.cosh().log() for t in x)

    x = [arb(t) for t in nudged(data.draw(vectors(case.d, -12, 2)))]
    v = data.draw(vectors(case.d, -20, 2, signed=False))
    g = [a + weight * L * t.tanh() for a, t in zip(times(A, x), x)]
    following, memory = zip(*map(scalar_step(problem, normalized=False), x, v, g))
    promised = (1 - ratio) * problem["lr"] * dot(g, g) / (size(memory).sqrt() + EPS)
    assert f(x) - f(following) > promised * (1 - fmpq(1, 10**30)) > 0


@often
@given(cases(), shares, st.data())
def test_corollary_4_5_the_loss_falls_geometrically(case, ratio, data):
    problem, d, A = case.at(ratio), case.d, case.A
    assert verify.prove("threshold", problem)[0].values["side"] == "below"
    state = nudged(data.draw(vectors(d))) + data.draw(vectors(d, signed=False))
    start = dot(state[:d], times(A, state[:d]))
    ceiling = size(state[d:]) + arb(2 * case.L * start).sqrt()  # of every later memory
    rate = 1 - 2 * case.spectrum[-1] * (1 - ratio) / (ceiling + EPS / problem["lr"])
    for n in range(1, 9):
        state = step(problem, state)
        assert dot(state[:d], times(A, state[:d])) < start * rate**n
        assert size(state[d:]) < ceiling
    assert 0 < rate < 1


@often
@given(cases(), shares | excesses, st.data())
@pytest.mark.slow
def test_lemma_4_7_relative_derivative_and_the_order_of_its_remainder(case, ratio, data):
    problem, d, L, beta = case.at(ratio), case.d, case.L, case.beta
    h, direction = problem["lr"], data.draw(states(d, -2, 0))
    parts = origin.expansion(problem.rule)
    decay = origin.relative_derivative(problem.rule, origin.L)[1, 1]
    variables = (origin.x, origin.v, origin.g)

    def remainder(t, terms):
        z = [t * entry for entry in direction]
        sums = [sum(parts[:terms]), decay * origin.v]
        series = evaluator(problem.rule.parameters, variables, sums, CLOSED)
        inputs = (map(arb, part) for part in (z[:d], z[d:], times(case.A, z[:d])))
        x, v = zip(*map(series(*Map(problem).settings.values()), *inputs))
        return minus(step(problem, z, normalized=False), [*x, *v])

    coarse, fine = fmpq(1, 10**60), fmpq(1, 10**90)
    for terms in (1, 2, 3):
        assert has_order(1 + fmpq(terms, 2), lambda t, n=terms: remainder(t, n)[:d], coarse, fine)
    assert has_order(2, lambda t: remainder(t, 1)[d:], coarse, fine)

    t = data.draw(positives(-12, 0)) / (2 * d)
    radius = norm([t * entry for entry in direction]).max(arb(t) / 1000)
    linear = remainder(t, 1)
    factor = h * arb(d * (beta + (1 - beta) * L**2)).sqrt() * L / EPS**2
    assert norm(linear[:d]) < factor * radius ** fmpq(3, 2) * (1 + fmpq(1, 10**30))
    assert norm(linear[d:]) < (1 - beta) * L**2 * radius**2 * (1 + fmpq(1, 10**30))


@often
@given(cases(), excesses, shares, st.data())
@pytest.mark.slow
def test_theorem_4_8_the_cone_is_invariant_and_expands(case, ratio, depth, data):
    problem, d = case.at(ratio), case.d
    values = verify.prove("cone", problem)[0].conclusion.values
    projection = case.function(lambda value: fmpq(int(value == case.L)))

    def split(z):
        u = times(projection, z[:d]) + [0] * d
        return u, minus(z, u)

    # On the cone's edge or inside it, and at the ball's edge or deep inside it.
    _, w = split(data.draw(states(d, -2, 0)))
    opening = data.draw(shares) / norm(w).max(arb(fmpq(1, 10**9)))
    z = [a + opening * b for a, b in zip(case.e + [0] * d, w)]
    z = [x * (depth * values["radius"] / norm(z)) for x in z]
    after, across = split(step(problem, z, normalized=False))
    assert norm(across) < norm(after)
    assert norm(after) > values["growth"] * norm(split(z)[0])
    assert values["growth"] > 1


class Energy:
    """V and B of Lemma 4.11, written out from the paper, with the checker's constants."""

    def __init__(self, case, ratio):
        self.case, self.problem = case, case.at(ratio)
        self.__dict__.update(trapping.check(self.problem).values)
        self.R = 2 * self.H / self.gamma

    def __call__(self, state):
        X, W = state[: self.case.d], state[self.case.d :]
        return dot(X, times(self.case.A, X)) / 2 + self.alpha * sum(W)

    def B(self, g, w):
        kept, fresh = arb(self.case.beta).sqrt(), arb(1 - self.case.beta).sqrt()
        spatial = -g * g / (kept * w + fresh * g + self.case.L / 2)
        return spatial + self.alpha * (fresh * g - (1 - kept) * w)

    def mass(self, state):
        d = self.case.d
        return sum(map(abs, times(self.case.A, state[:d]))) + sum(state[d:])

    def at_level(self, state, level):
        """The multiple of the state with this energy."""
        linear = self.alpha * sum(state[self.case.d :])
        quadratic = self(state) - linear
        t = 2 * level / (linear + (linear * linear + 4 * quadratic * level).sqrt())
        return [t * x for x in state]


@often
@given(cases(), from_the_threshold_on, excesses, shares, st.data())
def test_theorem_4_9_every_higher_sublevel_traps_and_is_entered(case, ratio, height, share, data):
    V = Energy(case, ratio)
    direction, level = nudged(data.draw(states(case.d))), height * V.C
    for inside in (share * level, level):
        assert V(step(V.problem, V.at_level(direction, inside))) < level
    # Above the level each step loses at least H, so finitely many steps reach it.
    assert V(step(V.problem, V.at_level(direction, level / share))) < level / share - V.H


@often
@given(cases(), from_the_threshold_on, st.data())
def test_lemma_4_11_energy_increment(case, ratio, data):
    V, d, state = Energy(case, ratio), case.d, data.draw(states(case.d))
    following = step(V.problem, state)
    total = sum(map(V.B, map(abs, times(case.A, state[:d])), state[d:]))
    assert V(following) - V(state) < total + case.L * d / (2 * (1 - case.beta))
    assert size(minus(following[:d], state[:d])) < 1 / arb(1 - case.beta).sqrt()


@often
@given(cases(), from_the_threshold_on, excesses, shares, shares, positives(), st.data())
@pytest.mark.slow
def test_lemma_4_12_each_of_the_three_cases(case, ratio, over, under, small, g, data):
    V = Energy(case, ratio)
    values = verify.prove("energy-cases", V.problem)[0].conclusion.values
    knee = case.L / (2 * V.M)

    def excess(g, w):
        return V.B(g, w) + V.gamma * (g + w)

    assert excess(g, over * V.K * g) < -values["memory_margin"] * over * V.K * g < 0
    assert excess(over * knee, under * V.K * over * knee) < -values["gradient_margin"] * over * knee
    assert values["gradient_margin"] > 0
    assert excess(small * knee, under * V.K * small * knee) < values["H_0"]
    state = data.draw(states(case.d, -6, 12))
    assert V(step(V.problem, state)) - V(state) < V.H - V.gamma * V.mass(state)


@often
@given(cases(), from_the_threshold_on, shares | st.just(fmpq(1)), st.data())
def test_theorem_4_13_trapping_region_and_its_bounds(case, ratio, share, data):
    V, d = Energy(case, ratio), case.d
    assert verify.prove("trapping", V.problem).proved
    direction = nudged(data.draw(states(d)))
    assert V([x * share * V.R / V.mass(direction) for x in direction]) < V.C
    following = step(V.problem, V.at_level(direction, share * V.C))
    assert V(following) < V.C
    assert size(following[:d]) < V.C_x
    assert size(following[d:]) ** 2 < V.C_v


@settings(max_examples=1)
@given(cases())
def test_theorem_4_13_its_printed_last_step_is_false(case):
    """The proof prints α‖W‖∞² ≤ V. What holds, and gives the stated C_v, is α‖W‖∞ ≤ V."""
    V, W = Energy(case, fmpq(2)), [fmpq(2)] + [fmpq(0)] * (case.d - 1)
    assert V.alpha * size(W) ** 2 > V([fmpq(0)] * case.d + W)
    assert vanishes([V.C_v * V.alpha**2 / V.C**2 - 1])


@often
@given(cases(), shares | excesses, st.booleans(), st.data())
def test_proposition_4_14_conjugacy(case, ratio, inside, data):
    problem = replace(case.at(ratio), rule=rule("rmsprop", *["eps_inside"] * inside))
    d, h, beta, state = case.d, problem["lr"], case.beta, data.draw(states(case.d, -12, 2))
    x, v, g = state[:d], state[d:], times(case.A, state[:d])
    # Algorithm 1 of the paper.
    memory = [beta * old + (1 - beta) * slope**2 for old, slope in zip(v, g)]
    roots = [arb(new + EPS).sqrt() if inside else arb(new).sqrt() + EPS for new in memory]
    weights = [weight - h * slope / root for weight, slope, root in zip(x, g, roots)]

    def normalize(x, v):
        return [t / h for t in x] + [arb(t).sqrt() / h for t in v]

    assert vanishes(minus(step(problem, normalize(x, v)), normalize(weights, memory)))


@often
@given(cases(), shares | st.just(fmpq(0)), st.booleans(), shares)
@pytest.mark.slow
def test_thresholds_of_adam_and_of_eps_inside(case, beta_1, inside, gap):
    """The side changes exactly at h*. With β₁ = 0, Adam is RMSProp."""
    chosen = {"optimizer": "adam", "beta1": beta_1, "eps": EPS, "eps_inside": inside}
    critical = 2 * (fmpq(1, 10**4) if inside else EPS) * (1 + beta_1) / ((1 - beta_1) * case.L)
    for ratio, side in ((1 - gap, "below"), (1, "at"), (1 + gap, "above")):
        problem = verify.problem(case.A.tolist(), lr=ratio * critical, **chosen)
        assert verify.prove("threshold", problem)[0].values["side"] == side
