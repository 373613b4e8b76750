"""The jobs in DuckDB."""

import duckdb

from . import (
    FLOW,
    KEYWORD,
    LOG_FIELDS,
    LOG_TIME,
    RFC_3339,
    SESSION_GAP,
    TOP,
    Task,
    literal,
    pagerank,
    serve,
    tables,
)


def scan(path: str, columns: dict[str, str], separator: str = "\t", quote: str = "") -> str:
    return f"""read_csv({literal(path)}, columns={columns}, auto_detect=false, header=false,
                        delim='{separator}', quote='{quote}', escape='')"""


def query(connection: duckdb.DuckDBPyConnection, task: Task) -> str:
    lines = scan(task.input, {"line": "TEXT"})
    pairs = scan(task.input, {"a": "INT", "b": "INT"}, " ")
    scores = scan(task.input, {"team": "TEXT", "item": "TEXT", "score": "INT"})
    match task.job:
        case "sort" if task.order:
            return sorted_table(task)
        case "rewrite":
            columns = tables.TABLES[task.table].columns if task.table else {}
            return f"FROM {table(task, task.input, columns)}"
        case "timelines":
            # The rows are in order already, so this window streams and sorts nothing again.
            return f"""SELECT *, if(user_id = lag(user_id) OVER (),
                                    epoch_us(occurred_at) - lag(epoch_us(occurred_at)) OVER (),
                                    NULL) AS micros_since_previous
                       FROM ({sorted_table(task)})"""
        case "reduce-join" | "map-join":
            orders = scan(task.input, {"id": "INT", "pid": "INT", "amount": "INT"})
            products = scan(task.products, {"pid": "INT", "pname": "TEXT"})
            # Even with no ORDER BY, a join does not keep the input's order.
            order = "id" if task.job == "map-join" else "pid, id"
            return f"""SELECT id, pname, amount FROM {orders} o LEFT JOIN {products} p USING (pid)
                       ORDER BY {order}"""
        case "secondary-sort":
            return f"FROM {pairs} ORDER BY a, b"
        case "comparator":
            return f"FROM {pairs} ORDER BY a, b DESC"
        case "stateful-reducer":
            return f"SELECT a, b, dense_rank() OVER (ORDER BY a) FROM {pairs} ORDER BY a, b"
        case "wide-key":
            return f"FROM {scores} ORDER BY team, score DESC, item DESC"
        case "sort":
            return f"FROM {lines} ORDER BY line"
        case "custom-writer":
            return f"SELECT '<loc>' || line || '</loc>' FROM (FROM {lines} ORDER BY line)"
        case "log-partition" | "log-split":
            order = "DESC" if task.job == "log-partition" else "ASC"
            return f"FROM {lines} ORDER BY contains(line, {literal(KEYWORD)}) {order}, line"
        case "word-count":
            return f"""SELECT word, count(*)
                       FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {lines})
                       GROUP BY word ORDER BY word"""
        case "sessions":
            return sessions(scan(task.input, dict.fromkeys(LOG_FIELDS, "TEXT"), " ", '"'))
        case "dedup":
            return f"""SELECT arg_max(line, fields[2]::BIGINT * 4294967296 + ordinality)
                       FROM (SELECT *, json_extract_string(line, ['id', 'version']) AS fields
                             FROM {lines} WITH ORDINALITY)
                       GROUP BY fields[1] ORDER BY fields[1]"""
        case "top-n":
            return f"""SELECT team, unnest(best, recursive := true) FROM (
                           SELECT team, arg_max({{item: item, score: score}},
                                                score::BIGINT * 4294967296 - ordinality,
                                                {TOP}) AS best
                           FROM {scores} WITH ORDINALITY GROUP BY team ORDER BY team)"""
        case "flow":
            return FLOW.format(scan(task.input, {"phone": "BIGINT", "up": "INT", "down": "INT"}))
        case "inverted-index":
            return f"""SELECT word, list_sort(list_distinct(list(start))) FROM (
                           SELECT unnest(string_split(line, ' ')) AS word, start FROM (
                               SELECT line, sum(strlen(line) + 1) OVER (ROWS UNBOUNDED PRECEDING)
                                            ::BIGINT - strlen(line) - 1 AS start FROM {lines}))
                       GROUP BY word ORDER BY word"""
        case "common-friends":
            people = scan(task.input, {"person": "TEXT", "friends": "TEXT"}, ":")
            return f"""WITH lists AS (SELECT person,
                                             list_sort(string_split(friends, ',')) AS friends
                                      FROM {people})
                       SELECT a.person, b.person, array_to_string(
                           list_filter(a.friends, lambda f: list_contains(b.friends, f)),
                           ',') AS shared
                       FROM (SELECT *, unnest(friends) AS friend FROM lists) a
                       JOIN lists b ON friend = b.person
                       WHERE friend > a.person AND shared != '' ORDER BY a.person, b.person"""
        case "pagerank":
            return pagerank.query(
                scan(task.input, {"src": "INT", "dst": "INT"}),
                lambda name, rows: connection.execute(f"CREATE TABLE {name} AS {rows}"),
                lambda statement: connection.execute(statement).fetchone() or (),
                "({} // {})",
            )
        case "table-sort" | "table-dedup" if task.mode == "lines":
            return query_lines(task, lines)
        case "table-sort" | "table-dedup" | "table-join" | "table-upsert":
            given = tables.TABLES[task.table]
            rows = table(task, task.input, given.columns)
            other = table(task, task.products, tables.other_columns(task))
            return tables.query(task, rows, other, "arg_max_null({}, s.stamp)")
    raise ValueError(f"no query for {task.job}")


