"""Refusing a model whose training depends on something that its trace does not show.

Comparing gradients at one point is not enough: it misses a clip that does not act there.
"""

import random
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn.modules.module import _global_backward_hooks, _global_backward_pre_hooks
from torch.overrides import TorchFunctionMode

from verify.files.lowering import label
from verify.files.operators import unsupported

# These turn a tensor into plain numbers, which a trace takes for constants.
READERS = ("item", "tolist", "numpy", "__array__", "__float__", "__int__", "__bool__")


def _attributes(objective: Any, kinds: Any) -> dict[str, Any]:
    """Every layer's attributes of these types, by path. Parameters and buffers are left out."""
    layers = objective.named_modules()
    pairs = ((f"{path}.{name}", x) for path, layer in layers for name, x in vars(layer).items())
    return {name: x for name, x in pairs if isinstance(x, kinds)}


@contextmanager
def restoring_attributes(objective: Any) -> Iterator[None]:
    """Put back whatever a forward pass writes to the layers' attributes."""
    tables = [vars(layer) for layer in objective.modules()]
    inner = (x for table in tables for x in table.values() if type(x) in (list, dict, OrderedDict))
    saved = [(x, x.copy()) for x in (*tables, *inner)]
    for table in tables:
        table |= {k: x.detach().clone() for k, x in table.items() if isinstance(x, torch.Tensor)}
    try:
        yield
    finally:
        for container, contents in saved:
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(contents)


def require_own_memory(objective: Any, trained: Mapping[str, Any], data: Sequence[Any]) -> None:
    """A step on one weight must move no other tensor."""
    others = *objective.buffers(), *_attributes(objective, torch.Tensor).values(), *data
    spans = list(map(_span, (*objective.parameters(), *others)))
    for name, p in trained.items():
        if _overlaps(p, spans) > 1:  # one is its own
            raise unsupported(f"{label(name)}, which shares memory with another tensor,")


def _span(x: Any) -> tuple[int, int]:
    """The addresses between which its entries lie."""
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
    return x.data_ptr(), x.data_ptr() + (last + 1) * x.element_size()


def _overlaps(x: Any, spans: Sequence[tuple[int, int]]) -> int:
    """How many of the spans its memory meets."""
    start, stop = _span(x)
    return sum(low < stop and start < high for low, high in spans)


def require_plain_backward(objective: Any, loss: Any) -> None:
    hooks = (x._backward_hooks or x._backward_pre_hooks for x in objective.modules())
    if any(hooks) or _global_backward_hooks or _global_backward_pre_hooks:
        raise unsupported("a hook on a layer's backward pass")
    seen, steps = set[Any](), {loss.grad_fn}
    while steps := steps - seen - {None}:
        if any(isinstance(step, torch.autograd.function.BackwardCFunction) for step in steps):
            raise unsupported("a custom backward pass")
        seen |= steps
        steps = {earlier for step in steps for earlier, _ in step.next_functions}


class _Interceptor(TorchFunctionMode):
    """Sees each call that a forward pass makes to PyTorch."""

    def __init__(self, trained: Iterable[Any]) -> None:
        super().__init__()
        self.spans = list(map(_span, trained))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.register_hook:
            raise unsupported("a hook on a gradient")
        if getattr(func, "__name__", "") in READERS and _overlaps(args[0], self.spans):
            raise unsupported("a trained weight that is read as a plain number")
        return func(*args, **kwargs or {})


@contextmanager
def requiring_plain_forward(objective: Any, trained: Iterable[Any]) -> Iterator[None]:
    """Refuse a forward pass that sets a hook, reads a weight as a number, draws at random, or
    changes an attribute such as a counter."""
    draws, numbers = _random_states(), _attributes(objective, int | float | str)
    with _Interceptor(trained):
        yield
    if _random_states() != draws:
        raise unsupported("a forward pass that draws random numbers")
    for name, now in _attributes(objective, int | float | str).items():
        if repr(numbers.get(name, now)) != repr(now):
            raise unsupported(f"a forward pass that changes {label(name)}")


def _random_states() -> tuple[Any, ...]:
    _, key, *rest = np.random.get_state()
    return random.getstate(), bytes(key), rest, torch.get_rng_state().tolist()  # type: ignore[arg-type]
