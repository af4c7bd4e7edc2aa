import json
from pathlib import Path
from typing import Annotated

import typer

from verify.cli.options import AsJson, TimeLimit
from verify.cli.outputs import require_free


def command(
    paths: Annotated[list[Path], typer.Argument(help="Certificates, or folders of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A page (.html), or LaTeX theorems (.tex).")
    ] = Path("report.html"),
    time_limit: TimeLimit = None,
    as_json: AsJson = False,
) -> None:
    """Check certificates again and write up what they prove. Exits 1 if one does not hold.

    Example: `verify report certificate.json -o report.html`
    """
    from verify.model.progress import task, watch
    from verify.report.writing import write_report

    require_free(output, "a report by verify")
    with watch(time_limit), task("Writing the report"):
        audits = write_report(paths, output)
    proved = sum(audit.proved for audit in audits)
    faults = [fault for audit in audits for fault in audit.faults]
    if as_json:
        print(json.dumps({"path": str(output), "proved": proved, "faults": faults}))
    else:
        print(f"Wrote {output}: {proved} proved, each checked again.")
        for fault in faults:
            print(f"DOES NOT HOLD, and is left out: {fault}")
    raise SystemExit(1 if faults else 0)
