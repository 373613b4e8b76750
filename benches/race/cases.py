"""What is raced. A new case is one more line here."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from .peers import KEYWORD, tables

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

Layout = Literal[
    "plain",
    "gzip",
    "zstd",
    "small-files",
    "shards",
    "sorted-shards",
    "parquet",
    "csv",
    "jsonl",
    "changes-all-over",
    "changes-at-end",
]


@dataclass(frozen=True)
class Data:
    """An input, as `mr generate` makes it.

    The workload may also be `tutorial` for the tutorials' tables, `lineitem` whole or in the shape
    of one of `SORT_TPCH`, `events`, or `table` in the shape of one of `peers.tables`.
    """

    workload: str
    shape: str = ""
    size: int | None = None
    """Bytes at scale 1, in place of the workload's usual size. A KiB or less is not scaled."""
    layout: Layout = "plain"
    times: int = 1
    """Multiplies the rows of a `table`."""


@dataclass(frozen=True)
class Target:
    speed: float | None = None
    """The least multiple of the fastest rival's speed."""
    memory: float | None = None
    """The greatest multiple of that rival's peak memory."""
    seconds: float | None = None
    size: float | None = None
    """The greatest multiple of the size of DuckDB's output, with its default encodings."""
    or_rewrite: bool = False
    """The speed is also met by taking no longer than a peer's rewrite of the file."""


PEERS = ("polars", "clickhouse", "duckdb", "datafusion", "sort")
"""Those that are most often fastest run first, so that a slow one can be stopped."""

TWICE_AS_FAST = Target(speed=2)
AHEAD = Target(speed=1)
"""Where a compression library takes over half of mr's time."""
MEAN_TARGETS = {"six": 3.5, "sort-tpch": 2, "parquet": 2.5, "csv": 2.5, "jsonl": 2.5}
"""The least geometric mean of a suite's speeds."""


@dataclass(frozen=True)
class Case:
    name: str
    job: str
    data: Data
    flags: str = ""
    """More arguments for mr."""
    budget: int | None = None
    """The bytes of memory that every engine is given."""
    limits_peers: bool = True
    """If not, only mr is given it."""
    may_exceed: bool = False
    """Whether a peer goes on when it is far past that."""
    rivals: tuple[str, ...] = PEERS
    contender: str = "mr"
    target: Target = TWICE_AS_FAST
    brief: bool = False
    """It takes milliseconds, so a round is many runs, with no meter around them."""
    order: tuple[str, ...] = ()
    """Given for a table: the columns that its output is sorted by."""
    by_processor: bool = False
    """Its seconds are of processor time, over all threads."""
    query: str = ""
    """The peers' name for the job, if it is another."""
    suffix: str = ".txt"
    """Of a peer's output, which tells it the format."""


SIX = [
    Case("reduce-join", "reduce-join", Data("reduce-join")),
    Case("map-join", "map-join", Data("reduce-join")),
    Case("secondary-sort", "secondary-sort", Data("secondary-sort")),
    Case("sort-records", "sort", Data("sort-records")),
    Case("sort-urls", "sort", Data("sort-urls")),
    Case("word-count", "word-count", Data("word-count")),
]

EXAMPLES = [
    Case("sessions", "sessions", Data("sessions"), "--gap 1800"),
    Case("dedup", "dedup", Data("dedup"), "--key id --latest version"),
    Case("log-partition", "log-partition", Data("sort-urls"), f"--keyword {KEYWORD}"),
    Case("log-split", "log-split", Data("sort-urls"), f"--keyword {KEYWORD}"),
    Case("top-n", "top-n", Data("top-n")),
    Case("flow", "flow", Data("flow")),
    Case("inverted-index", "inverted-index", Data("word-count", size=100 * MIB), suffix=".parquet"),
    Case("common-friends", "common-friends", Data("common-friends", size=50 * MIB)),
    Case("pagerank", "pagerank", Data("pagerank", size=50 * MIB)),
]


def vary(
    name: str,
    label: str,
    shape: str = "",
    *,
    size: int = 200 * MIB,
    layout: Layout = "plain",
    flags: str = "",
) -> Case:
    """The case called `name`, on another input."""
    case = next(case for case in SIX + EXAMPLES if case.name == name)
    data = Data(case.data.workload, shape, size, layout)
    return replace(case, name=f"{name}/{label}", data=data, flags=f"{case.flags} {flags}")


