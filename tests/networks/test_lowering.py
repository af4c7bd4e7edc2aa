"""Graphs made from PyTorch models, against autograd, in every arithmetic."""

import copy
import pickle
import random
from functools import partial

import numpy as np
import pytest
from flint import arb, arb_mat, arb_series, fmpq

import verify
from verify.checker.dynamics.jets import Taylor, coefficient, expansion
from verify.core.arb_balls import Arb
from verify.core.batches import FloatBalls
from verify.core.float_balls import Balls
from verify.engine.floats import Floats
from verify.model.exact import precision

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402

nn, F = torch.nn, torch.nn.functional


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def dense(*activations):
    hidden = [part for activation in activations for part in (activation, nn.Linear(2, 2))]
    return nn.Sequential(nn.Linear(3, 2), *hidden), torch.randn(4, 3)


def classes():
    return torch.tensor([0, 1, 1, 0])


def own_criterion(out, y):
    picked = F.nll_loss(out.log_softmax(1), (y[:, 0] > 0).long())
    return 0.5 * ((out - y) ** 2).sum(1).mean() + picked + (1 - out[:, 1] / 3).exp().mean()


MODELS = {
    "smooth": lambda: (*dense(nn.Tanh(), nn.Sigmoid(), nn.SiLU()), nn.MSELoss(), torch.rand(4, 2)),
    "gelu": lambda: (*dense(nn.GELU(), nn.GELU("tanh")), nn.CrossEntropyLoss(), classes()),
    "kinks": lambda: (
        *dense(nn.ELU(0.5), nn.Softplus(2, 0.25), nn.LeakyReLU(), nn.ReLU(inplace=True)),
        nn.BCEWithLogitsLoss(pos_weight=torch.rand(2)),
        torch.rand(4, 2),
    ),
    "residual": lambda: (
        nn.Sequential(Residual(nn.LayerNorm(3), nn.Linear(3, 3)), nn.Dropout().eval()),
        torch.randn(4, 3),
        nn.CrossEntropyLoss(torch.rand(3), ignore_index=1, label_smoothing=0.1),
        torch.tensor([0, 1, 2, 0]),
    ),
    "images": lambda: (
        nn.Sequential(
            nn.Conv2d(1, 2, (2, 3), stride=(1, 2), padding=1),
            nn.Tanh(),
            nn.AvgPool2d(2, 1, 1, count_include_pad=False),
            nn.Conv2d(2, 2, (3, 1), padding="same", dilation=2, groups=2),
            nn.AdaptiveAvgPool2d((2, 1)),
            nn.Flatten(),
        ),
        torch.randn(2, 1, 3, 4),
        nn.BCEWithLogitsLoss(reduction="sum"),
        torch.rand(2, 4),
    ),
    "own criterion": lambda: (*dense(nn.Tanh()), own_criterion, torch.randn(4, 2)),
}


def made(name):
    torch.manual_seed(1)
    model, X, criterion, y = MODELS[name]()
    criterion = criterion.double() if isinstance(criterion, nn.Module) else criterion
    data = X.double(), y.double() if y.is_floating_point() else y
    return {"model": model.double(), "data": data, "criterion": criterion}


def by_autograd(model, data, criterion, decay=0.0):
    parameters = list(model.parameters())
    loss = criterion(model(data[0]), data[1]) + decay / 2 * sum((p**2).sum() for p in parameters)

    def slopes(y):  # a graph for each row of a large Hessian would take many gigabytes
        keep = {"retain_graph": True, "create_graph": y is loss, "materialize_grads": True}
        parts = torch.autograd.grad(y, parameters, **keep)
        return torch.cat([part.ravel() for part in parts])

    gradient = slopes(loss)
    return [x.detach().numpy() for x in (loss, gradient, torch.stack(list(map(slopes, gradient))))]


@pytest.mark.parametrize("name", MODELS)
def test_every_arithmetic_agrees_with_autograd(name):
    run = made(name)
    loss = verify.problem(**run, optimizer="gd", weight_decay=0.25).loss
    x, expected = cases.weights(run["model"]), by_autograd(**run, decay=0.25)
    batch, close = np.stack([x, x]), partial(np.testing.assert_allclose, rtol=0, atol=1e-12)
    for method, theirs in zip((loss.value, loss.gradient, loss.hessian), expected):
        close(method(Floats(), x), theirs)
        close(method(Floats(), batch)[1], theirs)
        with precision(128), np.errstate(all="ignore"):
            exact = method(Arb(), list(map(arb, x)))
            exact = np.array(exact.tolist() if isinstance(exact, arb_mat) else exact, dtype=object)
            balls = method(FloatBalls(2), Balls.exact(batch))[1]
            assert all(a.contains(b) for a, b in zip(balls.to_arb().flat, exact.flat))
        close(exact.astype(float), theirs)
        assert balls.radius.max() < 1e-10
    directions = np.random.default_rng(0).normal(size=(len(x), 2))
    close(loss.curvature(Floats(), x, directions), expected[2] @ directions)
    with precision(128), expansion(2):
        line = [arb_series([a, b], prec=2) for a, b in zip(x, directions[:, 0])]
        slopes = [float(coefficient(g, 1)) for g in loss.gradient(Taylor(), line)]
        close(slopes, expected[2] @ directions[:, 0])
        bends = loss.hessian(Taylor(), line)
        close([float(coefficient(h, 0)) for h in bends[0]], expected[2][0])
    assert pickle.loads(pickle.dumps(loss)) == loss  # noqa: S301


