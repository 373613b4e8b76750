//! Each user's events in order of time, from Parquet to Parquet.

use jiff::Timestamp;
use jiff::civil::Date;
use mr_core::parquet::{ParquetInput, ParquetOutput};
use mr_core::table::Type;
use mr_core::{Job, Report, Result, Row, SortKey, Writable};
use rust_decimal::Decimal;
use uuid::Uuid;

#[derive(Row, Writable)]
struct Event<'a> {
    event_id: Uuid,
    user_id: Uuid,
    session_id: i64,
    occurred_at: Timestamp,
    date: Date,
    kind: &'a str,
    page: &'a str,
    referrer: Option<&'a str>,
    query: Option<&'a str>,
    country: &'a str,
    city: &'a str,
    device: &'a str,
    browser: &'a str,
    campaign_id: Option<i32>,
    product_id: i64,
    quantity: i32,
    price: Option<Decimal>,
    currency: &'a str,
    duration_ms: i32,
    score: f64,
    status: i16,
    signed_in: bool,
}

#[derive(Writable, SortKey)]
#[mr(sort_by(user, at), group_by(user))]
struct ByUserAndTime {
    user: Uuid,
    at: Timestamp,
}

#[derive(Row, Writable)]
struct Pause {
    micros_since_previous: Option<i64>,
}

pub fn timelines(job: Job, events: &str, dir: &str) -> Result<Report> {
    job.map(ParquetInput::<Event>::new(events), |event, out| {
        out.emit(ByUserAndTime { user: event.user_id, at: event.occurred_at }, event);
    })
    .reduce(|_, group, out| {
        let mut previous = None;
        while let Some(event) = group.next_value() {
            let at = event.occurred_at.as_microsecond();
            let micros_since_previous = previous.replace(at).map(|previous| at - previous);
            out.emit(event, Pause { micros_since_previous });
        }
    })
    .run(dir, ParquetOutput.column_type("price", Type::Decimal { precision: 12, scale: 2 }))
}
