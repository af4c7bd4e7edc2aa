import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import verify
from verify.model.motion import Motion
from verify.surveys.driver import survey
from verify.surveys.survey import load_survey

PAPER = verify.problem(example="paper-3d", lr="1e-6")
MIXED = ["lr=1e-7:3e-6:15", "beta=0.9:0.99:6"]
SHORT = {"discard": 8192, "measure": 8192, "workers": 1}
ORIENTATIONS = ["angle-x=-180:174:60", "angle-y=-90:90:31", "angle-z=-180:174:60"]


@pytest.fixture(scope="module")
def mixed():
    return survey(PAPER, MIXED, certify=True, **SHORT)


def test_the_classes_of_the_paper():
    found = survey(PAPER, {"lr": ["1e-7", "5e-7", "6e-7", "2.4e-6"]}, certify=True)
    assert found["motion"].values.tolist() == [0, 1, 2, 3]
    assert found["proved"].values.tolist() == [True, True, False, False]
    exponents = np.log([0.98, 0.9824847124]) / 2
    np.testing.assert_allclose(found["exponent"][:2], exponents, atol=1e-7)
    X = found["final"].sel(lr=5e-7, entry=["X1", "X2", "X3"])
    np.testing.assert_allclose(abs(X), [0.253749016028, 0.346507330819, 0.233836049831], atol=1e-8)


def test_retiring_changes_no_class_and_no_unsettled_cell(mixed):
    full = survey(PAPER, MIXED, retire=False, **SHORT)
    assert np.array_equal(mixed["motion"], full["motion"])
    retired = (mixed["steps"] < full["steps"]).values
    assert retired.sum() > 10 and (mixed["motion"].values[retired] <= Motion.PERIOD_TWO).all()
    assert np.array_equal(mixed["final"].values[~retired], full["final"].values[~retired])
    np.testing.assert_allclose(mixed["final"], full["final"], atol=1e-7)
    np.testing.assert_allclose(mixed["exponent"], full["exponent"], atol=1e-3)


def test_a_trajectory_that_lingers_near_an_unstable_point_is_not_retired():
    """From 1e-100 it takes some 20,000 steps to leave the origin, at 1.005 times h*."""
    problem = verify.problem(example="paper-3d", start="1e-100,1e-100,1e-100")
    assert survey(problem, {"lr": ["1.7034e-7"]}).counts["period-two"] == 1


def test_a_position_that_collapses_under_a_fading_memory_is_not_retired():
    problem = verify.problem([[1e-13]], beta="0.9999", eps="1e-20", start="0.1,1e-12")
    found = survey(problem, {"lr": [1]}, discard=10**6)
    assert found.counts["period-two"] == 1


def test_a_start_at_an_unstable_minimum_is_observed_but_not_proved():
    found = survey(verify.problem(example="paper-3d", start="0,0,0"), "lr=1e-7:1:2", certify=True)
    assert found.counts["fixed-point"] == 2 and found["proved"].values.tolist() == [True, False]


def test_results_depend_on_neither_workers_nor_chunks(mixed):
    other = survey(PAPER, MIXED, certify=True, **SHORT | {"workers": 3}, chunk=7)
    assert other.data.identical(mixed.data)


def test_divergence_is_a_class_and_ends_nothing():
    problem = verify.problem(loss="w**4/4 + w**2", optimizer="gd")
    found = survey(problem, {"lr": [9, "0.5", 1e30]}, certify=True, longer=100, **SHORT)
    assert found["motion"].values.tolist() == [Motion.DIVERGED, 0, Motion.DIVERGED]
    assert found.counts["diverged"] == 2 and verify.check(found).proved == 1


def test_a_linear_map_that_grows_slowly_has_diverged():
    found = survey(verify.problem([[2]], optimizer="gd"), {"lr": ["0.9", "1", "1.001"]}, **SHORT)
    assert found["motion"].values.tolist() == [0, 1, Motion.DIVERGED]


def test_cells_on_a_formula_are_proved_and_longer_runs_find_periods():
    """Gradient descent on this cubic is the logistic map with r = 1 + lr."""
    problem = verify.problem(loss="w**3/3 - w**2/2", optimizer="gd")
    vary = {"lr": ["1.5", "2.2", "2.5", "2.56", "2.835", "2.9"]}
    found = survey(problem, vary, certify=True, longer=10_000, **SHORT)
    assert found["period"].values.tolist() == [1, 2, 4, 8, 3, 0]
    assert found["proved"].values.tolist() == [True, True] + [False] * 4
    assert verify.check(found).proved == 2


def test_cells_with_a_coordinate_at_rest_are_proved():
    problem = verify.problem(spectrum="1,10", beta="0.9", eps="1")
    found = survey(problem, ["lr=0.3:1e6:5:log", "angle-z=0:90:3"], certify=True, **SHORT)
    assert found.certified == found.counts["period-two"] >= 10


