"""Optimizer settings as PyTorch, Keras and Optax name them. None of these is imported."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from verify.model.errors import InputError
from verify.model.exact import excerpt, rational
from verify.model.rules import OPTIMIZERS

Settings = dict[str, Any]


@dataclass(frozen=True)
class Framework:
    names: Mapping[str, str]  # its name for a setting -> ours
    defaults: Mapping[str, Settings]  # for each optimizer, where they are not PyTorch's
    unmodelled: Mapping[str, Any]  # each of these is refused unless it has this value or None
    harmless: tuple[str, ...]  # these do not change the map


_TORCH_RECORDS = ("params", "param_names", "initial_lr")
_KERAS_SGD = {"lr": "0.01"}
FRAMEWORKS = {
    "torch": Framework(
        names={"alpha": "beta", "decoupled_weight_decay": "decoupled"},
        defaults={"adamw": {"weight_decay": "0.01"}},
        unmodelled={"amsgrad": False, "maximize": False, "dampening": 0},
        harmless=(*_TORCH_RECORDS, "foreach", "fused", "capturable", "differentiable"),
    ),
    "keras": Framework(
        names={
            "learning_rate": "lr",
            "rho": "beta",
            "beta_1": "beta1",
            "beta_2": "beta2",
            "epsilon": "eps",
        },
        defaults={
            "rmsprop": {"lr": "0.001", "beta": "0.9", "eps": "1e-7", "eps_inside": True},
            "adam": {"eps": "1e-7", "eps_uncorrected": True},
            "adamw": {"eps": "1e-7", "weight_decay": "0.004", "eps_uncorrected": True},
            **dict.fromkeys(("sgd", "gd", "heavy-ball", "nesterov"), _KERAS_SGD),
        },
        unmodelled={
            "amsgrad": False,
            "use_ema": False,
            **dict.fromkeys(("clipnorm", "clipvalue", "global_clipnorm")),
            **dict.fromkeys(("loss_scale_factor", "gradient_accumulation_steps")),
        },
        harmless=("name", "ema_momentum", "ema_overwrite_frequency"),
    ),
    "optax": Framework(
        names={
            "learning_rate": "lr",
            "decay": "beta",
            "b1": "beta1",
            "b2": "beta2",
            "eps_in_sqrt": "eps_inside",
        },
        defaults={
            "rmsprop": {"beta": "0.9", "eps_inside": True},
            "adamw": {"weight_decay": "0.0001"},
        },
        unmodelled={
            "initial_scale": 0,
            "eps_root": 0,
            "bias_correction": False,
            **dict.fromkeys(("mask", "mu_dtype", "accumulator_dtype")),
        },
        harmless=(),
    ),
}
LIVE = {"RMSprop": "rmsprop", "Adam": "adam", "AdamW": "adamw", "SGD": "sgd"}


def translate(
    optimizer: Any, like: str | None, given: Settings, notes: list[str], free: tuple[str, ...] = ()
) -> tuple[str, Settings, Settings]:
    """The rule's name, the framework's defaults and the given settings, all in our names.

    Parameter groups may differ in the `free` settings, of which the first group's is given.
    """
    if isinstance(optimizer, str):
        name = optimizer.lower()
        if name not in (names := sorted({*OPTIMIZERS, *LIVE.values()})):
            raise InputError(f"unknown optimizer {excerpt(name)}; choose from {', '.join(names)}")
    else:
        name, like = _identify(optimizer, like)
    settings = _renamed(like, given)
    if not isinstance(optimizer, str | type):
        own = _torch_settings(optimizer, free) if like == "torch" else _keras_settings(optimizer)
        scheduled = _scheduled(own, settings, notes)
        settings = _renamed(like, own) | scheduled | settings
    if callable(settings.get("lr")) or isinstance(settings.get("lr"), dict):
        raise InputError("a learning-rate schedule is not modelled: give one lr")
    if like == "optax" and "lr" not in settings:
        raise InputError("Optax has no default learning rate: give lr")
    defaults = dict(_framework(like or "torch").defaults.get(name, {}))
    if settings.get("decoupled") and "weight_decay" not in defaults | settings:
        raise InputError("decoupled needs a weight_decay")
    if name == "adamw":
        name, defaults["decoupled"] = "adam", True
    elif like in ("keras", "optax"):
        defaults["decoupled"] = True  # neither has a decay that is added to the gradient
    return _variant(name, settings), defaults, settings


def _framework(like: str) -> Framework:
    if like not in FRAMEWORKS:
        raise InputError(f"unknown framework {excerpt(like)}; choose from {', '.join(FRAMEWORKS)}")
    return FRAMEWORKS[like]


def _renamed(like: str | None, given: Settings) -> Settings:
    framework, settings = _framework(like or "torch"), {}
    for name, value in given.items():
        if value is None or name in framework.harmless:
            continue
        value = _plain(value)
        if name in framework.unmodelled:
            if value != framework.unmodelled[name]:
                raise InputError(f"{name} = {excerpt(value)} is not modelled")
            continue
        pair = name == "betas" and isinstance(value, list) and len(value) == 2
        ours = ("beta1", "beta2") if pair else (framework.names.get(name, name),)
        for our, number in zip(ours, value if pair else [value]):
            if our in settings:
                raise InputError(f"{our} is given twice, under two names")
            settings[our] = number
    return settings


def _plain(value: Any) -> Any:
    """Tensors as the numbers that they hold."""
    if hasattr(value, "tolist"):
        value = value.item() if math.prod(value.shape) == 1 else value.tolist()
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _variant(name: str, settings: Settings) -> str:
    """Our rule's name, since SGD is three of them. Removes the settings that only choose one."""
    nesterov = settings.pop("nesterov", False)
    if name != "sgd":
        if nesterov and name != "nesterov":
            raise InputError(f"nesterov = True is not modelled for {excerpt(name)}")
        return name
    if is_zero(settings.get("momentum", 0)):
        settings.pop("momentum", None)
        return "gd"
    return "nesterov" if nesterov else "heavy-ball"


