import json
import tracemalloc
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from flint import arb

import verify
from tests.oracle import encloses, holds, number
from verify.certificates.audit import audit
from verify.checker.runs.matrices import InArb, InFloats
from verify.checker.runs.steps import Steps
from verify.checker.runs.tracking import Tracker
from verify.checker.runs.valleys import Valley, valley_of
from verify.core.results import decide
from verify.engine.exploration import explore
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.provers.claims.run import ended_elsewhere

A = [[2, 1], [1, 2]]
WELL, VALLEY = "(w**2-1)**2/4+w/10", "(x*y-1)**2/2"
GRADIENTS = {
    WELL: lambda w: [(w * w - 1) * w + mp.mpf(1) / 10],
    VALLEY: lambda x, y: [(x * y - 1) * y, (x * y - 1) * x],
}


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(150), np.errstate(all="ignore"):
        yield


def oracle(problem, steps):
    """The weights of a fresh optimizer, by the formulas of the frameworks."""
    s = {name: number(value) for name, value in problem.settings.items()}
    name, options, h, mu = problem.rule.name, problem.rule.options, s["lr"], s.get("momentum", 0)
    x = np.array([number(value) for value in problem.x0])
    m = v = b = 0 * x
    root = np.vectorize(mp.sqrt)

    def divisor(square):
        return root(square + s["eps"]) if "eps_inside" in options else root(square) + s["eps"]

    for t in range(1, steps + 1):
        if text := getattr(problem.loss, "text", None):
            g = np.array(GRADIENTS[text](*x))
        else:
            model = problem.loss.quadratic
            g = np.vectorize(number)(model.rows) @ (x - np.vectorize(number)(model.origin))
        if name == "adam":
            m, v = s["beta1"] * m + (1 - s["beta1"]) * g, s["beta2"] * v + (1 - s["beta2"]) * g * g
            share, mean = 1 - s["beta2"] ** t, m / (1 - s["beta1"] ** t)
            keras = "eps_uncorrected" in options
            g = mean * mp.sqrt(share) / divisor(v) if keras else mean / divisor(v / share)
        elif name == "rmsprop":
            m, v = s["beta"] * m + (1 - s["beta"]) * g, s["beta"] * v + (1 - s["beta"]) * g * g
            g = g / divisor(v - m * m * ("centered" in options))
        b = b * mu + g
        x = x * (1 - h * s.get("weight_decay", 0)) - (g + b * mu if name == "nesterov" else b) * h
    return x


ADAM = {"optimizer": "adam", "lr": "0.05", "eps": "0.01", "beta2": "0.9", "x0": "1,-0.3"}
RMSPROP = {"lr": "0.01", "beta": "0.9", "eps": "0.001", "x0": "1,-0.3"}
FOLLOWED = {
    "torch": {"hessian": A, **ADAM},
    "keras": {"hessian": A, **ADAM, "like": "keras"},
    "inside": {"hessian": A, **ADAM, "eps_inside": True},
    "adamw": {"hessian": A, **ADAM, "decoupled": True, "weight_decay": "0.1", "minimum": "3,-1"},
    "moved": {"hessian": A, **RMSPROP, "minimum": "3,-1", "lr": "0.1"},
    "centered": {"hessian": A, **RMSPROP, "centered": True, "momentum": "0.3"},
    "no gradient at first": {"hessian": A, **RMSPROP, "x0": "1,-1/2"},
    "no gradient ever": {"hessian": [[4, 0], [0, "0.1"]], **RMSPROP, "x0": "0.3,0"},
    "chaotic": {"loss": WELL, "optimizer": "gd", "lr": "1.2", "x0": "-0.9"},
    "nesterov": {"loss": VALLEY, "optimizer": "nesterov", "momentum": "0.5", "x0": "2.5,0.1"},
}


@pytest.mark.parametrize("name", FOLLOWED)
@pytest.mark.parametrize(("balls", "steps"), [(InArb, 150), (InFloats, 25)])
def test_the_enclosure_holds_an_independent_run(name, balls, steps):
    problem = verify.problem(**FOLLOWED[name])
    with precision(128):
        run = Tracker(Steps(problem, balls()))
        for _ in range(steps):
            run.advance()
        weights = [x + o for x, o in zip(run.steps.map.weights(run.box), problem.loss.origin)]
    assert all(encloses(x, true, 1e-9) for x, true in zip(weights, oracle(problem, steps)))


