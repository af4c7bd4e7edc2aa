"""Runs that look like rest, chaos or divergence, and are not; exponents of contracting runs."""

import math

import numpy as np
import pytest

import verify
from verify.engine.doubts import REASONS, Doubt
from verify.model.motion import Motion

REGRESSION = "((1400*w+b-245000)**2+(1600*w+b-312000)**2+(2350*w+b-405000)**2)/3"
SOFTPLUS = "log(1+exp(w))+log(1+exp(-w))"
GD = {"optimizer": "gd"}
CASES = [
    (Doubt.DRIFTING, {"loss": REGRESSION, "optimizer": "adam", "lr": "0.01", "x0": "0,0"}),
    (Doubt.DRIFTING, dict(hessian=[[1]], lr="1e-7", x0="1", **GD)),
    (Doubt.DRIFTING, dict(loss="w**2+atan(w)/1e9", lr="1.001", x0="1", **GD)),
    (Doubt.STUCK, dict(hessian=[[1]], lr="1e-20", x0="1", **GD)),
    (Doubt.HELD, {"loss": SOFTPLUS, "optimizer": "adam", "lr": "0.01", "x0": "1e-20"}),
    (
        Doubt.LINGERING,
        {
            "hessian": np.eye(2),
            "lr": "0.20001",
            "eps": "0.1",
            "beta": "0.9",
            "start": "0.4,1e-14,0.4,0",
        },
    ),
    (Doubt.LINGERING, {"hessian": [[1]], "lr": "1", "beta": "0.9999999", "start": "0.1,2"}),
    (
        Doubt.UNSTABLE_ORBIT,
        {"hessian": np.eye(2), "lr": "1", "eps": "0.1", "beta": "0.9", "start": "0.4,0,0.4,0"},
    ),
    (
        Doubt.LINGERING,
        {"hessian": [[1]], "optimizer": "adam", "beta2": "0.99999", "lr": "0.001", "x0": "1"},
    ),
    (Doubt.DRIFTING, dict(hessian=[[1]], lr="1.99999", x0="0.01", **GD)),
    (
        Doubt.SPIRALLING,
        {"hessian": [[1]], "optimizer": "heavy-ball", "lr": "0.1", "momentum": "0.99999"},
    ),
    (Doubt.OVERFLOW, dict(loss="w**2/2+sinh(w)/cosh(w)", lr="0.5", x0="800", **GD)),
]


@pytest.mark.parametrize(("doubt", "settings"), CASES)
def test_every_tool_withholds_the_class(doubt, settings):
    problem, vary = verify.problem(**settings), {"lr": [settings["lr"]]}
    assert REASONS[doubt] in str(verify.lyapunov(problem, count=1))
    assert verify.survey(problem, vary)["motion"] == Motion.UNCLASSIFIED
    assert verify.diagram(problem, vary).motion == Motion.UNCLASSIFIED
    assert verify.attractors(problem, starts=1, discard=50_000) == []


@pytest.mark.parametrize(("doubt", "settings"), [CASES[0], CASES[4], CASES[-1]])
def test_the_search_for_a_circle_gives_the_true_reason(doubt, settings):
    with pytest.raises(verify.Undecided, match=REASONS[doubt]):
        verify.circle(verify.problem(**settings), patience=1000)


def test_certify_tells_a_run_that_has_not_arrived_from_chaos():
    said = verify.certify(verify.problem(**CASES[0][1])).summary
    assert "had not yet settled" in " ".join(said) and "chao" not in " ".join(said)


def test_certify_tells_rounding_from_rest():
    said = " ".join(
        verify.certify(verify.problem(loss=SOFTPLUS, optimizer="adam", lr=0.01)).observed
    )
    assert "held by rounding" in said and "came to rest" not in said


def test_weights_that_have_stopped_are_at_rest_while_the_memory_fades():
    problem = verify.problem([[1]], lr="0.1", eps="1", beta="0.99999", x0="100")
    assert verify.lyapunov(problem).motion == "fixed-point"


def test_an_undamped_oscillation_is_still_a_circle():
    problem = verify.problem([[1]], optimizer="heavy-ball", lr="0.1", momentum=1)
    assert verify.lyapunov(problem).motion == "torus"


@pytest.mark.slow
def test_softplus_converges_from_far_away_and_a_true_blow_up_diverges():
    problem = verify.problem(loss=SOFTPLUS, lr=1, x0="800", **GD)
    assert "from x0 came to rest" in verify.certify(problem).observed[0]
    assert verify.lyapunov(problem).exponents == pytest.approx([math.log(0.5)])
    assert verify.lyapunov(verify.problem(loss="cosh(w)", lr=1, x0="5", **GD)).motion == "diverged"


@pytest.mark.parametrize(
    ("settings", "multipliers"),
    [
        ({"hessian": [[2, 1], [1, 2]]}, [0.9, 0.7, 0.5 / 0.9, 0.5 / 0.9]),
        ({"hessian": [[1, 0], [0, 4]]}, [0.9, 0.5**0.5, 0.6, 0.5 / 0.9]),
        ({"loss": "2*(w-1/3)**2", "x0": "0.33333333"}, [0.5**0.5, 0.6]),
    ],
)
def test_the_exponents_of_a_fading_memory(settings, multipliers):
    problem = verify.problem(**settings, lr="1e-9", beta="0.5")
    cell = verify.survey(problem, {"lr": ["1e-9"]}, exponents=problem.size)["spectrum"].values[0]
    for exponents in (verify.lyapunov(problem).exponents, cell):
        np.testing.assert_allclose(exponents, np.log(multipliers), atol=1e-6)
