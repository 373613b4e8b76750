"""The tables that the table commands race on, and the SQL that all engines share for them.

No two rows have the same `stamp`, so each job has one result. Only a sort has an order.
"""

from dataclasses import dataclass

from . import Task

BIGINT, VARCHAR = "BIGINT", "VARCHAR"


@dataclass(frozen=True)
class Table:
    """It is sorted by its key and its stamp, and each key keeps its row of the latest stamp."""

    rows: int
    """At scale 1."""
    columns: dict[str, str]
    key: str
    other: dict[str, str]
    """The columns of the table that it is joined to, on the first of them."""
    nullable: tuple[str, ...] = ()
    needs_quotes: bool = False

    @property
    def on(self) -> str:
        return next(iter(self.other))

    @property
    def joined(self) -> dict[str, str]:
        return self.columns | self.other

    @property
    def has_number_key(self) -> bool:
        return self.columns[self.key] == BIGINT

    def position(self, column: str) -> int:
        """Counted from 1."""
        return list(self.columns).index(column) + 1

    def order(self, key: str, stamp: str) -> str:
        """One 64-bit key sorts faster than two columns do."""
        return f"{key} * 4294967296 + {stamp}" if self.has_number_key else f"{key}, {stamp}"


SALES = dict.fromkeys(["id", "customer", "stamp", "amount"], BIGINT)
CUSTOMERS = {"customer": BIGINT, "name": VARCHAR, "region": VARCHAR}
DETAILS = {f"c{n}": BIGINT if n % 2 else VARCHAR for n in range(16)}

TABLES = {
    "narrow": Table(4_000_000, SALES, "customer", CUSTOMERS),
    "wide": Table(800_000, SALES | DETAILS, "customer", CUSTOMERS),
    "changes": Table(
        1_500_000,
        {"account": VARCHAR, "stamp": BIGINT, "op": VARCHAR, "email": VARCHAR, "balance": BIGINT},
        "account",
        {"account": VARCHAR, "plan": VARCHAR, "opened": BIGINT},
        nullable=("email", "balance"),
    ),
    "documents": Table(
        40_000,
        {"url": VARCHAR, "stamp": BIGINT, "site": VARCHAR, "body": VARCHAR},
        "url",
        {"site": VARCHAR, "licence": VARCHAR},
        needs_quotes=True,
    ),
}


def other_columns(task: Task) -> dict[str, str]:
    """Those of the job's second table. An upsert's changes have those of the first."""
    table = TABLES[task.table]
    return table.columns if task.job == "table-upsert" else table.other


def query(task: Task, rows: str, other: str, latest: str) -> str:
    """`latest` is a template for a column's value at the greatest stamp of a group."""
    table = TABLES[task.table]
    match task.job:
        case "table-sort":
            return f"SELECT * FROM {rows} ORDER BY {table.order(table.key, 'stamp')}"
        case "table-upsert":
            kept = f"SELECT * FROM {rows} WHERE id NOT IN (SELECT id FROM {other})"
            if task.engine in ("duckdb", "datafusion"):
                join = "ANTI JOIN" if task.engine == "duckdb" else "LEFT ANTI JOIN"
                kept = f"SELECT s.* FROM {rows} s {join} {other} o ON s.id = o.id"
            return f"{kept} UNION ALL SELECT * FROM {other}"
        case "table-dedup" if task.mode == "two-passes":
            return f"""SELECT * FROM {rows}
                       WHERE stamp IN (SELECT max(stamp) FROM {rows} GROUP BY {table.key})"""
        case "table-dedup":
            cells = (
                f"{f's.{name}' if name == table.key else latest.format(f's.{name}')} AS {name}"
                for name in table.columns
            )
            return f"SELECT {', '.join(cells)} FROM {rows} s GROUP BY s.{table.key}"
    # DataFusion builds its hash table of the left side, and the others of the right.
    sides = [f"{rows} s", f"{other} o"][:: -1 if task.engine == "datafusion" else 1]
    cells = (f"{'s' if name in table.columns else 'o'}.{name} AS {name}" for name in table.joined)
    return f"SELECT {', '.join(cells)} FROM {' JOIN '.join(sides)} ON s.{table.on} = o.{table.on}"


def query_lines(task: Task, lines: str, key: str, stamp: str, arg_max: str) -> str:
    """Parses only the keys, and moves whole lines. A header is one more line, in any place."""
    if task.job == "table-sort":
        return f"SELECT line FROM {lines} ORDER BY {TABLES[task.table].order(key, stamp)}"
    return f"""SELECT {arg_max}(line, s)
               FROM (SELECT line, {key} AS k, {stamp} AS s FROM {lines}) GROUP BY k"""
