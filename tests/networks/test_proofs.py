"""Orbits and minima of networks, beside PyTorch's own runs and autograd's matrices."""

from functools import cache, partial

import numpy as np
import pytest
from flint import arb, arb_mat, fmpq

import verify
from verify.checker.networks import guesses, spectra
from verify.checker.networks.matrices import Exacting, Large, Near
from verify.core.results import decide
from verify.engine.kernels.kernel import trajectory
from verify.engine.system import System
from verify.model.exact import precision

torch = pytest.importorskip("torch")
from tests.networks import cases  # noqa: E402
from tests.networks.test_lowering import MODELS, Residual, by_autograd, made  # noqa: E402

nn, SGD = torch.nn, torch.optim.SGD
SLOW = {"tanh-digits-gd", "tanh-all-digits-gd"}


def near(enclosure, value, tolerance):
    return float(enclosure.low) - tolerance <= value <= float(enclosure.high) + tolerance


def confirm_by_pytorch(result, run, decay, tolerance=1e-11):
    """Two steps of PyTorch, which must be on the orbit, give the stated values."""
    points, losses, tops = [], [], []
    for _ in range(2):
        loss, _, hessian = by_autograd(run["model"], run["data"], run["criterion"], decay)
        points.append(cases.weights(run["model"]))
        losses.append(loss)
        tops.append(np.linalg.eigvalsh(hessian)[-1])
        cases.train(1, **run)
    values = result.values
    assert near(values["loss"], np.mean(losses), tolerance)
    assert near(values["amplitude"], abs(points[0] - points[1]).max() / 2, tolerance)
    pairs = zip(sorted(values["sharpness"], key=float), sorted(tops))
    assert all(near(stated, top, 100 * tolerance) for stated, top in pairs)


def settle_buffers(run):
    """Give the optimizer the buffers that it has on a two-cycle through the model's weights."""
    optimizer, model = run["optimizer"], run["model"]
    optimizer.zero_grad()
    run["criterion"](model(run["data"][0]), run["data"][1]).backward()
    [group] = optimizer.param_groups
    for p in model.parameters():
        g, [beta, _] = p.grad + group["weight_decay"] * p.detach(), group.get("betas", (0, 0))
        optimizer.state[p] = {
            "step": torch.tensor(1e6),
            "momentum_buffer": -g / (1 + group.get("momentum", 0)),
            "exp_avg": -g * (1 - beta) / (1 + beta),
            **dict.fromkeys(("square_avg", "exp_avg_sq"), g * g),
        }


@cache
def certificate(name):
    return verify.prove("period-two", cases.problem(name))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n in SLOW)) for n in cases.CASES]
)
def test_each_stored_orbit_attracts_and_has_pytorchs_values(name):
    [result], run = certificate(name), cases.build(name)
    assert result.proved and result.values["unstable"] == 0
    settle_buffers(run)
    confirm_by_pytorch(result, run, 0.01)


def test_arb_alone_confirms_it(monkeypatch):
    found = certificate("softmax-iris-rmsprop")
    assert verify.check(found).trusts_floats
    monkeypatch.delattr("verify.core.float_balls.Balls.exact")
    audit = verify.check(found, arb_only=True)
    assert audit.holds and not audit.trusts_floats


def test_arb_takes_over_where_floats_cannot_be_trusted(monkeypatch):
    def refuse():
        raise verify.Undecided("flushes")

    [found] = certificate("softmax-iris-rmsprop")
    monkeypatch.setattr("verify.checker.networks.matrices.require_ieee", refuse)
    again = decide("period-two", found.problem, found.witness)
    assert again.values["unstable"] == 0 and "IEEE" not in str(again.theorems)


