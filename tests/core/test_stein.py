import numpy as np
import pytest
from flint import arb, arb_mat

import verify
from tests.core.lanes import NAN, assert_only_the_good_pass, both
from verify.core.stein import MAX_WORK, Frame, require_contracting, require_lowered, unstable_count
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.provers.refine import stability_frame

BASIS, INVERSE = np.array([[1, 2, 0], [1, 3, 5], [0, 0, 1]]), [[3, -2, 10], [-1, 1, -5], [0, 0, 1]]


def with_eigenvalues(real, pair):
    """In the coordinates of `BASIS`, a stretch beside a turn."""
    normal = [[real, 0, 0], [0, pair.real, -pair.imag], [0, pair.imag, pair.real]]
    return [(INVERSE @ np.array(normal) @ BASIS).tolist()]


INSIDE, OUTSIDE = 0.75 + 0.625j, 0.75 + 0.6875j
BY_COUNT = {
    0: with_eigenvalues(-0.96875, INSIDE),
    1: with_eigenvalues(-1.03125, INSIDE),
    2: with_eigenvalues(0.5, OUTSIDE),
    3: with_eigenvalues(2, OUTSIDE),
}
MARGINAL = [with_eigenvalues(x, z) for x, z in [(1, INSIDE), (-1, OUTSIDE), (0.5, 1j), (2, 1j)]]
MARGINAL += [[np.diag([x, 0.5, 0.5]).tolist()] for x in (NAN, arb(1, 0.1), arb(0.5, 0.5))]


@both
@pytest.mark.parametrize("count", BY_COUNT)
def test_only_the_true_count_passes(run, count):
    frame = Frame(rows=(BASIS[::-1] if count == 2 else BASIS).tolist(), unstable=count)

    def work(balls, matrix):
        return unstable_count(matrix, frame, balls)

    assert run(work, BY_COUNT[count]) == [[count]]
    others = [case for other, case in BY_COUNT.items() if other != count]
    assert_only_the_good_pass(run, work, BY_COUNT[count], others + MARGINAL)


@both
def test_a_singular_frame_proves_nothing(run):
    frame = Frame(rows=[[1, 1], [1, 1]], unstable=0)
    assert run(lambda balls, m: unstable_count(m, frame, balls), [[[0, 0], [0, 0]]]) == [None]


@both
def test_only_a_contraction_is_called_one(run):
    def work(balls, matrix):
        require_contracting(matrix, balls)

    assert_only_the_good_pass(run, work, BY_COUNT[0], [*list(BY_COUNT.values())[1:], *MARGINAL])
    assert run(work, [[[0.5, 1000], [0, 0.5]]], [[[0, 0], [0, 0]]]) == [[], []]


@both
@pytest.mark.parametrize("hint", [np.eye(2), np.zeros((2, 2)), np.diag([1.0, 0]), np.tri(2)])
def test_no_hint_makes_a_contraction(run, hint, monkeypatch):
    monkeypatch.setattr("verify.core.hints.contracting_basis", lambda m: hint + 0 * m)
    cases = [[[0.5, 0], [0, 1.5]]], [[[0, 2], [0.6, 0]]]
    assert run(lambda balls, m: require_contracting(m, balls), *cases) == [None, None]


@both
def test_one_form_is_lowered_to_another(run):
    """The matrix sends (x, y) to (a·y, 0), so 4·(a·y)² must be below x² + 9y²."""

    def work(balls, matrix):
        before, after = balls.exact([[1, 0], [0, 9]]), balls.exact([[4, 0], [0, 100]])
        require_lowered(before, matrix, after, "not lowered", balls)

    good, *bad = ([[[0, a], [0, 0]]] for a in (1.49, 1.5, -1.51, arb(1, 0.6), NAN))
    assert_only_the_good_pass(run, work, good, bad)


def test_a_count_is_never_negative_nor_above_the_size():
    with pytest.raises(ValueError):
        Frame(rows=[[1]], unstable=-1)
    with pytest.raises(OutOfReach, match="does not fit"):
        unstable_count(arb_mat([[2]]), Frame(rows=[[1]], unstable=2))


