import warnings

import numpy as np
import pytest

import verify
from verify.surveys import driver as surveys


def summary(*arguments, **keywords):
    return " ".join(verify.certify(verify.problem(*arguments, **keywords)).summary)


@pytest.mark.parametrize(
    "keywords",
    [
        {"hessian": [[2, 1], [1, 2]], "optimizer": "gd", "lr": "1e-5"},
        {"hessian": [[2, 1], [1, 2]], "lr": "1e-7", "x0": "1,2"},
        {"loss": "w", "optimizer": "gd", "lr": "0.1"},
    ],
    ids=str,
)
def test_slow_descent_is_called_neither_a_torus_nor_rest(keywords):
    said = summary(**keywords)
    assert "kept drifting" in said.split("Observed")[1] and "circle" not in said
    assert "back and forth" not in said


def test_a_drift_does_not_hide_that_the_weights_jump():
    # The first weight creeps, while RMSProp moves the second by the learning rate at each step.
    said = summary([["1e-14", 0], [0, 1]], lr="0.01", x0="1,1")
    assert "kept drifting" in said and "back and forth, lately by up to 0.01 a step" in said


def test_a_circle_is_not_called_drift():
    said = summary(example="paper-3d", lr="6.3e-7")
    assert "All 31 random starts moved on an invariant circle" in said


def test_a_decay_that_rounds_to_one_is_not_said_to_diverge():
    said = summary([[2]], beta="0." + "9" * 30)
    assert "floats cannot tell this beta from 1" in said and "diverged" not in said


def test_a_tiny_decay_raises_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "orbit attracts" in summary(example="paper-3d", lr="1e-3", beta="1e-300")


@pytest.mark.slow
def test_a_large_chaotic_problem_only_suggests_the_search_for_orbits():
    data = np.random.default_rng(0).normal(size=(330, 110))
    certificate = verify.certify(verify.problem(data.T @ data / 330, optimizer="adam"))
    assert "threshold" in certificate and "period-two" not in certificate
    assert any('verify.prove("period-two"' in line for line in certificate.summary)


@pytest.mark.parametrize(
    "call", [verify.certify, verify.check, lambda given: verify.prove("threshold", given)]
)
def test_a_bare_matrix_is_refused_by_name(call):
    with pytest.raises(verify.InputError, match="not a list"):
        call([[2, 1], [1, 2]])


@pytest.mark.parametrize(("measure", "processes"), [(50_000, False), (10**9, True)])
def test_long_chunks_go_to_processes_which_ctrl_c_can_end(monkeypatch, measure, processes):
    def stop(workers, several, heavy):
        raise StopIteration(heavy)

    monkeypatch.setattr(surveys, "_local", stop)
    with pytest.raises(StopIteration) as stopped:
        verify.survey(verify.problem([[2]]), "lr=1:2:100", measure=measure, workers=2)
    assert stopped.value.value is processes
