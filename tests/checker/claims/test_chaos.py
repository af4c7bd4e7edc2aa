"""Gradient descent on w²/2 − w⁴/4 is the cubic map w ↦ (1 − h)w + hw³, whose entropy is known."""

import copy
import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from flint import arb, arb_mat, fmpq
from scipy.optimize import brentq

import verify
from verify.checker.chains import Chart, in_floats
from verify.checker.claims.chaos import (
    Loop,
    Segment,
    Witness,
    _fresh,
    _start,
    check,
    loop_chain,
    loops_apart,
    segment_chain,
)
from verify.core.arb_balls import column
from verify.core.covering import Box, Link, enclose_link
from verify.core.maps import Map
from verify.core.results import decide
from verify.model.errors import Undecided
from verify.model.rules import power_1

LR = 3.9


def cubic(lr=LR, **options):
    return verify.problem(loss="w**2/2 - w**4/4", optimizer="gd", lr=lr, **options)


def orbit(w, steps, lr=LR):
    return list(itertools.accumulate(range(steps), lambda w, _: w - lr * (w - w**3), initial=w))


def lap_entropy(lr):
    """The growth rate of the number of monotone pieces (Misiurewicz and Szlenk)."""
    grid = np.linspace(-1, 1, 500_001)
    laps = [np.count_nonzero(np.diff(np.diff(w) > 0)) for w in orbit(grid, 8, lr)[-2:]]
    return math.log(laps[1] / laps[0])


@pytest.fixture(scope="module")
def found():
    return verify.prove("chaos", cubic(x0=["0.3"]), loops=64)[0]


@pytest.fixture
def witness(found):
    return {key: copy.deepcopy(x) for key, x in found.witness.items() if key != "segment"}


@pytest.fixture
def segment(found):
    return copy.deepcopy(found.witness["segment"])


def rejected(problem, witness, reason):
    result = decide("chaos", problem, witness)
    return result.verdict == "undecided" and reason in result.statement


def test_the_bound_is_below_the_entropy_of_the_cubic_map(found):
    assert found.proved and "need not attract" in found.statement
    assert 0.25 < float(found.values["entropy"]) < lap_entropy(LR) < math.log(3)


def test_each_loop_holds_a_periodic_orbit(witness):
    [centre], [[radius]] = witness["hub"]["centre"], witness["hub"]["frame"]
    grid = centre + radius * np.linspace(-1, 1, 100_001)
    for loop in sorted(witness["loops"], key=lambda loop: loop["length"])[:6]:
        states, inside = orbit(grid, loop["length"]), np.ones(len(grid), dtype=bool)
        for w, box in zip(states[witness["stride"] :: witness["stride"]], loop["boxes"]):
            inside &= abs(w - box["centre"][0]) <= abs(box["frame"][0][0])
        returns = (states[-1] - grid)[inside]
        assert returns.min() < 0 < returns.max()


@pytest.mark.slow
def test_the_bound_is_below_the_entropy_of_the_logistic_map():
    """At r = 3.6785735… two bands merge, and the entropy is ½·log 2. This loss is not even."""
    logistic = verify.problem(
        loss="-2.6785*w**2/2 + 3.6785*w**3/3", optimizer="gd", lr=1, start=[0.3]
    )
    [result] = verify.prove("chaos", logistic, loops=16)
    assert 0.05 < float(result.values["entropy"]) < math.log(2) / 2


def test_the_doors_hold_every_point_that_follows_a_loop(witness):
    hub, stride = witness["hub"], witness["stride"]
    u = np.linspace(-1, 1, 200_001)
    for loop in witness["loops"][:6]:
        states = orbit(hub["centre"][0] + hub["frame"][0][0] * u, loop["length"])
        visits = [*states[stride:-1:stride], states[-1]]
        boxes = zip(visits, [*loop["boxes"], hub], strict=True)
        follows = np.all([abs(w - x["centre"][0]) <= abs(x["frame"][0][0]) for w, x in boxes], 0)
        for [door], w in zip(hulls(cubic(), hub, stride, **loop), [u, *visits]):
            assert door.contains(w[follows].min()) and door.contains(w[follows].max())


