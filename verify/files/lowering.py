"""Turning the program that `torch.export` traces into a network's graph.

This needs PyTorch, so only making a problem from a model imports it.
"""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from verify.files.builder import Builder, Term
from verify.files.operators import COPIES, OPERATORS, RESHAPES, unsupported
from verify.losses.network.graph import Parameter
from verify.losses.network.loss import Network
from verify.model.errors import InputError

# On data these round nothing, or only as the user asked, so PyTorch itself may do them.
EXACT = {
    *(*RESHAPES, *COPIES, "detach", "select", "slice", "index", "permute", "transpose", "t"),
    *("one_hot", "argmax", "eq", "ne", "gt", "lt", "ge", "le", "expand", "cat", "stack", "pad"),
    *("arange", "zeros", "ones", "eye", "full", "broadcast_tensors"),
}
ASSERTIONS = ("_assert_tensor_metadata", "_assert_scalar", "_assert_async")
# These can return their input's memory, although their schemas do not say so.
ALIASES = ("dropout", "feature_dropout", "type_as", "broadcast_tensors", "getitem")


def lowered(
    program: Any, inputs: Sequence[Any], trained: Mapping[int, Parameter], module: Any
) -> Network:
    """The graph of `module`'s traced program. `trained` is keyed by the `id` of each tensor."""
    names = {_name(node) for node in program.graph.nodes if node.op == "call_function"}
    if "binary_cross_entropy" in names:
        raise InputError(
            "BCELoss (binary_cross_entropy) is not supported, since it clamps its logarithms: drop "
            "the model's last sigmoid and use BCEWithLogitsLoss, which is otherwise the same loss"
        )
    if unknown := sorted(names - {*OPERATORS, *EXACT, *ASSERTIONS, "getitem"}):
        raise unsupported(f"the operation {', '.join(unknown)}")
    builder = Builder(list(trained.values()))
    weights, given = dict(zip(trained, builder.weights)), iter(inputs)
    own = dict(module.named_parameters(remove_duplicate=False))
    places = {p.untyped_storage().data_ptr() for p in own.values() if id(p) in trained}
    known = {**program.constants, **dict(module.named_buffers(remove_duplicate=False)), **own}
    values: dict[Any, Any] = {}
    for node, spec in zip(program.graph.nodes, program.graph_signature.input_specs):
        tensor = next(given) if spec.target is None else known[spec.target]
        if spec.target not in own and tensor.untyped_storage().data_ptr() in places:
            raise unsupported("a trained weight that is not reached through the model")
        values[node] = weights.get(id(tensor)) or tensor.detach().cpu()
    for node in program.graph.nodes:
        arguments, options = torch.fx.map_arg((node.args, node.kwargs), values.get)
        if node.op == "call_function":
            values[node] = _called(builder, node, arguments, options)
    loss = arguments[0][0]  # the last node lists the program's outputs
    return builder.network(builder.term(_as_array(loss)))


def _name(node: Any) -> str:
    return node.target.__name__.partition(".")[0].removesuffix("_")


def _called(builder: Builder, node: Any, arguments: Any, options: Any) -> Any:
    """The value of one traced operation: a term, or a tensor if PyTorch may compute it."""
    if node.target is operator.getitem:
        return arguments[0][arguments[1]]
    if (name := _name(node)) in ASSERTIONS:
        return None
    if node.target._schema.is_mutable:
        _require_private(node)
    parts = torch.utils._pytree.tree_leaves((arguments, options))
    if name in EXACT and not any(isinstance(part, Term) for part in parts):
        return getattr(torch.ops.aten, name)(*arguments, **options)
    result = node.meta.get("val")
    if name == "broadcast_tensors":
        pairs = zip(map(_as_array, arguments[0]), result)
        return [x if x.shape == y.shape else builder.term(x) + np.zeros(y.shape) for x, y in pairs]
    if name not in OPERATORS:
        raise unsupported(f"the operation {name}, on what is computed or trained,")
    if result.dtype not in (torch.float32, torch.float64):
        raise unsupported(f"{name} with a result of type {result.dtype}")
    first, *others = map(_as_array, arguments)
    keywords = {key: _as_array(value) for key, value in options.items()}
    count = len(builder.nodes)
    term = OPERATORS[name](builder.term(first), *others, **keywords)
    layer = [path for path, _ in node.meta.get("nn_module_stack", {}).values()][-1:]
    for k in range(count, len(builder.nodes)):  # so that a message about a kink can name the layer
        if builder.nodes[k].op in ("relu", "elu", "cut_softplus"):
            builder.nodes[k] = builder.nodes[k]._replace(label=label("".join(layer)))
    return term.reshape(*result.shape)


def _require_private(node: Any) -> None:
    """Refuse an operation in place unless only its own result shows the change.

    A node of the graph never changes, so no other view of the tensor could see it.
    """
    changed, name = _owners(node.args[0]), f"{_name(node)}_"
    if any(owner.op == "placeholder" for owner in changed):
        raise unsupported(f"{name}, which changes a buffer, a weight or the data in place,")
    for earlier in node.graph.nodes:
        outlives = earlier < node and any(node < user for user in earlier.users)
        if outlives and changed & _owners(earlier):
            raise unsupported(f"{name}, which changes a tensor in place beside a view of it,")


def _owners(node: Any) -> set[Any]:
    """The nodes whose memory it may share."""
    if node.op != "call_function":
        return {node}
    if _name(node) in ALIASES or any(x.alias_info for x in node.target._schema.returns):
        return set().union(*map(_owners, torch.utils._pytree.tree_leaves(node.args[0])))
    return {node}


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_complex() or (
        not value.is_floating_point() and (value.double().abs() > 2**52).any()
    ):
        raise unsupported("data that doubles cannot hold")
    return (value if value.dtype == torch.int64 else value.double()).numpy()


def label(path: str) -> str:
    """The user's name for a part of the model."""
    return re.sub(r"[^\w.]", "_", re.sub(r"^model\.?", "", path), flags=re.ASCII)[-100:]
