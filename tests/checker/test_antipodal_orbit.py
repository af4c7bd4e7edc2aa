import numpy as np
import pytest

import verify
from tests import oracle
from verify.core.results import Result, Verdict, decide


def orbits(*arguments, **settings):
    return verify.prove("period-two", verify.problem(*arguments, **settings))


@pytest.fixture(scope="module")
def paper():
    return orbits(example="paper-3d", lr="5e-7")


def test_the_papers_attracting_orbit(paper):
    X = [float(x) for x in paper[0].values["X"]]
    assert pytest.approx([0.253749016028, -0.346507330819, -0.233836049831], abs=6e-13) == X
    assert paper[0].values["unstable"] == 0


@pytest.mark.parametrize(
    ("lr", "count"), [("2e-7", 1), ("3e-7", 2), ("5e-7", 5), ("1.0514e-6", 9), ("3e-6", 13)]
)
def test_every_known_orbit_is_found(lr, count):
    assert [result.proved for result in orbits(example="paper-3d", lr=lr)] == [True] * count


@pytest.mark.parametrize(
    "settings",
    [
        {"example": "paper-3d", "lr": "6e-7"},
        {"example": "paper-2d", "lr": "3.75e-6"},
        {"hessian": [[3, 1], [1, 2]], "lr": "1e-3", "eps_inside": True},
        {"hessian": [[3, 1], [1, 2]], "lr": "1e-7", "optimizer": "adam", "beta1": "0.2"},
        {"hessian": [[1, 0], [0, 10]], "lr": "1e-8"},  # a stable block at rest
        {"hessian": [[1, 0], [0, 10]], "lr": "1e-7"},  # an unstable one
        {"hessian": [[2, 1, 0], [1, 2, 1], [0, 1, 2]], "lr": "1.2e-8"},  # at rest by symmetry
    ],
)
def test_orbits_and_their_stability_agree_with_the_oracle(settings, digits):
    certificate = orbits(**settings)
    optimizer = oracle.Adaptive(certificate.problem)
    for result in certificate:
        X = optimizer.orbit([oracle.middle(x) for x in result.values["X"]])
        for enclosure, x in zip(result.values["X"], X, strict=True):
            assert oracle.holds(enclosure, x) if abs(x) > 1e-50 else 0 in enclosure
        assert oracle.holds(result.values["amplitude"], optimizer.h * max(map(abs, X)))
        assert result.values["unstable"] == optimizer.unstable(X)


def test_the_identity_has_an_orbit_on_every_face():
    counts = sorted(result.values["unstable"] for result in orbits(np.eye(3)))
    assert counts == [0] * 4 + [1] * 6 + [2] * 3


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("zeros", [11, 29, 60])
def test_precision_rises_near_the_threshold(zeros, inside):
    lr, eps = "1." + "0" * zeros + "1", "2.25" if inside else "1.5"
    [result] = orbits([[2, 1], [1, 2]], lr=lr, eps=eps, eps_inside=inside)
    assert result.values["unstable"] == 0


def test_a_degenerate_orbit_is_undecided():
    [result] = orbits([[1, 0], [0, 10]], lr="2e-8")  # the block at rest is at its own threshold
    assert result.verdict == "undecided" and "degenerate" in result.statement


def test_without_a_frame_only_existence_is_claimed(paper):
    result = decide("period-two", paper.problem, {**paper[0].witness, "frame": None})
    assert result.proved and result.values["unstable"] is None
    assert "undecided" in result.statement and "attracts" not in result.plain


@pytest.mark.parametrize(
    "settings",
    [{"lr": "1e-8"}, {"lr": "1e-9"}, {"lr": "1e-4", "eps_inside": True}]
    + [{"lr": "1.9e-7", "optimizer": "adam"}],
)
def test_at_or_below_the_threshold_it_is_refuted(settings):
    assert orbits([[2]], **settings).verdict == "refuted"


@pytest.mark.parametrize(
    "change",
    [
        {"point": ["0", "0", "0"]},  # the minimum solves the equation too
        {"point": ["0.26", "-0.34", "-0.23"]},
        {"point": ["0.25"]},
        {"radius": "1"},
        {"radius": "0"},
        {"radius": None},
    ],
)
def test_a_false_box_is_rejected(paper, change):
    witness = {**paper[0].witness, "frame": None, **change}
    assert decide("period-two", paper.problem, witness).verdict == "undecided"


def test_a_saddle_cannot_pass_as_attracting(paper):
    saddle = next(result for result in paper if result.values["unstable"])
    witness = {**saddle.witness, "frame": {**saddle.witness["frame"], "unstable": 0}}
    assert decide("period-two", paper.problem, witness).verdict == "undecided"


@pytest.mark.parametrize("verdict", [Verdict.PROVED, Verdict.REFUTED])
def test_only_the_checker_makes_a_verdict(paper, verdict):
    with pytest.raises(TypeError):
        Result(paper.problem, "period-two", verdict, None, "It is so.")


@pytest.mark.slow
def test_an_attracting_orbit_in_dimension_100():
    factor = np.random.default_rng(1).normal(size=(100, 300))
    hessian = factor @ factor.T / 300
    certificate = verify.certify(verify.problem(hessian, lr=2.02e-8 / np.linalg.norm(hessian, 2)))
    assert certificate["period-two"].values["unstable"] == 0
    assert verify.check(certificate)


@pytest.mark.parametrize(
    ("variant", "verdict"),
    [
        ({"momentum": "0.5"}, "refuted"),
        ({"centered": True, "momentum": "0.5"}, "refuted"),
        ({"decoupled": True, "weight_decay": "0.1", "minimum": 0}, "undecided"),
    ],
)
def test_a_variant_is_refuted_below_the_threshold_only_if_it_alternates(variant, verdict):
    problem = verify.problem([[2, 1], [1, 2]], lr="1e-9", **variant)
    assert verify.prove("period-two", problem).verdict == verdict


def test_a_point_of_the_wrong_dimension_is_named(paper):
    result = decide("period-two", paper.problem, {"point": ["0.25"], "radius": "1e-3"})
    assert "right dimension" in result.statement


def test_a_dimension_past_the_limit_is_named():
    problem = verify.problem(spectrum=[1] * 301)
    assert "up to dimension 300" in decide("period-two", problem).statement


def test_a_rough_box_gives_no_false_digits():
    """The orbit is X = ½ − c = 0.49, which the midpoint of so wide an enclosure misses."""
    problem = verify.problem([[1]], lr=1, eps="0.01")
    frame = verify.prove("period-two", problem)[0].witness["frame"]
    result = decide("period-two", problem, {"point": ["0.47"], "radius": "0.05", "frame": frame})
    assert "swing up to [0.4" in result.plain
