"""Hypotheses of the energies that a false witness seldom breaks alone."""

import numpy as np
import pytest
from flint import arb, arb_mat, fmpq

import verify
from verify.checker.adaptive import energy, safe_rate
from verify.checker.adaptive.energy import SIZE, Inequality, Step
from verify.model.errors import OutOfReach, Undecided


def form(*diagonal):
    return arb_mat(np.diag(diagonal).tolist())


def test_a_form_with_no_least_value_gives_no_inequality():
    assert Inequality(form(1, 1), arb(1), cap=1).holds([arb(1)])
    assert not Inequality(form(-1, 1), arb(1), cap=1).holds([arb(1)])


@pytest.mark.parametrize(("constant", "holds"), [(3, False), (5, True)])
def test_a_parabola_is_tested_at_its_vertex(constant, holds):
    """G² − 4G + constant is positive at 0 and at 4, and least at 2."""
    assert Inequality(form(1, 1), arb(constant), slope=4, cap=1).holds([arb(0), arb(4)]) == holds


def test_the_form_of_an_energy_must_be_definite():
    numbers = [fmpq(1)] * SIZE
    numbers[19] = fmpq(2)
    with pytest.raises(OutOfReach, match="wrong sign"):
        energy.verified(Step.of(verify.problem([[2]])), numbers)


def test_a_decoupled_decay_needs_a_quadratic():
    with pytest.raises(OutOfReach, match="only on a quadratic"):
        Step.of(verify.problem(loss="log(1 + exp(w))", optimizer="adamw"))


def test_a_costly_loss_gets_no_ceiling(monkeypatch):
    monkeypatch.setattr(energy, "MAX_COST", -1)
    with pytest.raises(OutOfReach, match="too large"):
        energy.ceiling(verify.problem([[2]]))


@pytest.mark.parametrize(
    ("settings", "numbers", "reason"),
    [
        ({"momentum": "0.5"}, [1] * 5, "no energy"),
        ({"optimizer": "adam"}, [1, 1, 0, 1, 1], "no energy"),
        ({"optimizer": "adamw", "eps": 2, "weight_decay": 1, "minimum": 0}, [1] * 5, "overshoot"),
    ],
)
def test_a_safe_rate_needs_more_than_forms_that_fall(monkeypatch, settings, numbers, reason):
    monkeypatch.setattr(safe_rate, "forms", lambda *_: [])
    with pytest.raises(Undecided, match=reason):
        safe_rate.safe_rate(verify.problem([[2]], **settings), list(map(fmpq, numbers)))
