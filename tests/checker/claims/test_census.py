import copy

import mpmath
import numpy as np
import pytest
from flint import arb, arb_mat, fmpq

import verify
from verify.certificates.audit import audit
from verify.checker.adaptive.orthants import Equation, Orthant, cut
from verify.checker.adaptive.saturation import saturation
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.core.results import decide
from verify.model.exact import precision, rational
from verify.provers.claims import census

RULES = [
    {},
    {"eps_inside": True},
    {"optimizer": "adam", "beta1": "0.6"},
    {"optimizer": "adam", "beta1": "0.6", "eps_inside": True},
]


def count(*hessian, **settings):
    return verify.prove("census", verify.problem(*hessian, **settings))[0].values.get("count")


def scanned(hessian, c, k, inside):
    """In the plane q₁ fixes X₁, then X₂ and q₂. Count the sign changes of the last equation."""

    def position(q):
        return k * q / (np.hypot(q, c) if inside else np.abs(q) + c) / 2

    (a, b), (_, d) = hessian
    q = np.geomspace(1e-7, a + abs(b), 200_000)
    second = (q - a * position(q)) / b
    defect = second - position(b * position(q) + d * second)
    return int((np.diff(np.sign(defect)) != 0).sum())


@pytest.mark.parametrize("rule", RULES)
def test_counts_in_the_plane_agree_with_a_scan(rule):
    random, seen = np.random.default_rng(1), set()
    k, inside = 0.25 if "beta1" in rule else 1, "eps_inside" in rule
    for _ in range(25):
        a, d = random.uniform(0.5, 2, 2)
        b = random.uniform(-0.6, 0.6) * np.sqrt(a * d)
        c, hessian = k * 10 ** random.uniform(-2, 0.2), [[a, b], [b, d]]
        found = count(hessian, lr=1, eps=c * c if inside else c, **rule)
        assert found == scanned(hessian, c, k, inside)
        seen.add(found)
    assert seen == {0, 1, 2, 4}


@pytest.mark.parametrize(
    ("lr", "expected"),
    [("1e-7", 0), ("2e-7", 1), ("3e-7", 2), ("5e-7", 5), ("1.0514e-6", 9), ("3e-6", 13)],
)
def test_the_paper_example(lr, expected):
    assert count(example="paper-3d", lr=lr) == expected


@pytest.mark.parametrize("name", ["paper-3d", "paper-4d", "paper-5d"])
def test_the_indices_of_all_critical_points_sum_to_the_degree(name):
    problem = verify.problem(example=name, lr="3e-6")
    [plan], c = verify.prove("census", problem)[0].witness["subdivisions"], 1 / 30
    points = [np.array(box["centre"], dtype=float) for box in plan["boxes"]]

    def index(u):
        return np.sign(np.linalg.det(problem.loss.floats - 2 * c * np.diag((1 + abs(u)) ** 2)))

    assert index(0 * points[0]) + 2 * sum(map(index, points)) == (-1) ** problem.dimension


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("lr", "eps"), [("1e3", "1e-7"), ("1e40", "1e-40")])
def test_far_above_the_threshold_every_face_has_an_orbit(rule, lr, eps):
    assert count(example="paper-3d", lr=lr, eps=eps, **rule) == 13


def test_blocks_multiply_and_exact_thresholds_count_as_rest():
    assert count(np.eye(30)) == (3**30 - 1) // 2
    assert count(np.eye(3), lr="2e-8") == 0
    assert count(np.eye(3), lr="2.000000000000000000000000000001e-8") == 13
    assert count(spectrum="1,2,3", lr="1e-8") == 1
    assert count([[2, 0, 1], [0, 5, 0], [1, 0, 2]]) == (9 * 3 - 1) // 2