def test_the_entropy_is_the_root_of_the_loop_equation(witness):
    lengths = np.array([loop["length"] for loop in witness["loops"]])
    root = brentq(lambda eta: np.exp(-eta * lengths).sum() - 1, 0, 2)
    assert decide("chaos", cubic(), witness | {"entropy": root - 1e-9}).proved
    assert rejected(cubic(), witness | {"entropy": root + 1e-9}, "too few or too long")


@pytest.mark.parametrize("entropy", [0, -1])
def test_the_entropy_must_be_positive(witness, entropy):
    single = witness | {"entropy": entropy, "loops": witness["loops"][:1]}
    assert rejected(cubic(), single, "not positive")


def chains_of(problem, witness):
    w = Witness.model_validate(witness)
    return [loop_chain(problem, w.hub, w.exits, w.stride, loop) for loop in w.loops]


def test_float_balls_enclose_the_links_that_arb_does(witness):
    chains = chains_of(cubic(), witness)
    for chain, known in zip(chains, next(in_floats(chains)), strict=True):
        assert len(known) == len(chain.charts) - 1
        for [mine], [arbs] in zip(chain.doors(known), chain.doors(), strict=True):
            assert mine.contains(arbs.mid()) and arbs.contains(mine.mid())


def test_an_enclosure_on_too_small_a_box_is_not_used(witness):
    chain = chains_of(cubic(3.8), witness)[-1]
    flattering = [Link(arb_mat([[0]]), arb_mat([[2]]))] * len(chain.charts)
    assert chain.doors([([1.0], link) for link in flattering])
    with pytest.raises(verify.Undecided, match="does not stretch"):
        chain.doors([([0.99], link) for link in flattering])


def test_a_lane_that_fails_a_requirement_proves_nothing(witness):
    witness["loops"][-1]["boxes"][0]["frame"] = [[0]]
    *good, bad = next(in_floats(chains_of(cubic(), witness)))
    assert (
        not bad[0][1].derivative[0, 0].is_finite() and good[-1][0][1].derivative[0, 0].is_finite()
    )


def test_no_float_is_trusted_when_only_arb_is_asked_for(witness, monkeypatch):
    monkeypatch.setattr("verify.checker.chains.FloatBalls", None)
    assert decide("chaos", cubic(), witness, arb_only=True).proved
    with pytest.raises(TypeError):
        decide("chaos", cubic(), witness)


def test_a_moved_box_is_rejected(witness):
    box = witness["loops"][-1]["boxes"][0]
    box["centre"][0] += 50 * box["frame"][0][0]
    assert rejected(cubic(), witness, "does not stretch")


def test_a_duplicated_loop_is_rejected(witness):
    witness["loops"].append(witness["loops"][0])
    assert rejected(cubic(), witness, "may coincide")


def test_a_loop_run_twice_is_not_a_new_loop(witness):
    loop = next(x for x in witness["loops"] if x["length"] % witness["stride"] == 0)
    twice = {
        "length": 2 * loop["length"],
        "boxes": [*loop["boxes"], witness["hub"], *loop["boxes"]],
    }
    assert rejected(cubic(), witness | {"loops": [loop, twice], "entropy": 0.001}, "may coincide")


def test_boxes_that_touch_or_are_reached_at_different_times_are_not_apart():
    here, touching, there = [arb(0, 1)], [arb(2, 1)], [arb(3, 1)]
    assert loops_apart([here, here], [here, there])
    assert loops_apart([there], [here])
    assert not loops_apart([here], [touching])
    assert not loops_apart([here, there], [here, there])
    assert not loops_apart([here], [here, there])
    assert not loops_apart([here], [[arb.nan()]])


