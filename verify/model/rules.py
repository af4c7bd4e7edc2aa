"""Each optimizer, written once, as what it does to one coordinate given its gradient q.

Adaptive optimizers use normalized coordinates: X = x/h, M = m/h, W = √v/h and q = ∇L(x)/h.
W is always the last variable.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, cached_property
from inspect import signature

from sympy import Expr, S, Symbol, signsimp, sqrt, symbols

from verify.model.errors import InputError
from verify.model.exact import excerpt

q, X, B, M, w, m, u = symbols("q X B M w m u", real=True)
W = Symbol("W", nonnegative=True)
h, epsilon, beta, beta_2 = symbols("h epsilon beta beta_2", positive=True)
beta_1, mu, decay = symbols("beta_1 mu lambda", nonnegative=True)
# The part of a decoupled decay that one coordinate gets, if parameter groups differ in it.
share = Symbol("s", nonnegative=True)
# β₁ᵗ and β₂ᵗ in step t = 1, 2, … of a run, and the decay of which each is a power.
power_1, power_2 = symbols("power_1 power_2", nonnegative=True)
POWERS = {power_1: beta_1, power_2: beta_2}

SYMBOLS = {
    "lr": h,
    "eps": epsilon,
    "beta": beta,
    "beta1": beta_1,
    "beta2": beta_2,
    "momentum": mu,
    "weight_decay": decay,
}


class Argument(Enum):
    """Facts about particular rules, proved in docs/claims/. A claim asks for those it needs."""

    # A minimum at which the rule can rest loses stability once, through the multiplier −1.
    # The critical sharpness and the critical learning rate are monotone in each setting.
    THRESHOLD = auto()
    # On every two-cycle the gradient changes sign, and so does each variable but the position and
    # the memory. The gain of an adaptive rule falls strictly as |q| grows.
    ALTERNATION = auto()
    # The rule's derivatives at |q| decide stability even where a coordinate's gradient is zero.
    COORDINATES_AT_REST = auto()
    # A network's orbits do not drift along its free parameters. That follows from ALTERNATION, or
    # from this, at each coordinate with no decoupled decay: if the buffers return after two steps,
    # then those steps cancel if and only if the gradients do.
    SHIFTS = auto()
    # It is gradient descent, heavy ball or Nesterov, and so a linear map on a quadratic.
    LINEAR = auto()
    # Its two-cycles on a quadratic have the normal form of census.md, as for RMSProp and Adam.
    SATURATION = auto()
    # It is plain RMSProp: on a quadratic every run converges up to h*, and is bounded above it.
    DESCENT = auto()
    # The bounds of mean-gradient.md apply: its memory is a running mean of squared gradients, and
    # its step a running sum of gradients divided by the root of that.
    ENERGY = auto()
    # The closed form of safe-rate.md applies: its step is a running sum of gradients, each divided
    # by at least c.
    DAMPING = auto()
    # It is the very optimizer of The Dynamics of RMSProp Beyond the Stability Threshold.
    PAPER = auto()


@dataclass(frozen=True)
class Rule:
    """`update` is the next value of each of `state`. The gradient is taken at `state[0]`.

    A fresh optimizer has zero in every variable but the position. If its steps depend on their
    number, `corrected` is its update in terms of `POWERS`, and `update` is the limit of that.
    """

    name: str
    title: str
    state: tuple[Symbol, ...]
    update: tuple[Expr, ...]
    defaults: dict[str, str] = field(compare=False)  # PyTorch's
    options: tuple[str, ...] = ()  # the switches that are on
    corrected: tuple[Expr, ...] | None = None
    # `replace` does not copy these, so a variant of a rule starts with none.
    arguments: frozenset[Argument] = field(default=frozenset(), init=False)

    def argued(self, covered: Mapping[Argument, Iterable[str]]) -> "Rule":
        """This rule, with each argument that covers all the switches that are on."""
        earned = (name for name, switches in covered.items() if {*self.options} <= {*switches})
        copy = replace(self)
        object.__setattr__(copy, "arguments", frozenset(earned))
        return copy

    def __hash__(self) -> int:
        return hash((self.name, self.options))  # expressions are slow to hash

    @cached_property
    def parameters(self) -> tuple[Symbol, ...]:
        return tuple(SYMBOLS[name] for name in self.defaults)

    @cached_property
    def own(self) -> tuple[Symbol, ...]:
        """The constants that differ from one coordinate to the next."""
        return (share,) if "grouped" in self.options else ()

    @cached_property
    def inputs(self) -> tuple[Symbol, ...]:
        """All that one coordinate's update depends on, but the settings."""
        return (*self.own, *self.state, q)

    @property
    def adaptive(self) -> bool:
        return W in self.state

    @property
    def scale(self) -> Expr:
        """The weights, as the optimizer sees them, are `scale * state[0]`."""
        return h if self.adaptive else S.One

    @property
    def mirror_signs(self) -> tuple[int, ...]:
        """The mirror T multiplies each variable of the state by its sign here."""
        return tuple(1 if variable == W else -1 for variable in self.state)

    @property
    def caveats(self) -> list[str]:
        """Where a framework's floats are known to do something else than this map."""
        fragile = "centered" in self.options and "eps_inside" not in self.options
        return ["with an exact variance (at rest, PyTorch's can round to NaN)"] if fragile else []

    @cached_property
    def odd(self) -> bool:
        """Whether the rule visibly commutes with T when the gradient changes sign too."""
        mirror = {x: -x for x in (*self.state, q) if x != W}
        pairs = zip(self.update, self.mirror_signs)
        return all(signsimp(new.xreplace(mirror) - sign * new).expand() == 0 for new, sign in pairs)

    @cached_property
    def translates(self) -> bool:
        """Whether a step sees the position only through q, so that moving the loss moves the runs.
        A decoupled decay breaks that."""
        position, *others = self.update
        return not any(new.has(self.state[0]) for new in (position - self.state[0], *others))


