import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import FrozenInstanceError, replace
from types import SimpleNamespace

import pytest
from flint import arb, ctx, fmpq

import verify
from verify.checker.claims import trapping
from verify.core.batches import FloatBalls
from verify.core.conclusions import FLOAT_BALLS, STEIN, Conclusion, Refuted
from verify.core.results import (
    ARB_ONLY,
    Result,
    decide,
    distinct,
    range_mismatch,
    subject,
    undecided,
)
from verify.core.witness import Exact, Model, first_fault
from verify.model.errors import OutOfReach, Undecided
from verify.model.rules import Rule, h, m, q, w


def concluding(value):
    honest = trapping.check(verify.problem([[2]]))
    return lambda *_: replace(honest, C=value)


@pytest.mark.parametrize(
    "value", [arb.nan(), arb(6000).exp(), [[arb(1), arb.pos_inf()]], fmpq(-(10**2100))]
)
def test_a_value_that_is_not_finite_is_never_proved(monkeypatch, value):
    monkeypatch.setattr(trapping, "check", concluding(value))
    assert decide("trapping", verify.problem([[2]])).verdict == "undecided"


def test_a_float_is_never_proved(monkeypatch):
    monkeypatch.setattr(trapping, "check", concluding([0.5]))
    with pytest.raises(TypeError):
        decide("trapping", verify.problem([[2]]))


@pytest.mark.parametrize("name", ["..balls", "period_two", ""])
def test_only_a_known_claim_is_imported(name):
    with pytest.raises(verify.InputError, match="unknown claim"):
        decide(name, verify.problem([[2]]))


def test_a_range_is_required_exactly_where_the_claim_is_about_one():
    assert "not a range" in decide("trapping", verify.problem([[2]], lr="1:2")).statement
    assert "needs a range" in decide("branch", verify.problem([[2]])).statement


@pytest.mark.parametrize("claim", ["threshold", "period-two"])
def test_a_new_rule_does_not_inherit_an_argument(claim):
    """This one loses stability through a complex pair, and the formula would give h* = −4."""
    late = Rule("late", "Late", (w, m), (w - h * (q / 4 + 3 * m / 4), q), {"lr": "1"})
    problem = replace(verify.problem([[1]], optimizer="gd"), rule=late)
    assert "no argument" in decide(claim, problem).statement


def raising(error, seen):
    def check(*_):
        seen.append(ctx.prec)
        raise error

    return check


@pytest.mark.parametrize(
    ("error", "verdict", "words", "precisions"),
    [
        (Undecided("too wide"), "undecided", "too wide", [128, 256, 512, 1024, 2048]),
        (ZeroDivisionError(), "undecided", "invertible", [128, 256, 512, 1024, 2048]),
        (OutOfReach("never"), "undecided", "never", [128]),
        (Refuted("It is false.", STEIN), "refuted", "It is false. This holds for the", [128]),
    ],
)
def test_the_precision_rises_only_while_that_may_help(
    monkeypatch, error, verdict, words, precisions
):
    monkeypatch.setattr(trapping, "check", raising(error, seen := []))
    monkeypatch.delattr(trapping, "PRECISIONS")
    result = decide("trapping", verify.problem([[2]]))
    assert (result.verdict, seen, result.values) == (verdict, precisions, {})
    assert words in result.statement and not result.proved
    assert result.theorems == ["Stein's test (docs/trust.md)"] * (verdict == "refuted")


def test_a_malformed_witness_is_undecided():
    result = decide("trapping", verify.problem([[2]]), {"extra": 1})
    assert result.verdict == "undecided" and "malformed: 'extra': Extra inputs" in result.statement


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"count": "1"}, "'count': Input should be a valid integer"),
        ({"size": float("inf")}, "'size': Input should be a finite number"),
        (
            {"point": ["1", "x"], "count": None},
            "'point.1': Value error, 'x' is not a finite number",
        ),
        ([], "Input should be a valid dictionary or instance of Witness"),
    ],
)
def test_a_witness_is_read_strictly_and_cannot_change(given, fault):
    class Witness(Model):
        point: list[Exact] = []
        count: int = 0
        size: float = 0.0

    with pytest.raises(ValueError) as caught:
        Witness.model_validate(given)
    assert first_fault(caught.value) == fault
    with pytest.raises(ValueError, match="frozen"):
        Witness().count = 1


def test_a_theorem_about_quadratics_is_given_one_and_says_where_x_is_measured_from():
    moved, plain = (
        decide("trapping", verify.problem(loss=text)) for text in ("(w-1)**2 + x**2", "w**2 + x**2")
    )
    assert moved.proved and moved.values == plain.values
    assert "from the minimum" in moved.statement and "from the minimum" not in plain.statement
    assert moved.problem.loss.stored() == {"loss": "(w-1)**2 + x**2"}


def orbits():
    return verify.prove("period-two", verify.problem([[2]], lr="1/8", eps="1/32"))


def test_a_result_shows_its_values_and_the_safe_end_of_a_bound():
    result = decide("trapping", verify.problem([[2]]))
    value = result.values["C"]
    for bounds, line in [
        ({}, f"= {value}"),
        ({"C": "≤"}, f"≤ {value.high}"),
        ({"C": "≥"}, f"≥ {value.low}"),
    ]:
        object.__setattr__(result.conclusion, "bounds", bounds)
        assert f"  C {line}" in repr(result).splitlines()