def hulls(problem, hub, stride, **loop):
    return loop_chain(problem, Chart(**hub), 1, stride, Loop.model_validate(loop)).doors()


@pytest.mark.parametrize(("stride", "sign"), [(1, 1), (2, 1), (3, 1), (1, -1), (2, -1), (3, -1)])
@pytest.mark.parametrize("loss", [{"hessian": [[3]]}, {"loss": "3*w**2/2 + w**3/10**9"}])
def test_only_a_quadratic_is_mirrored_and_only_after_odd_steps(loss, stride, sign):
    """A step multiplies by about −2. The box on the way catches the image of 1/20, or minus it."""
    problem = verify.problem(optimizer="gd", lr=1, **loss)
    hub = {"centre": [0.05], "frame": [[1]]}
    image = 0.05 * (2 if "hessian" in loss else -2) ** stride
    box = {"centre": [sign * image], "frame": [[2**stride * 0.94]]}
    loop = {"length": stride + 1, "boxes": [box]}
    if sign == 1:
        [_, [hull]] = hulls(problem, hub, stride, **loop)  # without the end, reached out of step
        assert float(hull) == pytest.approx(0.05 / (2 if "hessian" in loss else -2), abs=1e-5)
    else:
        with pytest.raises(verify.Undecided, match="does not stretch"):
            hulls(problem, hub, stride, **loop)


def test_a_changed_parameter_is_rejected(witness):
    assert rejected(cubic(3.8), witness, "does not stretch")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hub": None}, "no horseshoe"),
        ({"entropy": None}, "no horseshoe"),
        ({"loops": []}, "too few"),
        ({"exits": 2}, "more exits"),
        ({"exits": 0}, "malformed"),
        ({"stride": 0}, "malformed"),
        ({"stride": 100}, "one box for each stride"),
        ({"hub": {"centre": [0, 0], "frame": [[1]]}}, "does not fit"),
        ({"hub": {"centre": [0], "frame": [[1], [1]]}}, "does not fit"),
        ({"hub": {"centre": [0], "frame": [[0]]}}, "singular"),
        ({"hub": {"centre": ["1e300"], "frame": [[1]]}}, "does not stretch"),
        ({"loops": [{"length": 10**12, "boxes": []}]}, "too long, to check"),
        ({"loops": [{"length": 1, "boxes": [], "half": 1}]}, "one exit and a phase"),
    ],
)
def test_a_misshapen_witness_is_undecided(witness, change, reason):
    assert rejected(cubic(), witness | change, reason)


def test_runs_of_pytorch_from_the_segment_cross_the_whole_hub(found, segment):
    torch = pytest.importorskip("torch")
    [[low], [high]] = segment["ends"]
    assert "Cantor set" in found.statement and abs((float(low) + float(high)) / 2 - 0.3) < 4e-4
    w = torch.linspace(float(low), float(high), 100_001, dtype=torch.float64)
    optimizer = torch.optim.SGD([w], lr=LR)
    for _ in range(segment["length"]):
        w.grad = w - w**3
        optimizer.step()
    [centre], [[radius]] = found.witness["hub"].values()
    assert np.histogram((w.numpy() - centre) / radius, 10, (-1, 1))[0].all()


def test_each_sentence_on_runs_says_that_they_are_exact(found):
    """A run in floats has finitely many states, so a bounded one does end on a cycle."""
    sentences = f"{found.statement} {found.plain}".split(". ")
    on_runs = [sentence for sentence in sentences if "never settle" in sentence]
    assert len(on_runs) == 2 and all("exact arithmetic" in sentence for sentence in on_runs)
    assert "at least a fixed distance apart" in found.statement


def test_a_result_says_whether_it_trusted_floats(witness):
    assert decide("chaos", cubic(), witness).trusts_floats
    assert not decide("chaos", cubic(), witness, arb_only=True).trusts_floats


