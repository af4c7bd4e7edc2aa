import os
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from inspect import signature
from itertools import compress, product
from pathlib import Path
from types import SimpleNamespace

import pytest
import sympy
from flint import fmpq

import verify
from verify.core.results import claim_names
from verify.model.problem import History
from verify.model.rules import OPTIMIZERS, POWERS, W, h, q, rule
from verify.report.hypotheses import _shares, equations, start
from verify.report.typesetting import typeset

ROOT = Path(__file__).parents[2]
AWKWARD = r"<b onclick=x>&{100%}_#$\input é.json"
KEPT = [
    "chaos_cubic",
    "circle_1",
    "neimark_sacker",
    "folds",
    "flip_heavy_ball",
    "sharp_trapping_adam",
]
OF_THE_CHECKER = (
    r"witness|\bbox|stated|Krawczyk|Stein|certificate|checker|docs/|[Tt]he values|C_[xv]|\\_"
    r"|\blr\b|Lemma|Theorem \d|U\+"
)


def written(sources, folder):
    verify.write_report(sources, folder / "report.tex")
    return (folder / "report.tex").read_text(encoding="ascii")


def theorems(text):
    return re.findall(r"\\begin\{theorem\}(.*?)\\end\{theorem\}", text, re.S)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """A report with every claim, every kind of loss, a refutation, and one result twice."""
    folder = tmp_path_factory.mktemp("latex")
    bowl = verify.problem([[2, 1], [1, 3]], lr="1e-7", minimum="1,2")
    claims = "threshold trapping period-two cone collision"
    sources = [verify.prove(c, bowl) for c in f"{claims} genericity energy-cases corners".split()]
    sources[0].save(folder / AWKWARD)
    well = verify.problem(loss="(w_1**2-1)**2/4", optimizer="gd", lr="1.1", x0="0.9")
    sources += [verify.prove(claim, well) for claim in ("run", "basin", "threshold", "periodic")]
    sources.append(verify.prove("branch", verify.problem([[2]], lr="1e-9:2e-8")))
    sources.append(verify.prove("census", verify.problem([[2]], optimizer="adam")))
    sources.append(verify.prove("period-two", bowl.replace(lr="1e-9")))
    sources += [ROOT / "tests" / "data" / "format-1" / f"{name}.json" for name in KEPT]
    sources.append(ROOT / "proofs" / "certificates" / "mean_gradient_adam.json")
    sources += [ROOT / "tests" / "data" / "format-2" / "network.json", folder / AWKWARD]
    return folder, written(sources, folder)


def test_each_theorem_stands_alone(everything):
    _, text = everything
    labels = re.findall(r"\\label\{thm:([a-z-]+)(-[0-9a-f]{8}.*?)\}", text)
    assert {claim for claim, _ in labels} == set(claim_names())
    assert len(set(labels)) == len(theorems(text)) == text.count(r"\begin{proof}")
    for theorem in theorems(text):
        assert r"\nabla L" in theorem and "$h" in theorem
        assert re.search(r"pmatrix|SHA-256|\\\[ L\(", theorem)
        assert not re.findall(OF_THE_CHECKER, theorem), theorem


def test_every_claim_compiles(everything):
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("needs pdflatex")
    folder, _ = everything
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, timeout=120).stdout
    assert b"Output written on report.pdf" in log, log[-1000:]
    assert b"Overfull" not in log


def variants():
    for name, make in OPTIMIZERS.items():
        switches = list(signature(make).parameters)
        for chosen in product([False, True], repeat=len(switches)):
            options = list(compress(switches, chosen))
            if "decoupled" in options or "grouped" not in options:
                yield pytest.param(name, options, marks=[pytest.mark.slow] * (len(options) > 1))


@pytest.mark.parametrize(("name", "options"), list(variants()), ids=str)
def test_the_printed_rule_is_the_rule(name, options):
    step = rule(name, *options)
    symbols = [*step.parameters, *step.inputs, *POWERS]
    point = {symbol: sympy.Float(0.1 + k / 17) for k, symbol in enumerate(symbols)}
    unit = point[h] if step.adaptive else 1

    def in_user_units(variable, value):
        return (
            (unit * value) ** 2
            if variable == W
            else value
            if variable.name == "B"
            else unit * value
        )

    letters = ["x", *("v" if x == W else x.name.lower() for x in step.state[1:])]
    known = {symbol.name: value for symbol, value in point.items()} | {"g": unit * point[q]}
    known |= {letter: in_user_units(x, point[x]) for letter, x in zip(letters, step.state)}
    printed = equations(step, corrected=True)
    for new, expression in printed:
        known[new.name] = expression.xreplace({x: known[x.name] for x in expression.free_symbols})
    for letter, x, update in zip(letters, step.state, step.corrected or step.update):
        assert abs(known[f"{letter}'"] - in_user_units(x, update.xreplace(point))) < 1e-12
    assert not {x.name for x in printed[-1][1].free_symbols} & {*letters[1:]}


