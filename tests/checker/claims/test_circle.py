"""`circle`, against runs in mpmath, and with each hypothesis of its theorem broken in turn."""

import re
from dataclasses import fields, replace

import mpmath as mp
import numpy as np
import pytest
from flint import arb, fmpq

import verify
from tests.oracle import Adaptive, jacobian, number
from verify.checker.claims.circle import graph_transform, require_embedded
from verify.checker.dynamics.circles import Bounds, Curves, Witness
from verify.checker.dynamics.fourier import Fourier, slope, supremum, waves
from verify.core.arb_balls import column
from verify.core.results import decide, distinct
from verify.model.exact import precision, rational

TILTED = "sqrt(1 + w**2) + w/3"


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(50):
        yield


@pytest.fixture(scope="module")
def paper():
    return verify.prove("circle", verify.problem(example="paper-3d", lr="5.5792602e-7"))[0]


@pytest.fixture(scope="module")
def tilted():
    """A pair of circles that Adam visits in turn, on a loss without symmetry."""
    settings = {"lr": "0.96", "beta1": "0.5", "beta2": "0.5", "eps": "0.1"}
    return verify.prove("circle", verify.problem(loss=TILTED, optimizer="adam", **settings))[0]


def evaluate(rows, angle):
    basis = [1] + [f(k * angle) for k in range(1, len(rows[0]) // 2 + 1) for f in (mp.sin, mp.cos)]
    return mp.matrix([mp.fdot(map(mp.mpf, row), basis) for row in rows])


def reason(result, problem=None, **changes):
    changed = decide("circle", problem or result.problem, {**result.witness, **changes})
    assert changed.verdict == "undecided"
    return changed.statement


def rewritten(result, names, function):
    """The components, with a function applied to each row of the named parts."""
    return [
        {**part, **{name: [function(row) for row in part[name]] for name in names}}
        for part in result.witness["components"]
    ]


def test_a_run_in_mpmath_follows_the_papers_circle(paper):
    curve, omega = paper.witness["components"][0]["curve"], mp.mpf(paper.witness["rotation"])
    oracle, state = Adaptive(paper.problem), list(evaluate(curve, 0))
    for _ in range(200):
        state = oracle.normalized_step(state)
    radius = mp.mpf(paper.values["radius"].high)
    assert mp.norm(mp.matrix(state) - evaluate(curve, 200 * omega)) < radius <= 1e-6
    assert float(paper.values["rotation_number"]) == pytest.approx(0.046617807277114, abs=1e-15)
    assert paper.values["steps"] == 2 and not distinct(paper, paper)


def test_the_values_allow_for_the_tube(paper):
    values = paper.conclusion.values
    assert all(x.rad() >= values["radius"] for x in values["state"])
    assert values["rotation_number"].rad() > values["radius"]  # φ ≥ l₀mρ, and here l₀m > π


@pytest.mark.slow
def test_two_mirrored_steps_need_no_doubling(paper):
    twice = {**paper.witness, "components": paper.witness["components"] * 2}
    values = decide("circle", paper.problem, twice).values
    assert (values["steps"], values["rotation_number"]) == (2, paper.values["rotation_number"])


@pytest.mark.slow
def test_the_second_circle_of_the_paper():
    certificate = verify.prove("circle", verify.problem(example="paper-3d", lr="6.30261051e-7"))
    values = certificate[0].values
    assert float(values["radius"]) <= 1e-6
    assert float(values["rotation_number"]) == pytest.approx(0.045862760201747, abs=1e-15)


def tilted_step(state):
    h = mp.mpf("0.96")
    x, m, root = (h * z for z in state)
    g = x / mp.sqrt(1 + x * x) + mp.mpf(1) / 3
    m, root = (m + g) / 2, mp.sqrt((root**2 + g**2) / 2)
    return mp.matrix([x - h * m / (root + mp.mpf("0.1")), m, root]) / h


def test_a_pair_of_circles_attracts_a_run_in_mpmath(tilted):
    first, second = (part["curve"] for part in tilted.witness["components"])
    omega = mp.mpf(tilted.witness["rotation"])
    assert mp.norm(tilted_step(evaluate(first, 1)) - evaluate(second, 1 + omega)) < 1e-20
    state = evaluate(first, 0) * mp.mpf("1.0001")
    assert mp.norm(state - evaluate(first, 0)) > 1e-5
    for _ in range(4000):
        state = tilted_step(state)
    angle = 4000 * omega
    for _ in range(8):
        tangent = (evaluate(first, angle + 1e-6) - evaluate(first, angle)) / 1e-6
        angle += mp.fdot(tangent, state - evaluate(first, angle)) / mp.fdot(tangent, tangent)
    assert mp.norm(state - evaluate(first, angle)) < 1e-6
    assert tilted.values["steps"] == 2


def test_the_bounds_hold_at_sampled_angles(tilted):
    # With few terms and a disturbed curve, the remainders and the defect both matter.
    parts = rewritten(tilted, ["curve"], lambda row: [f"{float(x):.7f}" for x in row])
    witness = {**tilted.witness, "components": parts, "terms": 6, "arcs": 16}
    with precision(256):
        bounds, _ = Curves(tilted.problem, Witness.model_validate(witness)).measure()
    here, there = parts
    omega, tiny = mp.mpf(witness["rotation"]), mp.mpf("1e-15")

    def prime(f):
        return lambda t: (f(t + tiny) - f(t - tiny)) / (2 * tiny)

    def form(part, t):
        a, b, c, d, e, f = evaluate(part["form"], t)
        return mp.matrix([[a, b, d], [b, c, e], [d, e, f]])

    def K(t, part=here):
        return evaluate(part["curve"], t)

    def J(state):
        return jacobian(tilted_step, list(state))

    def stein(t):
        tangent = prime(lambda s: K(s, there))(t + omega)
        normal = (mp.eye(3) - tangent * evaluate(there["covector"], t + omega).T) * J(K(t))
        return form(here, t) - normal.T * form(there, t + omega) * normal - 2 * mp.eye(3)

    exact = {
        "e0": lambda t: tilted_step(K(t)) - K(t + omega, there),
        "stein": stein,
        "m": lambda t: J(K(t)),
        "b": lambda t: prime(lambda s: J(K(t) + mp.matrix([s, 0, 0])))(0),
        "k1": prime(K),
        "k2": prime(prime(K)),
        "l0": lambda t: evaluate(here["covector"], t),
        "q0": lambda t: form(here, t),
    }
    exact |= {f"{name}1": prime(exact[f"{name}0"]) for name in "elq"}
    assert set(exact) == {field.name for field in fields(Bounds)}
    for name, function in exact.items():
        sampled = max(mp.norm(function(mp.mpf(t) / 2)) for t in range(13))
        assert sampled <= number(getattr(bounds, name).mid().fmpq()), name


@pytest.mark.parametrize("terms", [2, 3, 6])
@pytest.mark.parametrize("middle", ["0", "0.3", "2"])
def test_series_on_an_arc_hold_all_along_it(terms, middle):
    row = ["0.5", "1", "-2", "0", "0", "0.25", "3"]
    with precision(256):
        f = Fourier([list(map(rational, row))], arb("0.25"), terms)
        arc = f.on(waves(arb(middle), 3), terms)
        size, steepness = supremum(arc), supremum(slope(arc))
        for t in mp.linspace(-1, 1, 9):
            taylor = mp.taylor(
                lambda s, t=t: evaluate([row], mp.mpf(middle) + (t + s) / 4)[0], 0, 6
            )
            assert all(term[0, 0].contains(arb(str(x))) for term, x in zip(arc.whole, taylor))
            assert (
                abs(taylor[0]) <= float(size) + 1e-9 and abs(taylor[1]) <= float(steepness) + 1e-9
            )


GOOD = {"e0": "1e-12", "e1": "1e-12", "stein": "0.5", "q0": 50}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stein": 1}, "contract"),
        ({"q1": "1e8"}, "contract"),
        ({"b": "2e5"}, "contract"),
        ({"k2": "1e6"}, "contract"),
        ({"e0": "1e-11"}, "invariant"),
        ({"e1": "4e-6"}, "cone"),
        ({"e1": "0.02", "m": "1e-9"}, "cone"),
        ({"b": 400}, "cone"),
        ({"k2": 400}, "cone"),
        ({"l1": 400}, "cone"),
    ],
)
def test_each_term_of_the_conditions_counts(change, message):
    bounds = Bounds(**{field.name: arb(GOOD.get(field.name, 1)) for field in fields(Bounds)})
    radius = fmpq(1, 10**8)
    assert graph_transform(bounds, radius)[0] < 1e-3
    with pytest.raises(verify.Undecided, match=message):
        graph_transform(replace(bounds, **{k: arb(v) for k, v in change.items()}), radius)


