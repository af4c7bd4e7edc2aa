"""The energy, and the bounds that come of it, against the rules' own updates and real runs."""

from functools import cache

import numpy as np
import pytest
import sympy
from flint import fmpq

import verify
from verify.checker.adaptive.energy import SIZE
from verify.core.arb_balls import ARB
from verify.core.results import decide
from verify.files.builder import Builder
from verify.losses.network.graph import Parameter
from verify.model.problem import Problem
from verify.model.rules import q

DENSE = np.array([[1, 0.8, 0.8], [0.8, 1, 0.8], [0.8, 0.8, 1]])
DIABETES = "tests/data/hessians/diabetes.txt"
RULES = {
    "rmsprop": {},
    "adam": {"optimizer": "adam"},
    "momentum": {"beta": "0.9", "momentum": "0.5", "eps": "1e-4", "eps_inside": True},
    "adamw": {"optimizer": "adamw", "beta1": "0.5", "beta2": "0.9", "eps": "1e-2", "lr": "0.1",
              "weight_decay": "0.02", "minimum": [3, -1, 2]},
}  # fmt: skip


@cache
def proved(name, claim="mean-gradient"):
    [result] = verify.prove(claim, verify.problem(DENSE, **RULES[name]))
    assert result.proved
    return result


@pytest.mark.parametrize(
    ("rule", "runs", "factor"), [("rmsprop", 0.193759, 1.1), ("adam", 2.95e-4, 60)]
)
def test_the_bound_is_near_what_runs_reach(rule, runs, factor):
    certificate = verify.prove("mean-gradient", verify.problem(DIABETES, optimizer=rule))
    assert runs < float(certificate[0].values["gradient"]) < factor * runs
    assert verify.check(certificate).holds and "limit without" not in certificate[0].statement


def absorb(problem, state, gradient):
    """By the rule's own update: the next state, the divisor, and s."""
    rule, settings = problem.rule, [float(x) for x in problem.settings.values()]
    update = sympy.lambdify([*rule.parameters, *rule.state, q], rule.update)
    after = update(*settings, *state, gradient)
    h, eps = float(problem["lr"]), float(problem["eps"])
    inside = "eps_inside" in rule.options
    n = np.sqrt(after[-1] ** 2 + eps / h**2) if inside else after[-1] + eps / h
    return after, n, state[1] if "with_momentum" in rule.options else state[1] / n


@pytest.mark.parametrize(
    "name", ["adam", pytest.param("momentum", marks=pytest.mark.slow), "adamw"]
)
@pytest.mark.parametrize("claim", ["mean-gradient", "sharp-trapping"])
def test_the_energy_falls_as_documented_and_gives_the_stated_values(name, claim):
    result, random = proved(name, claim), np.random.default_rng(0)
    problem, witness = result.problem, result.witness.get("found", result.witness)
    C, m, K, b, weight, _, alpha, _, a1, a2 = (x := witness["energy"])[:10]
    D, rate, P, R = np.array(witness["diagonal"]), witness.get("rate", 0), x[18:21], x[21:24]
    get = {key: float(value) for key, value in problem.settings.items()}.get
    h, beta, k = get("lr"), get("beta", get("beta2")), get("beta1", get("momentum"))
    c = (get("eps") ** 0.5 if name == "momentum" else get("eps")) / h
    on_y, centre = 1 - beta, np.array(RULES[name].get("minimum", [0] * 3)) / h
    on_s = on_y * ((1 - k) ** 2 if name == "momentum" else (beta - k * k) / (1 - k) ** 2)
    logs, H = K * D + 2 * m * c * beta / on_y, C * D.sum() + 6 * m * c

    def energy(state):
        gradient = (state[0] - centre) @ DENSE
        after, n, s = absorb(problem, state, gradient)
        y = gradient / n
        terms = np.array([s * s, s * y, y * y])
        room = a1 * (1 - on_y * y * y) + a2 * (
            1 - on_s * s * s - on_y * y * y * (name != "momentum")
        )
        memory = n * (alpha + np.tensordot(P, terms, 1) + room)
        own = memory + D * np.tensordot(R, terms, 1) - logs * np.log(n)
        total = (weight * gradient * (state[0] - centre) / 2 + own).sum(axis=1)
        return total, (b * np.abs(gradient) + rate * memory).sum(axis=1), after

    shape = (20_000, 3)
    W = 10 ** random.uniform(-5, 3, shape)
    momentum = (
        random.uniform(-0.999, 1, shape) * on_s**-0.5 * (1 if name == "momentum" else W * beta**0.5)
    )
    state = (
        centre + random.normal(size=shape) * 10 ** random.uniform(-5, 3, (shape[0], 1)),
        momentum,
        W,
    )
    before, _, state = energy(state)
    for _ in range(20):
        after, spent, state = energy(state)
        assert (after - before + spent <= H).all()
        before = after

    if claim == "mean-gradient":
        assert float(result.values["gradient"]) == pytest.approx(h * H / b)
    else:
        gamma = np.linalg.inv(DENSE)[0, 0]
        spread = np.abs(R) @ [1 / on_s, 2 / np.sqrt(on_s * on_y), 1 / on_y] * D.sum()
        stored = logs @ np.maximum(np.log(logs / (alpha * c)) - 1, 0)
        level = (max(weight * gamma * (H / b) ** 2 / 2, H / rate) + spread + stored) / weight
        alone = decide(claim, problem, {"found": witness}).values
        expected = {"loss": level * h * h, "C_x": np.sqrt(2 * level * gamma), "C_v": 2 * level}
        assert {key: float(value) for key, value in alone.items()} == pytest.approx(
            expected, rel=1e-4
        )


