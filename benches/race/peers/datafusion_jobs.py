"""The jobs in DataFusion."""

from pathlib import Path

from datafusion import RuntimeEnvBuilder, SessionConfig, SessionContext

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

CODECS = {".gz": "gzip", ".zst": "zstd"}
TABLES = {"csv": "CSV", "jsonl": "JSON", "parquet": "PARQUET"}
TEXT = "VARCHAR"
LINES = {"line": TEXT}


def declare(
    context: SessionContext,
    name: str,
    path: str,
    columns: dict[str, str],
    form: str,
    nullable: tuple[str, ...] = (),
) -> str:
    fields = ", ".join(
        f'"{column}" {kind} {"" if column in nullable else "NOT NULL"}'
        for column, kind in columns.items()
    )
    location = literal(path.removesuffix("*"))
    context.sql(f"CREATE EXTERNAL TABLE {name} ({fields}) LOCATION {location} STORED AS {form}")
    return name


def text(path: str, separator: str = "\t") -> str:
    codec = CODECS.get(Path(path).suffix, "uncompressed")
    return f"CSV OPTIONS (has_header false, delimiter '{separator}', compression {codec})"


def query(context: SessionContext, task: Task) -> str:
    """Declares the tables that the query reads."""

    def scan(columns: dict[str, str], separator: str = "\t", order: str = "") -> str:
        return declare(
            context, "input", task.input, columns, f"{text(task.input, separator)} {order}"
        )

    def keep_order() -> None:
        """For `row_number() OVER ()`: one thread reads the file."""
        context.sql("SET datafusion.optimizer.repartition_file_scans = false")

    match task.job:
        case "sort" if task.order:
            known = [list(task.order)] if task.mode == "merge" else None
            context.register_parquet("input", task.input, file_sort_order=known)
            return f"SELECT * FROM input ORDER BY {', '.join(task.order)}"
        case "reduce-join" | "map-join":
            scan(dict.fromkeys(["id", "pid", "amount"], "INT"), order="WITH ORDER (id)")
            declare(
                context,
                "products",
                task.products,
                {"pid": "INT", "pname": TEXT},
                text(task.products),
            )
            order = "id" if task.job == "map-join" else "o.pid::BIGINT * 4294967296 + id"
            return f"""SELECT id, pname, amount FROM products p RIGHT JOIN input o ON p.pid = o.pid
                       ORDER BY {order}"""
        case "secondary-sort" | "comparator" | "stateful-reducer":
            scan({"a": "INT", "b": "INT"}, " ")
            key = f"a::BIGINT * 4294967296 {'-' if task.job == 'comparator' else '+'} b"
            if task.job == "stateful-reducer":
                return "SELECT a, b, dense_rank() OVER (ORDER BY a) FROM input ORDER BY a, b"
            return f"SELECT a, b FROM input ORDER BY {key}"
        case "wide-key":
            scan({"team": TEXT, "item": TEXT, "score": "INT"})
            return "SELECT * FROM input ORDER BY team, score DESC, item DESC"
        case "sort":
            return f"SELECT line FROM {scan(LINES)} ORDER BY line"
        case "custom-writer":
            return f"SELECT '<loc>' || line || '</loc>' FROM {scan(LINES)} ORDER BY line"
        case "log-partition" | "log-split":
            order = "DESC" if task.job == "log-partition" else "ASC"
            return f"""SELECT line FROM {scan(LINES)}
                       ORDER BY contains(line, {literal(KEYWORD)}) {order}, line"""
        case "word-count":
            return f"""SELECT word, count(*)
                       FROM (SELECT unnest(string_to_array(line, ' ')) AS word FROM {scan(LINES)})
                       GROUP BY word ORDER BY word"""
        case "sessions":
            return sessions(scan(dict.fromkeys(LOG_FIELDS, TEXT), " "))
        case "dedup":
            # It has no functions on JSON, so it reads and writes all fields.
            keep_order()
            declare(
                context,
                "input",
                task.input,
                {"id": TEXT, "version": "BIGINT", "body": TEXT},
                "JSON",
            )
            return """SELECT id, max(version) AS version,
                             last_value(body ORDER BY version * 4294967296 + n::BIGINT) AS body
                      FROM (SELECT *, row_number() OVER () AS n FROM input)
                      GROUP BY id ORDER BY id"""
        case "top-n":
            keep_order()
            scan({"team": TEXT, "item": TEXT, "score": "INT"})
            return f"""SELECT team, item, score FROM (
                           SELECT *, row_number()
                               OVER (PARTITION BY team ORDER BY score DESC, n) AS place
                           FROM (SELECT *, row_number() OVER () AS n FROM input))
                       WHERE place <= {TOP} ORDER BY team, place"""
        case "flow":
            return FLOW.format(scan({"phone": "BIGINT", "up": "INT", "down": "INT"}))
        case "inverted-index":
            keep_order()
            return f"""SELECT word, array_sort(array_agg(start)) AS postings FROM (
                           SELECT unnest(array_distinct(string_to_array(line, ' '))) AS word, start
                           FROM (SELECT line, sum(octet_length(line) + 1)
                                              OVER (ROWS UNBOUNDED PRECEDING)
                                              - octet_length(line) - 1 AS start FROM {scan(LINES)}))
                       GROUP BY word ORDER BY word"""
        case "common-friends":
            scan({"person": TEXT, "list": TEXT}, ":")
            return """WITH lists AS (SELECT person, string_to_array(list, ',') AS friends
                                     FROM input)
                      SELECT * FROM (
                          SELECT a.person, friend, array_to_string(
                              array_sort(array_intersect(a.friends, b.friends)), ',') AS shared
                          FROM lists b JOIN (SELECT *, unnest(friends) AS friend FROM lists) a
                          ON friend = b.person WHERE friend > a.person)
                      WHERE shared != '' ORDER BY person, friend"""
        case "pagerank":
            return pagerank.query(
                scan({"src": "INT", "dst": "INT"}),
                lambda name, rows: context.sql(f"CREATE TABLE {name} AS {rows}"),
                lambda sql: [n for row in context.sql(sql).to_pylist() for n in row.values()],
                "({} / {})",
            )
        case "table-sort" | "table-dedup" | "table-join" | "table-upsert":
            given, form = tables.TABLES[task.table], TABLES[task.form]
            if task.form == "csv" and given.needs_quotes:
                form += " OPTIONS (newlines_in_values true)"
                # Or it cuts the file inside a cell.
                keep_order()
            return tables.query(
                task,
                declare(context, "given", task.input, given.columns, form, given.nullable),
                declare(context, "other", task.products, tables.other_columns(task), form),
                "last_value({} ORDER BY s.stamp)",
            )
    raise ValueError(f"no query for {task.job}")


