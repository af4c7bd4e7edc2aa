"""Period three and more: why no coupling of the same shape exists, and what replaces it."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.theorems.edge_coupling.cases import det, generic, momenta, rationals, signature, vanishes
from verify.symbolic.coupling import EdgeCoupling, assign, beta, eta, gradient, vector
from verify.symbolic.coupling_actions import action, periodic_equations, time_step

z = sp.Symbol("z")


def closed_path(p, d):
    return [vector(f"w{k}", d) for k in range(p)]


def monodromy(edge, path):
    steps = [edge.step(w, edge.m).jacobian(w.col_join(edge.m)) for w in path]
    return sp.prod(reversed(steps), start=sp.eye(2 * edge.d))


@pytest.mark.parametrize("p, d", [(2, 1), (3, 1), (3, 2), (4, 1), (5, 1)])
def test_heavy_ball_is_leapfrog_plus_friction(p, d):
    edge, path = generic("heavy-ball", d), closed_path(p, d)
    friction = sp.Matrix.vstack(*(path[(k + 1) % p] - path[k - 1] for k in range(p)))
    leapfrog = -eta / time_step(edge) * gradient(action(edge, path), sp.Matrix.vstack(*path))
    assert vanishes(periodic_equations(edge, path) - leapfrog - (1 - beta) / 2 * friction)
    assert vanishes(friction) == (p == 2)


@pytest.mark.parametrize("p, d", [(3, 1), (4, 1), (5, 1), (3, 2), (4, 2)])
@settings(max_examples=2)
@given(data=st.data())
def test_the_determinant_of_the_equations_is_that_of_the_monodromy(p, d, data):
    loss = "x**3/3" if d == 1 else "x**3/3 + x**2*y - y**4"
    edge, path = EdgeCoupling(loss, lr="1/2", momentum=data.draw(momenta)), closed_path(p, d)
    unknowns = sp.Matrix.vstack(*path)
    point = assign(unknowns, [data.draw(rationals) for _ in unknowns])
    DF = periodic_equations(edge, path).jacobian(unknowns).xreplace(point)
    M = monodromy(edge, path).xreplace(point)
    assert det(DF) == (-1) ** (d * (p - 1)) * det(sp.eye(2 * d) - M)


@pytest.mark.parametrize("p", [2, 3, 4, 5, 6])
def test_the_obstruction(p):
    """nₖ·Fₖ must be a gradient. That is linear in n, and forces n = 0 unless p = 2 or β = 1."""
    edge, path, n = generic("heavy-ball", 1), closed_path(p, 1), vector("n", p)
    DF = (sp.diag(*n) * periodic_equations(edge, path)).jacobian(sp.Matrix.vstack(*path))
    conditions = sp.Matrix([(DF - DF.T)[k, (k + 1) % p] for k in range(p)]).jacobian(n)
    assert vanishes(det(conditions) - (0 if p == 2 else 1 - beta**p))
    assert (DF - DF.T).xreplace({beta: 1, **assign(n, [1] * p)}).is_zero_matrix


def test_the_doubled_action_finds_a_three_cycle_but_is_blind_to_its_instability():
    edge, path = EdgeCoupling("w**3/4 + 9*w**2/8 - w/2", lr=1, momentum="1/2"), closed_path(3, 1)
    duals = vector("y", 3)
    unknowns = sp.Matrix.vstack(*path, duals)
    point, Psi = assign(unknowns, [0, 1, -1, 0, 0, 0]), duals.dot(periodic_equations(edge, path))
    assert gradient(Psi, unknowns).xreplace(point).is_zero_matrix
    first = edge.step(path[0], edge.m).xreplace({**point, **assign(edge.m, [1])})
    assert list(first) == [1, 1]  # from w = 0, reached from −1
    M, hessian = monodromy(edge, path).xreplace(point), sp.hessian(Psi, list(unknowns))
    assert 64 * M.charpoly(z).as_expr() == 64 * z**2 - 153 * z + 8
    assert signature(hessian.xreplace(point)) == (3, 3, 0)
    assert hessian.xreplace(point).det() == -((sp.eye(2) - M).det() ** 2)
