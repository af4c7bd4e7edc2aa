"""The map and the equations in both arithmetics, against optimizers written out in mpmath."""

from dataclasses import replace
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from flint import arb, fmpq

import verify
from tests.core.lanes import NAN, assert_encloses, assert_only_the_good_pass, both, cells
from tests.oracle import jacobian
from verify.core.equations import Pair, Reduced, Rest
from verify.core.maps import Map
from verify.model.problem import Problem
from verify.model.rules import Rule, rule

pytestmark = pytest.mark.usefixtures("digits")
H, EPS, BETA, MU, DECAY = 0.5, 0.125, 0.75, 0.25, 0.0625
# Each with its value and its gradient.
LOSSES = {
    "quadratic": (
        {"hessian": [[6, 1], [1, 5]]},
        lambda x, y: 3 * x**2 + x * y + 2.5 * y**2,
        lambda x, y: [6 * x + y, x + 5 * y],
    ),
    "even": (
        {"loss": "3*x**2 + x*y + 2.5*y**2 + x**4/4"},
        lambda x, y: 3 * x**2 + x * y + 2.5 * y**2 + x**4 / 4,
        lambda x, y: [6 * x + y + x**3, x + 5 * y],
    ),
    "uneven": (
        {"loss": "3*x**2 + x*y + 2.5*y**2 + x**2*y + x - y"},
        lambda x, y: 3 * x**2 + x * y + 2.5 * y**2 + x**2 * y + x - y,
        lambda x, y: [6 * x + y + 2 * x * y + 1, x + 5 * y + x**2 - 1],
    ),
}
SETTINGS = {
    "rmsprop": {"optimizer": "rmsprop", "eps": EPS, "beta": BETA},
    "adam": {"optimizer": "adam", "eps": EPS, "beta1": MU, "beta2": BETA},
    "heavy-ball": {"optimizer": "heavy-ball", "momentum": MU},
}
SETTINGS["adamw"] = {**SETTINGS["adam"], "decoupled": True, "weight_decay": DECAY}
POINTS = [[0.25, -0.5, 0.125, 0.75, 0.375, 1.5], [-1.25, 0.5, 2.0, 0.25, 1.0, 0.5]]


@cache
def problem(name, loss):
    return verify.problem(**LOSSES[loss][0], **SETTINGS[name], lr=H)


class Oracle:
    def __init__(self, name, loss):
        self.name, self.problem, self.loss = name, problem(name, loss), LOSSES[loss]
        self.scale = 1 if name == "heavy-ball" else H
        self.signs = np.repeat(
            {"rmsprop": [-1, 1], "heavy-ball": [-1, -1]}.get(name, [-1, -1, 1]), 2
        )

    def gradient(self, z):
        return np.array(self.loss[2](self.scale * z[0], self.scale * z[1])) / self.scale

    def step(self, z):
        z, q = np.array(z), self.gradient(z)
        if self.name == "heavy-ball":
            return [*(z[:2] + H * (MU * z[2:] - q)), *(MU * z[2:] - q)]
        W = np.array([mp.sqrt(v) for v in BETA * z[-2:] ** 2 + (1 - BETA) * q**2])
        if self.name == "rmsprop":
            return [*(z[:2] - q / (W + EPS / H)), *W]
        M, kept = MU * z[2:4] + (1 - MU) * q, 1 - H * DECAY * (self.name == "adamw")
        return [*(kept * z[:2] - M / (W + EPS / H)), *M, *W]

    def alternating(self, z):
        """Half the jump, and the rest of the state, if the gradient at z changes sign each step."""
        q = self.gradient(z)
        if self.name == "heavy-ball":
            return H * q / (1 + MU) / 2, [*(q / (1 + MU))]
        M = q if self.name == "rmsprop" else q * (1 - MU) / (1 + MU)
        return M / (abs(q) + EPS / H) / 2, [*-M, *abs(q)][-(len(self.signs) - 2) :]

    def antipodal(self, X):
        return list(X - self.alternating(X)[0])

    def pair(self, z):
        x, y = np.array(z[:2]), np.array(z[2:])
        return [*(self.gradient(x) + self.gradient(y)), *((x - y) / 2 - self.alternating(x)[0])]

    def rest(self, X):
        q = self.gradient(X)
        return list(X + q / (abs(q) + EPS / H) / (H * DECAY))


