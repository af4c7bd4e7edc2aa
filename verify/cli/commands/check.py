import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from verify.cli.failures import UNDECIDED
from verify.cli.options import AsJson, Full, TimeLimit, Workers
from verify.model.errors import Undecided
from verify.model.progress import counted, watch


def command(
    paths: Annotated[list[Path], typer.Argument(help="Certificates, surveys, or folders of them.")],
    workers: Workers = None,
    arb_only: Annotated[
        bool, typer.Option("--arb-only", help="Trust no float arithmetic. Surveys take longer.")
    ] = False,
    time_limit: TimeLimit = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Check certificates and surveys again, trusting nothing in them. Exits 0 only if they hold.

    Example: `verify check certificate.json proofs/certificates`
    """
    from verify.files.checking import certificate_files, check

    files, audits, unfinished = certificate_files(paths), [], None
    try:
        with watch(time_limit):
            for path in counted(files, "Checking", "files") if len(files) > 1 else files:
                audits.append(audit := check(path, workers, arb_only=arb_only))
                if not as_json:
                    shown = audit.text(full) if full or len(files) == 1 else audit.conclusion
                    print(f"{path}: " * (len(files) > 1) + shown)
    except Undecided as reason:
        unfinished = f"{len(audits):,} of {len(files):,} files were checked, and {reason}"
    sound, proved = not any(a.faults for a in audits), any(a.proved for a in audits)
    # None is undecided: time ran out, and no fault was found.
    holds = None if unfinished and sound else sound and proved
    if as_json:
        each = [{"path": str(path), **audit.to_dict()} for path, audit in zip(files, audits)]
        print(json.dumps({"holds": holds, "files": each}))
    if unfinished:
        print(f"undecided: {unfinished}", file=sys.stderr)
    raise SystemExit({True: 0, False: 1, None: UNDECIDED}[holds])
