"""No sentence of a summary is contradicted by real torch.optim, on random small problems.

Every sentence must match a pattern here, so a new one cannot go untested.
"""

import re
from collections import Counter

import numpy as np
import pytest

import verify

torch = pytest.importorskip("torch")

STEPS, PIECE = 100_000, 400
VARIANTS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.6, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.6, "nesterov": True}),
    ("RMSprop", {}),
    ("RMSprop", {"momentum": 0.4}),
    ("RMSprop", {"centered": True, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True, "momentum": 0.4}),
    ("Adam", {}),
    ("Adam", {"weight_decay": 0.1}),
    ("AdamW", {"weight_decay": 0.1}),
]
# Two wells of different sharpness, away from the origin.
WELLS = "((x-1)**2-1)**2/4 + x/10 + (y+2)**2/2 + x*y/5"


def wells(w):
    x, y = w[..., 0], w[..., 1]
    value = ((x - 1) ** 2 - 1) ** 2 / 4 + x / 10 + (y + 2) ** 2 / 2 + x * y / 5
    return value, np.stack([((x - 1) ** 2 - 1) * (x - 1) + 0.1 + y / 5, y + 2 + x / 5], -1)


class Case:
    def __init__(self, seed, formula):
        random = self.random = np.random.default_rng(seed)
        self.kind, variant = VARIANTS[seed % len(VARIANTS)]
        self.settings, sharpness = dict(variant), 3.0
        if formula:
            self.loss, self.minimum, given = wells, None, {"loss": WELLS}
        else:
            factor = random.normal(size=(2, 2))
            self.hessian = factor @ factor.T / 2 + 0.5 * np.eye(2)
            self.loss, self.centre = self.quadratic, random.uniform(-4, 4, 2)
            sharpness = np.linalg.eigvalsh(self.hessian)[-1]
            given = {"hessian": self.hessian, "minimum": self.centre}
        self.decay = variant.get("weight_decay", 0) * (self.kind != "AdamW")
        if not formula:
            shifted = self.hessian + self.decay * np.eye(2)
            self.minimum = np.linalg.solve(shifted, self.hessian @ self.centre)
        self._choose_settings(sharpness)
        self.starts = random.uniform(-3, 3, (6, 2))
        optimizer = self.optimizer(self.starts[0])[1]
        self.certificate = verify.certify(
            verify.problem(**given, optimizer=optimizer, x0=self.starts[0])
        )
        self._tail = None

    def _choose_settings(self, sharpness):
        random, settings = self.random, self.settings
        threshold = 2 * (1 + settings.get("momentum", 0)) / sharpness
        if self.kind != "SGD":
            settings["eps"] = 10 ** random.uniform(-2, -1)
            threshold *= settings["eps"]
        if self.kind == "RMSprop":
            settings["alpha"] = random.choice([0.5, 0.9, 0.99]).item()
        if "Adam" in self.kind:
            first, second = random.choice([(0.3, 0.9), (0.9, 0.99), (0.9, 0.999)]).tolist()
            settings["betas"], threshold = (first, second), threshold * (1 + first) / (1 - first)
        most = 1.3 if self.kind == "SGD" else 6
        settings["lr"] = min(5, float(threshold * np.exp(random.uniform(-1.5, np.log(most)))))

    def quadratic(self, w):
        slope = (w - self.centre) @ self.hessian
        return (slope * (w - self.centre)).sum(-1) / 2, slope

    def penalized(self, w):
        """The loss with its decay; on a Hessian, less its least value."""

        def total(x):
            return self.loss(x)[0] + self.decay * (x * x).sum(-1) / 2

        return total(w) - (0 if self.minimum is None else total(self.minimum))

    def optimizer(self, start, **changes):
        weights = torch.tensor(np.array(start), dtype=torch.float64)
        return weights, getattr(torch.optim, self.kind)([weights], **self.settings | changes)

    @np.errstate(all="ignore")
    def advance(self, weights, optimizer, steps, forced=None):
        path = []
        for step in range(steps):
            if forced is not None:
                weights.copy_(torch.tensor(forced[step % len(forced)]))
            weights.grad = torch.from_numpy(self.loss(weights.numpy())[1])
            before = weights.numpy().copy()
            optimizer.step()
            if self.settings.get("centered"):
                # As the summary says, PyTorch's own run turns to NaN once it is at rest.
                resting = np.abs(weights.grad.numpy() + self.decay * before) < 1e-10
                np.copyto(weights.numpy(), before, where=resting & np.isnan(weights.numpy()))
            path.append(weights.numpy().copy())
        return np.array(path)

    def run(self, starts, until, steps=STEPS, **changes):
        """The last piece of a fresh run, which stops early once `until` holds of a piece."""
        weights, optimizer = self.optimizer(starts, **changes)
        for _ in range(steps // PIECE):
            if until(piece := self.advance(weights, optimizer, PIECE)):
                break
        return piece

    def drift_from(self, orbit):
        """How far a run gets from an orbit: at most, and at last. It begins beside the orbit, with
        the buffers that going round it leaves, and long after any bias correction."""
        weights, optimizer = self.optimizer(orbit[0])
        memory = max(self.settings.get("betas", [self.settings.get("alpha", 0.6)]))
        if len(orbit) > 1 or self.kind == "AdamW":  # at a minimum the buffers are empty
            self.advance(weights, optimizer, 2 * int(12 / (1 - memory)), forced=orbit)
        if "Adam" in self.kind:
            self.advance(weights, optimizer, 2, forced=orbit)
            optimizer.state[weights]["step"].fill_(1e6)
        weights.copy_(torch.tensor(orbit[0] + 1e-8 * self.random.normal(size=2)))
        path = self.advance(weights, optimizer, 1500)
        gaps = np.abs(path[len(orbit) - 1 :: len(orbit)] - orbit[0]).max(axis=1)
        return np.nan_to_num(gaps, nan=np.inf)

    def attracts(self, orbit):
        return self.drift_from(orbit).max() < 1e-4

    def repels(self, orbit):
        gaps = self.drift_from(orbit)
        return gaps.max() > 1e-4 or gaps[-50:].max() > gaps[-550:-500].max() > 1e-12

    @property
    def tail(self):
        if self._tail is None:
            self._tail = self.run(self.starts, lambda piece: period(piece) in (1, 2), 6000)
        return self._tail


def period(piece):
    """1 or 2; 0 if the run is lost, and None if it does something else."""
    if not np.abs(piece).max() < 1e30:
        return 0
    return next((p for p in (1, 2) if np.abs(piece[p:] - piece[:-p]).max() < 1e-9), None)


def floats(values):
    return np.array([float(x) for x in values])


def converge(case, **changes):
    def arrived(piece):
        return np.abs(piece[-1] - case.minimum).max() < 1e-6

    return arrived(case.run(case.starts, arrived, **changes))


def fixed_point(case, result):
    values = result.values
    return [floats(values.get("weights") or values.get("minimum"))]


def two_cycle(case, result):
    values, h = result.values, case.settings["lr"]
    if "X_next" in values:
        return [h * floats(values[name]) for name in ("X", "X_next")]
    if "X" in values:
        return [case.minimum + sign * h * floats(values["X"]) for sign in (1, -1)]
    return [floats(values[("u" if "u" in values else "w") + end]) for end in ("", "_next")]


def swings(case, result, amplitude, loss):
    orbit = np.array(two_cycle(case, result))
    return (
        case.attracts(orbit)
        and np.abs(orbit - case.minimum).max() == pytest.approx(float(amplitude), rel=1e-3)
        and case.penalized(orbit) == pytest.approx(float(loss), rel=1e-3)
    )


def alternates(case, result, fate, loss):
    orbit = np.array(two_cycle(case, result))
    holds = {"attracts nearby states": case.attracts, "exists but is unstable": case.repels}
    mean = case.penalized(orbit).mean()
    return mean == pytest.approx(float(loss), rel=1e-3) and holds.get(fate, len)(orbit)


def trapped(case, result, distance, loss):
    near = np.abs(case.tail - case.minimum).max() <= float(distance)
    return near and case.penalized(case.tail).max() <= float(loss)


def averages(case, result, gradient):
    slopes = case.loss(case.tail)[1] + case.decay * case.tail
    return np.abs(slopes).sum(axis=-1).mean(axis=0).max() <= float(gradient)


def counted(case, result, count):
    runs = (case.tail[:, k] for k in range(len(case.starts)))
    sizes = {round(case.penalized(run[-1]).item(), 7) for run in runs if period(run) == 2}
    return len(sizes) <= int(count)


def cycles(case, result, length, loss):
    """The orbit's first position is known, and a run must be able to return to it."""
    runs = (case.tail[:, k] for k in range(len(case.starts)))
    start, p = case.settings["lr"] * floats(result.values["state"][:2]), int(length)
    met = [run for run in runs if np.abs(run - start).max(axis=1).min() < 1e-8 and p < PIECE]
    return all(case.penalized(run[-p:]).mean() == pytest.approx(float(loss), 1e-3) for run in met)


def arrives(case, result):
    """After a chaotic transient rounding may choose between attractors, so twins run too."""
    limit, twins = fixed_point(case, result)[0], case.starts[0] + TWINS
    if "within rounding" in " ".join(case.certificate.observed) and period(case.tail[:, 0]) == 1:
        on_minimum = np.abs(case.tail[-1, 0] - case.minimum).max() < 1e-14
        return on_minimum and "floats end elsewhere" in result.plain

    def arrived(piece):
        return (np.abs(piece[-2:] - limit).max(axis=-1) < 1e-7).any()

    return arrived(case.run(twins, arrived))


TWINS = np.array([[0], [1e-13], [-1e-13], [1e-12], [-1e-12], [1e-11]])
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
PROVED = {
    r"The run in exact arithmetic from exactly the given weights converges to": arrives,
    r"Every start converges to the minimum": lambda case, _: converge(case),
    rf"Any rate below {NUMBER} is safe": lambda case, _, lr: converge(case, lr=0.9 * float(lr)),
    r"Every (?:start|state) near enough": lambda case, r: case.attracts(fixed_point(case, r)),
    r"is unstable: some sta": lambda case, r: case.repels(fixed_point(case, r)),
    r"almost every start diverges": lambda case, _: not np.abs(case.tail[-1]).min() < 1e3,
    r"No start diverges": lambda case, _: period(case.tail) != 0,
    rf"within {NUMBER} of the minimum for good, and the loss within {NUMBER}": trapped,
    rf"swing up to {NUMBER} either side of the minimum, and the loss stays {NUMBER}": swings,
    rf"orbit (.*): on it .* alternate between .* loss averages {NUMBER}\.": alternates,
    rf"1-norm averages at most {NUMBER} in the long run": averages,
    r"exactly (\d+) orbits? of period two": counted,
    rf"orbit of period (\d+) attracts nearby states, and on it the loss averages {NUMBER}": cycles,
}
OBSERVED = {"came to rest": 1, "settled on a period-two orbit": 2, "diverged": 0}


def agrees(case, sentence):
    """The run from x0. After a chaotic transient, rounding may choose between attractors."""
    said = next((kind for words, kind in OBSERVED.items() if f"x0 {words}" in sentence), None)
    twins = case.starts[0] + TWINS
    if "within rounding" in sentence and period(case.tail[:, 0]) == 1:
        return np.abs(case.tail[-1, 0] - case.minimum).max() < 1e-14
    steps = 4000 if said is None else STEPS
    ends = case.run(twins, lambda piece: said in map(period, piece.swapaxes(0, 1)), steps)
    runs = [run for run in ends.swapaxes(0, 1) if period(run) == said]
    if said is None:  # a run that is held by rounding rests in PyTorch too
        return bool(runs) or "unstable" in sentence or "perhaps" in sentence
    if sizes := re.search(rf"up to {NUMBER} either way, and the loss averaged {NUMBER}", sentence):
        found = [(np.ptp(run, axis=0).max() / 2, case.penalized(run).mean()) for run in runs]
        return any(pair == pytest.approx(floats(sizes.groups()), rel=1e-2) for pair in found)
    return bool(runs)


def examine(case):
    """Check each sentence, and count them by kind."""
    seen = Counter()
    for sentence in case.certificate.summary:
        if sentence.startswith(("Proved", "Observed")):
            assert "constant learning rate" in sentence
            assert ("quadratic model" in sentence) == (case.minimum is not None)
            assert ("bias correction" in sentence) == ("Adam" in case.kind)
            assert not ("exact arithmetic" in sentence and "without bias" in sentence)
        if "the run from x0" in sentence and sentence.startswith("Observed"):
            assert agrees(case, sentence), sentence
            seen["observed"] += 1
        if sentence.startswith("Proved"):
            result = next(r for r in case.certificate if r.plain and r.plain in sentence)
            matches = {p: found for p in PROVED if (found := re.search(p, sentence))}
            assert matches, sentence
            assert ("safe" in sentence) == any("safe" in pattern for pattern in matches)
            for pattern, found in matches.items():
                assert PROVED[pattern](case, result, *found.groups()), sentence
                seen[pattern] += 1
    return seen


@pytest.mark.parametrize(
    ("seed", "formula"),
    [
        pytest.param(seed, seed >= 10, marks=[pytest.mark.slow] * (seed not in (0, 1, 3, 10)))
        for seed in (*range(11), 19)
    ],
)
def test_no_sentence_is_contradicted(seed, formula):
    assert len(examine(Case(seed, formula))) > 1


def test_the_summary_says_that_centered_rmsprop_turns_to_nan_at_rest():
    case = Case(5, formula=False)
    weights, optimizer = case.optimizer(case.starts)
    for _ in range(500):
        weights.grad = torch.from_numpy(case.loss(weights.numpy())[1])
        optimizer.step()
    assert weights.isnan().any()
    assert all("NaN" in line for line in case.certificate.summary if "converges" in line)


def test_a_lull_between_adamws_spikes_is_not_rest():
    case = Case(99, formula=False)
    assert "It is unstable" in " ".join(case.certificate.summary)
    assert not any("came to rest" in sentence for sentence in case.certificate.observed)


def test_the_summary_says_that_a_run_can_land_exactly_on_an_unstable_minimum():
    case = Case(133, formula=False)
    assert period(case.tail[:, 0]) == 1 and not case.certificate["threshold"].conclusion.attracts
    assert "within rounding" in " ".join(case.certificate.summary)


@pytest.mark.slow
def test_a_false_sentence_is_caught():
    case = Case(0, formula=False)
    truth = case.certificate["threshold"].conclusion.attracts
    assert case.attracts([case.minimum]) == truth != case.repels([case.minimum])
    case.settings["lr"] *= 20 if truth else 0.05
    with pytest.raises(AssertionError):
        examine(case)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 600, 50))
def test_five_hundred_problems(first):
    seen, failures = Counter(), []
    for seed in range(first, first + 50):
        try:
            seen += examine(Case(seed, formula=seed // 10 % 5 < 2))
        except AssertionError as error:
            failures.append((seed, str(error).splitlines()[0]))
    print(seen)
    assert not failures
