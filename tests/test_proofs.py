import runpy
from pathlib import Path

import pytest

import verify

FOLDER = Path(__file__).parents[1] / "proofs"
SCRIPTS = runpy.run_path(str(FOLDER / "run.py"))["scripts"]()
SLOW_TO_CHECK = {"chaos_2d_long", "chaos_3d", "chaos_adam", "chaos_initial", "periodic_9178"}
SLOW_TO_CHECK |= {"chaos_default_adam", "chaos_pytorch_long"}
SLOW_TO_CHECK |= {"run_adam_well", "run_softmax_iris_rmsprop", "run_tanh_iris_gd"}


def timed(script):
    slow = script.stem in SLOW_TO_CHECK
    return pytest.param(script, id=script.stem, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize("script", list(map(timed, SCRIPTS)))
def test_the_committed_certificate_holds(script):
    paths = list((FOLDER / "certificates").glob(f"{script.stem}.json*"))
    if not runpy.run_path(str(script)).get("KEPT", True):
        assert not paths
        return
    [path] = paths
    assert path.stat().st_size < 2_000_000
    audit = verify.check(path)
    assert audit.holds, audit.conclusion


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_the_script_proves_its_result_again(script):
    assert runpy.run_path(str(script))["prove"]().proved
