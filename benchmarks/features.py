"""Every feature, small and at ten times the size, through the command and through Python.

Cold is a new process with an empty kernel cache, and warm is the next new process; its CPU time
tells how busy the machine was. The Python time is that of a call in a process that has already
imported the package. A slow feature is run fewer times, so that the whole takes minutes.

`python -m benchmarks.features WORD ...` times only the features with one of these in their name.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import verify
from benchmarks.timing import duration, header, row, seconds

# Seconds. Past QUICK a call is not repeated. Past SLOW a command is not, and past SLOWEST no call
# is made either.
QUICK, SLOW, SLOWEST, TIME_LIMIT = 1.5, 6, 20, 60


class Feature(NamedTuple):
    name: str
    command: list[str]
    call: Callable[[], object]


def flags(settings: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def run(name: str, command: str, output: str | None = None, **settings: Any) -> Feature:
    """`certify`, `lyapunov`, `circle` or `prove CLAIM`."""
    function, *claim = words = command.split()

    def call() -> object:
        saved = settings.get("problem")
        problem = verify.load_problem(saved) if saved else verify.problem(**settings)
        return getattr(verify, function)(*claim, problem, progress=False)

    return Feature(name, words + flags(settings) + (["-o", output] if output else []), call)


def survey(name: str, vary: list[str], output: str | None = None, **settings: Any) -> Feature:
    """With `output`, the survey is certified and saved."""
    command = ["survey", *flags(settings), *(f"--vary={axis}" for axis in vary)]
    command += ["--certify", "-o", output] if output else []
    return Feature(
        name, command, lambda: verify.survey(verify.problem(**settings), vary, certify=bool(output))
    )


def check(name: str, path: str) -> Feature:
    return Feature(name, ["check", path], lambda: verify.check(path))


def plot(name: str, path: str) -> Feature:
    def call() -> None:
        verify.plot_survey(verify.load_survey(path, check=False)).savefig("figure.png")

    return Feature(name, ["plot", path, "--no-check", "-o", "plot.png"], call)


def report(name: str, path: str) -> Feature:
    command = ["report", path, "-o", "report.html"]
    return Feature(name, command, lambda: verify.write_report([path], "page.html"))


def hessian(d: int, samples: int | None = None) -> str:
    """A seeded Wishart matrix with L = 1, for which PyTorch's RMSprop has h* = 2e-8.

    With fewer samples than rows it is singular, up to rounding.
    """
    factor = np.random.default_rng(d).normal(size=(d, samples or 3 * d))
    matrix, path = factor @ factor.T, f"hessian-{d}-{samples}.npy"
    np.save(path, matrix / np.linalg.norm(matrix, 2))
    return path


def logistic(rows: int) -> str:
    """Logistic regression with five features, as a formula of about 55 characters a row."""
    data = np.random.default_rng(rows).normal(0.3, 1, (rows, 5))
    margins = ("".join(f"{x:+.2f}*w{j}" for j, x in enumerate(sample)) for sample in data)
    return "(" + " + ".join(f"log(1+exp({margin}))" for margin in margins) + f")/{rows}"


def network(width: int) -> str:
    """A fresh tanh network of 6·width + 1 weights, on 60 noisy samples, under gradient descent."""
    import torch
    from torch import nn

    torch.manual_seed(width)
    inputs = torch.randn(60, 4)
    targets = inputs[:, :1].sin() * inputs[:, 1:2] + torch.randn(60, 1) / 10
    model = nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Linear(width, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, weight_decay=0.01)
    given = {"model": model, "data": (inputs, targets), "criterion": nn.MSELoss()}
    verify.problem(**given, optimizer=optimizer).save(path := f"network-{width}.json")
    return path


def on_a_hessian(d: int) -> list[Feature]:
    """The claims that are meant for any Hessian, on one of d rows."""
    given = {"hessian": hessian(d), "lr": "2.02e-8"}
    adam = {"hessian": hessian(d), "optimizer": "adam"}
    flat = {"hessian": hessian(d, d // 2), "lr": "2.02e-8"}
    settling, start = {"lr": "2.1e-8", "beta": "0.9"}, ",".join(["1e-7"] * (d // 5))
    return [
        run(f"certify, d = {d}", "certify", f"{d}.json", **given),
        check(f"check, d = {d}", f"{d}.json"),
        report(f"report, d = {d}", f"{d}.json"),
        run(f"certify, Adam, d = {d}", "certify", **adam),
        run(f"certify, singular, d = {d}", "certify", **flat),
        run(f"mean-gradient, d = {d}", "prove mean-gradient", **adam),
        run(f"sharp-trapping, d = {d}", "prove sharp-trapping", **adam),
        run(f"genericity, d = {d}", "prove genericity", **given),
        run(f"cone, d = {d}", "prove cone", **given),
        run(f"corners, d = {d}", "prove corners", hessian=hessian(d)),
        run(f"lyapunov, d = {d}", "lyapunov", hessian=hessian(d)),
        run(f"basin, d = {d // 2}", "prove basin", hessian=hessian(d // 2), lr="2.1e-8"),
        run(f"run, d = {d // 5}", "prove run", hessian=hessian(d // 5), **settling, x0=start),
    ]


def on_a_network(width: int) -> list[Feature]:
    size, path, output = f"a network of {6 * width + 1}", network(width), f"trained-{width}.json"
    return [
        run(f"certify, {size}", "certify", output, problem=path),
        check(f"check, {size}", output),
        run(f"lyapunov, {size}", "lyapunov", problem=path),
    ]


def features() -> list[Feature]:
    paper = partial(run, example="paper-3d")
    quartic = {"loss": "17*w**2/8 - w**4/4", "optimizer": "heavy-ball", "momentum": "0.5"}
    turned = {"spectrum": "0.5,0.8,1.18", "beta": "0.98", "eps": "1e-7", "lr": "3e-6"}
    angles = ["angle-x=-180:174:60", "angle-y=-90:90:31", "angle-z=-180:174:60"]
    plane = ["lr=1e-7:3e-6:30", "beta=0.9:0.99:30"]
    return [
        paper("certify, paper-3d", "certify", lr="5e-7"),
        *on_a_hessian(10),
        *on_a_hessian(100),
        *on_a_network(4),
        *on_a_network(40),
        run("certify, a quartic", "certify", lr="0.75", **quartic),
        run("certify, a formula of 1 KB", "certify", loss=logistic(18)),
        run("certify, a formula of 10 KB", "certify", loss=logistic(180)),
        run("threshold, d = 100", "prove threshold", hessian=hessian(100)),
        run("threshold, d = 1,000", "prove threshold", "1000.json", hessian=hessian(1000)),
        check("check, threshold, d = 1,000", "1000.json"),
        run("threshold, d = 1,000, rank 100", "prove threshold", hessian=hessian(1000, 100)),
        paper("trapping, d = 3", "prove trapping"),
        paper("period-two, 13 orbits", "prove period-two", lr="3e-6"),
        paper("census, d = 3", "prove census", lr="3e-6"),
        run("census, d = 8", "prove census", hessian=hessian(8), lr="2e-7"),
        paper("branch, from h* to 5.52e-7", "prove branch", lr="1e-7:5.52e-7"),
        paper("fold, five of them", "prove fold", lr="2e-7:3e-6"),
        run("flip, a quartic", "prove flip", lr="0.6:0.8", **quartic),
        paper("neimark-sacker, d = 3", "prove neimark-sacker", lr="5e-7:6e-7"),
        run("neimark-sacker, d = 8", "prove neimark-sacker", hessian=hessian(8), lr="2.1e-8:1e-7"),
        paper("periodic, period 202", "prove periodic", lr="3.89e-6", beta="0.92"),
        paper("periodic, period 9,178", "prove periodic", lr="3e-6", beta="0.93"),
        paper("circle, proved", "prove circle", lr="6.30261051e-7"),
        run("chaos, d = 2", "prove chaos", "2.json", example="paper-2d", lr="3.75e-6"),
        paper("chaos, d = 3", "prove chaos", "chaos.json", lr="1.06e-6"),
        check("check, chaos at d = 3", "chaos.json"),
        paper("circle in floats, primary", "circle", lr="5.5792602e-7"),
        paper("circle in floats, 24-fold", "circle", lr="1.9615e-6"),
        survey("survey, 900 cells, certified", plane, "small.nc", example="paper-3d"),
        survey("survey, 111,600 cells, certified", angles, "large.nc", **turned),
        survey("survey, 64 cells, d = 50", ["lr=1e-8:1e-7:64"], hessian=hessian(50)),
        check("check, 111,600 cells", "large.nc"),
        plot("plot, 900 cells", "small.nc"),
        plot("plot, 111,600 cells", "large.nc"),
    ]


def timed_command(command: list[str], cache: str) -> tuple[float, float, int]:
    """Its wall and CPU time, and its exit code."""

    def clocks() -> np.ndarray:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([perf_counter(), usage.ru_utime + usage.ru_stime])

    before = clocks()
    done = subprocess.run(
        [sys.executable, "-m", "verify", *command, f"--time-limit={TIME_LIMIT}"],
        env={**os.environ, "VERIFY_CACHE": cache},
        capture_output=True,
    )
    return *(clocks() - before), done.returncode


def cells(feature: Feature) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        cold, cpu, code = timed_command(feature.command, cache)
        if code or cold > SLOWEST:
            return [duration(cold) + f", exit {code}" * bool(code), "", duration(cpu), ""]
        warm = "" if any(Path(cache).iterdir()) else duration(cold)  # the same, with no kernel
        if not warm and cold < SLOW:
            again, cpu, _ = timed_command(feature.command, cache)
            warm = duration(again)
        with patch.dict(os.environ, VERIFY_CACHE=cache):
            python = seconds(feature.call)
            python = seconds(feature.call) if python < QUICK else python
    return [duration(cold), warm, duration(cpu), duration(python)]


def main(*words: str) -> None:
    header("Feature", "Command, cold", "Command, warm", "CPU, last command", "Python")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for feature in features():
            if not words or any(word in feature.name for word in words):
                row(feature.name, *cells(feature))


if __name__ == "__main__":
    main(*sys.argv[1:])
