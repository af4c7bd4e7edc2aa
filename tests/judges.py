"""Whether a proved result is true, as far as the floats of plain.py can tell.

`judge` reads only a certificate's JSON. Points, multipliers and thresholds are computed again. What
is said of all starts or all settings is tried on a few.
"""

from itertools import count, product

import numpy as np
from scipy.optimize import root

from tests.plain import Optimizer, numbers

CLOSE = 1e-7  # relative error
ON_CIRCLE = 1e-5  # floats do not tell on which side such a multiplier is
STARTS, STEPS = 12, 3000
PATIENCE = 30_000  # steps, after which a run is followed only while it closes in


def judge(problem, result):
    """Fail if the result is false."""
    with np.errstate(all="ignore"):
        values, random = result["values"], np.random.default_rng(0)
        JUDGES[result["claim"]](Optimizer(problem), values, result["witness"], random)


def middle(value):
    return numbers(value).mean(-1)


def within(value, enclosure, size=0.0):
    low, high = np.moveaxis(numbers(enclosure), -1, 0)
    slack = CLOSE * max(size, np.abs(value).max())
    return np.all((low - slack <= value) & (value <= high + slack))


def over_box(G, random):
    """The optimizer at each corner of its settings, and if they are ranges, between them too."""
    corners = list(product(*G.box.values()))
    between = [[random.uniform(e[0], e[-1]) for e in G.box.values()]] * (len(corners) > 1)
    return [G.at(**dict(zip(G.box, point))) for point in corners + between]


def far_runs(G, random):
    """The weights and buffers in runs from random starts, some steps of the optimizer away."""
    centre = 0 if "network" in G.stored else G.loss.minimum
    sizes = G.h * np.geomspace(0.1, 30, STARTS)[:, None]
    return G.run(G.fresh(centre + sizes * random.normal(size=(STARTS, G.d))), STEPS, age=0)


def at_minimum(G, values):
    x = middle(values["minimum"]) if "minimum" in values else G.loss.minimum
    curvatures = np.linalg.eigvalsh(G.loss.hessian(x))
    assert np.abs(G.loss.gradient(x)).max() <= CLOSE * curvatures[-1] * max(1, *abs(x)), "minimum"
    assert curvatures[0] > -CLOSE * curvatures[-1], "minimum"
    assert within(curvatures[-1], values["sharpness"]), "sharpness"
    if "rank" in values:
        assert values["rank"] == np.sum(curvatures > 1e-13 * curvatures[-1]), "rank"
    return x, curvatures[-1]


def flipped(G, curvature):
    """Whether a minimum of this curvature has a multiplier below −1."""
    ways = 1e-90 * np.eye(len(G.rows))[..., None] * np.ones(G.d)
    J = G.update(ways, curvature * ways[:, 0])[..., 0].T / 1e-90
    return np.linalg.det(np.eye(len(J)) + J) < 0


