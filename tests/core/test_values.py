import copy
import json
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq
from hypothesis import assume, given
from hypothesis import strategies as st

import verify
from verify.core.values import (
    Enclosure,
    about,
    at_least,
    at_most,
    confirms,
    enclose,
    require_finite,
    stated,
)
from verify.model.errors import Undecided
from verify.model.exact import Interval

V = Enclosure("0.25", "0.5")
ENDS = st.lists(st.decimals(-100, 100, places=25), min_size=3, max_size=3).map(sorted)
OPERATIONS = [operator.add, operator.sub, operator.mul, operator.truediv]


def test_a_critical_rate_acts_as_a_number():
    rate = verify.prove("threshold", verify.problem([[3]], optimizer="gd"))[0].values["lr_critical"]
    assert Fraction(4, 3) in 2 * rate and 2 * rate == rate + rate == np.float64(2) * rate
    assert 0.6 < rate < 1 and not rate < 1e-3 and np.float64(1) > rate
    assert f"{rate:.3g}" == "0.667" and f"{rate}" == str(rate)


@given(ENDS, ENDS, st.sampled_from(OPERATIONS))
def test_arithmetic_holds_every_result(first, second, operation):
    assume(not second[0] <= 0 <= second[2])
    (a, x), (b, y) = ((Enclosure(str(e[0]), str(e[2])), Fraction(e[1])) for e in (first, second))
    assert all(operation(x, y) in operation(*pair) for pair in ((a, b), (a, y), (x, b)))
    assert -x in -a


def test_other_arithmetic_is_an_error():
    with pytest.raises(ZeroDivisionError):
        1 / Enclosure("-1", "1")
    for attempt in (lambda: V + (1,), lambda: (1,) + V, lambda: [1] * V, lambda: V**2):  # noqa: RUF005
        with pytest.raises((TypeError, verify.InputError)):
            attempt()


def test_an_inequality_is_about_the_whole_interval():
    assert V <= 0.5 and V >= "1/4" and not V > 0.5 and not V < 0.25
    assert Enclosure("9", "9.5") < Enclosure("10", "11")  # as text it is the other way round
    for relation, other in [(operator.lt, 0.5), (operator.ge, 0.3), (operator.le, V)]:
        with pytest.raises(Undecided, match="too wide"):
            relation(V, other)


def test_formatting_shows_no_digit_that_is_not_known():
    assert f"{Enclosure('0.1291', '0.1409'):.2f}" == "[0.12, 0.15]"
    assert f"{Enclosure('0.1291', '0.1409'):.1f}" == "0.1"


def test_it_is_still_a_pair_of_decimals():
    low, high = V
    assert (low, high) == (V.low, V.high) == ("0.25", "0.5") and float(V) == 0.375
    assert json.dumps(V) == '["0.25", "0.5"]'
    assert 2 * pickle.loads(pickle.dumps(V)) == 2 * copy.deepcopy(V) == Enclosure("0.5", "1")  # noqa: S301


def test_decimals_are_rounded_outward():
    assert enclose(fmpq(2, 3), 3) == Enclosure("0.666", "0.667")
    assert enclose(fmpq(-2, 3), 3) == Enclosure("-0.667", "-0.666")
    assert "1/3" in stated(arb(1) / 3) and "0.3334" not in stated(arb(1) / 3)


@pytest.mark.parametrize(
    ("derived", "claimed", "expected"),
    [
        (arb(1, 0.25), ["0.7", "1.3"], True),
        (arb(1, 0.25), ["0.9", "1.3"], False),
        (arb(1, 0.25), ["0.7", "1.1"], False),
        (arb(1), 1, False),
        ([arb(1), arb(2)], [["1", "1"]], False),
        ([arb(1), arb(2)], [["1", "1"], ["3", "3"]], False),
        (["+", "-"], "+-", False),
        (0, False, False),
        (0, None, False),
        (2, 3, False),
        (2, 2, True),
    ],
)
def test_a_claimed_value_is_confirmed_only_by_containment(derived, claimed, expected):
    assert confirms(derived, claimed) is expected


