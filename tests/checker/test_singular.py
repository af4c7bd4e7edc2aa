"""Singular Hessians: which matrix is meant, what is proved of it, and what it must not inherit."""

import json

import mpmath as mp
import numpy as np
import pytest

import verify
from tests.oracle import Adaptive, holds, jacobian, middle
from verify.checker.cells import check_cells
from verify.core.results import claim_names, decide, range_mismatch
from verify.engine.kernels.kernel import trajectory
from verify.engine.starts import start
from verify.engine.system import System
from verify.losses.singular import stored_hessian
from verify.model.motion import Motion
from verify.surveys.grid import grid

A = [[2, 1, 3], [1, 1, 2], [3, 2, 5]]
NULL = np.array([1, 1, -1]) / np.sqrt(3)
# Each has its argument for a singular Hessian written out.
ARGUED = {"threshold", "period-two", "mean-gradient"}


def reference(**settings):
    return verify.problem(A, **{"eps": "0.01", "lr": "0.004", **settings})


def least_squares(kind, points=5, weights=14):
    X = np.random.default_rng(0).normal(size=(points, weights)).astype(kind)
    return X.T @ X / points


def test_the_reference_values(digits):
    [threshold] = verify.prove("threshold", reference())
    assert holds(threshold.values["lr_critical"], mp.mpf("0.02") / (4 + mp.sqrt(13)))
    assert (threshold.values["rank"], threshold.values["side"]) == (2, "above")
    [orbit] = verify.prove("period-two", reference())
    assert orbit.values["unstable"] == 0 and orbit.values["rank"] == 2
    assert float(orbit.values["loss"]) == pytest.approx(4.0389072315e-6, rel=1e-10)
    assert float(orbit.values["amplitude"]) == pytest.approx(7.7701102620e-4, rel=1e-10)
    assert reference().notes == ()


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("weights", [14, 130])
def test_a_rounded_matrix_is_replaced_once(kind, weights, tmp_path):
    given = least_squares(kind, weights=weights)
    certificate = verify.prove("threshold", verify.problem(given, optimizer="adam"))
    loss = certificate.problem.loss
    assert certificate[0].values["rank"] == 5 and "only up to rounding" in str(certificate)
    assert abs(np.array(loss.rows, float) - given).max() < 200 * np.finfo(kind).eps
    sharpness = np.linalg.eigvalsh(given.astype(float))[-1]
    assert float(certificate[0].values["lr_critical"]) == pytest.approx(38e-8 / sharpness)
    certificate.save(path := tmp_path / "c.json")
    stored = json.loads(path.read_text())["problem"]
    assert "hessian" not in stored and np.shape(stored["factor"]) == (5, weights)
    audit = verify.check(path)
    assert audit.holds and audit.certificate.problem.loss == loss


def test_the_rank_survives_bad_scaling_dead_weights_and_printing():
    scales = np.array([0, *np.logspace(-6, 6, 13)])
    loss = verify.problem(least_squares(np.float64) * scales * scales[:, None]).loss
    assert loss.rank == 5 and not any(loss.rows[0])
    for digits in (8, 12):
        printed = [[f"{x:.{digits}g}" for x in row] for row in least_squares(np.float64)]
        assert verify.problem(printed).loss.rank == 5


def test_exact_matrices_are_kept():
    assert verify.problem([[1, 1], [1, "1.00000000000000000001"]]).quadratic
    path = np.diff(np.eye(130), axis=0)
    loss = verify.problem(path.T @ path).loss
    assert loss.rank == 129 and (np.array(loss.rows, float) == path.T @ path).all()


def test_a_decay_that_rounding_hides_is_kept():
    problem = verify.problem(least_squares(np.float32), weight_decay="1e-12")
    assert float(problem.quadratic.extremes.least.low) == pytest.approx(1e-12, abs=1e-15)
    assert "of rank 5" in problem.notes[0]


