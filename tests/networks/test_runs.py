"""The compiled runs on a network, against PyTorch's own."""

import math
from functools import partial

import numpy as np
import pytest

import verify
from verify.engine.batch import Batch
from verify.engine.kernels import entries
from verify.engine.kernels.kernel import Ensemble, trajectory
from verify.engine.kernels.network import NetworkKernel
from verify.engine.starts import age_of_start, start
from verify.engine.system import System

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402
from tests.networks.test_lowering import MODELS, OPTIMIZERS, by_autograd, made  # noqa: E402

nn = torch.nn


def test_exp_and_tanh_have_full_accuracy():
    random = np.random.default_rng(0)
    for x in [*random.uniform(-700, 700, 300), *random.normal(size=900), 1e-300, 1e-9, 0.0]:
        assert entries.exp(x) == pytest.approx(math.exp(x), rel=5e-16, abs=0)
        assert entries.tanh(x) == pytest.approx(math.tanh(x), rel=8e-16, abs=0)
    assert [entries.exp(x) for x in (-np.inf, -1e300, 1e300)] == [0, 0, np.inf]
    assert (
        entries.tanh(-np.inf) == -1 and np.isnan([entries.exp(np.nan), entries.tanh(np.nan)]).all()
    )


def wide():
    """Its products go to BLAS, and it has more classes than are written out."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(35, 9), nn.Tanh(), nn.Linear(9, 11)).double()
    data = torch.randn(20, 35).double(), torch.randint(11, (20,))
    return {"model": model, "data": data, "criterion": nn.CrossEntropyLoss()}


SLOW = partial(pytest.param, marks=pytest.mark.slow)


@pytest.mark.parametrize("samples", [SLOW(None), 37])  # 37 are padded, and nothing may count twice
@pytest.mark.parametrize("name", ["wide", *map(SLOW, MODELS)])
def test_the_kernel_agrees_with_autograd(name, samples):
    run = wide() if name == "wide" else made(name)
    if samples:
        run["data"] = tuple(x[np.arange(samples) % len(x)] for x in run["data"])
    kernel = NetworkKernel(verify.problem(**run, optimizer="gd", weight_decay=0.25).loss)
    _, gradient, hessian = by_autograd(**run, decay=0.25)
    slope, *columns = kernel.derivatives(cases.weights(run["model"]), np.eye(len(gradient)))
    np.testing.assert_allclose(slope, gradient, atol=1e-13)
    np.testing.assert_allclose(columns, hessian, atol=1e-12)


@pytest.mark.parametrize("optimizer", [*map(SLOW, OPTIMIZERS[:-1]), OPTIMIZERS[-1]])
@pytest.mark.parametrize("before", [0, 7])
def test_a_run_continues_pytorchs(optimizer, before):
    run = cases.build("tanh-iris-gd", on_orbit=False)
    run["optimizer"] = optimizer(run["model"].parameters(), weight_decay=0.01)
    cases.train(before, **run)
    system = System(problem := verify.problem(**run))
    end = trajectory(system, start(system), 20, age=age_of_start(problem))[-1]
    cases.train(20, **run)
    np.testing.assert_allclose(system.weights(end), cases.weights(run["model"]), atol=1e-9)


@pytest.mark.parametrize("name", ["tanh-iris-gd", SLOW("softmax-iris-rmsprop")])
def test_tangents_grow_as_the_jacobians_say(name):
    system = System(cases.problem(name))
    state, rates = start(system), system.settings["lr"] * np.array([1, 0.5])
    ensemble = Ensemble(Batch(system, 2, {"lr": rates}), np.stack([state, state]))
    for method in ("gradient", "hessian"):
        ours, plain = (getattr(each, method)(ensemble.states) for each in (ensemble.batch, system))
        np.testing.assert_allclose(ours[0], plain[0], atol=1e-11)
    first = ensemble.blocks[0, ensemble.layout.tangents :, 0][: system.size].copy()
    for rate, growth in zip(rates, ensemble.measure(9)):
        own, x, tangent = system.replace(lr=rate), state, first
        for _ in range(9):
            x, tangent = own.step(x), own.jacobian(x) @ tangent
        assert growth[0] == pytest.approx(np.log(np.linalg.norm(tangent)), abs=1e-8)