def test_full_spectra_agree_with_and_without_retiring():
    spectra = [
        survey(PAPER, "lr=1e-7:5e-7:3", exponents=6, retire=retire)["spectrum"]
        for retire in (True, False)
    ]
    np.testing.assert_allclose(*spectra, atol=1e-3)


def test_basins():
    problem = verify.problem(example="paper-2d", lr="3.75e-6")
    found = survey(problem, ["X1=-1:1:12", "X2=-1:1:12"], **SHORT)
    assert np.array_equal(found["attractor"] == 1, found["motion"] == Motion.CHAOTIC)
    assert len(found.to_dict()["basins"]) == 2


def adam_agrees_with_its_formula(vary):
    found = survey(verify.problem(example="paper-3d", optimizer="adam"), vary, certify=True)
    ratio = found["lr"] * 1.18 * (1 - found["beta1"]) / (2e-7 * (1 + found["beta1"]))
    resting = found["motion"] == Motion.FIXED_POINT
    clear = abs(ratio - 1) > 1e-3
    assert ((resting == (ratio < 1)) | ~clear).all()
    assert ((found["proved"] & resting) == (resting & (ratio < 1 + 1e-16))).all()
    return found


def test_the_boundary_of_adam():
    found = adam_agrees_with_its_formula(["lr=1e-7:2e-6:12", "beta1=0:0.8:8"])
    assert 10 < found.counts["fixed-point"] < 80


class Failing(Executor):
    """Runs `allowed` tasks at once, and fails the rest."""

    def __init__(self, allowed):
        self.allowed, self.cells = allowed, 0

    def submit(self, function, cells, *arguments):
        self.allowed -= 1
        if self.allowed < 0:
            raise KeyboardInterrupt
        self.cells += len(cells)
        future = Future()
        future.set_result(function(cells, *arguments))
        return future