@pytest.mark.parametrize("verdict", ["proved", "refuted"])
def test_only_the_checker_makes_a_verdict(verdict):
    [proved] = orbits()
    for forge in (
        lambda: Result(proved.problem, "trapping", verdict, proved.conclusion, "It is so."),
        lambda: replace(undecided("trapping", proved.problem, "no reason"), verdict=verdict),
        lambda: replace(proved, statement="Anything."),
    ):
        with pytest.raises(TypeError, match="only the checker"):
            forge()
    with pytest.raises(FrozenInstanceError):
        proved.verdict = verdict


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))  # noqa: S301


@pytest.mark.parametrize("copied", [pickled, copy.deepcopy, copy.copy])
def test_a_copy_says_the_same(copied):
    [proved] = orbits()
    results = [proved, undecided("trapping", proved.problem, "no reason")]
    certificate = verify.Certificate(proved.problem, results)
    assert copied(certificate).to_json() == certificate.to_json()
    assert [repr(copied(result)) for result in results] == list(map(repr, results))


def test_a_copy_is_checked_again():
    [result] = orbits()
    object.__setattr__(result, "problem", result.problem.replace(lr="1/1000"))
    assert result.proved and not pickled(result).proved


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_results_return_from_a_pool_of_processes():
    problem, expected = verify.problem([[2]]), orbits().to_json()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(decide, "trapping", problem).result().proved
        assert (
            pool.submit(verify.prove, "period-two", orbits().problem).result().to_json() == expected
        )


@pytest.mark.parametrize(
    ("claim", "first", "second", "expected"),
    [
        ("a", [[1, 2]], [[1, 3]], True),
        ("a", [[1, 2], [5, 5]], [[1, 3], [0, 2]], True),
        ("a", [[1, 2], [5, 5]], [[1, 3], [1, 2]], False),
        ("a", [[1, 2]], [[1, arb(3, 1.5)]], False),
        ("a", [[1, 2]], [[1, arb.nan()]], False),
        ("a", [[1, 2]], [[7]], False),
        ("b", [[1, 2]], [[1, 2]], True),
        ("a", [], [[1, 2]], True),
        ("a", [[1, 2]], [], True),
    ],
)
def test_objects_are_distinct_only_if_a_point_of_one_is_no_point_of_the_other(
    claim, first, second, expected
):
    def locating(claim, points):
        points = [list(map(arb, point)) for point in points]
        return SimpleNamespace(claim=claim, conclusion=SimpleNamespace(points=points))

    assert distinct(locating("a", first), locating(claim, second)) is expected


def test_a_claim_is_given_the_problem_itself_unless_it_is_about_quadratics():
    problem = verify.problem(loss="w**4", optimizer="gd")
    assert subject("periodic", problem) is problem


def test_a_range_that_fits_is_no_mismatch_and_one_that_does_not_is_named():
    ranged, boxed = (verify.problem([[2]], lr="1:2", eps=eps) for eps in (1, "1:2"))
    assert range_mismatch("branch", ranged) is None
    assert "LOW:HIGH" in range_mismatch("branch", verify.problem([[2]]))
    assert "exactly one setting, not in lr and eps" in range_mismatch("fold", boxed)


def test_only_a_claim_over_a_box_says_that_it_holds_throughout(monkeypatch):
    ranged, ending = verify.problem([[2]], lr="1:2"), ", for every lr in [1, 2]."
    monkeypatch.setattr(trapping, "check", concluding(arb(1)))
    monkeypatch.setattr(trapping, "OVER_A_BOX", True, raising=False)
    assert decide("trapping", ranged).statement.endswith(ending)
    monkeypatch.delattr(trapping, "OVER_A_BOX")
    assert "one value of lr," in decide("trapping", ranged).statement
    monkeypatch.setattr(trapping, "OVER_A_RANGE", True, raising=False)
    result = decide("trapping", ranged)
    assert result.proved and not result.statement.endswith(ending)


def test_weights_are_not_said_to_be_measured_from_the_minimum(monkeypatch):
    monkeypatch.setattr(Conclusion, "in_weights", True)
    result = decide("trapping", verify.problem([[2]], minimum=[1]))
    assert result.proved and "from the minimum" not in result.statement


def test_any_check_says_if_it_used_floats_and_cannot_if_it_must_not(monkeypatch):
    problem, check = verify.problem([[2]]), trapping.check
    FloatBalls(1)  # outside a check, this marks none
    assert not decide("trapping", problem).trusts_floats
    monkeypatch.setattr(trapping, "check", lambda *given: FloatBalls(1) and check(*given))
    result = decide("trapping", problem)
    assert result.trusts_floats and "IEEE" in result.theorems[-1]
    assert not decide("trapping", problem, arb_only=True).proved and not ARB_ONLY.get()


def test_a_check_trusts_floats_if_its_loss_does(monkeypatch):
    monkeypatch.setattr("verify.losses.quadratic.MAX_IN_ARB", 0)
    monkeypatch.setattr(trapping.Trapped, "theorems", (FLOAT_BALLS,))
    problem = verify.problem([[2, 1], [1, 7]])
    assert (result := decide("trapping", problem)).trusts_floats and len(result.theorems) == 1
    assert not decide("trapping", problem, arb_only=True).proved
