"""The sort of a Parquet table in DataFusion."""

from datafusion import RuntimeEnvBuilder, SessionConfig, SessionContext

from . import Task, literal, serve


def run(task: Task) -> None:
    runtime = RuntimeEnvBuilder().with_temp_file_path(task.spills)
    config = SessionConfig({"datafusion.execution.parquet.schema_force_view_types": "false"})
    if task.budget:
        # With more partitions, their merges run out of memory.
        config = config.with_target_partitions(1)
        runtime = runtime.with_fair_spill_pool(task.budget)
    context = SessionContext(config, runtime)
    context.register_parquet("input", task.input)
    context.sql(f"""
        COPY (SELECT * FROM input ORDER BY {", ".join(task.order)}) TO {literal(task.output)}
        STORED AS PARQUET OPTIONS (compression snappy)""").collect()


if __name__ == "__main__":
    serve(run)
