"""The jobs in Polars."""

from pathlib import Path
from typing import Literal

import polars as pl

from . import (
    KEYWORD,
    LEVELS,
    LOG_FIELDS,
    LOG_TIME,
    RFC_3339,
    SESSION_GAP,
    TOP,
    Task,
    pagerank,
    serve,
    tables,
)

INT, BIGINT, TEXT = pl.Int32(), pl.Int64(), pl.String()
CODECS: dict[str, Literal["gzip", "zstd"]] = {"gz": "gzip", "zst": "zstd"}


def scan(
    path: str, schema: dict[str, pl.DataType], separator: str = "\t", quote: str | None = None
) -> pl.LazyFrame:
    return pl.scan_csv(path, schema=schema, has_header=False, separator=separator, quote_char=quote)


def query(task: Task) -> pl.LazyFrame:
    line = pl.col("line")
    match task.job:
        case "sort" if task.mode == "merge":
            files = sorted(Path(task.input).parent.iterdir())
            return merged([pl.scan_parquet(file) for file in files], task.order[0])
        case "sort" if task.order:
            return pl.scan_parquet(task.input).sort(task.order)
        case "rewrite":
            return table(task, task.input, tables.TABLES[task.table].columns if task.table else {})
        case "reduce-join" | "map-join":
            orders = scan(task.input, {"id": INT, "pid": INT, "amount": INT})
            products = scan(task.products, {"pid": INT, "pname": TEXT})
            if task.job != "map-join":
                # Sorting before the join moves no names.
                orders = orders.sort("pid", maintain_order=True)
            joined = orders.join(
                products, on="pid", how="left", maintain_order="left", build_side="force_right"
            )
            return joined.select("id", "pname", "amount")
        case "secondary-sort":
            return sorted_pairs(task.input)
        case "comparator":
            return sorted_pairs(task.input, b_descends=True)
        case "stateful-reducer":
            return sorted_pairs(task.input).with_columns(group=pl.col("a").rle_id() + 1)
        case "wide-key":
            scores = scan(task.input, {"group": TEXT, "item": TEXT, "score": INT})
            return scores.sort("group", "score", "item", descending=[False, True, True])
        case "sort":
            return pl.scan_lines(task.input).sort(line)
        case "custom-writer":
            return pl.scan_lines(task.input).sort(line).select(pl.format("<loc>{}</loc>", line))
        case "log-partition" | "log-split":
            lines, matches = pl.scan_lines(task.input), line.str.contains(KEYWORD, literal=True)
            first = matches if task.job == "log-partition" else ~matches
            return pl.concat([lines.filter(first).sort(line), lines.filter(~first).sort(line)])
        case "word-count":
            word = line.str.split(" ").explode(empty_as_null=False, keep_nulls=False)
            words = pl.scan_lines(task.input).select(word=word)
            return words.group_by("word").len().sort("word")
        case "sessions":
            return sessions(scan(task.input, dict.fromkeys(LOG_FIELDS, TEXT), " ", '"'))
        case "dedup":
            fields = line.str.json_decode(pl.Struct({"id": TEXT, "version": pl.Int64()}))
            rows = pl.scan_lines(task.input).with_columns(fields=fields).unnest("fields")
            latest = line.max_by(pl.col("version") * 2**32 + pl.col("index"))
            return rows.with_row_index().group_by("id").agg(latest).sort("id").select(line)
        case "top-n":
            scores = scan(task.input, {"group": TEXT, "item": TEXT, "score": INT}).with_row_index()
            rank = pl.col("score").cast(BIGINT) * 2**32 - pl.col("index")
            best = pl.col("item", "score").sort_by("rank", descending=True).head(TOP)
            groups = scores.with_columns(rank=rank).group_by("group").agg(best)
            return groups.sort("group").explode("item", "score")
        case "flow":
            traffic = scan(task.input, dict.fromkeys(["phone", "up", "down"], BIGINT))
            sums = traffic.group_by("phone").sum().with_columns(total=pl.col("up") + pl.col("down"))
            prefix = pl.col("phone") // 10**8
            part = pl.when(prefix.is_between(136, 139)).then(prefix).otherwise(140)
            return sums.sort(part, "total", "phone", descending=[False, True, False])
        case "inverted-index":
            length = line.str.len_bytes() + 1
            postings = pl.scan_lines(task.input).select(
                word=line.str.split(" "), start=length.cum_sum() - length
            )
            starts = pl.col("start").unique(maintain_order=True)
            return postings.explode("word").group_by("word").agg(starts).sort("word")
        case "common-friends":
            return common_friends(scan(task.input, {"person": TEXT, "friends": TEXT}, ":"))
        case "pagerank":
            return ranks(scan(task.input, {"src": INT, "dst": INT}).collect().lazy())
        case "table-sort" | "table-dedup" | "table-join" | "table-upsert":
            return table_command(task)
    raise ValueError(f"no query for {task.job}")


def merged(runs: list[pl.LazyFrame], key: str) -> pl.LazyFrame:
    if len(runs) == 1:
        return runs[0]
    half = len(runs) // 2
    return merged(runs[:half], key).merge_sorted(merged(runs[half:], key), key)


def table(task: Task, path: str, columns: dict[str, str]) -> pl.LazyFrame:
    schema = {name: TEXT if kind == "VARCHAR" else BIGINT for name, kind in columns.items()}
    match task.form:
        case "csv":
            return pl.scan_csv(path, schema=schema)
        case "jsonl":
            return pl.scan_ndjson(path, schema=schema)
    return pl.scan_parquet(path)


