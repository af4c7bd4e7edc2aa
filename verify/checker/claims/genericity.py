"""`genericity`: the hypotheses of Lemma 5.5 of the RMSProp paper, and the constants of its branch.

The argument is in docs/claims/genericity.md.
"""

from dataclasses import dataclass
from operator import mul

from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from verify.checker.adaptive.paper import SPECTRUM_PRECISIONS, Top, paper_loss, top_of_spectrum
from verify.core.arb_balls import ARB, column, nonzero
from verify.core.conclusions import PAPER, Conclusion, Refuted, Theorem
from verify.core.values import enclose
from verify.core.witness import Model
from verify.losses.quadratic import Quadratic
from verify.model.errors import Undecided
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.model.real_roots import roots_above

ON_QUADRATICS = True
PRECISIONS = SPECTRUM_PRECISIONS


class Witness(Model):
    """None is needed."""


@dataclass(frozen=True)
class Generic(Conclusion):
    e: list[arb]
    sigma_3: arb
    sigma_4: arb
    rho: arb
    c_slope: arb

    theorems = (Theorem("Lemmas 5.5 and 5.6 and Theorem 5.7", PAPER),)
    grounds = f"The orbit is that of Lemmas 5.5 and 5.6 and Theorem 5.7 of {PAPER}."
    plain = "At learning rates just above the threshold, a small period-two orbit attracts."

    @property
    def statement(self) -> str:
        return (
            "The greatest eigenvalue Λ of the Hessian is simple, and no coordinate of its unit "
            "eigenvector e is zero. For every h close enough above h* an attracting period-two "
            "orbit has X = δe/(2Λσ₃) + O(δ²), where δ = Λ − 2ε/h and "
            f"σ₃ = Σ|eᵢ|³ ∈ {enclose(self.sigma_3, 12)}. {self.grounds}"
        )


def check(problem: Problem, witness: Witness) -> Generic:
    loss = paper_loss(problem)
    top = top_of_spectrum(loss)
    if top.multiplicity > 1:
        raise Refuted(
            "The greatest eigenvalue of the Hessian is not simple, "
            f"but has multiplicity {top.multiplicity}."
        )
    L, shifted = top.greatest, top.greatest - arb_mat(loss.rows)
    e = _unit_eigenvector(L, shifted)
    for i, entry in enumerate(e):
        tick()
        if nonzero(entry):
            continue
        if _vanishes(loss, top, i):
            raise Refuted(
                "The greatest eigenvalue of the Hessian is simple, "
                f"but coordinate {i + 1} of its eigenvector is exactly zero."
            )
        raise Undecided("a coordinate of the eigenvector is too small to sign")
    if e[0] < 0:
        e = [-x for x in e]

    signed_squares = [x * abs(x) for x in e]
    sigma_3, sigma_4 = sum(map(mul, signed_squares, e)), sum(x * x * x * x for x in e)
    across = column(signed_squares) - column(e) * sigma_3
    resolved = (shifted + column(e) * column(e).transpose() * L).solve(across)
    rho = sum(map(mul, across.entries(), resolved.entries()))
    return Generic(problem, e, sigma_3, sigma_4, rho, -L * sigma_3)


def _unit_eigenvector(L: arb, shifted: arb_mat) -> list[arb]:
    """Solve (L − A)y = 0 with row k replaced by yₖ = 1. A bad k makes that system singular."""
    rows = shifted.tolist()
    hint = ARB.approximate_inverse(shifted + L / 2 ** (ctx.prec // 2))  # nearly a multiple of eeᵀ
    k = max(range(len(rows)), key=lambda i: hint[i, i])
    rows[k] = [int(i == k) for i in range(len(rows))]
    y = arb_mat(rows).solve(column(rows[k])).entries()
    length = arb(sum(x * x for x in y)).sqrt()
    return [x / length for x in y]


def _vanishes(loss: Quadratic, top: Top, i: int) -> bool:
    """For a simple L, eᵢ = 0 exactly when L is an eigenvalue of A without row and column i."""
    rows = loss.rows[:i] + loss.rows[i + 1 :]
    minor = fmpq_mat([row[:i] + row[i + 1 :] for row in rows])
    shared = minor.charpoly().gcd(top.polynomial)
    return roots_above(shared, top.second.high if top.second else fmpq(0)) > 0
