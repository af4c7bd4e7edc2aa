import pytest

import verify
from verify.certificates.answer import OBSERVED, Sentence, clauses, sharing_scope

HESSIAN = [[2, 1], [1, 3]]


def flat(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize(
    "optimizer", [pytest.param("adam", marks=pytest.mark.slow), "rmsprop", "sgd"]
)
def test_the_users_run_comes_first_and_all_fits_a_screen(optimizer):
    certificate = verify.certify(verify.problem(HESSIAN, optimizer=optimizer, x0="0.1,0.2"))
    lines = str(certificate).splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) < 100
    assert "run from x0" in lines[0] or "The run in exact arithmetic" in lines[0]
    assert flat(certificate).count("at a constant learning rate") == 1
    for sentence in certificate.summary:
        assert sentence.startswith("Next") or "quadratic model" in sentence
    full = certificate.text(full=True)
    assert (
        full.startswith(lines[0]) and "lr_critical" in full and "lr_critical" not in "".join(lines)
    )
    assert all(result.statement in flat(full) for result in certificate)


def test_only_the_clauses_that_all_have_are_shared():
    sentences = [
        Sentence("Proved", "A.", clauses("always, from step 1,001 on, exactly (a, b)")),
        Sentence("Proved", "B.", clauses("always, exactly (a, b)")),
        Sentence(OBSERVED, "C.", ("always",)),
    ]
    shorter, lines = sharing_scope(sentences)
    assert lines == ["What is proved holds always, exactly (a, b)."]
    assert [s.body for s in shorter] == ["A. This holds from step 1,001 on.", "B.", "C (always)."]


@pytest.mark.parametrize(
    ("claim", "lr", "opening"),
    [
        ("period-two", "1e-7", "Proved: A period-two orbit attracts"),
        ("period-two", "1e-9", "Refuted (period-two): There is no orbit"),
        ("trapping", "1e-9", "Undecided (trapping): "),
        ("census", "1e-9", "Proved: There is no orbit"),
    ],
)
def test_prove_opens_with_its_answer(claim, lr, opening):
    assert str(verify.prove(claim, verify.problem(HESSIAN, lr=lr))).startswith(opening)


def test_check_opens_with_whether_it_holds():
    assert str(verify.check(verify.prove("threshold", verify.problem(HESSIAN)))).startswith("Holds")