def test_the_conditions_are_those_of_the_theorem():
    # With these bounds every symbol of the page is a whole number, worked out beside it.
    values = {"e0": 2, "e1": 3, "stein": 5, "m": 7, "b": 2, "k1": 3, "k2": 5}
    values |= {"l0": 2, "l1": 3, "q0": 4, "q1": 7}
    # ρ = 2, κ = 2, γ = 1/8, o = 7, M = 49, u₀ = 16, u₁ = 15, φ = 32, s = 14, a = 78, c = 409
    L, change = 2 * 2 * 409 * 8, 7 * 2 * 2 + 5 * 32 * 14
    compared = []

    class Recording(arb):
        def __lt__(self, other):
            compared.append((float(self), float(other)))
            return True

    for name in ("add", "radd", "mul", "rmul"):
        plain = getattr(arb, f"__{name}__")
        setattr(Recording, f"__{name}__", lambda a, b, plain=plain: Recording(plain(a, b)))
    bounds = Bounds(**{name: Recording(value) for name, value in values.items()})
    assert graph_transform(bounds, fmpq(2)) == (L, 32)
    contraction = 5 + 2 * 4 * 49 * change + 49**2 * 7 * 32
    assert compared == [(2 * 7 * 2, 2 / 8), (contraction, 1), (78 + 14 * L, 1 / 16)]