def changed(result, index, factor):
    energy = list(result.witness["energy"])
    energy[index] *= factor
    return {**result.witness, "energy": energy}


@pytest.mark.parametrize("name", RULES)
def test_a_false_energy_is_rejected(name):
    result = proved(name)
    lies = [changed(result, *change) for change in [(0, 0.5), (1, 1e-4), (2, 0.3), (3, 1.5)]]
    lies += [changed(result, index, -1) for index in range(19)]
    lies += [changed(result, 19, 1e9), {**result.witness, "energy": [1] * (SIZE - 1)}]
    for diagonal in ([2.59] * 3, [3] * 2, [3, 3, -3]):
        lies.append({**result.witness, "diagonal": diagonal})
    assert not any(decide("mean-gradient", result.problem, lie).proved for lie in lies)


def test_a_false_rate_is_rejected():
    result = proved("adam", "sharp-trapping")
    for rate in (0, -1e-4, 1e-3):
        witness = {"found": {**result.witness["found"], "rate": rate}}
        assert not decide("sharp-trapping", result.problem, witness).proved
    assert not decide("sharp-trapping", result.problem, {}).proved


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"centered": True}, "without centering"),
        ({"optimizer": "gd"}, "only for Adam"),
        ({"momentum": 1}, "momentum < 1"),
        ({"optimizer": "adam", "beta2": "0.81"}, "beta1² < beta2"),
        ({"optimizer": "adam", "beta1": "0.5:0.9"}, "could not be shown to fall"),
        ({"optimizer": "adam", "beta2": "0.9:0.999"}, "could not be shown to fall"),
        ({"optimizer": "adamw", "minimum": [50, 0, 0]}, "could not be shown to fall"),
        ({"optimizer": "adam", "hessian": None, "loss": "x**4 + y**4 + z**4"}, "convex loss"),
    ],
)
def test_an_energy_serves_only_where_it_is_verified(given, reason):
    problem = verify.problem(**{"hessian": DENSE, **given})
    assert reason in decide("mean-gradient", problem, proved("adam").witness).statement


@pytest.mark.slow
def test_a_box_gives_at_least_what_its_witness_gives_at_any_point():
    box = {"lr": "0.001:0.01", "eps": "1e-8:1e-4", "beta": "0.88:0.9", "momentum": "0.1:0.15"}
    for claim, value in (("mean-gradient", "gradient"), ("sharp-trapping", "loss")):
        [result] = verify.prove(claim, problem := verify.problem(DENSE, **box))
        assert "for every lr in" in result.statement
        inner = problem.replace(lr="0.005", eps="1e-6", beta="0.9", momentum="0.15")
        there = decide(claim, inner, result.witness)
        assert there.proved and there.values[value] < result.values[value]


def test_ranges_of_lr_and_eps_give_the_bound_of_their_greatest_values():
    witness, problem = proved("rmsprop").witness, verify.problem(DENSE, lr="0.01", eps="1e-3")
    box = problem.replace(lr="1e-4:0.01", eps="1e-8:1e-3")
    over, top = (decide("mean-gradient", p, witness).values["gradient"] for p in (box, problem))
    assert float(over) == pytest.approx(float(top))


def test_a_singular_hessian_has_the_bound_of_its_corner_orbit():
    [result] = verify.prove("mean-gradient", verify.problem([[1, 1, 0], [1, 1, 0], [0, 0, 0]]))
    assert 0.02 < float(result.values["gradient"]) < 0.022


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 42))]
)
def test_no_run_of_torch_exceeds_a_bound(seed):
    torch, random = pytest.importorskip("torch"), np.random.default_rng(seed)
    d, beta, carry = (
        random.integers(1, 6),
        random.choice([0.9, 0.99]),
        random.choice([0.3, 0.6, 0.9]),
    )
    factor, centre = random.normal(size=(d, d + 1)), random.uniform(-1, 1, d)
    hessian, lr = factor @ factor.T, 10 ** random.uniform(-2, -1)
    kind, settings = [
        ("RMSprop", {"alpha": beta}),
        ("Adam", {"betas": (carry, beta)}),
        ("RMSprop", {"alpha": beta, "momentum": carry}),
        ("AdamW", {"betas": (carry, beta)}),
    ][seed % 4]
    weights = torch.tensor(
        centre + random.normal(size=(20, d)) * 10 ** random.uniform(-6, 1, (20, 1)) * lr
    )
    optimizer = getattr(torch.optim, kind)(
        [weights], lr=lr, eps=10 ** random.uniform(-9, -3), **settings
    )
    problem = verify.problem(hessian, minimum=centre, optimizer=optimizer)
    mean, trap = (verify.prove(claim, problem)[0] for claim in ("mean-gradient", "sharp-trapping"))
    path = []
    for _ in range(3000):
        path.append(weights.numpy() - centre)
        weights.grad = torch.from_numpy(path[-1] @ hessian)
        optimizer.step()
    x = np.array(path[1500:])
    assert np.abs(x @ hessian).sum(axis=2).mean(axis=0).max() <= float(mean.values["gradient"])
    assert (x @ hessian * x).sum(axis=2).max() / 2 <= float(trap.values["loss"])
    assert np.abs(x).max() <= lr * float(trap.values["C_x"])