@pytest.mark.parametrize("decay", ["0", "1e-12"])
def test_each_sentence_says_that_the_matrix_was_replaced(decay):
    """On the given matrix the runs diverge, so without that a sentence would be false."""
    problem = verify.problem([[1, "1.000001"], ["1.000001", 1]], optimizer="gd", weight_decay=decay)
    [result] = verify.prove("threshold", problem)
    assert result.values["converges"] == "everywhere"
    assert "rounded to 0" in result.scope and result.scope in result.statement
    assert "rounded" not in reference().scope


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[1, 2], [2, 1]], "least eigenvalue is about -1, .* Pass the model"),
        ([[1, 0], [0, -1e-9]], "least eigenvalue is about -1e-09"),
        ([[0, 1], [1, 0]], "least eigenvalue is about -1,"),
        (least_squares(np.float64) - 1e-9 * np.eye(14), "least eigenvalue is about -1e-09"),
        ([[0, 0], [0, 0]], "is zero"),
        # Small beside the greatest eigenvalue, but thousands of roundings in one entry.
        (1 + np.pad([[0, 2.0**-13], [2.0**-13, 0]], (0, 128)), "is about -0.000122"),
        ([[1e-320, 1], [1, 1e-320]], "least eigenvalue is about -1,"),
        ([["-1e-400"]], "greatest eigenvalue"),
    ],
)
def test_other_matrices_are_refused(matrix, cause):
    with pytest.raises(verify.InputError, match=cause):
        verify.problem(matrix)


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        ({"hessian": [["1", "1"], ["1", "0.99999999999999999"]]}, "negative eigenvalue"),
        ({"hessian": np.diag([1, 0, -1, *[0] * 12]).astype(str).tolist()}, "negative eigenvalue"),
        ({"factor": [["1", "2", "3"], ["2", "4", "6"]]}, "independent"),
        ({"factor": [["1", "0"], ["0", "1"]]}, "fewer rows"),
        ({"factor": [["1", "0", "1"], ["1"]]}, "must be a matrix"),
        ({"factor": [["1e50", "0"]]}, "too large"),
        ({"factor": [["1e-50", "0"]]}, "greatest eigenvalue"),
        ({"factor": [["1", "0"]], "hessian": [["1"]]}, "either"),
    ],
)
def test_a_certificate_is_never_rounded(stored, cause, tmp_path):
    document = {"format": 1, "problem": {"optimizer": "gd", "lr": "1", **stored}, "results": []}
    (path := tmp_path / "c.json").write_text(json.dumps(document))
    with pytest.raises(verify.InputError, match=cause):
        verify.check(path)


def test_a_negative_eigenvalue_too_small_for_floats_is_not_taken_for_zero():
    rows = np.zeros((130, 130), dtype=object)
    rows[:2, :2] = [[1, 1], [1, "0." + "9" * 60]]
    with pytest.raises(verify.InputError, match="not positive definite"):
        stored_hessian(rows.tolist())


@pytest.mark.parametrize("claim", sorted({*claim_names()} - ARGUED))
def test_no_other_claim_is_inherited(claim):
    for lr in ("0.001", "0.004"):  # below the threshold, some would refute
        problem = reference(lr=lr)
        problem = problem.replace(lr=f"1e-4:{lr}") if range_mismatch(claim, problem) else problem
        assert decide(claim, problem).verdict == "undecided"
        assert {result.verdict for result in verify.prove(claim, problem)} == {"undecided"}


@pytest.mark.parametrize("name", ["threshold_below", "trapping", "census_3d_1", "cone"])
def test_a_witness_does_not_survive_a_flat_direction(name, request):
    """The same witness, with the last row and column of the Hessian zeroed."""
    path = request.config.rootpath / f"proofs/certificates/{name}.json"
    result = verify.check(path).certificate[0]
    rows = np.array(result.problem.loss.rows, dtype=object)
    rows[-1], rows[:, -1] = 0, 0
    flat = verify.problem(rows.tolist(), **result.problem.settings)
    again = decide(result.claim, flat, result.witness)
    assert again.verdict == "undecided" or "to a minimum" in again.statement


