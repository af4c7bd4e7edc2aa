"""A bug or a failing machine exits 4 with one message, and costs no finished work."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import verify

PROVE = ["prove", "threshold", "--hessian", "[[2]]"]
SURVEY = ["survey", "--example", "paper-3d", "--vary", "lr=1e-7:3e-6:4", "--measure", "2000"]
DIAGRAM = ["plot", "diagram", "--example", "paper-3d", "--measure", "100", "-o", "d.png", "--vary"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(verify.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run([sys.executable, "-m", "verify", *arguments], check=False, **options)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ZeroDivisionError("float division by zero"), 4),
        (ValueError("several\nlines"), 4),
        (EOFError(), 4),
        (MemoryError(), 4),
        (BrokenPipeError(errno.EPIPE, "Broken pipe"), 4),
        (ChildProcessError("a worker process ended early"), 4),
        (OSError(errno.ENOSPC, "No space left on device"), 4),
        (PermissionError(errno.EACCES, "Permission denied"), 2),
        (FileNotFoundError(errno.ENOENT, "No such file or directory"), 2),
    ],
    ids=repr,
)
def test_a_failure_is_never_a_refutation(cli, monkeypatch, error, code):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("verify.provers.api.prove", fail)
    outcome = cli(*PROVE)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (code, "", 1)


@linux
def test_a_result_that_cannot_be_printed_is_a_failure():
    with Path("/dev/full").open("w") as full:
        done = run(*PROVE, stdout=full)
    assert (done.returncode, done.stderr.count("\n")) == (4, 1) and "No space" in done.stderr


@linux
def test_a_full_disk_at_the_last_write_keeps_the_chunks(cli, monkeypatch):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    whole = cli(*SURVEY, "--json").json()
    done = run(*SURVEY, "-o", "s.nc", preexec_fn=limit)
    assert done.returncode == 4 and "File too large: 's.nc'" in done.stderr
    assert not Path("s.nc").exists()
    monkeypatch.setattr("verify.surveys.driver.run_chunk", None)
    assert cli(*SURVEY, "-o", "s.nc", "--json").json() == whole


def test_a_survey_outlives_the_reader_of_its_progress():
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*SURVEY, "-o", "s.nc", stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0 and sum(verify.load_survey("s.nc").counts.values()) == 4


@linux
def test_names_in_another_encoding(cli):
    name = os.fsdecode("café".encode("latin-1"))
    assert cli(*PROVE, "-o", f"{name}.json").code == 0
    for _ in range(2):
        assert cli(*SURVEY, "--certify", "-o", f"{name}.nc").code == 0
    checked = cli("check", ".")
    assert checked.code == 0 and checked.out.count("Holds") == 2
    assert cli("report", f"{name}.json", "-o", f"{name}.html").code == 0


def test_a_survey_saved_again_by_netcdf4_is_replaced(cli):
    cli(*SURVEY, "-o", "s.nc")
    with h5py.File("s.nc", "r+") as file:  # that library writes text as bytes of a fixed length
        file.attrs["format"] = np.bytes_(file.attrs["format"])
    assert cli(*SURVEY, "-o", "s.nc").code == 0


def test_a_diagram_of_many_values_draws_fewer_states_of_each(cli, monkeypatch):
    # The grid comes last, or a module first imported here would keep the patched value.
    for home in ("engine.schedule", "engine.diagrams", "surveys.grid"):
        monkeypatch.setattr(f"verify.{home}.MAX_NUMBERS", 6 * 32 * 50)
    assert cli(*DIAGRAM, "lr=1e-7:3e-6:50").code == 0
    refused = cli(*DIAGRAM, "lr=1e-7:3e-6:51")
    assert refused.code == 2 and "--vary gives 51 values; this diagram can hold 50" in refused.err
