"""Making a problem from what a user has."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flint import arb_mat, fmpq, fmpq_mat

from verify.core.arb_balls import largest
from verify.files import rounding
from verify.files.frameworks import Settings, is_zero, translate
from verify.files.hessians import read_hessian
from verify.files.vectors import numbers
from verify.losses import examples
from verify.losses.families import PLANES, Turned
from verify.losses.formula import formula
from verify.losses.quadratic import Quadratic, Semidefinite, placed, quadratic
from verify.model.errors import InputError
from verify.model.exact import LARGEST, precision, rational, show, to_decimal
from verify.model.loss import Loss
from verify.model.problem import Problem, Setting, setting
from verify.model.rules import Rule, rule

LISTED = 6  # how many of the things dropped from a file a note names
SHAPES = (*PLANES, "coupling")
SOURCES = ("hessian", "spectrum", "loss", "example", "minimum")
SWITCHES = ("eps_inside", "centered", "with_momentum", "eps_uncorrected")


def problem(
    hessian: Any = None,
    *,
    spectrum: str | Sequence[Any] | None = None,
    loss: Any = None,
    example: str | None = None,
    model: Any = None,
    data: Any = None,
    criterion: Any = None,
    optimizer: Any = "rmsprop",
    like: str | None = None,
    minimum: Any = None,
    start: str | Sequence[Any] | None = None,
    x0: str | Sequence[Any] | None = None,
    **settings: Any,
) -> Problem:
    """A problem, from the same names as the command line's flags.

    Text such as `lr="1e-6"` is the decimal that it spells; a float is the binary number it is.
    `optimizer` is a name, or a PyTorch or Keras optimizer or its class. With `like` set to "torch",
    "keras" or "optax", settings may also go by that framework's names. Those left out take the
    example's values, then the framework's defaults, which are PyTorch's if none is named.
    `minimum` is where a Hessian's minimum lies; 0 is the origin.

    With a PyTorch `model`, the loss is `criterion(model(inputs), targets)` on `data`, which is
    `(inputs, targets)`. The run begins at the model's weights, with a live optimizer's buffers.
    """
    if hasattr(hessian, "named_parameters"):
        raise InputError("the first argument is a Hessian: give a network as model=")
    if any(part is not None for part in (model, data, criterion)):
        if any(other is not None for other in (hessian, spectrum, loss, example, minimum)):
            raise InputError("a model takes none of hessian, spectrum, loss, example and minimum")
        return _started(_of_model(model, data, criterion, optimizer, like, settings), start, x0)
    notes: list[str] = []
    start_given = start is not None
    name, defaults, given = translate(optimizer, like, settings, notes)
    shape = {key: given.pop(key) for key in SHAPES if key in given}
    chosen, values, decay = _optimizer(name, defaults | given)
    if sum(source is not None for source in (hessian, spectrum, loss)) > 1:
        raise InputError("give only one of hessian, spectrum and loss")
    if loss is not None and minimum is not None:
        raise InputError("minimum is for a Hessian: a formula says itself where its minima are")
    bowl = _hessian(hessian, spectrum, decay, notes)
    objective: Loss | None = bowl if loss is None else _formula(loss, decay)
    if example is not None:
        paper = examples.example(example)
        inherited = {"beta": paper.beta, "beta2": paper.beta, "eps": paper.eps}
        values |= {key: v for key, v in inherited.items() if key in values and key not in given}
        if objective is None:
            objective = bowl = _decayed(paper.loss, decay)
            minimum = 0 if minimum is None else minimum
        if start is None and x0 is None and objective.dimension == paper.loss.dimension:
            start = paper.X + paper.W if chosen.adaptive else paper.X
    if objective is None:
        raise InputError("name a loss: give hessian, spectrum, loss, example or a saved problem")
    for key in shape.keys() - objective.shape.keys():
        needs = "paper-4d or paper-5d, with no decay" if key == "coupling" else "a longer spectrum"
        raise InputError(f"{key.replace('_', '-')} needs {needs}")
    if bowl:
        bowl = bowl.reshaped(**{k: rational(v) for k, v in shape.items()}) if shape else bowl
        objective = _placed(bowl, minimum, chosen, notes)
    made = Problem(chosen, objective, _exact(values), notes=tuple(notes))
    return replace(_started(made, start, x0), start_given=start_given)


def overridden(
    saved: Problem,
    optimizer: Any = None,
    like: str | None = None,
    start: Any = None,
    x0: Any = None,
    **changes: Any,
) -> Problem:
    """A saved problem with another optimizer, other settings or another start.

    Another optimizer, or another framework's, keeps only the learning rate and the decay.
    A live one keeps nothing, since it has settings of its own.
    """
    for name in sorted(changes.keys() & {*SOURCES, *SHAPES}):
        raise InputError(f"a saved problem has its own loss, so it takes no {name}")
    old, notes = saved.rule, list[str]()
    name, defaults, given = translate(optimizer or old.name, like, changes, notes)
    kept: Settings = {**saved.settings, **dict.fromkeys(old.options, True)}
    kept.pop("with_momentum", None)  # this follows from the momentum
    kept.pop("grouped", None)  # and this from the loss
    live = not isinstance(optimizer, str | type | None)
    if like or name != old.name or not isinstance(optimizer, str | None):
        kept = {key: kept[key] for key in ("lr", "weight_decay") if key in kept and not live}
    loss, network = saved.loss, saved.loss.network
    shares = [fmpq(1) if live else own.share for own in network.parameters] if network else []
    if network and network.has_decay and "weight_decay" in defaults.keys() - (kept | given).keys():
        # AdamW takes over the decay in the loss, in place of its default.
        kept["weight_decay"], shares = _shared([own.decay for own in network.parameters])
    chosen, values, decay = _optimizer(name, defaults | kept | given)
    decoupled = "decoupled" in chosen.options
    changed = "weight_decay" in given or decoupled != ("decoupled" in old.options)
    if network and (changed or live):
        loss = network.decayed(decay, shares, decoupled)
    elif changed and not (decoupled and "decoupled" in old.options):
        raise InputError("a saved Hessian or formula includes its decay: make a new problem")
    same = (chosen.name, chosen.state) == (old.name, old.state)
    same &= ("centered" in chosen.options) == ("centered" in old.options)
    if not same and start is None and x0 is None:
        if saved.start:
            raise InputError("the saved start is a state of another optimizer: give start or x0")
        if saved.history:
            notes.append("The saved buffers do not fit this optimizer, so it starts fresh.")
    state, past = (saved.start, saved.history) if same else (None, None)
    chosen = _with_groups(chosen, loss)
    made = Problem(chosen, loss, _exact(values), state, saved.x0, tuple(notes), history=past)
    return _started(made, start, x0)


def _exact(values: Settings) -> dict[str, Setting]:
    return {key: setting(key, value) for key, value in values.items()}


def _started(made: Problem, start: Any, x0: Any) -> Problem:
    """The problem from another start, if one is given. The optimizer is then fresh."""
    if start is None and x0 is None:
        return made
    return replace(
        made,
        start=None if start is None else _state(numbers("start", start), made.rule, made.dimension),
        x0=None if x0 is None else numbers("x0", x0),
        history=None,
        start_given=start is not None,
    )


def _of_model(
    model: Any, data: Any, criterion: Any, optimizer: Any, like: str | None, settings: Settings
) -> Problem:
    if model is None or data is None or criterion is None:
        raise InputError("give model, data and criterion together")
    if not hasattr(model, "named_parameters"):
        raise InputError("model must be a torch.nn.Module")
    from verify.files import models  # this loads PyTorch

    notes: list[str] = []
    name, defaults, given = translate(optimizer, like, settings, notes, free=("weight_decay",))
    trained = models.read_model(model, data, criterion, optimizer)
    live, shares = hasattr(optimizer, "param_groups"), [fmpq(1)] * len(trained.tensors)
    if live and settings.get("weight_decay") is None:
        decays = list(map(_decay, models.group_decays(optimizer, trained.tensors)))
        given["weight_decay"], shares = _shared(decays)
    chosen, values, decay = _optimizer(name, defaults | given)
    network = trained.network.decayed(decay, shares, "decoupled" in chosen.options)
    chosen = _with_groups(chosen, network)
    past = models.history(optimizer, trained.tensors, chosen) if live else None
    begin: dict[str, Any] = {"x0": trained.weights, "history": past, "start_given": False}
    return Problem(chosen, network, _exact(values), notes=tuple(notes), **begin)


def _shared(decays: Sequence[fmpq]) -> tuple[fmpq, list[fmpq]]:
    """The greatest of the parameters' decays, and each one's share of it."""
    greatest = max(decays)
    return greatest, [decay / greatest if greatest else fmpq(1) for decay in decays]


def _with_groups(chosen: Rule, loss: Loss) -> Rule:
    """The rule, marked `grouped` if the parameters have different shares of a decoupled decay."""
    return rule(chosen.name, *sorted({*chosen.options, "grouped"})) if loss.shares else chosen


def _optimizer(name: str, settings: Settings) -> tuple[Rule, Settings, fmpq]:
    """The rule, its settings, and the weight decay that belongs to the loss instead."""
    if name == "rmsprop":
        if is_zero(settings.get("momentum", 0)):
            settings.pop("momentum", None)
        else:
            settings["with_momentum"] = True
    decay, decoupled = settings.pop("weight_decay", 0), settings.pop("decoupled", False)
    # For gradient descent the two kinds of decay are the same map.
    if decoupled and name != "gd" and not is_zero(decay):
        if not rule(name).adaptive:
            raise InputError(f"decoupled weight_decay, as in Keras, is not modelled for {name}")
        settings |= {"decoupled": True, "weight_decay": decay}
        decay = 0
    switches = {key for key, value in settings.items() if isinstance(value, bool)}
    # `rule` refuses a switch that it does not know, so a misspelt one is passed even when off.
    chosen = rule(name, *sorted(key for key in switches if settings[key] or key not in SWITCHES))
    values = {key: value for key, value in settings.items() if key not in switches}
    return chosen, chosen.defaults | values, _decay(decay)


def _decay(value: Any) -> fmpq:
    decay = setting("weight_decay", value)
    if not isinstance(decay, fmpq) or not 0 <= decay <= LARGEST:
        raise InputError("weight_decay must be one number, from 0 to 1e40")
    return decay


def _hessian(hessian: Any, spectrum: Any, decay: fmpq, notes: list[str]) -> Semidefinite | None:
    if hessian is not None:
        dropped: list[str] = []
        entries = read_hessian(hessian, dropped)
        if dropped:
            more = f", and {len(dropped) - LISTED} more" if len(dropped) > LISTED else ""
            notes.append(f"The Hessian was read without {', '.join(dropped[:LISTED])}{more}.")
        return rounding.hessian(entries, decay, notes)
    if spectrum is not None:
        shifted = tuple(value + decay for value in numbers("spectrum", spectrum))
        return replace(Turned(shifted).reshaped(), decay=decay)
    return None


def _formula(loss: Any, decay: fmpq) -> Loss:
    """The loss plus (decay/2)·|x|², whose gradient is what PyTorch's weight decay makes."""
    parsed = formula(loss)
    squares = " + ".join(f"{variable}**2" for variable in parsed.variables)
    return formula(f"({parsed.text}) + {show(decay / 2)}*({squares})") if decay else parsed


