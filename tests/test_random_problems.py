"""Random problems over the whole supported range: decided, and confirmed by the oracle."""

from collections import Counter

import mpmath as mp
import numpy as np
import pytest
from flint import fmpq

import verify
from tests import oracle, random_cases
from tests.judges import judge
from verify.model.exact import rational


def random_problem(seed):
    """d ≤ 8, condition to 1e12, scale 1e±12, h/h* − 1 from 1e-12 to 1e9, β from 0.01 to 0.9999."""
    random = np.random.default_rng(seed)
    d, decades = random.integers(1, 9), random.uniform(0, 12)
    spectrum = 10 ** (random.uniform(-12, 12) - decades * np.r_[0, 1, random.random(6)][:d])
    turn = np.linalg.qr(random.normal(size=(d, d))).Q
    hessian = turn * spectrum @ turn.T
    beta = random.choice([random.uniform(0.01, 0.99), 1 - 10 ** random.uniform(-4, -1)])
    problem = verify.problem((hessian + hessian.T) / 2, beta=beta)
    ratio = 1 + rational(10 ** random.uniform(-12, 9))
    largest = rational(float(problem.loss.extremes.greatest.high))
    return problem.replace(lr=ratio * 2 * fmpq(1, 10**8) / largest)


def decided(seed):
    """Whether all three claims were decided. Fails if any that was is wrong."""
    problem = random_problem(seed)
    threshold, trapping, orbits = (
        verify.prove(claim, problem) for claim in ("threshold", "trapping", "period-two")
    )
    optimizer, orbit = oracle.Adaptive(problem), orbits[0]
    sharpness = max(mp.eigsy(optimizer.A, eigvals_only=True))
    assert oracle.holds(threshold[0].values["lr_critical"], 2 * optimizer.eps / sharpness)
    assert threshold[0].values["side"] == "above" and orbits.verdict != "refuted"
    if not orbit.proved or orbit.values["unstable"] is None:
        return False
    X = optimizer.orbit([mp.mpf(x) for x in orbit.witness["point"]])
    assert all(map(oracle.holds, orbit.values["X"], X))
    assert orbit.values["unstable"] == optimizer.unstable(X)
    assert max(map(abs, X)) < oracle.middle(trapping[0].values["C_x"])
    assert verify.check(verify.Certificate(problem, [threshold[0], trapping[0], orbit]))
    return True


@pytest.mark.slow
def test_a_few(digits):
    assert all(decided(seed) for seed in range(2))


@pytest.mark.slow
def test_a_thousand(digits):
    undecided = [seed for seed in range(1000) if not decided(seed)]
    print("undecided:", undecided)
    assert len(undecided) <= 10


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 50, 10))
@pytest.mark.parametrize("kind", random_cases.CLAIMS, ids=lambda kind: kind.__name__)
def test_every_optimizer_and_loss(kind, first):
    """Many of these claims are false, or out of reach. Each that is proved must be true."""
    verdicts = Counter()
    for seed in range(first, first + 10):
        for document in random_cases.certificates(kind, seed):
            for result in document["results"]:
                verdicts[result["claim"], result["verdict"]] += 1
                if result["verdict"] == "proved":
                    judge(document["problem"], result)
    print(kind.__name__, dict(verdicts))
    assert any(verdict == "proved" for _, verdict in verdicts)