def test_bias_correction_is_printed_only_where_it_is_covered(everything):
    adam = [" ".join(text.split()) for text in theorems(everything[1]) if text.startswith("[Adam")]
    bound, count = (next(t for t in adam if f"thm:{c}" in t) for c in ("sharp-trapping", "census"))
    assert r"\beta_1^{t}" in bound and "with or without bias correction" in bound
    assert r"\beta_1^{t}" not in count and "Adam without bias correction" in count


def test_a_caveat_follows_its_theorem(everything):
    assert "\\end{proof}\nRounding can make a run in floats end elsewhere." in everything[1]
    assert not any("Rounding" in theorem for theorem in theorems(everything[1]))


def test_numbers_are_rounded_outward(everything):
    _, text = everything
    minimum = next(theorem for theorem in theorems(text) if "strict local" in theorem)
    ends = re.search(r"h\^\* \\in \[(.*?), (.*?)\]", " ".join(theorems(text)[0].split())).groups()
    low, high = (Fraction(end.replace(r"\times10^{", "e").rstrip("}")) for end in ends)
    assert low < Fraction(4e-8 / (5 + 5**0.5)) < high < low * (1 + Fraction(1, 10**10))
    low, high = map(Fraction, re.search(r"\{\}\[(.*),\\ (.*)\]", minimum).groups())
    assert low <= 1 <= high


def test_a_formula_is_in_the_users_variables(everything):
    assert r"\left(w_{1}^{2} - 1\right)^{2}" in everything[1]


@pytest.mark.parametrize(("name", "printed"), [("h", r"\mathsf{h}"), ("m1", r"\mathsf{m}_{1}")])
def test_a_variable_is_not_mistaken_for_a_setting_or_a_buffer(name, printed, tmp_path):
    problem = verify.problem(loss=f"({name}-1)**2", optimizer="heavy-ball", momentum="0.5", x0="0")
    [theorem] = theorems(written([verify.prove("run", problem)], tmp_path))
    assert f"= {printed}$" in theorem and "at about $1$" in " ".join(theorem.split())


@pytest.mark.parametrize(("optimizer", "age"), [("heavy-ball", 0), ("adam", 7)])
def test_a_run_counts_its_earlier_steps_only_if_the_rule_does(optimizer, age):
    """PyTorch's SGD keeps no count, so its history's is not the user's."""
    fresh = verify.problem(
        [[2]], optimizer=optimizer, x0="1", **{"momentum": "0.5"} if age == 0 else {}
    )
    problem = replace(fresh, history=History(7, (fmpq(1),) * (fresh.size - 1)))
    said = start(SimpleNamespace(problem=problem, digest="0" * 64), "x")
    assert f"x_{{{age}}}" in said and f"$t = {age}$" in said and ("7" in said) == bool(age)


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("so ‖x‖∞ ≤ C_x·h ≤ 2e-5.", r"so $\|x\|_\infty \leq C_x \cdot h \leq 2\times10^{-5}$."),
        ("A⁻¹ and ½xᵀAx", r"$A^{-1}$ and $\tfrac12x^{T}Ax$"),
        ("G^202 in 1,024 steps", "$G^{202}$ in $1{,}024$ steps"),
        (r"\input{secret} ^^5c %", r"\textbackslash{}input\{secret\} \textasciicircum{}"),
        ("日", "(U+65E5)"),
    ],
)
def test_typesetting(text, latex):
    assert typeset(text).startswith(latex)


def test_a_theorem_says_which_weights_have_which_share_of_the_decay():
    said = _shares([1, 1, 1, 0, fmpq(1, 2), fmpq(1, 2)])
    assert said == "$1$ for weights 1 to 3, $0$ for weight 4, $0.5$ for weights 5 to 6"
