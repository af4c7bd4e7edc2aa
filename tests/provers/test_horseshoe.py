import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import verify
from tests.oracle import Adaptive
from verify.certificates.audit import audit
from verify.engine.horseshoe.shadowing import crossing, sample, shadow, splitting, strides
from verify.engine.iterate import Iterate
from verify.engine.kernels.kernel import trajectory
from verify.engine.starts import start
from verify.engine.system import System

PAPER_2D = verify.problem(example="paper-2d", lr="3.75e-6")
QUARTIC = "w**2/2 - w**4/4"


def entropy(problem, **options):
    certificate = verify.prove("chaos", problem, **options)
    assert certificate.proved, certificate
    return float(certificate[0].values["entropy"])


@pytest.fixture(scope="module")
def chaotic():
    system = System(PAPER_2D)
    return Iterate(system), trajectory(system, start(system), 1025, 5000)


def test_a_disturbed_orbit_is_shadowed_by_a_true_one(chaotic):
    step, states = chaotic
    noisy = states + 1e-6 * np.random.default_rng(0).normal(size=states.shape)
    free = np.array([1.0, 0, 0, 0])
    found = shadow(step, noisy, lambda nodes: nodes * 0 + states.std(axis=0), 2, free)
    assert np.abs(step(found[:-1]) - found[1:]).max() < 1e-13
    assert np.abs(found - states).max() < 1e-3
    assert np.array_equal(found[0, 1:], noisy[0, 1:])


def test_the_splitting_is_invariant(chaotic):
    matrices = strides(*chaotic, 16)
    frames = splitting(matrices, [1, 2], None)
    links = np.linalg.solve(frames[1:], matrices @ frames[:-1])
    group = np.array([0, 1, 2, 2])
    assert np.abs(links[:, group[:, None] != group]).max() < 1e-8


def test_times_between_steps_are_read_off_a_smooth_orbit():
    def circle(times):
        return np.column_stack([np.cos(times / 10), np.sin(times / 10)])

    states, times = circle(np.arange(60)), np.array([0.5, 30.3, 59])
    assert np.abs(sample(states, times) - circle(times)).max() < 1e-7
    assert crossing(states, circle(times)[1], 28) == pytest.approx(30.3, abs=1e-9)


def test_chebyshevs_cubic_stays_below_its_entropy():
    assert 0.5 < entropy(verify.problem(loss=QUARTIC, optimizer="gd", lr=4), loops=24) < math.log(3)


def logistic(r):
    return verify.problem(loss="w**3/3 - w**2/2", optimizer="gd", lr=f"{r - 1:.6f}")


@pytest.mark.parametrize(("r", "known"), [(3.83, math.log((1 + 5**0.5) / 2)), (4.2, math.log(2))])
def test_a_horseshoe_that_repels_is_found(r, known):
    """Almost every run settles on a cycle of period three, or diverges."""
    assert known / 2 < entropy(logistic(r), loops=12) < known


@pytest.mark.parametrize("r", [2.5, 3.2, pytest.param(3.5699, marks=pytest.mark.slow)])
def test_a_map_of_entropy_zero_gets_no_proof(r):
    assert verify.prove("chaos", logistic(r)).verdict == "undecided"


@pytest.mark.slow
def test_chaos_in_narrow_bands_is_found():
    """Just past the accumulation of period doublings, the entropy is below ½·log 2."""
    problem = verify.problem(loss=QUARTIC, optimizer="gd", lr="3.32")
    assert 0.02 < entropy(problem, loops=8) < math.log(2) / 2


@pytest.mark.slow
def test_rmsprop_is_chaotic_and_its_witness_is_about_that_problem_only():
    certificate = verify.prove("chaos", PAPER_2D, loops=6)
    assert 0.005 < float(certificate[0].values["entropy"]) < 0.06
    document = certificate.to_dict()
    assert audit(document).holds
    document["problem"]["lr"] = "3.7501e-6"
    assert not audit(document).holds


VALLEY, FAST_ADAM = "(a*b - 1)**2", {"optimizer": "adam", "beta1": "0.5"}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("loss", "given"),
    [
        (VALLEY, {"optimizer": "heavy-ball", "momentum": "0.9", "x0": "0.01,-0.3", "lr": "0.136"}),
        (VALLEY, {**FAST_ADAM, "beta2": "0.5", "x0": "-0.3,-0.3", "lr": "0.115"}),
        (VALLEY, {"optimizer": "adam", "beta2": "0.9", "eps": "0.1", "lr": "0.0272"}),
        ("(a**2-1)**2 + (b-a)**2", {**FAST_ADAM, "beta2": "0.9", "eps": "0.01", "lr": "0.03"}),
        ("(w**2 - 1)**2", {"optimizer": "nesterov", "momentum": "0.9", "x0": "1", "lr": "0.273"}),
    ],
    ids=["neutral cycle", "no frame", "short turn", "one peak", "start at rest"],
)
def test_a_degenerate_search_ends_with_a_reason(loss, given, monkeypatch):
    monkeypatch.setattr("verify.provers.claims.chaos.BUDGET", 2 * 10**6)
    [result] = verify.prove("chaos", verify.problem(loss=loss, **given))
    assert result.verdict == "undecided" and "try another start or lr" in result.statement


def test_a_search_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr("verify.provers.claims.chaos.BUDGET", 1000)
    [result] = verify.prove("chaos", verify.problem(loss=QUARTIC, optimizer="gd", lr=4))
    assert result.verdict == "undecided" and "reached its limit" in result.statement


