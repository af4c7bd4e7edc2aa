"""Mutation test: python -m tests.mutation [--resume] [GROUP or part of a file's path]...

Each mutant must be killed by a failing test, or be excused with a reason in excused.toml.
"""

import argparse
import ast
import importlib
import json
import multiprocessing
import os
import sys
import tomllib
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from tests.mutation import running
from tests.mutation.formulas import Formulas
from tests.mutation.hypotheses import Hypotheses

ROOT = Path(__file__).parents[2]
LOG = ROOT / ".pytest_cache" / "mutants.jsonl"
LIBRARIES = ("sympy", "numba", "scipy.linalg", "pydantic", "typer", "mpmath", "flint")
UNTRUSTED = "core/hints.py model/progress.py checker/networks/guesses.py"


class Group(NamedTuple):
    kind: type
    files: str  # patterns under verify/; a file belongs to the first group that has it
    tests: str  # patterns under tests/


GROUPS = {
    "floats": Group(
        Formulas,
        "core/float_balls.py core/arrays.py core/elementary.py",
        "core/test_float_balls.py core/test_elementary.py core/test_time_limit.py",
    ),
    "core": Group(Formulas, "core/*.py", "core"),
    "parser": Group(
        Formulas,
        "losses/parser.py losses/expressions.py",
        "model/test_formula.py model/test_parser.py",
    ),
    "readers": Group(
        Formulas,
        "certificates/format.py certificates/audit.py model/exact.py",
        "certificates model/test_exact.py",
    ),
    "checker": Group(
        Hypotheses,
        "checker/**/*.py losses/**/*.py model/*.py symbolic/program.py symbolic/steady.py"
        " certificates/networks.py files/checking.py"
        " surveys/audit.py surveys/format.py surveys/grid.py surveys/netcdf.py",
        "checker certificates model networks surveys/test_audit.py surveys/test_cells.py"
        " surveys/test_grid.py surveys/test_idle_weights.py files/test_packed.py"
        " test_extending.py core/test_arb_balls.py core/test_maps.py core/test_results.py",
    ),
}


def matching(folder, patterns):
    return [
        path.as_posix() for each in patterns.split() for path in sorted(Path(folder).glob(each))
    ]


def instrumented(kind, files):
    codes, mutants = {}, []
    for file in files:
        instrument = kind(file)
        tree = instrument.visit(ast.parse(Path(file).read_text("utf-8")))
        codes[str(ROOT / file)] = compile(ast.fix_missing_locations(tree), ROOT / file, "exec")
        mutants += instrument.mutants.values()
    return codes, mutants


def excuses():
    listed = tomllib.loads(Path(__file__).with_name("excused.toml").read_text("utf-8"))
    return {name for entry in listed["excuse"] for name in entry["mutants"]}


def entries():
    return map(json.loads, LOG.read_text("utf-8").splitlines())


def logged():
    """The last outcome of each mutant, by its name and the digest of the code around it."""
    return {(name, digest): outcome for name, digest, outcome, _ in entries()}


def note(mutant, outcome, killer):
    with LOG.open("a", encoding="utf-8") as log:
        print(json.dumps([mutant.name, mutant.digest, outcome, killer]), file=log)


def file_of(name):
    return name.split()[0]


def judge(attempt, jobs, durations):
    """Each mutant with its outcome. The likeliest tests go first: the one that last killed it,
    those that killed its neighbours, and then the quick ones."""

    @cache
    def require_passing(test):
        """A kill counts only if the same test passes in such a fork with no mutant."""
        if running.trial(attempt, None, [test])[0] != "survived":
            sys.exit(f"With no mutant, a fork does not pass {test}")

    killers = defaultdict(list)
    last = {name: killer for name, _, _, killer in entries() if killer}
    for mutant, tests in jobs:
        first = killers[mutant.name.partition(":")[0]]
        order = sorted(
            tests, key=lambda t: (t != last.get(mutant.name), t not in first, durations[t])
        )
        outcome, killer = running.trial(attempt, mutant.name, order)
        if killer:
            require_passing(killer)
            first.append(killer)
        yield mutant, outcome, killer