def test_a_degenerate_minimum_is_no_obstacle():
    # The eigenvalues are 1, 4 and 4, and the critical sharpness is exactly 1.
    hessian = [[3, -1, -1], [-1, 3, -1], [-1, -1, 3]]
    assert count(hessian, lr="2e-8") == count(hessian, lr="1.99e-8") == 6


def test_one_eigenvalue_past_the_threshold_gives_one_orbit_in_any_dimension():
    assert count(np.eye(40) + 0.1, lr="1e-8") == 1
    too_many = verify.prove("census", verify.problem(np.eye(40) + 0.1))[0]
    assert "reaches 14 coupled" in too_many.statement


def test_limits_on_the_problem_are_named(proof):
    crowded = verify.problem(np.eye(15) + 1)
    assert "reaches 14 coupled" in decide("census", crowded, proof[0].witness).statement
    at_an_eigenvalue = verify.problem(np.eye(121) + 1, lr="2e-8")
    assert "too near the threshold" in decide("census", at_an_eigenvalue).statement
    assert census.for_certify(verify.problem(loss="w**4 + w**2"), None) == []


def test_narrowing_keeps_the_solution_and_empties_cells_on_either_side():
    with precision(128):
        orthant = Orthant(saturation(verify.problem([[1]])), arb_mat([[3]]), (1,))
        [(low, high)] = orthant.narrow([(arb(1.9), arb(2.1))])  # u = 3σ(u) at u = 2
        assert 1.99 < low <= 2 <= high < 2.01
        assert orthant.narrow([(arb(1.2), arb(1.3))]) is None
        assert orthant.narrow([(arb(2.5), arb(2.6))]) is None


def test_at_a_fold_it_is_undecided_and_beside_it_right():
    # With s = 1, Y = (4/5, 1/2) solves the equation and makes its Jacobian singular.
    D, v = [fmpq(5), fmpq(2)], [fmpq(5), fmpq(-8)]
    t = 1 / sum(x * x / (y * y - y) for x, y in zip(v, D))
    hessian = [[D[i] * (i == j) + t * v[i] * v[j] for j in (0, 1)] for i in (0, 1)]
    at = verify.prove("census", verify.problem(hessian, lr="2e-8"))[0]
    assert at.verdict == "undecided" and "fold" in at.statement
    assert count(hessian, lr="1.999999999999e-8") == 2
    assert count(hessian, lr="2.000000000001e-8") == 4


@pytest.mark.parametrize("rule", RULES)
def test_the_normal_form_is_the_equation_derived_from_the_rule(rule):
    problem = verify.problem([[2, 1], [1, 3]], lr="0.7", eps="0.01", **rule)
    with precision(128):
        form, derived = saturation(problem), Reduced(Map(problem))
        X, ratio = [arb("0.3"), arb("-0.4")], arb_mat([[2, 1], [1, 3]]) / form.sharpness
        u = [q / form.offset for q in derived.gradient(X)]
        expected = derived.gradient(derived.residual(X))
        for mine, theirs in zip(Equation(form, ratio).residual(u), expected):
            assert abs(mine * form.offset - theirs) < 1e-30
        assert abs(Equation(form, ratio).jacobian(u).det() - derived.jacobian(X).det()) < 1e-25


@pytest.mark.parametrize("inside", [False, True])
def test_a_band_holds_the_curve_and_cuts_cover_the_cell(inside):
    form = saturation(verify.problem([[1]], eps_inside=inside))
    with precision(128), mpmath.workdps(40):
        orthant = Orthant(form, arb_mat([[3]]), (1,))
        assert orthant.whole() == [(0, 3)]
        for low, high in [(0, 1e9), (0.5, 2), (3, 3.001), (0, 1e-6)]:
            slope, band = orthant.band(arb(low), arb(high))
            m = mpmath.mpf(slope.str(40, radius=False))
            for u in np.expm1(np.linspace(np.log1p(low), np.log1p(high), 41)[1:-1]):
                u = mpmath.mpf(u)
                exact = u / (mpmath.hypot(1, u) if inside else 1 + u) - m * u
                assert band.is_finite() and band.contains(arb(str(exact)))
            [(a, b)], [(c, d)] = cut([(arb(low), arb(high))], 0)
            assert a == low and a < b == c < d and d == high


