"""Hive directories: mr reads each engine's, and each engine reads mr's."""

from datetime import date
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from . import columns
from .engines import READERS, Spark, connect, mr
from .samples import ENGINES

NAMES = ["plain", "a b", "a/b", "a=b", "50%", "%2F", "a+b", "a:b?#", "米", "_x", ".x", None]
PARTITION_BY = ["day", "name", "number"]


def table() -> pa.Table:
    rows = columns.table({"point": columns.POINT}, rows=240)
    ids = range(len(rows))
    rows = rows.append_column("day", [[date(2026, 1, 1 + id // 120) for id in ids]])
    rows = rows.append_column("name", [[NAMES[id % len(NAMES)] for id in ids]])
    return rows.append_column("number", [[id % 2 - 1 for id in ids]])


def write(writer: str, directory: Path, spark: Spark) -> None:
    match writer:
        case "pyarrow":
            pq.write_to_dataset(table(), directory, partition_cols=PARTITION_BY)
        case "polars":
            pl.DataFrame(table()).write_parquet(directory, partition_by=PARTITION_BY)
        case "duckdb":
            with connect() as connection:
                connection.from_arrow(table()).to_parquet(str(directory), partition_by=PARTITION_BY)
        case "spark":
            source = directory.with_name("whole.parquet")
            pq.write_table(table(), source)
            query = f"SELECT * FROM parquet.`{source}`"
            spark.ask(path=directory, query=query, settings={}, partition_by=PARTITION_BY)


@pytest.mark.parametrize("writer", ENGINES)
def test_mr_reads(writer: str, tmp_path: Path, spark: Spark) -> None:
    write(writer, tmp_path / "input", spark)
    mr("sort", tmp_path / "input", "--by", "id", "-o", tmp_path / "output")
    found, expected = pq.read_table(tmp_path / "output"), table().sort_by("id")
    assert found.column_names == expected.column_names
    # A directory's name has no type.
    assert found.cast(expected.schema).to_pylist() == expected.to_pylist()


@pytest.mark.parametrize("reader", ENGINES)
def test_mr_writes(reader: str, tmp_path: Path, spark: Spark) -> None:
    """The engine finds in mr's directories what it finds in its own."""
    source, ours, theirs = tmp_path / "input.parquet", tmp_path / "ours", tmp_path / "theirs"
    pq.write_table(table(), source)
    mr("sort", source, "--by", "id", "--partition-by", ",".join(PARTITION_BY), "-o", ours)
    write(reader, theirs, spark)
    found, expected = (READERS[reader](path, spark).by_id() for path in (ours, theirs))
    assert len(found.cells) == len(table())
    found.assert_equals(expected)
