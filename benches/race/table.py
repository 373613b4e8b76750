"""The results as Markdown, a table for each suite."""

import statistics
from itertools import groupby

from .cases import MEAN_TARGETS, Target
from .engines import ENGINES
from .results import Entry, Outcome, Results

TITLES = {
    "library": "User's crate",
    "mr-1-thread": "mr, 1 thread",
    "duckdb": "DuckDB",
    "duckdb-v2": "DuckDB, Parquet 2",
    "polars": "Polars",
    "clickhouse": "ClickHouse",
    "datafusion": "DataFusion",
    "sort": "GNU sort",
    "hadoop": "Hadoop",
    "copy": "Plain copy",
}


def markdown(results: Results) -> str:
    legend = (
        f"{results.machine}; scale {results.scale:g}. Each cell has the median time, the peak "
        "resident memory and, in brackets, the number of runs. Times are of the whole process, "
        "but for the engines that Python or Java runs they leave out its start; their "
        "memory counts it, and any mapped input. Speed and memory are the first engine's, as "
        "multiples of its fastest rival's, or those of the rival that the target names."
    )
    suites = groupby(results.outcomes, key=lambda outcome: outcome.suite)
    return "\n\n".join([legend, *(section(name, list(cases)) for name, cases in suites)]) + "\n"


def section(suite: str, outcomes: list[Outcome]) -> str:
    engines = [e for e in ENGINES if any(e in outcome.entries for outcome in outcomes)]
    rows = [["Case", *(TITLES.get(e, e) for e in engines), "Speed", "Memory", "Target"]]
    rows.append([":--"] + ["--:"] * (len(engines) + 2) + [":--"])
    for outcome in outcomes:
        cells = [cell(engine, outcome.entries.get(engine)) for engine in engines]
        rows.append([outcome.case, *cells, *ratios(outcome), verdict(outcome)])
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n\n".join([f"### {suite}", "\n".join(lines), *notes(suite, outcomes)])


def cell(engine: str, entry: Entry | None) -> str:
    if entry is None:
        return ""
    if entry.failure:
        return "did not finish"
    memory = "" if engine == "copy" else f", {entry.peak / (1 << 20):.0f} MiB"
    file = f", file {entry.output_bytes / 1e6:.0f} MB" if entry.output_bytes else ""
    return f"{duration(entry.time)}{memory}{file} ({len(entry.seconds)})" + " †" * entry.reused


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def ratios(outcome: Outcome) -> list[str]:
    if outcome.duel():
        return [f"**{outcome.speedup():.2f}x**", f"{outcome.memory():.2f}x"]
    return ["" if outcome.agrees() else "**outputs differ**", ""]


def verdict(outcome: Outcome) -> str:
    target, misses = describe(outcome.definition.target), outcome.misses()
    if misses is None:
        return f"{target}: not judged"
    return f"{target}: **{' and '.join(misses)} missed**" if misses else f"{target}: met"


def describe(target: Target) -> str:
    rival = f" {TITLES[target.rivals[0]]}" if target.rivals else ""
    parts = [
        target.speed and f"{target.speed:.2g}x{rival}",
        target.size and f"{target.size:g}x DuckDB's file",
        target.memory and f"{target.memory:g}x memory",
        target.seconds and f"under {duration(target.seconds)}",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def notes(suite: str, outcomes: list[Outcome]) -> list[str]:
    found = []
    speedups = [speedup for outcome in outcomes if (speedup := outcome.speedup())]
    if len(speedups) > 1 and len({outcome.definition.target for outcome in outcomes}) == 1:
        mean = statistics.geometric_mean(speedups)
        note = f"Geometric mean over {len(speedups)} of {len(outcomes)}: **{mean:.2f}x**."
        if target := MEAN_TARGETS.get(suite):
            note += f" Target {target}x: {'met' if mean >= target else '**missed**'}."
        found.append(note)
    found += [
        f"The times of {outcome.case} are processor time."
        for outcome in outcomes
        if outcome.definition.by_processor
    ]
    hadoops = {entry.plan for outcome in outcomes if (entry := outcome.entries.get("hadoop"))}
    found += [f"{version}, with the local runner." for version in sorted(hadoops)]
    if any(entry.reused for outcome in outcomes for entry in outcome.entries.values()):
        found.append("† From an earlier run.")
    problems = []
    for outcome in outcomes:
        for engine, entry in outcome.entries.items():
            if entry.failure:
                problems.append(f"- {outcome.case}, {engine}: `{entry.failure}`")
            elif engine != "copy" and not outcome.agrees():
                digests = ", ".join(sorted({digest[:12] for digest in entry.digests}))
                problems.append(f"- {outcome.case}, {engine}: SHA-256 {digests}")
    return found + (["\n".join(problems)] if problems else [])
