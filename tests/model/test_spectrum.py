from itertools import combinations_with_replacement

import mpmath
import numpy as np
import pytest
from flint import arb, arb_mat, fmpq, fmpq_mat

import verify
from verify import InputError
from verify.core.float_balls import Balls
from verify.core.results import decide
from verify.files import rounding
from verify.losses import separated, singular, spectrum
from verify.losses.parser import MAX_VARIABLES
from verify.losses.quadratic import MAX_IN_ARB, quadratic, symmetric
from verify.losses.separated import floor_in_floats, least_eigenvalue
from verify.losses.spectrum import count_above, exact_count_above, extremes_in_floats
from verify.losses.triangles import nearest_floats
from verify.model.errors import OutOfReach
from verify.model.exact import precision
from verify.model.real_roots import exact_inertia


def rotated(eigenvalues, seed=0):
    turn = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(eigenvalues),) * 2)).Q
    return (turn * eigenvalues) @ turn.T


def graded(size, decades):
    scales = np.logspace(-decades, decades, size)
    return rotated(np.linspace(1, 2, size)) * scales * scales[:, None]


@pytest.mark.parametrize(
    "entries",
    [
        rotated([0.5, 0.8, 1.2]).tolist(),
        rotated(np.logspace(-9, 0, 16)).tolist(),
        rotated([1.0] * 7 + [3.0] * 7).tolist(),
        graded(4, 8).tolist(),
        graded(14, 8).tolist(),
        [[2, "1e-200", 0], ["1e-200", 1, 0], [0, 0, 1]],
    ],
    ids=["small", "ill-conditioned", "clustered", "graded", "large and graded", "close pair"],
)
def test_the_extreme_eigenvalues_are_enclosed_tightly(entries):
    loss = quadratic(entries)
    with mpmath.workdps(450):
        matrix = mpmath.matrix([[mpmath.mpf(int(x.p)) / int(x.q) for x in r] for r in loss.rows])
        values = sorted(mpmath.eigsy(matrix, eigvals_only=True))
        for interval, value in zip(loss.extremes, (values[0], values[-1])):
            low, high = (mpmath.mpf(int(end.p)) / int(end.q) for end in interval)
            assert low <= value <= high < low * (1 + 1e-7)


def reflected(eigenvalues):
    """A full rational matrix with exactly these eigenvalues."""
    size = len(eigenvalues)
    v = fmpq_mat(size, 1, list(range(1, size + 1)))
    turn = (v * v.transpose()) ** 0 - v * v.transpose() * (2 / (v.transpose() * v)[0, 0])
    return turn * fmpq_mat(np.diag(eigenvalues).tolist()) * turn


@pytest.mark.parametrize("eigenvalues", [range(1, 131), [1, *range(1, 130)], [*range(1, 130), 129]])
def test_large_matrices_with_and_without_gaps(eigenvalues):
    bounds = quadratic(reflected(list(eigenvalues)).tolist()).extremes
    for (low, high), value in zip(bounds, (1, max(eigenvalues))):
        assert low <= value <= high < low * (1 + fmpq(1, 10**11))


def test_false_hints_give_no_false_least_eigenvalue():
    matrix = reflected([1, 2, 3, 4])
    values, vectors = np.linalg.eigh(np.array(matrix.tolist(), dtype=float))
    with precision(128):
        # These take the second eigenvector for the first, and the last takes in part of it.
        swapped, balls = vectors[:, [1, 0, 2, 3]], arb_mat(matrix)
        assert least_eigenvalue(balls, np.array([2, 2.9, 3, 4]), swapped) is None
        assert least_eigenvalue(balls, values, swapped) is None
        vectors[:, 0] += vectors[:, 1] / 50
        low, high = least_eigenvalue(balls, values + [0, 0.02, 0, 0], vectors)
        assert low < 1 < high and high - low > fmpq(1, 10**9)


@pytest.mark.parametrize("eigenvalues", [range(1, 131), [1, *range(1, 130)], [*range(1, 130), 129]])
def test_floats_give_up_no_digit(eigenvalues, monkeypatch):
    entries = (reflected(list(eigenvalues)) / 3).tolist()
    in_arb = quadratic(entries)
    monkeypatch.setattr("verify.losses.quadratic.MAX_IN_ARB", 0)
    loss = quadratic(entries)
    assert loss.trusts_floats and not in_arb.trusts_floats
    assert 0 < loss.extremes.least.low <= fmpq(1, 3) and loss.flattest == in_arb.flattest
    assert loss.greatest.low <= fmpq(max(eigenvalues), 3) <= loss.greatest.high
    assert all(abs(a - b) < fmpq(1, 10**30) for a, b in zip(loss.greatest, in_arb.greatest))