@pytest.mark.parametrize("name", ["torch", "centered", "no gradient at first", "no gradient ever"])
@pytest.mark.parametrize("balls", [InArb, InFloats])
def test_the_enclosure_holds_every_run_from_a_box(name, balls):
    """A start that is wide makes the slopes matter, also where the memory has no derivative."""
    problem, random = verify.problem(**FOLLOWED[name]), np.random.default_rng(0)
    with precision(128):
        steps = Steps(problem, balls())
        run = Tracker(steps)
        run.loose = [arb(1e-12)] * problem.size
        others = [
            [x + 1e-12 * sign for x, sign in zip(run.centre, signs)]
            for signs in random.choice([-1, 1], (6, problem.size)).tolist()
        ]
        for age in range(20):
            run.advance()
            others = [[x.mid() for x in steps.step(z, steps.powers(age))] for z in others]
            assert all(box.contains(x) for z in others for box, x in zip(run.box, z))


def proved(**problem):
    """By the checker alone, which needs no kernel."""
    result = decide("run", problem := verify.problem(**problem), {"steps": 10**5, "period": 4})
    assert result.proved, result.statement
    return problem, result


@pytest.mark.parametrize(
    ("name", "limit"),
    [("no gradient at first", "period-two"), ("no gradient ever", "period-two")],
)
def test_an_orbit_is_reached_in_the_stated_phase(name, limit):
    problem, result = proved(**FOLLOWED[name])
    values, end = result.values, oracle(problem, 1600)
    assert values["limit"] == limit
    assert all(abs(float(x) - true) < 1e-17 for x, true in zip(values["weights"], end))
    assert holds(values["amplitude"], max(abs(end)))


def test_a_longer_cycle():
    problem, result = proved(loss=WELL, optimizer="gd", lr="1.1", x0="-0.9")
    assert (result.values["limit"], result.values["period"]) == ("periodic", 4)
    assert holds(result.values["weights"][0], oracle(problem, 2000)[0])


@pytest.mark.slow
def test_bias_correction_chooses_the_well():
    settings = {"loss": WELL, "optimizer": "adam", "lr": "0.1", "eps": "0.02"}
    _, real = proved(**settings, x0="2")
    _, limit = proved(**settings, start="20,0,0")
    assert float(real.values["minimum"][0]) == pytest.approx(0.94564927392)
    assert float(limit.values["minimum"][0]) == pytest.approx(-1.04668, abs=1e-5)


def test_only_a_state_of_the_autonomous_map_is_without_bias_correction():
    settings = {"loss": WELL, "optimizer": "adam", "lr": "0.1", "eps": "0.1", "beta2": "0.5"}
    (_, real), (_, limit) = proved(**settings, x0="1"), proved(**settings, start="10,0,0")
    assert "with bias correction" in real.statement and "without" not in real.statement
    assert "without bias correction" in limit.statement


def test_the_rest_of_a_decoupled_decay():
    settings = FOLLOWED["adamw"] | {"lr": "0.05", "beta1": "0.5", "beta2": "0.6", "eps": "0.2"}
    problem, result = proved(**settings)
    assert (result.values["limit"], result.values["period"]) == ("periodic", 1)
    assert all(map(holds, result.values["weights"], oracle(problem, 600)))
    assert proved(**settings | {"minimum": "0"})[1].values["limit"] == "minimum"


def test_a_minimum_that_is_not_the_least_is_called_local():
    _, result = proved(loss=WELL, optimizer="gd", lr="0.1", x0="2")
    assert "a strict local minimum" in result.plain and "the minimum" not in result.plain


def test_the_loss_of_a_network_is_said_to_include_its_decay():
    torch = pytest.importorskip("torch")
    model, ones = torch.nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    torch.nn.init.zeros_(model.weight)
    network = {"model": model, "data": (ones, ones), "criterion": torch.nn.MSELoss()}
    _, result = proved(**network, optimizer="gd", lr="1/4", weight_decay=2)
    assert 0.5 in result.values["minimum"][0] and "with its decay" in result.plain


