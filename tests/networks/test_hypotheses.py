"""Hypotheses of a network's proofs that only a false hint or an extreme number breaks."""

import numpy as np
import pytest
from flint import arb

from tests.networks.test_guards import descent, network, repeated
from verify.checker.networks import active, guesses, spectra
from verify.checker.networks.matrices import Exacting, Large, Near
from verify.core.results import decide
from verify.losses.network import shifts
from verify.model.errors import Undecided

BOWL = descent(network(1, lambda w: w * w))


@pytest.mark.parametrize("limit", ["MAX_COST", "MAX_ENTRIES"])
def test_the_work_on_a_hessian_is_limited(monkeypatch, limit):
    monkeypatch.setattr(active, limit, 0)
    with pytest.raises(Undecided, match="beyond the limit"):
        active.Active(BOWL)


def test_some_weight_must_matter():
    with pytest.raises(Undecided, match="no weight"):
        active.Active(descent(network(1, lambda w: w * np.zeros(1))))


def test_an_orbit_needs_a_radius():
    assert "no box" in decide("period-two", BOWL, {"point": [1]}).statement


def test_what_is_not_finite_is_refused():
    with pytest.raises(Undecided, match="weights have no finite"):
        active.Active(BOWL).value(Exacting(), [arb.nan()])
    with pytest.raises(Undecided, match="singular"):
        Exacting().hint(lambda matrix: matrix * np.nan, Exacting().identity(1))
    with pytest.raises(Undecided, match="Hessian has no finite"):
        spectra.greatest_eigenvalue(Near(np.eye(1), arb.nan()), Large())
    with pytest.raises(Undecided, match="Hessian has no finite"), np.errstate(all="ignore"):
        Large().hessian(network(1, lambda w: repeated(w, "square", 12)), [arb(2)], np.arange(1))


def test_a_size_near_overflow_counts_as_infinite():
    assert not Near(np.array([[1e101]])).size.is_finite()


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ([[-1, 1e-20], [0, -1]], [-1, -1]),
        ([[-1, 0], [0, -1]], [-1, 1]),
        ([[-1, 0], [0, 1]], [-1, -1]),
    ],
    ids=["a form that is not symmetric", "too few axes", "too many axes"],
)
def test_a_false_hint_gives_no_count(monkeypatch, form, values):
    form = np.array(form, dtype=float)
    monkeypatch.setattr(guesses, "falling_form", lambda _: form)
    monkeypatch.setattr(np.linalg, "eigh", lambda _: (np.array(values, dtype=float), np.eye(2)))
    step = np.diag(np.where(form.diagonal() < 0, 2, 0.5))
    assert spectra.unstable_count(Near(step), Large()) is None


def test_a_shift_is_followed_only_while_its_digits_are_few(monkeypatch):
    loss = network(2, lambda w: repeated(w - w.apply("logsumexp"), "square", 1))
    assert shifts._cancels.__wrapped__(loss, 0)
    monkeypatch.setattr(shifts, "MAX_BITS", 0)
    assert not shifts._cancels.__wrapped__(loss, 0)