def polygon(corners):
    """Arcs as `Curves.measure` gives them, for straight lines between the corners."""
    return [
        [
            column([arb(a).union(arb(b)) for a, b in zip(start, end)]),
            column([arb(b - a) for a, b in zip(start, end)]),
        ]
        for start, end in zip(corners, corners[1:] + corners[:1])
    ]


def test_arcs_must_stay_apart_and_keep_moving():
    octagon = polygon([(0, 1), (1, 0), (4, 0), (5, 1), (5, 4), (4, 5), (1, 5), (0, 4)])
    require_embedded(octagon, fmpq(2, 5), arb("0.9"))
    for radius, wobble in ((fmpq(3, 5), "0.9"), (fmpq(2, 5), "1.1")):
        with pytest.raises(verify.Undecided, match="cross itself"):
            require_embedded(octagon, radius, arb(wobble))


@pytest.mark.parametrize("first", [0, 2, 3, 9])
def test_a_figure_of_eight_is_rejected_wherever_it_starts(first):
    corners = [(-9, 1), (-7, 3), (-4, 3), (4, -3), (7, -3), (9, -1), (9, 1), (7, 3), (4, 3)]
    corners += [(-4, -3), (-7, -3), (-9, -1)]
    with pytest.raises(verify.Undecided, match="cross itself"):
        require_embedded(polygon(corners[first:] + corners[:first]), fmpq(1, 100), arb(0))


def test_the_derivatives_are_bounded_on_the_whole_tube():
    # G(w) = w³, around the constant curve 0.
    problem = verify.problem(loss="w**2/2 - w**4/4", optimizer="gd", lr=1)
    bounds, _ = Curves(problem, Witness.model_validate({**blank(1), "radius": 1})).measure()
    assert bounds.m >= 3 and bounds.b >= 6


