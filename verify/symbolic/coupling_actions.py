"""Relatives of the edge coupling: the Störmer–Verlet action, longer cycles, and RMSProp.

B, R, η and β are those of docs/edge-coupling.md.
"""

from collections.abc import Callable, Sequence

from sympy import Expr, Matrix, log, sqrt

from verify.symbolic.coupling import EdgeCoupling, gradient, square


def time_step(edge: EdgeCoupling) -> Expr:
    """The Δt at which leapfrog has the optimizer's two-cycles."""
    return sqrt(2 / edge.kappa)


def action(edge: EdgeCoupling, path: Sequence[Matrix]) -> Expr:
    """The Störmer–Verlet action of a closed path."""
    dt = time_step(edge)
    return sum(
        square(b - a) / (2 * dt) - dt * (edge.loss(a) + edge.loss(b)) / 2
        for a, b in zip(path, [*path[1:], path[0]])
    )


def phase_action(edge: EdgeCoupling) -> Expr:
    """Σ, the phase-space action of two steps, at the rescaled momenta p = (η/Δt)·m."""
    dt = time_step(edge)
    p, p_next = edge.eta / dt * edge.m, edge.eta / dt * edge.m_next
    energy = (square(p) + square(p_next)) / 2 + edge.loss(edge.w) + edge.loss(edge.w_next)
    return (p - p_next).dot(edge.w - edge.w_next) - dt * energy


def residual(edge: EdgeCoupling) -> Expr:
    """Heavy ball's B + Σ/Δt. It vanishes, with its gradient, on fixed points and two-cycles."""
    velocity = (edge.w - edge.w_next) / edge.eta
    r, r_next, b = edge.m - velocity, edge.m_next + velocity, edge.beta
    return -edge.eta / 8 * ((1 + 3 * b) * square(r + r_next) + (1 - b) * square(r - r_next))


def periodic_equations(edge: EdgeCoupling, path: Sequence[Matrix]) -> Matrix:
    """F, which is zero exactly when the closed path, of symbols, is an orbit of heavy ball."""
    b, p = edge.beta, len(path)
    rows = [
        path[(k + 1) % p] - (1 + b) * w + b * path[k - 1] + edge.eta * gradient(edge.loss(w), w)
        for k, w in enumerate(path)
    ]
    return Matrix.vstack(*rows)


def rmsprop_coupling(loss: Callable[[Matrix], Expr], X: Matrix, X_next: Matrix, c: Expr) -> Expr:
    """R_c, for normalized RMSProp with ε outside the root and c = ε/h. It needs |Xᵢ − Xᵢ′| < 1."""
    barrier = sum(-log(1 - abs(jump)) / 2 - abs(jump) / 2 for jump in X - X_next)
    return loss(X) + loss(X_next) - 2 * c * barrier
