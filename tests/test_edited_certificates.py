"""Certificates of every claim, edited at random: each is rejected, or still true.

An edit that is accepted goes to the independent oracle in judges.py. If its problem is unchanged,
it must also agree with the original.
"""

import copy
import json
import random
import re
from collections import Counter, defaultdict
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest

import verify
from tests import random_cases
from tests.judges import JUDGES, judge
from verify.certificates.audit import audit
from verify.core.results import claim_names, distinct
from verify.core.values import Enclosure, stated

FOLDER = Path(__file__).parents[1] / "proofs" / "certificates"
JUNK = [None, True, "", "nan", "0", "1e2000", "1e-2000", 0, -1, 1, 10**12, 1e300, [], [[]], {}]
# These are bounds that depend on the witness, not properties of the problem.
BOUNDS = {
    "threshold": {"lr_safe", "converges"},
    "sharp-trapping": {"C_x", "C_v", "loss"},
    "mean-gradient": {"gradient"},
    "circle": {"radius", "rotation_number", "state"},
    "chaos": {"entropy", "loops", "segment"},
    "cone": {"eta", "b", "radius", "growth"},
    "corners": {"corners", "lr_from", "radius"},
    "branch": {"X"},
    "run": {"steps"},
    "basin": {"radius", "tolerance", "spread", "step", "weights"},
    "energy-cases": {"gamma", "H", "H_0", "gradient_margin", "memory_margin"},
}
LONG_RUN = 10_000
SWITCHES = ["eps_inside", "eps_uncorrected", "centered"]
SETTINGS = ["lr", "eps", "beta", "beta1", "beta2", "momentum", "weight_decay"]
FACTORS = ["1.000000001", "1.001", "0.9", "-1", "10", "1/1000"]
# Words of a problem that can stand in each other's place.
ALIKE = [{"heavy-ball", "nesterov"}, {"tanh", "silu", "sigmoid", "relu"}, {"add", "multiply"}]
COSTLY = {
    "branch",
    "census",
    "chaos",
    "circle",
    "periodic",
    "run",
    "sharp-trapping",
    "mean-gradient",
}


@pytest.fixture(scope="module")
def originals():
    """For each claim, its proved results as certificates of their own, the smallest first."""
    found = defaultdict(list)
    for path in sorted(FOLDER.glob("*.json"), key=lambda path: (path.stat().st_size, path.name)):
        for single in singles(json.loads(path.read_text()), LONG_RUN):
            found[single["results"][0]["claim"]].append(single)
    return found


@pytest.fixture(scope="module")
def made():
    """The same for random problems, by the claim and the kind of problem."""
    found = defaultdict(list)
    for kind in random_cases.CLAIMS:
        for seed in range(4 if kind.__name__ in ("network", "cubic") else 16):
            for document in random_cases.certificates(kind, seed):
                for single in singles(document, 1000):
                    found[f"{single['results'][0]['claim']} {kind.__name__}"].append(single)
    return found


def singles(document, most_steps):
    for result in document["results"]:
        if result["verdict"] == "proved" and result["witness"].get("steps", 0) < most_steps:
            yield {**document, "results": [result]}


def place(chance, parent, key):
    """A random place at or below parent[key]."""
    while isinstance(node := parent[key], dict | list) and node and chance.random() < 0.93:
        keys = list(node) if isinstance(node, dict) else range(len(node))
        parent, key = node, chance.choice(keys)
    return parent, key


def changed(chance, value):
    if chance.random() < 0.15:
        return chance.choice(JUNK)
    if isinstance(value, list) and value:
        i = chance.randrange(len(value))
        return chance.choice([value[:i] + value[i + 1 :], [*value, value[i]], value[::-1]])
    if isinstance(value, int):
        return value + chance.choice([-1, 1, 2])
    for words in ALIKE:
        if isinstance(value, str) and value in words:
            return chance.choice(sorted(words - {value}))
    if isinstance(value, str) and ":" in value:
        ends, i = value.split(":"), chance.randrange(2)
        return ":".join([*ends[:i], str(changed(chance, ends[i])), *ends[i + 1 :]])
    if isinstance(value, str) and "**" in value:
        sign = chance.choice([*re.finditer(r"[-+\d]", value)])
        other = {"+": "-", "-": "+"}.get(sign[0], chance.choice("1234"))
        return value[: sign.start()] + other + value[sign.end() :]
    factor = Fraction(chance.choice(FACTORS))
    try:
        number = Fraction(value) * factor or factor - 1
    except (TypeError, ValueError):
        return chance.choice(JUNK)
    return str(number) if isinstance(value, str) else float(number)


def vary_rule(chance, problem):
    """Turn a switch, give the rule a decay or a momentum, or make a setting a range."""
    name = chance.choice([name for name in SETTINGS if name in problem])
    value = Fraction(problem[name].partition(":")[0])
    ends = sorted([value, value * Fraction(chance.choice(FACTORS))])
    switch, small = chance.choice(SWITCHES), chance.choice(["0", "1e-9", "1e-3", "0.3"])
    changes = [{name: f"{ends[0]}:{ends[1]}"}]
    if "eps" in problem:
        changes += [{switch: not problem.get(switch)}, {"decoupled": True, "weight_decay": small}]
    if "beta" in problem:
        changes += [{"with_momentum": True, "momentum": small}]
    problem |= chance.choice(changes)


def edited(chance, original):
    document = copy.deepcopy(original)
    [result] = document["results"]
    part = chance.choice(["problem", "problem", "rule", *["witness"] * 3, "values", "claim"])
    if part == "claim":
        result["claim"] = chance.choice(claim_names())
    elif part == "rule":
        vary_rule(chance, document["problem"])
    else:
        parent, key = place(chance, document if part == "problem" else result, part)
        parent[key] = changed(chance, parent[key])
    if part != "values":
        result["values"] = {}  # so that only the checker stands in the way
    return document