def is_zero(value: Any) -> bool:
    """False too for a range, or for a bad value, which is refused later under its name."""
    try:
        return bool(rational(value) == 0)
    except InputError:
        return False


def _identify(optimizer: Any, like: str | None) -> tuple[str, str]:
    """The optimizer's name and framework. A subclass is refused, since it may step differently."""
    kind = optimizer if isinstance(optimizer, type | FunctionType) else type(optimizer)
    home = kind.__module__.partition(".")[0]
    if home == "optax":
        raise InputError(
            "an Optax transformation hides its settings: give them as keywords, as in "
            "optimizer='rmsprop', like='optax', learning_rate=1e-3"
        )
    if home not in ("torch", "keras") or kind.__name__ not in LIVE:
        raise InputError(
            f"the optimizer {kind.__module__}.{kind.__name__} is not modelled; "
            f"use PyTorch's or Keras's own {', '.join(LIVE)}"
        )
    if like not in (None, home):
        raise InputError(f"the optimizer is from {home}, but like is {excerpt(like)}")
    return LIVE[kind.__name__], home


def _torch_settings(optimizer: Any, free: tuple[str, ...]) -> Settings:
    """What the parameter groups share. A step reads only the keys of `optimizer.defaults`."""
    names = sorted(optimizer.defaults.keys() - FRAMEWORKS["torch"].harmless)
    groups = optimizer.param_groups
    first, *others = [group for group in groups if group["params"]] or groups
    for name in sorted({*names, "base_momentum"} - {*free}):
        if any(_plain(group.get(name)) != _plain(first.get(name)) for group in others):
            raise InputError(f"parameter groups that differ in {name} are not modelled")
    return {name: first[name] for name in (*names, "initial_lr", "base_momentum") if name in first}


def _scheduled(own: Settings, given: Settings, notes: list[str]) -> Settings:
    """The settings to hold fixed under a scheduler, which needs a given `lr`.

    A cyclic one also moves the momentum. That is held at its value for the highest rate.
    """
    if "initial_lr" in own and "lr" not in given:
        raise InputError("a learning-rate scheduler is not modelled: give one lr")
    name = "beta1" if "betas" in own else "momentum"
    at_peak = own.pop("base_momentum", None)
    if at_peak is None or name in given:
        return {}
    notes.append(
        f"The scheduler also moves {name}, which is held at its value for the highest learning "
        f"rate: give {name} to choose another."
    )
    return {name: _plain(at_peak)}


def _keras_settings(optimizer: Any) -> Settings:
    # `get_config` does not show these.
    for name in ("_exclude_from_weight_decay", "_exclude_from_weight_decay_pattern"):
        if getattr(optimizer, name, None):
            raise InputError("exclude_from_weight_decay is not modelled")
    return dict(optimizer.get_config())