@pytest.mark.parametrize("criterion", ["MSELoss", "BCEWithLogitsLoss", "CrossEntropyLoss"])
def test_models_are_bounded_by_their_true_curvature(criterion):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    inputs, model = torch.randn(30, 2).double(), torch.nn.Linear(2, 3).double()
    labels = torch.randint(3, (30,))
    targets = labels if "Cross" in criterion else torch.eye(3).double()[labels]
    loss, optimizer = (
        getattr(torch.nn, criterion)(),
        torch.optim.RMSprop(model.parameters(), 0.05, 0.9, weight_decay=0.1),
    )
    problem = verify.problem(
        model=model, data=(inputs, targets), criterion=loss, optimizer=optimizer
    )
    design = np.c_[inputs.numpy(), np.ones(30)]
    outer = {"MSE": np.eye(3) * 2 / 3, "BCE": np.eye(3) / 12, "Cro": (np.eye(3) - 1 / 3) / 2}[
        criterion[:3]
    ]
    order = [0, 1, 3, 4, 6, 7, 2, 5, 8]
    expected = np.kron(outer, design.T @ design / 30)[np.ix_(order, order)] + 0.1 * np.eye(9)
    assert np.array(problem.loss.ceiling(ARB).tolist(), dtype=float) == pytest.approx(expected)
    bound, sizes = float(verify.prove("mean-gradient", problem)[0].values["gradient"]), []
    for _ in range(300):
        optimizer.zero_grad()
        loss(model(inputs), targets).backward()
        sizes.append(sum((p.grad + 0.1 * p.data).abs().sum().item() for p in model.parameters()))
        optimizer.step()
    assert bound / 3 < np.mean(sizes[200:]) <= bound


LABELS = np.array([[0.0, 1.0]])


def _shared_softplus(z):
    soft = z.apply("softplus")
    return soft - z * LABELS - soft * 0.5


@pytest.mark.parametrize(
    "loss",
    [
        lambda z: z.apply("softplus") - z * (2 * LABELS),
        lambda z: z.apply("softplus") - z * (LABELS - 1),
        lambda z: z.apply("softplus") - (z * 3) * LABELS,
        lambda z: z.apply("softplus") + z * LABELS,
        _shared_softplus,
        lambda z: z.apply("softplus") - z * z.builder.term(LABELS).apply("exp").sum([0]),
        lambda z: z.apply("softplus") + (z * LABELS) * z.builder.term(1).apply("relu", number=-1),
        lambda z: z.apply("square") * (LABELS - 0.5),
        lambda z: z.apply("square") + z,
        lambda z: z.apply("square").apply("square"),
        lambda z: z.apply("square") * z.apply("softplus"),
        lambda z: z.apply("tanh").apply("square"),
        lambda z: z.apply("logsumexp"),
        lambda z: z - z.apply("logsumexp"),
        lambda z: -(z * 2 - z.apply("logsumexp")),
        lambda z: -((inner := z.apply("square")) - inner.apply("logsumexp")),
    ],
)
def test_a_graph_that_is_not_visibly_convex_and_bounded_has_no_ceiling(loss):
    builder = Builder([Parameter("w", (1, 2))])
    assert builder.network(loss(builder.weights[0]).sum()).ceiling(ARB) is None


def on_network(builder, loss):
    plain = verify.problem([[1]])
    return Problem(plain.rule, builder.network(loss.sum()), plain.settings)


def test_each_sentence_says_that_the_gradient_counts_a_coupled_decay():
    """Runs of (w − 3)² with the decay 1 hover at w = 2, where PyTorch's `grad` is −2."""
    builder = Builder([Parameter("w", (1,), fmpq(1))])
    problem = on_network(builder, (builder.weights[0] - 3).apply("square"))
    [result] = verify.prove("mean-gradient", problem)
    assert result.values["gradient"] < 2
    assert "coupled weight decay" in result.statement and "coupled weight decay" in result.plain


def test_many_weights_are_refused_however_few_the_data(monkeypatch):
    builder = Builder([Parameter("w", (20_000,))])
    problem = on_network(builder, builder.weights[0].apply("square"))
    monkeypatch.delattr("verify.losses.network.convex.ceiling")  # it would fill the memory
    assert "too large" in decide("mean-gradient", problem, proved("rmsprop").witness).statement
