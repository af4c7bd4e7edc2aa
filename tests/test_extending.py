"""What docs/extending.md promises: an optimizer, a variant or a loss is one short definition."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sympy import sqrt

import verify
from verify.core.results import decide
from verify.model.loss import Loss
from verify.model.rules import (
    OPTIMIZERS,
    Argument,
    B,
    Rule,
    W,
    X,
    beta_1,
    beta_2,
    epsilon,
    h,
    m,
    q,
    rule,
    w,
)

HESSIAN = np.array([[2, 1], [1, 3]])
LAPROP = {"lr": "1e-7", "beta1": "0.1", "beta2": "0.9", "eps": "1e-8"}


def optimistic():
    return Rule("optimistic", "Optimistic descent", (w, m), (w - h * (2 * q - m), q), {"lr": "0.1"})


def laprop():
    memory = sqrt(beta_2 * W**2 + (1 - beta_2) * q**2)
    mean = beta_1 * B + (1 - beta_1) * q / (memory + epsilon / h)
    return Rule("laprop", "LaProp", (X, B, W), (X - mean, mean, memory), LAPROP)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(OPTIMIZERS, "optimistic", optimistic)
    monkeypatch.setitem(OPTIMIZERS, "laprop", laprop)
    yield
    rule.cache_clear()


def test_a_new_rule_has_the_exponents_of_its_characteristic_roots():
    found = verify.lyapunov(verify.problem([[1]], optimizer="optimistic", lr="0.25"))
    roots = np.roots([1, 2 * 0.25 - 1, -0.25])
    assert found.exponents == pytest.approx(sorted(np.log(abs(roots)))[::-1], abs=1e-4)


@pytest.mark.parametrize("claim, name", [("period-two", "w"), ("periodic", "state")])
def test_a_new_rule_has_its_two_cycle_proved_and_checked_again(claim, name, tmp_path, monkeypatch):
    if claim == "period-two":
        argued = optimistic().argued({Argument.ALTERNATION: ()})
        monkeypatch.setitem(OPTIMIZERS, "optimistic", lambda: argued)
    problem = verify.problem(loss="w**2/2 - w**4/4", optimizer="optimistic", lr="0.7")
    certificate = verify.prove(claim, problem)
    result = certificate[0]
    assert result.proved and result.values["unstable"] == 0
    # On w ↔ −w the step is 2w = 3h(w − w³).
    assert abs(float(result.values[name][0])) == pytest.approx(math.sqrt(1 - 2 / 2.1))
    certificate.save(tmp_path / "cycle.json")
    assert verify.check(tmp_path / "cycle.json").holds


def test_a_new_adaptive_rule_has_the_orbit_that_a_plain_loop_reaches():
    lr, first, second, eps = map(float, LAPROP.values())
    x, mean, v = np.array([lr, lr]), 0, 0
    for _ in range(2000):
        gradient = HESSIAN @ x
        v = second * v + (1 - second) * gradient**2
        mean = first * mean + (1 - first) * gradient / (np.sqrt(v) + eps)
        x = x - lr * mean
    result = verify.prove("period-two", verify.problem(HESSIAN, optimizer="laprop"))[0]
    assert result.proved and result.values["unstable"] == 0
    assert [abs(float(X)) for X in result.values["X"]] == pytest.approx(abs(x) / lr)


def test_a_new_rule_is_surveyed():
    problem = verify.problem(loss="w**2/2 - w**4/4", optimizer="optimistic")
    survey = verify.survey(problem, {"lr": ["0.6", "0.7"]}, workers=1)
    assert survey.data["period"].values.tolist() == [1, 2]


class Cubic(Loss):
    """w³/3 − w²/2, on which gradient descent is the logistic map with r = 1 + lr."""

    dimension = 1

    def value(self, numbers, x):
        return numbers.total(numbers.map(lambda w: w * w * (2 * w - 3) / 6, x))

    def gradient(self, numbers, x):
        return numbers.map(lambda w: w * (w - 1), x)

    def curvature(self, numbers, x, directions):
        return numbers.scaled(numbers.map(lambda w: 2 * w - 1, x), directions)

    def stored(self):
        return {"loss": "w**3/3 - w**2/2"}


class Bowl(Cubic):
    """An even, positive definite quadratic that does not say so."""

    def value(self, numbers, x):
        return numbers.total(numbers.map(lambda w: w * w, x))

    def gradient(self, numbers, x):
        return numbers.map(lambda w: 2 * w, x)

    def curvature(self, numbers, x, directions):
        return directions + directions


def on(loss, **settings):
    return replace(verify.problem([[2]], **settings), loss=loss)


def test_a_new_loss_is_surveyed_and_its_cells_proved():
    problem = on(Cubic(), optimizer="gd", x0="0.3")
    survey = verify.survey(problem, {"lr": ["1.5", "2.2", "2.9"]}, certify=True, workers=1)
    assert survey["period"].values.tolist() == [1, 2, 0] and survey.certified == 2
    assert survey["exponent"].values[2] == pytest.approx(0.494, abs=0.02)  # at r = 3.9


def test_a_new_loss_has_the_logistic_map_s_cycles_and_chaos():
    three = verify.prove("periodic", on(Cubic(), optimizer="gd", lr="2.835", x0="0.3"))
    assert (three[0].values["period"], three[0].values["unstable"]) == (3, 0)
    chaos = verify.prove("chaos", on(Cubic(), optimizer="gd", lr="2.9", x0="0.3"), loops=8)
    assert 0 < chaos[0].values["entropy"] < math.log(2)
    flip = verify.prove("flip", on(Cubic(), optimizer="gd", lr="1.9:2.1"), period=1)
    assert 2 in flip[0].values["at"]
    assert all(verify.check(certificate).holds for certificate in (three, chaos, flip))


UNEARNED = ["trapping", "sharp-trapping", "census", "cone", "corners", "collision", "genericity"]


def test_a_new_loss_has_no_theorem_that_it_has_not_earned():
    problem = on(Bowl())
    assert not problem.even and problem.quadratic is None
    for claim in UNEARNED:
        assert verify.prove(claim, problem).verdict == "undecided"
    below = problem.replace(lr="1e-9")
    assert verify.prove("threshold", below)[0].values["converges"] == "locally"
    assert [decide(claim, below).verdict for claim in ("period-two", "chaos")] == ["undecided"] * 2
    antipodal = verify.prove("period-two", verify.problem([[2]]))[0].witness
    assert not decide("period-two", problem, antipodal).proved


def doubled(base):
    """A variant that keeps its rule's name and switches, and takes twice the step."""
    return replace(base, update=(2 * base.update[0] - X, *base.update[1:]))