def test_a_tiny_value_is_stated_so_that_it_reads_back():
    for value in (arb(-6000).exp(), -arb(-6000).exp()):
        assert confirms(value, list(stated(value)))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (arb(2) / 3, "0.6667"),
        (arb(0, 1e-30), "0"),
        (arb("0.4903 +/- 0.001"), "[0.4892, 0.4914]"),
        (arb("50 +/- 51"), "[-1.001, 101.1]"),
    ],
)
def test_a_sentence_gives_no_digit_that_the_ball_does_not_support(value, words):
    assert about(value) == words


@pytest.mark.parametrize("value", [arb.nan(), arb(10**30).exp()])
def test_a_sentence_cannot_hold_a_value_that_cannot_be_written_down(value):
    with pytest.raises(Undecided):
        about(value)


def test_a_divisor_that_touches_zero_is_refused():
    for divisor in Enclosure("0", "1"), Enclosure("-1", "0"), Enclosure("-0.5", "0.5"):
        with pytest.raises(ZeroDivisionError, match="may be zero"):
            V / divisor
    assert V - Enclosure("-1", "1") == ("-0.75", "1.5") and 1 - V == ("0.5", "0.75")
    assert 1 / V == Enclosure("2", "4") == -1 / -V


def test_an_interval_holds_its_ends_and_nothing_beyond():
    assert [x in V for x in ("0.2499", "0.25", "0.5", "0.5001")] == [False, True, True, False]
    assert V >= 0.25 and Enclosure("0.123", "0.451").rounded(2) == ("0.12", "0.46")


def test_bounds_in_sentences_are_on_the_safe_side():
    assert (at_least(fmpq(2, 3)), at_most(fmpq(1, 3))) == ("0.666666", "0.333334")


@pytest.mark.parametrize(
    ("size", "low", "high"),
    [
        (fmpq(1, 2), "0", "1e-1000"),
        (fmpq(-1, 2), "-1e-1000", "0"),
        (fmpq(3, 2), "1.5e-1000", "1.5e-1000"),
        (fmpq(-3, 2), "-1.5e-1000", "-1.5e-1000"),
    ],
)
def test_nothing_smaller_than_the_least_number_is_written(size, low, high):
    assert enclose(size / 10**1000) == (low, high)
    assert enclose(Interval(size / 10**1000, fmpq(1))) == (low, "1")
    assert enclose(Interval(fmpq(-1), size / 10**1000)) == ("-1", high)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0, 0, "0"),
        (-9e-16, 9e-16, "0"),
        (-1.1e-15, 1e-16, "["),
        (-1e-16, 1.1e-15, "["),
        (1e-20, 1e-20, "1e-20"),
        (-1e-20, -1e-20, "-1e-20"),
        (-2.00019, -2, "-2"),
        (2, 2.00021, "["),
        (1.00046, 1.00052, "1"),
        (1.00048, 1.00054, "1.001"),
    ],
)
def test_when_a_sentence_gives_one_number(low, high, words):
    found = about(arb(low).union(arb(high)))
    assert (found[0] if words == "[" else found) == words


def test_a_sentence_at_the_edges_of_its_cases():
    tiny = arb(0, 1e-20)
    assert about(tiny + tiny.rad()) == about(tiny - tiny.rad()) == "0"
    assert about(tiny + 21 * tiny.rad(), 1) == "2e-19"  # its width is a tenth of its lower end
    assert about(tiny + 20 * tiny.rad(), 1).startswith("[")


def test_a_stated_ball_has_a_little_slack_and_an_exact_number_has_none():
    assert [float(end) for end in stated(arb(10, 64))] == pytest.approx([-56, 76])
    exact = [fmpq(2, 3), (Interval(fmpq(1), fmpq(2)), 3, "word", None)]
    two_thirds = "0." + "6" * 19
    assert stated(exact) == [(two_thirds + "6", two_thirds + "7"), [("1", "2"), 3, "word", None]]


def test_exact_ends_confirm_and_a_list_confirms_only_as_a_whole():
    assert confirms([fmpq(1, 2), 3], [["0.5", "1/2"], 3])
    assert not confirms([fmpq(1, 2), 3], [["0.5", "1/2"], 4]) and not confirms(arb(1), [0, 2])


def test_the_values_that_a_result_can_state():
    require_finite([None, 3, "word", (arb(1), fmpq(1 - 10**1000))])
    with pytest.raises(Undecided, match="too large"):
        require_finite(fmpq(10**1000))
    with pytest.raises(TypeError, match="float"):
        require_finite([0.5])
