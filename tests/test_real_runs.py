"""Answers that must be about the user's run: their minimum, their decay, and what "safe" means."""

import copy
import math
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest

import verify
from verify.core.results import decide
from verify.model.exact import rational
from verify.model.problem import History

A = [[2, 1], [1, 2]]
ADAMW = {"optimizer": "adamw", "lr": "0.015", "eps": "1e-3"}
HIMMELBLAU = "(x**2+y-11)**2+(x+y**2-7)**2"


def said(**settings):
    return verify.certify(verify.problem(**settings)).summary


def rest(**settings):
    return verify.prove("periodic", verify.problem(**settings), period=1)[0]


@pytest.mark.parametrize("source", [{"hessian": A}, {"spectrum": "1,3"}])
def test_decoupled_decay_on_a_hessian_requires_the_minimum(source):
    with pytest.raises(verify.InputError, match="give minimum"):
        verify.problem(**source, **ADAMW)


@pytest.mark.parametrize(
    "loss",
    [
        {"hessian": A, "minimum": "30,-50"},
        pytest.param({"loss": "(x-30)**2 + (x-30)*(y+50) + (y+50)**2"}, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_adamw_rests_off_a_minimum_that_would_be_unstable_at_the_origin(loss):
    assert verify.prove("threshold", verify.problem(A, minimum=0, **ADAMW))[0].values["side"] == (
        "above"
    )
    problem = verify.problem(**loss, **ADAMW, x0="29,-49")
    certificate = verify.certify(problem)
    values = certificate["periodic"].values
    assert (values["period"], values["unstable"]) == (1, 0)
    weights = [float(w) for w in values["weights"]]
    assert weights == pytest.approx([29.999380971596, -49.999190501988], abs=1e-12)
    assert "unstable" not in " ".join(certificate.summary) and "threshold" not in certificate
    assert verify.check(certificate).certificate.problem == problem
    radius = math.exp(verify.lyapunov(problem, count=1).exponents[0])
    assert radius == pytest.approx(0.9994975, abs=2e-5)


def test_no_theorem_about_the_origin_reaches_a_moved_minimum():
    problem = verify.problem(A, minimum="30,-50", **ADAMW)
    at_origin = verify.prove("period-two", verify.problem(A, minimum=0, **ADAMW))[0]
    assert at_origin.proved and not problem.even
    assert decide("period-two", problem, at_origin.witness).verdict == "undecided"
    for claim in ("threshold", "trapping", "census"):
        assert verify.prove(claim, problem).verdict == "undecided"


def test_a_false_point_of_rest_is_rejected():
    result = rest(hessian=A, minimum="30,-50", **ADAMW)
    box = result.witness["rest"]
    moved = {**box, "point": ["2000", "-3333.3"], "radius": "1e-6"}
    flipped = {**box, "frame": {**box["frame"], "unstable": 1}}
    for false in (moved, flipped):
        assert not decide("periodic", result.problem, {"rest": false}).proved
    for other in (result.problem.replace(weight_decay=0), verify.problem(A, optimizer="adam")):
        assert not decide("periodic", other, result.witness).proved


@pytest.mark.parametrize(
    ("minimum", "weights"),
    [("3,0", [3 - 1e-8 * 0.03 / 0.97, 0]), ("300,-1", [100 - 1e-6 / 200, -1 + 1e-10 / 0.99])],
)
def test_rest_with_an_idle_coordinate_or_beyond_the_reach_of_the_decay(minimum, weights):
    """With a unit Hessian each weight solves λx = −g/(|g| + ε), for g = x − x*."""
    result = rest(hessian=np.eye(2), minimum=minimum, optimizer="adamw")
    assert [float(w) for w in result.values["weights"]] == pytest.approx(weights, abs=1e-13)
    assert result.values["unstable"] == 2 - (minimum == "300,-1")


def test_a_centered_rule_at_rest_has_no_derivative():
    result = rest(hessian=A, minimum="1,2", like="keras", centered=True, weight_decay="0.1")
    assert result.verdict == "undecided" and "no derivative" in result.statement


def test_a_two_cycle_of_adamw_off_the_origin_is_proved():
    settings = {"optimizer": "adamw", "beta1": "0.1", "beta2": "0.9", "eps": "0.1", "lr": "0.3"}
    problem = verify.problem([[2]], minimum=3, **settings)
    result = verify.prove("period-two", problem)[0]
    assert result.proved and (result.values["period"], result.values["unstable"]) == (2, 0)


def test_a_minimum_only_moves_the_runs_of_other_rules():
    moved = verify.problem(A, minimum=[30, -50], x0=[31, -50], lr="0.01")
    centred = verify.problem(A, x0=[1, 0], lr="0.01")
    lines = [re.sub("; but first.* stay", "", line) for line in verify.certify(moved).summary]
    assert lines == verify.certify(centred).summary
    paths = [verify.schedule(problem, 20).weights for problem in (moved, centred)]
    assert paths[0] - [30, -50] == pytest.approx(paths[1])
    ends = [
        verify.survey(problem, {"x1": [x]}, workers=1)["final"].values
        for problem, x in ((moved, 32), (centred, 2))
    ]
    assert (ends[0] == ends[1]).all()


def test_a_coupled_decay_moves_the_minimum():
    problem = verify.problem([[3]], minimum=4, optimizer="gd", lr="0.1", weight_decay=1)
    assert float(verify.prove("threshold", problem)[0].values["minimum"][0]) == 3
    flat = verify.problem(np.ones((2, 2)), minimum=[1, 0], optimizer="gd", weight_decay="1e-17")
    assert "100000000000000000/200000000000000001" in decide("threshold", flat).values["minimum"][0]


@pytest.mark.parametrize("claim", ["period-two", "sharp-trapping"])
def test_a_quadratic_formula_keeps_its_constant(claim):
    rule = {"decoupled": True, "weight_decay": "0.1"} if claim == "period-two" else {}
    spelled, given = (
        verify.prove(claim, verify.problem(**source, **rule))[0]
        for source in ({"loss": "w**2 + exp(1)"}, {"hessian": [[2]], "minimum": 0})
    )
    assert float(spelled.values["loss"] - given.values["loss"]) == pytest.approx(math.e)
    assert spelled.plain == given.plain


def test_a_vector_that_cannot_be_opened_is_bad_input(tmp_path):
    for path in (tmp_path, tmp_path / "missing.txt"):
        with pytest.raises(verify.InputError, match=f"x0: .*{path.name}: "):
            verify.problem([[2]], x0=path)


def test_a_minimum_is_read_from_a_file(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.array([30.0, -50.0]))
    (tmp_path / "b.txt").write_text("\ufeff30\r\n-50\r\n", encoding="utf-8")
    (tmp_path / "c.csv").write_text("30,0\n-50,0\n")
    flags = ("prove", "threshold", "--hessian", "[[2,1],[1,2]]", "--json", "--minimum")
    for source in (tmp_path / "a.npy", tmp_path / "b.txt", "30,-50"):
        assert cli(*flags, source).json()["problem"]["minimum"] == ["30", "-50"]
    assert "one row or one column" in cli(*flags, tmp_path / "c.csv").err
    assert "needs 2 numbers" in cli(*flags, "1,2,3").err
    assert "for a Hessian" in cli("certify", "--loss", "w**2", "--minimum", "0").err


@pytest.mark.parametrize(
    "settings",
    [
        {
            "hessian": [[1]],
            "optimizer": "adam",
            "beta1": "0.99",
            "beta2": "0.9",
            "eps": "1e-3",
            "lr": "0.04",
        },
        {"loss": "w**2+1000*w**4", "optimizer": "gd", "lr": "0.1"},
        {"hessian": [[1]], "optimizer": "heavy-ball", "momentum": 1, "lr": "0.1"},
    ],
)
def test_a_local_threshold_is_not_called_safe(settings):
    [result] = verify.prove("threshold", verify.problem(**settings))
    assert result.values["lr_safe"] is None and "safe" not in result.plain


def test_only_rates_below_the_threshold_are_safe():
    [result] = verify.prove("threshold", verify.problem([[4]], optimizer="gd", lr="0.1"))
    assert "Any rate below 0.5 is safe" in result.plain and "1/2" in result.values["lr_safe"]


def test_each_sentence_says_that_it_is_about_the_model():
    diverges = next(line for line in said(hessian=[[4]], optimizer="gd", lr=1) if "every" in line)
    assert "almost every start diverges" in diverges and "quadratic model" in diverges
    for line in said(hessian=A, optimizer="adamw", minimum=0):
        if line.startswith("Proved"):
            assert "minimum at the origin" in line and "without bias correction" in line


def test_the_unstable_minima_are_not_lost_among_the_stable():
    summary = " ".join(said(loss=HIMMELBLAU, optimizer="gd", lr="0.02", x0="0,0"))
    assert summary.count("The minimum is unstable") == summary.count("near enough") == 2
    assert "(0.0149493)" in summary and "(0.0189719)" in summary


@pytest.mark.parametrize("claim", ["sharp-trapping", "census", "trapping", "cone", "corners"])
@pytest.mark.parametrize("loss", ["w**2", "(w - 3)**2"])
def test_a_quadratic_formula_gets_the_theorems_of_its_hessian(claim, loss):
    spelled, given = (
        verify.prove(claim, verify.problem(**source))
        for source in ({"loss": loss}, {"hessian": [[2]]})
    )
    assert spelled.proved and [r.values for r in spelled] == [r.values for r in given]
    if claim != "sharp-trapping":  # which speaks of x − x*
        assert ("measured from the minimum" in spelled[0].statement) == ("3" in loss)
    assert verify.check(spelled).holds
    assert verify.prove(claim, verify.problem(loss=loss + " + w**4")).verdict == "undecided"


def test_one_orbit_in_two_forms_is_not_counted_twice():
    problem = verify.problem(loss="(w - 3)**2")
    pair, (_, antipodal) = verify.prove("period-two", problem)[0], verify.prove("corners", problem)
    with pytest.raises(ValueError, match="same object"):
        verify.Certificate(problem, [pair, antipodal])


def test_an_entropy_is_shown_as_a_bound_and_an_odd_loop_as_mirrored():
    certificate = verify.check("proofs/certificates/chaos_2d.json").certificate
    assert "entropy ≥ 0." in str(certificate) and "entropy ≥ 0." in str(certificate[0])
    odd = any(loop["length"] % 2 for loop in certificate[0].witness["loops"])
    assert odd and "mirror image" in certificate[0].statement


def test_a_certificate_can_be_pickled_and_copied():
    certificate = verify.certify(verify.problem(A, lr="1e-7"))
    for other in (pickle.loads(pickle.dumps(certificate)), copy.deepcopy(certificate)):  # noqa: S301
        assert other.to_json() == certificate.to_json()


@pytest.mark.parametrize(
    ("kind", "names"),
    [("Adam", ["exp_avg", "exp_avg_sq"]), ("RMSprop", ["momentum_buffer", "square_avg"])],
)
def test_a_run_with_a_history_goes_on_as_pytorch_does(kind, names):
    torch = pytest.importorskip("torch")
    x, path = torch.tensor([1.0, -2.0], dtype=torch.float64), []
    optimizer = getattr(torch.optim, kind)(
        [x], lr=0.1, **{"momentum": 0.5} if kind != "Adam" else {}
    )
    for step in range(12):
        if step == 5:
            buffers = [rational(b) for name in names for b in optimizer.state[x][name].tolist()]
            fresh = verify.problem(A, optimizer=optimizer, x0=x.tolist())
        x.grad = torch.tensor(A, dtype=torch.float64) @ x
        optimizer.step()
        path.append(x.tolist())
    problem = replace(fresh, history=History(5, tuple(buffers)))
    assert verify.schedule(problem, 7).weights[1:] == pytest.approx(np.array(path[5:]), abs=1e-14)
    assert verify.check(verify.prove("threshold", problem)).certificate.problem == problem
    with pytest.raises(verify.InputError, match="history"):
        replace(fresh, history=History(5, tuple(buffers[1:])))


def test_an_adam_whose_count_was_reset_has_made_no_step():
    torch = pytest.importorskip("torch")
    model, ones = torch.nn.Linear(1, 1), torch.ones(1, 1)
    optimizer, criterion = torch.optim.Adam(model.parameters()), torch.nn.MSELoss()
    criterion(model(ones), ones).backward()
    optimizer.step()
    for state in optimizer.state.values():
        state["step"].zero_()
    live = verify.problem(model=model, data=(ones, ones), criterion=criterion, optimizer=optimizer)
    assert live.history.steps == 0