def small(optimizer, dead=False, model=None):
    """Logistic regression of one iris on two features, or on a third that is always zero."""
    X, y = cases.data("iris")
    X = torch.cat([X[::5, :2], torch.zeros(30, int(dead))], 1)
    torch.manual_seed(0)
    model = (model or nn.Linear(X.shape[1], 1)).double()
    data, criterion = (X, (y[::5, None] == 1).double()), nn.BCEWithLogitsLoss()
    optimizer = optimizer(model.parameters())
    return {"model": model, "data": data, "criterion": criterion, "optimizer": optimizer}


def two_steps_by_differences(run):
    """The Jacobian of two of PyTorch's steps, in the weights and every buffer."""
    optimizer, parameters = run["optimizer"], list(run["model"].parameters())
    held = [x for p in parameters for k, x in optimizer.state[p].items() if k != "step"]
    tensors = [p.data for p in parameters] + held

    def image(state):
        for x, part in zip(tensors, state.split([x.numel() for x in tensors])):
            x.copy_(part.view_as(x))
        cases.train(2, **run)
        return torch.cat([x.ravel() for x in tensors])

    state = torch.cat([x.ravel() for x in tensors])
    steps = torch.diag(1e-5 * state.abs() + 1e-14)
    return np.array(
        [(image(state + d) - image(state - d)).numpy() / (2 * d.sum().item()) for d in steps]
    )


OPTIMIZERS = {
    "nesterov": partial(SGD, lr=7, momentum=0.3, nesterov=True),
    "rmsprop": partial(
        torch.optim.RMSprop, lr=0.1, alpha=0.9, momentum=0.2, centered=True, eps=1e-3
    ),
    "adamw": partial(torch.optim.AdamW, lr=0.3, betas=(0.1, 0.9), eps=0.01, weight_decay=0.1),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_other_optimizers_with_a_dead_input(name):
    run = small(OPTIMIZERS[name], dead=True)
    cases.train(1200, **run)
    problem = verify.problem(**run)
    [result] = verify.prove("period-two", problem)
    assert result.values["unstable"] == 0 and result.values["idle"] == 1
    assert result.plain.startswith("Leave out")
    confirm_by_pytorch(result, run, 0, tolerance=1e-8)
    assert verify.prove("periodic", problem)[0].values["period"] == 2


def test_the_count_of_unstable_multipliers_is_pytorchs():
    run = cases.build("softmax-iris-rmsprop")
    run["optimizer"] = torch.optim.Adam(run["model"].parameters(), 0.01 * 19, weight_decay=0.01)
    [result] = verify.prove("period-two", verify.problem(**run))
    cases.place(run["model"], [0.19 * float(x) for x in result.values["X"]])
    settle_buffers(run)
    for state in run["optimizer"].state.values():
        del state["momentum_buffer"], state["square_avg"]
    outside = abs(np.linalg.eigvals(two_steps_by_differences(run))) > 1
    assert result.values["unstable"] == outside.sum() > 0 and "is unstable" in result.plain


@pytest.mark.parametrize("eps", [0.1, 1e-8])
def test_adamws_point_of_rest(eps):
    run = small(partial(torch.optim.AdamW, lr=0.05, betas=(0.5, 0.9), eps=eps, weight_decay=0.1))
    [result] = verify.prove("periodic", verify.problem(**run), period=1)
    weights = np.array(list(map(float, result.values["weights"])))
    cases.place(run["model"], weights)
    slope = by_autograd(run["model"], run["data"], run["criterion"])[1]
    np.testing.assert_allclose(slope / (abs(slope) + eps), -0.1 * weights, atol=1e-7)
    cases.place(run["model"], weights + 1e-3)
    cases.train(500, **run)
    rests = abs(cases.weights(run["model"]) - weights).max() < 1e-9
    assert rests == (eps == 0.1) == (result.values["unstable"] == 0)


@pytest.mark.parametrize(
    "optimizer", [partial(SGD, momentum=0.5), partial(torch.optim.Adam, betas=(0.5, 0.9), eps=0.1)]
)
def test_pytorch_converges_below_the_threshold_and_not_above(optimizer):
    [first] = verify.prove("threshold", verify.problem(**small(optimizer, dead=True)))
    minimum = np.array(list(map(float, first.values["minimum"])))
    for ratio, side in ((0.9, "below"), (1.1, "above")):
        run = small(partial(optimizer, lr=ratio * float(first.values["lr_critical"])), dead=True)
        cases.place(run["model"], minimum + [1e-3, 1e-3, 0, 1e-3])
        problem = verify.problem(**run)
        assert verify.prove("threshold", problem)[0].values["side"] == side
        rest = verify.prove("periodic", problem, period=1)[0].values
        assert rest["unstable"] == (side == "above")
        cases.train(300, **run)
        assert (abs(cases.weights(run["model"]) - minimum).max() < 1e-8) == (side == "below")


ARCHITECTURES = {
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 2, 3), nn.SiLU(), nn.AvgPool2d(3), nn.Flatten(),
        nn.Linear(8, 10)),
    "residual": lambda: nn.Sequential(
        nn.Linear(4, 3), Residual(nn.LayerNorm(3), nn.GELU(), nn.Linear(3, 3)), nn.Linear(3, 3)),
    "kinked": lambda: nn.Sequential(
        nn.Linear(4, 4), nn.ELU(), nn.Linear(4, 3), nn.Softplus(), nn.Linear(3, 3)),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_other_architectures_alternate_just_past_their_threshold(name):
    torch.manual_seed(0)
    data = cases.data(*(("digits", 60) if name == "convolution" else ("iris",)))
    model, criterion = ARCHITECTURES[name]().double(), nn.CrossEntropyLoss()
    run = {"model": model, "data": data, "criterion": criterion}
    [found] = verify.prove("threshold", verify.problem(**run, optimizer="gd", weight_decay=0.02))
    cases.place(model, [float(x) + 1e-3 for x in found.values["minimum"]])
    # The residual network's minimum is so sharp that a run further past it leaves for another.
    lr = (1.002 if name == "residual" else 1.05) * float(found.values["lr_critical"])
    run["optimizer"] = SGD(model.parameters(), lr, weight_decay=0.02)
    problem = verify.problem(**run)
    cases.place(model, trajectory(System(problem), cases.weights(model), 1, 30_000)[0])
    [result] = verify.prove("period-two", verify.problem(**run))
    assert result.values["unstable"] == 0
    cases.place(model, point := list(map(float, result.values["w"])))
    confirm_by_pytorch(result, run, 0.02)
    np.testing.assert_allclose(cases.weights(model), point, atol=1e-12)