@pytest.mark.parametrize("least", [-1, fmpq(-1, 10**15), 0, fmpq(1, 10**15)], ids=str)
def test_floats_prove_nothing_definite_that_they_cannot_see(least):
    rows = (reflected(list(range(20))) + reflected([1] + [0] * 19) * least).tolist()
    assert extremes_in_floats(rows, None) is None


@pytest.mark.parametrize("spared", [0, 1])
def test_a_floor_in_floats_holds_whatever_the_hints(spared):
    floats = nearest_floats(reflected([1, 2, 3, 4]).tolist())
    values, vectors = np.linalg.eigh(floats)
    near, random = Balls(floats, 1e-15), np.random.default_rng(0)
    assert floor_in_floats(near, values, vectors, spared + 0.99, spared) > spared + 0.98
    assert (
        not floor_in_floats(Balls(floats, 0.1), values, vectors, spared + 0.99, spared)
        > spared + 0.6
    )
    for level in np.linspace(0, 5, 41):
        for hint in (vectors, vectors[:, ::-1], vectors + random.normal(size=(4, 4)) / 100):
            assert not floor_in_floats(near, values, hint, level, spared) > spared + 1


def test_a_result_says_that_its_hessian_trusted_floats(monkeypatch):
    monkeypatch.setattr("verify.losses.quadratic.MAX_IN_ARB", 0)
    problem = verify.problem(rotated(np.linspace(1, 2, 125)))
    certificate = verify.prove("trapping", problem)
    assert certificate[0].trusts_floats and verify.check(certificate).trusts_floats
    assert not decide("threshold", problem, arb_only=True).proved
    monkeypatch.setattr("verify.losses.spectrum.Balls", None)
    audit = verify.check(certificate, arb_only=True)
    assert audit.holds and not audit.trusts_floats


def test_no_formula_is_large_enough_for_floats():
    """It keeps its quadratic between checks, and would not say that this trusted floats."""
    assert MAX_VARIABLES <= MAX_IN_ARB


def test_every_tile_of_the_error_is_bounded(monkeypatch):
    monkeypatch.setattr("verify.core.arb_balls.TILE", 2)
    matrix = reflected([1, 2, 3, 4, 5])
    values, vectors = np.linalg.eigh(nearest_floats(matrix.tolist()))
    with precision(128):
        assert least_eigenvalue(arb_mat(matrix), values, vectors).low > 1 - fmpq(1, 10**30)
        for i, j in combinations_with_replacement(range(5), 2):
            other = arb_mat(matrix)
            other[i, j] = other[j, i] = other[i, j] + fmpq(1, 10)
            assert least_eigenvalue(other, values, vectors) is None


@pytest.mark.parametrize("text", ["1/0", "1/2/3", "1" + "0" * 41, "1/-2", ""])
def test_a_bad_fraction_is_named_by_its_place(text):
    with pytest.raises(InputError, match="row 2, column 3"):
        quadratic([["2", "0", "0"], ["0", "2", text], ["0", text, "2"]])


def test_many_long_denominators_do_not_stall_the_bounds():
    size = 12
    rows = [
        [fmpq(1, 10**999 + i * j) + int(i == j) * (i + 1) for j in range(size)] for i in range(size)
    ]
    least, greatest = quadratic(rows).extremes
    assert 0.99 < float(least.low) <= 1 and size <= float(greatest.high) < size + 0.01


def test_a_repeated_eigenvalue_is_exact():
    assert quadratic([[2, 0], [0, 2]]).extremes == ((2, 2), (2, 2))


@pytest.mark.parametrize("size", [3, 20, 130])
def test_what_is_not_positive_definite_is_refused(size):
    with pytest.raises(InputError, match="negative eigenvalue"):
        quadratic(rotated([-1e-9, *range(1, size)]).tolist())
    with pytest.raises(InputError, match="singular"):
        quadratic((size * np.eye(size) - 1).tolist())


def test_only_asymmetry_from_rounding_is_averaged():
    loss = quadratic([[1, "0.500001"], ["0.499999", 1]])
    assert loss.symmetrized and loss.rows[0][1] == loss.rows[1][0] == fmpq(1, 2)
    with pytest.raises(InputError, match="not symmetric"):
        quadratic([[1, "0.5001"], ["0.4999", 1]])


@pytest.mark.slow
def test_a_thousand_dimensions():
    loss = quadratic(rotated(np.linspace(0.5, 3, 1000)).tolist())
    assert float(loss.extremes.greatest.low) == pytest.approx(3, rel=1e-13)