def test_a_global_theorem_needs_no_steps():
    _, result = proved(hessian=A, lr="1e-9", minimum="3,-1", x0="1e9,0")
    assert result.values["steps"] == 0 and 3 in result.values["sharpness"]
    assert [float(x) for x in result.values["minimum"]] == [3, -1]
    assert "measured from" not in result.statement


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "gd", "lr": "2/5"},
        {"optimizer": "heavy-ball", "lr": "0.1", "momentum": "0.5"},
        {"optimizer": "nesterov", "lr": "0.1", "momentum": "0.5"},
        {"optimizer": "adam", "lr": "0.05", "eps": "0.2", "beta1": "0.5", "beta2": "0.6"},
    ],
)
def test_a_minimum_that_is_not_isolated(settings):
    problem, result = proved(loss=VALLEY, x0="5/2,1/10", **settings)
    x, y = oracle(problem, 1000)
    assert all(map(holds, result.values["minimum"], (x, y)))
    assert holds(result.values["sharpness"], x * x + y * y)
    assert "the residuals contract" in result.statement  # along the valley the steps do not


@pytest.mark.parametrize("balls", [InArb, InFloats])
def test_the_travel_in_a_valley_is_bounded_and_limited(balls):
    def reach(x0, lr="0.05"):
        problem = verify.problem(loss=VALLEY, optimizer="heavy-ball", lr=lr, momentum="0.5", x0=x0)
        with precision(192):
            run = Tracker(steps := Steps(problem, balls()))
            return problem, Valley(steps, valley_of(problem)).limit(run.centre, run.radii, 0)

    problem, bounds = reach("2,0.5001")
    moved = abs(oracle(problem, 300) - np.vectorize(number)(problem.x0))
    assert all(true < float(bound) < 30 * true for bound, true in zip(bounds, moved))
    for far in (["2,0.9"], ["2,0.5001", "0.8"]):
        with pytest.raises(Undecided):
            reach(*far)


@pytest.mark.parametrize(
    ("loss", "count"),
    [("((x*y-1)**2+2*z**4*x**2)/3", 2), ("(x*y-1)**2+1", 0), ("(x*y)**2-z**2", 0), ("x**2*y", 0)],
)
def test_only_visible_squares_count(loss, count):
    squares = verify.problem(loss=loss).loss.sum_of_squares
    assert len(squares.weights if squares else ()) == count


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"loss": WELL, "lr": "1.2", "x0": "-0.9"}, "chaotic"),
        ({"loss": "(w**2-1)**2/4", "lr": "0.1", "x0": "0"}, "boundary of a basin"),
        ({"loss": WELL, "lr": "1", "x0": "5"}, "diverges"),
        ({"loss": WELL, "lr": "0.1"}, "needs a start"),
    ],
)
def test_what_is_undecided_has_its_reason(settings, reason):
    [result] = verify.prove("run", verify.problem(optimizer="gd", **settings))
    assert result.verdict == "undecided" and reason in result.statement


def test_the_checker_proves_no_chaotic_or_diverging_run():
    chaotic = verify.problem(**FOLLOWED["chaotic"])
    assert "chaotic" in decide("run", chaotic, {"steps": 600}).statement
    assert "diverge" in decide("run", chaotic.replace(lr=9), {"steps": 600}).statement


def test_the_checker_raises_its_own_precision():
    """This start is within 1e-100 of a maximum, which 192 bits cannot tell from it."""
    settings = {"loss": "((w-1)**2-1)**2/4", "optimizer": "gd", "lr": "0.7"}
    for sign in (1, -1):
        problem = verify.problem(**settings, x0=[1 + Fraction(sign, 10**100)])
        assert 1 + sign in decide("run", problem, {"steps": 600}).values["minimum"][0]


@pytest.mark.parametrize(("limit", "value"), [("MAX_BITS", 192), ("affordable_steps", None)])
def test_the_precision_is_raised_only_within_the_limits(monkeypatch, limit, value):
    start = [1 + Fraction(1, 10**100)]
    problem = verify.problem(loss="((w-1)**2-1)**2/4", optimizer="gd", lr="0.7", x0=start)
    value = value or (lambda _, bits: 10**6 * (bits == 192))
    monkeypatch.setattr(f"verify.checker.runs.work.{limit}", value)
    assert "even at 192 bits" in decide("run", problem, {"steps": 600}).statement


