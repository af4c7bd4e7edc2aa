import re
import shlex
from inspect import signature
from pathlib import Path

import pytest

import verify
from verify.cli.main import application
from verify.core.results import claim_names
from verify.provers.catalogue import CLAIMS
from verify.provers.claims import search_for

DIABETES = Path(__file__).parents[1] / "data" / "diabetes.txt"


@pytest.mark.parametrize(
    "flags",
    [
        ["--example", "paper-3d", "--lr", "5e-7"],
        ["--hessian", DIABETES, "--lr", "5.5e-9"],
        ["--hessian", DIABETES],
        ["--hessian", "[[2]]"],
        ["--hessian", "[[1,0,0],[0,1,0],[0,0,1]]"],
        ["--hessian", "[[1,0],[0,10]]"],
        ["--hessian", "[[1,0],[0,10]]", "--lr", "1e-8"],
    ],
    ids=str,
)
def test_certify_proves_an_attracting_orbit_and_check_accepts_it(cli, tmp_path, flags):
    path = tmp_path / "certificate.json"
    outcome = cli("certify", *flags, "-o", path)
    assert outcome.code == 0 and "Proved: A period-two orbit attracts" in outcome.out
    assert cli("check", path).code == 0


def test_below_the_threshold_certify_says_that_it_converges(cli):
    outcome = cli("certify", "--hessian", "[[2]]", "--lr", "1e-9")
    assert outcome.code == 0 and "Proved: Every start converges" in outcome.out


def test_chaos_in_floats_is_only_called_observed():
    summary = verify.certify(verify.problem(example="paper-3d", lr="2.4e-6")).summary
    assert any(line.startswith("Observed, not proved") and "chaot" in line for line in summary)


def test_json_is_the_certificate_alone_with_exact_inputs(cli):
    document = cli("certify", "--example", "paper-3d", "--lr", "5e-7", "--json").json()
    assert document["format"] == 1
    assert (document["problem"]["lr"], document["problem"]["beta"]) == ("1/2000000", "49/50")


def test_a_symmetrized_hessian_is_announced(cli):
    assert "symmetric part" in cli("prove", "threshold", "--hessian", "[[2,1],[1.0000001,2]]").out


@pytest.mark.parametrize(
    ("claim", "lr", "code"),
    [("period-two", "1e-7", 0), ("period-two", "1e-9", 1), ("trapping", "1e-9", 3)],
)
def test_exit_codes_of_prove(cli, claim, lr, code):
    assert cli("prove", claim, "--hessian", "[[2]]", "--lr", lr).code == code


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("certify", "name a loss"),
        ("certify --example nowhere", "unknown example"),
        ("certify --hessian [[2]] --lr -1", "lr must be positive"),
        ("prove period-two --hessian [[2]] --lr 1:2", "not a range"),
        ("prove threshold --hessian [[2]] --steps 5", "no option 'steps'"),
        ("prove census --hessian [[2]] --steps -5", "steps must be"),
        ("prove chaos --hessian [[2]] --loops 0", "loops"),
        ("certify --hessian [[2]] --beta 1", "between 0 and 1"),
        ("certify --hessian [[2]] --beta1 0.9", "no setting"),
        ("certify --hessian [[2]] --start 1,2,3", "start needs 2"),
        ("certify --hessian [[2]] -o no/such/folder.json", "does not exist"),
        ("prove everything --hessian [[2]]", "unknown claim"),
        ("certify --hessian [[2]] --optimizer admm", "choose from adam, adamw"),
        ("plot diagram --hessian [[2]] -o a.png", "needs one --vary"),
        ("plot attractor --hessian [[2]] --show X1 -o a.png", "needs planes"),
        ("circle --hessian [[2]] -o a.png --plot a.png", "the same file"),
        ("check nothing.json", "no such file"),
    ],
)
def test_bad_input_names_its_cause(cli, flags, cause):
    outcome = cli(*flags.split())
    assert outcome.code == 2 and cause in outcome.err and not outcome.out


def test_the_result_never_overwrites_the_hessian(cli, tmp_path):
    path = tmp_path / "hessian.txt"
    path.write_text("2")
    assert cli("certify", "--hessian", path, "-o", path).code == 2
    assert path.read_text() == "2"


