"""A PyTorch model, its data and its live optimizer, which are read and never changed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from flint import fmpq
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

from verify.engine.floats import Floats
from verify.files.lowering import label, lowered
from verify.files.operators import unsupported
from verify.files.untraced import (
    require_own_memory,
    require_plain_backward,
    requiring_plain_forward,
    restoring_attributes,
)
from verify.losses.network.graph import Parameter
from verify.losses.network.loss import Network
from verify.model.errors import InputError
from verify.model.exact import rational
from verify.model.problem import History
from verify.model.rules import B, M, Rule, W, m

# How far autograd's loss and gradient may be from the graph's, relative to their size.
TOLERANCES = {torch.float32: 1e-3, torch.float64: 1e-9}


class Objective(torch.nn.Module):
    def __init__(self, model: Any, criterion: Any) -> None:
        super().__init__()
        self.model, self.criterion = model, criterion

    def forward(self, inputs: Any, targets: Any) -> Any:
        return self.criterion(self.model(inputs), targets)


class Trained(NamedTuple):
    """The loss without any decay, and the tensor of each of its parameters."""

    network: Network
    tensors: list[Any]

    @property
    def weights(self) -> tuple[fmpq, ...]:
        return _exact(self.tensors)


def read_model(model: Any, data: Any, criterion: Any, optimizer: Any) -> Trained:
    if not isinstance(model, torch.nn.Module) or not callable(criterion):
        raise InputError("model must be a torch.nn.Module, and criterion a function or a module")
    if isinstance(criterion, type):
        raise InputError(f"criterion is a class: give an instance, {criterion.__name__}()")
    pair = isinstance(data, tuple | list) and len(data) == 2
    if not pair or not all(isinstance(x, torch.Tensor | np.ndarray) for x in data):
        raise InputError("data must be two tensors, (inputs, targets), that hold the whole batch")
    objective = Objective(model, criterion)
    with _guarded("the model could not be read"):
        given, named = list(map(torch.as_tensor, data)), _stepped(objective, optimizer)
        require_own_memory(objective, named, given)
        with restoring_attributes(objective):
            return _traced(objective, tuple(x.detach().clone() for x in given), named)


def _traced(objective: Objective, inputs: Any, named: dict[str, Any]) -> Trained:
    with _guarded("the loss could not be computed"):
        slopes = _autograd(objective, inputs, named)[1]
    # PyTorch does not step, or decay, a parameter that the loss never uses.
    named = {name: p for (name, p), slope in zip(named.items(), slopes) if slope is not None}
    with _guarded("torch.export could not trace the loss"):
        program = torch.export.export(objective, inputs, strict=False)
    trained = {id(p): Parameter(label(name), tuple(p.shape)) for name, p in named.items()}
    network = lowered(program, inputs, trained, objective)
    with _guarded("the loss could not be computed"):
        _compare(network, objective, inputs, named)
    return Trained(network, list(named.values()))


def _stepped(objective: Objective, optimizer: Any) -> dict[str, Any]:
    """The parameters that a step may move, in the model's order."""
    named = {name: p for name, p in objective.named_parameters() if p.requires_grad}
    if groups := getattr(optimizer, "param_groups", None):
        held = [id(p) for group in groups for p in group["params"] if p.requires_grad]
        named = {name: p for name, p in named.items() if id(p) in held}
        if len(held) != len(named):
            raise InputError("the optimizer holds a parameter twice, or one that the model lacks")
        own = optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
        if own or _global_optimizer_pre_hooks or _global_optimizer_post_hooks:
            raise unsupported("a hook on the optimizer's step")
    if not named:
        raise InputError("the model has no parameter to train")
    for name, p in named.items():
        if p.dtype not in TOLERANCES:
            raise unsupported(f"the type {p.dtype}")
        if p._backward_hooks or p._post_accumulate_grad_hooks:
            raise unsupported(f"a hook on the gradient of {label(name)}")
        if not p.isfinite().all():
            raise InputError(f"the parameter {label(name)} is not finite")
    return named


