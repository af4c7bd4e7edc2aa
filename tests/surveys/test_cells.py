"""Float balls prove of a batch of cells what Arb proves of each, and nothing false."""

import json
import platform
import subprocess
import sys

import numpy as np
import pytest

import verify
from tests.oracle import Adaptive
from verify.checker.cells import RADII, check_cells, in_floats
from verify.core.batches import FloatBalls
from verify.engine.batch import batch_of
from verify.model.exact import rational
from verify.model.motion import Motion
from verify.surveys.grid import grid
from verify.surveys.proving import prove_cells

REST, ORBIT = Motion.FIXED_POINT, Motion.PERIOD_TWO
PAPER = {"example": "paper-3d"}
TURNED = {"spectrum": "0.5,0.8,1.18,0.3", "beta": "0.98", "eps": "1e-7", "angle_y": 20}
ADAM = {"optimizer": "adam", "beta1": "0.1", "beta2": "0.9", "eps": "0.1"}
ADAMW = {**ADAM, "decoupled": True, "weight_decay": "0.1"}
WELL = {"loss": "(a - 1)**2 + log(cosh(b - a)) + b**2/4", "x0": "0.9,0.4"}
SOFT = {"loss": "sqrt(1 + w**2) + sin(w)/9", "x0": "0.1"}

# Each has cells of both classes.
SURVEYS = {
    "rmsprop": (PAPER, ["lr=1e-7:5e-7:4", "beta=0.97:0.99:2"]),
    "variants": (PAPER | {"centered": True, "momentum": "0.1"}, ["lr=1e-7:3e-7:4"]),
    "turned": (TURNED, ["lr=1e-7:3e-7:2", "angle-x=5:80:2", "angle-z=-170:100:2"]),
    "coupled": ({"example": "paper-4d", "eps": "1e-7"}, ["lr=5e-8:3e-7:2", "coupling=0.05:0.1:2"]),
    "adamw": (PAPER | ADAMW, ["lr=0.1:0.3:3"]),
    "formula": (WELL | ADAM, ["lr=0.02:0.1:3"]),
    "moved quadratic": ({"loss": "(w - 3)**2", "eps": "0.1", "beta": "0.9"}, ["lr=0.05:0.2:2"]),
    "heavy ball": (SOFT | {"optimizer": "heavy-ball", "momentum": "0.1"}, ["lr=1:2.6:3"]),
}


def proved(cells, kind, states):
    """The verdicts of float balls alone, which must be those of Arb alone."""
    states, count = np.asarray(states, dtype=float), len(cells)
    floats = np.any([in_floats(cells, kind, states, radius) for radius in RADII], axis=0)
    failures = check_cells(cells, np.full(count, kind), states, np.full(count, ""), arb_only=True)
    assert floats.tolist() == [k not in failures for k in range(count)]
    return floats.tolist()


def run(problem, vary):
    problem = verify.problem(**problem)
    found = verify.survey(problem, vary, certify=True, workers=1, discard=8192, measure=1024)
    return found, found["motion"].values.ravel(), found["final"].values.reshape(-1, problem.size)


@pytest.mark.parametrize("name", SURVEYS)
def test_each_cell_is_proved_in_its_own_class_and_in_no_other(name):
    found, motion, states = run(*SURVEYS[name])
    assert set(motion) == {REST, ORBIT}
    assert found["proved"].all() and (found["witness"] == "").all()
    for kind in (REST, ORBIT):
        assert proved(found.grid.cells(), kind, states) == (motion == kind).tolist()


@pytest.mark.parametrize("name", SURVEYS)
def test_a_state_that_is_moved_or_lost_shows_no_orbit_and_spoils_no_other(name):
    found, motion, states = run(*SURVEYS[name])
    [k, *_] = np.flatnonzero(motion == ORBIT)
    changed = states[k] * np.array([[1], [1.001], [0], [np.nan], [np.inf], [1e300]])
    assert proved(found.grid.cells(np.full(6, k)), ORBIT, changed) == [True] + [False] * 5


@pytest.mark.parametrize("name", ["turned", "coupled"])
def test_a_state_serves_only_at_its_own_settings_and_shape(name):
    found, motion, states = run(*SURVEYS[name])
    for k in np.flatnonzero(motion == ORBIT):
        verdicts = proved(found.grid.cells(), ORBIT, np.tile(states[k], (len(states), 1)))
        assert np.flatnonzero(verdicts).tolist() == [k]


@pytest.mark.parametrize("name", ["turned", "coupled"])
def test_balls_hold_the_exact_settings_and_hessians(name):
    problem, vary = SURVEYS[name]
    cells = grid(verify.problem(**problem), vary).cells()
    balls = FloatBalls(len(cells))
    hessians, rates = cells.hessians(balls), cells.settings(balls)["lr"]
    for k, exact in enumerate(cells.problems(range(len(cells)))):
        for ball, value in [(rates[k], [exact["lr"]]), (hessians[k], exact.loss.matrix.entries())]:
            for middle, radius, x in zip(ball.middle.flat, ball.radius.flat, value, strict=True):
                assert abs(rational(middle) - x) <= rational(radius) < rational(1e-14)
        np.testing.assert_allclose(batch_of(cells).hessians[k], exact.loss.floats, atol=1e-15)


