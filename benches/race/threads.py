"""Compares mr on 64 threads with mr on two, and with an older build, on the six workloads.

`benches/race/run many-threads [--old BINARY]` fails if a target is missed.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .cases import GIB, SIX
from .inputs import prepare
from .measure import warm_memory
from .outputs import digest
from .programs import ROOT, build

MOST_PROCESSOR_TIME = 1.3
NOISE = 1.03
"""The medians of one build differ by this much from run to run."""


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    threads: int
    spills: int
    serial_share: float
    digest: str


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def run(command: list[str | Path], output: Path, memory: str = "1G") -> Run:
    # For the budget, and for an output in the page cache.
    warm_memory(4 * GIB)
    start, used = time.perf_counter(), processor_seconds()
    printed = subprocess.check_output([*command, "--memory", memory, "--json", "-q", "-o", output])
    seconds, used = time.perf_counter() - start, processor_seconds() - used
    report, written = json.loads(printed), digest(sorted(output.glob("part-*")))
    shutil.rmtree(output)
    serial = report["serial_seconds"] / report["processor_seconds"]
    return Run(seconds, used, report["threads"], report["counters"]["spills"], serial, written)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mr", type=Path, help="the build to measure [default: this checkout]")
    parser.add_argument("--old", type=Path, help="a build that it must be no slower than")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    mr = args.mr or build(ROOT / "mr-examples")
    cache = Path(os.environ.get("MR_TOOLS", Path.home() / ".cache/mr")) / "threads"
    builds = [(mr, 2), (mr, 64)] + ([(args.old, 2)] if args.old else [])
    all_met = True
    print(
        "| Workload | 2 threads, CPU s | 64 threads, CPU s | Ratio | Time against the old build |"
    )
    for case in SIX:
        source = prepare(case.data, 1, mr, cache)
        inputs: list[str | Path] = [source.path]
        if source.products:
            inputs += ["--products", source.products]
        commands: list[list[str | Path]] = [
            [program, case.job, *inputs, f"--threads={count}"] for program, count in builds
        ]
        rounds = [[run(it, cache / "output") for it in commands] for _ in range(args.rounds)]
        two, many, *old = zip(*rounds, strict=True)
        used = [statistics.median(it.processor_seconds for it in runs) for runs in (two, many)]
        took = [statistics.median(it.seconds for it in runs) for runs in (two, *old)]
        met = (
            used[1] <= MOST_PROCESSOR_TIME * used[0]
            and took[0] <= NOISE * took[-1]
            and all(it.threads == 64 and (it.spills == 0 or two[0].spills > 0) for it in many)
            and len({it.digest for runs in rounds for it in runs}) == 1
        )
        all_met &= met
        against_old = f"{took[0] / took[-1]:.2f}x" if old else ""
        print(
            f"| {case.name} | {used[0]:.2f} | {used[1]:.2f} | {used[1] / used[0]:.2f}x "
            f"| {against_old} |{'' if met else ' MISSED'}",
            flush=True,
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