def with_a_new_switch(base):
    everything = dict.fromkeys(Argument, ("eps_inside", "centered"))
    return replace(doubled(base), options=("doubled",)).argued(everything)


@pytest.mark.parametrize("variant", [doubled, with_a_new_switch])
def test_a_new_variant_is_explored_and_has_no_theorem_that_it_has_not_earned(variant):
    plain = verify.problem([[2]], lr="0.07", eps="0.1", beta="0.9")
    assert verify.prove("threshold", plain)[0].values["converges"] == "everywhere"
    problem = replace(plain, rule=variant(plain.rule))
    for claim in ("threshold", *UNEARNED):
        assert verify.prove(claim, problem).verdict == "undecided"
    assert [decide(claim, problem).verdict for claim in ("period-two", "chaos")] == [
        "undecided"
    ] * 2
    assert verify.survey(problem, {"lr": ["0.04", "0.07"]})["period"].values.tolist() == [1, 2]
    orbit = verify.prove("periodic", problem)[0].values
    # On X ↔ −X the step is 2X = 2q/(|q| + ε/h), with q = 2X.
    assert orbit["period"] == 2 and abs(float(orbit["state"][0])) == pytest.approx(1 - 0.05 / 0.07)


def test_a_new_variant_has_chaos():
    plain = verify.problem(loss="w**3/3 - w**2/2", optimizer="gd", lr="1.45", x0="0.3")
    problem = replace(plain, rule=replace(plain.rule, update=(w - 2 * h * q,)))
    assert verify.prove("chaos", problem, loops=8).proved


def test_a_rule_that_is_not_odd_has_no_mirror():
    plain = verify.problem([[2]])
    biased = replace(plain.rule, update=(plain.rule.update[0] + h, plain.rule.update[1]))
    witness = verify.prove("period-two", plain)[0].witness
    problem = replace(plain, rule=biased)
    assert not (problem.even or problem.mirrored or decide("period-two", problem, witness).proved)


def test_a_switch_that_its_rule_does_not_record_is_refused(monkeypatch):
    monkeypatch.setitem(OPTIMIZERS, "gd", lambda clipped=False: rule("adam"))
    with pytest.raises(TypeError, match="record"):
        rule("gd", "clipped")
