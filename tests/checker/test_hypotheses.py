"""Hypotheses that the searches never break by themselves."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb_mat

import verify
from verify.checker import cells
from verify.checker.adaptive.orbit_families import OrbitFamily
from verify.checker.claims import branch
from verify.checker.claims.periodic import Periodic
from verify.checker.edge_coupling import minima
from verify.core.results import decide
from verify.model.motion import Motion
from verify.model.rules import Argument
from verify.surveys.format import final_states
from verify.surveys.grid import grid

DECAY = {"decoupled": True, "weight_decay": "0.1", "eps": "0.1", "beta": "0.9"}


def test_with_a_decay_an_orbit_is_alone_only_among_those_of_its_form():
    [result] = verify.prove("period-two", verify.problem([[2]], minimum=[0], lr="0.2", **DECAY))
    assert result.proved and "No other orbit of this form" in result.statement


def test_a_decay_leaves_a_formula_no_threshold():
    problem = verify.problem(loss="cosh(w - 1)", lr="0.01", **DECAY)
    result = decide("threshold", problem, {"point": [1], "radius": "0.01"})
    assert result.verdict == "undecided" and "decoupled decay" in result.statement


def test_the_orbit_of_a_cell_is_not_checked_beyond_the_greatest_dimension(monkeypatch):
    problem = verify.problem([[2]], lr="0.2", eps="0.1", beta="0.9")
    orbit = problem, Motion.PERIOD_TWO, np.array([0.25, 0.5])
    assert cells._in_arb(*orbit) is None
    monkeypatch.setattr(cells, "MAX_DIMENSION", 0)
    assert "up to dimension" in cells._in_arb(*orbit)


def test_a_chain_that_is_unstable_does_not_continue_the_newborn_orbit(monkeypatch):
    [result] = verify.prove("branch", verify.problem(example="paper-3d", lr="1e-7:3e-7"))
    assert result.proved and result.witness["chain"]
    monkeypatch.setattr(branch, "_check_chain", lambda *_: (1, None))
    assert "does not begin" in decide("branch", result.problem, result.witness).statement


@pytest.mark.parametrize(
    ("period", "lr", "words"), [(1, "0.5", "point of rest"), (2, "2.5", "period 2")]
)
def test_only_a_fixed_point_is_called_a_point_of_rest(period, lr, words):
    problem = verify.problem(loss="sqrt(1 + w**2)", optimizer="gd", lr=lr)
    witness = {"points": [[0]] if period == 1 else [[0.75], [-0.75]], "forms": [[1]] * period}
    assert words in decide("periodic", problem, witness).plain


def test_a_wrong_eigenvector_gives_no_sharpness(monkeypatch):
    misleading = np.linalg.eigh(np.diag([1.0, 2.0]))
    monkeypatch.setattr(np.linalg, "eigh", lambda _: misleading)
    with pytest.raises(verify.Undecided, match="sharpness"):
        minima._greatest_eigenvalue(arb_mat([[100, 0], [0, 1]]))


def test_final_states_with_a_repeated_dimension_are_refused():
    cell = grid(verify.problem([[2]]), ["lr=1:2:2"])
    final = SimpleNamespace(dims=("lr", "lr", "entry"), values=np.zeros((2, 2, 2)), attrs={})
    data = SimpleNamespace(attrs={"format": "any"}, variables={"final": final})
    with pytest.raises(verify.InputError, match="wrong type or shape"):
        final_states(data, cell)


def test_a_threshold_over_a_box_needs_one_side_and_some_friction():
    def threshold(**settings):
        return decide("threshold", verify.problem([[2]], optimizer="heavy-ball", **settings))

    assert "below its threshold" in threshold(lr="0.5", momentum="0:0.5").plain
    assert "narrow the ranges" in threshold(lr="0.5:2", momentum=0).statement
    assert "another fate" in threshold(lr="0.5", momentum="0:1").statement
    assert "times its threshold" in threshold(lr="0.5", momentum=0).plain


def test_a_singular_hessian_needs_some_friction():
    problem = verify.problem([[1, 0], [0, 0]], optimizer="heavy-ball", momentum=1)
    assert "nothing damps" in decide("threshold", problem).statement


@pytest.mark.parametrize("missing", [Argument.ALTERNATION, Argument.THRESHOLD])
def test_a_family_of_orbits_needs_both_arguments(missing):
    problem = verify.problem([[1, 0], [0, 0]])
    rule = problem.rule.argued(dict.fromkeys(problem.rule.arguments - {missing}, ()))
    result = decide("period-two", replace(problem, rule=rule), {"point": [0.5, 0], "radius": 0.1})
    assert "no argument" in result.statement


@pytest.mark.parametrize(("count", "words"), [(None, "could not"), (0, "inside"), (1, "unstable")])
def test_a_family_of_orbits_is_described_by_its_count(count, words):
    assert words in OrbitFamily._stability.fget(SimpleNamespace(unstable=count))


def test_a_threshold_needs_its_argument():
    problem = verify.problem([[2]])
    rule = problem.rule.argued(dict.fromkeys(problem.rule.arguments - {Argument.THRESHOLD}, ()))
    assert "no argument" in decide("threshold", replace(problem, rule=rule)).statement


@pytest.mark.parametrize(("loss", "mirrored"), [("w**2", False), ("w**4", False), (None, True)])
def test_only_a_hessian_is_followed_through_the_mirror(loss, mirrored):
    assert verify.problem(None if loss else [[2]], loss=loss).mirrored == mirrored


@pytest.mark.parametrize(
    ("weights", "attracts", "minor"),
    [(None, False, True), (None, True, False), ([1], False, False)],
)
def test_only_an_unstable_cycle_is_minor(weights, attracts, minor):
    assert Periodic.minor.fget(SimpleNamespace(weights=weights, attracts=attracts)) == minor