WIDE = [
    vary("reduce-join", "hot-key", "--hot 0.5"),
    vary("reduce-join", "few-groups", "--keys 10"),
    vary("reduce-join", "non-ascii", "--non-ascii"),
    vary("reduce-join", "10MB", size=10 * MIB),
    vary("map-join", "hot-key", "--hot 0.5"),
    vary("map-join", "large-table", "--keys 3000000"),
    vary("map-join", "non-ascii", "--non-ascii"),
    vary("secondary-sort", "hot-key", "--hot 0.5"),
    vary("secondary-sort", "one-group", "--keys 1"),
    vary("secondary-sort", "negative", "--negative"),
    vary("secondary-sort", "sorted", "--order sorted"),
    vary("secondary-sort", "reversed", "--order reversed"),
    vary("sort-records", "all-equal", "--keys 1"),
    vary("sort-records", "few-keys", "--keys 10"),
    vary("sort-records", "sorted", "--order sorted"),
    vary("sort-records", "reversed", "--order reversed"),
    vary("sort-records", "long-prefix", "--prefix 200"),
    vary("sort-records", "large-values", "--value-size 10000"),
    vary("sort-records", "many-reducers", flags="--reducers 2000"),
    vary("sort-urls", "non-ascii", "--non-ascii"),
    vary("sort-urls", "10MB", size=10 * MIB),
    vary("word-count", "few-words", "--keys 10"),
    vary("word-count", "uniform", "--uniform"),
    vary("word-count", "all-distinct", "--distinct"),
    vary("word-count", "long-prefix", "--prefix 40"),
    vary("word-count", "non-ascii", "--non-ascii"),
    vary("word-count", "small-files", layout="small-files"),
    vary("word-count", "10MB", size=10 * MIB),
    vary("sessions", "hot-key", "--hot 0.33"),
    vary("dedup", "hot-key", "--hot 0.33"),
]


COMPRESSED = [
    vary("word-count", "gzip", layout="gzip"),
    vary("word-count", "zstd", layout="zstd"),
    vary("sort-urls", "zstd", layout="zstd"),
    replace(vary("sort-urls", "to-gzip", flags="--compress gzip"), suffix=".gz", target=AHEAD),
    replace(vary("sort-urls", "to-zstd", flags="--compress zstd"), suffix=".zst"),
]


def six(label: str, **changes: Any) -> list[Case]:
    return [replace(case, name=f"{case.name}/{label}", **changes) for case in SIX]


LIBRARY = six("library", contender="library", rivals=("mr",), target=Target(1 / 1.15))
LIBRARY_SIZES = [
    replace(case, name=f"{case.name}-{label}", data=replace(case.data, size=size), brief=size < GIB)
    for case in LIBRARY[:1]
    for label, size in [("1KB", KIB), ("10MB", 10 * MIB), ("3GB", 3 * GIB)]
]

VARIANTS = [
    Case(job, job, Data(workload), contender="library", query=query, target=Target(speed))
    for job, workload, query, speed in [
        ("stateful-reducer", "secondary-sort", "", 2),
        ("custom-writer", "sort-urls", "", 2),
        ("comparator", "secondary-sort", "", 1.5),
        ("wide-key", "top-n", "", 2),
        ("typed-join", "reduce-join", "reduce-join", 2),
        ("stream", "sort-records", "sort", 2),
        ("naive-word-count", "word-count", "word-count", 2),
        ("naive-wide-key", "top-n", "wide-key", 2),
        ("naive-join", "reduce-join", "reduce-join", 2),
    ]
]

TINY = [
    Case("tutorial-join", "reduce-join", Data("tutorial"), target=Target(seconds=0.01), brief=True),
    *(replace(case, data=replace(case.data, size=KIB)) for case in six("1KB", brief=True)),
]

DUCKDB = ("duckdb", "duckdb-v2")
"""With its default encodings, and with those of Parquet 2, which fewer readers know."""

LINEITEM = Case(
    "sort-lineitem",
    "sort",
    Data("lineitem"),
    "--by l_shipdate,l_partkey",
    suffix=".parquet",
    order=("l_shipdate", "l_partkey"),
    rivals=("polars", "clickhouse", *DUCKDB, "datafusion"),
    target=Target(2, size=1.15),
)

TABLES = [
    LINEITEM,
    replace(
        LINEITEM,
        name="sort-lineitem/256M",
        budget=256 * MIB,
        target=Target(3, size=1.15),
    ),
    replace(
        LINEITEM,
        name="sort-lineitem/128M",
        budget=128 * MIB,
        rivals=("mr-no-limit",),
        target=Target(1 / 1.4),
    ),
    replace(
        LINEITEM,
        name="merge-lineitem/128M",
        data=Data("lineitem", layout="sorted-shards"),
        flags="--by l_partkey",
        order=("l_partkey",),
        budget=128 * MIB,
        limits_peers=False,
        target=TWICE_AS_FAST,
    ),
    Case(
        "timelines",
        "timelines",
        Data("events"),
        suffix=".parquet",
        order=("user_id", "occurred_at"),
        contender="library",
        rivals=DUCKDB,
        by_processor=True,
        target=Target(2.5),
    ),
]