@pytest.mark.parametrize("name", [command.name for command in application().registered_commands])
def test_every_command_has_help_with_an_example(cli, name):
    outcome = cli(name, "--help")
    assert outcome.code == 0 and "Example" in outcome.out


def test_both_helps_list_every_claim_and_the_command_has_every_option(cli):
    text = cli("prove", "--help").out
    assert set(CLAIMS) == set(claim_names())
    for claim, line in CLAIMS.items():
        assert line in verify.prove.__doc__ and f"{claim}: {line[:20]}" in text
        for option in list(signature(search_for(claim)).parameters)[1:]:
            assert f"`{option}`" in line and f"--{option}" in text


def test_full_shows_the_enclosures_and_plot_draws_a_certificate(cli, tmp_path):
    path, flags = tmp_path / "c.json", ["--hessian", "[[2]]", "--lr", "1e-9"]
    assert "lr_critical" in cli("certify", *flags, "--full", "-o", path).out
    assert "lr_critical" in cli("check", path, "--full").out
    assert "lr_critical" not in cli("check", path).out
    assert cli("plot", path, "-o", tmp_path / "run.png").code == 0
    path.write_text(path.read_text().replace('"1/1000000000"', '"1"'))
    assert cli("plot", path, "-o", tmp_path / "run.png").code == 1


def test_certify_on_a_range_proves_what_holds_throughout_and_suggests_a_survey(cli):
    outcome = cli("certify", "--hessian", "[[2]]", "--lr", "1e-10:1e-9")
    said = " ".join(outcome.out.split())
    assert outcome.code == 0 and said.startswith("Proved: Every start converges")
    assert "for every lr in [1e-10, 1e-9]" in said and "--vary lr=1e-10:1e-9:24" in said
    across = cli("certify", "--hessian", "[[2]]", "--lr", "1e-9:1e-7").out
    assert "Undecided (threshold)" in across and "near lr = 1e-08" in across


def test_a_suggested_command_can_be_pasted(cli, tmp_path):
    (path := tmp_path / "my long-named Hessian.csv").write_text("2")
    flags = ["--hessian", str(path), "--like", "optax", "--lr", "1e-10:1e-9", "--eps-outside"]
    commands = re.findall("`verify (.*)`", cli("certify", *flags).out)
    survey, branch, flip = map(shlex.split, commands)
    assert survey == ["survey", *flags, "--vary", "lr=1e-10:1e-9:24", "--certify"]
    assert flip == ["prove", "flip", *flags]
    assert cli(*branch).out.startswith("Refuted (branch)")


def test_a_certificate_does_not_tell_where_its_hessian_was(cli, tmp_path):
    (path := tmp_path / "private.csv").write_text("2")
    flags = ["--hessian", str(path), "--lr", "1e-10:1e-9"]
    assert "private" in cli("certify", *flags, "-o", tmp_path / "c.json").out
    assert "private" not in (tmp_path / "c.json").read_text() + cli("certify", *flags, "--json").out


def test_a_suggestion_in_python_is_a_call_and_is_not_hopeless():
    problem = verify.problem([[2]], optimizer="gd", lr="0.1:0.2")
    survey, flip = verify.certify(problem).suggestions
    assert survey.startswith('`verify.survey(problem, ["lr=0.1:0.2:24"], certify=True)`')
    assert flip.startswith('`verify.prove("flip", problem)`')
    certificate = verify.certify(verify.problem([[2]], momentum="0.5", lr="1e-10:1e-9"))
    assert "branch" not in str(certificate)
    assert "<code>verify.survey(problem, " in certificate._repr_html_()


@pytest.mark.parametrize(
    "given",
    [
        {"loss": "(w**2 - 1)**2", "optimizer": "gd"},
        {"hessian": [[1, 1], [1, 1]], "eps": "1"},
        {"hessian": [[2]], "optimizer": "adamw", "minimum": "1"},
    ],
    ids=["formula", "singular", "decay"],
)
def test_a_range_gets_an_answer_on_a_loss_that_has_no_branch(given):
    certificate = verify.certify(verify.problem(**given, lr="0.01:0.02"))
    assert certificate[0].claim == "threshold" and certificate[0].proved == ("minimum" not in given)
    assert "verify.survey" in str(certificate) and '"branch"' not in str(certificate)