@pytest.mark.parametrize(
    ("settings", "side", "converges", "safe"),
    [
        ({"eps": "0.5", "lr": "0.4"}, "below", "everywhere", True),
        ({"eps": "0.5", "lr": "0.5"}, "at", None, True),
        ({"optimizer": "adam", "lr": "1e-8"}, "below", "locally", False),
        ({"optimizer": "gd", "lr": "1"}, "at", "no", True),
        ({"optimizer": "nesterov", "momentum": "0.5", "lr": "0.7"}, "below", "everywhere", True),
        ({"optimizer": "heavy-ball", "momentum": "0.5", "lr": "2"}, "above", "no", True),
    ],
)
def test_fates(settings, side, converges, safe):
    [result] = verify.prove("threshold", verify.problem([[1, 1], [1, 1]], **settings))
    values = result.values
    assert (values["side"], values["converges"], bool(values["lr_safe"])) == (side, converges, safe)
    assert "the minimum" not in result.statement.lower() + result.plain.lower()


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "nesterov", "momentum": 1},
        {"optimizer": "heavy-ball", "momentum": "0.5:1"},
        {"optimizer": "adam", "weight_decay": "0.1", "decoupled": True, "minimum": 0},
        {"optimizer": "adam", "weight_decay": "0.1", "decoupled": True, "minimum": "1,2,4"},
    ],
)
def test_undamped_momentum_and_decoupled_decay_have_no_threshold(settings):
    [result] = verify.prove("threshold", verify.problem(A, lr="1e-12", **settings))
    assert result.verdict == "undecided"


def test_a_decoupled_decay_has_one_point_of_rest():
    problem = reference(optimizer="adam", weight_decay="0.1", decoupled=True, minimum=0)
    assert not problem.singular and not problem.quadratic
    assert verify.prove("periodic", problem, period=1)[0].values["unstable"] == 0


@pytest.mark.parametrize("settings", [{"lr": "0.2"}, {"optimizer": "adam", "lr": "0.1"}])
def test_multipliers_agree_with_the_oracle(settings, digits):
    problem = reference(**settings)
    oracle, counts = Adaptive(problem), []
    for result in verify.prove("period-two", problem):
        state = oracle.antipodal_state(oracle.orbit(list(map(middle, result.values["X"]))))
        matrix = jacobian(lambda z: oracle.step(oracle.step(z)), state)
        sizes = [abs(value) - 1 for value in mp.eig(matrix, right=False)]
        assert sum(abs(size) < 1e-30 for size in sizes) == 1
        assert result.values["unstable"] == sum(size > 1e-30 for size in sizes)
        counts.append(result.values["unstable"])
    assert max(counts) > 0


def test_false_orbits_are_rejected():
    witness = dict(verify.prove("period-two", reference())[0].witness)
    assert decide("period-two", reference(lr="0.002"), witness).verdict == "refuted"
    assert not decide("period-two", reference(lr="0.005"), witness).proved
    assert not decide("period-two", reference(), witness | {"point": ["0"] * 3}).proved
    frame = witness["frame"] | {"unstable": 1}
    assert not decide("period-two", reference(), witness | {"frame": frame}).proved


def test_linear_cycles():
    problem = verify.problem([[1, 1, 0], [1, 1, 0], [0, 0, 3]], optimizer="gd", lr=1)
    [result] = verify.prove("period-two", problem)
    assert (result.values["unstable"], result.values["inertia"]) == (1, [3, 1, 2])
    assert "about a minimum" in result.statement and "dimension 1" in result.statement
    assert verify.prove("period-two", problem.replace(lr="0.9"))[0].verdict == "refuted"


