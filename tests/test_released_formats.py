"""Files saved by a release must open and hold in every later one. Never regenerate these."""

from pathlib import Path

import pytest

import verify

DATA = Path(__file__).parent / "data"
FOLDER = DATA / "format-1"


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("format-*/*")), ids=lambda p: str(p.relative_to(DATA))
)
def test_a_released_file_still_holds(path):
    assert verify.check(path).holds


def test_a_released_survey_still_loads_whole():
    survey = verify.load_survey(FOLDER / "survey.nc")
    assert sum(survey.counts.values()) == 8 and survey.certified >= 2
    assert {"motion", "exponent", "recurrence", "final", "witness"} <= set(survey.data)


def test_a_survey_of_the_second_format_has_states_and_text_as_witnesses():
    survey = verify.load_survey(DATA / "format-2" / "survey.nc")
    assert survey.data.attrs["format"] == "verify-survey 2" and survey.certified == 9
    assert {text[:8] for text in survey["witness"].values.flat} == {"", "{}", '{"point"'}


@pytest.mark.parametrize("name", ["1/survey.nc", "2/survey.nc", "1/edge_stable_cycle.json"])
def test_arb_alone_confirms_as_much(name, cli, monkeypatch):
    path = DATA / f"format-{name}"
    usual = verify.check(path).conclusion.partition(" That trusted IEEE floats")[0]
    monkeypatch.delattr("verify.core.float_balls.Balls.exact")
    assert verify.check(path, arb_only=True).conclusion == usual
    assert usual in cli("check", "--arb-only", path).out
