"""Boxes of settings: which claims take them, and `threshold` over one."""

import numpy as np
import pytest
from flint import fmpq

import verify
from verify.core.results import claim_module, claim_names, decide

A = [[2, 1], [1, 2]]
BOXES = [
    {"eps": "1e-12:1", "beta": "0.1:0.999"},
    {"eps": "0.01:4", "eps_inside": True, "momentum": "0.1:0.9", "centered": True},
    {"optimizer": "adam", "eps": "1e-8:1e-3", "beta1": "0:0.99", "beta2": "0.5:0.999"},
    {"optimizer": "adam", "weight_decay": "0.001:0.009", "decoupled": True, "minimum": 0},
    {"optimizer": "gd"},
    {"optimizer": "heavy-ball", "momentum": "0:0.99"},
    {"optimizer": "nesterov", "momentum": "0:0.99"},
]


@pytest.mark.parametrize("settings", BOXES)
@pytest.mark.parametrize(("lr", "side"), [("1e-15:1e-13", "below"), ("10:100", "above")])
def test_a_threshold_over_a_box_holds_inside_it(settings, lr, side):
    problem, random = verify.problem(A, lr=lr, **settings), np.random.default_rng(0)
    [box] = verify.prove("threshold", problem)
    assert box.values["side"] == side and "for every lr in [" in box.statement
    assert "for every lr in [" in box.plain and box.values["lr_critical"] > 0
    for _ in range(10):
        shares = (fmpq(int(k), 1000) for k in random.integers(1, 1000, len(problem.box)))
        inside = {name: a + t * (b - a) for (name, (a, b)), t in zip(problem.box.items(), shares)}
        values = decide("threshold", problem.replace(**inside), box.witness).values
        assert values["side"] == side
        assert all(end in box.values["lr_critical"] for end in values["lr_critical"])
        assert box.values["converges"] in (values["converges"], "locally")


def test_a_box_does_not_call_adam_safe_where_it_cycles():
    settings = {"optimizer": "adam", "beta1": "0:0.99", "beta2": "0.9", "eps": "1e-3"}
    [result] = verify.prove("threshold", verify.problem([[1]], lr="1e-9:1e-3", **settings))
    assert (result.values["converges"], result.values["lr_safe"]) == ("locally", None)


@pytest.mark.parametrize(
    "loss", [{"hessian": [[2]]}, {"hessian": [[1, 1], [1, 1]]}, {"loss": "w**2 + w**4"}]
)
def test_a_box_that_meets_the_threshold_is_undecided(loss):
    """h* = ε, so only the corner of high lr and low ε can reach it."""
    for top, verdict in [("0.999", "proved"), ("1", "undecided"), ("1.001", "undecided")]:
        problem = verify.problem(**loss, lr=f"0.5:{top}", eps="1:2")
        assert verify.prove("threshold", problem)[0].verdict == verdict


def test_a_box_can_lie_at_the_threshold():
    [result] = verify.prove("threshold", verify.problem([[2]], lr=1, eps=1, beta="0.1:0.9"))
    assert (result.values["side"], result.values["converges"]) == ("at", "everywhere")


def test_a_range_that_reaches_undamped_momentum_is_undecided():
    problem = verify.problem(A, optimizer="heavy-ball", lr="0.1", momentum="0.5:1")
    assert verify.prove("threshold", problem)[0].verdict == "undecided"


@pytest.mark.parametrize(
    "claim", [name for name in claim_names() if not hasattr(claim_module(name), "OVER_A_BOX")]
)
def test_other_claims_refuse_a_box(claim):
    problem = verify.problem(A, lr="0.1:0.2", eps="0.01:0.02")
    with pytest.raises(verify.InputError, match=f"{claim} needs .* lr and eps"):
        verify.prove(claim, problem)
    assert decide(claim, problem).verdict == "undecided"


def test_a_box_on_the_command_line(cli, tmp_path):
    flags = ["--hessian", A, "--lr", "1e-10:1e-9", "--eps", "1e-8:1e-7"]
    assert cli("prove", "threshold", *flags, "-o", path := tmp_path / "c.json").code == 0
    assert cli("check", path).code == cli("report", path, "-o", tmp_path / "c.html").code == 0
    for command in ("lyapunov", "circle"):
        run = cli(command, *flags)
        assert run.code == 2 and "range" in run.err
    path.write_text(path.read_text().replace('"1/100000000:', '"1/1000000000:'))
    assert cli("check", path).code == 1