def blank(size, modes=0):
    """A witness of the right shape, whose entries are all zero."""
    row = [0] * (2 * modes + 1)
    part = {"curve": [row] * size, "covector": [row] * size}
    part["form"] = [row] * (size * (size + 1) // 2)
    shape = {"mirrored": False, "rotation": 1, "radius": "1e-9", "arcs": 4, "terms": 6}
    return {**shape, "components": [part]}


@pytest.mark.parametrize(("size", "modes"), [(41, 0), (1, 2049)])
def test_a_large_witness_is_refused(size, modes):
    problem = verify.problem(np.eye(size), optimizer="gd", lr=1)
    assert "limit" in decide("circle", problem, blank(size, modes)).statement


def test_the_stated_swing_is_a_close_upper_bound(tilted):
    curve = tilted.witness["components"][0]["curve"][:1]
    weights = [evaluate(curve, mp.mpf(k) / 10)[0] * 0.96 for k in range(63)]
    stated = float(re.search(r"at most (\S+)", tilted.plain)[1])
    assert 1 <= stated / ((max(weights) - min(weights)) / 2) < 1.2
    assert ("steps between" in tilted.plain) == (tilted.values["steps"] > 1)


def test_a_changed_parameter_is_rejected(tilted):
    assert "invariant" in reason(tilted, tilted.problem.replace(lr="0.960000000001"))


def test_a_wrong_rotation_is_rejected(tilted):
    assert "invariant" in reason(tilted, rotation=f"{float(tilted.witness['rotation']):.12f}")


@pytest.mark.parametrize(("radius", "message"), [("1e-70", "invariant"), ("1e-2", "contract")])
def test_a_tube_too_thin_or_too_thick_is_rejected(tilted, radius, message):
    assert message in reason(tilted, radius=radius)


@pytest.mark.parametrize(("factor", "message"), [(-1, "positive definite"), (0.4, "contract")])
def test_a_wrong_form_is_rejected(tilted, factor, message):
    parts = rewritten(tilted, ["form"], lambda row: [factor * x for x in row])
    assert message in reason(tilted, components=parts)


def test_a_circle_run_twice_is_rejected(tilted):
    def twice(row):
        return [row[0], *(x for pair in zip(row[1::2], row[2::2]) for x in (0, 0, *pair))]

    parts = rewritten(tilted, ["curve", "covector", "form"], twice)
    for part in parts:
        part["covector"] = [[x / 2 for x in row] for row in part["covector"]]
    rotation = str(rational(tilted.witness["rotation"]) / 2)
    arcs = 2 * tilted.witness["arcs"]
    assert "cross itself" in reason(tilted, components=parts, rotation=rotation, arcs=arcs)


def test_an_attracting_point_is_no_circle():
    problem = verify.problem([[1, 0], [0, 1]], optimizer="gd", lr=1)
    part = {"curve": [[0], [0]], "covector": [[0], [0]], "form": [[2], [0], [2]]}
    witness = {"mirrored": False, "rotation": 1, "radius": "1e-9", "arcs": 8, "terms": 6}
    assert "cross itself" in decide("circle", problem, {**witness, "components": [part]}).statement


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mirrored": True}, "even"),
        ({"rotation": "0"}, "rotation"),
        ({"rotation": "1e2000"}, "rotation"),
        ({"radius": "-1e-20"}, "radius"),
        ({"components": []}, "malformed"),
        ({"components": [{"curve": [[1]], "covector": [[1]], "form": [[1]]}]}, "fit"),
        ({"arcs": 10**9}, "malformed"),
    ],
)
def test_a_malformed_witness_is_undecided(tilted, change, message):
    assert message in reason(tilted, **change)


def test_a_witness_that_would_take_too_long_is_refused(tilted):
    parts = blank(3)["components"] * 100
    assert "limit" in reason(tilted, components=parts, arcs=8192, terms=48)


def test_there_is_no_circle_to_prove_where_a_two_cycle_attracts(cli):
    run = cli("prove", "circle", "--example", "paper-3d", "--lr", "5e-7")
    assert run.code == 3 and "period 2" in run.out


def test_a_circle_that_bursts_is_out_of_reach_and_says_why():
    settings = {"lr": "6.9e-7", "eps": "1e-7", "beta1": "0.3", "beta2": "0.99"}
    problem = verify.problem([["0.87", "-0.05"], ["-0.05", "0.83"]], optimizer="adam", **settings)
    assert "grow too much" in verify.prove("circle", problem)[0].statement


def test_certify_suggests_the_command():
    certificate = verify.certify(verify.problem(example="paper-3d", lr="6.3e-7"))
    assert any('verify.prove("circle"' in sentence for sentence in certificate.suggestions)


@pytest.mark.slow
def test_a_circle_that_coexists_with_the_starts_cycle(tilted):
    problem = tilted.problem.replace(lr="0.97")
    assert verify.prove("periodic", problem)[0].values["period"] == 10
    assert verify.prove("circle", problem).proved
