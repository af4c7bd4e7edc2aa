"""verify beside its peers, on the same work, on one core. Each pair must agree on the answer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
from flint import fmpq

import verify
from benchmarks.peers import plain_flint
from benchmarks.timing import duration, header, one_core, race, row
from verify.core.batches import FloatBalls
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.core.zeros import krawczyk
from verify.engine.batch import batch_of
from verify.engine.classify import classify
from verify.engine.starts import start
from verify.engine.system import System
from verify.model.exact import precision, rational
from verify.model.motion import Motion
from verify.surveys.grid import grid

STEPS = 48_000
SAMPLE = 8  # pynamicalsys takes one cell at a time, so a few cells show its rate

# Learning rates at which these keep moving.
SWEEPS = {
    "RMSProp, d = 2": ({"example": "paper-2d"}, (3.74e-6, 3.76e-6)),
    "RMSProp, d = 3": ({"example": "paper-3d"}, (2.3e-6, 2.5e-6)),
    "RMSProp, d = 5": ({"example": "paper-5d"}, (2.3e-6, 2.5e-6)),
    **{
        f"Adam, d = {d}": ({"example": f"paper-{d}d", "optimizer": "adam"}, (8e-6, 9e-6))
        for d in (2, 3, 5)
    },
}
ORIENTATION = {"spectrum": "0.5,0.8,1.18", "beta": "0.98", "eps": "1e-7", "lr": "3e-6"}
ANGLES = ["angle-x=-180:174:60", "angle-y=-90:90:31", "angle-z=-180:174:60"]


def compare(work: str, peer: str, ours: float, theirs: float, target: float) -> None:
    ratio = theirs / ours
    verdict = f"{target:g}×" + ("" if ratio >= target else " **missed**")
    row(work, duration(ours), peer, duration(theirs), f"{ratio:.3g}×", verdict)


def sweep(name: str, whole_spectrum: bool) -> None:
    """Time for each step of each cell. Retirement is off, so both sides take every step."""
    from benchmarks.peers import jax_sweep, pynamicalsys_sweep

    settings, (low, high) = SWEEPS[name]
    cells = jax_sweep.CHUNK
    problem = verify.problem(**settings)
    system, steps = System(problem), STEPS // 4 if whole_spectrum else STEPS
    values, vectors = system.settings, problem.size if whole_spectrum else 1
    decays = (values.get("beta", values.get("beta2")), values.get("beta1", 0.0))
    c = values["eps"] / np.linspace(low, high, cells)
    protocol = {"discard": steps, "measure": steps}
    fixed, answers = (start(system), problem.loss.floats), {}

    def ours() -> None:
        vary = [f"lr={low}:{high}:{cells}"]
        found = verify.survey(problem, vary, exponents=vectors, retire=False, workers=1, **protocol)
        answers["verify"] = found.data["exponent"].values

    def jax() -> None:
        every = 16 if whole_spectrum else jax_sweep.EVERY
        found = jax_sweep.sweep(*fixed, c, *decays, vectors=vectors, every=every, **protocol)
        answers["JAX"] = found[0][:, 0]

    def pynamicalsys() -> None:
        few = c[:: cells // SAMPLE]
        found = pynamicalsys_sweep.sweep(*fixed, few, *decays, vectors=vectors, **protocol)
        answers["pynamicalsys"] = found[:, 0]

    times = np.array(race(ours, jax, pynamicalsys)) / [cells, cells, SAMPLE] / (2 * steps)
    medians = [np.median(answer) for answer in answers.values()]
    assert np.allclose(medians, medians[0], rtol=0.25, atol=1e-3), (name, medians)
    if whole_spectrum:
        peer = ("JAX", "pynamicalsys")[times[1:].argmin()]
        compare(f"Full spectra, {name}", peer, times[0], times[1:].min(), 2)
    else:
        compare(f"Sweep, {name}", "JAX", times[0], times[1], 2)
        compare("", "pynamicalsys", times[0], times[2], 50)


def orientation() -> None:
    from benchmarks.peers import jax_sweep

    problem, counts = verify.problem(**ORIENTATION), []
    whole = grid(problem, ANGLES)
    hessians = batch_of(whole.cells(np.arange(len(whole)))).hessians
    c, state = np.full(len(whole), 1 / 30), start(System(problem))

    def ours() -> None:
        counts.append(verify.survey(problem, ANGLES, workers=1).counts["period-two"])

    def jax(cells: int = len(whole)) -> None:
        exponents, errors = jax_sweep.sweep(
            state, hessians, c[:cells], 0.98, discard=50_000, measure=50_000
        )
        counts.append(np.sum(classify(errors, exponents[:, 0]) == Motion.PERIOD_TWO))

    jax(1)  # compile
    compare("The orientation survey", "JAX", *race(ours, jax, rounds=1), 10)
    assert abs(counts[-1] - counts[-2]) <= 20, counts


def proofs(repeats: int = 1000, count: int = 4096) -> None:
    """The peer proves existence and uniqueness alone, from a float point, at 53 bits."""
    problem = verify.problem(example="paper-3d", lr="5e-7")
    X = [float(x) for x in verify.prove("period-two", problem)[0].values["X"]]
    state = X + np.abs(problem.loss.floats @ X).tolist()
    centre, radii = list(map(rational, X)), [fmpq(1, 2**30)] * 3
    points, widths = np.tile(X, (count, 1)), np.full((count, 3), 2.0**-30)
    cells = grid(problem, {"lr": [problem["lr"]] * count}).cells()
    rates = cells.settings(FloatBalls(count))  # a ball for each, as in a survey

    def batch() -> None:
        balls = FloatBalls(count)
        many = Reduced(Map(problem, balls, **rates))
        krawczyk(many.residual, many.jacobian, balls.number(points), balls.number(widths), balls)
        assert balls.holds.all()

    turned = verify.problem(**ORIENTATION)
    found = verify.survey(turned, ANGLES, certify=True, workers=1)
    assert found.certified == found.counts["period-two"]

    def check() -> None:
        assert verify.check(path, workers=1).proved == found.certified

    with precision(53), TemporaryDirectory() as folder:
        found.save(path := Path(folder, "survey.nc"))
        size, equation = path.stat().st_size, Reduced(Map(problem))
        peer = plain_flint.SecondIterate(problem.loss.rows, problem["beta"], fmpq(1, 5))
        assert peer.has_orbit(state, 2.0**-30)
        functions = (equation.residual, equation.jacobian)
        theirs, single, batched, checked = race(
            lambda: [peer.has_orbit(state, 2.0**-30) for _ in range(repeats)],
            lambda: [krawczyk(*functions, centre, radii) for _ in range(repeats)],
            lambda: [batch() for _ in range(10)],
            check,
            rounds=7,
            clock=process_time,
        )
    for work, ours, target in [
        ("One period-two orbit exists, in Arb", single / repeats, 6),
        ("That one orbit exists, in a batch", batched / (10 * count), 64),
        ("A whole cell of `verify check` on the orientation survey", checked / found.certified, 3),
    ]:
        compare(work, "python-flint", ours, theirs / repeats, target)

    run, certified = race(
        lambda: verify.survey(turned, ANGLES, workers=1),
        lambda: verify.survey(turned, ANGLES, certify=True, workers=1),
        clock=process_time,
    )
    header("The orientation survey", "Measured", "Target")
    row("Run", duration(run), "")
    row(f"Run, with {found.certified:,} cells proved", duration(certified), "twice the run's time")
    row("Its file", f"{size / 1e6:.1f} MB", "20 MB")


def main() -> None:
    header("Work", "verify", "Peer", "Its time", "Ratio", "Target")
    with one_core():
        for name in SWEEPS:
            sweep(name, whole_spectrum=False)
        for name in ("RMSProp, d = 2", "RMSProp, d = 3", "Adam, d = 3"):
            sweep(name, whole_spectrum=True)
        orientation()
        proofs()
