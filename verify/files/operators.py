"""PyTorch's operators, each written in the operations of the graph.

A function has the name and the arguments of its operator. Its first argument is a term, and any
other tensor is a term or, if it does not depend on the weights, may be an array.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from flint import fmpq

from verify.files.builder import Term
from verify.model.errors import InputError
from verify.model.exact import rational

NONE, MEAN, SUM = range(3)  # PyTorch's reductions
OPERATORS: dict[str, Callable[..., Any]] = {}


def operator(function: Callable[..., Any]) -> Callable[..., Any]:
    OPERATORS[function.__name__.strip("_")] = function
    return function


def unsupported(what: str) -> InputError:
    return InputError(f"{what} is not supported in a model; docs/networks.md lists what is")


def _fixed(value: Any, what: str) -> Any:
    """The value, which must be plain data and not a term."""
    if isinstance(value, Term):
        raise unsupported(f"{what} computed in floating point or from the weights")
    return value


def _affine(x: Term, weight: Any, bias: Any) -> Term:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


# Arithmetic


@operator
def add(x: Term, other: Any, alpha: Any = 1) -> Term:
    return x + x.builder.term(other) * alpha


@operator
def sub(x: Term, other: Any, alpha: Any = 1) -> Term:
    return x - (other if alpha == 1 else x.builder.term(other) * alpha)


@operator
def rsub(x: Term, other: Any, alpha: Any = 1) -> Term:
    return x * -alpha + other


@operator
def div(x: Term, other: Any, rounding_mode: str | None = None) -> Term:
    if rounding_mode:
        raise unsupported("a division that rounds")
    if getattr(other, "shape", ()) or isinstance(other, Term) or not other:
        return x * x.builder.term(other).apply("reciprocal")
    return x * (1 / rational(other))


@operator
def pow_(x: Term, exponent: Any) -> Term:
    if exponent in (0.5, -0.5):
        return x.apply("rsqrt") * (x if exponent > 0 else 1)
    if exponent not in range(-8, 9) or not exponent:
        raise unsupported(f"the power {_fixed(exponent, 'a power')}")
    return reduce(Term.__mul__, [x if exponent > 0 else x.apply("reciprocal")] * abs(int(exponent)))


@operator
def matmul(x: Term, other: Any) -> Term:
    if other.ndim > 2:
        raise unsupported("a product of two batches of matrices")
    return x @ other if other.ndim == 2 else (x @ other.reshape(-1, 1)).reshape(*x.shape[:-1])


@operator
def linear(x: Term, weight: Any, bias: Any = None) -> Term:
    return _affine(matmul(x, x.builder.term(weight).swap(0, -1)), None, bias)


@operator
def sum_(x: Term, dim: Sequence[int] | None = None, keepdim: bool = False, **_: Any) -> Term:
    return x.sum(dim)


@operator
def mean(x: Term, dim: Sequence[int] | None = None, keepdim: bool = False, **_: Any) -> Term:
    return x.mean(dim)


@operator
def var(x: Term, dim: Any = None, unbiased: bool = True, *_: Any, **options: Any) -> Term:
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    total = (x - x.mean(dim)).apply("square").sum(dim)
    correction = int(unbiased) if options.get("correction") is None else options["correction"]
    return div(total, prod(x.shape) // prod(total.shape) - rational(correction))


# Moving entries


def _picked(x: Term, axis: int, indices: Any) -> Term:
    """The entries at these indices of an axis. An index that is out of range picks zero."""
    return x.along(axis, np.arange(x.shape[axis])[:, None] == np.ravel(indices))


@operator
def select(x: Term, dim: int, index: int) -> Term:
    return _picked(x, dim, index % x.shape[dim])


@operator
def slice_(x: Term, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Term:
    kept = range(x.shape[dim])[start:end:step]
    return x if len(kept) == x.shape[dim] else _picked(x, dim, kept)


# Layers


@operator
def layer_norm(
    x: Term, shape: Sequence[int], weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: Any
) -> Term:
    axes = range(-len(shape), 0)
    centred = x - x.mean(axes)
    return _affine(centred * ((centred * centred).mean(axes) + eps).apply("rsqrt"), weight, bias)


def _per_axis(values: Any, rank: int) -> list[int]:
    return np.broadcast_to(values, rank).tolist()


def _convolution(
    x: Term,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Term:
    """Lay out each window as a row, and multiply by the kernels."""
    weight = x.builder.term(weight)
    (outputs, _, *kernel), rank = weight.shape, weight.ndim - 2
    x = x.reshape(-1, *x.shape[-rank - 1 :])
    strides, gaps = _per_axis(stride, rank), _per_axis(dilation, rank)
    reach = [gap * (size - 1) for gap, size in zip(gaps, kernel)]
    if isinstance(padding, str):
        pads = reach if padding == "same" else [0] * rank
    else:
        pads = [2 * pad for pad in _per_axis(padding, rank)]
    places = []
    for k, pad in enumerate(pads):
        starts = np.arange(0, x.shape[k + 2] + pad - reach[k], strides[k]) - pad // 2
        x = _picked(x, k + 2, starts[:, None] + gaps[k] * np.arange(kernel[k]))
        places.append(len(starts))
    x = x.reshape(*x.shape[:2], *(size for pair in zip(places, kernel) for size in pair))
    rows = x.permute(0, *range(2, x.ndim, 2), *range(1, x.ndim, 2)).reshape(x.shape[0], *places, -1)
    if groups > 1:  # the kernels, with zeros for the channels of other groups
        mask = np.eye(groups).reshape(groups, 1, groups, 1)
        weight = weight.reshape(groups, outputs // groups, 1, -1) * mask
    return linear(rows, weight.reshape(outputs, -1), bias).permute(0, -1, *range(1, rank + 1))


def _averaged(x: Term, axis: int, starts: Any, ends: Any, counts: Any) -> Term:
    """The sums over windows along an axis, counted from the end, each divided by its count."""
    entries = np.arange(x.shape[axis])[:, None]
    total = x.along(axis, (starts <= entries) & (entries < ends))
    return div(total, counts[0] if len({*counts}) == 1 else counts.reshape(-1, *[1] * (-axis - 1)))


def _average_pool(
    rank: int,
    x: Term,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Term:
    if ceil_mode or divisor_override:
        raise unsupported("average pooling with ceil_mode or divisor_override")
    options = (_per_axis(option, rank) for option in (kernel, stride or kernel, padding))
    for axis, size, step, pad in zip(range(-rank, 0), *options):
        starts = np.arange(-pad, x.shape[axis] + pad - size + 1, step)
        ends = starts + size
        inside = np.minimum(ends, x.shape[axis]) - np.maximum(starts, 0)
        x = _averaged(x, axis, starts, ends, ends - starts if count_include_pad else inside)
    return x


def _adaptive_pool(x: Term, sizes: Sequence[int]) -> Term:
    for axis, size in enumerate(sizes, -len(sizes)):
        edges = np.arange(size + 1) * x.shape[axis]
        starts, ends = edges[:-1] // size, -(-edges[1:] // size)
        x = _averaged(x, axis, starts, ends, ends - starts)
    return x


@operator
def dropout(x: Term, p: float, train: bool) -> Term:
    if train and p:
        raise InputError(
            "dropout makes the loss random, and a proof needs one loss: call model.eval(), if "
            "that is how you train"
        )
    return x


# Activations


@operator
def gelu(x: Term, approximate: str = "none") -> Term:
    return x.apply("gelu_tanh" if approximate == "tanh" else "gelu")


@operator
def softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    return div((x * beta).apply("cut_softplus", number=threshold), beta)


@operator
def elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    if input_scale != 1:
        raise unsupported("elu with input_scale")
    return x.apply("elu", number=alpha) * scale


@operator
def logsumexp(x: Term, dim: Sequence[int], keepdim: bool = False) -> Term:
    for axis in dim:
        x = x.swap(axis, -1).apply("logsumexp").swap(axis, -1)
    return x


@operator
def log_softmax(x: Term, dim: int, dtype: Any = None) -> Term:
    return x - logsumexp(x, [dim])


# Criteria


def _reduced(losses: Term, reduction: int) -> Term:
    return losses if reduction == NONE else losses.mean() if reduction == MEAN else losses.sum()


@operator
def mse_loss(x: Term, target: Any, reduction: int = MEAN) -> Term:
    return _reduced((x - target).apply("square"), reduction)


@operator
def binary_cross_entropy_with_logits(
    x: Term, target: Any, weight: Any = None, pos_weight: Any = None, reduction: int = MEAN
) -> Term:
    y = x.builder.term(target)
    if pos_weight is None:
        losses = x.apply("softplus") - x * y
    else:
        losses = x.apply("softplus") * (-y + 1) + (-x).apply("softplus") * y * pos_weight
    return _reduced(_affine(losses, weight, None), reduction)


@operator
def nll_loss_nd(
    x: Term,
    target: Any,
    weight: Any = None,
    reduction: int = MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0,
) -> Term:
    """The target is a class for each sample, or a probability for each class."""
    axis = min(1, x.ndim - 1)
    classes, count = x.shape[axis], fmpq(prod(x.shape) // x.shape[axis])
    weights = np.ones(classes) if weight is None else _fixed(weight, "a class's weight")
    kept = np.ones(())
    if target.shape != x.shape:
        kept = np.expand_dims(_fixed(target, "a class") != ignore_index, axis)
        count = sum(map(rational, weights[target[target != ignore_index]].tolist()))
        target = np.moveaxis(target[..., None] == np.arange(classes), -1, axis) & kept
    shares = x.builder.term(target)
    if smoothing := rational(label_smoothing):
        shares = shares * (1 - smoothing) + x.builder.term(kept * 1.0) * (smoothing / classes)
    if weight is not None:
        shares = shares * weights.reshape(-1, *[1] * (x.ndim - axis - 1))
    losses = (x * shares).sum([axis] if reduction == NONE else None)
    return div(losses, -count if reduction == MEAN else -1)


@operator
def cross_entropy_loss(x: Term, *arguments: Any, **options: Any) -> Term:
    return nll_loss_nd(log_softmax(x, min(1, x.ndim - 1)), *arguments, **options)


def _function(name: str) -> Callable[[Term], Term]:
    return lambda x: x.apply(name)


# Each result is given the shape that PyTorch found, so these have nothing else to do.
RESHAPES = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as")
COPIES = ("reshape_as", "contiguous", "clone", "alias", "to", "type_as", "lift_fresh_copy")
FUNCTIONS = ("tanh", "sigmoid", "silu", "relu", "exp", "log", "square", "rsqrt", "reciprocal")
OPERATORS |= {
    **dict.fromkeys((*RESHAPES, *COPIES), lambda x, *_, **__: x),
    **{name: _function(name) for name in FUNCTIONS},
    **{f"conv{rank}d": _convolution for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": partial(_average_pool, rank) for rank in (1, 2, 3)},
    **{f"adaptive_avg_pool{rank}d": _adaptive_pool for rank in (1, 2, 3)},
    **dict.fromkeys(("mm", "mv", "dot"), matmul),
    **dict.fromkeys(("t", "numpy_T"), lambda x: x.permute(*reversed(range(x.ndim)))),
    "feature_dropout": dropout,
    "nll_loss": nll_loss_nd,
    "mul": Term.__mul__,
    "neg": Term.__neg__,
    "transpose": Term.swap,
    "mT": lambda x: x.swap(-1, -2),
    "permute": lambda x, dims: x.permute(*dims),
    "sqrt": lambda x: pow_(x, 0.5),
    "leaky_relu": lambda x, negative_slope=0.01: x.apply("relu", number=negative_slope),
    "log_sigmoid": lambda x: -(-x).apply("softplus"),
    "softmax": lambda x, dim, dtype=None: log_softmax(x, dim).apply("exp"),
}
