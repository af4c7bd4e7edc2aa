"""Parameters that can be shifted freely, as the last biases of a classifier with no decay."""

from functools import partial

import numpy as np
import pytest
from flint import fmpq

import verify
from verify.certificates.certificate import Certificate
from verify.core.results import decide, distinct
from verify.files.builder import Builder
from verify.losses.network.graph import Parameter
from verify.losses.network.shifts import free_parameters
from verify.model.problem import Problem
from verify.model.rules import rule

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402
from tests.networks.test_groups import ALTERNATING, RESTING, adamw, floats  # noqa: E402
from tests.networks.test_proofs import confirm_by_pytorch, two_steps_by_differences  # noqa: E402

nn = torch.nn


def sgd(parameters, **settings):
    weight, bias = parameters
    return torch.optim.SGD([{"params": weight, "weight_decay": 0.1}, {"params": bias}], **settings)


def softmax(optimizer):
    X, y = cases.data("iris")
    torch.manual_seed(0)
    model, data = nn.Linear(1, 3).double(), (X[::5, :1], y[::5])
    run = {"model": model, "data": data, "criterion": nn.CrossEntropyLoss()}
    return run | {"optimizer": optimizer(model.parameters())}


@pytest.mark.parametrize(
    ("loss", "free"),
    [
        (lambda b, w: (b + w - (b + w).apply("logsumexp")) * w, True),
        (lambda b, w: (b - b.mean()).apply("tanh") * w, True),
        (lambda b, w: (b * 3 - b.sum()) * w, True),
        (lambda b, w: (b * 2 - b.sum()) * w, False),
        (lambda b, w: b.apply("logsumexp") * w, False),
        (lambda b, w: b.apply("logsumexp") + w, False),
        (lambda b, w: b * w - (b * w).apply("logsumexp"), False),
        (lambda b, w: b.apply("tanh") - b.mean() + w, False),
        (lambda b, w: b * np.array([1.0, 2.0, 0.0]) - b + w, False),
    ],
)
def test_only_a_shift_that_cancels_is_free(loss, free):
    builder = Builder([Parameter("b", (3,)), Parameter("w", (3,), fmpq(1))])
    network = builder.network(loss(*builder.weights).sum())
    found = free_parameters(Problem(rule("gd"), network, {"lr": fmpq(1)}))
    assert found == [("b", range(3))] * free


def test_a_saddle_is_no_minimum_up_to_a_shift_and_a_rule_needs_the_argument():
    builder = Builder([Parameter("b", (2,))])
    [b] = builder.weights
    for sign in (1, -1):
        network = builder.network((b - b.mean()).apply("square").sum() * sign)
        problem = Problem(rule("gd"), network, {"lr": fmpq(1, 2)})
        result = decide("threshold", problem, {"point": ["3", "3"], "radius": "1e-9"})
        assert result.proved if sign > 0 else "not shown to be a minimum" in result.statement
    assert not free_parameters(Problem(rule("gd").argued({}), network, problem.settings))


def test_a_parameter_with_any_decay_is_not_free():
    problem = verify.problem(**softmax(partial(RESTING, decays=(0.1, 1e-9))))
    coupled = problem.loss.decayed(fmpq(1), [fmpq(1), fmpq(1, 10**9)], decoupled=False)
    assert not free_parameters(problem)
    assert not free_parameters(Problem(rule("gd"), coupled, {"lr": fmpq(1)}))


