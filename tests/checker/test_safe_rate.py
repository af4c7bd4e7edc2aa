import numpy as np
import pytest

import verify
from verify.core.results import decide

A = np.array([[2.0, 1.0], [1.0, 2.0]])


def threshold(hessian=A, **settings):
    [result] = verify.prove("threshold", verify.problem(hessian, **settings))
    assert result.proved
    return result


@pytest.mark.parametrize(
    ("settings", "share"),
    [
        ({"optimizer": "adam"}, 0.253),
        ({"optimizer": "adam", "eps_inside": True}, 0.253),
        ({"optimizer": "adamw", "minimum": 0}, 0.253),
        ({"centered": True}, 1),
        ({"momentum": "0.5"}, 1 / 9),
        ({"momentum": "0.5", "centered": True}, 1 / 9),
    ],
)
def test_the_safe_rate_is_a_known_share_of_the_threshold(settings, share):
    values = threshold(**settings).values
    assert float(values["lr_safe"] / values["lr_critical"]) == pytest.approx(share, rel=0.01)
    for factor, fate in ((0.999, "everywhere"), (1.001, "locally" if share < 1 else "no")):
        result = threshold(**settings, lr=factor * float(values["lr_safe"]))
        assert result.values["converges"] == fate


def test_the_energy_falls_as_documented():
    result, random = threshold(optimizer="adam", lr=1, eps=1), np.random.default_rng(0)
    _, weight, *P = result.witness["safe"]
    c = 1 / float(result.values["lr_safe"])
    x, M, W = random.normal(size=(3, 50_000, 2)) * 10 ** random.uniform(-3, 3, (3, 50_000, 1))
    before = np.inf
    for _ in range(10):
        q = x @ A
        M, W = 0.9 * M + 0.1 * q, np.sqrt(0.999 * W * W + 0.001 * q * q)
        own = np.tensordot(P, [M * M, M * q, q * q], 1) / (W + c)
        energy = (weight * q * x / 2 + own).sum(axis=1)
        assert (energy >= 0).all() and (energy <= before).all()
        x, before = x - M / (W + c), energy


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Adam", {}),
        ("Adam", {"betas": (0.7, 0.6)}),
        ("AdamW", {"weight_decay": 0.1}),
        ("RMSprop", {"momentum": 0.5}),
    ],
)
def test_torch_converges_just_below_the_safe_rate(kind, settings):
    torch, random = pytest.importorskip("torch"), np.random.default_rng(0)
    weights = torch.tensor(random.normal(size=(50, 2)) * 10 ** random.uniform(-4, 0, (50, 1)))
    optimizer = getattr(torch.optim, kind)([weights], eps=0.1, **settings)
    safe = threshold(optimizer=optimizer, minimum=0).values["lr_safe"]
    optimizer.param_groups[0]["lr"] = 0.999 * float(safe)
    for _ in range(1000):
        weights.grad = weights @ torch.tensor(A)
        optimizer.step()
    assert weights.abs().max() < 1e-9


@pytest.mark.parametrize(("beta1", "beta2"), [(0.99, 0.9), (0.9, 0.82), (0.95, 0.92)])
def test_no_rate_at_which_adam_keeps_swinging_is_called_safe(beta1, beta2):
    settings = {"optimizer": "adam", "beta1": beta1, "beta2": beta2, "eps": 1e-3}
    values = threshold([[1]], **settings).values
    rates = float(values["lr_critical"]) * np.geomspace(0.003, 0.99, 60)[:, None]
    x, m, v, swing = np.geomspace(1e-3, 0.1, 8) + 0 * rates, 0, 0, 0
    for step in range(9000):
        m, v = beta1 * m + (1 - beta1) * x, beta2 * v + (1 - beta2) * x * x
        x = x - rates * m / (np.sqrt(v) + 1e-3)
        swing = np.maximum(swing, abs(x)) * (step > 8500)
    swinging = rates[swing.max(axis=1) > 1e-5]
    assert (swinging > float(values["lr_safe"] or 0)).all()
    assert swinging.size or values["lr_safe"]


def test_a_false_witness_is_rejected():
    result = threshold(optimizer="adam")
    level, *others = energy = result.witness["safe"]
    lies = [[0.9 * level, *others], others, [], *(energy * (1 - 2 * np.eye(5))).tolist()]
    assert not any(decide("threshold", result.problem, {"safe": lie}).proved for lie in lies)
    for settings in (
        {"optimizer": "adam", "beta2": "0.9"},
        {"optimizer": "adam", "beta1": "0.9:0.99"},
        {"optimizer": "adamw", "minimum": 0, "eps": 1, "weight_decay": 1},
        {"optimizer": "gd"},
        {"momentum": 1},
        {"momentum": "0.5", "decoupled": True, "weight_decay": "0.1", "minimum": 0},
    ):
        problem = verify.problem(A, **settings)
        assert not any(decide("threshold", problem, {"safe": w}).proved for w in (energy, []))


def test_a_box_has_the_rate_of_its_worst_corner():
    box = threshold(momentum="0.1:0.5", eps="1e-8:1e-7").values["lr_safe"]
    assert box == threshold(momentum="0.5").values["lr_safe"]


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop"])
def test_only_convergence_is_claimed_with_bias_correction(optimizer):
    momentum = {"momentum": "0.5"} if optimizer == "rmsprop" else {}
    [result] = verify.prove("threshold", verify.problem([[2]], optimizer=optimizer, **momentum))
    limit = (
        ", in Adam's limit without bias correction "
        "(convergence from every start holds with bias correction too)"
    )
    assert result.scope.endswith("constant learning rate" + limit * (optimizer == "adam"))