@pytest.mark.parametrize("optimizer", [{}, {"optimizer": "adam", "beta1": "0.05"}])
def test_stability_agrees_with_an_independent_oracle(optimizer, digits):
    """The branch loses stability along these rates, and the other orbits are saddles."""
    problem = verify.problem(**PAPER, **optimizer, lr="5e-7")
    rates, points, expected = [], [], []
    for rate in ("4e-7", "5.4e-7", "7e-7"):
        cell = problem.replace(lr=rate)
        for result in list(verify.prove("period-two", cell))[:3]:
            oracle = Adaptive(cell)
            X = oracle.orbit([float(x) for x in result.values["X"]])
            rates.append(rate)
            points.append(list(map(float, X)))
            expected.append(oracle.unstable(X) == 0)
    assert proved(grid(problem, {"lr": rates}).cells(), ORBIT, points) == expected
    assert 0 < sum(expected) < len(expected)


def test_only_a_strict_minimum_with_friction_below_the_threshold_attracts():
    wells = verify.problem(loss="w**4/4 - w**2/2", optimizer="heavy-ball")  # L = 2 at ±1
    cells = grid(wells, {"momentum": ["0.5", "1"], "lr": ["1.49", "1.5", "1.51"]}).cells()
    assert proved(cells, REST, np.ones((6, 2))) == [True] + [False] * 5
    for elsewhere in (0, 1.001, np.nan):
        assert not any(proved(cells, REST, np.full((6, 2), elsewhere)))


def test_a_rule_gets_nothing_that_it_has_not_argued():
    for name in ("rmsprop", "formula"):
        found, motion, states = run(*SURVEYS[name])
        problem = found.grid.problem
        bare = type(problem)(problem.rule.argued({}), problem.loss, problem.settings)
        cells = grid(bare, found.grid.axes).cells()
        assert not any(proved(cells, REST, states))
        assert proved(cells, ORBIT, states) == ((motion == ORBIT) & (name == "rmsprop")).tolist()


def test_a_decoupled_decay_has_its_point_of_rest_proved():
    found, motion, states = run(WELL | ADAMW, {"lr": ["0.01", "0.02", "0.1"]})
    assert motion.tolist() == [REST, REST, ORBIT]
    assert found["proved"].values.tolist() == [True, True, False]
    assert "a point of rest attracts nearby states in 2 of" in str(verify.check(found))
    cells = found.grid.cells()
    assert proved(cells, REST, states) == [True, True, False]

    # Written out, the point of rest serves too; the longer orbit, which attracts, does not.
    results = [verify.prove("periodic", cell) for cell in cells.problems([0, 2])]
    witnesses = [next(r.witness for r in some if r.conclusion.attracts) for some in results]
    texts = np.array(list(map(json.dumps, witnesses)))
    failures = check_cells(cells.take([0, 2]), np.full(2, REST), None, texts)
    assert failures == {1: "its witness is of a longer orbit"}


def test_text_is_kept_only_where_the_state_does_not_serve():
    """Balls cannot tell that h = h*, and the second state is far from its orbit."""
    problem = verify.problem([[2]], eps="1", beta="0.9", start="0,0")
    at = verify.survey(problem, {"lr": ["0.5", "1"]}, certify=True)
    assert at["witness"].values.tolist() == ["", "{}"] and verify.check(at).proved == 2
    cells, motion = grid(problem, {"lr": [2, 2]}).cells(), np.full(2, ORBIT)
    states = np.array([[0.25, 0.5], [0.26, 0.5]])
    found = prove_cells(cells, motion, states)
    assert found["proved"].all() and [text[:8] for text in found["witness"]] == ["", '{"point"']
    assert not check_cells(cells, motion, states, found["witness"])


FLUSHING = """
import ctypes, verify
from verify.checker import cells

in_arb, calls = cells._in_arb, []
cells._in_arb = lambda *arguments: calls.append(1) or in_arb(*arguments)
libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
libm.fegetenv(usual)
for bits in 0, 0x8040:  # the last word is MXCSR, and these flush to zero
    libm.fesetenv((ctypes.c_uint32 * 8)(*usual[:7], usual[7] | bits))
    audit = verify.check("survey.nc")
    print(audit.holds, audit.proved, len(calls))
"""


@pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="sets MXCSR"
)
def test_arb_takes_over_when_floats_flush_to_zero(tmp_path):
    run(*SURVEYS["turned"])[0].save(tmp_path / "survey.nc")
    child = subprocess.run(
        [sys.executable, "-c", FLUSHING], cwd=tmp_path, capture_output=True, text=True
    )
    assert child.stdout.splitlines() == ["True 8 0", "True 8 8"], child.stderr
