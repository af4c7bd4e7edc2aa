"""The couplings' critical points, centred coordinates, and the Störmer–Verlet action."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.theorems.edge_coupling.cases import OPTIMIZERS, generic, rationals, signature, vanishes
from verify import InputError
from verify.symbolic.coupling import EdgeCoupling, assign, beta, eta, gradient, square, vector
from verify.symbolic.coupling_actions import action, phase_action, residual, time_step
from verify.symbolic.coupling_pencils import blocks

each_dimension = pytest.mark.parametrize("d", [1, 2])
each_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS)


def on_cycle_momenta(edge, expression):
    m = (edge.w - edge.w_next) / edge.stride
    return expression.xreplace({**assign(edge.m, m), **assign(edge.m_next, -m)})


@each_optimizer
@each_dimension
def test_critical_points_of_B_are_the_fixed_points_and_two_cycles(optimizer, d):
    """∇B is a constant matrix times the cycle equations, and it is invertible if β > 0."""
    edge = generic(optimizer, d)
    slopes = [*gradient(edge.loss(edge.w), edge.w), *gradient(edge.loss(edge.w_next), edge.w_next)]
    free = dict(zip(slopes, vector("g", 2 * d)))
    unknowns = [*edge.coordinates, *free.values()]
    critical = gradient(edge.B, edge.coordinates).xreplace(free).jacobian(unknowns)
    cycle = edge.cycle_equations.xreplace(free).jacobian(unknowns)
    # Both are linear in the states and the gradients, and are solved for the last 4d unknowns.
    solved = [m[:, 2 * d :].to_DM().to_field().inv().to_Matrix() * m for m in (critical, cycle)]
    assert vanishes(solved[0] - solved[1])
    power = 2 * d if optimizer == "heavy-ball" else 4 * d
    pivot = sp.factor(critical[:, 2 * d :].det(method="domain-ge")) / beta**power
    assert all(sign > 0 for sign in sp.Poly(sp.cancel(pivot**2), beta, eta).coeffs())


@each_optimizer
@each_dimension
def test_eliminating_the_momenta_leaves_R(optimizer, d):
    edge = generic(optimizer, d)
    assert vanishes(on_cycle_momenta(edge, gradient(edge.B, edge.m.col_join(edge.m_next))))
    assert vanishes(on_cycle_momenta(edge, edge.B) - edge.R)
    spring = edge.kappa * (edge.w - edge.w_next)
    assert vanishes(gradient(edge.R, edge.w) - gradient(edge.loss(edge.w), edge.w) + spring)


@each_dimension
def test_heavy_ball_splits_into_R_and_a_product_of_defects(d):
    edge = generic("heavy-ball", d)
    velocity = (edge.w - edge.w_next) / eta
    assert vanishes(edge.B - edge.R + eta * beta * (edge.m - velocity).dot(edge.m_next + velocity))


@each_dimension
def test_on_the_diagonal_B_is_potential_minus_kinetic_energy(d):
    edge = generic("heavy-ball", d)
    diagonal = edge.B.xreplace({**assign(edge.w_next, edge.w), **assign(edge.m_next, edge.m)})
    assert vanishes(diagonal - 2 * (edge.loss(edge.w) - eta * beta / 2 * square(edge.m)))


@each_optimizer
def test_without_momentum_both_are_the_coupling_of_gradient_descent(optimizer):
    edge = generic(optimizer, 2, momentum=0)
    litman = edge.loss(edge.w) + edge.loss(edge.w_next) - square(edge.w - edge.w_next) / (2 * eta)
    assert vanishes(edge.B - litman) and vanishes(edge.R - litman)


@each_dimension
def test_nesterov_in_look_ahead_coordinates(d):
    edge = generic("nesterov", d)
    jump, m, n = edge.w - edge.w_next, edge.m, edge.m_next
    springs = (1 - beta) / (2 * eta) * square(jump) + beta**2 * (m - n).dot(jump)
    kinetic = eta * beta**2 * (beta / 2 * (square(m) + square(n)) - (1 + beta) * m.dot(n))
    assert vanishes(edge.B - (edge.loss(edge.w) + edge.loss(edge.w_next) - springs + kinetic))


@each_dimension
def test_centred_coordinates(d):
    edge = generic("heavy-ball", d)
    middle, delta, mean, mu = edge.centred_coordinates
    losses = edge.loss(middle + delta) + edge.loss(middle - delta)
    springs = 2 * (1 - beta) / eta * square(delta) + 4 * beta * mu.dot(delta)
    B = edge.centred(edge.B)
    assert vanishes(B - losses + springs + eta * beta * (square(mean) - square(mu)))
    assert vanishes(edge.centred(edge.R) - losses + 2 * edge.kappa * square(delta))
    assert vanishes(gradient(B, mean) + 2 * eta * beta * mean)
    assert vanishes(gradient(B, mu) - 2 * beta * (eta * mu - 2 * delta))


@each_optimizer
def test_the_centred_hessian(optimizer):
    edge = EdgeCoupling("x**4*y + x*y**3 - x**2", optimizer)
    middle, delta, *_ = coordinates = edge.centred_coordinates
    H1, H2 = (edge.centred(sp.hessian(edge.loss(w), list(w))) for w in (edge.w, edge.w_next))
    expected = blocks([[H1 + H2, H1 - H2], [H1 - H2, H1 + H2 - 4 * edge.kappa * sp.eye(2)]])
    assert vanishes(sp.hessian(edge.centred(edge.R), [*middle, *delta]) - expected)
    everything = sp.Matrix.vstack(*coordinates)
    assert edge.centred(edge.coordinates).jacobian(everything).det() ** 2 == 16**2


@settings(max_examples=3)
@given(st.lists(rationals, min_size=32, max_size=32))
@pytest.mark.slow
def test_a_change_of_coordinates_keeps_critical_points_inertia_and_the_determinants_sign(numbers):
    edge = EdgeCoupling("7*w**2/2 - w**4/4", lr="3/4", momentum="1/2")
    point, y = edge.at([2], [-1]), vector("y", 4)
    linear, bend = sp.Matrix(4, 4, numbers[:16]) + 50 * sp.eye(4), sp.Matrix(4, 4, numbers[16:])
    change = edge.coordinates.xreplace(point) + linear * y + y[0] * bend * y
    B, origin = edge.B.xreplace(assign(edge.coordinates, change)), assign(y, [0] * 4)
    assert gradient(B, y).xreplace(origin).is_zero_matrix
    before, after = edge.hessian_B.xreplace(point), sp.hessian(B, list(y)).xreplace(origin)
    assert after == linear.T * before * linear
    assert signature(after) == signature(before)
    assert after.det() == linear.det() ** 2 * before.det()


@each_optimizer
@each_dimension
def test_R_is_the_verlet_action_of_two_steps(optimizer, d):
    edge = generic(optimizer, d)
    assert vanishes(action(edge, [edge.w, edge.w_next]) / time_step(edge) + edge.R)


def test_heavy_ball_with_momentum_one_is_leapfrog():
    edge = generic("heavy-ball", 1, momentum=1)
    assert time_step(edge) == sp.sqrt(eta)
    before, now, after = (vector(name, 1) for name in "abc")
    stationary = gradient(action(edge, [before, now, after]), now)
    stepped = edge.step(now, edge.m)[:1, :].xreplace(assign(edge.m, (now - before) / eta))
    assert vanishes(stationary * sp.sqrt(eta) - (stepped - after))


@each_dimension
def test_B_is_the_phase_space_action_up_to_a_residual(d):
    edge = generic("heavy-ball", d)
    assert vanishes(edge.B + phase_action(edge) / time_step(edge) - residual(edge))
    assert vanishes(on_cycle_momenta(edge, residual(edge)))
    assert vanishes(on_cycle_momenta(edge, gradient(residual(edge), edge.coordinates)))
    # So the action is critical at the same positions, with p = (η/Δt)·m.
    by_momenta = gradient(phase_action(edge), edge.m.col_join(edge.m_next))
    assert vanishes(on_cycle_momenta(edge, by_momenta))
    assert vanishes(on_cycle_momenta(edge, phase_action(edge)) / time_step(edge) + edge.R)


def test_other_optimizers_are_refused():
    with pytest.raises(InputError, match="heavy-ball or of nesterov"):
        EdgeCoupling("w**2", "adam")
