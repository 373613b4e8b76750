"""The jobs in ClickHouse."""

from functools import partial
from typing import Any

import chdb

from . import (
    FLOW,
    KEYWORD,
    LEVELS,
    LOG_FIELDS,
    SESSION_GAP,
    TOP,
    Task,
    literal,
    pagerank,
    serve,
    tables,
)

Settings = dict[str, str | int]

IN_ORDER: Settings = {"parallelize_output_from_storages": 0}
"""Rows stay in input order. They are still parsed and printed on all threads."""


SPACES: Settings = {
    "format_csv_delimiter": " ",
    "input_format_csv_allow_whitespace_or_tab_as_delimiter": 1,
}


def scan(path: str, columns: str, form: str = "TSV") -> str:
    return f"file({literal(path)}, {form}, {literal(columns)})"


def query(connection: Any, task: Task, settings: Settings) -> str:
    """Adds the settings that the query needs."""
    lines = scan(task.input, "line String", "LineAsString")
    scores = scan(task.input, "team String, item String, score Int32")
    match task.job:
        case "sort" if task.order:
            return f"SELECT * FROM file({literal(task.input)}) ORDER BY {', '.join(task.order)}"
        case "reduce-join" | "map-join":
            return join(task, settings)
        case "secondary-sort" | "comparator" | "stateful-reducer":
            return sorted_pairs(task, settings)
        case "wide-key":
            return f"SELECT * FROM {scores} ORDER BY team, score DESC, item DESC"
        case "sort":
            return f"SELECT line FROM {lines} ORDER BY line"
        case "custom-writer":
            return f"SELECT concat('<loc>', line, '</loc>') FROM {lines} ORDER BY line"
        case "log-partition" | "log-split":
            test = ">" if task.job == "log-split" else "="
            return f"""SELECT line FROM {lines}
                       ORDER BY position(line, {literal(KEYWORD)}) {test} 0, line"""
        case "word-count":
            return f"""SELECT arrayJoin(splitByChar(' ', line)) AS word, count() FROM {lines}
                       GROUP BY word ORDER BY word"""
        case "sessions":
            settings |= SPACES
            return sessions(scan(task.input, ", ".join(f"{f} String" for f in LOG_FIELDS), "CSV"))
        case "dedup":
            settings |= IN_ORDER
            return f"""SELECT argMax(line, simpleJSONExtractInt(line, 'version') * 4294967296 + n)
                       FROM (SELECT line, toInt64(rowNumberInAllBlocks()) AS n FROM {lines})
                       GROUP BY simpleJSONExtractString(line, 'id') AS id ORDER BY id"""
        case "top-n":
            settings |= IN_ORDER
            rank = "toInt64(rowNumberInAllBlocks()) - toInt64(score) * 4294967296"
            return f"""SELECT team, item, score FROM (SELECT *, {rank} AS rank FROM {scores})
                       ORDER BY team, rank LIMIT {TOP} BY team"""
        case "flow":
            return FLOW.format(scan(task.input, "phone Int64, up UInt32, down UInt32"))
        case "inverted-index":
            settings |= IN_ORDER
            return f"""SELECT arrayJoin(splitByChar(' ', line)) AS word,
                              arrayCompact(arraySort(groupArray(toUInt32(start)))) AS postings
                       FROM (SELECT line, sum(length(line) + 1) OVER (ROWS UNBOUNDED PRECEDING)
                                          - length(line) - 1 AS start FROM {lines})
                       GROUP BY word ORDER BY word"""
        case "common-friends":
            settings["format_csv_delimiter"] = ":"
            people = scan(task.input, "person String, list String", "CSV")
            return f"""WITH lists AS (SELECT person, splitByChar(',', list) AS friends
                                      FROM {people})
                       SELECT a.person, friend, arrayStringConcat(
                           arraySort(arrayIntersect(a.friends, b.friends)), ',') AS shared
                       FROM (SELECT *, arrayJoin(arrayFilter(f -> f > person, friends)) AS friend
                             FROM lists) a JOIN lists b ON friend = b.person
                       WHERE shared != '' ORDER BY a.person, friend"""
        case "pagerank":
            return pagerank.query(
                scan(task.input, "src Int32, dst Int32"),
                lambda name, rows: connection.query(f"CREATE TABLE {name} ENGINE Memory AS {rows}"),
                lambda sql: list(map(int, connection.query(sql, "TSV").bytes().split())),
                "intDiv({}, {})",
            )
        case "table-sort" | "table-dedup" if task.mode == "lines":
            return query_lines(task, lines)
        case "table-sort" | "table-dedup" | "table-join" | "table-upsert":
            given = tables.TABLES[task.table]
            rows = table(task, task.input, given.columns)
            other = table(task, task.products, tables.other_columns(task))
            # `argMax` passes over a null, unless it is in a tuple.
            latest = "argMax(tuple({}), s.stamp).1" if given.nullable else "argMax({}, s.stamp)"
            return tables.query(task, rows, other, latest)
    raise ValueError(f"no query for {task.job}")


def query_lines(task: Task, lines: str) -> str:
    given = tables.TABLES[task.table]

    def cell(name: str) -> str:
        is_number = given.columns[name] == tables.BIGINT
        if task.form == "jsonl":
            return f"simpleJSONExtract{'Int' if is_number else 'String'}(line, '{name}')"
        text = f"splitByChar(',', line, {given.position('stamp')})[{given.position(name)}]"
        return f"toInt64OrZero({text})" if is_number else text

    return tables.query_lines(task, lines, cell(given.key), cell("stamp"), "argMax")