@pytest.fixture(scope="module")
def proof():
    return verify.prove("census", verify.problem(example="paper-3d", lr="5e-7"))


def negated(box):
    return {**box, "centre": [str(-rational(x)) for x in box["centre"]]}


def without_last_box(word):
    def change(plan):
        plan["boxes"].pop()
        plan["steps"] = plan["steps"].replace("b4", word)

    return change


ORIGIN = {"centre": ["0"] * 3, "radii": ["1e-9"] * 3}
FORGERIES = [
    (without_last_box("e"), "empty"),
    (without_last_box("o"), "not near 0"),
    (without_last_box("b0"), "does not lie in its box"),
    (without_last_box("b4"), "malformed"),
    (without_last_box("n"), ""),
    (lambda plan: plan.update(boxes=[], gap="1e9", steps="o o o o"), "gap"),
    (lambda plan: plan.update(boxes=[], gap="-1e-9", steps="o o o o"), "gap"),
    (lambda plan: plan.update(steps=plan["steps"].rsplit(" ", 1)[0]), "leave a cell open"),
    (lambda plan: plan.update(steps="x3 " + plan["steps"]), "malformed"),
    (lambda plan: plan["boxes"].append(plan["boxes"][0]), "same orbit"),
    (lambda plan: plan["boxes"].append(negated(plan["boxes"][0])), "same orbit"),
    (lambda plan: plan["boxes"].append(ORIGIN), "minimum"),
    (lambda plan: plan["boxes"].append({**ORIGIN, "centre": ["1"] * 3}), "Krawczyk"),
    (lambda plan: plan["boxes"][0].update(radii=["9"] * 3), "Krawczyk"),
    (lambda plan: plan["boxes"][0].update(centre=["1"], radii=["1"]), "dimension"),
    (lambda plan: plan["boxes"][0].update(centre=["1"]), "dimension"),
    (lambda plan: plan["boxes"][0].update(radii=[]), "dimension"),
]


@pytest.mark.parametrize(("change", "reason"), FORGERIES)
def test_a_false_subdivision_is_rejected(proof, change, reason):
    witness = copy.deepcopy(proof[0].witness)
    change(witness["subdivisions"][0])
    result = decide("census", proof.problem, witness)
    assert result.verdict == "undecided" and reason in result.statement


def test_a_witness_serves_only_its_own_problem_and_count(proof):
    assert verify.check(proof).holds
    assert not decide("census", proof.problem).proved
    assert not decide("census", proof.problem.replace(lr="1e-6"), proof[0].witness).proved
    document = proof.to_dict()
    document["results"][0]["values"]["count"] = 4
    assert not audit(document).holds


@pytest.mark.parametrize("rule", [{"optimizer": "gd"}, {"centered": True}, {"momentum": "0.5"}])
def test_other_rules_are_out_of_reach(rule):
    problem = verify.problem([[2]], **rule)
    assert "plain RMSProp and Adam" in decide("census", problem).statement
    assert census.for_certify(problem, None) == []


def test_certify_is_offered_a_cheap_census_and_told_of_a_long_one(proof):
    assert census.for_certify(proof.problem, None)[0].values["count"] == 5
    [advice] = census.for_certify(verify.problem(np.eye(8) + 0.01), None)
    assert 'verify.prove("census"' in advice


def test_the_limit_on_steps_is_for_all_blocks_together(proof):
    [plan] = proof[0].witness["subdivisions"]
    long = {**plan, "steps": plan["steps"] + " n" * (census.MAX_STEPS // 2)}
    assert (
        "500,000 steps" in decide("census", proof.problem, {"subdivisions": [long] * 2}).statement
    )
