"""A limit ends work as undecided, wherever it falls. The clock here counts its own readings."""

import itertools
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import verify
from verify.core import results
from verify.model import progress
from verify.model.progress import OutOfTime, counted, task, tick, watch

WELLS = {"loss": "(w**2 - 1)**2", "optimizer": "gd", "lr": "0.01"}
PAPER = ("--example", "paper-3d", "--lr", "5e-7")


@pytest.fixture
def clock(monkeypatch):
    """Each reading takes a second."""
    monkeypatch.setattr(progress, "monotonic", itertools.count().__next__)


def test_no_search_can_swallow_the_limit(clock):
    tries = 0
    with pytest.raises(verify.Undecided, match="time limit of 5 s"), watch(5):
        for tries in range(100):  # noqa: B007
            with suppress(Exception), watch(1000):
                tick()
    assert tries < 5
    tick()  # the limit ends with its block


def test_an_inner_limit_leaves_the_outer_work_alone(clock):
    with watch(1000):
        with pytest.raises(verify.Undecided), watch(2):
            list(counted(range(10), "Counting", "numbers"))
        tick()


def test_calls_in_turn_can_share_a_limit(clock):
    limit = progress.started(10)
    with watch(limit):
        list(counted(range(6), "Counting", "numbers"))
    with pytest.raises(verify.Undecided, match="limit of 10 s"), watch(limit):
        list(counted(range(6), "Counting", "numbers"))


def test_what_was_proved_is_kept_wherever_the_limit_falls(clock):
    problem = verify.problem(**WELLS)
    whole, counts = [r.statement for r in verify.prove("threshold", problem)], set()
    for limit in itertools.count(1):
        certificate = verify.prove("threshold", problem, time_limit=1.15**limit)
        *kept, last = certificate
        if last.proved:
            break
        assert last.verdict == "undecided" and "time limit" in last.statement
        assert [r.statement for r in kept] == whole[: len(kept)]
        assert not verify.check(certificate).faults
        counts.add(len(kept))
    assert len(whole) == 2 and counts >= {0, 1}


def test_prove_returns_a_certificate_at_the_limit_of_a_block(clock):
    problem = verify.problem(**WELLS | {"lr": "0.01:0.02"})  # its search works on one corner
    for limit in itertools.count(1):
        with watch(1.15**limit):
            *_, last = verify.prove("threshold", problem)
        if last.proved:
            break
        assert "time limit" in last.statement


@pytest.mark.parametrize(
    ("claim", "given"),
    [
        ("threshold", WELLS | {"lr": "0.01:0.02"}),  # searched at one corner
        ("corners", {"loss": "w1**2 + w1*w2 + w2**2 - w1", "lr": "1e-5"}),  # searched as ½xᵀAx
    ],
    ids=["range", "formula"],
)
def test_nothing_is_checked_after_the_limit(monkeypatch, claim, given):
    """Here the clock counts finished checks, so each limit falls between two of them."""
    problem, checks, decided = verify.problem(**given), [], results._decided

    def counting(*arguments):
        checks.append(decided(*arguments))
        return checks[-1]

    monkeypatch.setattr(results, "_decided", counting)
    monkeypatch.setattr(progress, "monotonic", checks.__len__)
    whole, sizes = [r.statement for r in verify.prove(claim, problem)], set()
    for allowed in range(1, len(checks)):
        checks.clear()
        *kept, last = verify.prove(claim, problem, time_limit=allowed - 0.5)
        assert len(checks) == allowed and "time limit" in last.statement
        assert kept == [result for result in checks if result.problem == problem]
        assert [r.statement for r in kept] == whole[: len(kept)]
        sizes.add(len(kept))
    assert sizes == set(range(len(whole)))


@pytest.mark.parametrize("network", [False, True], ids=["range", "network"])
def test_certify_returns_a_certificate_if_the_limit_falls_before_any_search(clock, network):
    if network:
        problem = verify.load_problem(Path(__file__).parent / "data/format-2/network.json")
    else:
        problem = verify.problem(loss="3*w1**2 + w1*w2 + w2**2 - w1", lr="1e-5:2e-5")
    [result] = verify.certify(problem, time_limit=0.5)
    assert result.verdict == "undecided" and "time limit" in result.statement


def test_certify_writes_what_it_has(clock, cli, tmp_path, monkeypatch):
    def endless(problem, exploration):
        while True:
            with suppress(verify.Undecided):
                tick()

    monkeypatch.setattr("verify.provers.claims.mean_gradient.for_certify", endless)
    run = cli("certify", *PAPER, "--time-limit", 10**5, "--json", "-o", tmp_path / "c.json")
    verdicts = [(result["claim"], result["verdict"]) for result in run.json()["results"]]
    assert verdicts[0] == ("threshold", "proved") and verdicts[-1] == ("mean-gradient", "undecided")
    assert run.code == 0 and verify.check(tmp_path / "c.json").holds


