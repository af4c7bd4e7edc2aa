from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import verify
from verify.engine import curves
from verify.engine.starts import start
from verify.engine.system import System
from verify.model.motion import Motion
from verify.provers.observed import _sizes
from verify.report.runs import plot_run

A = np.array([[2.0, 1.0], [1.0, 3.0]])


def lines(axes):
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_the_curves_are_those_of_pytorchs_adam():
    torch = pytest.importorskip("torch")
    system = System(verify.problem(A, optimizer="adam", x0="0.3,-0.2"))
    whole = curves.follow(system).whole
    steps, sharpness = whole.sharpness()
    x = torch.tensor([0.3, -0.2], dtype=torch.float64)
    optimizer = torch.optim.Adam([x])
    for t in range(1, 41):
        x.grad = torch.tensor(A) @ x
        optimizer.step()
        root = (optimizer.state[x]["exp_avg_sq"].numpy() / (1 - 0.999**t)) ** 0.5
        divisors = (1 - 0.9**t) * (root + 1e-8)
        assert whole.losses[t] == pytest.approx(x.numpy() @ A @ x.numpy() / 2)
        assert sharpness[steps == t] == pytest.approx(np.linalg.eigvals(A / divisors).max())
    assert curves.threshold(system) == pytest.approx(38 / 0.001)
    assert np.median(sharpness[steps > 20_000]) == pytest.approx(38_000, rel=0.15)


def test_lanczos_agrees_with_the_dense_eigenvalue(monkeypatch):
    end = curves.follow(System(verify.problem(A))).end
    dense = end.sharpness()[1]
    monkeypatch.setattr(curves, "DENSE", 1)
    assert end.sharpness()[1] == pytest.approx(dense)
    assert dense == pytest.approx(2 / 0.01, rel=1e-2)


def test_only_what_is_proved_is_drawn_as_proved():
    problem = verify.problem(A, minimum="5,7")
    certificate = verify.certify(problem)
    loss, _, weight = plot_run(certificate).axes
    bound, orbit = certificate["sharp-trapping"].values, certificate["period-two"].values
    assert lines(loss)["proved: every run ends up below this"][0] == float(bound["loss"].high)
    assert lines(loss)["proved: mean on period-2 orbit"][0] == float(orbit["loss"])
    seen, *proved = (line.get_ydata() for line in weight.lines)
    assert sorted(seen[-2:]) == pytest.approx(sorted(y[0] for y in proved), abs=1e-5)
    bare = plot_run(verify.Certificate(problem, []))
    assert not any("proved" in label for axes in bare.axes for label in lines(axes))


@pytest.mark.parametrize(
    ("lr", "motion"), [("0.1", Motion.FIXED_POINT), ("1e9", Motion.DIVERGED)], ids=str
)
def test_a_run_that_rests_or_diverges_is_drawn(lr, motion):
    problem = verify.problem(A, optimizer="gd", lr=lr, x0="1,1")
    assert curves.follow(System(problem)).motion == motion
    _, sharpness = plot_run(verify.prove("threshold", problem)).axes
    seen, threshold, proved = (line.get_ydata()[-1] for line in sharpness.lines)
    assert seen == pytest.approx(proved) and threshold == pytest.approx(2 / float(lr))


def test_a_loss_that_underflows_is_drawn():
    problem = verify.problem([[2]], optimizer="gd", lr="0.146", x0="2.5")
    low, high = plot_run(verify.prove("periodic", problem)).axes[0].get_ylim()
    assert 0 < low < 1e-90 and 6.25 < high < 1e6


def test_observed_sizes_name_their_sample_and_the_decay():
    """Between spikes a short sample swings far less than the whole run did."""
    problem = verify.load_problem(Path(__file__).parents[1] / "data" / "format-2" / "network.json")
    system = System(problem)
    seen = SimpleNamespace(final=[start(system)])
    said = _sizes(SimpleNamespace(system=system, seen=seen, ages=[0]))
    assert "in 2,048 more steps the weights swung" in said and "with its decay, averaged" in said
