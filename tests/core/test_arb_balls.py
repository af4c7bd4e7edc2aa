"""Each trap of python-flint that the checker could meet."""

import threading
from itertools import islice

import numpy as np
import pytest
from flint import arb, arb_mat, arb_series, ctx, fmpq, fmpq_mat

from verify.checker.dynamics import jets
from verify.core import arb_balls as balls
from verify.model.errors import Undecided
from verify.model.exact import endpoints, precision


def test_the_square_of_a_ball_around_zero_is_finite_and_barely_negative():
    result = balls.square(arb(0, 1))
    assert result.contains(0) and result.contains(1) and result > -1e-6


def test_the_square_of_a_wide_ball_stays_positive():
    result = balls.square(arb(1).union(arb(10)))
    assert result.contains(1) and result.contains(100) and result > 0.99


@pytest.mark.parametrize("argument", [arb(0), arb(1, 1), arb(-1), arb.nan()])
def test_a_root_is_nan_wherever_it_is_not_smooth(argument):
    assert not balls.sqrt(argument).is_finite()


def test_nan_stays_nan_in_a_square_and_a_maximum():
    assert not balls.square(arb.nan()).is_finite()
    assert not balls.largest([arb(1), arb.nan(), arb(2)]) < 3


def test_the_maximum_of_overlapping_balls_covers_both():
    assert balls.largest([arb(1, 0.1), arb(0.9, 1)]).contains(arb("1.85"))


def test_constants_are_exact_not_doubles():
    with precision(200):
        assert abs(3 * balls.Arb.functions["number"](1, 3) - 1) < 1e-55


def test_a_truncated_coefficient_is_not_read_as_zero():
    with jets.expansion(3):
        series = arb_series([0, 1], prec=20).exp()
        assert jets.coefficient(series, 2).contains(0.5)
        with pytest.raises(Undecided):
            jets.coefficient(series, 3)


@pytest.mark.parametrize("name", ["sqrt", "log", "reciprocal"])
def test_series_refuse_a_singular_centre(name):
    with pytest.raises(Undecided):
        jets.Taylor.functions[name](arb_series([arb(0.5, 1), 1]))


def test_precision_is_restored_and_not_shared_between_threads():
    before, seen = ctx.prec, []

    def work(bits):
        for _ in range(200):
            with precision(bits):
                seen.append(ctx.prec == bits)

    threads = [threading.Thread(target=work, args=[bits]) for bits in (100, 300)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(seen) and ctx.prec == before


@pytest.mark.parametrize("value", [arb.nan(), arb.pos_inf(), arb(10**9).exp(), arb(-(10**9)).exp()])
def test_values_that_cannot_be_written_down_are_undecided(value):
    with pytest.raises(Undecided):
        endpoints(value)


def test_boxes_are_apart_if_one_coordinate_is():
    here = [arb(0, 1), arb(0, 1)]
    assert balls.apart(here, [arb(0), arb(2)]) and balls.apart(here, [arb(-2), arb(0)])
    assert not balls.apart(here, [arb(1.5, 1), arb.nan()]) and not balls.apart([arb(1)], [arb(1)])


def test_a_ball_holds_the_greatest_radius_on_both_sides():
    made = balls.ball(fmpq(1, 3), arb(-2, 1))
    assert made.contains(fmpq(10, 3)) and made.contains(fmpq(-8, 3)) and made.rad() < 3.001


def test_the_square_of_a_small_ball_around_zero_is_barely_negative_too():
    assert balls.square(arb(0, 0.5)) > -1e-6


def test_a_matrix_is_diagonalized_once_for_every_48_bits():
    with precision(48 * 48):
        rounds = islice(balls.ARB.diagonalized(balls.identity(1)), 100)
        assert len(list(rounds)) == 1 + 48


def whole(rows, columns):
    return fmpq_mat(np.random.default_rng(rows).integers(-99, 99, (rows, columns)).tolist()) / 7


@pytest.mark.parametrize("shape", [(7, 7, 7), (1, 9, 8), (10, 1, 5), (4, 11, 1)])
def test_a_product_in_tiles_is_the_product(monkeypatch, shape):
    monkeypatch.setattr(balls, "TILE", 3)
    left, right = whole(*shape[:2]), whole(*shape[1:])
    with precision(128):
        product = balls.ARB.product(arb_mat(left), arb_mat(right))
    with precision(512):
        assert product.contains(arb_mat(left * right))
    assert all(x.rad() < 1e-30 for x in product.entries())


@pytest.mark.parametrize("spoilt", [0, 1e-9, 1])
def test_a_rough_inverse_holds_the_inverse_whatever_the_hint(monkeypatch, spoilt):
    monkeypatch.setattr(balls, "TILE", 3)
    monkeypatch.setattr(balls, "approximate_inverse", lambda m: np.linalg.inv(m) * (1 + spoilt))
    with precision(128):
        inverse = balls.ARB.rough_inverse(arb_mat(whole(7, 7)))
        with pytest.raises(ZeroDivisionError):
            balls.ARB.rough_inverse(arb_mat(np.diag([1, 1, 1, 2]).tolist()) + arb(0, 1))
    with precision(512):
        assert inverse.contains(arb_mat(whole(7, 7).inv()))
    assert all(x.rad() < 1e-15 for x in inverse.entries())


class Watched(arb_mat):
    """FLINT cannot be interrupted, so it must not get this matrix whole."""

    def inv(self, *_):
        raise AssertionError("inverted whole")

    def __mul__(self, _):
        raise AssertionError("multiplied whole")


def test_flint_gets_no_matrix_larger_than_a_tile(monkeypatch):
    monkeypatch.setattr(balls, "TILE", 3)
    assert [tile.start for tile in balls.tiles(7)] == [0, 3, 6]
    large = Watched(arb_mat(whole(4, 4)))
    with precision(128):
        assert balls.ARB.product(large, balls.ARB.rough_inverse(large)).contains(balls.identity(4))


@pytest.mark.parametrize("error", [2.0**-21, -(2.0**-21)])
def test_the_remainder_of_a_rough_inverse_has_nothing_to_spare(monkeypatch, error):
    """For the hint (1 − θ)·I to the identity, the remainder is θ², and so is its bound."""
    monkeypatch.setattr(balls, "TILE", 1)
    monkeypatch.setattr(balls, "approximate_inverse", lambda m: m * (1 - error))
    with precision(128):
        inverse = balls.ARB.rough_inverse(Watched(balls.identity(2)))
    assert inverse.contains(balls.identity(2)) and inverse[0, 0].rad() < 1.001 * error**2


def test_no_hint_is_sought_for_a_matrix_with_one_lost_entry():
    with pytest.raises(Undecided, match="no finite enclosure"):
        balls.ARB.hint(np.transpose, arb_mat([[1, 0], [0, arb.nan()]]))


def test_a_product_in_tiles_refuses_shapes_that_do_not_fit(monkeypatch):
    monkeypatch.setattr(balls, "TILE", 2)
    with pytest.raises(ValueError):
        balls.ARB.product(arb_mat(4, 4), arb_mat(6, 4))