@pytest.mark.parametrize(
    "command",
    [
        ("prove", "census", *PAPER),
        ("lyapunov", *PAPER),
        ("circle", *PAPER),
        ("survey", "--example", "paper-3d", "--vary", "lr=1e-7:5e-7:5"),
        ("plot", "attractor", *PAPER, "-o", "p.png"),
        ("report", "c.json"),
        ("check", "c.json"),
    ],
    ids=lambda command: command[0],
)
def test_every_command_ends_as_undecided(clock, cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("prove", "threshold", *PAPER, "-o", "c.json")
    monkeypatch.setattr("verify.cli.options.READING_SECONDS", 1000)
    run = cli(*command, "--time-limit", 0.5)
    assert run.code == 3 and "time limit of 0.5 s" in run.out + run.err
    assert [path.name for path in tmp_path.iterdir()] == ["c.json"]


def test_the_limit_holds_while_a_problem_is_read(clock, cli):
    run = cli("prove", "threshold", "--hessian", np.eye(9).tolist(), "--time-limit", 5)
    assert (run.code, run.out) == (3, "") and "time limit of 5 s" in run.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "given",
    [
        {**WELLS, "lr": "0.01:0.02"},
        {**WELLS, "lr": "0.3", "x0": "1.1"},
        {"hessian": [[2, 1], [1, 2]], "optimizer": "adamw", "minimum": "1,1", "lr": "1e-7"},
    ],
    ids=["range", "start", "decay"],
)
def test_certify_is_sound_wherever_the_limit_falls(clock, given):
    problem = verify.problem(**given)
    verify.certify(problem)
    before = progress.monotonic()
    whole = [(r.verdict, r.claim) for r in verify.certify(problem, time_limit=10**9)]
    ticks = progress.monotonic() - before
    for limit in [*np.linspace(1, ticks, 10), *range(ticks - 3, ticks)]:
        certificate = verify.certify(problem, time_limit=limit)
        decided = {(r.verdict, r.claim) for r in certificate if r.verdict != "undecided"}
        assert decided <= set(whole) and not verify.check(certificate).faults
        assert len(certificate) == len(whole) or "time limit" in certificate[-1].statement


def test_an_unfinished_check_neither_holds_nor_fails(clock, cli, tmp_path):
    cli("prove", "threshold", *PAPER, "-o", tmp_path / "c.json")
    assert cli("check", tmp_path, "--time-limit", 0.5, "--json").json()["holds"] is None


def test_a_survey_resumes_after_each_limit(clock, tmp_path):
    arguments = verify.problem(example="paper-3d"), "lr=1e-7:5e-7:6"
    options = {"chunk": 1, "workers": 1, "discard": 500, "measure": 500}
    verify.survey(*arguments, **options)
    before = progress.monotonic()
    whole = verify.survey(*arguments, **options, time_limit=10**9)
    options |= {"time_limit": (progress.monotonic() - before) * 0.7, "output": tmp_path / "s.nc"}
    with pytest.raises(verify.Undecided, match="keeps [3-5] of 6 cells"):
        verify.survey(*arguments, **options)
    assert verify.survey(*arguments, **options).data.equals(whole.data)


def test_worker_threads_end_with_their_pool():
    from verify.surveys.workers import Threads

    begun = threading.Event()

    def endless():
        while True:
            begun.set()
            tick()

    with Threads(1) as pool:
        job = pool.submit(endless)
        begun.wait()
    assert isinstance(job.exception(), OutOfTime)


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "soon", True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(verify.InputError, match="time limit"):
        verify.prove("threshold", verify.problem([[2]]), time_limit=limit)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_names_the_tasks(monkeypatch, terminal):
    text, written = [], threading.Event()

    class Stream:
        isatty, flush = lambda _: terminal, lambda _: None

        def write(self, words):
            text.append(words)
            if "cells" in words:
                written.set()

    monkeypatch.setattr(sys, "stderr", Stream())
    with watch(), task("Quick"):
        pass
    assert not text
    monkeypatch.setattr(progress, "SILENCE", 0.01)
    with watch(), task("Proving"), task("Cutting", "cells", 2000, 1500):
        assert written.wait(60)
    text = "".join(text)
    assert "s] Proving > Cutting: 1,500 of 2,000 cells" in text
    assert text.endswith("\r\x1b[K") if terminal else text.endswith("\n") and "\r" not in text
