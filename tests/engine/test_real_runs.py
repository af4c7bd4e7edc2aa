"""A run from weights is the framework's run, with Adam's bias correction."""

import numpy as np
import pytest

import verify
from verify.engine.batch import Batch
from verify.engine.classify import WINDOW
from verify.engine.exploration import explore
from verify.engine.kernels.kernel import Ensemble, trajectory
from verify.engine.starts import AUTONOMOUS, start
from verify.engine.sweep import Protocol
from verify.engine.system import System
from verify.model.motion import Motion
from verify.surveys.grid import grid
from verify.surveys.journal import Journal

torch = pytest.importorskip("torch")

WELLS = {"loss": "(w**2-1)**2/4+w/10", "optimizer": "adam", "eps": 0.02, "lr": 0.1}
RIGHT_WELL = 0.94564927392
A = [[2, 1], [1, 2]]
A10 = (np.eye(10) + 0.25 * np.eye(10, k=1) + 0.25 * np.eye(10, k=-1)).tolist()


def torch_run(hessian, x0, rates, kind="Adam", **settings):
    """The weights after each step, with one learning rate for each."""
    x, path = torch.tensor(x0, dtype=torch.float64), []
    optimizer = getattr(torch.optim, kind)([x], **settings)
    for rate in rates:
        optimizer.param_groups[0]["lr"] = float(rate)
        x.grad = torch.tensor(hessian, dtype=torch.float64) @ x
        optimizer.step()
        path.append(x.numpy().copy())
    return np.array(path)


@pytest.mark.parametrize("hessian", [A, A10])
def test_every_step_is_that_of_torch_through_the_end_of_the_correction(hessian):
    x0 = np.linspace(9, 20, len(hessian)).tolist()
    problem = verify.problem(hessian, optimizer="adam", lr=0.01, beta1=0.8, beta2=0.9, x0=x0)
    system, expected = System(problem), torch_run(hessian, x0, [0.01] * 600, betas=(0.8, 0.9))
    for discard in (0, 550):
        ours = 0.01 * trajectory(system, start(system), 600 - discard, discard, age=0)
        np.testing.assert_allclose(ours[:, : len(x0)], expected[discard:], rtol=1e-11)


def test_adamw_is_corrected_too():
    settings = {"lr": 0.01, "weight_decay": 0.1}
    problem = verify.problem(A, optimizer="adam", decoupled=True, minimum=0, x0="3,4", **settings)
    expected = torch_run(A, [3.0, 4.0], [0.01] * 50, "AdamW", **settings)
    np.testing.assert_allclose(verify.schedule(problem, 50).weights[1:], expected, rtol=1e-11)


def test_a_survey_stopped_under_another_revision_is_not_resumed(tmp_path):
    problem, output, earlier = verify.problem(**WELLS, x0="2"), tmp_path / "s.nc", Protocol()
    object.__setattr__(earlier, "revision", 1)
    Journal(output, grid(problem, "lr=0.1:0.11:2"), earlier, False).add(np.arange(1), {})
    with pytest.raises(verify.InputError, match="different survey"):
        verify.survey(problem, "lr=0.1:0.11:2", output=output)


def test_keras_adds_eps_before_the_correction():
    problem = verify.problem(A, optimizer="adam", eps_uncorrected=True, lr=0.01, eps=0.1, x0="3,4")
    x, m, v = np.array([3.0, 4.0]), 0, 0
    for t in range(1, 51):
        m, v = 0.9 * m + 0.1 * (A @ x), 0.999 * v + 0.001 * (A @ x) ** 2
        x = x - 0.01 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 0.1)
    np.testing.assert_allclose(verify.schedule(problem, 50).weights[-1], x, rtol=1e-11)