@pytest.mark.parametrize("optimizer", [ALTERNATING, partial(sgd, lr=7, momentum=0.1)])
def test_pytorch_alternates_on_the_proved_orbit(optimizer):
    run = softmax(optimizer)
    cases.train(1000, **run)
    [result] = verify.prove("period-two", verify.problem(**run))
    assert result.values["unstable"] == 0 and result.values["free"] == 1
    assert "one number added to all of bias" in result.plain
    if optimizer is ALTERNATING:
        confirm_by_pytorch(result, run, 0, tolerance=1e-7)
    before = cases.weights(run["model"])
    cases.train(1, **run)
    swing = abs(cases.weights(run["model"]) - before).max() / 2
    assert swing == pytest.approx(float(result.values["amplitude"]), abs=1e-7)
    first, second, *_ = sorted(abs(np.linalg.eigvals(two_steps_by_differences(run))))[::-1]
    assert first == pytest.approx(1, abs=1e-4) and second < 0.999
    assert "one number to all of bias" in verify.prove("run", result.problem, steps=9)[0].statement


def test_pytorch_rests_at_a_shift_of_the_proved_point():
    run = softmax(partial(RESTING, decays=(1, 0)))
    [result] = verify.prove("periodic", verify.problem(**run), period=1)
    assert result.values["unstable"] == 0
    cases.train(600, **run)
    gap = cases.weights(run["model"]) - floats(result.values["weights"])
    np.testing.assert_allclose(gap - [0, 0, 0, *[gap[3]] * 3], 0, atol=1e-8)


def test_the_threshold_is_pytorchs_and_a_shift_is_no_other_minimum():
    [found] = verify.prove("threshold", verify.problem(**softmax(partial(sgd, lr=1))))
    minimum, point = floats(found.values["minimum"]), found.witness["point"]
    for ratio in (0.9, 1.1):
        run = softmax(partial(sgd, lr=ratio * float(found.values["lr_critical"])))
        rest = decide("periodic", verify.problem(**run), {"rest": found.witness})
        cases.place(run["model"], minimum + 1e-3 * np.eye(6)[0])
        cases.train(200, **run)
        converges = abs(cases.weights(run["model"]) - minimum).max() < 1e-8
        assert converges == (ratio < 1) == (rest.values["unstable"] == 0)

    def moved(*shifts):
        new = [str(verify.model.exact.rational(x) + shift) for x, shift in zip(point[3:], shifts)]
        return decide("threshold", found.problem, found.witness | {"point": point[:3] + new})

    assert moved(5, 5, 5).proved and not distinct(found, moved(5, 5, 5))
    assert not moved(fmpq(1, 10**12), 0, 0).proved
    assert verify.check(Certificate(found.problem, [found]), arb_only=True).holds


@pytest.mark.slow
def test_the_usual_adamw_on_a_classifier_with_layer_norm():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 3), nn.LayerNorm(3), nn.Tanh(), nn.Linear(3, 3)).double()
    X, y = cases.data("iris")
    model[1].weight.requires_grad_(False)  # with no decay it would grow without end
    optimizer = adamw(model.parameters(), lr=0.01, betas=(0.5, 0.9), eps=0.1)
    run = {"model": model, "data": (X, y), "criterion": nn.CrossEntropyLoss()}
    cycle, rest = certificate = verify.certify(verify.problem(**run, optimizer=optimizer))
    assert cycle.proved and "all of 0.bias or of 3.bias" in rest.plain
    assert "drifting" not in certificate.observed[0]  # it does, but only along the shifts
    trained = [p for p in model.parameters() if p.requires_grad]
    nn.utils.vector_to_parameters(torch.tensor(floats(rest.values["weights"])), trained)
    slopes = torch.autograd.grad(run["criterion"](model(X), y), trained)
    for p, g in zip(trained, slopes):
        assert (g / (abs(g) + 0.1) + 0.1 * (p.ndim == 2) * p).abs().max() < 1e-11


@pytest.mark.slow
def test_certify_and_a_survey_go_modulo_the_shift():
    problem = verify.problem(**softmax(ALTERNATING))
    [result] = certificate = verify.certify(problem)
    assert result.conclusion.attracts and "up to a shift of bias" in certificate.observed[0]
    found = verify.survey(problem, "lr=0.01:0.3:2", certify=True, workers=1)
    assert found.certified == 2 and "a family of period-two orbits" in str(verify.check(found))
