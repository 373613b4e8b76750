"""The sort of a Parquet table in ClickHouse."""

import chdb

from . import Task, literal, serve


def run(task: Task) -> None:
    settings: dict[str, str | int] = {
        "output_format_parquet_compression_method": "snappy",
        "output_format_parquet_write_bloom_filter": 0,
        "output_format_parquet_write_checksums": 0,
        "output_format_parquet_max_dictionary_size": 65536,
        "output_format_parquet_row_group_size": 131072,
    }
    if task.budget:
        # It has no one limit that it works within, so each part gets a share.
        settings |= {
            "max_bytes_before_external_sort": task.budget // 4,
            "max_bytes_ratio_before_external_sort": 0,
            "input_format_parquet_memory_high_watermark": task.budget // 8,
            "input_format_parquet_memory_low_watermark": task.budget // 64,
            "output_format_parquet_row_group_size_bytes": task.budget // 16,
            "max_block_size": 8192,
            "input_format_parquet_max_block_size": 8192,
            "min_insert_block_size_rows": 0,
            "min_insert_block_size_bytes": 0,
            "prefer_external_sort_block_bytes": 1 << 20,
        }
    connection = chdb.connect(f":memory:?tmp_path={task.spills}")  # type: ignore[no-untyped-call]
    connection.query(f"""
        INSERT INTO FUNCTION file({literal(task.output)}, Parquet)
        SELECT * FROM file({literal(task.input)}, Parquet) ORDER BY {", ".join(task.order)}
        SETTINGS {", ".join(f"{name} = {value!r}" for name, value in settings.items())}""")


if __name__ == "__main__":
    serve(run)
