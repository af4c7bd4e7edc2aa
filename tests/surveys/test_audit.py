"""A survey's file is untrusted: a false one is rejected, and a broken one is refused."""

import json
import subprocess
import sys

import h5netcdf
import h5py
import numpy as np
import pytest

import verify
from verify.surveys.driver import survey
from verify.surveys.format import restore_grid
from verify.surveys.netcdf import Contents, read_netcdf
from verify.surveys.survey import load_survey

REST, ORBIT, TORUS = (0, 0), (1, 0), (2, 0)


@pytest.fixture(scope="module")
def honest():
    problem = verify.problem(example="paper-3d")
    return survey(problem, {"lr": ["1e-7", "5e-7", "6e-7"], "eps": ["1e-7"]}, certify=True)


@pytest.fixture(scope="module")
def orbits():
    return verify.prove("period-two", verify.problem(example="paper-3d", lr="5e-7"))


@pytest.fixture
def check(cli, tmp_path):
    def run(data, *flags):
        data.to_netcdf(tmp_path / "edited.nc", engine="h5netcdf")
        return cli("check", tmp_path / "edited.nc", *flags)

    return run


def with_cell(data, cell, **values):
    data = data.copy(deep=True)
    for name, value in values.items():
        data[name].values[cell] = value
    return data


def with_rates(data, *texts):
    exact = np.array(texts, dtype=object)
    return data.assign_coords(lr=exact.astype(float), lr_exact=("lr", exact))


def with_definition(data, change):
    definition = json.loads(data.attrs["definition"])
    change(definition)
    return data.assign_attrs(definition=json.dumps(definition))


def test_an_honest_survey_holds_and_so_does_a_slice(honest, check):
    assert "Holds: 2 proved" in check(honest.data).out
    assert "Holds: 1 proved" in check(honest.data.isel(lr=[2, 1]).transpose("eps", ...)).out


def test_a_check_says_that_it_trusted_floats(honest, check):
    assert "trusted IEEE floats" in check(honest.data).out
    assert "floats" not in check(honest.data, "--arb-only").out
    assert check(honest.data, "--json").json()["files"][0]["trusts_floats"]
    assert not check(honest.data, "--json", "--arb-only").json()["files"][0]["trusts_floats"]


def test_arb_alone_encloses_the_hessian_of_each_cell(monkeypatch):
    problem = verify.problem(example="paper-4d", lr="1e-9")
    found = survey(problem, "coupling=0.05:0.1:2", certify=True, workers=1)
    monkeypatch.setattr("verify.losses.quadratic.MAX_IN_ARB", 0)
    monkeypatch.setattr("verify.losses.spectrum.Balls", None)
    assert verify.check(found, arb_only=True).proved == 2


def test_checking_loads_neither_numba_nor_scipy_nor_the_engine(honest, tmp_path):
    honest.save(tmp_path / "survey.nc")
    code = "import sys, verify; assert verify.check('survey.nc'); print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert {b"numba", b"scipy", b"verify.engine"}.isdisjoint(run.stdout.split())


def test_a_survey_with_no_proofs_does_not_hold(check):
    run = check(survey(verify.problem(example="paper-3d"), {"lr": ["1e-7"]}).data)
    assert run.code == 1 and "Nothing in it is marked proved" in run.out


@pytest.mark.parametrize("flags", [(), ("--arb-only",)])
def test_false_cells_are_rejected(honest, orbits, check, flags):
    data, state = honest.data, honest["final"].values[ORBIT]
    witness = json.dumps(next(r.witness for r in orbits if r.conclusion.attracts))
    assert check(with_cell(data, ORBIT, witness=witness), *flags).code == 0
    frameless = json.dumps(json.loads(witness) | {"frame": None})
    for false in [
        with_cell(data, TORUS, proved=True, witness=witness),
        with_cell(data, TORUS, proved=True, witness=witness, motion=1),
        with_cell(data, TORUS, proved=True, witness="{}", motion=0),
        with_cell(data, REST, motion=1),
        with_cell(data, ORBIT, witness=frameless),
        with_cell(data, ORBIT, witness="[" * 100_000),
        with_cell(data, ORBIT, motion=0),
        with_cell(data, ORBIT, motion=2),
        with_cell(data, ORBIT, final=state + 1e-4),
        with_cell(data, ORBIT, final=np.nan),
        data.assign_attrs(format="verify-survey 1"),
        with_rates(data, "1e-7", "5.1e-7", "6e-7"),
        with_rates(data, "2e-7", "5e-7", "6e-7"),
        with_definition(data, lambda d: d["problem"].update(beta="0.999")),
    ]:
        run = check(false, *flags)
        assert run.code == 1 and "is marked proved, but" in run.out


