"""The problem of a certificate, read from its JSON and run in NumPy's floats.

It shares no code with verify. Gradients come from complex steps through the loss's value, and the
updates are those of PyTorch's manual. Leading axes of weights and states are a batch.
"""

import ast
import base64
import operator
import re
import zlib
from fractions import Fraction
from functools import reduce

import mpmath as mp
import numpy as np

TINY = 1e-100
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


def either(name):
    """NumPy's function, or mpmath's on an array of its numbers."""
    precise = np.frompyfunc(getattr(mp, name), 1, 1)
    return lambda x: (precise if np.asarray(x).dtype == object else getattr(np, name))(x)


exp, log = either("exp"), either("log")
ENTRYWISE = {
    "add": np.add,
    "multiply": np.multiply,
    "matmul": np.matmul,
    "square": np.square,
    "exp": exp,
    "tanh": either("tanh"),
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "softplus": lambda x: log(1 + exp(x)),
    "silu": lambda x: x / (1 + exp(-x)),
    "logsumexp": lambda x: log(exp(x).sum(-1, keepdims=True)),
}


def numbers(stored):
    if isinstance(stored, list):
        return np.array([numbers(each) for each in stored])
    return float(Fraction(stored) if "/" in str(stored) else stored)


def unpacked(stored):
    if isinstance(stored, list):
        return numbers(stored)
    return np.frombuffer(zlib.decompress(base64.b64decode(stored)), "<f8")


class Loss:
    """A subclass has `d` weights, and a `value` that takes complex ones."""

    share = 1  # of a decoupled decay, for each weight

    def gradient(self, x):
        return self.value(x[..., None, :] + 1j * TINY * np.eye(self.d)).imag / TINY

    def hessian(self, x):
        """By central differences of fourth order."""
        shifts = 1e-5 * np.eye(self.d)
        near, far = (self.gradient(x + k * shifts) - self.gradient(x - k * shifts) for k in (1, 2))
        return (8 * near - far) / 12e-5

    def sharpness(self, x):
        return np.linalg.eigvalsh(self.hessian(x))[-1]

    @property
    def minimum(self):
        """If the loss is quadratic."""
        zero = np.zeros(self.d)
        return -np.linalg.lstsq(self.hessian(zero), self.gradient(zero))[0]


class Bowl(Loss):
    minimum = None

    def __init__(self, stored):
        rows = numbers(stored.get("factor") or stored["hessian"])
        self.A, self.d = rows.T @ rows if stored.get("factor") else rows, rows.shape[1]
        self.minimum = numbers(stored.get("minimum") or [0] * self.d)

    def value(self, x):
        return (self.gradient(x) * (x - self.minimum)).sum(-1) / 2

    def gradient(self, x):
        return (x - self.minimum) @ self.A

    def hessian(self, x):
        return self.A


class Formula(Loss):
    def __init__(self, text):
        self.tree = ast.parse(text, mode="eval").body
        self.names = sorted(set(re.findall(r"\b[a-z]\w*\b(?!\()", text)))
        self.d = len(self.names)

    def value(self, x):
        def of(node):
            match node:
                case ast.Constant(value):
                    return value
                case ast.Name(name):
                    return x[..., self.names.index(name)]
                case ast.UnaryOp(op, operand):
                    return OPERATORS[type(op)](of(operand))
                case ast.BinOp(left, op, right):
                    return OPERATORS[type(op)](of(left), of(right))
                case ast.Call(ast.Name(name), [argument]):
                    return either(name)(of(argument))

        return of(self.tree)


class Network(Loss):
    def __init__(self, stored):
        self.nodes, self.shapes = stored["nodes"], [p["shape"] for p in stored["parameters"]]
        self.data = [unpacked(array["values"]).reshape(array["shape"]) for array in stored["data"]]
        sizes = [int(np.prod(shape)) for shape in self.shapes]
        self.decay = np.repeat(numbers([p.get("decay", 0) for p in stored["parameters"]]), sizes)
        self.share = np.repeat(numbers([p.get("share", 1) for p in stored["parameters"]]), sizes)
        self.d, self.cuts = sum(sizes), np.cumsum(sizes)[:-1]

    def value(self, x):
        weights, values = np.split(x.reshape(-1, self.d), self.cuts, axis=1), []
        for node in self.nodes:
            values.append(self._node(node, weights, [values[i] for i in node.get("inputs", [])]))
        return values[-1].reshape(x.shape[:-1]) + (self.decay * x * x).sum(-1) / 2

    def _node(self, node, weights, inputs):
        ints, exact = node.get("ints", []), Fraction(node.get("number", 0))
        number = mp.mpf(exact.numerator) / exact.denominator
        number = number if weights[0].dtype == object else float(number)
        match node["op"], inputs:
            case "weights", []:
                return weights[ints[0]].reshape(-1, *self.shapes[ints[0]])
            case "data", []:
                return self.data[ints[0]][None]
            case "number", []:
                return np.array([number])
            case "sum", [x]:
                return x.sum(tuple(i + 1 for i in ints), keepdims=True)
            case "reshape", [x]:
                return x.reshape(-1, *ints)
            case "permute", [x]:
                return x.transpose(0, *(i + 1 for i in ints))
            case "relu", [x]:
                return np.where(x.real > 0, x, number * x)
        return ENTRYWISE[node["op"]](*inputs)


def loss_of(stored):
    if stored.get("network"):
        return Network(stored["network"])
    return Formula(stored["loss"]) if stored.get("loss") else Bowl(stored)


