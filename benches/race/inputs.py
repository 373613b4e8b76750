"""Generates each input once, and keeps it."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from . import parquet, tables
from .cases import KIB, SORT_TPCH, Data
from .programs import ROOT

SMALL_FILES = 100_000
SHARDS = 64
CHANGED_SHARES = {"changes-all-over": 1, "changes-at-end": 0.02}


@dataclass(frozen=True)
class Input:
    path: Path
    """A file, or a directory of files."""
    products: Path | None

    def files(self) -> list[Path]:
        files = sorted(self.path.iterdir()) if self.path.is_dir() else [self.path]
        return files + ([self.products] if self.products else [])


def arguments(data: Data, scale: float) -> str:
    if data.size and data.size <= KIB:
        scale = 1
    scale *= data.times
    amount = f"--size {round(data.size * scale)}" if data.size else f"--scale {scale:g}"
    return f"{data.workload} {amount} {data.shape}"


def home_of(data: Data, scale: float, cache: Path) -> Path:
    return cache / re.sub(r"[ -]+", "-", f"{arguments(data, scale)} {data.layout}")


def prepare(data: Data, scale: float, mr: Path, cache: Path) -> Input:
    if data.workload == "tutorial":
        return locate(ROOT / "mr-examples/data")
    home = home_of(data, scale, cache)
    if not home.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache, prefix=".") as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            if data.workload == "lineitem" and data.shape:
                whole = prepare(Data("lineitem"), scale, mr, cache).path
                keys, others = SORT_TPCH[data.shape]
                parquet.project(whole, keys + others, made / "lineitem.parquet")
            elif data.layout == "sorted-shards":
                whole = prepare(Data("lineitem"), scale, mr, cache).path
                parquet.sorted_shards(whole, made / "lineitem")
            elif data.workload == "lineitem":
                parquet.tpch("lineitem", scale, made)
            elif data.workload == "events":
                parquet.events(scale, made)
            elif data.layout in CHANGED_SHARES:
                share = CHANGED_SHARES[data.layout]
                tables.generate_upsert(data.times * scale, share, mr, made / "data")
            elif data.workload == "table":
                tables.generate(data.shape, data.layout, data.times * scale, made / "data")
            else:
                generate = ["generate", *arguments(data, scale).split(), "-o", str(made / "data")]
                subprocess.run([mr, *generate], check=True)
                lay_out(made / "data", data, scale)
            made.rename(home)
        # Or write-back would run during the first timings.
        os.sync()

    (path,) = home.iterdir()
    return locate(path)


def locate(path: Path) -> Input:
    if (path / "products.txt").exists():
        return Input(path / "orders.txt", path / "products.txt")
    for rows in path.glob("rows.*"):
        return Input(rows, rows.with_stem("other"))
    return Input(path, None)


def lay_out(file: Path, data: Data, scale: float) -> None:
    if data.layout == "gzip":
        subprocess.run(["gzip", file], check=True)
    elif data.layout == "zstd":
        with pa.output_stream(file.with_suffix(".zst")) as compressed:
            compressed.write(file.read_bytes())
        file.unlink()
    elif data.layout != "plain":
        pieces = file.with_name("pieces")
        pieces.mkdir()
        count = SHARDS if data.layout == "shards" else max(1, round(SMALL_FILES * scale))
        subprocess.run(["split", "-den", f"l/{count}", file, f"{pieces}/"], check=True)
        file.unlink()
