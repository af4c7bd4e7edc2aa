"""From a checkpoint in PyTorch to a proof, and from there to a scan of learning rates."""

import json
import re
import shlex
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import verify
from verify.engine import following
from verify.provers import training

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402


def untrained(optimizer, dtype=torch.float64):
    run = cases.build("tanh-iris-gd", on_orbit=False)
    model, (X, y) = run["model"].to(dtype), run["data"]
    optimizer = optimizer(model.parameters(), weight_decay=0.01)
    return run | {"data": (X.to(dtype), y), "optimizer": optimizer}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "problem.json"
    cases.problem("tanh-iris-gd").save(path)
    return path


def test_a_run_that_has_arrived_needs_no_kernel(saved, monkeypatch):
    monkeypatch.delattr(following, "Ensemble")
    certificate = verify.certify(verify.load_problem(saved))
    assert re.match("Observed.* Over 128 steps .* alternated.*full batch", certificate.summary[2])
    assert ["exact arithmetic" in said for said in certificate.summary] == [True, True, False]
    assert certificate["run"].values["period"] == 2
    assert float(certificate["period-two"].values["amplitude"]) == pytest.approx(0.0810745466)


def test_it_is_said_if_the_exact_run_ends_elsewhere(saved, monkeypatch):
    limit_of = training.limit_of
    monkeypatch.setattr(training, "limit_of", lambda result: -limit_of(result))
    assert "from the exact run's limit" in verify.certify(verify.load_problem(saved)).observed[1]


def test_the_first_stage_is_pytorchs_run():
    run = untrained(partial(torch.optim.AdamW, lr=0.01))
    cases.train(3, **run)
    system = following.System(verify.problem(**run))
    stage = next(following.stages(system, 0, print))
    cases.train(stage.steps, **run)
    np.testing.assert_allclose(system.weights(stage.window[-1]), cases.weights(run["model"]), 1e-8)


@pytest.mark.parametrize("lr", [1, 2])
def test_a_float32_run_goes_where_the_proof_says(lr):
    run = untrained(partial(torch.optim.SGD, lr=lr), torch.float32)
    cases.train(500, **run)
    *_, result = verify.certify(verify.problem(**run))
    assert result.proved and result.conclusion.attracts
    assert result.claim == ("threshold" if lr == 1 else "period-two")
    cases.train(3000, **run)
    before = cases.weights(run["model"])
    cases.train(1, **run)
    swing = abs(cases.weights(run["model"]) - before).max() / 2
    assert swing == pytest.approx(float(result.values.get("amplitude", 0)), abs=1e-3)
    if lr == 1:
        np.testing.assert_allclose(before, list(map(float, result.values["minimum"])), atol=0.05)


@pytest.mark.slow
def test_adamw_comes_to_its_point_of_rest():
    run = untrained(partial(torch.optim.AdamW, lr=0.1, eps=1.0))
    *_, result = verify.certify(verify.problem(**run))
    assert result.proved and result.values["period"] == 1 and result.values["unstable"] == 0


@pytest.mark.slow
def test_certify_finds_the_orbit_of_2410_weights_from_a_run_that_has_not_arrived():
    run = cases.build("tanh-all-digits-gd")
    point = cases.weights(run["model"])
    cases.place(run["model"], point + np.random.default_rng(0).uniform(-1e-5, 1e-5, len(point)))
    cases.train(200, **run)
    [result] = certificate = verify.certify(verify.problem(**run))
    assert result.conclusion.attracts and "alternated" in certificate.observed[0]
    points = (list(map(float, result.values[name])) for name in ("w", "w_next"))
    assert min(abs(point - x).max() for x in points) < 1e-9


@pytest.mark.slow
def test_a_restless_run_suggests_a_scan_that_can_be_pasted(cli, tmp_path):
    saved = tmp_path / "my model.json"
    verify.problem(**cases.build("tanh-iris-gd", on_orbit=False)).save(saved)
    printed = cli("certify", "--problem", saved, "--lr", "4", "-o", tmp_path / "c.json").out
    found = json.loads((tmp_path / "c.json").read_text())
    assert "chaotically" in found["summary"][0]
    assert [r["verdict"] for r in found["results"]] == ["proved", "proved"]
    command = shlex.split(re.search("`verify (.*)`", printed)[1].replace(":24", ":4"))
    out = cli(*command, "--measure", 2000, "--workers", 1, "-o", tmp_path / "scan.nc").out
    assert "fixed-point, proved: lr = 0.69" in out and "period-two, proved: lr = 1.79" in out
    program = (
        "import sys, verify; print(verify.check(sys.argv[1])); assert 'torch' not in sys.modules"
    )
    checked = subprocess.check_output([sys.executable, "-c", program, tmp_path / "scan.nc"])  # noqa: S603
    assert b"at lr = 0.69 a minimum attracts" in checked and b"Holds" in checked


def test_a_cell_holds_only_by_its_own_witness(saved):
    found = verify.survey(verify.load_problem(saved), "lr=1.9:2:2", certify=True, workers=1)
    assert found.certified == 2 and verify.check(found)
    found["witness"].values[:] = [found["witness"].values[1], ""]
    assert len(verify.check(found).faults) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "lyapunov --measure 500",
        "plot diagram --vary lr=1:4:4 --measure 500 --carry",
        "plot radii --vary lr=1:4:4 --measure 500",
        "plot attractor",
        "plot attractors --measure 500 --starts 2",
        "plot schedule --steps 1000",
    ],
)
def test_experiments_take_a_model(cli, saved, tmp_path, command):
    output = tmp_path / ("a.png" if "plot" in command else "a.json")
    assert cli(*command.split(), "--problem", saved, "--discard", 500, "-o", output).code == 0
    assert output.stat().st_size
