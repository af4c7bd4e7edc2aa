"""Networks and other problems in files, which are untrusted."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq

import verify
from verify.certificates.audit import audit
from verify.losses.network.packing import pack, unpack
from verify.model.problem import History

SAVED = Path(__file__).parents[1] / "data" / "format-2" / "network.json"


@pytest.fixture
def document():
    return json.loads(SAVED.read_text())


def first(document, op):
    return next(node for node in document["problem"]["network"]["nodes"] if node["op"] == op)


def data(document):
    return document["problem"]["network"]["data"][0]


def nudge_data(document):
    values = unpack(data(document)["values"], np.prod(data(document)["shape"])).copy()
    values[7] = np.nextafter(values[7], 9)
    data(document)["values"] = pack(values)


def test_checking_needs_no_pytorch_and_prints_the_digest():
    block = "import sys; sys.modules.update(torch=None, scipy=None, numba=None)"
    program = f"{block}; import verify; print(verify.check({str(SAVED)!r}).conclusion)"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.startswith("Holds") and verify.load_problem(SAVED).loss.digest in printed


@pytest.mark.parametrize(
    "change",
    [
        nudge_data,
        lambda d: first(d, "relu").update(op="elu", number="1"),
        lambda d: first(d, "relu").update(number="1e-9"),
        lambda d: d["problem"]["network"]["parameters"][1].update(decay="0.01"),
        lambda d: d["problem"].update(lr="1.2"),
        lambda d: d["results"][0]["values"].update(unstable=1),
        lambda d: d["results"][0]["values"]["sharpness"].reverse(),
    ],
)
def test_a_changed_certificate_fails(document, change):
    change(document)
    assert audit(document).faults


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: data(d).update(shape=[10**6, 10**6]), "limit"),
        (lambda d: data(d).update(shape=[-150, -4]), "empty"),
        (lambda d: data(d).update(values=pack(np.zeros(10**6))), "not the 600"),
        (lambda d: data(d).update(values=pack(np.full(600, np.nan))), "not finite"),
        (lambda d: data(d).update(values="é"), "cannot be read"),
        (lambda d: first(d, "relu").update(op="__import__"), "malformed"),
        (lambda d: first(d, "relu").update(inputs=[999]), "malformed"),
        (lambda d: first(d, "relu").update(inputs=[-1]), "malformed"),
        (lambda d: first(d, "relu").update(label="proved!\n"), "malformed"),
        (lambda d: first(d, "permute").update(ints=[0, 0]), "malformed"),
        (lambda d: first(d, "sum").update(ints=[5]), "malformed"),
        (lambda d: d["problem"]["network"]["nodes"].pop(), "one number"),
        (lambda d: d["problem"]["network"]["parameters"][0].update(decay="-1"), "weight_decay"),
        (lambda d: d["problem"].update(x0=pack(np.zeros(3))), "not the 19"),
        (lambda d: d["problem"].update(loss="w**2"), "either"),
    ],
)
def test_a_malformed_network_is_refused(document, change, cause):
    change(document)
    with pytest.raises(verify.InputError, match=cause):
        audit(document)


def test_a_small_file_cannot_ask_for_much_work(document):
    nodes = [{"op": "weights", "ints": [0]}, {"op": "permute", "inputs": [0], "ints": [1, 0]}]
    nodes += [{"op": "matmul", "inputs": [0, 1]}, {"op": "sum", "inputs": [2], "ints": [0, 1]}]
    nodes += [{"op": "reshape", "inputs": [3]}]
    network = {"parameters": [{"name": "w", "shape": [90_000, 1]}], "nodes": nodes, "data": []}
    document["problem"] = {"optimizer": "gd", "lr": "1", "network": network}
    with pytest.raises(verify.InputError, match="limit"):
        audit(document)
    network["parameters"][0]["shape"] = [1, 90_000]
    assert "states of up to" in audit(document).faults[0]


@pytest.mark.parametrize(
    "problem",
    [
        {"hessian": [[2, 1], [1, 2]], "optimizer": "adamw", "minimum": "1,2", "lr": "0.1:0.2"},
        {"loss": "w**4 - w**2", "momentum": "0.5", "centered": True, "x0": "0.3"},
        {"example": "paper-3d", "like": "keras"},
    ],
)
def test_any_problem_is_saved_and_loaded(problem, tmp_path):
    problem, path = verify.problem(**problem), tmp_path / "problem.json"
    problem.save(path)
    assert json.loads(path.read_text())["format"] == 1
    assert verify.load_problem(path) == problem
    assert verify.load_problem(path, eps="0.5") == problem.replace(eps="0.5")


@pytest.mark.parametrize("optimizer", ["gd", "adam"])
@pytest.mark.parametrize("biases", [0, 1])
def test_adamw_takes_over_the_decay_of_a_saved_network(optimizer, biases, tmp_path):
    problem, path = verify.load_problem(SAVED, optimizer=optimizer), tmp_path / "problem.json"
    shares = [fmpq(1 if len(own.shape) > 1 else biases) for own in problem.loss.parameters]
    replace(problem, loss=problem.loss.decayed(fmpq(1, 5), shares, False)).save(path)
    adamw = verify.load_problem(path, optimizer="adamw")
    assert adamw["weight_decay"] == fmpq(1, 5) and not adamw.loss.has_decay
    assert [own.share for own in adamw.loss.parameters] == shares


def test_flags_override_a_saved_network(tmp_path, cli):
    path = tmp_path / "problem.json"
    heavy = verify.load_problem(SAVED, optimizer="sgd", momentum="0.5")
    live = replace(heavy, history=History(1, (fmpq(1, 4),) * 19))
    live.save(path)
    assert isinstance(json.loads(path.read_text())["problem"]["history"]["buffers"], str)
    assert verify.load_problem(path) == live and live["lr"] == fmpq(*(1.2).as_integer_ratio())
    assert verify.load_problem(path, momentum="0.9").history == live.history
    adamw = verify.load_problem(path, optimizer="adamw", weight_decay="0.1")
    assert adamw.history is None and adamw.notes and not adamw.loss.has_decay
    assert verify.load_problem(path, weight_decay="0.5").loss.parameters[0].decay * 2 == 1
    assert cli("prove", "period-two", "--problem", SAVED, "--lr", "1.2001").code == 0
    assert cli("prove", "threshold", "--problem", SAVED, "--hessian", "[[1]]").code == 2
    assert cli("prove", "threshold", "--problem", tmp_path / "missing").code == 2