def agree(first, second):
    if isinstance(first, Enclosure):
        low, high = map(Fraction, second)
        return low <= Fraction(first.high) and Fraction(first.low) <= high
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(agree, first, second))
    return first is None or second is None or first == second


def confirm(accepted, document, original):
    """Fail if an accepted result contradicts what is known about the same object."""
    claimed, derived = document["results"][0]["values"], accepted.values
    assert all(agree(derived[name], value) for name, value in claimed.items())
    known = audit(original).certificate
    if (accepted.problem, accepted.claim) != (known.problem, known[0].claim):
        return
    for other in known:
        same = not accepted.conclusion.points or not distinct(other, accepted)
        if other.proved and same:
            names = derived.keys() & other.values.keys() - BOUNDS.get(accepted.claim, set())
            wrong = [
                [name for name in sorted(names) if not agree(derived[name], view[name])]
                for view in views(other)
            ]
            assert not all(wrong), (accepted.claim, wrong)


def views(result):
    """The values as they read from each point of the cycle, since any of them may be given."""
    values = result.values
    yield values
    if result.claim == "period-two":
        other = {name: [-x for x in values[name]] for name in ("X", "m") if name in values}
        for name in ("X", "w", "u"):
            if f"{name}_next" in values:
                other |= {name: values[f"{name}_next"], f"{name}_next": values[name]}
        yield values | other
    elif "state" in values:
        for point in result.conclusion.points:
            yield values | {"state": stated(point[: len(values["state"])])}


def try_edits(originals, count, seed, cheapest=None):
    chance, outcomes = random.Random(seed), Counter()
    kinds = sorted(originals)
    weights = [1 if kind in COSTLY else 8 for kind in kinds]
    for kind in (kinds + chance.choices(kinds, weights, k=count))[:count]:
        original = chance.choice(originals[kind][:cheapest])
        document = edited(chance, original)
        try:
            outcome = audit(document)
        except verify.InputError:
            outcomes["refused"] += 1
            continue
        if not outcome.holds:
            outcomes["rejected"] += 1
            continue
        confirm(outcome.certificate[0], document, original)
        [derived] = json.loads(outcome.certificate.to_json())["results"]
        judge(document["problem"], derived)
        outcomes["judged"] += 1
    return outcomes


def test_every_claim_has_a_committed_certificate_and_a_judge(originals):
    assert sorted(originals) == sorted(claim_names()) == sorted(JUDGES)


@pytest.mark.parametrize(
    ("claim", "name"),
    [
        ("period-two", "X"),
        ("period-two", "w"),
        pytest.param("periodic", "state", marks=pytest.mark.slow),
    ],
)
def test_a_wrong_position_would_be_noticed(originals, claim, name):
    original = next(d for d in originals[claim] if d["results"][0]["values"].get(name) is not None)
    [true] = audit(original).certificate
    bare = {"results": [{"values": {}}]}

    def accepted(values):
        return SimpleNamespace(**{**vars(true), "values": values})

    for view in views(true):
        confirm(accepted(view), bare, original)
    moved = [x + Fraction(1, 1000) for x in true.values[name]]
    with pytest.raises(AssertionError, match=name):
        confirm(accepted(true.values | {name: moved}), bare, original)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "name", "factor"),
    [
        ("threshold", "lr_critical", "1.0001"),
        ("threshold", "sharpness", "1.0001"),
        ("period-two", "w", "1.0001"),
        ("period-two", "unstable", None),
        ("periodic", "state", "1.0001"),
        ("flip", "at", "1.0001"),
        ("neimark-sacker", "unstable", None),
        ("branch", "unstable", None),
        ("census", "count", None),
        ("run", "minimum", "1.0001"),
        ("basin", "weights", "1.0001"),
        ("basin", "radius", "1e6"),
        ("basin", "spread", "1e-3"),
        ("mean-gradient", "gradient", "1e-3"),
        ("sharp-trapping", "C_x", "1e-5"),
        ("chaos", "entropy", "1.1"),
        ("circle", "rotation_number", "1.00001"),
        ("circle", "state", "1.001"),
        ("genericity", "rho", "1.0001"),
        ("cone", "growth", "1.2"),
        ("cone", "radius", "1000"),
        ("energy-cases", "gamma", "10"),
        ("energy-cases", "H", "1e-3"),
        ("collision", "sharper_bound", "0.3"),
        ("corners", "count", None),
        ("corners", "lr_from", "0.3"),
    ],
)
def test_the_oracle_notices_a_false_value(originals, claim, name, factor):
    def falsified(value):
        if isinstance(value, list):
            return list(map(falsified, value))
        return str(Fraction(value) * Fraction(factor)) if factor else value - 1

    original = next(d for d in originals[claim] if d["results"][0]["values"].get(name) is not None)
    [result] = copy.deepcopy(original["results"])
    judge(original["problem"], result)
    result["values"][name] = falsified(result["values"][name])
    with pytest.raises(AssertionError):
        judge(original["problem"], result)


def test_a_few_edits(originals):
    outcomes = try_edits(originals, 80, seed=0, cheapest=1)
    assert min(outcomes[kind] for kind in ("judged", "rejected", "refused")) > 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 11))
@pytest.mark.parametrize(("source", "cheapest"), [("originals", 4), ("made", None)])
def test_ten_thousand_edits(request, source, cheapest, seed):
    outcomes = try_edits(request.getfixturevalue(source), 500, seed, cheapest)
    print(dict(outcomes))
    assert min(outcomes[kind] for kind in ("judged", "rejected", "refused")) > 0
