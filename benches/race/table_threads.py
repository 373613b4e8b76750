"""Runs the table commands on files that are hard to share among threads, on two and on 64.

`benches/race/run table-threads` fails if a target is missed.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from . import parquet
from .peers import literal
from .programs import ROOT, build
from .threads import MOST_PROCESSOR_TIME, run

MOST_SERIAL = 0.03
FILES = {"parquet": "One row group", "csv": "Quoted CSV"}
COMMANDS = {
    "sort": "sort lineitem --by l_shipdate,l_partkey",
    "dedup": "dedup lineitem --key l_partkey --latest l_shipdate",
    "join": "join lineitem --with orders --on l_orderkey=o_orderkey",
}


def write_inputs(directory: Path) -> None:
    """TPC-H's `lineitem` and `orders`, each as one row group and with quotes around every cell."""
    for table in ("lineitem", "orders"):
        path = parquet.tpch(table, 1, directory)
        rows = pq.read_table(path)
        pq.write_table(rows, path, row_group_size=rows.num_rows)
        source, text = literal(str(path)), literal(str(path.with_suffix(".csv")))
        with parquet.connect() as connection:
            connection.execute(f"COPY (FROM {source}) TO {text} (FORCE_QUOTE *)")


def race(mr: Path, arguments: list[str | Path], output: Path, rounds: int) -> tuple[str, bool]:
    """The cells of a row, and whether they meet the targets."""
    runs = [
        [run([mr, *arguments, f"--threads={count}"], output, "2G") for count in (2, 64)]
        for _ in range(rounds)
    ]
    two, many = zip(*runs, strict=True)
    used = [statistics.median(it.processor_seconds for it in side) for side in (two, many)]
    serial = statistics.median(it.serial_share for it in two)
    met = (
        serial <= MOST_SERIAL
        and used[1] <= MOST_PROCESSOR_TIME * used[0]
        and all(it.threads == 64 for it in many)
        and len({it.digest for it in two + many}) == 1
    )
    return f"{serial:.1%} | {used[0]:.2f} s | {used[1]:.2f} s | {used[1] / used[0]:.2f}x", met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mr", type=Path, help="the build to measure [default: this checkout]")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    mr, all_met = args.mr or build(ROOT / "mr-examples"), True
    print("| Input | Command | Serial | Processor time, 2 threads | 64 threads | Ratio |")
    with tempfile.TemporaryDirectory(dir=os.environ.get("MR_TOOLS")) as scratch:
        write_inputs(Path(scratch))
        for suffix, kind in FILES.items():
            paths = {name: Path(scratch, f"{name}.{suffix}") for name in ("lineitem", "orders")}
            for name, command in COMMANDS.items():
                arguments: list[str | Path] = [paths.get(word, word) for word in command.split()]
                cells, met = race(mr, arguments, Path(scratch, "output"), args.rounds)
                print(f"| {kind} | `{name}` | {cells} |{'' if met else ' MISSED'}", flush=True)
                all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