@contextmanager
def _guarded(failure: str) -> Iterator[None]:
    """Run the user's code, which may fail in any way, and put every random state back."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(), torch.enable_grad():
            yield
    except InputError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{failure}: {cause}") from error
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _autograd(objective: Objective, inputs: Any, named: dict[str, Any]) -> tuple[float, Any]:
    """PyTorch's loss and gradient at `named`. It runs on copies, which a model may write to."""
    state = (*objective.named_parameters(), *objective.named_buffers())
    copies = {name: named.get(name, x).detach().clone() for name, x in state}
    leaves = [copies[name].requires_grad_() for name in named]
    loss = torch.func.functional_call(objective, copies, tuple(x.clone() for x in inputs))
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1 or not loss.requires_grad:
        raise InputError("the loss must be one number that depends on the trained weights")
    require_plain_backward(objective, loss)
    return loss.item(), torch.autograd.grad(loss, leaves, allow_unused=True)


def _compare(network: Network, objective: Objective, inputs: Any, named: dict[str, Any]) -> None:
    """Test the graph against autograd. That is done near the weights, and not at them, where the
    gradient may be mere rounding or a unit may be on its kink."""
    generator = torch.Generator().manual_seed(0)
    moved = {
        name: p.detach() + torch.randn(p.shape, generator=generator).to(p) / 64
        for name, p in named.items()
    }
    with requiring_plain_forward(objective, named.values()):
        value, slopes = _autograd(objective, inputs, moved)
    theirs, x = np.append(_flat(slopes), value), _flat(list(moved.values()))
    with np.errstate(all="ignore"):
        ours = np.append(network.gradient(Floats(), x), network.value(Floats(), x))
    if not np.isfinite(theirs).all():
        raise InputError("the loss or its gradient is not finite near the model's weights")
    tolerance = max(TOLERANCES[p.dtype] for p in named.values())
    repeats = _autograd(objective, inputs, moved)[0] == value
    if not (repeats and abs(ours - theirs).max() <= tolerance * abs(theirs).max()):
        raise InputError(
            "the traced loss or its gradient differs from PyTorch's own, as it does with a change "
            "of precision, or a forward pass that keeps a state"
        )


def _flat(tensors: Sequence[Any]) -> np.ndarray:
    return np.concatenate([x.detach().cpu().double().numpy().ravel() for x in tensors])


def _exact(tensors: Sequence[Any]) -> tuple[fmpq, ...]:
    return tuple(map(rational, _flat(tensors).tolist()))


def group_decays(optimizer: Any, tensors: Sequence[Any]) -> list[fmpq]:
    groups = optimizer.param_groups
    decays = {id(p): group["weight_decay"] for group in groups for p in group["params"]}
    return [rational(decays[id(p)]) for p in tensors]


def history(optimizer: Any, tensors: Sequence[Any], rule: Rule) -> History | None:
    """A live optimizer's steps and buffers, or None if it is fresh.

    SGD does not count its steps, and is said to have made 1.
    """
    states = [optimizer.state.get(p, {}) for p in tensors]  # indexing would add an entry
    if not any(states) or len(rule.state) == 1:
        return None
    steps = {int(state.get("step", not rule.adaptive)) for state in states}
    if len(steps) > 1:
        raise InputError("parameters that have taken different numbers of steps are not modelled")

    def buffer(name: str) -> tuple[fmpq, ...]:
        pairs = ((state.get(name), p) for state, p in zip(states, tensors))
        return _exact([torch.zeros_like(p) if held is None else held for held, p in pairs])

    adam = rule.name == "adam"
    mean = buffer("exp_avg" if adam else "grad_avg")
    memory = buffer("exp_avg_sq" if adam else "square_avg")
    if "centered" in rule.options:  # rounding can leave a variance just below zero
        memory = tuple(max(v - a * a, fmpq(0)) for v, a in zip(memory, mean))
    momentum = buffer("momentum_buffer")
    buffers = {B: momentum, m: tuple(-b for b in momentum), M: mean, W: memory}
    return History(steps.pop(), tuple(b for name in rule.state[1:] for b in buffers[name]))
