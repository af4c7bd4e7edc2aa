import numpy as np
import pytest
from flint import fmpq

import verify
from verify.engine.batch import batch_of
from verify.engine.starts import starts_of
from verify.surveys.grid import MAX_VALUES, grid

PAPER = verify.problem(example="paper-3d", lr="1e-6")


def test_values_are_exact_and_include_both_ends():
    axes = grid(PAPER, ["beta=0.1:0.2:4", "lr=1e-8:1e-5:4:log"]).axes
    assert axes["beta"] == (fmpq(1, 10), fmpq(2, 15), fmpq(1, 6), fmpq(1, 5))
    assert axes["lr"] == tuple(fmpq(1, 10**k) for k in (8, 7, 6, 5))


@pytest.mark.parametrize(
    ("problem", "vary"),
    [
        ({"spectrum": "1,2,5", "angle_y": 20}, ["angle-z=-170:100:4", "angle-x=0:135:4"]),
        ({"spectrum": "1,2"}, "angle-z=0:90:3"),
        ({"example": "paper-4d"}, {"coupling": ["0", "0.2"], "lr": [1, 2]}),
    ],
)
def test_each_float_hessian_is_the_exact_one_of_its_cell(problem, vary):
    cells = grid(verify.problem(**problem), vary).cells()
    exact = np.array([cell.loss.floats for cell in cells.problems(range(len(cells)))])
    np.testing.assert_allclose(batch_of(cells).hessians, exact, atol=2e-15)
    assert len(np.unique(exact, axis=0)) > 1


def test_a_start_in_weights_moves_with_the_learning_rate():
    problem = verify.problem([[2, 1], [1, 2]], x0="3,4")
    cells = grid(problem, {"lr": [1, 2], "x2": [8], "W1": [5]}).cells()
    assert starts_of(cells, batch_of(cells)).tolist() == [[3, 8, 5, 0], [1.5, 4, 5, 0]]


@pytest.mark.parametrize(
    ("vary", "cause"),
    [
        ([], "vary from 1"),
        ("lr", "NAME=LOW:HIGH:COUNT"),
        ("lr=1:2:3:cubic", "NAME=LOW:HIGH:COUNT"),
        ("lr=1:2:0", "whole number"),
        ("lr=1:2:2.5", "whole number"),
        ("lr=1:2:1", "both ends"),
        ("lr=1:x:2", "not a finite number"),
        ("lr=0:1:5", "lr must be positive"),
        ("X1=-1:1:5:log", "must be positive"),
        ("beta=0.5:1:5", "strictly between"),
        ("beta1=0:0.5:5", "no 'beta1' to vary"),
        ("angle-x=0:90:5", "no 'angle-x' to vary"),
        ("W1=-1:1:5", "cannot be negative"),
        (["lr=1:2:3", "lr=1:2:3"], "twice"),
        ("lr=1:2:1e12", "whole number"),
        (["lr=1:2:4000", "eps=1:2:4000"], "the limit is 10,000,000"),
        ({"lr": []}, "an axis needs"),
        ({"lr": 3}, "a list"),
        ({"lr": range(MAX_VALUES + 1)}, "at most"),
        ("X1=-1e41:1:2", "beyond the limit"),
    ],
)
def test_bad_grids_are_refused(vary, cause):
    with pytest.raises(verify.InputError, match=cause):
        grid(PAPER, vary)


def test_a_grid_needs_a_problem():
    with pytest.raises(verify.InputError, match="expected a problem"):
        grid([[2]], "lr=1:2:2")


def test_only_starts_leave_the_map_as_it_is():
    assert grid(PAPER, "X1=0:1:2").only_starts and not grid(PAPER, "lr=1:2:2").only_starts