def threshold(G, values, _, random):
    x, sharpness = at_minimum(G, values)
    low, high = numbers(values["lr_critical"]) * [1 - CLOSE, 1 + CLOSE]
    for each in over_box(G, random):
        assert not flipped(each.at(lr=low), sharpness), "lr_critical"
        assert flipped(each.at(lr=high), sharpness), "lr_critical"
        sides = [flipped(each.at(lr=each.h * f), sharpness) for f in (1 - CLOSE, 1 + CLOSE)]
        assert sides[0] != sides[1] or values["side"] == ("above" if sides[0] else "below"), "side"
        assert not (sides[0] and values["converges"] != "no"), "converges"
        if values.get("lr_safe"):
            safe = numbers(values["lr_safe"])[0]
            assert not flipped(each.at(lr=safe * (1 - CLOSE)), sharpness), "lr_safe"
    rates = [each.h] * (values["converges"] == "everywhere")
    for rate in rates or ([0.9 * safe] if values.get("lr_safe") else []):
        size = np.linalg.norm(G.loss.gradient(far_runs(each.at(lr=rate), random)[:, :, 0]), axis=-1)
        early, late = size[: STEPS // 2].max(0), size[-STEPS // 10 :].max(0)
        assert np.all(late < early), "converges"


def cycle(G, state, period, values):
    """The states of the cycle through this one, of which the values must be true."""
    *states, last = G.run(state, period)
    x = np.array(states)[:, 0]
    amplitude = np.ptp(x, axis=0).max() / 2
    size = amplitude + 1e-6 * np.abs(x).max() if period > 1 else max(G.h, np.abs(x).max())
    assert np.abs(last[0] - x[0]).max() <= CLOSE * period * size, "the cycle does not close"
    assert all(np.any(other != state) for other in states[1:]), "period"
    if "amplitude" in values:
        assert within(amplitude, values["amplitude"], size), "amplitude"
    if "loss" in values:
        assert within(G.loss.value(x).mean(), values["loss"], 1e-9 * size**2), "loss"
    return np.array(states)


def polished(G, points):
    """The weights of the cycle that Newton's method finds from these."""

    def defect(flat):
        x = flat.reshape(points.shape)
        return (G.run(G.settled(x), len(x))[1:, 0] - np.roll(x, -1, 0)).ravel()

    return root(defect, points.ravel(), tol=1e-14).x.reshape(points.shape)


def is_wide(enclosure):
    return np.ptp(numbers(enclosure), axis=-1).max() > 1e-12 * np.abs(middle(enclosure)).max()


def fits(unstable, multipliers):
    least, most = (np.sum(np.abs(multipliers) > 1 + sign * ON_CIRCLE) for sign in (1, -1))
    return unstable is None or least <= unstable <= most


def period_two(G, values, _, random):
    name = next(name for name in ("u", "w", "X") if name in values)
    ends, rest = numbers(values[name]).T, np.zeros((2, (len(G.rows) - 1) * G.d))
    if later := values.get(f"{name}_next"):
        boxes = [G.denormalized(np.c_[each, rest])[:, 0] for each in (ends, numbers(later).T)]
    else:
        boxes = [G.loss.minimum + G.h * each for each in (ends, -ends[::-1])]
    points = np.mean(boxes, axis=1)
    if is_wide(values[name]):
        points = polished(G, points)
        if "rank" in values:  # Newton's method is free to slide along the null space
            points += G.loss.minimum - points.mean(0)
    frictionless = G.settings.get("momentum") == 1
    state = np.array([points[0], middle(values["m"])]) if frictionless else G.settled(points)
    states = cycle(G, state, 2, values)
    assert within(states[:, 0], np.moveaxis(boxes, 1, -1).tolist()), name
    assert fits(values["unstable"], G.multipliers(states)), "unstable"
    if "sharpness" in values:
        assert within([G.loss.sharpness(x) for x in points], values["sharpness"]), "sharpness"


def periodic(G, values, _, random):
    box, period = G.denormalized(numbers(values["state"]).T), values["period"]
    state = box.mean(0)
    if is_wide(values["state"]):
        state = G.settled(polished(G, G.run(state, period - 1)[:, 0]))
    states = cycle(G, state, period, values)
    assert within(state, np.moveaxis(box, 0, -1).tolist(), G.h), "state"
    assert fits(values["unstable"], G.multipliers(states)), "unstable"


def bifurcation(G, values, _, random):
    [name] = (name for name, ends in G.box.items() if len(ends) == 2)
    assert G.box[name][0] <= middle(values["at"]) <= G.box[name][1], "at"
    G = G.at(**{name: middle(values["at"])})
    states = cycle(G, G.denormalized(middle(values["state"])), values["period"], values)
    multipliers = G.multipliers(states)
    doubles = values.get("new_period") == 2 * values["period"]
    critical = complex(*middle(values.get("multiplier", [[-1 if doubles else 1], [0]])))
    assert abs(multipliers - critical).min() < ON_CIRCLE > abs(abs(critical) - 1), "multiplier"
    assert fits(values["unstable"], multipliers), "unstable"


def swinging(G, X):
    return G.settled(G.loss.minimum + G.h * np.array([X, -X]))


def antipodal_root(G, guess):
    return root(lambda X: (G.step(swinging(G, X))[0] - G.loss.minimum) / G.h + X, guess, tol=1e-13)


def antipodal_orbits(G, random, starts):
    """Those that Newton's method finds, each as its two states."""
    found = []
    for size in 10 ** random.uniform(-3, 0.3, starts):
        end = antipodal_root(G, size * random.normal(size=G.d))
        gaps = (min(abs(end.x - X).max(), abs(end.x + X).max()) for X in [0, *found])
        if abs(end.fun).max() < 1e-12 and min(gaps) > 1e-5:
            found.append(end.x)
    return [G.run(swinging(G, X), 1) for X in found]


def census(G, values, _, random):
    assert len(antipodal_orbits(G, random, 40)) <= values["count"], "count"


def branch(G, values, _, random):
    for each in over_box(G, random):
        if flipped(each.at(lr=each.h * 0.99), G.loss.sharpness(G.loss.minimum)):
            orbits = antipodal_orbits(each, random, 20)
            assert any(fits(values["unstable"], each.multipliers(z)) for z in orbits), "unstable"
    if "X" in values:
        period_two(G.at(lr=G.box["lr"][-1]), values, _, random)


def arrival(G, states, age, values, steps=0):
    """Those of the runs from these states that tend to the stated limit, once they are there."""
    period, x = values["period"], middle(values.get("minimum") or values["weights"])
    near = 1e-5 * max(G.h, middle(values.get("amplitude", [0, 0])))
    if values["limit"] == "minimum":
        near = max(near, np.ptp(numbers(values["minimum"]), axis=1).max())
    gaps = np.inf
    for done in count(0, 100 * period):
        run, before = G.run(states, 100 * period, age + done), gaps
        states, gaps = run[-1], np.abs(run[::period, :, 0] - x).max((0, 2))
        waiting = (gaps >= near) & ((done < steps + PATIENCE) | (gaps < 0.999 * before))
        if done >= steps and not waiting.any():
            break
    return states[gaps < near]


def attractor(G, values, near):
    """The states of the limit that `run` or `basin` names. The first may be `near` this one."""
    if values["limit"] == "minimum":
        x, sharpness = at_minimum(G, values)
        assert "loss" not in values or G.loss.value(x) < CLOSE**2, "loss"
        assert not flipped(G.at(lr=G.h * (1 - CLOSE)), sharpness), "the minimum is unstable"
        return G.fresh(x)[None]
    period, x = values["period"], middle(values["weights"])
    jumps = (
        np.random.default_rng(0).normal(size=(50, period, G.d)) * np.sign(range(period))[:, None]
    )
    guesses = [G.run(near, period - 1)[:, 0], *(x + 2 * middle(values["amplitude"]) * jumps)]
    found = (polished(G, guess) for guess in guesses)
    points = next((each for each in found if within(each[0], values["weights"], G.h)), None)
    assert points is not None, "weights"
    states = cycle(G, G.settled(points), period, values)
    assert fits(0, G.multipliers(states)), "the limit is unstable"
    return states


def run(G, values, witness, random):
    """Rounding can lead a run in floats elsewhere. Then it is made again, more precisely."""
    (state, age), steps = G.start(), values["steps"]
    arrived = arrival(G, state[None], age, values, steps)
    if not len(arrived):
        steps += -steps % values["period"]
        later = G.precise_run(
            state, steps, age, 2 * witness.get("bits", 192)
        )  # the checker may double
        arrived = arrival(G, later[None], age + steps, values)
    assert len(arrived), "the run ends elsewhere"
    attractor(G, values, arrived[0])


def basin(G, values, witness, random):
    states = attractor(G, values, G.denormalized(numbers(witness["point"])))
    radius, tolerance, spread = (middle(values[name]) for name in ("radius", "tolerance", "spread"))
    age = values.get("step", 1) - 1

    def admissible(z):
        return np.where([[row == "s"] for row in G.rows], np.maximum(z, 0), z)

    z = admissible(states[0] + radius * random.choice([-1, 1], (STARTS, *states[0].shape)))
    assert len(arrival(G, z, age, values)) == STARTS, "radius"
    for t in range(1, STEPS // 3):
        there = states[t % len(states)]
        g = G.loss.gradient(z[:, 0])
        z = G.update(z, g + tolerance * random.choice([-1, 1], g.shape), age + t)
        z = admissible(z + tolerance * np.sign(z - there))
        assert np.abs(z - there).max() <= spread + 1e-12 * np.abs(there).max(), "spread"


def mean_gradient(G, values, _, random):
    for each in over_box(G, random):
        x = far_runs(each, random)[STEPS // 2 :: 7, :, 0]
        means = np.abs(G.loss.gradient(x)).sum(-1).mean(0)
        assert means.max() <= numbers(values["gradient"])[1], "gradient"


def trapping(G, values, _, random):
    for each in over_box(G, random):
        late = far_runs(each, random)[STEPS // 2 :]
        x, v = late[:, :, 0], late[:, :, -1] ** 2
        assert np.abs(x - G.loss.minimum).max() <= numbers(values["C_x"])[1] * each.h, "C_x"
        assert v.max() <= numbers(values["C_v"])[1] * each.h**2, "C_v"
        if "loss" in values:
            excess = G.loss.value(x) - G.loss.value(G.loss.minimum)
            assert excess.max() <= numbers(values["loss"])[1], "loss"


def chaos(G, values, witness, random):
    """The loops are enough for the entropy, and each link stretches its box across the next."""
    hub, stride, k = witness["hub"], witness.get("stride", 1), witness.get("exits", 1)
    loops, entropy = witness["loops"], numbers(values["entropy"])[0]
    for half in {loop.get("half", 0) for loop in loops}:
        lengths = np.array([loop["length"] for loop in loops if loop.get("half", 0) == half])
        assert entropy > 0 and np.exp(-entropy * lengths).sum() > 1 - CLOSE, "entropy"

    def faces(box):
        centre, exits = numbers(box["centre"]), numbers(box["frame"]).T[:k]
        return G.denormalized(np.concatenate([centre - exits, centre + exits]))

    chains = [(faces(hub), loops[i], np.inf) for i in random.permutation(len(loops))[:3]]
    if "segment" in values:
        chains.append((G.fresh(middle(values["segment"])), witness["segment"], 0))
    for states, chain, age in chains:
        for i, box in enumerate([*chain["boxes"], hub]):
            images = G.run(states, min(stride, chain["length"] - i * stride), age + i * stride)[-1]
            assert any(across(G, z, box, k) for z in (images, mirrored(G, images))), "a link"
            states = faces(box)


def mirrored(G, states):
    centre = G.fresh(G.loss.minimum)
    return centre + (states - centre) * [[1 if row == "s" else -1] for row in G.rows]


def across(G, images, box, k):
    """Whether the images of opposite faces lie outside the box, on either side of it."""
    centre, frame = numbers(box["centre"]), numbers(box["frame"])
    units = (G.denormalized(np.ones_like(centre)) - G.denormalized(0 * centre)).ravel()
    offsets = (images - G.denormalized(centre)).reshape(len(images), -1) / units
    exits = np.linalg.solve(frame, offsets.T).T[:, :k]
    return np.all(np.abs(exits).max(1) > 0.99) and np.all((exits[:k] * exits[k:]).sum(1) < 0)


def circle(G, values, *_):
    """The run from the stated point keeps one amplitude and phase at the stated frequency."""
    steps, times = values["steps"], np.arange(2 * STEPS)
    run = G.run(G.denormalized(middle(values["state"])), steps * len(times))[:-1:steps]
    signal = (run - run.mean(0)).reshape(len(times), -1) / np.ptp(run, axis=0).max()
    turned = signal * np.exp(-2j * np.pi * middle(values["rotation_number"]) * times)[:, None]
    share = (np.arange(STEPS) + 0.5) / STEPS
    bump = np.exp(-1 / (share * (1 - share)))  # which makes the averages converge fast
    early, late = (bump @ half / bump.sum() for half in np.split(turned, 2))
    assert np.abs(early).max() > 0.01, "rotation_number"
    assert np.abs(late - early).max() < CLOSE, "the run is not on such a circle"


def genericity(G, values, *_):
    (*others, L), vectors = np.linalg.eigh(G.loss.hessian(G.loss.minimum))
    e = vectors[:, -1] * np.sign(vectors[:, -1] @ middle(values["e"]))
    across, sigma_3 = (e * abs(e)) @ vectors[:, :-1], np.sum(abs(e) ** 3)
    found = {"e": e, "sigma_3": sigma_3, "sigma_4": np.sum(e**4), "c_slope": -L * sigma_3}
    for name, value in found.items():
        assert within(value, values[name]), name
    assert within(np.sum(across**2 / (L - np.array(others))), values["rho"], 1 / L), "rho"


def cone(G, values, _, random):
    """From the rim of the cone, at the full radius."""
    A = G.loss.hessian(G.loss.minimum)
    curvatures, vectors = np.linalg.eigh(A)
    top = vectors[:, curvatures > curvatures[-1] * (1 - 1e-14)]
    onto, side = top @ top.T, middle(values["radius"]) / 2**0.5
    for memory in np.geomspace(1e-3, 1e3, 4 * STARTS):
        u, x, v = random.normal(size=(3, G.d))
        u, w = onto @ u, np.array([x - onto @ x, memory * abs(v)])
        u, (x, v) = (side * part / np.linalg.norm(part) for part in (u, w))
        x, s = G.update(np.array([u + x, np.sqrt(v)]), A @ (u + x))
        along, off = np.linalg.norm(onto @ x), np.linalg.norm([x - onto @ x, s**2])
        assert along >= side * numbers(values["growth"])[0] * (1 - CLOSE), "growth"
        assert off <= along * (1 + CLOSE), "the cone is not kept"


def energy_cases(G, values, _, random):
    A, beta = G.loss.hessian(G.loss.minimum), G.settings["beta"]
    k, f = np.sqrt([beta, 1 - beta])
    alpha = 1 / (8 * f * (max(1, 4 * f / (1 - k)) * k + f))
    X, W = random.normal(size=(2, STEPS, G.d)) * 10 ** random.uniform(-3, 8, (2, STEPS, 1))
    after = G.update(G.h * np.stack([X, abs(W)], 1), G.h * X @ A) / G.h
    Y, V = after[:, 0], after[:, 1]
    change = ((Y - X) * ((Y + X) @ A) / 2 + alpha * (V - abs(W))).sum(1)
    size = (abs(X @ A) + abs(W)).sum(1)
    gamma, H = numbers(values["gamma"])[0], numbers(values["H"])[1]
    assert np.all(change <= H - (gamma - CLOSE) * size), "gamma"


def collision(G, values, _, random):
    for states in antipodal_orbits(G, random, 20):
        swing = np.abs(states[0, 0] - G.loss.minimum).max() / G.h * (1 - CLOSE)
        assert swing <= min(numbers(values[name])[1] for name in ("bound", "sharper_bound"))


def corners(G, values, *_):
    A, signs = G.loss.hessian(G.loss.minimum), np.array([*product([1, -1], repeat=G.d)])
    assert values["count"] == np.all(signs * (signs @ A) > 0, axis=1).sum() / 2, "count"
    for name, lr, radius in zip(*(values[key] for key in ("corners", "lr_from", "radius"))):
        s, least = np.where(np.array([*name]) == "+", 1, -1), 0.5 - middle(radius)
        for factor in (1, 3, 100):
            end = antipodal_root(G.at(lr=factor * numbers(lr)[1]), s / 2)
            assert abs(end.fun).max() < 1e-10, "lr_from"
            assert within(s * end.x, [least, 0.5]), "radius"


JUDGES = {
    "circle": circle,
    "genericity": genericity,
    "cone": cone,
    "energy-cases": energy_cases,
    "collision": collision,
    "corners": corners,
    "threshold": threshold,
    "period-two": period_two,
    "periodic": periodic,
    "fold": bifurcation,
    "flip": bifurcation,
    "neimark-sacker": bifurcation,
    "census": census,
    "branch": branch,
    "run": run,
    "basin": basin,
    "mean-gradient": mean_gradient,
    "trapping": trapping,
    "sharp-trapping": trapping,
    "chaos": chaos,
}
