"""A network as a file holds it. Sizes are limited before anything is unpacked."""

from collections.abc import Sequence
from math import prod

import numpy as np
from flint import fmpq
from pydantic import Field

from verify.core.witness import Model
from verify.losses.network import graph
from verify.losses.network.graph import MAX_NODES, MAX_RANK, Node, Parameter
from verify.losses.network.loss import Network
from verify.losses.network.packing import pack, unpack
from verify.model.errors import InputError
from verify.model.exact import rational, store


class StoredParameter(Model):
    name: str
    shape: list[int] = Field(max_length=MAX_RANK)
    decay: str = "0"
    share: str = "1"


class StoredNode(Model):
    op: str
    inputs: list[int] = Field([], max_length=2)
    ints: list[int] = Field([], max_length=MAX_RANK)
    number: str = "0"
    label: str = ""


class StoredArray(Model):
    shape: list[int] = Field(max_length=MAX_RANK)
    values: str = Field(description="Little-endian doubles, compressed by zlib, in Base64.")


class StoredNetwork(Model):
    parameters: list[StoredParameter] = Field(min_length=1, max_length=MAX_NODES)
    nodes: list[StoredNode] = Field(max_length=MAX_NODES)
    data: list[StoredArray] = Field(max_length=MAX_NODES)

    def restored(self) -> Network:
        if not all(graph.is_shape(x.shape) for x in self.data):
            raise InputError("an array of the network's data is empty or too large")
        graph.require_within(sum(prod(x.shape) for x in self.data), graph.MAX_ENTRIES, "data")
        nodes = (
            Node(n.op, tuple(n.inputs), tuple(n.ints), rational(n.number), n.label)
            for n in self.nodes
        )
        parameters = (
            Parameter(p.name, tuple(p.shape), rational(p.decay), rational(p.share))
            for p in self.parameters
        )
        data = (unpack(x.values, prod(x.shape)).reshape(x.shape) for x in self.data)
        return Network(tuple(nodes), tuple(parameters), tuple(data))


def store_vector(values: Sequence[fmpq], packed: bool) -> list[str] | str:
    """Packed if that is asked for, and loses nothing."""
    if packed and values and all(rational(float(x)) == x for x in values):
        return pack(np.array(values, dtype=float))
    return list(map(store, values))


def restore_vector(stored: list[str] | str, count: int) -> tuple[fmpq, ...]:
    return tuple(
        map(rational, unpack(stored, count).tolist() if isinstance(stored, str) else stored)
    )