FEW = ("l_linenumber", "l_suppkey", "l_orderkey")
MANY = ("l_orderkey", "l_suppkey", "l_linenumber", "l_comment")
ONE = ("l_partkey",)
TWELVE = (
    *ONE,
    *("l_quantity", "l_extendedprice", "l_discount", "l_tax", "l_returnflag", "l_linestatus"),
    *("l_shipdate", "l_commitdate", "l_receiptdate", "l_shipinstruct", "l_shipmode"),
)
SORT_TPCH: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "q1": (("l_linenumber",), ONE),
    "q2": (("l_orderkey",), ONE),
    "q3": (("l_comment",), ONE),
    "q4": (("l_orderkey", "l_linenumber"), ONE),
    "q5": (FEW, ()),
    "q6": (FEW, ONE),
    "q7": (FEW, TWELVE),
    "q8": (MANY, ()),
    "q9": (MANY, ONE),
    "q10": (MANY, TWELVE),
}
"""The keys and the other columns of `lineitem` in each query of DataFusion's sort benchmark."""

REWRITE = "rewrite"
"""In place of an engine: the faster of DuckDB and Polars reads and writes a file, with no sort."""
FLOORS = ("copy", REWRITE)
"""These do not do the job."""


def sort_tpch(query: str) -> Case:
    order = SORT_TPCH[query][0]
    return Case(
        f"sort-tpch/{query}",
        "sort",
        Data("lineitem", query),
        f"--by {','.join(order)}",
        suffix=".parquet",
        order=order,
        rivals=("polars", "clickhouse", "duckdb", "datafusion"),
        target=Target(2, or_rewrite=True),
    )


FORMATS: tuple[Layout, ...] = ("parquet", "csv", "jsonl")
COMMANDS = ("sort", "dedup", "join")


def table_command(job: str, form: Layout, name: str) -> Case:
    table = tables.TABLES[name]
    flags = {
        "sort": f"--by {table.key},stamp",
        "dedup": f"--key {table.key} --latest stamp",
        "join": f"--on {table.on}",
    }
    drops_most = job == "dedup" and name != "documents"
    return Case(
        f"{job}/{form}-{name}",
        job,
        Data("table", name, layout=form),
        flags[job],
        order=(table.key, "stamp") if job == "sort" else (),
        query=f"table-{job}",
        suffix=f".{form}",
        target=Target(2, memory=0.5 if drops_most else None, or_rewrite=job == "sort"),
    )


def table_commands(form: Layout) -> list[Case]:
    return [table_command(job, form, name) for job in COMMANDS for name in tables.TABLES]


def large_table(job: str) -> Case:
    """3 GB of Parquet."""
    case = table_command(job, "parquet", "wide")
    data = replace(case.data, times=40)
    return replace(case, name=f"{job}/3GB-256M", data=data, budget=256 * MIB, target=Target(3))


def upsert(layout: Layout, speed: float) -> Case:
    """1% of the rows of 1 GB of Parquet, which mr has sorted by id, are replaced."""
    data, flags = Data("table", "wide", layout=layout, times=13), "--key id --latest stamp"
    name, target = f"upsert/{layout}", Target(speed)
    return Case(name, "dedup", data, flags, query="table-upsert", suffix=".parquet", target=target)


SUITES: dict[str, list[Case]] = {
    "six": [replace(case, target=Target(speed=2.5, memory=0.5)) for case in SIX],
    "examples": EXAMPLES,
    "tables": TABLES,
    "sort-tpch": [sort_tpch(query) for query in SORT_TPCH],
    **{form: table_commands(form) for form in FORMATS},
    "large-tables": [large_table(job) for job in COMMANDS],
    "upserts": [upsert("changes-all-over", 2), upsert("changes-at-end", 10)],
    "compressed": COMPRESSED,
    "library": LIBRARY + LIBRARY_SIZES,
    "own-code": VARIANTS,
    "budget": six("128M", budget=128 * MIB, target=Target(3)),
    "threads": six("2-threads", flags="--threads 2", rivals=("mr-1-thread",), target=Target(1.8)),
    "tiny": TINY,
    "wide": WIDE,
    "hadoop": six("hadoop", rivals=("hadoop",), target=Target(20)),
    "large": [
        vary(name, "3GB", size=3 * GIB)
        for name in ("reduce-join", "secondary-sort", "sort-records", "word-count")
    ],
}
