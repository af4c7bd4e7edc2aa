"""Steps with their bias correction, against PyTorch's own Adam."""

from itertools import islice

import numpy as np
import pytest
from flint import arb

import verify
from tests.core.lanes import assert_encloses, both, cells
from verify.core.aged import Aged, decays, later_steps, with_correction
from verify.core.maps import Map
from verify.engine.system import System

HESSIAN, LR, EPS, BETAS = [[6.0, 1.0], [1.0, 5.0]], 0.5, 0.125, (0.25, 0.75)
ADAM = verify.problem(HESSIAN, optimizer="adam", lr=LR, eps=EPS, beta1=BETAS[0], beta2=BETAS[1])


def test_later_steps_are_those_of_pytorch():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, -2.0], dtype=torch.float64)
    optimizer = torch.optim.Adam([x], lr=LR, betas=BETAS, eps=EPS)
    state = np.r_[x.numpy() / LR, np.zeros(4)]
    for step in islice(later_steps(System(ADAM), [1, 1]), 5):
        x.grad = torch.tensor(HESSIAN, dtype=x.dtype) @ x
        optimizer.step()
        state = step.step(state)
        assert LR * state[:2] == pytest.approx(x.numpy(), rel=1e-12)


@both
def test_the_jacobian_is_that_of_the_step(run):
    state, powers = np.array([0.25, -0.5, 0.125, 0.75, 0.375, 1.5]), [b**3 for b in BETAS]

    def work(balls, z):
        return cells(balls, Aged(Map(ADAM, balls), list(map(balls.number, powers))).jacobian(z))

    step = Aged(System(ADAM), powers).step
    columns = [(step(state + e) - step(state - e)) / 2e-6 for e in 1e-6 * np.eye(6)]
    [found] = run(work, [state.tolist()])
    assert list(map(float, found)) == pytest.approx(np.transpose(columns).ravel(), abs=1e-8)


def test_only_a_rule_with_a_correction_ages():
    G = Map(verify.problem(HESSIAN))
    assert decays(G) == [] and with_correction(G.rule).update == G.rule.update
    assert list(islice(later_steps(G, []), 3)) == [G] * 3
    assert_encloses(decays(Map(ADAM)), BETAS)
    assert next(later_steps(Map(ADAM), [arb(2), arb(4)])).powers == [0.5, 3]