def test_a_unit_on_its_kink_is_named():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 1))
    run = small(partial(SGD, lr=1, weight_decay=0.01), model=model)
    with torch.no_grad():
        model[0].weight[1], model[0].bias[1] = 0, -1
    [result] = verify.prove("threshold", verify.problem(**run))
    assert result.verdict == "undecided"
    assert "ReLU unit" in result.statement and "(layer 1) may be on its kink" in result.statement


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2])
def test_a_run_that_chatters_across_a_kink_is_undecided(seed):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3)).double()
    run = {"model": model, "data": cases.data("iris"), "criterion": nn.CrossEntropyLoss()}
    problem = verify.problem(**run, optimizer="gd", lr=1.2, weight_decay=0.01)
    [result] = verify.prove("period-two", problem)
    assert result.verdict == "undecided" and "ReLU unit" in result.statement


def test_false_witnesses_are_rejected():
    [found] = certificate("relu-iris-gd")
    problem, point = found.problem, found.witness["point"]

    def reason(claim="period-two", problem=problem, **changes):
        result = decide(claim, problem, found.witness | changes)
        assert result.verdict == "undecided"
        return result.statement

    assert "Krawczyk" in reason(point=[float(point[0]) + 1e-12, *point[1:]])
    assert "Krawczyk" in reason("threshold")
    assert "kink" in reason(radius="0.1")
    assert "no box" in reason(point=point[1:]) and "no box" in reason(radius="0")
    [minimum] = verify.prove("threshold", gd := verify.problem(**small(partial(SGD, lr=1))))
    assert "fixed point" in reason(problem=gd, **minimum.witness)
    run = small(
        partial(SGD, lr=1), model=nn.Sequential(nn.Linear(2, 1, False), nn.Linear(1, 1, False))
    )
    run["optimizer"].param_groups[0]["weight_decay"] = 0.01
    saddle = {"problem": verify.problem(**run), "point": ["0"] * 3}
    assert "not shown to be a minimum" in reason("threshold", **saddle)


