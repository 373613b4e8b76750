use mr_core::parquet::ParquetOutput;
use mr_core::table::{TimeUnit, Type};
use mr_core::{Row, Writable};
use rust_decimal::Decimal;

use crate::{Written, assert_fails, read, shown};

#[derive(Row, Writable, Clone, Debug)]
struct Jiff {
    date: jiff::civil::Date,
    time: jiff::civil::Time,
    civil: jiff::civil::DateTime,
    instant: jiff::Timestamp,
    id: uuid::Uuid,
}

#[derive(Row, Writable, Clone, Debug)]
struct Chrono {
    date: chrono::NaiveDate,
    time: chrono::NaiveTime,
    civil: chrono::NaiveDateTime,
    instant: chrono::DateTime<chrono::Utc>,
}

fn at(text: &str) -> Jiff {
    let civil: jiff::civil::DateTime = text.parse().unwrap();
    let (instant, id) = (format!("{text}Z").parse().unwrap(), uuid::Uuid::from_u128(7));
    Jiff { date: civil.date(), time: civil.time(), civil, instant, id }
}

#[test]
fn what_jiff_wrote_is_read_by_chrono() {
    let rows = ["0001-01-01T00:00:00", "9999-01-01T00:00:00", "1969-12-31T23:59:59.999999"].map(at);
    let written = Written::new(&rows, ParquetOutput).unwrap();
    let types =
        "date: date, time: time(us), civil: timestamp(us), instant: timestamp(us, UTC), id: uuid";
    assert_eq!(written.types(), types);
    assert_eq!(read::<Jiff>(&[&written]).unwrap(), shown(&rows));
    let expected = "Chrono { date: 1969-12-31, time: 23:59:59.999999, \
                    civil: 1969-12-31T23:59:59.999999, instant: 1969-12-31T23:59:59.999999Z }";
    assert_eq!(read::<Chrono>(&[&written]).unwrap()[2], expected);
}

#[test]
fn a_time_with_no_zone_is_not_taken_for_an_instant() {
    #[derive(Row, Debug)]
    struct Instant {
        civil: jiff::Timestamp,
    }
    let written = Written::new(&[at("2026-01-01T00:00:00")], ParquetOutput).unwrap();
    assert_fails(read::<Instant>(&[&written]), &["`civil` is timestamp(us)", "Timestamp`"]);
}

#[test]
fn nanoseconds_are_never_rounded_away() {
    let rows = [at("2026-01-01T00:00:00.000000001")];
    assert_fails(Written::new(&rows, ParquetOutput), &["time(us)", "`time`", "column_type"]);
    let unit = TimeUnit::Nanos;
    let format = ParquetOutput
        .column_type("time", Type::Time { unit, utc: false })
        .column_type("civil", Type::Int96)
        .column_type("instant", Type::Timestamp { unit, utc: true });
    assert_eq!(read::<Jiff>(&[&Written::new(&rows, format).unwrap()]).unwrap(), shown(&rows));
    assert_fails(
        Written::new(&rows, ParquetOutput.column_type("id", Type::I64)),
        &["`id`", "int64"],
    );
}

#[test]
fn a_decimal_takes_the_scale_of_its_column() {
    #[derive(Row, Writable, Clone, Debug)]
    struct Bill {
        total: Decimal,
        lines: Vec<Line>,
    }
    #[derive(Row, Writable, Clone, Debug)]
    struct Line {
        price: Decimal,
    }
    let format = ParquetOutput.column_type("lines.price", Type::Decimal { precision: 5, scale: 2 });
    let write = |price: &str| {
        let lines = vec![Line { price: price.parse().unwrap() }];
        Written::new(&[Bill { total: Decimal::from(10_u64.pow(19)), lines }], format.clone())
    };
    let expected = "Bill { total: 10000000000000000000.000000000, lines: [Line { price: -1.50 }] }";
    assert_eq!(read::<Bill>(&[&write("-1.5").unwrap()]).unwrap(), [expected]);
    for price in ["1.505", "1000"] {
        assert_fails(write(price), &["decimal(5, 2) cannot hold"]);
    }
}