@pytest.mark.parametrize(
    ("level", "power", "counts"),
    [(2, 1, (1, 0)), (1, 1, (1, 1)), (3, 1, (0, 1)), (2, 2, (1, 0)), (9, 2, (0, 1))],
)
def test_eigenvalues_are_counted_above_and_at_a_level(level, power, counts):
    matrix = fmpq_mat([[2, 1], [1, 2]])  # its eigenvalues are 1 and 3
    assert count_above(matrix, fmpq(level), "", power) == counts
    assert exact_count_above(matrix, fmpq(level), "", power) == counts


def test_temple_s_inequality_needs_a_quotient_below_the_second_eigenvalue(monkeypatch):
    monkeypatch.setattr(separated, "_below_second", lambda *_: arb("0.5"))
    assert least_eigenvalue(arb_mat([[1, 0], [0, 2]]), np.array([1.0, 2]), np.eye(2)) is None


@pytest.mark.parametrize("failing", [False, True])
def test_an_extreme_that_is_not_enclosed_is_not_stated(monkeypatch, failing):
    def bracket(form, gram, upward):
        return None if upward == failing else (1, 1)

    monkeypatch.setattr(spectrum, "_bracket", bracket)
    monkeypatch.setattr(spectrum, "MAX_POLYNOMIAL", 1)
    monkeypatch.setattr(spectrum, "least_eigenvalue", lambda *_: None)
    with pytest.raises(InputError, match="at this size"):
        spectrum.extremes(reflected([1, 2]))
    assert not failing or extremes_in_floats(reflected([1, 2]).tolist(), None) is None


def test_a_singular_matrix_needs_an_enclosure_too(monkeypatch):
    monkeypatch.setattr(spectrum, "_bracket", lambda *_, **__: None)
    with pytest.raises(InputError, match="could not be enclosed"):
        spectrum.greatest_eigenvalue(reflected(list(range(13))))


def test_a_large_matrix_falls_back_on_a_congruence(monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_POLYNOMIAL", 1)
    monkeypatch.setattr(spectrum, "least_eigenvalue", lambda *_: None)
    low, high = spectrum.extremes(reflected([1, 2, 3])).greatest
    assert low <= 3 <= high


@pytest.mark.parametrize(("form", "gram"), [(0, 1), (1, 0)])
def test_a_rayleigh_quotient_must_be_positive_and_finite(form, gram):
    assert spectrum._bracket(arb_mat([[arb(form, 0.5)]]), arb_mat([[gram]]), upward=False) is None


def test_exact_arithmetic_is_limited_by_size_and_by_digits(monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_POLYNOMIAL", 1)
    with pytest.raises(InputError, match="at this size"):
        spectrum.extremes(fmpq_mat([[1, 1], [1, 1]]))
    with pytest.raises(OutOfReach, match="too many digits"):
        exact_inertia(fmpq_mat([[fmpq(1, 2**100_001)]]))


def test_a_matrix_of_full_rank_is_never_called_singular(monkeypatch):
    def undecided(*_):
        raise spectrum.NotDefinite("too near to tell")

    monkeypatch.setattr(singular, "definite", undecided)
    with pytest.raises(InputError, match="too near to tell"):
        singular.stored_hessian([[1]])
    with pytest.raises(InputError, match="badly scaled"):
        rounding.hessian([[1]], fmpq(0), [])
    with pytest.raises(InputError, match="must be a matrix"):
        singular.factored([])


def test_no_prime_hides_a_rank(monkeypatch):
    monkeypatch.setattr(singular, "PRIME_BITS", 7)
    hidden = 127 * 113 * 109
    assert singular._pivots(fmpq_mat([[0, 0, 0], [0, 1, 0], [0, 0, hidden]])) == [1, 2]
    assert singular._pivots(fmpq_mat([[12, 1], [17, 12]])) == [0, 1]  # its determinant is 127
    random = np.random.default_rng(0)
    for rank in range(1, 5):
        factor = fmpq_mat(random.integers(-9, 9, (5, rank)).tolist()) / 7
        assert len(singular._pivots(factor * factor.transpose())) == factor.rank()


@pytest.mark.parametrize("x", [0.0, -0.0, 5e-324, -2.5e-310, 0.1, -1 / 3, 2.0**53 + 2, 9e38, 9e39])
def test_a_double_is_read_exactly(x):
    assert symmetric([[1.0, x], [x, 1.0]]).rows[1][0] == fmpq(*x.as_integer_ratio())


def test_floats_that_are_not_ieee_s_enclose_nothing(monkeypatch):
    def refuse():
        raise OutOfReach("another rounding mode")

    assert spectrum.extremes_in_floats([[fmpq(1), fmpq(0)], [fmpq(0), fmpq(2)]], None)
    monkeypatch.setattr(spectrum, "require_ieee", refuse)
    assert spectrum.extremes_in_floats([[fmpq(1), fmpq(0)], [fmpq(0), fmpq(2)]], None) is None
