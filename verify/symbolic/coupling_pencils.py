"""The matrices that tie the multipliers of a two-cycle to the Hessian of the edge coupling.

M is `EdgeCoupling.monodromy`. B, R, η and β are those of docs/edge-coupling.md.
"""

from sympy import BlockMatrix, Expr, Matrix, diag, eye, hessian, zeros

from verify.symbolic.coupling import EdgeCoupling


def blocks(rows: list[list[Matrix]]) -> Matrix:
    return Matrix(BlockMatrix(rows))


def curvatures(edge: EdgeCoupling) -> list[Matrix]:
    """H₁ and H₂, the Hessians of the loss at the two positions."""
    return [hessian(edge.loss(w), list(w)) for w in (edge.w, edge.w_next)]


def phase_pencil(edge: EdgeCoupling, z: Expr) -> Matrix:
    """P(z), linear in z. Its determinant is det(zI − M)."""
    first, second = edge.jacobians
    one = eye(2 * edge.d)
    return blocks([[first, -one], [-z * one, second]])


def position_pencil(edge: EdgeCoupling, z: Expr) -> Matrix:
    """S(z), in which the momenta are eliminated. Its determinant is det(zI − M) too."""
    one, b = eye(edge.d), edge.beta
    if edge.nesterov:
        G1, G2 = (one - edge.eta * H for H in curvatures(edge))
        return blocks([[z * one + b * G2, -(1 + b) * G2], [-z * (1 + b) * G1, z * one + b * G1]])
    A1, A2 = kicks(edge)
    return blocks([[(z + b) * one, -A2], [-z * A1, (z + b) * one]])


def kicks(edge: EdgeCoupling) -> list[Matrix]:
    """Heavy ball's Aᵢ = (1 + β)I − ηHᵢ."""
    return [(1 + edge.beta) * eye(edge.d) - edge.eta * H for H in curvatures(edge)]


def quadratic_pencil(edge: EdgeCoupling, z: Expr) -> Matrix:
    """Heavy ball's W(z) = (z + β)²I − zA₂A₁, of size d."""
    A1, A2 = kicks(edge)
    return (z + edge.beta) ** 2 * eye(edge.d) - z * A2 * A1


def block_ldl(edge: EdgeCoupling) -> tuple[Matrix, Matrix]:
    """U and D = diag(Hess R, Z) with Hess B = UᵀDU. Z does not depend on the loss."""
    one, h, b, size = eye(edge.d), edge.eta, edge.beta, 2 * edge.d
    E = blocks([[one, -one], [-one, one]]) / edge.stride
    if edge.nesterov:
        Z = h * b**2 * blocks([[b * one, -(1 + b) * one], [-(1 + b) * one, b * one]])
    else:
        Z = -h * b * blocks([[0 * one, one], [one, 0 * one]])
    return blocks([[eye(size), zeros(size)], [-E, eye(size)]]), diag(edge.hessian_R, Z)