def test_a_false_segment_is_rejected(witness, segment):
    [low], [high] = ends = np.array(segment["ends"], dtype=float)
    for change, reason in [
        ({"ends": (ends + 3 * (high - low)).tolist()}, "does not stretch"),
        ({"ends": [[low], [low]]}, "singular"),
        ({"ends": [[low, 0], [high, 0]]}, "fit the weights"),
        ({"ends": [[low]]}, "malformed"),
        ({"length": segment["length"] + 99}, "one box for each stride"),
        ({"length": 10**9}, "too long"),
    ]:
        assert rejected(cubic(), witness | {"segment": segment | change}, reason)
    assert rejected(cubic(), witness | {"segment": segment, "loops": []}, "too few")


def bare(problem, **witness):
    """A witness with the right shapes, which fails only for want of loops."""
    hub = {"centre": [0] * problem.size, "frame": np.eye(problem.size).tolist()}
    segment = {"ends": [[1], [2]], "length": 1, "boxes": []}
    return {"hub": hub, "entropy": 1, "segment": segment, **witness}


def test_a_segment_needs_one_exit():
    rmsprop = verify.problem([[1]])
    assert rejected(rmsprop, bare(rmsprop), "too few")
    assert rejected(rmsprop, bare(rmsprop, exits=2), "one exit")


def test_a_bias_correction_must_commute_with_the_mirror():
    adam = verify.problem([[1]], optimizer="adam")
    position, *others = adam.rule.corrected
    lopsided = replace(adam, rule=replace(adam.rule, corrected=(position + power_1, *others)))
    assert rejected(adam, bare(adam), "too few")
    with pytest.raises(Undecided, match="commute"):
        check(lopsided, Witness.model_validate(bare(adam)))


def test_the_entrance_is_fresh_and_the_loops_are_of_every_later_age(monkeypatch):
    def spy(chains, floats):
        seen.extend(chain.powers_at_boxes() for chain in chains)
        raise Undecided("seen")

    adam, seen = verify.problem([[1]], optimizer="adam", beta1="0.5", beta2="0.75"), []
    witness = bare(adam, stride=2, entropy="0.1", loops=[{"length": 1, "boxes": []}] * 2)
    witness["segment"] |= {"length": 3, "boxes": [witness["hub"]]}
    monkeypatch.setattr("verify.checker.claims.chaos.all_doors", spy)
    assert rejected(adam, witness, "seen")
    [[first], [second], entrance] = seen
    assert entrance == [[1, 1], [0.5**2, 0.75**2]]
    for power, decay in zip(first + second, [0.5, 0.75] * 2, strict=True):
        assert power.contains(0) and power.contains(decay**3) and not power.contains(decay**2)


def real_adam(state, ages):
    """T∘G on ½x² at lr = 1, in the normalized state, as the paper of Adam writes it."""
    x, m, v = state[0], state[1], state[2] ** 2
    for t in ages:
        m, v = 0.5 * m + 0.5 * x, 0.75 * v + 0.25 * x * x
        x, m = -x + m / (1 - 0.5**t) / ((v / (1 - 0.75**t)) ** 0.5 + 1e-8), -m
    return np.array([x, m, v**0.5])


def test_each_link_has_the_bias_correction_of_its_own_steps():
    """In Arb and in float balls, for a chain that follows a real run."""
    adam = verify.problem([[1]], optimizer="adam", lr=1, beta1="0.5", beta2="0.75")
    states = [real_adam([0.7, 0, 0], range(1, t + 1)) for t in range(3, 3 * 42, 3)]
    boxes = [{"centre": z.tolist(), "frame": (1e-7 * np.eye(3)).tolist()} for z in states]
    ends = [[0.7 - 1e-9], [0.7 + 1e-9]]
    segment = Segment.model_validate({"ends": ends, "length": 3 * 41, "boxes": boxes[:-1]})
    chain = segment_chain(adam, Chart.model_validate(boxes[-1]), 3, segment, coned=False)
    [in_a_batch] = next(in_floats([chain]))
    for j in (1, 2, 5):
        here, there = chain.charts[j - 1 : j + 1]
        box = Box(column(here.centre), arb_mat(here.frame), [arb(1)] * 3)
        target = column(there.centre), arb_mat(there.frame)
        alone = enclose_link(Map(adam), True, box, 3, *target, chain.powers_at_boxes()[j])
        moved = real_adam(states[j - 1] + [1e-7, 0, 0], range(3 * j + 1, 3 * j + 4))
        for link in (alone, in_a_batch[j][1]):
            assert np.abs(np.array(link.offset.entries(), dtype=float)).max() < 1e-6
            slopes = [float(row[0]) for row in link.derivative.tolist()]
            assert slopes == pytest.approx((moved - states[j]) / 1e-7, abs=1e-3)


