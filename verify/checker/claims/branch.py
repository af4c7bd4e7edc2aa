"""`branch`: a period-two orbit with the same stability for all settings in a range or a box.

The argument is in docs/claims/branch.md.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from flint import arb, fmpq
from pydantic import Field

from verify.checker.adaptive.boxes import Decays, Line, farthest, halved, line_through
from verify.checker.adaptive.branches import Stretch, require_near_threshold
from verify.checker.sharpness import ALTERNATION, critical_lrs, hessian_of, side
from verify.core.arb_balls import require
from verify.core.conclusions import KRAWCZYK, STEIN, Detail, Invariant, Refuted, Theorem, describe
from verify.core.stein import Frame, unstable_count
from verify.core.values import enclose
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.exact import Interval, show
from verify.model.problem import Problem
from verify.model.progress import counted, tick

ON_QUADRATICS = True
OVER_A_RANGE = OVER_A_BOX = True
PRECISIONS = (128, 512)
MAX_DIMENSION = 200
MAX_FRAMED = 40
MAX_PIECES = 200_000


class Halves(Model):
    """Frames for each half of the decays, where one frame does not serve for all of them."""

    lower: "Frame | Halves"
    upper: "Frame | Halves"


class Piece(Model):
    """From the last learning rate up to `lr`, where the gradient is near `point`. Its box spans
    the last point and this one, widened by `pad`. With `summit`, the orbit attracts because it
    is a local maximum of the potential. Otherwise a frame shows its stability: this piece's, or
    else the last one given."""

    lr: Exact
    point: list[Exact]
    pad: list[Exact]
    summit: bool = False
    frame: Frame | Halves | None = None


class Chain(Model):
    lr: Exact
    point: list[Exact]
    pieces: list[Piece] = Field(min_length=1, max_length=MAX_PIECES)


class Witness(Model):
    """With `newborn`, the branch is the one born at the threshold, and the theorem about that
    covers the range up to where the chain, if any, begins. Its learning rates are those of the
    box's `Line`."""

    newborn: bool = False
    chain: Chain | None = None


@dataclass(frozen=True)
class Branch(Invariant):
    """`X` is the orbit at the high end. One born at the threshold has its `lr_critical`, and may
    be one of `several`. Unless the range is `whole`, the branch begins only at h*."""

    several: Detail[bool]
    whole: Detail[bool]
    X: list[arb] | None = field(default=None, kw_only=True)
    lr_critical: arb | Interval | None = field(default=None, kw_only=True)

    theorems = (
        ALTERNATION,
        Theorem("the branch theorems", "docs/claims/branch.md"),
        KRAWCZYK,
        STEIN,
    )

    @property
    def statement(self) -> str:
        origin = ""
        if self.lr_critical is not None:
            born = f"branch born at the threshold h* ∈ {enclose(self.lr_critical, 12)}"
            origin = f" It is {'a' if self.several else 'the'} {born}."
        if not self.whole:
            origin += " The rest of the range, at and below h*, has no such orbit."
        return (
            f"{self._exists}, which depends continuously on the settings.{origin} The following "
            f"holds throughout. {describe(self.unstable)}"
        )

    @property
    def plain(self) -> str:
        above = " at which the learning rate is above its threshold" * (not self.whole)
        return f"A period-two orbit {self.fate}{self.problem.throughout}{above}."

    @property
    def _exists(self) -> str:
        if self.problem.box.keys() != {"lr"}:
            where = "in the ranges" + " with lr above h*" * (not self.whole)
            return f"For every choice of settings {where} there is an orbit of least period two"
        low, high = map(show, self.problem.ends("lr"))
        extent = f"[{low}, {high}]" if self.whole else f"(h*, {high}]"
        return f"For every learning rate in {extent} there is an orbit of least period two"


def check(problem: Problem, witness: Witness) -> Branch:
    line, chain = line_through(problem), witness.chain
    if side(farthest(problem)) != "above":
        raise Refuted(
            "There is no orbit of period two: no learning rate here is above h*.", ALTERNATION
        )
    handover = chain.lr if chain else line.high
    if not witness.newborn and (not chain or handover != line.low):
        raise OutOfReach("the witness does not cover the low end of the range")
    unstable, X = _check_chain(line, chain) if chain else (0, None)
    X = X if problem.box.keys() == {"lr"} else None  # a box has no one high end
    if not witness.newborn:
        return Branch(problem, unstable, several=False, whole=True, X=X)
    moving = require_near_threshold(line.at(handover))
    # Here only the theorem's orbits attract, so the chain continues one of them.
    require(unstable == 0, "the chain does not begin on the orbit born at the threshold")
    whole = side(line.at(line.low)) == "above"
    threshold = critical_lrs(problem, hessian_of(problem).greatest.ball())
    return Branch(problem, unstable, moving > 1, whole, X=X, lr_critical=threshold)


def require_small(problem: Problem) -> None:
    if problem.dimension > MAX_DIMENSION:
        raise OutOfReach(
            f"past dimension {MAX_DIMENSION} a branch is proved only near the threshold, "
            "before a second eigenvalue reaches it"
        )


def _check_chain(line: Line, chain: Chain) -> tuple[int, list[arb]]:
    """The count of unstable multipliers along the chain, and the position at its end."""
    problem = line.base
    require_small(problem)
    _require_well_formed(line, chain)
    lr, point, pad, frames = chain.lr, chain.point, chain.pieces[0].pad, None
    counts = []
    for piece in counted(chain.pieces, "Along the branch", "pieces"):
        # This box lies in those of both neighbours, so they hold the same orbit here.
        _orbit_at(problem, lr, point, list(map(min, pad, piece.pad)))
        stretch, frames = Stretch(problem, lr, piece.lr), piece.frame or frames
        gradient = stretch.isolate(point, piece.point, piece.pad)
        if piece.summit:
            stretch.require_local_maximum(gradient)
            counts.append(0)
        elif frames and problem.dimension <= MAX_FRAMED and len(counts) < MAX_PIECES:
            for decays, frame in _parts(line.decays, frames):
                tick()
                counts.append(unstable_count(stretch.monodromy_over(gradient, decays), frame))
        else:
            raise OutOfReach(f"a piece has no frame, too many, or one past dimension {MAX_FRAMED}")
        lr, point, pad = piece.lr, piece.point, piece.pad
    # On a connected branch with no multiplier on the circle, the count cannot change.
    [unstable] = set(counts)
    return unstable, _orbit_at(problem, lr, point, pad)


def _parts(decays: Decays, frames: Frame | Halves) -> Iterator[tuple[Decays, Frame]]:
    """Ranges that together make up `decays`, each with its frame."""
    if isinstance(frames, Frame):
        yield decays, frames
    else:
        for half, inner in zip(halved(decays), (frames.lower, frames.upper)):
            yield from _parts(half, inner)


def _require_well_formed(line: Line, chain: Chain) -> None:
    rates = [line.low, chain.lr, *(piece.lr for piece in chain.pieces)]
    if rates != sorted(rates) or rates[-1] != line.high:
        raise OutOfReach("the pieces do not rise, within the range, to its high end")
    vectors = [chain.point, *(v for piece in chain.pieces for v in (piece.point, piece.pad))]
    if any(len(vector) != line.base.dimension for vector in vectors):
        raise OutOfReach("a point or a pad has the wrong dimension")


def _orbit_at(problem: Problem, lr: fmpq, point: list[fmpq], pad: list[fmpq]) -> list[arb]:
    equation = Stretch(problem, lr, lr)
    return equation.position(equation.isolate(point, point, pad))