def test_every_tool_ends_in_the_well_that_torch_ends_in():
    problem = verify.problem(**WELLS, x0="2")
    ends = [
        verify.survey(problem, "lr=0.1:0.11:2")["final"].values[0],
        verify.survey(verify.problem(**WELLS), "x1=2:3:2")["final"].values[0],
        explore(problem).seen.final[0],
        verify.diagram(problem, "lr=0.1:0.11:2").states[0, -1],
        verify.diagram(problem, "lr=0.1:0.11:2", carry=True).states[0, -1],
        verify.attractors(problem, starts=1)[0].state,
        verify.periodic_orbit(problem).states[0],
        verify.plot_attractor(problem).axes[0].lines[0].get_xdata(),
    ]
    assert [0.1 * end[0] for end in ends] == pytest.approx([RIGHT_WELL] * len(ends), abs=1e-9)
    autonomous = verify.survey(verify.problem(**WELLS, start="20,0,0"), "lr=0.1:0.11:2")
    assert 0.1 * autonomous["final"].values[0, 0] == pytest.approx(-1.04668, abs=1e-5)


@pytest.mark.parametrize("name", ["Adam", "RMSprop"])
def test_varying_the_weights_empties_the_default_buffers(name):
    problem = verify.problem(example="paper-2d", optimizer=name.lower(), lr=0.01)
    found = verify.survey(problem, {"x1": [30], "x2": [40]}, discard=5, measure=7)
    beta = float(problem.settings.get("beta") or problem["beta2"])
    decays = {"betas": (0.9, beta)} if name == "Adam" else {"alpha": beta}
    rates, hessian = [0.01] * (12 + WINDOW), problem.loss.floats
    expected = torch_run(hessian, [30.0, 40.0], rates, name, eps=1e-7, **decays)[-1]
    np.testing.assert_allclose(0.01 * found["final"].values[0, 0, :2], expected, rtol=1e-11)


def test_a_correction_that_outlasts_the_run_goes_on_through_a_longer_one():
    problem = verify.problem(A, optimizer="adam", lr=0.01, x0="30,40")
    found = verify.survey(problem, {"beta2": [0.99999]}, discard=100, measure=200, longer=200)
    steps = int(found["steps"][0])
    expected = torch_run(A, [30.0, 40.0], [0.01] * steps, betas=(0.9, 0.99999))[-1]
    assert steps == 700 + 2 * WINDOW
    np.testing.assert_allclose(0.01 * found["final"].values[0, :2], expected, rtol=1e-9)


def test_a_schedule_keeps_counting_steps_across_its_reductions():
    problem = verify.problem(A, optimizer="adam", lr=0.01, x0="30,40")
    found = verify.schedule(problem, 200, window=10, tolerance=0.5)
    assert len(found.reductions) == 4
    expected = torch_run(A, [30.0, 40.0], found.lr[:-1])
    np.testing.assert_allclose(found.weights[1:], expected, rtol=1e-11)


def test_no_cell_retires_while_it_is_corrected():
    found = verify.survey(verify.problem(**WELLS, x0="2"), {"beta2": [0.9, 0.99]})
    assert (found["motion"] == Motion.FIXED_POINT).all()
    assert found["steps"][0] < 3700 < found["steps"][1] < 10_000  # 0.99ᵗ is 2⁻⁵⁴ at t = 3,725


def test_a_run_does_not_depend_on_the_age_of_its_neighbours():
    system = System(verify.problem(A, optimizer="adam", x0="0.1,0.2"))
    betas, ages = np.array([0.9, 0.99, 0.999, 0.9]), np.array([0, 0, 0, AUTONOMOUS])

    def run(rows):
        states = np.tile(start(system), (len(rows), 1))
        batch = Batch(system, len(rows), {"beta2": betas[rows]}, ages=ages[rows])
        ensemble = Ensemble(batch, states)
        ensemble.advance(1000)
        return np.hstack([ensemble.measure(4000), ensemble.record(3)[:, -1]])

    assert np.array_equal(run([0, 1, 2, 3]), np.vstack([run([k]) for k in range(4)]))


def test_each_sentence_says_what_was_run():
    own, others, _ = verify.certify(verify.problem([[1]], optimizer="adam", x0="1")).observed
    assert "from x0" in own and "(quadratic model; Adam with bias correction; constant" in own
    assert "quadratic model; Adam without bias" in others and "constant" in others
    for sentence in (said := verify.certify(verify.problem(**WELLS)).observed):
        assert sentence.endswith("(Adam with bias correction; constant learning rate).")
    assert "from a default start" in said[0]