def query_lines(task: Task, lines: str) -> str:
    given = tables.TABLES[task.table]
    keys = f"string_split(line, ',')[{given.position(given.key)}:{given.position('stamp')}]"
    if task.form == "jsonl":
        keys = f"json_extract_string(line, ['{given.key}', 'stamp'])"
    keyed = f"(SELECT line, {keys} AS keys FROM {lines})"
    key, stamp = (f"coalesce(try_cast(keys[{n}] AS BIGINT), 0)" for n in (1, 2))
    key = key if given.has_number_key else "keys[1]"
    return tables.query_lines(task, keyed, key, stamp, "arg_max")


def table(task: Task, path: str, columns: dict[str, str]) -> str:
    match task.form:
        case "csv":
            return f"""read_csv({literal(path)}, columns={columns}, auto_detect=false, header=true,
                                quote='"', escape='"')"""
        case "jsonl":
            return f"read_ndjson({literal(path)}, columns={columns})"
    return f"read_parquet({literal(path)})"


def sorted_table(task: Task) -> str:
    return f"FROM read_parquet({literal(task.input)}) ORDER BY {', '.join(task.order)}"


def sessions(log: str) -> str:
    """Keeps each session's first and last request, which beats numbering and grouping them all."""
    return f"""
        WITH requests AS (
            SELECT client, epoch(strptime("time" || "zone", '{LOG_TIME}'))::BIGINT AS t FROM {log}
        ), edges AS (
            SELECT client, t, row_number() OVER w AS n,
                   coalesce(t - lag(t) OVER w > {SESSION_GAP}, true) AS opens,
                   coalesce(lead(t) OVER w - t > {SESSION_GAP}, true) AS closes
            FROM requests WINDOW w AS (PARTITION BY client ORDER BY t) QUALIFY opens OR closes
        )
        SELECT client,
               strftime(make_timestamp(t * 1000000), '{RFC_3339}'),
               strftime(make_timestamp(if(closes, t, lead(t) OVER w) * 1000000), '{RFC_3339}'),
               if(closes, 1, lead(n) OVER w - n + 1)
        FROM edges WINDOW w AS (PARTITION BY client ORDER BY n) QUALIFY opens ORDER BY client, t"""


def run(task: Task) -> None:
    connection = duckdb.connect(config={"temp_directory": task.spills})
    connection.execute("SET enable_progress_bar = false")
    # It cannot tell the files' sizes, and would build its hash table of the orders.
    connection.execute("SET disabled_optimizers = 'build_side_probe_side'")
    if task.job in ("table-dedup", "table-join", "table-upsert"):
        connection.execute("SET preserve_insertion_order = false")
    if "serial" in task.mode:
        connection.execute("SET threads = 1")
    if task.budget:
        connection.execute(f"SET memory_limit = '{task.budget}B'")
    options = f"FORMAT csv, HEADER false, DELIMITER '{task.separator}', QUOTE '', ESCAPE ''"
    if task.form == "csv" and task.mode != "lines":
        options = "FORMAT csv"
    elif task.form == "jsonl" and task.mode != "lines":
        options = "FORMAT json"
    elif task.form == "parquet":
        options = "FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false"
        options += ", PARQUET_VERSION v2" if "v2" in task.mode else ""
    connection.execute(f"COPY ({query(connection, task)}) TO {literal(task.output)} ({options})")


if __name__ == "__main__":
    serve(run)
