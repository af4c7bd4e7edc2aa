import numpy as np
import pytest

import verify
from verify.core.conclusions import FLOAT_BALLS
from verify.core.results import decide
from verify.engine.arrival import Arrival
from verify.provers.claims.basin import _witness

WELL = "(w**2-1)**2/4+w/10"
ADAM = {"optimizer": "adam", "eps": "0.02", "beta2": "0.9", "beta1": "0.5"}
CASES = {
    "gd": {"loss": WELL, "optimizer": "gd", "lr": "0.1", "x0": "2"},
    "cycle": {"loss": WELL, "optimizer": "gd", "lr": "1.1", "x0": "-0.9"},
    "adam at rest": {"loss": WELL, **ADAM, "lr": "0.02", "x0": "2"},
    "adam swinging": {"hessian": [[2]], **ADAM, "lr": "0.04", "beta1": "0.1", "x0": "0.1"},
    "half at rest": {"hessian": [[4, 0], [0, 1]], "beta": "0.9", "eps": "0.01", "x0": "0.1,0.1"},
}


@pytest.fixture(scope="module", params=CASES)
def basin(request):
    problem = verify.problem(**CASES[request.param])
    state = np.zeros((len(problem.rule.state), problem.dimension))
    state[0] = np.array(problem.x0, dtype=float)
    for t in range(1, 2000):
        state = step(problem, state, t, np.zeros)
    end = Arrival(0, 4, 0, state.ravel() / (float(problem["lr"]) if problem.rule.adaptive else 1))
    result = decide("basin", problem, _witness(problem, end))
    assert result.proved, result.statement
    return result


def step(problem, state, t, noise):
    """On (weights, mean, √v), as PyTorch does it. `noise` gives the errors."""
    s, (x, *buffers) = {name: float(value) for name, value in problem.settings.items()}, state
    g = x @ problem.loss.floats if problem.quadratic else (x * x - 1) * x + 0.1
    g = g + noise(g.shape)
    if problem.rule.name == "gd":
        new = [x - s["lr"] * g]
    elif problem.rule.name == "rmsprop":
        root = np.sqrt(s["beta"] * buffers[0] ** 2 + (1 - s["beta"]) * g * g)
        new = [x - s["lr"] * g / (root + s["eps"]), root]
    else:
        m = s["beta1"] * buffers[0] + (1 - s["beta1"]) * g
        root = np.sqrt(s["beta2"] * buffers[1] ** 2 + (1 - s["beta2"]) * g * g)
        divisor = (1 - s["beta1"] ** t) * (root / np.sqrt(1 - s["beta2"] ** t) + s["eps"])
        new = [x - s["lr"] * m / divisor, m, root]
    return np.array(new) + noise(state.shape)


def distances(result, tolerance):
    """From the orbit, of runs that begin at corners of the basin, with errors of either sign."""
    problem, values, random = result.problem, result.values, np.random.default_rng(0)
    scale = float(problem["lr"]) if problem.rule.adaptive else 1
    orbit = scale * np.array(result.conclusion.points, dtype=float)
    orbit = orbit.reshape(len(orbit), -1, 1, problem.dimension)
    state = orbit[0] + float(values["radius"]) * random.choice([-1, 1], (*orbit.shape[1:2], 64, 1))

    def noise(shape):
        signs = random.choice([-1, 1], shape)
        signs[..., :16, :] = 1
        return tolerance * signs

    for k in range(1500):
        state = step(problem, state, values.get("step", 1) + k, noise)
        yield np.abs(state - orbit[(k + 1) % len(orbit)]).max()


def test_exact_runs_converge_and_noisy_ones_stay(basin):
    assert [*distances(basin, 0)][-1] < 1e-13
    assert max(distances(basin, float(basin.values["tolerance"]))) < float(basin.values["spread"])


def test_adams_basin_says_when_a_run_must_be_in_it(basin):
    step = basin.values.get("step")
    assert not step or f"if the run is that near after {step - 1:,} steps" in basin.statement


def test_larger_claims_are_rejected(basin):
    def holds(**changes):
        return decide("basin", basin.problem, {**basin.witness, **changes}).proved

    values = {name: float(basin.values[name]) for name in ("radius", "tolerance", "spread")}
    assert holds()
    assert not holds(radius=100 * values["radius"], spread=1e9)
    assert not holds(tolerance=100 * values["tolerance"])
    assert not holds(spread=values["spread"] / 2)
    assert not holds(radius=-1) and not holds(point=[])
    assert holds(age=0) == (not basin.problem.rule.corrected)


def test_each_attractor_has_one_result():
    found = verify.prove("basin", verify.problem(**CASES["gd"]))
    assert sorted(round(float(r.values["minimum"][0]), 4) for r in found) == [-1.0467, 0.9456]


def test_an_unstable_point_has_no_basin():
    witness = {"point": ["0.1"], "period": 1, "radius": "1e-9", "tolerance": "1e-20", "spread": 1}
    result = decide("basin", verify.problem(**CASES["gd"]), witness)
    assert "outside the unit circle" in result.statement


def test_a_multiple_of_the_period_is_reduced():
    witness = {"point": ["1"], "period": 4, "radius": "1e-9", "tolerance": "1e-20", "spread": 1}
    assert decide("basin", verify.problem(**CASES["gd"]), witness).values["period"] == 1


def at_the_origin(problem):
    claimed = {"period": 1, "radius": "1e-9", "tolerance": "1e-15", "spread": 1}
    return {"point": [0] * problem.size, **claimed}


@pytest.mark.parametrize(("centered", "memory"), [(False, "√v"), (True, "√(v − a²)")])
def test_the_memory_is_named_as_it_is_measured(centered, memory):
    """Some states with a small √v have a negative variance, and do not converge."""
    problem = verify.problem(loss="w**2", eps="1", centered=centered)
    assert f"memory as {memory}" in decide("basin", problem, at_the_origin(problem)).statement


@pytest.mark.parametrize("arb_only", [False, True])
def test_a_basin_says_whether_it_trusts_floats(arb_only):
    problem = verify.problem(np.eye(33), optimizer="gd", lr="0.5")
    result = decide("basin", problem, at_the_origin(problem), arb_only)
    assert result.proved and (FLOAT_BALLS in result.conclusion.theorems) != arb_only


@pytest.mark.parametrize("name", ["radius", "tolerance"])
def test_a_basin_has_some_size(name):
    problem = verify.problem([[2]], optimizer="gd", lr="0.1")
    assert "positive" in decide("basin", problem, at_the_origin(problem) | {name: 0}).statement


def test_a_radius_within_the_doubt_about_the_orbit_is_rejected():
    problem = verify.problem([[2]], optimizer="gd", lr="0.1")
    witness = at_the_origin(problem) | {"radius": "1e-40", "tolerance": "1e-50"}
    assert "not located well enough" in decide("basin", problem, witness).statement
