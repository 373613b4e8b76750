"""The jobs in Polars."""

import polars as pl

from . import KEYWORD, LOG_FIELDS, LOG_TIME, RFC_3339, SESSION_GAP, Task, serve

INT, TEXT = pl.Int32(), pl.String()


def scan(
    path: str, schema: dict[str, pl.DataType], separator: str = "\t", quote: str | None = None
) -> pl.LazyFrame:
    return pl.scan_csv(path, schema=schema, has_header=False, separator=separator, quote_char=quote)


def query(task: Task) -> pl.LazyFrame:
    line = pl.col("line")
    match task.job:
        case "sort" if task.order:
            return pl.scan_parquet(task.input).sort(task.order)
        case "reduce-join" | "typed-join" | "map-join":
            orders = scan(task.input, {"id": INT, "pid": INT, "amount": INT})
            products = scan(task.products, {"pid": INT, "pname": TEXT})
            if task.job != "map-join":
                # Sorting before the join moves no names.
                orders = orders.sort("pid", maintain_order=True)
            joined = orders.join(products, on="pid", how="left", maintain_order="left")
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
        case "sort" | "stream":
            return pl.scan_lines(task.input).sort(line)
        case "custom-writer":
            return pl.scan_lines(task.input).sort(line).select(pl.format("<loc>{}</loc>", line))
        case "log-partition" | "log-split":
            lines, matches = pl.scan_lines(task.input), line.str.contains(KEYWORD, literal=True)
            first = matches if task.job == "log-partition" else ~matches
            return pl.concat([lines.filter(first).sort(line), lines.filter(~first).sort(line)])
        case "word-count":
            words = pl.scan_lines(task.input).select(word=line.str.split(" ")).explode("word")
            return words.group_by("word").len().sort("word")
        case "sessions":
            return sessions(scan(task.input, dict.fromkeys(LOG_FIELDS, TEXT), " ", '"'))
        case "dedup":
            fields = line.str.json_decode(pl.Struct({"id": TEXT, "version": pl.Int64()}))
            rows = pl.scan_lines(task.input).with_columns(fields=fields).unnest("fields")
            latest = line.max_by(pl.col("version") * 2**32 + pl.col("index"))
            return rows.with_row_index().group_by("id").agg(latest).sort("id").select(line)
    raise ValueError(f"no query for {task.job}")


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
    if task.order:
        rows.sink_parquet(task.output, compression="snappy", engine="streaming")
        return
    rows.sink_csv(
        task.output,
        include_header=False,
        separator=task.separator,
        quote_style="never",
        datetime_format=RFC_3339,
        engine="streaming",
    )


if __name__ == "__main__":
    serve(run)