def _decayed(loss: Quadratic, decay: fmpq) -> Quadratic:
    return quadratic(loss.rows, decay=decay) if decay else loss


def _placed(model: Semidefinite, minimum: Any, chosen: Rule, notes: list[str]) -> Loss:
    """The quadratic with its minimum where the user says."""
    if minimum is None:
        if chosen.translates:
            return model
        raise InputError(
            "decoupled weight decay pulls the weights towards zero, so what happens depends on "
            "where the minimum is, and a Hessian does not say: give minimum (0 is the origin)"
        )
    given = numbers("minimum", minimum)
    point = model.moved(model.origin if given == (0,) else given).origin
    if model.decay and any(point):
        point = _decayed_minimum(model, point)
        notes.append("The minimum meant is that of the loss with its decay, to 40 digits.")
    return placed(model, point, chosen.translates)


def _decayed_minimum(model: Semidefinite, minimum: tuple[fmpq, ...]) -> tuple[fmpq, ...]:
    """Where a coupled decay λ moves the minimum x*: the solution of Ax = (A − λI)x*.

    It is rounded, since its exact digits would be too many to store.
    """
    target = fmpq_mat(len(minimum), 1, minimum)
    target = model.matrix * target - target * model.decay
    for bits in (192, 1024):
        with precision(bits):
            point = arb_mat(model.matrix).solve(arb_mat(target), nonstop=True).entries()
            if all(x.rad() <= largest(map(abs, point)) / 10**42 for x in point):
                return tuple(rational(to_decimal(x.mid().fmpq(), 40)) for x in point)
    raise InputError("the decay is too small beside the Hessian to place the minimum")


def _state(given: tuple[fmpq, ...], chosen: Rule, d: int) -> tuple[fmpq, ...]:
    """Complete a position, or a position and a memory, with zeros."""
    if len(given) != d and not (chosen.adaptive and len(given) == 2 * d):
        return given
    return given[:d] + (fmpq(0),) * (d * len(chosen.state) - len(given)) + given[d:]