def run_loaded(files, paths, mutants, slowest, sender):
    """Judge the mutants that act after loading, and send back what is left to do."""

    def judge_all(session):
        quick = [test for test, seconds in session.durations.items() if seconds <= slowest]

        def reaching(mutant):
            tests = set(session.reaching[mutant.revealed_by])
            return [test for test in quick if test in tests]

        @cache
        def around(file):
            """What loading made may matter anywhere in a file of tests that uses the module."""
            users = (tests for name, tests in session.reaching.items() if file_of(name) == file)
            homes = {test.partition("::")[0] for tests in users for test in tests}
            return [test for test in quick if test.partition("::")[0] in homes]

        jobs, left = [(mutant, reaching(mutant)) for mutant in mutants], []
        for mutant, outcome, killer in judge(session.warm, jobs, session.durations):
            if outcome != "killed" and mutant.name in session.at_import:
                left.append((mutant, around(file_of(mutant.name))))
            else:
                note(mutant, outcome, killer)
        sender.send((left, session.durations))

    modules = [file.removesuffix(".py").replace("/", ".") for file in files]
    pytest.main([*running.OPTIONS, *paths], plugins=[running.Session(modules, judge_all)])


def run(codes, files, paths, mutants, slowest):
    running.install(codes)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run_loaded, args=(files, paths, mutants, slowest, sender))
    child.start()
    sender.close()
    try:
        jobs, durations = receiver.recv()
    except EOFError:
        sys.exit("The tests fail without any mutant.")
    for judged in judge(partial(running.cold, durations), jobs, durations):
        note(*judged)


def report(group, files, mutants):
    """Print what is amiss and the counts, and return whether all is well."""
    known, excused, counts = logged(), excuses(), Counter()
    for mutant in mutants:
        outcome = known.get((mutant.name, mutant.digest), "not run")
        if mutant.name in excused:
            outcome = "needlessly excused" if outcome == "killed" else "excused"
        if outcome not in ("killed", "excused", "not run"):
            print(f"{outcome}, line {mutant.line}: {mutant.name}")
        counts[outcome] += 1
    for name in sorted(excused - {mutant.name for mutant in mutants}):
        if f"verify/{file_of(name)}" in files:
            print(f"excused, but gone: {name}")
            counts["gone"] += 1
    print(f"{group}: {len(mutants)} mutants;", ", ".join(f"{n} {x}" for x, n in counts.items()))
    return counts.keys() <= {"killed", "excused"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"the groups are {', '.join(GROUPS)}")
    parser.add_argument("--resume", action="store_true", help="keep kills in unchanged functions")
    parser.add_argument("--report", action="store_true", help="only show the outcomes so far")
    parser.add_argument("--excused", action="store_true", help="try the excused mutants too")
    parser.add_argument("--slowest", type=float, default=60, help="use no test of more seconds")
    parser.add_argument("--tests", help="patterns under tests/, in place of the group's")
    arguments = parser.parse_args()
    os.chdir(ROOT)
    LOG.parent.mkdir(exist_ok=True)
    LOG.open("a" if arguments.resume or arguments.report else "w").close()
    for library in LIBRARIES:
        importlib.import_module(library)
    taken, well = set(matching("verify", UNTRUSTED)), True
    skipped = set() if arguments.excused else excuses()
    for name, group in GROUPS.items():
        files = [file for file in matching("verify", group.files) if file not in taken]
        taken.update(files)
        if arguments.only and name not in arguments.only:
            parts = set(arguments.only) - GROUPS.keys()
            files = [file for file in files if any(part in file for part in parts)]
        codes, mutants = instrumented(group.kind, files)
        killed = {key for key, outcome in logged().items() if outcome == "killed"}
        left = [m for m in mutants if m.name not in skipped and (m.name, m.digest) not in killed]
        if left and not arguments.report:
            paths = matching("tests", arguments.tests or group.tests)
            run(codes, files, paths, left, arguments.slowest)
        if files:
            well &= report(name, files, mutants)
    sys.exit(not well)


if __name__ == "__main__":
    main()