def precise(point):
    return list(map(mp.mpf, point))


@both
@pytest.mark.parametrize("loss", ["quadratic", "uneven"])
@pytest.mark.parametrize("name", ["rmsprop", "adam", "heavy-ball"])
def test_the_map(run, name, loss):
    oracle = Oracle(name, loss)
    points = [point[: len(oracle.signs)] for point in POINTS]

    def work(balls, z):
        G = Map(oracle.problem, balls)
        vectors = G.step(z), G.mirror(z), G.position(z), G.weights(z), G.value(z), G.gradient(z)
        return *vectors, cells(balls, G.hessian(z)), cells(balls, G.jacobian(z))

    for found, z in zip(run(work, *([z] for z in points)), map(precise, points)):
        weights = [oracle.scale * x for x in z[:2]]
        expected = [*oracle.step(z), *oracle.signs * z, *z[:2], *weights, oracle.loss[1](*weights)]
        expected += [*oracle.gradient(z), *jacobian(oracle.gradient, z[:2])]
        assert_encloses(found, [*expected, *jacobian(oracle.step, z)])


@both
def test_each_lane_has_its_own_settings(run):
    def work(balls, lr, z):
        return Map(verify.problem([[2]], optimizer="gd"), balls, lr=lr).step(z)

    for found, expected in zip(run(work, (0.25, [3]), (2, [1])), [1.5, -3]):
        assert_encloses(found, [expected])


@both
def test_a_range_is_one_wide_ball(run):
    ranged = verify.problem([[2]], optimizer="gd", lr="1:2")
    [[image]] = run(lambda balls, z: Map(ranged, balls).step(z), [[1]])
    assert image.contains(-1) and image.contains(-3) and abs(image + 2) < 1.001


@both
@pytest.mark.parametrize("method", [Map.step, Map.jacobian])
def test_the_map_fails_where_it_may_not_be_smooth(run, method):
    def work(balls, z):
        method(Map(verify.problem(loss="(w - 1)**2 + 0*log(w) + 0/(w - 3)"), balls), z)

    bad = [[1, 0], [arb(1, 0.1), arb(0, 0.1)], [-1, 1], [0, 1], [3, 1], [NAN, 1], [2, NAN]]
    scaled = [[[100 * x for x in z]] for z in bad]  # the weights are lr·X
    assert_only_the_good_pass(run, work, [[200, 1]], scaled)


EQUATIONS = [
    *((Reduced, Oracle.antipodal, name, "even") for name in ("rmsprop", "adam", "heavy-ball")),
    (Reduced, Oracle.antipodal, "rmsprop", "quadratic"),
    *((Pair, Oracle.pair, name, "uneven") for name in ("rmsprop", "adam", "heavy-ball")),
    (Rest, Oracle.rest, "adamw", "uneven"),
]


@both
def test_a_weight_rests_under_its_own_share_of_the_decay(run, monkeypatch):
    oracle, X = Oracle("adamw", "uneven"), POINTS[0][:2]
    monkeypatch.setattr(type(oracle.problem.loss), "shares", (fmpq(1, 4), fmpq(0)))
    grouped = replace(oracle.problem, rule=rule("adam", "decoupled", "grouped"))
    [found] = run(lambda balls, X: (Rest(Map(grouped, balls)).residual(X),), [X])
    assert_encloses(found, oracle.rest(precise(X)) - np.array([0.75, 1]) * X)


