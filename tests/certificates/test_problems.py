"""Each limit on a problem holds by itself, in a file and in Python."""

import base64
import zlib
from dataclasses import replace

import numpy as np
import pytest
import sympy
from flint import fmpq

import verify
from verify.certificates.audit import audit
from verify.losses.network.graph import Node, Parameter
from verify.losses.network.loss import Network
from verify.losses.network.packing import unpack

BOWL = {"optimizer": "rmsprop", "lr": "0.1", "beta": "0.9", "eps": "0.1", "hessian": [["2"]]}
DECAY = {"decoupled": True, "weight_decay": "0.1"}
LIVE = {"x0": ["1"], "history": {"steps": 1, "buffers": ["1"]}}
LONG = [[f"1/{10**999 + 50 * i + j}" for j in range(7)] for i in range(5)]


def history(**changes):
    return LIVE | {"history": LIVE["history"] | changes}


def factor(rows):
    return {"hessian": None, "factor": rows}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"eps": False}, "needs a value for eps"),
        ({"beta1": "0.5"}, "has no setting"),
        ({"lr": "2:1"}, "from low to high"),
        ({"lr": "1:2:3"}, "not a range"),
        (DECAY | {"lr": "1:10"}, "below 1"),
        (DECAY | {"with_momentum": True, "momentum": "1"}, "below 1"),
        ({"start": ["1", "1"], "x0": ["1"]}, "not both"),
        ({"start": ["1"]}, "needs 2 numbers"),
        ({"x0": ["1e41"]}, "beyond the limit"),
        ({"start": ["1", "-1"]}, "cannot be negative"),
        (LIVE | {"x0": None}, "history needs"),
        (history(buffers=["1", "1"]), "history needs"),
        (history(steps=-1), "history needs"),
        (history(buffers=["-1"]), "memory is negative"),
        (history(buffers=["1e41"]), "beyond the limit"),
        ({"minimum": ["1", "1"]}, "needs 1 numbers"),
        ({"minimum": ["1e41"]}, "beyond the limit"),
        ({"hessian": [["1e-41"]]}, "below the limit"),
        ({"hessian": [["1e41"]]}, "beyond the limit"),
        ({"hessian": [["1", "0"]]}, "not square"),
        ({"hessian": [[]] * 2001}, "the limit is"),
        (factor([["1"] * 2001]), "the limit is"),
        (factor(LONG), "too long"),
    ],
)
def test_a_problem_in_a_file_is_refused(change, cause):
    with pytest.raises(verify.InputError, match=cause):
        audit({"format": 1, "problem": BOWL | change, "results": []})


def decayed_and_moved():
    problem = verify.problem([[2]], optimizer="adamw", minimum=0)
    return replace(problem, loss=problem.loss.moved([fmpq(1)]))


def turned_with_a_decay():
    return verify.problem(spectrum=[1, 2], weight_decay=1, minimum=[1, 1]).replace(angle_z=9)


x = sympy.Symbol("x")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (decayed_and_moved, "the weights themselves"),
        (turned_with_a_decay, "would move the minimum"),
        (lambda: verify.problem(example="paper"), "paper-2d"),
        (lambda: verify.problem(spectrum=[1] * 2001), "from 1 to"),
        (lambda: verify.problem(spectrum=[1, 0]), "must be positive"),
        (lambda: verify.problem([[2]], lr="1:2", eps="1:2").range, "in one setting"),
        (lambda: verify.quadratic_loss(np.eye(13)), "from 1 to 12 rows"),
        (lambda: verify.problem(loss=x * sympy.Rational(10**1001 + 1, 10**1001)), "too long"),
        (lambda: verify.problem(loss=x * sympy.Float("1e-400")), "too small"),
        (lambda: verify.prove("threshold", [[2]]), "expected a problem"),
    ],
)
def test_a_problem_in_python_is_refused(make, cause):
    with pytest.raises(verify.InputError, match=cause):
        make()


def test_an_expression_is_measured_before_it_is_spelled(monkeypatch):
    monkeypatch.setattr("verify.losses.formula.MAX_LENGTH", 2)
    with pytest.raises(verify.InputError, match="parts"):
        verify.problem(loss=x**2)


W = Node("weights", ints=(0,))


def network(nodes=(W,), name="w", shape=(), data=()):
    return Network(tuple(nodes), (Parameter(name, shape),), tuple(data))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"nodes": [W] * 2001}, "more nodes"),
        ({"nodes": []}, "one number"),
        ({"nodes": [Node("number")]}, "depends on the trained weights"),
        ({"name": "proved!\n"}, "parameter"),
        ({"shape": (0,)}, "parameter"),
        ({"shape": (1,) * 11}, "parameter"),
        ({"data": [np.zeros(0)]}, "data are empty"),
        ({"data": [np.array([1e41])]}, "beyond the limit"),
    ],
)
def test_a_malformed_graph_is_refused(given, cause):
    with pytest.raises(verify.InputError, match=cause):
        network(**given)


@pytest.mark.parametrize("limit", ["MAX_WEIGHTS", "MAX_ENTRIES", "MAX_WORK"])
def test_each_size_of_a_graph_is_limited(monkeypatch, limit):
    assert network() != "a network"
    monkeypatch.setattr(f"verify.losses.network.graph.{limit}", 0)
    with pytest.raises(verify.InputError, match="than the limit"):
        network()


@pytest.mark.parametrize("damaged", [lambda raw: raw[:-1], lambda raw: raw + b"more"])
def test_packed_numbers_must_end_where_their_stream_does(damaged):
    with pytest.raises(verify.InputError, match="packed numbers"):
        unpack(base64.b64encode(damaged(zlib.compress(bytes(8)))).decode(), 1)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"hessian": [[2]]}, "½xᵀAx with A = [[2]]"),
        ({"hessian": [[2]], "minimum": [3]}, "x* = [3]"),
        ({"hessian": [[2]], "weight_decay": 1}, "H + weight_decay·I"),
        ({"hessian": [[1, 1], [1, 1]]}, "[[1, 1], [1, 1]], of rank 1"),
        ({"hessian": [[1, 1], [1, 1 - 1e-16]]}, "FᵀF, of rank 1"),
    ],
)
def test_a_hessian_is_named_as_what_it_is(given, words):
    assert words in repr(verify.problem(**given))


@pytest.mark.parametrize("mark", [{}, {"rounded": True}])
def test_a_hessian_is_said_to_be_rounded_only_if_its_file_says_so(mark):
    document = verify.prove("threshold", verify.problem([[2]])).to_dict()
    document["problem"] |= mark
    assert audit(document).certificate.problem.loss.rounded == bool(mark)


def test_an_audit_is_brief_unless_asked():
    problem = verify.problem([[2]])
    results = [verify.prove(claim, problem)[0] for claim in ("threshold", "trapping")]
    checked = verify.check(verify.Certificate(problem, results))
    assert len(checked.text()) < len(checked.text(full=True))
