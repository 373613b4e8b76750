"""TPC-H and a clickstream as Parquet, and a digest of the rows of a table."""

import hashlib
import subprocess
import sys
from pathlib import Path

import duckdb

from .peers import literal

EVENTS, USERS = 4_000_000, 200_000
"""At scale 1."""


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def tpch(table: str, scale: float, directory: Path) -> Path:
    command: list[str | Path] = [Path(sys.executable).with_name("tpchgen-cli"), "parquet", "-q"]
    subprocess.run([*command, "-s", f"{scale:g}", "-T", table, "-o", directory], check=True)
    return directory / f"{table}.parquet"


def project(table: Path, columns: tuple[str, ...], output: Path) -> None:
    with connect() as connection:
        query = f"SELECT {', '.join(columns)} FROM {literal(str(table))}"
        connection.execute(f"COPY ({query}) TO {literal(str(output))}")


def sorted_shards(lineitem: Path, directory: Path) -> None:
    """Eight files by `l_partkey`, each with some rows of every part."""
    directory.mkdir()
    with connect() as connection:
        for shard in range(8):
            rows = f"FROM {literal(str(lineitem))} WHERE hash(l_orderkey) % 8 = {shard}"
            file = literal(str(directory / f"{shard}.parquet"))
            connection.execute(f"COPY ({rows} ORDER BY l_partkey) TO {file}")


def events(scale: float, directory: Path) -> None:
    """A shop's clickstream in order of time: 22 columns, and no two events at the same instant."""
    users, path = max(1, round(USERS * scale)), directory / "events.parquet"
    with connect() as connection:
        connection.execute(f"""
            CREATE MACRO draw(i, salt, n) AS (hash(i * 100 + salt) % n::UBIGINT)::BIGINT;
            CREATE MACRO skewed(i, salt, n) AS draw(i, salt, 1 + draw(i, salt + 50, n));
            CREATE MACRO pick(i, salt, words) AS words[1 + skewed(i, salt, len(words))];
            COPY (
                SELECT md5('event' || i)::UUID AS event_id,
                       md5('user' || u)::UUID AS user_id,
                       u * 1000 + i // 500000 AS session_id,
                       to_timestamp(1767225600) + to_microseconds(i * 600000 + draw(i, 2, 600000))
                           AS occurred_at,
                       occurred_at::DATE AS date,
                       pick(i, 3, ['view', 'click', 'search', 'cart', 'buy']) AS kind,
                       '/products/' || skewed(i, 4, 50000) AS page,
                       if(draw(i, 5, 3) = 0, 'https://example.org/' || skewed(i, 6, 5000), NULL)
                           AS referrer,
                       if(kind = 'search', 'term ' || draw(i, 7, 1000000), NULL) AS query,
                       pick(u, 8, ['US', 'CN', 'IN', 'DE', 'BR', 'JP', 'FR', 'NG']) AS country,
                       'city ' || skewed(u, 9, 2000) AS city,
                       pick(u, 10, ['phone', 'desktop', 'tablet']) AS device,
                       pick(u, 11, ['Chrome', 'Safari', 'Edge', 'Firefox']) AS browser,
                       if(draw(i, 12, 5) = 0, draw(i, 13, 300)::INT, NULL) AS campaign_id,
                       skewed(i, 4, 50000) AS product_id,
                       (1 + skewed(i, 14, 5))::INT AS quantity,
                       if(kind IN ('cart', 'buy'), (draw(product_id, 15, 99999) * 0.01), NULL)
                           ::DECIMAL(12, 2) AS price,
                       pick(u, 8, ['USD', 'CNY', 'INR', 'EUR', 'BRL', 'JPY', 'EUR', 'NGN'])
                           AS currency,
                       skewed(i, 16, 60000)::INT AS duration_ms,
                       draw(i, 17, 1000000000) / 1e9 AS score,
                       pick(i, 18, [200, 304, 404, 500])::SMALLINT AS status,
                       draw(u, 19, 4) > 0 AS signed_in
                FROM (SELECT i, skewed(i, 1, {users}) AS u FROM range({round(EVENTS * scale)}) t(i))
            ) TO '{path}'""")


def digest(query: str, order: tuple[str, ...]) -> str:
    """Of the names and types, the rows, and the order of these columns. Ties may be in any order."""
    with connect() as connection:
        table = connection.sql(query)
        table.create_view("output")
        position = "row_number() OVER ()" if order else "0"
        sums = connection.sql(
            f"""SELECT count(*), sum(row_hash), sum(hash({", ".join(("position", *order))}))
                FROM (SELECT *, hash(*COLUMNS(*)) AS row_hash, {position} AS position
                      FROM output)""",
        )
        summary = (table.columns, list(map(str, table.types)), sums.fetchall())
    return hashlib.sha256(repr(summary).encode()).hexdigest()