def test_squared_error_gives_its_residuals():
    run = made("smooth")
    loss, x = verify.problem(**run, optimizer="gd").loss, cases.weights(run["model"])
    scale, r, J = loss.squares[0], loss.residuals(Floats(), x), loss.residual_jacobian(Floats(), x)
    assert scale == fmpq(1, 8)
    np.testing.assert_allclose(r, (run["model"](run["data"][0]) - run["data"][1]).detach().ravel())
    np.testing.assert_allclose(J.T @ r / 4, by_autograd(**run)[1])
    assert loss.decayed(fmpq(1), [fmpq(1)] * len(loss.parameters), False).squares is None


OPTIMIZERS = [
    partial(torch.optim.SGD, lr=0.1, momentum=0.5),
    partial(torch.optim.SGD, lr=0.1, momentum=0.5, nesterov=True),
    partial(torch.optim.RMSprop, momentum=0.5, centered=True),
    partial(torch.optim.Adam, lr=0.01),
    partial(torch.optim.AdamW, lr=0.01),
]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_run_goes_on_as_pytorchs_does(optimizer):
    from sympy import lambdify

    from verify.model.rules import POWERS, M, W, q

    run = made("smooth")
    frozen, *rest = run["model"].parameters()
    frozen.requires_grad_(False)
    other = 0.1 if optimizer.func is torch.optim.AdamW else 0
    groups = [{"params": rest[2:], "weight_decay": 0.1}, {"params": [frozen, *rest[:2]]}]
    run["optimizer"] = optimizer(groups, weight_decay=other)
    cases.train(3, **run)
    problem = verify.problem(**run)
    rule, h, steps = problem.rule, float(problem["lr"]), problem.history.steps
    buffers = np.array(problem.history.buffers, dtype=float).reshape(-1, problem.dimension)
    unit = h if rule.adaptive else 1
    units = {M: lambda a: a / h, W: lambda v: np.sqrt(v) / h}
    state = [np.array(problem.x0, dtype=float) / unit]
    state += [units.get(name, np.array)(b) for name, b in zip(rule.state[1:], buffers)]
    step = lambdify([*rule.state, q, *rule.parameters, *POWERS], rule.corrected or rule.update)
    settings = {name: float(value) for name, value in problem.settings.items()}
    for t in range(steps + 1, steps + 4):
        powers = [settings.get(name, 0) ** t for name in ("beta1", "beta2")]
        slope = problem.loss.gradient(Floats(), unit * state[0]) / unit
        state = step(*state, slope, *settings.values(), *powers)
    cases.train(3, **run)
    np.testing.assert_allclose(unit * state[0], cases.weights(run["model"]), rtol=1e-11)


def test_nothing_of_the_users_is_changed():
    model, X = dense(nn.Tanh())
    run = {"model": model, "data": (X, classes()), "criterion": F.cross_entropy}
    run["optimizer"] = torch.optim.Adam(model.parameters())
    cases.train(2, **run)

    def everything():
        tensors = [(p.tolist(), p.grad.tolist(), id(p)) for p in model.parameters()]
        states = (
            torch.get_rng_state().tolist(),
            random.getstate(),
            np.random.get_state()[1].tolist(),
        )
        return tensors, states, repr(run["optimizer"].state_dict()), model.training

    before = copy.deepcopy(everything())
    assert verify.problem(**run).x0 == tuple(
        fmpq(*x.as_integer_ratio()) for x in cases.weights(model)
    )
    assert everything() == before


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, slope: -slope)


@pytest.mark.parametrize(
    ("layer", "criterion", "cause"),
    [
        (nn.Dropout(), F.cross_entropy, "dropout"),
        (nn.BatchNorm1d(2), F.cross_entropy, "batch_norm"),
        (nn.Hardtanh(), F.cross_entropy, "hardtanh"),
        (nn.Tanh(), lambda out, y: (out * out.detach()).sum(), "detach"),
        (nn.Tanh(), lambda out, y: Reversed.apply(out).sum(), "custom backward"),
        (nn.Tanh(), lambda out, y: out.sum() * (2 - torch.compiler.is_exporting()), "differs"),
        (nn.Tanh(), lambda out, y: out, "one number"),
        (nn.Tanh(), lambda out, y: nn.BCELoss()(out[:, 0].sigmoid(), 0 * out[:, 0]), "WithLogits"),
        (nn.Tanh(), nn.CrossEntropyLoss, r"an instance, CrossEntropyLoss\(\)"),
        (nn.Linear(5, 2), F.cross_entropy, "could not be computed"),
    ],
)
def test_what_is_not_covered_is_refused_by_name(layer, criterion, cause):
    model, X = dense(layer)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(verify.InputError, match=cause):
        verify.problem(model=model, data=(X, classes()), criterion=criterion)
    assert all(torch.equal(before[name], x) for name, x in model.state_dict().items())


def test_a_model_in_the_place_of_the_hessian_is_told_its_keyword():
    with pytest.raises(verify.InputError, match="model="):
        verify.problem(nn.Linear(2, 1))