class Optimizer:
    """A state has one row for each of `rows`: the weights x, RMSprop's momentum buffer b, the mean
    gradient or the velocity m, and the memory s, which is √v, or √(v − m²) if centered."""

    def __init__(self, stored, **changes):
        self.stored, self.name, self.loss = stored, stored["optimizer"], loss_of(stored)
        self.on = {key for key, value in stored.items() if value is True}
        names = ("lr", "eps", "beta", "beta1", "beta2", "momentum", "weight_decay")
        self.box = {k: numbers(stored[k].split(":")) for k in names if k in stored}
        self.settings = {name: ends[0] for name, ends in self.box.items()} | changes
        self.h, self.d = self.settings["lr"], self.loss.d
        variant = "b" * ("with_momentum" in self.on) + "m" * ("centered" in self.on)
        self.rows = {"gd": "x", "adam": "xms", "rmsprop": f"x{variant}s"}.get(self.name, "xm")

    def at(self, **changes):
        return Optimizer(self.stored, **self.settings | changes)

    def update(self, state, g, t=np.inf):
        """Step number t, with the gradient g. The last has no bias correction."""
        z, given = dict(zip(self.rows, np.moveaxis(state, -2, 0))), self.settings
        mu = given.get("momentum", 0)
        if self.name == "rmsprop":
            beta, old = given["beta"], z.get("m", 0)
            z["m"] = beta * old + (1 - beta) * g if "m" in z else 0
            v = beta * (z["s"] ** 2 + old**2) + (1 - beta) * g**2 - z["m"] ** 2
            z["s"] = np.sqrt(np.where(v.real < 0, 0, v))
            z["b"] = step = mu * z.get("b", 0) + g / self._divisor(z["s"])
        elif self.name == "adam":
            first, second = given["beta1"], given["beta2"]
            z["m"] = first * z["m"] + (1 - first) * g
            z["s"] = np.sqrt(second * z["s"] ** 2 + (1 - second) * g**2)
            share, keras = np.sqrt(1 - second**t), "eps_uncorrected" in self.on
            divisor = self._divisor(z["s"]) / share if keras else self._divisor(z["s"] / share)
            step = z["m"] / (1 - first**t) / divisor
        else:
            z["m"] = mu * z.get("m", 0) - g
            step = g - mu * z["m"] if self.name == "nesterov" else -z["m"]
        z["x"] = z["x"] - self.h * (step + given.get("weight_decay", 0) * self.loss.share * z["x"])
        return np.stack([z[row] for row in self.rows], -2)

    def _divisor(self, s):
        eps = self.settings["eps"]
        return np.sqrt(s**2 + eps) if "eps_inside" in self.on else s + eps

    def step(self, state, t=np.inf):
        return self.update(state, self.loss.gradient(state[..., 0, :]), t)

    def run(self, state, steps, age=np.inf):
        """The states after 0, 1, …, `steps` steps."""
        states = [state]
        for t in range(1, steps + 1):
            states.append(self.step(states[-1], age + t))
        return np.array(states)

    def precise_run(self, state, steps, age, bits):
        """The last state of a run in mpmath."""
        with mp.workprec(2 * bits):
            G = self.at(**{name: mp.mpf(value) for name, value in self.settings.items()})
            state, shifts = state * mp.mpf(1), np.eye(self.d) * mp.mpf(2) ** -(2 * bits // 3)
            for t in range(1, steps + 1):
                rise = self.loss.value(state[0] + shifts) - self.loss.value(state[0] - shifts)
                state = G.update(state, rise / (2 * shifts[0, 0]), age + t)
        return state.astype(float)

    def fresh(self, x):
        return np.stack([x, *[0 * x] * (len(self.rows) - 1)], -2)

    def denormalized(self, flat):
        """The state that a certificate writes as X, B, M and W."""
        units = [[self.h if "s" in self.rows and row != "b" else 1] for row in self.rows]
        state = flat.reshape(*flat.shape[:-1], len(self.rows), self.d) * units
        if self.stored.get("minimum") and "decoupled" not in self.on:
            state[..., 0, :] += self.loss.minimum
        return state

    def start(self):
        """The first state, and the number of steps before it."""
        if self.stored.get("x0") is None:
            return self.denormalized(numbers(self.stored["start"])), np.inf
        state = self.fresh(unpacked(self.stored["x0"]))
        if past := self.stored.get("history"):
            state[1:] = unpacked(past["buffers"]).reshape(-1, self.d)
            state[-1] = np.sqrt(state[-1]) if "s" in self.rows else state[-1]
        return state, past["steps"] if past else 0

    def settled(self, points):
        """The state at the first of some weights that repeat for ever.

        Given the rows that it reads, each of m, s² and b is an affine function of its last value.
        """
        state, gradients = self.fresh(points[0]), self.loss.gradient(points)
        for row in (row for row in "msb" if row in self.rows):
            i, power = self.rows.index(row), 2 if row == "s" else 1
            kept = {"s": ("beta", "beta2"), "m": ("beta1", "beta"), "b": ()}[row]
            rate = next(self.settings[k] for k in (*kept, "momentum") if k in self.settings)
            added = reduce(self.update, gradients, state)[i] ** power
            state[i] = (added / (1 - rate ** len(points))) ** (1 / power)
        return state

    def jacobian(self, state):
        """Of one step. A memory of zero has none, but its entries then change no multiplier."""
        x, ways = state[0], 1j * TINY * np.eye(state.size).reshape(-1, *state.shape)
        g = self.loss.gradient(x) + ways[:, 0] @ self.loss.hessian(x)
        return self.update(state + ways, g).imag.reshape(state.size, -1).T / TINY

    def multipliers(self, states):
        return np.linalg.eigvals(
            reduce(lambda M, z: self.jacobian(z) @ M, states, np.eye(states[0].size))
        )
