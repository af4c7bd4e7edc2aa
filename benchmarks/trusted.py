"""The lines of this package that a verdict rests on, read off the imports."""

from importlib.util import find_spec
from pathlib import Path

import grimp

from benchmarks.timing import header, row

# What only some certificates need. The first part that names a module takes it.
PARTS = {
    "A certified survey": ("surveys", "checker.cells"),
    "A network": ("losses.network", "checker.networks", "certificates.networks"),
    "A formula": tuple(
        f"losses.{name}"
        for name in ("formula", "parser", "expressions", "squares", "rational_points")
    ),
    "A Hessian": ("losses",),
    "Float balls": ("core.float_balls", "core.arrays", "core.elementary", "core.batches"),
}


def lines(modules: set[str]) -> str:
    paths = (Path(find_spec(module).origin) for module in modules)
    return f"{round(sum(len(path.read_text().splitlines()) for path in paths), -1):,}"


def main() -> None:
    graph = grimp.build_graph("verify", exclude_type_checking_imports=True, cache_dir=None)

    def reach(module: str) -> set[str]:
        return {module} | graph.find_upstream_modules(module)

    claims = {name: reach(name) for name in sorted(graph.find_children("verify.checker.claims"))}
    reading = reach("verify.files.checking")
    left = everything = reading.union(*claims.values())
    parts = {}
    for title, names in PARTS.items():
        parts[title] = {m for m in left if m.removeprefix("verify.").startswith(names)}
        left = left - parts[title]
    common = {m for m in left & reading if not m.startswith("verify.checker")}
    header("For", "Lines")
    for title, modules in {"Every certificate": common, **parts, "All of them": everything}.items():
        row(title, lines(modules))
    header("Claim", "Lines besides")
    for name, modules in claims.items():
        row(f"`{name.rpartition('.')[2].replace('_', '-')}`", lines(modules & left - common))