@both
@pytest.mark.parametrize(("kind", "residual", "name", "loss"), EQUATIONS)
def test_residuals_and_their_jacobians(run, kind, residual, name, loss):
    oracle = Oracle(name, loss)
    points = [point[: 4 if kind is Pair else 2] for point in POINTS]

    def work(balls, X):
        F = kind(Map(oracle.problem, balls))
        return F.residual(X), cells(balls, F.jacobian(X)), F.gain(F.gradient(X))

    for found, X in zip(run(work, *([X] for X in points)), map(precise, points)):
        values, q = residual(oracle, X), oracle.gradient(X)
        images = oracle.alternating(X)[0] if kind is Pair else np.subtract(X, values)
        slopes = jacobian(lambda z: residual(oracle, z), X)
        assert_encloses(found, [*values, *slopes, *(images / q)])


def zero(residual, oracle, guess):
    point = list(mp.findroot(lambda *z: residual(oracle, z), guess))
    return point, [[arb(str(x), 1e-35) for x in point]]


def assert_same_eigenvalues(found, matrix):
    """The traces of the powers determine them."""
    ours = np.array(found, dtype=float).reshape(matrix.rows, -1)
    for k in range(1, matrix.rows + 1):
        expected = float(np.trace(np.array((matrix**k).tolist())))
        assert np.trace(np.linalg.matrix_power(ours, k)) == pytest.approx(expected, rel=1e-9)


@both
@pytest.mark.parametrize(
    ("kind", "name", "loss", "guess"),
    [
        (Reduced, "rmsprop", "even", [0.4, -0.4]),
        (Reduced, "adam", "even", [-0.3, 0.3]),
        (Rest, "adamw", "uneven", [-0.4, 0.45]),
    ],
)
def test_a_zero_is_an_orbit_with_these_multipliers(run, kind, name, loss, guess):
    oracle = Oracle(name, loss)
    X, case = zero(Oracle.rest if kind is Rest else Oracle.antipodal, oracle, guess)
    q, signs = oracle.gradient(X), 1 if kind is Rest else oracle.signs
    state = [*X, *q, *abs(q)] if kind is Rest else [*X, *oracle.alternating(X)[1]]
    assert mp.norm(signs * np.array(oracle.step(state)) - state) < 1e-50 < min(abs(q))

    def work(balls, X):
        F = kind(Map(oracle.problem, balls))
        return F.state(X), cells(balls, F.monodromy(X))

    [found] = run(work, case)
    assert_encloses(found[: len(state)], state)
    derivative = jacobian(lambda z: signs * np.array(oracle.step(z)), state)
    assert_same_eigenvalues(found[len(state) :], derivative)


@both
@pytest.mark.parametrize("name", ["rmsprop", "adam"])
def test_a_zero_of_the_pair_is_a_two_cycle_with_these_multipliers(run, name):
    oracle = Oracle(name, "uneven")
    pair, case = zero(Oracle.pair, oracle, [0, 0, -0.8, 0.9])
    state = [*pair[:2], *oracle.alternating(pair)[1]]

    def twice(z):
        return oracle.step(oracle.step(z))

    assert mp.norm(np.subtract(twice(state), state)) < 1e-50 and abs(pair[0] - pair[2]) > 0.1
    [found] = run(lambda b, z: cells(b, Pair(Map(oracle.problem, b)).monodromy(z)), case)
    assert_same_eigenvalues(found, jacobian(twice, state))


@both
def test_a_coordinate_at_rest_needs_an_argument(run):
    known = problem("rmsprop", "quadratic")
    rule = Rule("copy", "Copy", known.rule.state, known.rule.update, known.rule.defaults)

    def work(balls, X, problem=Problem(rule, known.loss, known.settings)):  # noqa: B008
        Reduced(Map(problem, balls)).monodromy(X)

    assert_only_the_good_pass(run, work, [[1, -1]], [[[1, -6]], [[-5, 1]], [[NAN, 1]]])
    assert run(lambda balls, X: work(balls, X, known), [[1, -6]]) == [[]]
