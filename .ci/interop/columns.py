"""Seeded columns of each Arrow type, with nulls at every level and each range's ends."""

import random
from decimal import Decimal
from typing import Any

import pyarrow as pa

ROWS = 2000

POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])

COMMON: dict[str, pa.DataType] = {
    "flag": pa.bool_(),
    "i8": pa.int8(),
    "i16": pa.int16(),
    "i32": pa.int32(),
    "i64": pa.int64(),
    "f32": pa.float32(),
    "f64": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "day": pa.date32(),
    "instant_ms": pa.timestamp("ms", "UTC"),
    "instant_us": pa.timestamp("us", "UTC"),
    "civil_us": pa.timestamp("us"),
    **{f"decimal_{digits}": pa.decimal128(digits, 2) for digits in (2, 4, 9, 10, 18, 19, 28, 38)},
    "list": pa.list_(pa.int64()),
    "lists": pa.list_(pa.list_(pa.string())),
    "strict_list": pa.list_(pa.field("element", pa.int32(), nullable=False)),
    "point": POINT,
    "points": pa.list_(POINT),
    "deep": pa.struct([("inner", pa.struct([("point", POINT), ("flag", pa.bool_())]))]),
    "map": pa.map_(pa.string(), POINT),
}
"""Every engine reads these."""

RARE: dict[str, pa.DataType] = {
    "null": pa.null(),
    "u8": pa.uint8(),
    "u16": pa.uint16(),
    "u32": pa.uint32(),
    "u64": pa.uint64(),
    "f16": pa.float16(),
    "time_ms": pa.time32("ms"),
    "time_us": pa.time64("us"),
    "time_ns": pa.time64("ns"),
    "civil_ms": pa.timestamp("ms"),
    "civil_ns": pa.timestamp("ns"),
    "instant_ns": pa.timestamp("ns", "UTC"),
    "zoned": pa.timestamp("us", "Asia/Shanghai"),
    "offset": pa.timestamp("ms", "-03:30"),
    "duration": pa.duration("us"),
    "decimal_39": pa.decimal256(39, 0),
    "decimal_76": pa.decimal256(76, 40),
    "fixed": pa.binary(5),
    "uuid": pa.uuid(),
    "json": pa.json_(),
    "large_text": pa.large_string(),
    "category": pa.dictionary(pa.int32(), pa.string()),
    "large_list": pa.large_list(pa.int8()),
    "zoned_list": pa.list_(pa.timestamp("us", "Europe/Paris")),
    "maps": pa.map_(pa.int32(), pa.map_(pa.string(), pa.list_(pa.int8()))),
}


def integer(least: int, most: int, rng: random.Random) -> int:
    return rng.choice([least, most, 0, 1, rng.randint(0, min(most, 9)), rng.randint(least, most)])


def cell(field: "pa.Field[Any]", rng: random.Random) -> object:
    kind = field.type
    if pa.types.is_null(kind) or (field.nullable and rng.random() < 0.15):
        return None
    if pa.types.is_map(kind):
        keys = dict.fromkeys(cell(kind.key_field, rng) for _ in range(rng.randrange(3)))
        return [(key, cell(kind.item_field, rng)) for key in keys]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [cell(kind.value_field, rng) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(kind):
        return {part.name: cell(part, rng) for part in kind}
    return scalar(kind, rng)


def scalar(kind: Any, rng: random.Random) -> object:
    per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(getattr(kind, "unit", ""), 1)
    if pa.types.is_boolean(kind):
        return rng.random() < 0.5
    if pa.types.is_integer(kind):
        least = -(2 ** (kind.bit_width - 1)) * pa.types.is_signed_integer(kind)
        return integer(least, least + 2**kind.bit_width - 1, rng)
    if pa.types.is_floating(kind):
        return rng.choice([float("nan"), float("inf"), -float("inf"), 0.0, -0.0, rng.gauss(0, 99)])
    if pa.types.is_decimal(kind):
        most = 10**kind.precision - 1
        return Decimal(f"{integer(-most, most, rng)}e-{kind.scale}")
    if pa.types.is_date(kind):
        return integer(-700_000, 2_900_000, rng)
    if pa.types.is_time(kind):
        return integer(0, 86_400 * per_second - 1, rng)
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return integer(-2 * 10**9 * per_second, 9 * 10**9 * per_second, rng)
    if kind == pa.uuid() or pa.types.is_fixed_size_binary(kind):
        return rng.randbytes(getattr(kind, "storage_type", kind).byte_width)
    if pa.types.is_binary(kind):
        return bytes(rng.choices(b"\0\1a\xff", k=rng.randrange(5)))
    if kind == pa.json_():
        return rng.choice(['{"a": [1, null]}', "7", '"text"', "null"])
    return "".join(rng.choices(["a", "b", " ", "米", "😀", "\0", "x" * 40], k=rng.randrange(5)))


def table(types: dict[str, pa.DataType], rows: int = ROWS) -> pa.Table:
    """Its first column, `id`, numbers the rows in a shuffled order."""
    rng = random.Random(1)
    fields = [pa.field(name, kind) for name, kind in types.items()]
    columns = [pa.array([cell(field, rng) for _ in range(rows)], field.type) for field in fields]
    ids = pa.array(rng.sample(range(rows), rows), pa.int64())
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), *fields])
    return pa.Table.from_arrays([ids, *columns], schema=schema)