def sessions(log: str) -> str:
    return f"""
        WITH requests AS (
            SELECT client, to_unixtime("time" || "zone", '{LOG_TIME}') AS t FROM {log}
        ), pauses AS (
            SELECT client, t, t - lag(t) OVER (PARTITION BY client ORDER BY t) AS pause
            FROM requests
        ), numbered AS (
            SELECT client, t, count(CASE WHEN pause > {SESSION_GAP} THEN 1 END)
                                  OVER (PARTITION BY client ORDER BY t) AS session
            FROM pauses
        )
        SELECT client, to_char(to_timestamp_seconds(min(t)), '{RFC_3339}') AS opened,
               to_char(to_timestamp_seconds(max(t)), '{RFC_3339}') AS closed, count(*)
        FROM numbered GROUP BY client, session ORDER BY client, opened"""


def settings(task: Task) -> dict[str, str | int]:
    chosen: dict[str, str | int] = {
        "execution.parquet.compression": "snappy",
        "execution.parquet.schema_force_view_types": "false",
    }
    if task.job.endswith("join"):
        # It cannot tell the files' rows. The left side is the small one, and all threads share it.
        chosen["optimizer.join_reordering"] = "false"
        chosen["optimizer.hash_join_single_partition_threshold"] = 1 << 40
        chosen["optimizer.hash_join_single_partition_threshold_rows"] = 1 << 40
    if task.job in ("sort", "custom-writer", "log-partition", "log-split"):
        # Views of lines with a common start compare slowly.
        chosen["sql_parser.map_string_types_to_utf8view"] = "false"
    if task.job == "word-count":
        # Or it gives up counting in each thread, because the first words are mostly new.
        chosen["execution.skip_partial_aggregation_probe_ratio_threshold"] = 1
    if task.mode == "merge":
        # It keeps a file's order only if the file has a partition to itself.
        chosen["execution.target_partitions"] = len(list(Path(task.input).parent.iterdir()))
        chosen["optimizer.repartition_file_scans"] = "false"
    elif task.budget or task.mode == "serial":
        # With more partitions, their merges run out of a budget.
        chosen["execution.target_partitions"] = 1
    elif task.job in ("reduce-join", "word-count"):
        chosen["execution.batch_size"] = 1 << 17
    return chosen


def run(task: Task) -> None:
    runtime = RuntimeEnvBuilder().with_temp_file_path(task.spills)
    if task.budget:
        runtime = runtime.with_fair_spill_pool(task.budget)
    config = SessionConfig(
        {f"datafusion.{name}": str(value) for name, value in settings(task).items()}
    )
    context = SessionContext(config, runtime)
    form = (
        "JSON" if task.job == "dedup" else TABLES.get(task.form, text(task.output, task.separator))
    )
    context.sql(
        f"COPY ({query(context, task)}) TO {literal(task.output)} STORED AS {form}"
    ).collect()


if __name__ == "__main__":
    serve(run)
