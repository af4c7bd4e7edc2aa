"""Graphs that are made to exhaust or mislead the checker."""

import operator
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb, fmpq

from verify.checker.claims import chaos
from verify.checker.dynamics.bifurcation import ReturnMap
from verify.core.arb_balls import Arb
from verify.core.batches import FloatBalls
from verify.core.float_balls import Balls
from verify.core.results import decide
from verify.engine.floats import Floats
from verify.files.builder import Builder
from verify.losses.network.graph import Parameter
from verify.losses.network.idle import active
from verify.model.errors import OutOfReach, Undecided
from verify.model.problem import Problem
from verify.model.rules import rule


def network(size, loss):
    builder = Builder([Parameter("w", (size,))])
    return builder.network(loss(*builder.weights).sum())


def repeated(x, op, times):
    for _ in range(times):
        x = x.apply(op)
    return x


def descent(loss):
    return Problem(rule("gd"), loss, {"lr": fmpq(1, 4)})


def test_a_bifurcation_has_a_limit_on_the_cost_of_the_loss():
    costly = descent(network(1, lambda w: w * w * np.ones(10**6))).replace(lr="1:2")
    with pytest.raises(OutOfReach, match="too costly"):
        ReturnMap(costly, 128, mirrored=False)


def test_a_horseshoe_has_a_limit_on_the_cost_of_the_loss():
    costly = descent(network(1, lambda w: w * w * np.ones(10**6)))
    witness = SimpleNamespace(loops=[SimpleNamespace(length=10**6)], segment=None)
    with pytest.raises(OutOfReach, match="too long"):
        chaos._require_shapes(costly, None, witness)


def test_a_batch_of_balls_has_a_limit():
    loss = network(1, lambda w: w * np.ones(10**4))
    with pytest.raises(OutOfReach, match="too large"):
        loss.value(FloatBalls(600), Balls.exact(np.ones((600, 1))))


def test_a_matrix_of_balls_has_a_limit(monkeypatch):
    loss = network(4000, lambda w: w * w)
    monkeypatch.delattr(type(loss), "_by_axes")
    with pytest.raises(OutOfReach, match="too large"):
        loss.hessian(Arb(), [arb(0)] * 4000)
    with pytest.raises(OutOfReach, match="too large"):
        loss.ceiling(Arb())


def test_a_deep_graph_takes_fewer_directions_at_once():
    loss = network(100, lambda w: repeated(w, "tanh", 1000))
    tracemalloc.start()
    loss.hessian(Floats(), np.ones(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**8


@pytest.mark.parametrize("arb_only", [False, True])
@pytest.mark.parametrize("times", [10, 100])
@pytest.mark.parametrize("op", [operator.add, operator.mul])
def test_huge_numbers_end_in_a_verdict(op, times, arb_only):
    loss = network(1, lambda w: op(w * w, repeated(w.builder.term(2), "square", times)))
    result = decide("threshold", descent(loss), {"point": ["0"], "radius": "1e-9"}, arb_only)
    assert not result.proved or result.values["side"] == (
        "below" if op is operator.add else "above"
    )


def test_a_tiny_datum_is_not_read_where_floats_flush_it():
    torch = pytest.importorskip("torch")
    loss = network(2, lambda w: repeated(w * np.array([1, 5e-324]), "square", 1))
    assert len(active(loss)) == 2
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush")
    try:
        with pytest.raises(OutOfReach, match="flushes"):
            active(loss)
        with pytest.raises(OutOfReach, match="flushes"):
            loss.gradient(Arb(), [arb(1)] * 2)
    finally:
        torch.set_flush_denormal(False)


@pytest.mark.parametrize(("op", "cause"), [("reciprocal", "may be zero"), ("log", "be smooth")])
def test_a_graph_is_refused_where_it_is_not_smooth(op, cause):
    with pytest.raises(Undecided, match=cause):
        network(1, lambda w: w.apply(op)).value(Arb(), [arb(0, 1)])


def test_a_negative_multiple_of_a_square_is_no_sum_of_squares():
    assert network(2, lambda w: w * w * 2).squares and not network(2, lambda w: w * w * -2).squares


def test_only_a_number_is_read_as_one():
    loss = network(1, lambda w: w * w * w.apply("relu", number=2))
    assert loss.squares is None


@pytest.mark.parametrize(("datum", "subnormal"), [(5e-324, True), (0, False), (-1e-300, False)])
def test_subnormal_data_are_told_from_others(datum, subnormal):
    assert network(1, lambda w: w * np.array([datum])).has_subnormals == subnormal


def test_a_network_at_its_threshold_is_on_no_side():
    problem = descent(network(1, lambda w: w * w)).replace(lr=1)
    assert "too near" in decide("threshold", problem, {"point": [0], "radius": "1e-9"}).statement