def test_a_segment_is_in_the_users_weights_and_has_an_empty_state():
    problem = verify.problem(loss="(w - 3)**2", lr="0.01", momentum="0.5").centred()
    box = _fresh(problem, [[fmpq(4)], [fmpq(6)]])
    position, *buffers = box.hull(box.span)
    assert (float(position), float(position.rad())) == pytest.approx((200, 100))
    assert buffers == [0, 0]


def test_the_first_step_is_not_smooth_where_a_gradient_vanishes():
    problem = verify.problem([[1]])
    witness = Witness.model_validate(bare(problem))
    segment = witness.segment.model_copy(update={"ends": [[fmpq(-1)], [fmpq(2)]]})
    with pytest.raises(verify.Undecided, match="smooth"):
        segment_chain(problem, witness.hub, 1, segment, coned=False).doors()


def test_a_map_without_chaos_gets_no_proof():
    """Period doubling accumulates only at h = 3.3023."""
    assert verify.prove("chaos", cubic(3.25)).verdict == "undecided"


def test_chaos_is_refuted_up_to_the_threshold(witness):
    at = verify.problem([[2]], lr="1e-8")
    assert verify.prove("chaos", at).verdict == "refuted"
    assert decide("chaos", at.replace(lr="1e-9"), witness).verdict == "refuted"
    assert decide("chaos", at.replace(lr="1.001e-8")).verdict == "undecided"


@pytest.mark.parametrize(
    "options",
    [
        {"hessian": [[2]], "centered": True},
        {"hessian": [[2]], "optimizer": "adam"},
        {"loss": "w**2/2 - w**4/4"},
    ],
)
def test_the_refutation_is_only_for_plain_rmsprop_on_a_quadratic(options):
    assert rejected(verify.problem(lr="1e-9", **options), {}, "no horseshoe")


def test_a_large_state_is_refused(witness):
    assert rejected(verify.problem(np.eye(31), optimizer="gd", lr=3), witness, "too large")


@pytest.mark.parametrize(("half", "ends"), [(-1, (-1, 0.2)), (0, (-1, 1)), (1, (-0.2, 1))])
def test_the_halves_overlap_by_twice_the_slope(half, ends):
    hub = Chart.model_validate({"centre": [0, 0], "frame": [[0, 1], [7, 0]]})
    box = _start(hub, half)
    phase, _ = box.hull(box.span)
    assert (float(phase.lower()), float(phase.upper())) == pytest.approx(ends, abs=1e-6)


# The cubic map in a drives a neutral phase b by −hδa a step, and c contracts.
DELTA = 1e-9


def driven(curvature="1/8"):
    loss = f"a**2/2 - a**4/4 + {DELTA}*a*b + {curvature}*c**2"
    return verify.problem(loss=loss, optimizer="gd", lr=LR)