def keyed_lines(task: Task) -> pl.LazyFrame:
    given, line = tables.TABLES[task.table], pl.col("line")
    key_type = BIGINT if given.has_number_key else TEXT
    names = [*list(given.columns)[: given.position("stamp")], "rest"]
    fields = line.str.splitn(",", len(names)).struct.rename_fields(names)
    if task.form == "jsonl":
        fields = line.str.json_decode(pl.Struct({given.key: key_type, "stamp": BIGINT}))
    return (
        pl.scan_lines(task.input)
        .with_columns(fields.struct.field(given.key, "stamp"))
        .with_columns(
            pl.col(given.key).cast(key_type, strict=False),
            pl.col("stamp").cast(BIGINT, strict=False).fill_null(0),
        )
    )


def table_command(task: Task) -> pl.LazyFrame:
    given = tables.TABLES[task.table]
    key, stamp = pl.col(given.key), pl.col("stamp")
    rows, kept = table(task, task.input, given.columns), pl.all()
    if task.mode == "lines":
        rows, kept = keyed_lines(task), pl.col("line")
    if task.job == "table-sort":
        order = [key * 2**32 + stamp] if given.has_number_key else [key, stamp]
        return rows.sort(order).select(kept)
    if task.job == "table-join":
        return rows.join(table(task, task.products, given.other), on=given.on)
    if task.job == "table-upsert":
        changes = table(task, task.products, given.columns)
        return pl.concat([rows.join(changes.select("id"), on="id", how="anti"), changes])
    if task.mode == "two-passes":
        return rows.join(rows.group_by(key).agg(stamp.max()), on="stamp", how="semi")
    latest = rows.group_by(key).agg(pl.all().max_by(stamp))
    return latest.select(rows.collect_schema().names()).select(kept)


def common_friends(people: pl.LazyFrame) -> pl.LazyFrame:
    person, friend, friends = pl.col("person"), pl.col("friend"), pl.col("friends")
    lists = people.with_columns(friends.str.split(","))
    pairs = lists.with_columns(friend=friends).explode("friend").filter(friend > person)
    shared = friends.list.set_intersection("friends_right").list.sort().list.join(",")
    return (
        pairs.join(lists, left_on="friend", right_on="person")
        .select(person, friend, shared)
        .filter(friends != "")
        .sort(person, friend)
    )


def ranks(edges: pl.LazyFrame) -> pl.LazyFrame:
    degree, score = pl.col("degree"), pl.col("score")
    ends = pl.concat([edges.select(node="src", degree=1), edges.select(node="dst", degree=0)])
    nodes = ends.group_by("node").sum().collect()
    count = nodes.height
    nodes = nodes.with_columns(old=0, score=pl.lit(pagerank.spread(0, count), BIGINT))
    while True:
        sums = nodes.select(
            (score - pl.col("old")).abs().sum(), linked=score.filter(degree > 0).sum()
        )
        change, linked = sums.row(0)
        if pagerank.has_settled(change):
            ordered = nodes.lazy().sort(score, pl.col("node").cast(TEXT), descending=[True, False])
            return ordered.select("node", score.cast(pl.Float64) / float(pagerank.ONE))
        shares = nodes.lazy().filter(degree > 0).select(src="node", share=score // degree)
        received = edges.join(shares, on="src").group_by(node="dst").agg(pl.col("share").sum())
        new = pagerank.spread(linked, count) + pl.col("share").fill_null(0) // 100 * 85
        joined = nodes.lazy().join(received, on="node", how="left")
        nodes = joined.select("node", degree, old=score, score=new).collect(engine="streaming")


def sorted_pairs(path: str, *, b_descends: bool = False) -> pl.LazyFrame:
    """One 64-bit key sorts faster than two columns do."""
    a, b, key = pl.col("a").cast(pl.Int64), pl.col("b").cast(pl.Int64), pl.col("key")
    low = 2**31 - 1 - b if b_descends else b + 2**31
    keys = scan(path, {"a": INT, "b": INT}, " ").select(key=a * 2**32 + low).sort(key)
    return keys.select(
        a=key // 2**32, b=2**31 - 1 - key % 2**32 if b_descends else key % 2**32 - 2**31
    )


def sessions(log: pl.LazyFrame) -> pl.LazyFrame:
    client, t = pl.col("client"), pl.col("t")
    requests = log.select(client, t=(pl.col("time") + pl.col("zone")).str.to_datetime(LOG_TIME))
    opens = (client != client.shift()) | (t.diff() > pl.duration(seconds=SESSION_GAP))
    return (
        requests.sort(client, t)
        .with_columns(session=opens.fill_null(True).cum_sum().set_sorted())
        .group_by("session", maintain_order=True)
        .agg(client.first(), start=t.first(), end=t.last(), requests=pl.len())
        .drop("session")
    )


def run(task: Task) -> None:
    rows = query(task)
    if task.mode == "in-memory":
        rows = rows.collect(engine="in-memory").lazy()
    if task.form == "parquet":
        rows.sink_parquet(task.output, compression="snappy", engine="streaming")
    elif task.form == "jsonl" and task.mode != "lines":
        rows.sink_ndjson(task.output, engine="streaming")
    else:
        is_table = task.form == "csv" and task.mode != "lines"
        needs_quotes = is_table and tables.TABLES[task.table].needs_quotes
        rows.sink_csv(
            task.output,
            include_header=is_table,
            separator="," if is_table else task.separator,
            quote_style="necessary" if needs_quotes else "never",
            datetime_format=RFC_3339,
            compression=CODECS.get(task.form, "uncompressed"),
            compression_level=LEVELS.get(task.form),
            engine="streaming",
        )


if __name__ == "__main__":
    serve(run)