def table(task: Task, path: str, columns: dict[str, str]) -> str:
    form = {"csv": "CSVWithNames", "jsonl": "JSONEachRow", "parquet": "Parquet"}[task.form]
    nullable = tables.TABLES[task.table].nullable
    declared = (
        f"{name} {f'Nullable({kind})' if name in nullable else kind}"
        for name, kind in columns.items()
    )
    return scan(path, ", ".join(declared), form)


def join(task: Task, settings: Settings) -> str:
    """Looks names up in an array. A JOIN would not keep the order, so the sort would move names."""
    orders = scan(task.input, "id UInt32, pid UInt32, amount UInt32")
    products = scan(task.products, "pid UInt32, pname String")
    if task.job == "map-join":
        settings |= IN_ORDER
    else:
        orders = f"(SELECT * FROM {orders} ORDER BY bitShiftLeft(toUInt64(pid), 32) + id)"
    return f"""WITH (SELECT groupArrayInsertAt(pname, pid) FROM {products}) AS names
               SELECT id, names[pid + 1], amount FROM {orders}"""


def sorted_pairs(task: Task, settings: Settings) -> str:
    """One 64-bit key sorts faster than two columns do, and the more so in large blocks."""
    settings |= SPACES
    pairs = scan(task.input, "a Int32, b Int32", "CSV")
    if task.job == "stateful-reducer":
        return f"SELECT a, b, dense_rank() OVER (ORDER BY a) FROM {pairs} ORDER BY a, b"
    settings.setdefault("max_block_size", 1 << 20)
    low, b = "b + 2147483648", "toUInt32(key) - 2147483648"
    if task.job == "comparator":
        low, b = "2147483647 - b", "2147483647 - toUInt32(key)"
    keys = f"SELECT toInt64(a) * 4294967296 + ({low}) AS key FROM {pairs} ORDER BY key"
    return f"SELECT toInt32(bitShiftRight(key, 32)), toInt32({b}) FROM ({keys})"


def sessions(log: str) -> str:
    """Cuts each client's sorted array of times, which needs no window."""
    rfc_3339 = "'%Y-%m-%dT%H:%i:%SZ', 'UTC'"
    return f"""
        SELECT client, formatDateTime(toDateTime(session[1]), {rfc_3339}),
               formatDateTime(toDateTime(session[-1]), {rfc_3339}), length(session)
        FROM (SELECT client, arraySort(groupArray(toUInt32(
                         parseDateTime(time || zone, '[%d/%b/%Y:%H:%i:%S%z]', 'UTC')))) AS times
              FROM {log} GROUP BY client)
        ARRAY JOIN arraySplit((t, gap) -> gap > {SESSION_GAP}, times, arrayDifference(times))
            AS session
        ORDER BY client, session[1]"""


def shares(budget: int) -> Settings:
    """It has no one limit that it works within, so each part gets a share."""
    return {
        "max_bytes_before_external_sort": budget // 4,
        "max_bytes_ratio_before_external_sort": 0,
        "max_bytes_before_external_group_by": budget // 2,
        "max_bytes_ratio_before_external_group_by": 0,
        "min_chunk_bytes_for_parallel_parsing": 1 << 20,
        "input_format_parquet_memory_high_watermark": budget // 8,
        "input_format_parquet_memory_low_watermark": budget // 64,
        "output_format_parquet_row_group_size_bytes": budget // 16,
        "max_bytes_in_join": budget // 2,
        "join_algorithm": "grace_hash",
        "max_block_size": 8192,
        "input_format_parquet_max_block_size": 8192,
        "min_external_sort_block_bytes": budget // 4,
        "prefer_external_sort_block_bytes": 1 << 20,
    }


def run(connection: Any, task: Task) -> None:
    settings: Settings = {
        "output_format_parquet_compression_method": "snappy",
        "output_format_parquet_write_bloom_filter": 0,
        "output_format_parquet_write_checksums": 0,
        "output_format_parquet_max_dictionary_size": 65536,
        "output_format_parquet_row_group_size": 131072,
        "output_format_compression_level": LEVELS.get(task.form, 3),
        # Or it copies rows into larger blocks before it writes them.
        "min_insert_block_size_rows": 0,
        "min_insert_block_size_bytes": 0,
        "format_custom_escaping_rule": "Raw",
        "format_custom_field_delimiter": ",",
        "format_tsv_null_representation": "",
    }
    if task.budget:
        settings |= shares(task.budget)
    select = query(connection, task, settings)
    form = {"parquet": "Parquet", "csv": "CustomSeparatedWithNames", "jsonl": "JSONEachRow"}.get(
        task.form
    )
    if task.form == "csv" and tables.TABLES[task.table].needs_quotes:
        form = "CSVWithNames"
    if form is None or task.mode == "lines":
        form = "TSVRaw" if task.separator == "\t" else "CSV"
    given = ", ".join(f"{name} = {value!r}" for name, value in settings.items())
    connection.query(f"SET {given}")
    connection.query(f"INSERT INTO FUNCTION file({literal(task.output)}, {form}) {select}")


if __name__ == "__main__":
    # Like an import, the start of its server is left out of the time.
    address = f":memory:?tmp_path={Task.given().spills}"
    server = chdb.connect(address)  # type: ignore[no-untyped-call]
    serve(partial(run, server))
