"""Free parameters: those to all of whose entries one number can be added, and change nothing.

The last biases before a softmax are free if they have no decay, and so are those before LayerNorm.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from flint import fmpq

from verify.losses.network.loss import Network
from verify.model.problem import Problem
from verify.model.rules import Argument

MAX_BITS = 256  # of a node's shift, which bounds the work that a file can ask for


class Free(NamedTuple):
    name: str
    indices: range  # in x


def free_parameters(problem: Problem) -> list[Free]:
    """Shifting one of them changes no loss and no step, and so only shifts the run."""
    network, rule = problem.loss.network, problem.rule
    if not network or Argument.SHIFTS not in rule.arguments:
        return []
    return [
        Free(own.name, range(network.dimension)[part])
        for p, (own, part) in enumerate(zip(network.parameters, network.slices))
        if prod(own.shape) > 1 and not own.decay and (rule.translates or not own.share)
        if _cancels(network, p)
    ]


@lru_cache(maxsize=64)
def _cancels(network: Network, p: int) -> bool:
    """If t is added to parameter p, each node must move by one multiple of t in all its entries,
    and the last by none."""
    shifts: list[fmpq] = []
    for k, node in enumerate(network.nodes):
        given = [shifts[i] for i in node.inputs]
        factors = [network.number(i) or 0 for i in node.inputs] if any(given) else []
        if not any(given):
            shift = fmpq(int(node.op == "weights" and node.ints[0] == p))
        elif node.op in ("add", "reshape", "permute", "logsumexp"):
            shift = sum(given)
        elif node.op == "sum":
            shift = given[0] * (prod(network.shapes[node.inputs[0]]) // prod(network.shapes[k]))
        elif node.op == "multiply" and any(factors):
            shift = sum(given) * (factors[0] or factors[1])
        else:
            return False
        if shift.height_bits() > MAX_BITS:
            return False
        shifts.append(shift)
    return shifts[-1] == 0
