"""Run benchmark suites. Each is a module of this package with a `run(options)` that yields titled tables."""

import argparse
import importlib
import os
from pathlib import Path

SUITES = (
    "spatial",
    "ablation",
    "studies",
    "regions",
    "histology",
    "scale",
    "neighbors",
    "waiting",
    "atlas",
    "gpu",
    "bulk",
    "new_cohorts",
    "paper",
    "calibration",
    "conditions",
    "calls",
)
ON_REQUEST = ("lymph_node",)  # it downloads its data


def main():
    parser = argparse.ArgumentParser(prog="python run.py bench", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"any of {', '.join(SUITES)} (default: all), or {ON_REQUEST[0]}",
    )
    parser.add_argument("--data", type=Path, default=os.environ.get("MUWEAVE_DATA", "../shared/data"))
    parser.add_argument("--out", type=Path, default=Path("output/bench"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--peers", nargs="*", help="the peers to run (default: all; none if left empty)")
    parser.add_argument("--only", nargs="+", help="the data sets or sizes to run (default: all)")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*SUITES, *ON_REQUEST}:
        parser.error(f"unknown suite {sorted(unknown)}; choose from {', '.join(SUITES)}")
    for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = str(options.threads)
    options.out.mkdir(parents=True, exist_ok=True)
    for suite in options.suites or SUITES:
        for name, table in importlib.import_module(f"benchmarks.{suite}").run(options):
            table.to_csv(options.out / f"{suite}_{name}.csv")
            print(f"\n## {suite}: {name}\n\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
