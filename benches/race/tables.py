"""Generates the tables that the table commands race on, and digests the rows of their outputs."""

import subprocess
from pathlib import Path

from . import parquet
from .cases import Case
from .peers import literal
from .peers.tables import BIGINT, DETAILS, TABLES

MACROS = """
    CREATE MACRO draw(i, salt, n) AS (hash(i * 100 + salt) % n::UBIGINT)::BIGINT;
    CREATE MACRO skewed(i, salt, n) AS draw(i, salt, 1 + draw(i, salt + 50, n));
    CREATE MACRO stamp_of(i) AS i * 2654435761 % 4294967296;
    CREATE MACRO account_of(n) AS md5('account' || n)::UUID::TEXT;
    CREATE MACRO word(n) AS 'w' || hex(hash(n))[:2 + n % 7];
"""


def sales(rows: int, details: dict[str, str]) -> tuple[str, str]:
    """Ten sales for each customer, in no order. Details have few values or many."""
    more = ""
    for n, (name, kind) in enumerate(details.items()):
        number = f"draw(i, {n + 2}, {5 * 7 ** (n // 2)})"
        text = f"'t' || hex(hash({number}))[:{4 + n}]"
        more += f", {number if kind == BIGINT else text} AS {name}"
    return (
        f"""SELECT i + 1 AS id, 1 + draw(i, 0, {rows // 10}) AS customer, stamp_of(i) AS stamp,
                   draw(i, 1, 100000) AS amount {more}
            FROM range({rows}) t(i)""",
        f"""SELECT i + 1 AS customer, 'n' || md5(i::TEXT)[:8 + i % 10] AS name,
                   'region ' || hash(i) % 50 AS region
            FROM range({rows // 10}) t(i) ORDER BY hash(i)""",
    )


def changes(rows: int) -> tuple[str, str]:
    """A log in order of time, with 25 changes to the average account and a tenth to one."""
    accounts = max(1, rows // 25)
    return (
        f"""SELECT account_of(a) AS account, 1767225600000 + i * 7 AS stamp,
                   ['update', 'update', 'update', 'insert', 'delete'][1 + draw(i, 2, 5)] AS op,
                   if(op = 'delete', NULL, word(a) || draw(i, 3, 100) || '@example.org') AS email,
                   if(draw(i, 4, 3) = 0, NULL, draw(i, 5, 2000000) - 1000000) AS balance
            FROM (SELECT i, if(draw(i, 0, 10) = 0, 0, skewed(i, 1, {accounts})) AS a
                  FROM range({rows}) t(i))""",
        f"""SELECT account_of(i) AS account, 'plan ' || draw(i, 6, 4) AS plan,
                   1500000000 + draw(i, 7, 200000000) AS opened
            FROM range({accounts}) t(i)""",
    )


def documents(rows: int) -> tuple[str, str]:
    """Pages of 1 to 7 KB with commas, quotes and line breaks. A tenth were fetched twice."""
    sentence = "array_to_string([word(skewed(i * 50 + n, 0, 30000)) for n in range(12)], ' ')"
    return (
        f"""WITH sentences AS (
                SELECT i AS number, if(i % 9 = 0, '"' || s || '",', s || if(i % 5 = 0, chr(10), '.'))
                           AS sentence
                FROM (SELECT i, {sentence} AS s FROM range(100000) t(i))
            ), bodies AS (
                SELECT i, string_agg(sentence, ' ' ORDER BY place) AS body
                FROM (SELECT i, unnest(range(12 + draw(i, 3, 70))) AS place FROM range({rows}) t(i))
                JOIN sentences ON number = draw(i * 100 + place, 2, 100000) GROUP BY i
            )
            SELECT 'https://site' || skewed(page, 1, 500) || '.example.org/articles/'
                       || word(page) || '/' || page AS url,
                   stamp_of(i) AS stamp, 'site' || skewed(page, 1, 500) AS site, body
            FROM (SELECT *, if(i % 10 = 9, draw(i, 0, i), i) AS page FROM bodies) ORDER BY i""",
        "SELECT 'site' || i AS site, 'licence ' || i % 7 AS licence FROM range(500) t(i)",
    )


def generate(name: str, form: str, scale: float, directory: Path) -> None:
    rows = max(10, round(TABLES[name].rows * scale))
    match name:
        case "changes":
            queries = changes(rows)
        case "documents":
            queries = documents(rows)
        case _:
            queries = sales(rows, DETAILS if name == "wide" else {})
    directory.mkdir()
    with parquet.connect() as connection:
        connection.execute(MACROS)
        for stem, query in zip(("rows", "other"), queries, strict=True):
            connection.execute(f"COPY ({query}) TO {literal(f'{directory}/{stem}.{form}')}")


def generate_upsert(scale: float, share: float, mr: Path, directory: Path) -> None:
    """The wide table as mr sorts it by id, and later rows for 1% of its ids, among the last `share`."""
    generate("wide", "parquet", scale, directory)
    rows, unsorted = directory / "rows.parquet", directory / "unsorted.parquet"
    rows.rename(unsorted)
    subprocess.run([mr, "sort", unsorted, "--by", "id", "--output-file", rows, "-q"], check=True)
    unsorted.unlink()
    first = round(TABLES["wide"].rows * scale * (1 - share))
    changes = f"""SELECT * REPLACE (stamp + 4294967296 AS stamp, amount + 1 AS amount)
                  FROM {literal(str(rows))} WHERE id > {first} AND hash(id) % {round(100 * share)} = 0
                  ORDER BY stamp"""
    with parquet.connect() as connection:
        connection.execute(f"COPY ({changes}) TO {literal(f'{directory}/other.parquet')}")


def digest(case: Case, files: list[Path]) -> str:
    """Of the rows in any format, and of their order if the job has one."""
    table = TABLES[case.data.shape]
    columns = table.joined if case.job == "join" else table.columns
    paths = [str(file) for file in files]
    match case.data.layout:
        case "csv":
            text = dict.fromkeys(columns, "VARCHAR")
            rows = f"""read_csv({paths}, columns={text}, header=false, auto_detect=false,
                                quote='"', escape='"', parallel={not table.needs_quotes})
                       WHERE stamp != 'stamp'"""
        case "jsonl":
            rows = f"read_ndjson({paths}, columns={columns})"
        case _:
            rows = f"read_parquet({paths})"
    cells = ", ".join(f"{name}::{kind} AS {name}" for name, kind in columns.items())
    return parquet.digest(f"SELECT {cells} FROM {rows}", case.order)