@pytest.mark.parametrize(
    ("lr", "variant"),
    [(0.002, {}), (0.004, {}), pytest.param(0.005, {"momentum": 0.3}, marks=pytest.mark.slow)],
)
def test_torch_ends_about_a_minimum_that_depends_on_the_start(lr, variant):
    torch = pytest.importorskip("torch")
    matrix = torch.tensor(A, dtype=torch.float64)
    weights = torch.tensor([[0.03, 0.01, -0.02], [1.01, 1.0, -1.0]], dtype=torch.float64)
    optimizer = torch.optim.RMSprop([weights], lr=lr, alpha=0.9, eps=0.01, **variant)
    certificate = verify.certify(verify.problem(A, optimizer=optimizer))
    for _ in range(1500):
        before, weights.grad = weights.numpy().copy(), weights @ matrix
        optimizer.step()
    centres, swings = (weights.numpy() + before) / 2, abs(weights.numpy() - before).max(1) / 2
    assert abs(centres @ np.array(A)).max() < 1e-12 and np.ptp(centres @ NULL) > 1
    orbits = [r for r in certificate if r.claim == "period-two" and r.proved]
    amplitude = float(orbits[0].values["amplitude"]) if orbits else 0
    assert swings == pytest.approx([amplitude] * 2, abs=1e-12)
    assert certificate[0].values["converges"] == ("no" if orbits else "everywhere")


def test_exponents_leave_out_the_null_space():
    spectrum = verify.lyapunov(verify.problem(A, optimizer="gd", lr="0.1"))
    eigenvalues = np.linalg.eigvalsh(A)[1:]
    assert spectrum.exponents == pytest.approx(np.log(1 - 0.1 * eigenvalues))
    assert "Left out: 1 more" in repr(spectrum)


@pytest.mark.slow
def test_exponents_of_a_large_hessian_leave_it_out_too():
    large = verify.problem(least_squares(np.float64), optimizer="gd", lr="0.1")
    eigenvalues = np.linalg.eigvalsh(least_squares(np.float64))[-5:]
    assert verify.lyapunov(large, 2000, 2000, 1).exponents == pytest.approx(
        np.log(1 - 0.1 * eigenvalues[:1]), rel=1e-3
    )


def test_a_wandering_run_is_classed_by_the_rest_of_its_state():
    problem = reference(optimizer="adam", beta1="0.7", beta2="0.3", lr="1")
    system = System(problem)
    assert np.ptp(trajectory(system, start(system), 50_000, 5000)[:, :3] @ NULL) > 0.2
    assert verify.lyapunov(problem, count=1).motion == "chaotic"
    assert verify.lyapunov(problem.replace(lr="0.1"), count=1).exponents[0] < -0.1  # a long cycle


def test_surveys_prove_cells_and_count_a_family_once(tmp_path):
    survey = verify.survey(reference(), {"lr": "0.001:0.004:4"}, certify=True, workers=1)
    assert survey.counts["fixed-point"] == survey.counts["period-two"] == 2
    survey.save(tmp_path / "s.nc")
    for arb_only in (False, True):
        audit = verify.check(tmp_path / "s.nc", arb_only=arb_only)
        assert audit.holds and "a family of period-two orbits in 2." in repr(audit)
    assert len(verify.attractors(reference())) == 1


def test_a_cell_whose_null_space_is_too_ill_conditioned_only_fails():
    rows = [[1, 1, 0], [1, "1." + "0" * 29 + "1", 0], [0, 0, 0]]
    cells = grid(verify.problem(rows, eps="0.5"), {"lr": [1]}).cells()
    state = np.array([[0.25, 0.25, 0, 0.5, 0.5, 0]])
    assert 0 in check_cells(cells, np.array([Motion.PERIOD_TWO]), state, np.array([""]))


def test_a_rounded_hessian_with_a_decay_says_so_when_it_is_loaded_again():
    """The user's own matrix, with its decay, is indefinite: runs on it do not converge."""
    problem = verify.problem([[1, 1], [1, 1 - 1e-7]], optimizer="gd", weight_decay="1e-9")
    [again] = verify.check(verify.prove("threshold", problem)).certificate
    assert "Every start converges" in again.statement and "rounded to 0" in again.statement
