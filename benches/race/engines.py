"""The commands with which each engine runs a case."""

import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from .cases import GIB, REWRITE, Case
from .inputs import Input
from .peers import Task
from .peers.modes import modes
from .programs import Programs

OURS = ("library", "mr", "mr-1-thread", "mr-no-limit")
ENGINES = (
    *OURS,
    "duckdb",
    "duckdb-v2",
    "polars",
    "clickhouse",
    "datafusion",
    "sort",
    "hadoop",
    REWRITE,
    "copy",
)

SORT_KEYS = {"sort": [], "secondary-sort": ["-k1,1n", "-k2,2n"]}
"""The jobs that GNU sort can do."""


@dataclass(frozen=True)
class Setup:
    programs: Programs
    output: Path
    """A directory on a tmpfs, absent before each run. Its files in turn are the result."""
    spills: Path
    """A directory on a disk."""


@dataclass(frozen=True)
class Plan:
    """One way for an engine to run a case."""

    command: list[str | Path]
    label: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    makes_directory: bool = False
    prints_seconds: bool = False
    heap: int = 0
    """The bytes that it is known to take, whatever the input."""


def plans(engine: str, case: Case, source: Input, setup: Setup) -> list[Plan]:
    """None, if the engine cannot do the job."""
    part = setup.output / "part"
    job = case.query or case.job
    products = [source.products] if source.products else []
    command: list[str | Path]
    match engine:
        case "mr" if job in ("table-dedup", "table-join"):
            in_input_order = mr(case, f"{case.flags} --input-order", source, setup)
            return [
                mr(case, case.flags, source, setup),
                replace(in_input_order, label="input-order"),
            ]
        case "mr":
            return [mr(case, case.flags, source, setup)]
        case "mr-1-thread":
            return [mr(case, case.flags.replace("--threads 2", "--threads 1"), source, setup)]
        case "mr-no-limit":
            return [mr(replace(case, budget=None), case.flags, source, setup)]
        case "library":
            program = setup.programs.table_library if case.order else setup.programs.library
            command = [program, case.job, source.path, setup.output, *products]
            return [Plan(command, makes_directory=True)]
        case "hadoop":
            # Each core has a sort buffer or a reducer's input on the heap.
            heap = 3 * GIB * cores()
            java = ["java", "-XX:+UseParallelGC", f"-Xms{heap}", f"-Xmx{heap}"]
            command = [*java, "-cp", setup.programs.hadoop_classpath, "HadoopJobs", case.job]
            command += [source.path, setup.output, setup.spills, *products]
            label = setup.programs.hadoop_version
            return [Plan(command, label, makes_directory=True, prints_seconds=True, heap=heap)]
        case "duckdb" | "duckdb-v2" if case.data.workload in ("lineitem", "events"):
            version = "v2" if engine == "duckdb-v2" else ""
            # One thread takes longer, but less processor time.
            ways = [version, f"{version} serial".strip()] if case.by_processor else [version]
            return [peer("duckdb", mode, case, source, setup) for mode in ways]
        case "duckdb" | "polars" | "clickhouse" | "datafusion":
            has_budget = bool(case.budget) and case.limits_peers
            ways = modes(engine, job, case.suffix, table_of(case), has_budget=has_budget)
            if case.data.layout == "sorted-shards" and engine in ("polars", "datafusion"):
                ways = [*ways, "merge"]
            return [peer(engine, mode, case, source, setup) for mode in ways]
        case "sort" if job in SORT_KEYS and case.data.layout == "plain" and case.suffix == ".txt":
            memory = f"{case.budget}b" if case.budget else "50%"
            resources = [f"--parallel={cores()}", "-S", memory, "-T", str(setup.spills)]
            command = [setup.programs.sort, *SORT_KEYS[job], *resources, source.path, "-o", part]
            return [Plan(command, environment={"LC_ALL": "C"})]
        case "rewrite" if case.target.or_rewrite:
            unsorted = replace(case, query=REWRITE)
            return [peer(name, "", unsorted, source, setup) for name in ("duckdb", "polars")]
        case "copy":
            return [Plan(["cp", "-r", source.path, setup.output / "_copy"])]
    return []


def table_of(case: Case) -> str:
    return case.data.shape if case.data.workload == "table" else ""


def cores() -> int:
    return len(os.sched_getaffinity(0))


def mr(case: Case, flags: str, source: Input, setup: Setup) -> Plan:
    command: list[str | Path] = [setup.programs.mr, case.job, source.path]
    if source.products and case.query == "table-upsert":
        command.append(source.products)
    command += ["-o", setup.output, "--quiet"]
    if source.products and case.job.endswith("join"):
        command += ["--with" if case.job == "join" else "--products", source.products]
    if case.budget:
        command += ["--memory", str(case.budget), "--temp-dir", setup.spills]
    return Plan([*command, *flags.split()], makes_directory=True)


def peer(engine: str, mode: str, case: Case, source: Input, setup: Setup) -> Plan:
    if not case.limits_peers:
        case = replace(case, budget=None)
    task = Task(
        engine=engine,
        job=case.query or case.job,
        input=str(source.path / "*" if source.path.is_dir() else source.path),
        products=str(source.products or ""),
        output=str(setup.output / f"part{case.suffix}"),
        spills=str(setup.spills),
        budget=case.budget,
        may_exceed=case.may_exceed,
        mode=mode,
        order=list(case.order),
        by_processor=case.by_processor,
        table=table_of(case),
    )
    # Polars reads these when it is imported.
    environment = {"POLARS_OOC_SPILL_DIR": task.spills}
    if case.budget:
        environment["POLARS_OOC_MEMORY_BUDGET_MB"] = str(case.budget >> 20)
    command: list[str | Path] = [sys.executable, "-m", f"race.peers.{engine}_jobs", task.to_json()]
    return Plan(command, mode, environment, prints_seconds=True)