def test_a_false_mark_is_neither_loaded_nor_drawn_nor_reported(honest, check, cli, tmp_path):
    check(with_cell(honest.data, TORUS, proved=True, motion=1))
    path, picture = tmp_path / "edited.nc", tmp_path / "map.svg"
    with pytest.raises(verify.InputError, match="does not hold: the cell lr = 6e-7"):
        load_survey(path)
    assert load_survey(path, check=False).certified == 0
    assert cli("plot", path, "-o", picture).code == 2 and not picture.exists()
    assert cli("plot", path, "--no-check", "-o", picture).code == 0
    assert "observed" in picture.read_text() and "proved" not in picture.read_text()
    assert cli("report", path, "-o", tmp_path / "report.tex").code == 1
    words = " ".join((tmp_path / "report.tex").read_text().replace("$", "").split())
    assert "and a period-two orbit in 1" in words and "does not hold" in words
    assert r"\begin{sloppypar} Let" in words  # or a digest may run into the margin
    assert (
        "Proved, for the quadratic model, at a constant learning rate: a minimum attracts" in words
    )


def test_a_variable_that_lives_in_another_file_is_refused(honest, cli, tmp_path):
    path, other = tmp_path / "survey.nc", str(tmp_path / "other.nc")
    honest.save(other)
    layout = h5py.VirtualLayout((3, 1), "i1")
    layout[:] = h5py.VirtualSource(other, "motion", (3, 1))
    for add, cause in [
        (lambda f: f.update(more=h5py.ExternalLink(other, "motion")), "link or a group"),
        (lambda f: f.create_group("more"), "link or a group"),
        (lambda f: f.create_virtual_dataset("more", layout), "another file"),
        (lambda f: f.create_dataset("more", (3,), "i1", external=other), "another file"),
    ]:
        honest.save(path)
        with h5py.File(path, "a") as file:
            add(file)
        assert cause in cli("check", path).err


def test_the_reason_for_a_false_cell_is_given(honest, check):
    for witness, reason in [("{}", "undecided: the witness gives no box"), ("[]", "JSON object")]:
        assert reason in check(with_cell(honest.data, ORBIT, witness=witness)).out


def test_axes_that_do_not_fit_are_refused(honest, tmp_path):
    """xarray writes none of these, but HDF5 can hold them."""
    honest.save(tmp_path / "survey.nc")
    variables, attrs = read_netcdf(tmp_path / "survey.nc")
    for changes, cause in [
        ({"motion": {"dims": ("lr", "lr")}}, "an axis twice"),
        ({"motion": {"values": np.zeros((2, 1), int)}}, "do not fit its cells"),
        ({"motion": {"values": np.zeros((10**6 + 1, 1), int)}}, "an axis needs"),
        ({"lr": {"dims": ("eps",)}, "lr_exact": {"dims": ("eps",)}}, "along its axis"),
    ]:
        edited = {name: v._replace(**changes.get(name, {})) for name, v in variables.items()}
        with pytest.raises(verify.InputError, match=cause):
            restore_grid(Contents(edited, attrs))
    with pytest.raises(verify.InputError, match="no such file"):
        load_survey(tmp_path)


