"""Seeded runs with a random tool, formats, partitions, columns, threads and budget, and then
tables of very many columns, of very long rows, and of very many files."""

import json
import random
import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
from race import tables
from race.peers.tables import TABLES

from .bench import Bench, report

RUNS = 200
FORMATS = ("parquet", "csv", "jsonl")
BUDGETS = (64, 64, 96, 128, 256)
"""In MiB."""
FIXED_COST = 16
PARTITIONS = {"wide": ("c0", "c4"), "changes": ("op",), "documents": ("site",)}
"""Columns of 3 to 500 values."""
WIDTHS = (2_000, 10_000, 20_000, 65_000)
NEVER_REFUSED = 10_000
"""So many columns must run at 64M."""
LONG_ROWS = {"500K": [500_000], "3M": [3_000_000], "rare-4M": [100_000] * 60 + [4_100_000]}
"""The lengths that each table's rows are drawn from."""
SMALL_FILES, PART_SIZE = 2000, 128_000_000


def command(bench: Bench, rng: random.Random) -> str:
    name, form = rng.choice(list(TABLES)), rng.choice(FORMATS)
    table, directory = TABLES[name], f"{name}-{form}"
    bench.keep(directory, partial(tables.generate, name, form, bench.scale))
    rows, order = f"{directory}/rows.{form}", rng.choice(["", "--input-order"])
    words = [
        rng.choice(
            [
                f"sort {rows} --by {table.key},stamp",
                f"dedup {rows} --key {table.key} --latest stamp {order}",
                f"join {rows} --with {directory}/other.{form} --on {table.on} {order}",
            ]
        ),
        f"--output-format {rng.choice(('parquet', *FORMATS))}",
    ]
    if name in PARTITIONS and rng.random() < 0.3:
        words.append(f"--partition-by {rng.choice(PARTITIONS[name])}")
    elif rng.random() < 0.3:
        words.append(f"--columns {','.join(rng.sample(list(table.columns), 3))}")
    return " ".join(words)


def write_wide(columns: int, path: Path) -> None:
    """Four million numbers. In JSON Lines, each line has ten of the fields."""
    rng, names = random.Random(columns), [f"column_{n}" for n in range(columns)]
    rows = 4_000_000 // columns
    if path.suffix == ".jsonl":
        fields = (names[:1] + rng.sample(names, 10) for _ in range(columns // 2))
        lines = (json.dumps({name: rng.randrange(1000) for name in line}) for line in fields)
        path.write_text("\n".join(lines))
        return
    table = pyarrow.table({name: rng.choices(range(1000), k=rows) for name in names})
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(table, path)
    else:
        pyarrow.parquet.write_table(table, path, row_group_size=rows // 2)


def write_documents(shape: str, path: Path) -> None:
    """200 MB that do not compress."""
    rng, lengths = random.Random(0), LONG_ROWS[shape]
    lengths = rng.choices(lengths, k=200_000_000 * len(lengths) // sum(lengths))
    table = pyarrow.table(
        {"key": rng.sample(range(1 << 40), len(lengths)), "body": list(map(rng.randbytes, lengths))}
    )
    pyarrow.parquet.write_table(
        table, path, row_group_size=40, write_batch_size=1, use_dictionary=False
    )


def write_small_files(lineitem: Path, path: Path) -> None:
    """Each is sorted by `l_partkey`, and has keys from all over."""
    path.mkdir()
    table = pyarrow.parquet.read_table(lineitem)
    # pyarrow cannot sort string views.
    for index, field in enumerate(table.schema):
        if field.type == pyarrow.string_view():
            table = table.set_column(index, field.name, table[index].cast(pyarrow.string()))
    rows, by = table.num_rows // SMALL_FILES, [pyarrow.parquet.SortingColumn(1)]
    for number in range(SMALL_FILES):
        # Each row is there twice, so that scale 1 fills several parts.
        own = table.slice(number // 2 * 2 * rows, 2 * rows).sort_by("l_partkey")
        pyarrow.parquet.write_table(own, path / f"{number}.parquet", sorting_columns=by)


def compacts(bench: Bench) -> bool:
    bench.keep("small-files", partial(write_small_files, bench.tpch("lineitem")))
    arguments = f"sort small-files --by l_partkey --max-file-size {PART_SIZE}"
    if not holds(bench, "compaction", arguments, 128):
        return False
    sizes = [part.stat().st_size for part in bench.parts()]
    is_near = all(abs(size - PART_SIZE) <= PART_SIZE / 5 for size in sizes[:-1])
    return report(f"compaction, parts of {sizes} bytes", None if is_near else "one is 20% off")


def holds(bench: Bench, case: str, arguments: str, budget: int, may_refuse: bool = False) -> bool:
    """A job that is refused must hold at the budget that it asks for."""
    peak_file, arguments = bench.scratch / "peak", f"{arguments} --memory"
    meter = ("time", "-f", "%M", "-o", str(peak_file))
    error = bench.run(f"{arguments} {budget}M", meter)
    while error and may_refuse and (needed := re.search(r"need a memory budget of (\d+)M", error)):
        budget = int(needed[1])
        error = bench.run(f"{arguments} {budget}M", meter)
    case = f"{case}, {arguments} {budget}M"
    if error:
        return report(case, error)
    peak = int(peak_file.read_text()) >> 10
    fault = f"{peak} MiB is past the budget" if peak > budget + FIXED_COST else None
    return report(case, fault, f"{peak} MiB")


def check(bench: Bench) -> Iterator[bool]:
    for seed in range(RUNS):
        if bench.wants(str(seed)):
            rng = random.Random(seed)
            threads, budget = rng.choice((1, 2, 3, 8, 64)), rng.choice(BUDGETS)
            yield holds(bench, str(seed), f"{command(bench, rng)} --threads {threads}", budget)
    for columns, form, output, budget in product(WIDTHS, FORMATS, ("csv", "parquet"), (16, 64)):
        name = f"wide-{columns}.{form}"
        # Lines that each become 65,000 cells take minutes.
        if bench.wants(name) and (form != "jsonl" or columns < WIDTHS[-1]):
            bench.keep(name, partial(write_wide, columns))
            arguments = f"sort {name} --by column_0 --output-format {output}"
            yield holds(bench, name, arguments, budget, budget < 64 or columns > NEVER_REFUSED)
    for shape in LONG_ROWS:
        if bench.wants(name := f"long-{shape}.parquet"):
            bench.keep(name, partial(write_documents, shape))
            yield holds(bench, name, f"dedup {name} --key key", 64)
    if bench.wants("compaction"):
        yield compacts(bench)