@pytest.mark.parametrize("name", MODELS)
def test_the_hessian_in_floats_is_within_its_bounds(name):
    run = made(name)
    loss = verify.problem(**run, optimizer="gd", weight_decay="0.1").loss
    x, kept = cases.weights(run["model"]).tolist(), np.arange(loss.dimension)
    with precision(128), np.errstate(all="ignore"):
        for radius, widest in ((0, 1e-9), (1e-7, 0.1)):
            found = Large().hessian(loss, [arb(a, radius) for a in x], kept)
            exact = Exacting().hessian(loss, [arb(a) + radius / 1.01 for a in x], kept)
            errors = Exacting().floats(exact - arb_mat(found.middle.tolist()))
            assert (abs(errors).sum(1) <= np.array(found.rows, dtype=float)).all()
            assert 0 < np.linalg.norm(errors, 2) < found.error < widest


def test_large_matrices_hold_their_exact_results():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 9, 9))
    factors, exact, large = [arb(fmpq(k, 7)) for k in range(9)], Exacting(), Large()
    with precision(128):
        for error in (0, 1e-6):
            wide = Near(a, arb(error * np.linalg.norm(noise, 2) * 1.001))
            true = exact.of_floats(a) + exact.of_floats(noise) * error
            for operation in (
                lambda n, A, B: n.product(A, B),
                lambda n, A, B: n.product(B, n.transposed(A)),
                lambda n, A, B: A + B,
                lambda n, A, B: n.blocks([[n.scaled(factors, A), B - n.diagonal(factors)]]),
            ):
                found = operation(large, wide, Near(b))
                gap = operation(exact, true, exact.of_floats(b)) - exact.of_floats(found.middle)
                assert 0 < np.linalg.norm(exact.floats(gap), 2) < found.error < 100 * error + 1e-12
            images = zip(large.apply(wide, factors), exact.apply(true, factors))
            assert all(x.contains(y) for x, y in images)


@pytest.mark.parametrize("balls", [Large(), Exacting()])
@np.errstate(all="ignore")
def test_eigenvalues_are_counted_only_when_that_is_sure(balls, monkeypatch):
    basis = np.random.default_rng(0).normal(size=(5, 5))

    def count(*values):
        matrix = basis @ np.diag(values) @ np.linalg.inv(basis)
        return spectra.unstable_count(balls.of_floats(matrix), balls)

    with precision(128):
        assert count(0.9999, -0.99, 0, 0.5, 0.5) == 0 and count(1.0001, -3, 0, 0.5, 0.99) == 2
        assert count(1, 0.1, 0.2, 0.3, 0.4) is None
        assert not spectra.is_definite(Near(np.eye(2), arb(1.01)), Large())
        assert not spectra.is_definite(Near(np.eye(2), arb(1.01)), Large(), 0.5)
        monkeypatch.setattr(guesses, "falling_form", lambda _: np.eye(5))
        assert count(1.1, 0, 0, 0, 0) is None
        monkeypatch.setattr("verify.core.hints.top_vectors", lambda _: [np.eye(2)[0]])
        with pytest.raises(verify.Undecided):
            spectra.greatest_eigenvalue(balls.of_floats(np.diag([1.0, 2.0])), balls)