@pytest.mark.parametrize("loops", [1, 513, "9"])
def test_the_number_of_loops_is_validated(loops):
    with pytest.raises(verify.InputError, match="loops"):
        verify.prove("chaos", PAPER_2D, loops=loops)


def test_the_command_refutes_chaos_below_the_threshold(cli):
    assert cli("prove", "chaos", "--example", "paper-3d", "--lr", "1e-7").code == 1


@pytest.mark.slow
@pytest.mark.parametrize("lr", [2.88, 3.2, 3.26, 3.453, 3.68, 3.91, 4.16, 4.274, 5.31, 5.537])
def test_other_learning_rates_are_chaotic(lr):
    assert entropy(PAPER_2D.replace(lr=f"{lr}e-6"), loops=8) > 0


def stored(name):
    return json.loads((Path(__file__).parents[2] / f"proofs/certificates/{name}.json").read_text())


@pytest.fixture
def pytorch():
    return stored("chaos_pytorch")


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("chaos_window", 0.40, math.log((1 + 5**0.5) / 2)),
        ("chaos_logistic", 0.57, math.log(2)),
    ],
)
def test_a_stored_bound_is_a_little_below_the_known_entropy(name, low, high):
    assert low < float(stored(name)["results"][0]["witness"]["entropy"]) < high


def test_a_controlled_loop_is_an_orbit_of_an_independent_rmsprop(pytorch, digits):
    oracle = Adaptive(verify.problem(example="paper-3d", lr="0.01", beta="0.99", eps="1e-8"))
    witness = pytorch["results"][0]["witness"]
    loop = witness["loops"][0]
    state = loop["boxes"][-3]["centre"]
    for _ in range(loop["length"] - witness["stride"] * (len(loop["boxes"]) - 2)):
        state = np.array([-1, -1, -1, 1, 1, 1]) * oracle.normalized_step(list(state))
    landing = np.linalg.solve(
        witness["hub"]["frame"], state.astype(float) - witness["hub"]["centre"]
    )
    assert np.abs(landing).max() < 0.25


@pytest.mark.slow
def test_a_controlled_witness_fails_for_another_beta(pytorch):
    pytorch["problem"]["beta"] = "0.990001"
    assert "does not stretch" in audit(pytorch).conclusion


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"example": "paper-3d", "lr": "2.4e-6"},
        {"example": "paper-3d", "lr": "0.001", "beta": "0.9"},
        {"example": "paper-4d", "lr": "1.06e-6"},
    ],
)
def test_slower_memories_are_chaotic(options):
    assert entropy(verify.problem(**options)) > 0


def test_pytorchs_rmsprop_follows_the_entrance_from_its_own_empty_state():
    """The segment's middle stays in the first boxes, and its ends leave on opposite sides."""
    torch = pytest.importorskip("torch")
    document = stored("chaos_initial")
    witness = document["results"][0]["witness"]
    hessian = [[float(Fraction(x)) for x in row] for row in document["problem"]["hessian"]]
    low, high = np.array(witness["segment"]["ends"], dtype=float)
    weights = torch.tensor(np.array([low, (low + high) / 2, high]))
    optimizer = torch.optim.RMSprop([weights])
    for box in witness["segment"]["boxes"][:8]:
        for _ in range(witness["stride"]):
            weights.grad = weights @ torch.tensor(hessian, dtype=torch.float64)
            optimizer.step()
        states = torch.hstack([weights, optimizer.state[weights]["square_avg"].sqrt()]) / 0.01
        first, middle, last = np.linalg.solve(box["frame"], (states.numpy() - box["centre"]).T)[0]
        assert abs(middle) < 0.01 and first * last < 0 and min(abs(first), abs(last)) > 1


def test_pytorchs_default_adam_follows_the_entrance_through_its_first_quiet_stretch():
    """The weight falls below 1e-45 and grows back, and the bias correction lasts throughout."""
    torch = pytest.importorskip("torch")
    witness = stored("chaos_default_adam")["results"][0]["witness"]
    weight = torch.tensor(np.array(witness["segment"]["ends"], dtype=float).mean(axis=0))
    optimizer, sizes = torch.optim.Adam([weight]), []
    for box in witness["segment"]["boxes"][:60]:
        for _ in range(witness["stride"]):
            weight.grad = weight.clone()
            optimizer.step()
        buffers = optimizer.state[weight]
        state = torch.hstack([weight, buffers["exp_avg"], buffers["exp_avg_sq"].sqrt()]) / 1e-3
        assert abs(np.linalg.solve(box["frame"], state.numpy() - box["centre"])[0]) < 0.1
        sizes.append(abs(float(weight)))
    assert min(sizes) < 1e-45 < 1e-20 < sizes[-1]


@pytest.mark.slow
def test_adams_entrance_fails_for_the_bias_correction_of_keras():
    document = stored("chaos_default_adam")
    assert audit(document).holds
    document["problem"]["eps_uncorrected"] = True
    assert "does not stretch" in audit(document).conclusion


@pytest.mark.slow
@pytest.mark.parametrize("beta2", ["0.99", "0.995"])
def test_other_memories_of_adam_give_chaotic_runs(beta2):
    problem = verify.problem([[1]], optimizer="adam", beta2=beta2, x0=["0.002"])
    assert "segment" in verify.prove("chaos", problem)[0].values
