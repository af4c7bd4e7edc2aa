"""The limits of a formula, each from both sides, and what the parser knows of constants."""

import mpmath as mp
import pytest
import sympy as sp

from tests.oracle import encloses
from verify import InputError, Undecided
from verify.losses import expressions
from verify.losses.expressions import FUNCTIONS, Builder
from verify.losses.parser import Parser
from verify.model import progress
from verify.model.exact import precision

w, x = sp.symbols("w x")
exp, log, sqrt, sin, cos = (FUNCTIONS[name] for name in ("exp", "log", "sqrt", "sin", "cos"))


def parse(text, builder=None):
    with precision(128):
        return Parser(text, builder or Builder()).parse()


@pytest.mark.parametrize(
    ("text", "limit", "cause"),
    [
        (lambda n: "+".join(f"w{k}" for k in range(n)), 12, "12 variables"),
        (lambda n: "w" * n, 40, "longer than 40"),
        (lambda n: "(" * n + "w" + ")" * n, 64, "formula is nested"),
        (lambda n: "-" * n + "w", 64, "formula is nested"),
        (lambda n: "w" + "**1" * n, 64, "formula is nested"),
        (lambda n: f"w**{n}", 64, "limit of 64"),
        (lambda n: f"w**-{n}", 64, "limit of 64"),
        (lambda n: f"(w**64)**4*w**{n}", 0, "limit of 256"),
        (lambda n: f"(w**64)**-4/w**{n}", 0, "limit of 256"),
        (lambda n: f"1/{2**640}*" * 6 + f"1/{2**n}", 255, "4096 bits"),
        (lambda n: f"-{n}e198", 99, "above 1e200"),
    ],
)
def test_a_limit_is_reached_and_not_passed(text, limit, cause):
    parse(text(limit))
    with pytest.raises(InputError, match=cause):
        parse(text(limit + 1))


@pytest.mark.parametrize("leaf", [w, sp.S(2)])
def test_the_depth_of_an_expression_is_that_of_its_deepest_part(leaf):
    builder, e = Builder(), leaf
    for _ in range(63):
        e = builder.checked(sin(e))
    deepest = builder.checked(e + x)
    with pytest.raises(InputError, match="derivative is nested"):
        builder.checked(sin(deepest))


@pytest.mark.parametrize(
    "text", ["0*1e201", "0*exp(500)", "0*1e150**2", "1e150*1e150*1*1*1*1*1*1*1e-150", "w*NaN"]
)
def test_a_part_is_refused_even_if_the_whole_is_small(text):
    with pytest.raises(InputError, match="above 1e200|not a finite number"):
        parse(text)


def test_a_long_numerator_counts_whatever_its_sign():
    with pytest.raises(InputError, match="4096 bits"):
        Builder().checked(sp.Rational(-(2**4096), 2**4095 + 1))


def test_a_negative_constant_is_bounded_too():
    with pytest.raises(InputError, match="above 1e200"):
        Builder().checked(sp.S(-(10**201)))
    with precision(1000), pytest.raises(InputError, match="above 1e200"):
        Builder().checked(sp.S(10**200))


@pytest.mark.parametrize(("limit", "needed"), [("MAX_TREE", 8), ("MAX_WORK", 15)])
def test_the_size_and_the_work_are_counted(monkeypatch, limit, needed):
    assert (expressions.MAX_TREE, expressions.MAX_WORK) == (200_000, 150_000)

    def build():
        builder = Builder()
        e = sin(w + 2) * (w + 2)  # 8 nodes, and 5 operands of distinct parts
        for _ in range(10):
            builder.checked(e)

    monkeypatch.setattr(expressions, limit, needed)
    build()
    monkeypatch.setattr(expressions, limit, needed - 1)
    with pytest.raises(InputError, match="too large"):
        build()


@pytest.mark.parametrize("count", [1, 8, 9, 17, 70])
def test_operands_are_combined_eight_at_a_time(count):
    sizes, operands = [], sp.symbols(f"a:{count}")

    def add(*some):
        sizes.append(len(some))
        return sp.Add(*some)

    assert Builder().combine(add, operands) == sp.Add(*operands)
    assert sizes == {9: [8, 1, 2], 17: [8, 8, 1, 3], 70: [8] * 8 + [6, 8, 1, 2]}.get(count, [count])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+w - +x", w - x),
        ("e**2 + E", sp.Symbol("e") ** 2 + sp.Symbol("E")),
        ("w**(63/2)", sqrt(w) ** 63),
        ("w**(-63/2)", sqrt(w) ** -63),
        ("w**(65/2)", exp(65 * log(w) / 2)),
        ("w**(-65/2)", exp(-65 * log(w) / 2)),
        ("w**(1/3)", exp(log(w) / 3)),
        ("sin(-w/2) + cos(-w) + exp(-w)", -sin(w / 2) + cos(w) + exp(-w)),
        ("sin(0)*w/(-0.5)", -2 * sin(0) * w),
        ("log(0.5)/0.5", 2 * log(sp.S.Half)),
    ],
)
def test_what_a_text_becomes(text, expected):
    assert parse(text) == expected


def test_signs_come_out_of_odd_and_even_functions():
    assert parse("sin(-w/2)").args[0] == -1 and parse("cos(-w/2)").args == (w / 2,)


@pytest.mark.parametrize(
    ("text", "positive", "nonzero"),
    [("w**0 + w**1 + 1/2", [], []), ("w**-1 + log(x)", [x], [w]), ("tan(w)", [], [cos(w)])],
)
def test_the_guards_are_those_needed(text, positive, nonzero):
    parser = Parser(text, Builder())
    parser.parse()
    assert (list(parser.positive), list(parser.nonzero)) == (positive, nonzero)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("sin(1) + 2*cos(1)", lambda: mp.sin(1) + 2 * mp.cos(1)),
        ("sin(2)**3 - 1/3", lambda: mp.sin(2) ** 3 - mp.mpf(1) / 3),
        ("1/log(3) + exp(1)**-2", lambda: 1 / mp.log(3) + mp.exp(-2)),
        ("sin(pi)**2 + pi", lambda: +mp.pi),
    ],
)
def test_constants_are_enclosed(digits, text, value):
    builder = Builder()
    assert encloses(builder.value(parse(text, builder)), value())


def test_sympy_never_evaluates_a_function():
    assert not exp(2).is_number


@pytest.mark.parametrize("text", ["w x + 1 + 2", "1 + w * ) x + 1 + 2"])
def test_an_error_shows_the_text_from_where_it_is(text):
    with pytest.raises(InputError, match=r"at '(\) )?x \+ 1 \+ 2'$"):
        parse(text)


def test_building_a_formula_ends_at_the_time_limit():
    builder, limit = Builder(), progress.started(1000)
    limit.stop()
    with pytest.raises(Undecided, match="time limit"), progress.watch(limit):
        builder.checked(w)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("L(w) = w**2", "right-hand side"), ("np.log(1 + w**2)", "leave out 'np.'")],
)
def test_a_formula_copied_from_elsewhere_gets_the_remedy(text, remedy):
    with pytest.raises(InputError, match=remedy):
        parse(text)