@pytest.fixture
def controlled(witness):
    """The cubic map's loops that shift the phase by 0.15 to 0.65, each from the half it suits."""
    stride, unit = witness["stride"], 2 * LR * DELTA

    def lift(box, phase):
        frame = np.diag([box["frame"][0][0], unit, 1e-3]).tolist()
        return {"centre": [box["centre"][0], phase * unit, 0.0], "frame": frame}

    loops = []
    for loop in witness["loops"]:
        starts = [box["centre"][0] for box in [witness["hub"], *loop["boxes"]]]
        path = [w for start in starts for w in orbit(start, stride - 1)][: loop["length"]]
        shifts = -np.cumsum(path) / 2
        if 0.15 < abs(shifts[-1]) < 0.65:
            half = -int(np.sign(shifts[-1]))
            phases = (0.4 * half + shifts[stride - 1 :: stride]).tolist()
            boxes = list(map(lift, loop["boxes"], phases))
            loops.append({"length": loop["length"], "boxes": boxes, "half": half})
    return witness | {"hub": lift(witness["hub"], 0.0), "loops": loops, "entropy": "0.01"}


def test_a_neutral_phase_can_be_controlled(controlled):
    result = decide("chaos", driven(), controlled)
    assert result.proved and "controlled phase" in result.statement


def test_without_phase_control_a_neutral_phase_leaves_the_hub(controlled):
    loops = [loop | {"half": 0} for loop in controlled["loops"]]
    assert rejected(driven(), controlled | {"loops": loops}, "inside the hub")


def test_a_loop_from_the_wrong_half_leaves_the_hub(controlled):
    loops = [loop | {"half": -loop["half"]} for loop in controlled["loops"]]
    assert rejected(driven(), controlled | {"loops": loops}, "inside the hub")


@pytest.mark.parametrize("half", [-1, 1])
def test_each_half_needs_two_loops(controlled, half):
    mine, others = ([x for x in controlled["loops"] if x["half"] == h] for h in (half, -half))
    assert rejected(driven(), controlled | {"loops": others + mine[:1]}, "too few")
    assert rejected(driven(), controlled | {"loops": others + 2 * mine[:1]}, "may coincide")


def test_an_entry_that_expands_is_rejected(controlled):
    assert rejected(driven("1/3"), controlled, "inside the hub")


def test_curves_must_come_back_flat(controlled):
    controlled["hub"]["frame"][2][0] = 0.201e-3
    assert rejected(driven(), controlled, "keep the cone")


def test_an_entrance_must_end_inside_the_hub_and_flat():
    """A step takes (a, b) to (3a, 0.3b), up to signs."""
    problem = verify.problem([[4, 0], [0, "1.3"]], optimizer="gd", lr=1)
    hub = Chart(centre=[0, 0], frame=[[1, 0], [0, 1]])

    def enter(ends, coned):
        return segment_chain(problem, hub, 1, Segment(ends=ends, length=1, boxes=[]), coned).doors()

    assert enter([[-1, -1], [1, 1]], coned=True) and enter([[-1, -3], [1, 3]], coned=False)
    with pytest.raises(verify.Undecided, match="keep the cone"):
        enter([[-1, -3], [1, 3]], coned=True)
    with pytest.raises(verify.Undecided, match="inside the hub"):
        enter([[-1, 4], [1, 4]], coned=False)


def test_the_cone_starts_with_the_steepest_curves():
    """With a tilt t, slopes κ go to 0.9t + 0.1κ. At t = 0.21 only the flat curves would pass."""
    problem = verify.problem([[4, 0], [0, "1.3"]], optimizer="gd", lr=1)
    level, tilted = ({"centre": [0, 0], "frame": [[1, 0], [t, 1]]} for t in (0.19, 0.21))
    assert hulls(problem, level, 1, length=1, boxes=[], half=1)
    with pytest.raises(verify.Undecided, match="keep the cone"):
        hulls(problem, tilted, 1, length=1, boxes=[], half=1)


def test_phase_control_needs_one_exit_and_halves_throughout(controlled):
    assert rejected(driven(), controlled | {"exits": 2}, "one exit and a phase")
    controlled["loops"][0]["half"] = 0
    assert rejected(driven(), controlled, "only some loops")