def test_a_certificate_fails_if_its_start_is_moved_or_its_steps_are_cut():
    problem = verify.problem(loss=WELL, optimizer="gd", lr="0.1", x0="2")
    document = verify.prove("run", problem).to_dict()
    assert audit(listed(document)).holds
    document["problem"]["x0"] = ["-2"]
    assert "does not confirm" in audit(listed(document)).conclusion
    assert not decide("run", problem, {"steps": 3}).proved


def listed(document):
    return json.loads(json.dumps(document))


def test_floats_give_way_to_arb(monkeypatch):
    problem = verify.problem(
        np.eye(11), optimizer="adam", eps="1", lr="0.5", beta2="0.001", beta1="0.001", x0=[0] * 11
    )
    certificate = verify.Certificate(problem, [decide("run", problem, {"steps": 0})])
    assert certificate.proved and verify.check(certificate).trusts_floats
    monkeypatch.delattr(InFloats, "times")
    again = verify.check(certificate, arb_only=True)
    assert again.holds and not again.trusts_floats


def test_work_is_limited():
    problem = verify.problem(np.eye(30) + 1, x0=[1] * 30)
    assert "limit on work" in decide("run", problem, {"steps": 10**6}).statement
    assert "malformed" in decide("run", problem, {"bits": 10**6}).statement


def test_the_matrices_of_a_cycle_are_limited(monkeypatch):
    problem, result = proved(loss=WELL, optimizer="gd", lr="1.1", x0="-0.9")
    monkeypatch.setattr("verify.checker.runs.work.MAX_ENTRIES", 3, raising=False)
    assert "limit on memory" in decide("run", problem, {**result.witness, "steps": 300}).statement


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        assert not decide("run", problem, {"steps": steps}).proved
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    problem = verify.problem(loss="w", optimizer="gd", lr="0.1", x0="2")
    _, short, long = map(peak, (10, 100, 1000))
    assert long < short + 20_000


def test_certify_follows_only_a_start_that_the_user_gave():
    settings = {"loss": WELL, "optimizer": "gd", "lr": "0.1"}
    assert "run" not in verify.certify(verify.problem(**settings))
    certificate = verify.certify(verify.problem(**settings, x0="2"))
    assert certificate["run"].proved and not any("not at the" in s for s in certificate.summary)
    elsewhere = explore(verify.problem(**settings, x0="-2"))
    assert "not at the limit" in ended_elsewhere([certificate["run"]], elsewhere)[0]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Adam", {"lr": 0.1, "eps": 0.02, "betas": (0.9, 0.95)}),
        ("RMSprop", {"lr": 0.1, "momentum": 0.5, "centered": True}),
        ("SGD", {"lr": 0.05, "momentum": 0.9, "nesterov": True}),
    ],
)
def test_a_live_optimizer_goes_on_as_in_pytorch(kind, settings):
    torch = pytest.importorskip("torch")
    from tests.networks import cases

    fresh = cases.build("softmax-iris-rmsprop", on_orbit=False)
    fresh["optimizer"] = getattr(torch.optim, kind)(fresh["model"].parameters(), **settings)
    cases.train(5, **fresh)
    with precision(192):
        run = Tracker(Steps(verify.problem(**fresh), InFloats()))
        for _ in range(5):
            run.advance()
        weights = np.array(run.steps.map.weights(run.centre), dtype=float)
    cases.train(5, **fresh)
    assert weights == pytest.approx(cases.weights(fresh["model"]), abs=1e-12)


def test_a_network_on_its_orbit():
    pytest.importorskip("torch")
    from tests.networks import cases

    values = decide("run", cases.problem("relu-iris-gd")).values
    assert float(values["amplitude"]) == pytest.approx(0.02620330389)


@pytest.mark.slow
def test_default_rmsprop_on_diabetes():
    hessian = Path(__file__).parents[2] / "data" / "diabetes.txt"
    [result] = verify.prove("run", problem := verify.problem(hessian, x0=[1] * 10))
    with mp.workdps(600):
        assert all(map(holds, result.values["weights"], oracle(problem, 16_000)))