def test_the_work_allowed_is_the_cube_of_the_size_times_the_bits(monkeypatch):
    assert MAX_WORK == 10**11
    monkeypatch.setattr("verify.core.stein.MAX_WORK", 8 * 64)
    frame = Frame(rows=[[1, 0], [0, 1]], unstable=0)
    with precision(64):
        assert unstable_count(arb_mat(2, 2), frame) == 0
    with precision(65), pytest.raises(OutOfReach, match="size allows"):
        unstable_count(arb_mat(2, 2), frame)


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ([["0.5", 1], [0, "0.5"]], 0),  # Jordan blocks
        ([["1.001", 1000], [0, "1.001"]], 2),
        ([[2, 0], [0, "0.5"]], 1),  # a reciprocal pair
        ([["0.6", "-0.8000000000000000000001"], ["0.8", "0.6"]], 2),
        ([["0.6", "-0.7999999999999999999999"], ["0.8", "0.6"]], 0),
    ],
)
def test_unstable_eigenvalues_are_counted_and_no_other_count_passes(rows, count):
    with precision(256):
        matrix = arb_mat([[arb(entry) for entry in row] for row in rows])
        frame = stability_frame(matrix)
        assert unstable_count(matrix, Frame.model_validate(frame)) == count
        for wrong in {0, 1, 2, 3} - {count}:
            with pytest.raises(Undecided):
                unstable_count(matrix, Frame.model_validate({**frame, "unstable": wrong}))


@pytest.mark.parametrize("rows", [[[0, -1], [1, 0]], [[1, 0], [0, 0.5]], [[arb(1, 0.1)]]])
def test_no_frame_passes_with_an_eigenvalue_on_the_circle(rows):
    with precision(128):
        assert stability_frame(arb_mat(rows)) is None


@pytest.mark.parametrize("rows", [[[1, 1], [1, 1]], [[1, 0]], [[1], [0]], []])
def test_a_singular_or_misshapen_frame_is_rejected(rows):
    with pytest.raises(Undecided):
        unstable_count(arb_mat([[0.5, 0], [0, 0.5]]), Frame(rows=rows, unstable=0))


def test_a_frame_that_is_proved_wrong_is_not_tried_at_a_higher_precision():
    with pytest.raises(OutOfReach):
        unstable_count(arb_mat([[2]]), Frame(rows=[[1]], unstable=0))


def test_a_large_frame_is_not_tried_at_every_precision():
    frame = Frame(rows=[[0] * 40] * 40, unstable=0)
    with precision(2_000_000), pytest.raises(OutOfReach, match="size allows"):
        unstable_count(arb_mat(40, 40), frame)


@both
def test_the_form_in_a_frame_is_the_one_that_witnesses_are_made_for(run):
    """It falls by (3 − c²)·x² + y²."""
    frame = Frame(rows=[[1, 0], [0, 1]], unstable=1)
    cases = ([[[2, 0], [c, 0]]] for c in (1.73, 1.74))
    assert run(lambda balls, m: unstable_count(m, frame, balls), *cases) == [[1], None]


@pytest.mark.parametrize("count", BY_COUNT)
def test_floats_go_first_on_a_large_matrix_and_arb_decides_the_rest(monkeypatch, count):
    monkeypatch.setattr("verify.core.stein.MAX_IN_ARB", 0)
    frame = Frame(rows=(BASIS[::-1] if count == 2 else BASIS).tolist(), unstable=count)
    with precision(128):
        for [matrix] in [*BY_COUNT.values(), *MARGINAL]:
            if [matrix] == BY_COUNT[count]:
                assert unstable_count(arb_mat(matrix), frame) == count
            else:
                with pytest.raises(Undecided):
                    unstable_count(arb_mat(matrix), frame)
        barely = arb_mat([[1 - arb(2) ** -80]])
        assert unstable_count(barely, Frame(rows=[[1]], unstable=0)) == 0


def test_an_orbit_says_that_its_stability_trusted_floats(monkeypatch):
    monkeypatch.setattr("verify.core.stein.MAX_IN_ARB", 0)
    certificate = verify.prove("period-two", verify.problem(example="paper-3d", lr="5e-7"))
    audit = verify.check(certificate, arb_only=True)
    assert certificate[0].trusts_floats and audit.holds and not audit.trusts_floats


def test_floats_alone_decide_a_large_matrix_and_arb_a_small_one(monkeypatch):
    monkeypatch.setattr("verify.core.stein.MAX_IN_ARB", 1)
    monkeypatch.setattr("verify.core.stein.ARB.rough_inverse", None)
    assert unstable_count(arb_mat(2, 2), Frame(rows=[[1, 0], [0, 1]], unstable=0)) == 0
    with pytest.raises(TypeError):
        unstable_count(arb_mat(1, 1), Frame(rows=[[1]], unstable=0))