def test_a_stopped_run_resumes_and_refuses_another_problem(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr("verify.surveys.workers.IN_FLIGHT", 1)
    options = {"certify": True, "output": tmp_path / "survey.nc", **SHORT}
    with pytest.raises(KeyboardInterrupt):
        survey(PAPER, MIXED, executor=Failing(3), chunk=20, **options)
    assert not options["output"].exists()
    for problem, vary, changes in [
        (PAPER.replace(eps="2e-7"), MIXED, {}),
        (PAPER, MIXED[::-1], {}),
        (PAPER, MIXED, {"measure": 99}),
        (PAPER, MIXED, {"certify": False}),
    ]:
        with pytest.raises(verify.InputError, match="different survey"):
            survey(problem, vary, **options | changes)
    next(tmp_path.glob("*/chunk-*-20.npz")).write_bytes(b"PK\x03\x04 cut short")
    rest = Failing(99)
    resumed = survey(PAPER, MIXED, executor=rest, chunk=33, **options)
    assert rest.cells == 50 and resumed.data.identical(mixed.data)
    assert [path.name for path in tmp_path.iterdir()] == ["survey.nc"]
    assert load_survey(options["output"]).data.equals(mixed.data)


def test_a_resumed_run_believes_no_witness_and_unpickles_nothing(mixed, tmp_path, monkeypatch):
    monkeypatch.setattr("verify.surveys.workers.IN_FLIGHT", 1)
    options = {"certify": True, "output": tmp_path / "survey.nc", "chunk": 30, **SHORT}
    with pytest.raises(KeyboardInterrupt):
        survey(PAPER, MIXED, executor=Failing(2), **options)
    first, second = sorted(tmp_path.glob("*/chunk-*"))
    cycling = np.load(first)["motion"][:, None] == Motion.PERIOD_TWO
    assert cycling.any()
    np.savez(first, **dict(np.load(first)) | {"final": np.load(first)["final"] + 1e-3 * cycling})
    np.savez(second, **dict(np.load(second)) | {"steps": np.full(30, None)})
    (notes := first.with_name("notes.txt")).write_text("mine")
    assert survey(PAPER, MIXED, **options).data.identical(mixed.data)
    assert list(notes.parent.iterdir()) == [notes]


def test_only_a_survey_is_overwritten(mixed, tmp_path):
    mixed.save(tmp_path / "survey.nc")
    assert len(survey(PAPER, {"lr": [1]}, output=tmp_path / "survey.nc", **SHORT).grid) == 1
    mixed.data.drop_attrs().to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
    (tmp_path / "data.csv").write_text("1,2")
    for path in tmp_path.glob("data.*"):
        before = path.read_bytes()
        with pytest.raises(verify.InputError, match="is not a survey"):
            survey(PAPER, MIXED, output=path, executor=Failing(0))
        with pytest.raises(verify.InputError, match="is not a survey"):
            mixed.save(path)
        assert path.read_bytes() == before


def test_settled_cells_need_no_witness_but_their_states(mixed):
    assert mixed.certified == (mixed["motion"] <= Motion.PERIOD_TWO).sum() > 10
    assert (mixed["witness"] == "").all()


@pytest.mark.slow
def test_proofs_run_in_processes_from_a_notebook(tmp_path):
    code = (
        "import verify, verify.surveys.workers\n"
        "verify.surveys.workers.WORTH_PROCESSES = 1\n"
        "problem, options = verify.problem(example='paper-3d'), {'workers': 2, 'progress': True}\n"
        "verify.survey(problem, 'lr=1e-7:5e-7:64', certify=True, output='s.nc', **options)\n"
        "verify.load_survey('s.nc', **options).certified"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = notebook.cells[0].outputs
    assert outputs[-1]["data"]["text/plain"] == "64" and "Warning" not in str(outputs)


@pytest.mark.slow
def test_proofs_run_in_processes_from_an_unguarded_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import verify, verify.surveys.driver as surveys\n"
        "print('top')\n"
        "verify.surveys.workers.WORTH_PROCESSES = 1\n"
        "problem = verify.problem(example='paper-3d')\n"
        "print(surveys.survey(problem, 'lr=1e-7:5e-7:64', certify=True, workers=2).certified)\n"
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert (run.stdout.split(), run.stderr) == (["top", "64"], "")


def test_the_command(cli, tmp_path):
    flags = ("--example", "paper-3d", "--vary", "lr=1e-7:5e-7:5", "--certify", "--json")
    run = cli("survey", *flags, "-o", tmp_path / "survey.nc")
    counts = {"fixed-point": 1, "period-two": 4, "torus": 0, "chaotic": 0, "unclassified": 0}
    assert run.json() == {"counts": counts, "certified": 5}
    assert cli("check", tmp_path).code == 0


@pytest.mark.parametrize(
    "flags", [("--workers", 0), ("--measure", 0), ("--exponents", 7), ("--longer", -1)]
)
def test_bad_flags_are_refused(cli, flags):
    run = cli("survey", "--example", "paper-3d", "--vary", "lr=1:2:3", *flags)
    assert run.code == 2 and flags[0][2:] in run.err


@pytest.mark.slow
def test_a_killed_command_resumes(cli, tmp_path):
    vary = ["lr=1e-6:3e-6:200", "beta=0.95:0.99:100"]
    flags = ["survey", "--example", "paper-3d", "--vary", vary[0], "--vary", vary[1]]
    flags += ["--workers", "1", "-o", str(tmp_path / "survey.nc")]
    with subprocess.Popen([sys.executable, "-m", "verify", *flags]) as child:
        while not list(tmp_path.glob("*/chunk-*")):
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.05)
        child.kill()
    assert not (tmp_path / "survey.nc").exists()
    assert cli(*flags).code == 0
    whole = survey(verify.problem(example="paper-3d"), vary)
    assert load_survey(tmp_path / "survey.nc").data.equals(whole.data)


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker(cli, tmp_path):
    distributed = pytest.importorskip("distributed")
    vary = ["lr=1e-7:3e-6:200", "beta=0.95:0.99:120"]
    flags = ["survey", "--example", "paper-3d", "--vary", vary[0], "--vary", vary[1], "--certify"]
    with (
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health endpoint
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as background,
    ):
        flags += ["--scheduler", cluster.scheduler_address, "-o", tmp_path / "survey.nc"]
        running = background.submit(cli, *flags)
        while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
            with pytest.raises(TimeoutError):
                running.result(0.05)
        [victim] = [w for w in cluster.workers.values() if w.worker_address == busy[0]]
        os.kill(victim.pid, signal.SIGKILL)
        assert running.result().code == 0
        assert busy[0] not in client.nthreads()
    here = survey(verify.problem(example="paper-3d"), vary, certify=True)
    assert load_survey(tmp_path / "survey.nc").data.equals(here.data)


@pytest.mark.slow
def test_the_orientation_survey_of_the_paper():
    problem = verify.problem(example="paper-3d", spectrum="0.5,0.8,1.18", lr="3e-6")
    found = survey(problem, ORIENTATIONS, certify=True)
    assert found.counts["period-two"] == pytest.approx(103_248, abs=10)
    assert found.counts["torus"] == pytest.approx(6043, abs=60)
    assert found.counts["chaotic"] == pytest.approx(2309, abs=60)
    assert found.certified == found.counts["period-two"]
    assert np.array_equal(found["motion"], survey(problem, ORIENTATIONS, retire=False)["motion"])


@pytest.mark.slow
def test_the_whole_boundary_of_adam():
    found = adam_agrees_with_its_formula(["lr=9e-8:3e-6:195", "beta1=0:0.9:181"])
    assert found.counts["fixed-point"] > 7000
