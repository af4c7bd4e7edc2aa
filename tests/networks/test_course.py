"""Hessians worked out ahead of a run hold where they are used, and only there are they used."""

from itertools import islice

import numpy as np
import pytest
from flint import arb

import verify
from verify.checker.runs.course import course
from verify.checker.runs.matrices import InFloats
from verify.checker.runs.steps import Steps
from verify.checker.runs.tracking import Tracker, beginning
from verify.model.errors import Undecided
from verify.model.exact import precision

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def bits():
    with precision(192), np.errstate(all="ignore"):
        yield


def steps_of(activation, weights, **settings):
    """The loss is (activation(w₀)·w₁)²."""
    model = nn.Sequential(nn.Linear(1, 1, bias=False), activation, nn.Linear(1, 1, bias=False))
    nn.utils.vector_to_parameters(torch.tensor(weights), model.parameters())
    data = torch.ones(1, 1), torch.zeros(1, 1)
    problem = verify.problem(model=model, data=data, criterion=nn.MSELoss(), **settings)
    return Steps(problem, InFloats())


def test_each_hessian_holds_throughout_its_room(monkeypatch):
    """Room so wide that the Hessian changes across it by more than floats round."""
    monkeypatch.setattr("verify.checker.runs.course.OWN_SHARE", arb(2) ** -20)
    steps = steps_of(nn.Tanh(), [0.5, 2.0], optimizer="adam", lr="0.01")
    for leg in islice(course(steps, *beginning(steps)), 0, 70, 23):
        for sign in (-1, 1):
            corner = [x + sign * r for x, r in zip(leg.position, leg.room)]
            true, known = steps.map.hessian(corner).entries(), leg.hessian.to_arb().ravel()
            assert all(k.contains(t) and k.rad() < 1e-3 for k, t in zip(known, true, strict=True))
        assert leg.hessian_within(leg.room) is leg.hessian
        assert leg.hessian_within([leg.room[0], 2 * leg.room[1]]) is None
        assert leg.hessian_within([arb.nan(), arb(0)]) is None


def test_a_run_too_wide_for_the_room_is_still_enclosed():
    steps = steps_of(nn.Tanh(), [0.5, 2.0], optimizer="gd", lr="0.1")
    run = Tracker(steps)
    run.loose = [arb(1e-9)] * 2
    x, y = run.centre
    corners = [[x + a, y + b] for a in (-1e-9, 1e-9) for b in (-1e-9, 1e-9)]
    for _ in range(3):
        run.advance()
        corners = [steps.step(z, steps.powers(None)) for z in corners]
        assert all(box.contains(x) for z in corners for box, x in zip(run.box, z))


def test_a_kink_ahead_stops_the_run_only_when_it_gets_there():
    """The first step takes w₀ from 1 to exactly 0."""
    run = Tracker(steps_of(nn.ReLU(), [1.0, 2.0], optimizer="gd", lr="1/8"))
    run.advance()
    assert run.centre[0] == 0
    with pytest.raises(Undecided, match="kink"):
        run.advance()


def test_a_room_that_meets_a_kink_is_done_without(monkeypatch):
    monkeypatch.setattr("verify.checker.runs.course.OWN_SHARE", arb(2))
    steps = steps_of(nn.ReLU(), [1.0, 2.0], optimizer="gd", lr="0.001")
    assert next(course(steps, *beginning(steps))).hessian is None
