"""Hypotheses of runs and basins that only a false hint, or a rule without its argument, breaks."""

from dataclasses import replace

import numpy as np
import pytest
from flint import arb, arb_mat

import verify
from verify.checker.eigenvalues import first_enclosure
from verify.checker.runs import limits, norms, traps, work
from verify.checker.runs.matrices import InArb, InFloats
from verify.checker.runs.steps import Steps
from verify.checker.runs.valleys import valley_of
from verify.core.results import decide
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.rules import Argument

BASIN = {"period": 1, "radius": "1e-9", "tolerance": "1e-20", "spread": 1}


def descent(loss, lr="0.25"):
    return Steps(verify.problem(loss=loss, optimizer="gd", lr=lr), InArb())


def without(argument, problem):
    rule = problem.rule.argued(dict.fromkeys(problem.rule.arguments - {argument}, ()))
    return replace(problem, rule=rule)


def test_a_maximum_is_not_called_a_minimum():
    with pytest.raises(Undecided, match="not shown to be a minimum"):
        limits._at_minimum(descent("cos(w)"), [arb(0)])


def test_a_wrong_eigenvector_gives_no_sharpness(monkeypatch):
    misleading = np.linalg.eigh(np.diag([1.0, 2.0]))
    monkeypatch.setattr(np.linalg, "eigh", lambda _: misleading)
    with pytest.raises(Undecided, match="sharpness"):
        limits.greatest_eigenvalue(arb_mat([[100, 0], [0, 1]]), InArb())


def test_a_sharpness_just_past_the_end_of_a_guess_is_not_in_it():
    with precision(128):
        guess = arb(1 - arb(2) ** -128, arb(2) ** -80)
        rounded_end = guess.upper()
    with precision(512):
        between = ((guess.mid() + guess.rad() + rounded_end) / 2).mid()
    assert not guess.contains(between)
    with precision(128), pytest.raises(Undecided, match="sharpness"):
        first_enclosure(arb_mat([[between]]), [guess])


def test_a_wrong_guess_gives_no_gain(monkeypatch):
    monkeypatch.setattr(np.linalg, "eigvalsh", lambda _: [0.0])
    norm = norms.Norm(InArb(), arb_mat([[1]]), [False])
    with pytest.raises(Undecided, match="contract"):
        norms.Link(norm, arb_mat([[2]]), norm)


def test_one_failed_entry_stops_a_test_in_floats():
    with pytest.raises(Undecided, match="the reason"):
        InFloats().require(np.array([True, False]), "the reason")


def test_axes_are_guessed_only_from_finite_numbers(monkeypatch):
    with pytest.raises(Undecided, match="multiplier"):
        norms.contracting_axes([np.array([[np.nan]])])
    monkeypatch.setattr(norms.hints, "approximate_cholesky", lambda shape: shape * np.nan)
    with pytest.raises(Undecided, match="contract"):
        norms.contracting_axes([np.array([[0.5]])] * 2)


def test_an_adaptive_step_needs_its_argument():
    with pytest.raises(Undecided, match="no argument"):
        Steps(without(Argument.COORDINATES_AT_REST, verify.problem([[2]])), InArb())


def test_a_step_has_no_slopes_where_the_gradient_is_unknown():
    with pytest.raises(Undecided):
        descent("w**2").partials([arb(0)], [arb.nan()], [arb(0)] * 2)


def test_a_ball_must_hold_the_step_of_its_own_centre():
    with precision(traps.BITS):
        trap = traps.Trap(descent("w**2"), [arb(0)], 1)
        trap.centres = [[arb(1)]]
        with pytest.raises(Undecided, match="leave the region"):
            trap.orbit(arb("0.1"), None)


def test_a_point_given_twice_is_no_cycle(monkeypatch):
    monkeypatch.setattr(traps, "_shortest", list)
    assert not decide("basin", descent("w**2").problem, BASIN | {"point": [0], "period": 2}).proved


@pytest.mark.parametrize(
    ("optimizer", "period", "words"), [("adamw", 1, "point of rest"), ("gd", 2, "period 2")]
)
def test_only_a_fixed_point_is_called_a_point_of_rest(optimizer, period, words):
    problem = verify.problem([[2]], optimizer=optimizer, minimum=0)
    orbit = {"weights": [arb(1)], "amplitude": arb(1), "loss": arb(1), "assumed": []}
    assert words in Stated(problem, limit="", period=period, **orbit).named


class Stated(limits.Limit):
    statement = ""


def test_a_valley_needs_few_residuals_and_a_rule_that_rests_in_it():
    plain = verify.problem(loss="(x*y-1)**2", optimizer="gd")
    assert valley_of(plain) and not valley_of(without(Argument.THRESHOLD, plain))
    assert not valley_of(verify.problem(loss="(x*y-1)**2", optimizer="adamw"))
    assert not valley_of(verify.problem(loss="(x*y-1)**2 + x**2", optimizer="gd"))


@pytest.mark.parametrize("limit", ["MAX_SIZE", "MAX_STEPS"])
def test_the_state_and_the_steps_are_limited(monkeypatch, limit):
    monkeypatch.setattr(work, limit, 0)
    with pytest.raises(Undecided, match="limit on work"):
        next(work.arithmetics(verify.problem([[2]]), 1, 192))


def test_a_run_is_said_to_be_one_of_all_only_if_all_converge():
    def grounds(loss):
        problem = verify.problem(loss=loss, optimizer="gd", lr="0.5", x0="0.1")
        return decide("run", problem, {"steps": 64}).conclusion.grounds

    assert "every other start" in grounds("w**2") and "Within 64" in grounds("-cos(w)")