def test_a_malformed_family_is_refused_before_it_is_built(honest, check, monkeypatch):
    monkeypatch.delattr("verify.losses.families.Turned.reshaped")
    angles = dict.fromkeys(["angle_x", "angle_y", "angle_z"], "1")
    for family, cause in [
        ({"turned": {"spectrum": ["1"] * 2000, **angles}}, "its family gives"),
        ({"coupled": {"blocks": [[1, 0], [1, 1]], "split": 1, "coupling": 0}}, "be symmetric"),
    ]:
        assert cause in check(with_definition(honest.data, lambda d, f=family: d.update(f))).err


def test_an_orbit_that_exists_but_repels_is_rejected(honest, orbits, check):
    saddle = next(result for result in orbits if result.values["unstable"])
    run = check(with_cell(honest.data, ORBIT, witness=json.dumps(saddle.witness)))
    assert run.code == 1 and "not shown to attract" in run.out
    run = check(with_cell(honest.data, ORBIT, final=[float(x) for x in saddle.values["X"]] * 2))
    assert run.code == 1 and "from the unit circle" in run.out


def test_malformed_surveys_are_refused(honest, check):
    data = honest.data
    renamed = data.copy(deep=True)
    renamed["motion"].attrs["flag_meanings"] = "chaotic torus"
    for broken, cause in [
        (data.assign_attrs(format="verify-survey 3"), "not a survey in the format"),
        (data.assign_attrs(definition="{"), "definition is malformed"),
        (data.assign_coords(lr=[1e-7, 9e-7, 6e-7]), "differs from its exact values"),
        (with_rates(data, "1e-7", "5e-7", "-1"), "lr must be positive"),
        (with_cell(data, TORUS, motion=9), "class that is unknown"),
        (data.assign(motion=data["motion"].assign_attrs(add_offset=1)), "scaled or masked"),
        (renamed, "usual meanings"),
        (data.assign(motion=data["motion"].assign_attrs(flag_values=[1, 0])), "usual meanings"),
        (data.isel(eps=0), "eps is not an axis"),
        (data.assign_coords(beta=0.5), "beta is not an axis"),
        (data.assign(motion=data["motion"].assign_attrs(_FillValue=2)), "scaled or masked"),
        (data.assign_coords(lr=("lr", [1e-7, np.nan, 6e-7])), "not a finite number"),
        (data.drop_vars("witness"), "no variable 'witness'"),
        (data.drop_vars("final"), "no variable 'final'"),
        (data.isel(entry=[0, 1]), "wrong type or shape"),
        (data.drop_vars("lr_exact"), "no variable 'lr_exact'"),
        (data.assign(proved=data["proved"].T), "wrong type or shape"),
        (data.assign(motion=data["exponent"]), "wrong type or shape"),
    ]:
        run = check(broken)
        assert run.code == 2 and cause in run.err


def test_damaged_and_oversized_files_are_refused(honest, cli, tmp_path):
    path = tmp_path / "survey.nc"
    honest.save(path)
    path.write_bytes(path.read_bytes()[:3000])
    assert "not a readable survey" in cli("check", path).err
    with h5netcdf.File(path, "w") as file:
        file.dimensions = {"lr": 10**12}
        file.create_variable("motion", ("lr",), "i1", chunks=(1024,))
    assert "more than the limit" in cli("check", path).err


@pytest.mark.parametrize(
    ("problem", "vary", "key", "change"),
    [
        ({"spectrum": "1,2,3", "angle_y": 10}, "angle-x=5:25:3", "turned", {"angle_y": "11"}),
        ({"example": "paper-4d"}, "coupling=0.05:0.1:3", "coupled", {"coupling": "0.2"}),
    ],
)
def test_the_family_of_the_hessian_is_kept(check, tmp_path, problem, vary, key, change):
    found = survey(verify.problem(**problem, lr="3e-7", eps="1e-7"), vary, certify=True)
    assert "Holds: 3 proved" in check(found.data).out
    restored = load_survey(tmp_path / "edited.nc").grid.cells().problems(range(3))
    assert list(restored) == list(found.grid.cells().problems(range(3)))
    run = check(with_definition(found.data, lambda definition: definition[key].update(change)))
    assert run.code == 2 and "not the one that its family gives" in run.err
