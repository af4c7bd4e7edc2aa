"""Seeded problems with every optimizer and kind of loss, and the claims to try on each."""

import json

import numpy as np
import pytest

import verify

OPTIMIZERS = [
    {"optimizer": "gd"},
    {"optimizer": "heavy-ball", "momentum": None},
    {"optimizer": "nesterov", "momentum": None},
    {"optimizer": "rmsprop"},
    {"optimizer": "rmsprop", "eps_inside": True},
    {"optimizer": "rmsprop", "momentum": None},
    {"optimizer": "rmsprop", "centered": True},
    {"optimizer": "adam"},
    {"optimizer": "adam", "like": "keras"},
    {"optimizer": "adam", "eps_inside": True},
    {"optimizer": "adamw"},
]
WELLS = "((x-1)**2-1)**2/4 + x/10 + (y+2)**2/2 + x*y/5"


def settings(random, sharpness):
    """An optimizer whose learning rate is within a few times its threshold at this sharpness."""
    chosen = dict(random.choice(OPTIMIZERS))
    name, mu = chosen["optimizer"], round(random.uniform(0.1, 0.8), 2)
    if "momentum" in chosen:
        chosen["momentum"] = mu
    threshold, most = 2 * (1 + mu * ("momentum" in chosen)) / sharpness, 1.2
    if name == "nesterov":
        threshold /= 1 + 2 * mu
    elif name.startswith(("rmsprop", "adam")):
        e, beta = 10 ** random.uniform(-2, -1), round(1 - 10 ** random.uniform(-2, -0.7), 3)
        chosen |= {"beta": beta} if name == "rmsprop" else {"beta1": mu, "beta2": beta}
        chosen["eps"] = e**2 if "eps_inside" in chosen else e
        threshold, most = threshold * e * (1 if name == "rmsprop" else (1 + mu) / (1 - mu)), 4
    lr = threshold * np.exp(random.uniform(-1.5, np.log(most)))
    if name == "adamw":
        chosen["weight_decay"] = random.uniform(0.01, 0.1) / max(lr, 1)
    return chosen | {"lr": lr}


def bowl(random, hessian):
    d = len(hessian)
    minimum = random.uniform(-1, 1, d) * random.integers(2)
    given = settings(random, np.linalg.eigvalsh(hessian)[-1])
    return given | {
        "hessian": hessian,
        "minimum": minimum,
        "x0": minimum + random.normal(size=d) / 4,
    }


def definite(random):
    factor = random.normal(size=2 * [random.integers(1, 5)])
    return bowl(random, factor @ factor.T / 2 + np.eye(len(factor)) / 2)


def singular(random):
    """Exactly so, or only up to rounding."""
    factor = random.normal(size=(d := random.integers(2, 5), random.integers(1, d)))
    factor = np.ceil(2 * factor) - 0.5 if random.integers(2) else factor
    return bowl(random, factor @ factor.T)


def box(random):
    given = definite(random)
    del given["x0"]
    names = [name for name in ("lr", "eps", "beta", "beta1", "beta2", "momentum") if name in given]
    for name in random.permutation(names)[:3]:
        share = 10 ** random.uniform(-3, -1) * (1 if name in ("lr", "eps") else 1 - given[name])
        given[str(name)] = (given[name] * (1 - share), given[name])
    return given


def wells(random):
    return settings(random, 3) | {"loss": WELLS, "x0": random.uniform([-0.5, -3], [2.5, -1])}


def valley(random):
    return settings(random, 3) | {"loss": "(x*y-1)**2/2", "x0": random.uniform(0.5, 1.5, 2)}


def network(random):
    """Softmax regression, or a hidden layer of two units, on twelve samples."""
    torch = pytest.importorskip("torch")
    nn = torch.nn
    torch.manual_seed(random.integers(2**31))
    inputs, kind = torch.randn(12, 2), random.integers(3)
    if kind:
        model = nn.Sequential(nn.Linear(2, 2), (nn.Tanh, nn.SiLU)[kind - 1](), nn.Linear(2, 1))
        data, criterion = (inputs, (inputs[:, :1] + torch.randn(12, 1) / 2).sin()), nn.MSELoss()
    else:
        model, criterion = nn.Linear(2, 3), nn.CrossEntropyLoss()
        data = inputs, torch.arange(12) % 3
    given = {"weight_decay": 0.05} | settings(random, 3 if kind else 0.6)
    return given | {"model": model, "data": data, "criterion": criterion}


def cubic(random):
    lr, x0 = random.uniform(3.6, 4), random.uniform(0.1, 0.9, 1)
    return {"loss": "w**2/2 - w**4/4", "optimizer": "gd", "lr": lr, "x0": x0}


CLAIMS = {
    definite: "threshold period-two periodic run basin mean-gradient sharp-trapping",
    singular: "threshold period-two mean-gradient",
    box: "threshold mean-gradient sharp-trapping branch",
    wells: "threshold period-two periodic run basin",
    valley: "run",
    network: "threshold period-two run basin mean-gradient",
    cubic: "chaos",
}
OPTIONS = {"chaos": {"loops": 4}}


def certificates(kind, seed):
    """For each claim, the JSON of what `prove` makes of a random problem of this kind."""
    problem = verify.problem(**kind(np.random.default_rng(seed)))
    for claim in CLAIMS[kind].split():
        yield json.loads(verify.prove(claim, problem, **OPTIONS.get(claim, {})).to_json())
