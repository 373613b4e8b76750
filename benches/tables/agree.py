"""The commands against DuckDB: the same rows, in the same order."""

from collections.abc import Iterator
from dataclasses import dataclass

from duckdb import DuckDBPyConnection, DuckDBPyRelation
from race import parquet

from .bench import FORMATS, Bench, report

SHAPES = {
    "plain": {"lineitem": "*", "orders": "*"},
    # A third of the lines have one order's key, which a second order has too. Some keys are null,
    # and on each side some have no match.
    "skewed": {
        "lineitem": """* REPLACE (
            CASE WHEN l_partkey % 3 = 0 THEN 1 WHEN l_partkey % 50 > 0 THEN l_orderkey END
                AS l_orderkey,
            if(l_suppkey % 40 = 0, NULL, l_extendedprice) AS l_extendedprice)""",
        "orders": """* REPLACE (
            CASE WHEN o_orderkey = 2 THEN 1 WHEN o_orderkey % 7 = 0 THEN -o_orderkey
                 WHEN o_orderkey % 50 > 0 THEN o_orderkey END AS o_orderkey)""",
    },
}


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    """`{lineitem}` and `{orders}` are the files."""
    query: str
    """A table's `rowid` is its input order."""
    shapes: tuple[str, ...] = ("skewed",)
    error: str | None = None
    """Words of the error that the command must fail with instead."""


def join(how: str, left: str, right: str, shapes: tuple[str, ...] = ("skewed",)) -> Case:
    a, b = f"l.{left[0]}_orderkey", f"r.{right[0]}_orderkey"
    command = f"join {{{left}}} --with {{{right}}} --on {a[2:]}={b[2:]} --how {how}"
    cells = f"l.* REPLACE (coalesce({a}, {b}) AS {a[2:]}), r.* EXCLUDE ({b[2:]})"
    order = f"coalesce({a}, {b}) NULLS FIRST, l.rowid NULLS LAST, r.rowid"
    if how == "anti":
        cells, order = "l.*", f"{a} NULLS FIRST, l.rowid"
    query = f"SELECT {cells} FROM {left} l {how} JOIN {right} r ON {a} = {b} ORDER BY {order}"
    return Case(f"join-{how}-{left}", command, query, shapes)


def dedup(name: str, flags: str, first: str) -> Case:
    query = f"""FROM lineitem WHERE l_orderkey IS NOT NULL
                QUALIFY row_number() OVER (PARTITION BY l_orderkey ORDER BY {first}) = 1
                ORDER BY l_orderkey"""
    command = f"dedup {{lineitem}} --key l_orderkey {flags} --skip-bad 1000000000"
    return Case(name, command, query, tuple(SHAPES))


CASES = [
    Case(
        "sort",
        "sort {lineitem} --by l_shipdate,l_partkey",
        "FROM lineitem ORDER BY l_shipdate, l_partkey, rowid",
        ("plain",),
    ),
    Case(
        "sort-nulls",
        "sort {lineitem} --by l_orderkey,l_extendedprice:desc,l_shipmode",
        """FROM lineitem
           ORDER BY l_orderkey NULLS FIRST, l_extendedprice DESC NULLS LAST, l_shipmode, rowid""",
    ),
    dedup("dedup", "", "rowid"),
    dedup("dedup-latest", "--latest l_shipdate", "l_shipdate DESC, rowid DESC"),
    Case("dedup-refuses-nulls", "dedup {lineitem} --key l_orderkey", "", error="l_orderkey"),
    join("inner", "lineitem", "orders", tuple(SHAPES)),
    join("left", "orders", "lineitem"),
    join("full", "lineitem", "orders"),
    join("anti", "lineitem", "orders"),
]


def summary(rows: DuckDBPyRelation) -> tuple[object, ...]:
    sums = rows.select("*, row_number() OVER ()").aggregate("count(*), sum(hash(*COLUMNS(*)))")
    return (*sums.fetchall(), rows.columns, list(map(str, rows.types)))


def read(
    connection: DuckDBPyConnection, bench: Bench, format: str, like: DuckDBPyRelation
) -> DuckDBPyRelation:
    files, types = list(map(str, bench.parts())), dict(zip(like.columns, map(str, like.types)))
    if format == "parquet":
        return connection.read_parquet(files)
    if format == "jsonl":
        return connection.read_json(files, columns=types, format="newline_delimited")
    separator = "\t" if format == "tsv" else ","
    # DuckDB would guess that nothing is quoted if its sample of rows has no quote.
    return connection.read_csv(files, header=True, sep=separator, quotechar='"', dtype=types)


def check(bench: Bench) -> Iterator[bool]:
    sources = {
        table: parquet.tpch(table, bench.scale, bench.scratch / "tpch") for table in SHAPES["plain"]
    }
    for shape, tables in SHAPES.items():
        with parquet.connect() as connection:
            for table, cells in tables.items():
                connection.execute(
                    f"CREATE TABLE {table} AS SELECT {cells} FROM '{sources[table]}'"
                )
            yield from check_shape(bench, connection, shape)


def check_shape(bench: Bench, connection: DuckDBPyConnection, shape: str) -> Iterator[bool]:
    expected: dict[str, tuple[object, ...]] = {}
    for format, options in FORMATS.items():
        cases = {f"{shape}/{format}/{case.name}": case for case in CASES if shape in case.shapes}
        cases = {name: case for name, case in cases.items() if bench.wants(name)}
        if not cases:
            continue
        files = {table: f"{table}.{format}" for table in SHAPES[shape]}
        for table, file in files.items():
            connection.execute(f"COPY {table} TO '{bench.scratch / file}' ({options})")
        for name, case in cases.items():
            error = bench.run(case.command.format(**files))
            if case.error:
                is_refused = case.error in (error or "") and not bench.output.exists()
                yield report(name, None if is_refused else error or "it succeeded")
            elif error:
                yield report(name, error)
            else:
                rows = connection.sql(case.query)
                wanted = expected[case.name] = expected.get(case.name) or summary(rows)
                found = summary(read(connection, bench, format, rows))
                yield report(name, None if found == wanted else f"{found}, but DuckDB has {wanted}")
        for file in files.values():
            (bench.scratch / file).unlink()
