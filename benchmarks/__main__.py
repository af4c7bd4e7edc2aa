"""python -m benchmarks [PART ...]: prints Markdown tables, for all parts by default."""

import importlib
import sys

PARTS = ("against_peers", "scaling", "features", "bounds", "network_runs", "networks", "trusted")

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        if part not in PARTS:
            sys.exit(f"{__doc__} The parts are {', '.join(PARTS)}.")
        importlib.import_module(f"benchmarks.{part}").main()
