import numpy as np
import pytest

import verify
from verify.engine.kernels.kernel import Ensemble
from verify.engine.kernels.tables import Table, table_of
from verify.engine.system import System

EVERY_FUNCTION = (
    "sin(a)*cos(b) - tan(a*b/3) + atan(a - c)*sinh(b) + cosh(c)/(2 + a**2) + tanh(a*c)**3"
    " + sqrt(3 + b)*log(4 + c) - pi*exp(-a)"
)


def logistic(rows, dimension=3):
    data = np.random.default_rng(0).normal(size=(rows, dimension))
    margins = ("".join(f"{x:+.2f}*w{j}" for j, x in enumerate(row)) for row in data)
    return " + ".join(f"log(1 + exp({margin}))" for margin in margins)


@pytest.mark.parametrize(
    ("text", "spread"),
    [
        (EVERY_FUNCTION, 1),
        ("a**2/2 + 3*b - c**4", 1),
        ("log(exp(a) + exp(b - c) + exp(2*c)) + log(cosh(a - b))", 1),
        (logistic(5), 2000),  # where exp overflows
    ],
    ids=["functions", "constant slopes", "softmax", "logistic"],
)
def test_a_table_gives_the_gradient_and_the_curvature(text, spread):
    problem = verify.problem(loss=text, optimizer="gd")
    table, system = Table(problem.loss), System(problem)
    memory = table.memory()
    pointer = np.ctypeslib.as_ctypes(memory)
    for x, direction in np.random.default_rng(1).uniform(-1, 1, (5, 2, 3)):
        memory[:3], memory[6:9] = spread * x, direction
        table.gradient(pointer, 0), table.curvature(pointer, 0)
        assert memory[3:6] == pytest.approx(system.gradient(spread * x), rel=1e-12)
        assert memory[9:12] == pytest.approx(system.hessian(spread * x) @ direction, rel=1e-11)


def test_only_a_long_formula_has_a_table():
    assert table_of(verify.problem(loss=logistic(25)).loss)
    assert not table_of(verify.problem(loss=logistic(5)).loss)
    assert not table_of(verify.problem(np.eye(40)).loss)


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["gd", "adam"])
def test_a_long_formula_runs_as_the_map_does(optimizer):
    system = System(verify.problem(loss=logistic(25), optimizer=optimizer, lr="0.01"))
    state = np.full(system.size, 0.7)
    ensemble, product = Ensemble(system, state[None], vectors=system.size), np.eye(system.size)
    growth = ensemble.measure(8)
    for _ in range(8):
        state, product = system.step(state), system.jacobian(state) @ product
    assert ensemble.states[0] == pytest.approx(state, rel=1e-11)
    assert growth.sum() == pytest.approx(np.linalg.slogdet(product).logabsdet, rel=1e-6)
