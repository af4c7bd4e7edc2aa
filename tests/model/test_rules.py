"""Each rule against the real torch.optim, and the theorems that its variants must not inherit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import verify
from verify.core.results import decide
from verify.engine.system import System
from verify.model.errors import OutOfReach
from verify.model.rules import Argument, W, h, m, mu, q, rule, w
from verify.symbolic.steady import antipodal

A = np.array([[2, -0.5, 0.25], [-0.5, 1.5, 0.125], [0.25, 0.125, 0.75]])
DIABETES = Path(__file__).parents[1] / "data" / "hessians" / "diabetes.txt"
VARIANTS = {
    "momentum": {"momentum": "0.5"},
    "centered": {"centered": True},
    "decoupled": {"decoupled": True, "weight_decay": "0.5"},
    "all": {"momentum": "0.5", "centered": True, "like": "keras", "weight_decay": "0.5"},
    "adamw": {"optimizer": "adamw", "beta2": "0.99", "weight_decay": "0.5"},
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def run(torch, optimizer, hessian, steps):
    """The weights after each step of a real optimizer on ½xᵀAx."""
    [x], matrix, path = optimizer.param_groups[0]["params"], torch.tensor(hessian), []
    for _ in range(steps):
        x.grad = matrix @ x.detach()
        optimizer.step()
        path.append(x.detach().numpy().copy())
    return np.array(path)


def weights_after(problem, weights, steps):
    system, path = System(problem), []
    state = np.zeros(system.size)
    state[: len(weights)] = np.array(weights) / system.scale
    for _ in range(steps):
        state = system.step(state)
        path.append(system.scale * state[: len(weights)])
    return np.array(path)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("RMSprop", {}),
        ("RMSprop", {"alpha": 0.9, "eps": 0.01, "momentum": 0.8}),
        ("RMSprop", {"alpha": 0.9, "eps": 0.01, "centered": True}),
        ("RMSprop", {"weight_decay": 0.3}),
        ("RMSprop", {"momentum": 0.5, "centered": True, "weight_decay": 0.3}),
        ("SGD", {"lr": 0.7}),
        ("SGD", {"lr": 0.7, "momentum": 0.9, "weight_decay": 0.3}),
        ("SGD", {"lr": 0.4, "momentum": 0.9, "nesterov": True}),
        ("Adam", {"lr": 0.05}),
        ("Adam", {"lr": 0.05, "betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.3}),
        ("Adam", {"lr": 0.05, "weight_decay": 0.3, "decoupled_weight_decay": True}),
        ("AdamW", {"lr": 0.05}),
    ],
)
def test_each_rule_follows_torch_step_for_step(torch, kind, settings):
    start = [0.3, 0.4, -0.3]
    x = torch.tensor(start, dtype=torch.float64, requires_grad=True)
    optimizer = getattr(torch.optim, kind)([x], **settings)
    if "Adam" in kind:  # after a million steps the bias correction is 1 in floats
        moments = {name: torch.zeros_like(x) for name in ("exp_avg", "exp_avg_sq")}
        optimizer.state[x] = {"step": torch.tensor(1e6), **moments}
    ours = weights_after(verify.problem(A, minimum=0, optimizer=optimizer), start, 40)
    np.testing.assert_allclose(ours, run(torch, optimizer, A, 40), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    "settings", [{"lr": 6e-9}, {"lr": 6e-9, "centered": True}, {"lr": 7e-9, "momentum": 0.3}]
)
@pytest.mark.slow
def test_torch_settles_on_the_certified_orbit_of_the_diabetes_hessian(torch, settings):
    x = torch.full((10,), 1e-8, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.RMSprop([x], **settings)
    problem = verify.problem(DIABETES, optimizer=optimizer)
    orbit = verify.prove("period-two", problem)[0]
    assert orbit.proved and orbit.values["unstable"] == 0
    proved = settings["lr"] * np.array([float(entry) for entry in orbit.values["X"]])
    last = run(torch, optimizer, np.loadtxt(DIABETES), 6000)[-2:]
    sign = np.sign(last[0] @ proved)
    np.testing.assert_allclose(last, [sign * proved, -sign * proved], rtol=1e-9)


def test_keras_keeps_the_learning_rate_in_its_buffer_and_epsilon_under_the_root():
    lr, rho, eps, mu, decay = 0.01, 0.9, 0.02, 0.5, 0.3
    x, (v, a, b), expected = np.array([0.3, 0.4, -0.3]), np.zeros((3, 3)), []
    settings = {"rho": rho, "epsilon": eps, "momentum": mu, "weight_decay": decay}
    problem = verify.problem(
        A, minimum=0, like="keras", learning_rate=lr, centered=True, **settings
    )
    ours = weights_after(problem, x, 40)
    for _ in range(40):
        g = A @ x
        v, a = rho * v + (1 - rho) * g * g, rho * a + (1 - rho) * g
        b = mu * b + lr * g / np.sqrt(v - a * a + eps)
        x = x * (1 - lr * decay) - b
        expected.append(x)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_threshold_is_where_a_variant_stops_converging(variant):
    problem = verify.problem(A, minimum=0, eps="0.1", lr="0.01", **VARIANTS[variant])
    critical = float(verify.prove("threshold", problem)[0].values["lr_critical"])
    for factor, side in ((0.98, "below"), (1.02, "above")):
        near = problem.replace(lr=factor * critical)
        assert verify.prove("threshold", near)[0].values["side"] == side
        sizes = np.abs(weights_after(near, [1e-9] * 3, 500)).max(axis=1)
        assert sizes[-1] < 1e-10 if side == "below" else sizes.max() > 1e-6


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.slow
def test_a_variant_s_orbit_has_the_stability_of_its_jacobian(variant):
    problem = verify.problem(A, minimum=0, eps="0.1", lr="1.9", **VARIANTS[variant])
    system, certificate = System(problem), verify.prove("period-two", problem)
    assert verify.check(certificate).certificate.problem == problem
    X = np.array([float(x) for x in certificate[0].values["X"]])
    state = np.concatenate([X, np.zeros(system.size - 3)])
    for _ in range(3000):  # the rest of the state follows the position
        state = np.concatenate([X, (system.signs * system.step(state))[3:]])
    np.testing.assert_allclose(system.step(state), system.signs * state, atol=1e-9)
    multipliers = np.linalg.eigvals(system.signs[:, None] * system.jacobian(state))
    assert certificate[0].values["unstable"] == (np.abs(multipliers) > 1).sum()


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_inherits_no_theorem(variant):
    above = verify.problem(A, minimum=0, eps="0.1", lr="1.9", **VARIANTS[variant])
    below = above.replace(lr="0.001")
    assert Argument.SATURATION not in above.rule.arguments and above.rule.state[-1] == W
    assert "near enough" in decide("threshold", below).statement
    for problem in (below, above):
        for claim in ("trapping", "census", "cone", "corners", "genericity"):
            assert verify.prove(claim, problem).verdict == "undecided"
    assert verify.prove("branch", above.replace(lr="0.001:0.002")).verdict == "undecided"
    alternates = above.rule.translates  # the argument does not cover a decoupled decay
    assert verify.prove("period-two", below).verdict == ("refuted" if alternates else "undecided")


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        ((w - h * q + h, mu * m - q), "commute with the mirror"),
        ((w - h * m, m - w), "one by one"),
        ((w - h * q, m**3), "cannot be solved for it"),
        ((w - h * q, q - m), "cannot be solved for it"),
    ],
)
def test_an_alternating_state_is_derived_only_where_that_is_sound(update, cause):
    with pytest.raises(OutOfReach, match=cause):
        antipodal(replace(rule("heavy-ball"), update=update))