def _memory(kept: Symbol) -> Expr:
    return sqrt(kept * W**2 + (1 - kept) * q**2)


def _divisor(root: Expr, eps_inside: bool) -> Expr:
    return sqrt(root**2 + epsilon / h**2) if eps_inside else root + epsilon / h


def _switches(**options: bool) -> tuple[str, ...]:
    return tuple(sorted(name for name, on in options.items() if on))


def _decayed(base: Rule, decoupled: bool, grouped: bool) -> Rule:
    """AdamW's and Keras's weight decay: each step also takes h·λ·x off the weights, or if it is
    `grouped` each weight's share of that."""
    if not decoupled:
        if grouped:
            raise InputError("only a decoupled weight decay can be grouped")
        return base

    def shrinking(update: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return (update[0] - h * decay * (share if grouped else 1) * X, *update[1:])

    return replace(
        base,
        update=shrinking(base.update),
        corrected=base.corrected and shrinking(base.corrected),
        defaults={**base.defaults, "weight_decay": "0.01"},
        options=tuple(sorted([*base.options, *_switches(decoupled=True, grouped=grouped)])),
    )


def rmsprop(
    eps_inside: bool = False,
    centered: bool = False,
    with_momentum: bool = False,
    decoupled: bool = False,
    grouped: bool = False,
) -> Rule:
    """B is PyTorch's momentum buffer, and Keras's divided by h.

    When centered, M is the mean gradient a/h and W is √(v − a²)/h. Its update follows from
    those of v and a, and unlike their difference it cannot go negative.
    """
    state = {W: _memory(beta)}
    if centered:
        spread = sqrt(beta * W**2 + beta * (1 - beta) * (q - M) ** 2)
        state = {M: beta * M + (1 - beta) * q, W: spread}
    step = q / _divisor(state[W], eps_inside)
    defaults = {"lr": "0.01", "beta": "0.99", "eps": "1e-8"}
    if with_momentum:
        step = mu * B + step
        state = {B: step, **state}
        defaults["momentum"] = "0"
    options = _switches(eps_inside=eps_inside, centered=centered, with_momentum=with_momentum)
    title = "Centered RMSProp" if centered else "RMSProp"
    base = Rule("rmsprop", title, (X, *state), (X - step, *state.values()), defaults, options)
    variants = ("eps_inside", "centered", "with_momentum")
    return _decayed(base, decoupled, grouped).argued(
        {
            Argument.THRESHOLD: (*variants, "decoupled"),
            Argument.COORDINATES_AT_REST: (*variants, "decoupled", "grouped"),
            Argument.SHIFTS: (*variants, "decoupled", "grouped"),
            Argument.ALTERNATION: variants,
            Argument.SATURATION: ["eps_inside"],
            Argument.DESCENT: ["eps_inside"],
            Argument.ENERGY: ["eps_inside", "with_momentum", "decoupled"],
            Argument.DAMPING: variants,
            Argument.PAPER: [],
        }
    )


def adam(
    eps_inside: bool = False,
    decoupled: bool = False,
    eps_uncorrected: bool = False,
    grouped: bool = False,
) -> Rule:
    """PyTorch and Optax add ε to the memory after its bias correction, and Keras before it."""
    mean, memory = beta_1 * M + (1 - beta_1) * q, _memory(beta_2)
    share = sqrt(1 - power_2)
    if eps_uncorrected:
        divisor = _divisor(memory, eps_inside) / share
    else:
        divisor = _divisor(memory / share, eps_inside)
    corrected = (X - mean / ((1 - power_1) * divisor), mean, memory)
    update = tuple(part.xreplace(dict.fromkeys(POWERS, S.Zero)) for part in corrected)
    defaults = {"lr": "0.001", "beta1": "0.9", "beta2": "0.999", "eps": "1e-8"}
    options = _switches(eps_inside=eps_inside, eps_uncorrected=eps_uncorrected)
    title = "AdamW" if decoupled else "Adam"
    base = Rule("adam", title, (X, M, W), update, defaults, options, corrected)
    variants = ("eps_inside", "eps_uncorrected")
    return _decayed(base, decoupled, grouped).argued(
        {
            Argument.THRESHOLD: (*variants, "decoupled"),
            Argument.COORDINATES_AT_REST: (*variants, "decoupled", "grouped"),
            Argument.SHIFTS: (*variants, "decoupled", "grouped"),
            Argument.ALTERNATION: variants,
            Argument.SATURATION: variants,
            Argument.ENERGY: (*variants, "decoupled"),
        }
    )


_LINEAR = dict.fromkeys(
    (
        Argument.THRESHOLD,
        Argument.ALTERNATION,
        Argument.COORDINATES_AT_REST,
        Argument.SHIFTS,
        Argument.LINEAR,
    ),
    (),
)


def gd() -> Rule:
    return Rule("gd", "Gradient descent", (w,), (w - h * q,), {"lr": "0.001"}).argued(_LINEAR)


def heavy_ball() -> Rule:
    velocity = mu * m - q
    defaults = {"lr": "0.001", "momentum": "0"}
    return Rule("heavy-ball", "Heavy ball", (w, m), (w + h * velocity, velocity), defaults).argued(
        _LINEAR
    )


def nesterov() -> Rule:
    """The state holds the look-ahead point u = w + hμm, as PyTorch's weights do."""
    velocity = mu * m - q
    update = (u + h * (mu * velocity - q), velocity)
    return Rule("nesterov", "Nesterov", (u, m), update, {"lr": "0.001", "momentum": "0"}).argued(
        _LINEAR
    )


OPTIMIZERS: dict[str, Callable[..., Rule]] = {
    "rmsprop": rmsprop,
    "adam": adam,
    "gd": gd,
    "heavy-ball": heavy_ball,
    "nesterov": nesterov,
}


@cache
def rule(name: str, *options: str) -> Rule:
    """The rule of this name, with these switches on."""
    if name not in OPTIMIZERS:
        raise InputError(f"unknown optimizer {excerpt(name)}; choose from {', '.join(OPTIMIZERS)}")
    for option in options:
        if option not in signature(OPTIMIZERS[name]).parameters:
            raise InputError(f"{name} has no setting {excerpt(option.replace('_', '-'))}")
    built = OPTIMIZERS[name](**dict.fromkeys(options, True))
    if (built.name, {*built.options}) != (name, {*options}):  # arguments and files go by these
        raise TypeError(f"the rule of {name} must record its own name and switches")
    return built
