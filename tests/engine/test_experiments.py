"""Diagrams, radii, coexisting attractors and the schedule."""

import numpy as np
import pytest

import verify
from verify.engine.coexistence import attractors
from verify.engine.diagrams import diagram
from verify.engine.kernels.kernel import trajectory
from verify.engine.schedule import schedule
from verify.engine.system import System

SHORT = {"discard": 5000, "measure": 1000, "samples": 8}


@pytest.mark.parametrize("carry", [False, True])
def test_the_diagram_in_one_dimension_follows_its_formula(carry):
    problem = verify.problem([[1]], beta="0.9", eps="1")
    found = diagram(problem, "lr=0.5:9.5:10", carry=carry, **SHORT)
    amplitude = np.maximum(0, 0.5 - 1 / found.values)
    np.testing.assert_allclose(np.abs(found.states[..., 0]).T, [amplitude] * 8, atol=1e-9)
    np.testing.assert_allclose(found.radii()["x"], found.values * amplitude, atol=1e-8)


def test_a_carried_diagram_stays_on_an_attractor_that_restarts_miss():
    problem, vary = verify.problem(example="paper-2d"), "lr=2e-6:3.75e-6:8"
    assert diagram(problem, vary, **SHORT).exponent[-1] > 0.02
    assert diagram(problem, vary, carry=True, **SHORT).exponent[-1] < -0.3


def test_radii_grow_as_h_and_its_square():
    found = diagram(verify.problem(example="paper-3d"), "lr=1e-4:1:5:log", samples=4096)
    for name, power in (("x", 1), ("v", 2), ("X", 0)):
        slope = np.polyfit(np.log(found.values), np.log(found.radii()[name]), 1)[0]
        assert slope == pytest.approx(power, abs=0.05)


def test_chaos_coexists_with_a_period_two_orbit_in_two_dimensions():
    found = attractors(verify.problem(example="paper-2d", lr="3.75e-6"), 64, 10_000, 10_000)
    assert [attractor.motion for attractor in found] == ["period-two", "chaotic"]
    assert sum(attractor.starts for attractor in found) == 64


def test_two_wells_are_two_attractors():
    problem = verify.problem(loss="(w**2 - 1)**2", optimizer="gd", lr="0.1")
    found = attractors(problem, 32, 2000, 100)
    assert sorted(attractor.state[0] for attractor in found) == pytest.approx([-1, 1])


@pytest.mark.slow
def test_the_five_attractors_of_the_paper():
    problem = verify.problem(example="paper-3d", lr="1.0514e-6")
    found = attractors(problem, 768, discard=4 * 10**6)[:5]
    means = [trajectory(System(problem), a.state, 10**6)[:, 3].mean() for a in found]
    assert sorted(means) == pytest.approx([0.30445, 0.30448, 0.30456, 0.30467, 0.30473], abs=1e-5)


@pytest.mark.parametrize("options", [{"factor": 1e300}, {"factor": "2"}, {"tolerance": None}])
def test_a_schedule_that_floats_cannot_follow_is_refused(options):
    with pytest.raises(verify.InputError, match="factor"):
        schedule(verify.problem(example="paper-3d"), 3000, **options)


def test_the_schedule_of_the_paper():
    found = schedule(verify.problem(example="paper-3d", lr="0.1", x0="400,-300,200"))
    assert found.reductions[0] == 5474 and len(found.reductions) == 4
    assert found.lr[[5473, 5474, -1]] == pytest.approx([0.1, 0.01, 1e-5])
    assert np.abs(np.diff(found.weights[5474:5480], axis=0)).max() < 0.03  # x and v carry over
    plateaus = [found.loss[k - 300 : k].mean() for k in found.reductions]
    assert np.diff(np.log10(plateaus)) == pytest.approx([-2] * 3, abs=0.2)
