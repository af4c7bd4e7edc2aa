"""A decoupled decay that differs between parameter groups, beside PyTorch's own AdamW."""

import json
from functools import partial

import numpy as np
import pytest
from flint import fmpq

import verify
from verify.certificates.audit import audit
from verify.engine.following import stages
from verify.engine.kernels.kernel import Ensemble
from verify.engine.starts import age_of_start, start
from verify.engine.system import System

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402
from tests.networks.test_proofs import (  # noqa: E402
    confirm_by_pytorch,
    small,
    two_steps_by_differences,
)


def adamw(parameters, decays=(0.1, 0), **settings):
    """With these decays for the matrices and for the biases."""
    held = list(parameters)
    kinds = ([p for p in held if p.ndim == rank] for rank in (2, 1))
    groups = [{"params": kind, "weight_decay": decay} for kind, decay in zip(kinds, decays)]
    return torch.optim.AdamW(groups, **settings)


RESTING = partial(adamw, lr=0.05, betas=(0.5, 0.9), eps=0.1)
ALTERNATING = partial(adamw, lr=0.3, betas=(0.1, 0.9), eps=0.01)


def floats(values):
    return np.array(list(map(float, values)))


@pytest.fixture(scope="module")
def alternating():
    run = small(ALTERNATING)
    cases.train(1200, **run)
    return run, verify.prove("period-two", verify.problem(**run))


@pytest.mark.parametrize("decays", [(0.1, 0), (0, 0.1), (0.03, 0.1)])
def test_pytorch_rests_where_the_proof_says(decays):
    """The third weight is idle: it stays where it is, unless it has a decay."""
    run = small(partial(RESTING, decays=decays), dead=True)
    [result] = verify.prove("periodic", verify.problem(**run), period=1)
    assert result.values["unstable"] == 0 and "critical_sharpness" not in result.values
    weights, before = floats(result.values["weights"]), cases.weights(run["model"])
    assert weights[2] == pytest.approx(0 if decays[0] else before[2])
    cases.place(run["model"], weights + [1e-3, 1e-3, 0, 1e-3])
    cases.train(400, **run)
    np.testing.assert_allclose(cases.weights(run["model"]), weights, atol=1e-9)


def test_the_orbit_and_the_limit_of_the_run_are_pytorchs(alternating):
    run, [result] = alternating
    assert result.values["unstable"] == 0 and "none of it on 1 " in str(result.problem)
    [limit] = verify.prove("run", result.problem, steps=64)
    np.testing.assert_allclose(floats(limit.values["weights"]), cases.weights(run["model"]), 1e-8)
    confirm_by_pytorch(result, run, 0, tolerance=1e-8)
    assert abs(np.linalg.eigvals(two_steps_by_differences(run))).max() < 1
    assert verify.prove("threshold", result.problem)[0].verdict == "undecided"


@pytest.mark.parametrize("share", ["1e-9", "0.5"])
def test_a_certificate_with_another_share_fails(alternating, share, tmp_path):
    alternating[1].save(path := tmp_path / "orbit.json")
    document = json.loads(path.read_text())
    assert not audit(document).faults
    document["problem"]["network"]["parameters"][1]["share"] = share
    assert audit(document).faults


@pytest.mark.parametrize(
    "change",
    [
        lambda p: p.pop("grouped"),
        lambda p: p.pop("decoupled"),
        lambda p: p["network"]["parameters"][1].pop("share"),
        lambda p: p["network"]["parameters"][0].update(share="2"),
        lambda p: p["network"]["parameters"][1].update(share="-1"),
    ],
)
def test_shares_that_do_not_fit_are_refused(alternating, change, tmp_path):
    alternating[1].save(path := tmp_path / "orbit.json")
    change((document := json.loads(path.read_text()))["problem"])
    with pytest.raises(verify.InputError, match="grouped|malformed"):
        audit(document)


def test_a_saved_problem_keeps_its_groups(alternating, tmp_path):
    (problem := alternating[1].problem).save(path := tmp_path / "problem.json")
    assert verify.load_problem(path) == problem
    assert verify.load_problem(path, weight_decay="0.2") == problem.replace(weight_decay="0.2")
    coupled = verify.load_problem(path, optimizer="gd", weight_decay="0.2").loss
    assert [own.decay for own in coupled.parameters] == [fmpq(1, 5), 0] and not coupled.shares
    assert verify.load_problem(path, weight_decay="0").rule.title == "Adam"


@pytest.mark.parametrize("kind", [torch.optim.AdamW, torch.optim.SGD])
def test_a_live_optimizer_replaces_the_saved_groups(alternating, kind, tmp_path):
    run, [result] = alternating
    result.problem.save(path := tmp_path / "problem.json")
    live = kind(run["model"].parameters(), lr=0.1, weight_decay=0.2)
    loaded = verify.load_problem(path, optimizer=live)
    made = verify.problem(**run | {"optimizer": live})
    assert (loaded.rule, loaded.loss, loaded.settings) == (made.rule, made.loss, made.settings)


def test_pytorchs_optimizer_keeps_no_saved_switch_of_keras(tmp_path):
    path, live = tmp_path / "problem.json", torch.optim.AdamW([torch.zeros(1)])
    for name, given in (("adamw", live), ("rmsprop", torch.optim.RMSprop)):
        verify.problem(loss="x**4", optimizer=name, like="keras").save(path)
        expected = verify.problem(loss="x**4", optimizer=given).rule
        assert verify.load_problem(path, optimizer=given).rule == expected


def test_a_negative_decay_in_one_group_is_refused():
    """PyTorch checks only the default, and steps with a group's as it is."""
    with pytest.raises(verify.InputError, match="weight_decay must be"):
        verify.problem(**small(partial(RESTING, decays=(0, -0.1))))


@pytest.mark.slow
def test_the_engine_follows_pytorch():
    run = cases.build("tanh-iris-gd", on_orbit=False)
    run["optimizer"] = adamw(run["model"].parameters(), (0.5, 0.1), lr=0.01)
    cases.train(3, **run)
    system = System(problem := verify.problem(**run))
    stage = next(stages(system, 0, print))
    compiled = Ensemble(system, start(system)[None], 0, age_of_start(problem)).record(stage.steps)
    cases.train(stage.steps, **run)
    for end in (stage.window[-1], compiled[0, -1]):
        np.testing.assert_allclose(system.weights(end), cases.weights(run["model"]), atol=1e-9)

    ensemble = Ensemble(system, (x := stage.window[-1])[None])
    tangent = ensemble.blocks[0, ensemble.layout.tangents :, 0][: system.size].copy()
    for _ in range(9):
        x, tangent = system.step(x), system.jacobian(x) @ tangent
    assert ensemble.measure(9).item() == pytest.approx(np.log(np.linalg.norm(tangent)), abs=1e-8)


@pytest.mark.slow
def test_certify_and_a_survey_prove_rest_and_alternation():
    problem = verify.problem(**small(ALTERNATING))
    assert [r.claim for r in verify.certify(problem) if r.proved] == ["run", "period-two"]
    found = verify.survey(problem, "lr=0.01:0.3:2", certify=True, workers=1)
    assert found.certified == 2 and verify.check(found).confirmed["period-two"] == 1
