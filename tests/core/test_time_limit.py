"""Each piece of the core that can take long looks at the time limit."""

import pytest
from flint import arb_mat

import verify
from verify.checker.claims import trapping
from verify.core.arb_balls import ARB
from verify.core.float_balls import Balls
from verify.core.inertia import dominance
from verify.core.results import decide
from verify.core.stein import Frame
from verify.model import progress
from verify.model.errors import Undecided

UNIT = arb_mat([[1, 0], [0, 1]])


def run_out():
    progress._WATCH.get().stop()


@pytest.mark.parametrize(
    "work",
    [
        lambda: Balls.enclosing([1, 2]),
        lambda: ARB.product(UNIT, UNIT),
        lambda: dominance(UNIT),
        lambda: Frame(rows=[[1]], unstable=0),
    ],
    ids=["conversion", "product", "inertia", "witness"],
)
def test_work_ends_at_the_limit(work):
    with pytest.raises(Undecided, match="time limit"), progress.watch(1000):
        run_out()
        work()


def test_no_higher_precision_is_tried_after_the_limit(monkeypatch):
    def check(*_):
        run_out()
        raise Undecided("too few bits")

    problem = verify.problem([[2]])
    monkeypatch.setattr(trapping, "check", check)
    with pytest.raises(Undecided, match="time limit"), progress.watch(1000):
        decide("trapping", problem)
