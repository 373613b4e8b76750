//! The access logs of Apache and nginx.

mod client;

use std::ops::Range;

use time::{Date, Month};

use super::text::{TextFiles, read_as_text, text_settings};
use super::{InputFormat, Paths, TextBatch};
use crate::row::excerpt;
use crate::writable::scan;
use crate::{Error, ErrorKind, Result, Timestamp};

/// One line of an access log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// An address or a host name, without a port.
    pub client: &'a str,
    /// When the request came.
    pub time: Timestamp,
    /// What follows the time, unchecked: the request line, the status, and so on.
    pub rest: &'a [u8],
}

/// Lines in the common or the combined log format: `client ident user [time] ...`.
///
/// A virtual host and its port may come first, as in Debian's `vhost_combined`, and the client's
/// address may have a port. Anything else before the client makes a bad record.
///
/// Blank lines are skipped. Lines, encodings and compression are as for
/// [`TextInput`](super::TextInput), but only the client has to be valid text.
#[derive(Clone, Debug)]
pub struct AccessLogInput {
    files: TextFiles,
}

impl AccessLogInput {
    /// Reads these files.
    pub fn new(paths: impl Into<Paths>) -> Self {
        AccessLogInput { files: TextFiles::new(paths.into()) }
    }

    text_settings!(files);
}

impl InputFormat for AccessLogInput {
    type Record<'a> = Request<'a>;

    read_as_text!();

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut TextBatch,
        mut visit: impl FnMut(u64, Result<Request<'a>>) -> Result<()>,
    ) -> Result<()> {
        let batch = &*batch;
        let bytes = batch.bytes();
        batch.for_each(&self.files.framing, |offset, range| {
            let line = &bytes[range.clone()];
            if line.trim_ascii_start().is_empty() {
                return Ok(());
            }
            let request = cut(line).and_then(|(client, time, rest)| {
                let client = match scan::to_str(&line[client.clone()]) {
                    Ok(client) if !batch.is_transcoded() => client,
                    _ => batch.record("", range.start + client.start..range.start + client.end)?,
                };
                Ok(Request { client, time, rest: rest.trim_ascii_start() })
            });
            visit(offset, request)
        })
    }
}

/// Where the client is, the time, and the rest.
#[inline]
fn cut(line: &[u8]) -> Result<(Range<usize>, Timestamp, &[u8])> {
    let length = client::leading_ipv4(line);
    match line[length..].strip_prefix(b" - - ").and_then(bracketed_time) {
        Some((time, rest)) if length > 0 => Ok((0..length, time, rest)),
        _ => cut_any(line),
    }
}

/// A user's name may hold spaces and brackets, but its quotes are escaped.
#[inline(never)]
fn cut_any(line: &[u8]) -> Result<(Range<usize>, Timestamp, &[u8])> {
    const SHAPE: &str = "expected `client ident user [31/Dec/2025:23:59:59 +0000]`";
    let (fields, (time, rest)) = memchr::memchr_iter(b'[', line)
        .filter_map(|at| Some((&line[..at], bracketed_time(&line[at..])?)))
        .find(|(fields, (_, rest))| {
            fields.ends_with(b" - - ") || rest.trim_ascii().is_empty() || rest.starts_with(b" \"")
        })
        .ok_or_else(|| bad_line(line, SHAPE))?;
    let client = client::find(fields).ok_or_else(|| {
        bad_line(
            line,
            &format!("{SHAPE}, with at most a virtual host and its port before the client,"),
        )
    })?;
    let start = client.as_ptr().addr() - line.as_ptr().addr();
    Ok((start..start + client.len(), time, rest))
}

/// Takes `[31/Dec/2025:23:59:59 +0000]` from the front.
#[inline]
fn bracketed_time(bytes: &[u8]) -> Option<(Timestamp, &[u8])> {
    const MONTHS: [&[u8; 3]; 12] = [
        b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov",
        b"Dec",
    ];
    let (text, rest) = bytes.split_first_chunk::<28>()?;
    let two_digits = |at: usize, most: u8| {
        let [tens, ones] = [text[at], text[at + 1]].map(|digit| digit.wrapping_sub(b'0'));
        (tens < 10 && ones < 10 && tens * 10 + ones <= most).then(|| i32::from(tens * 10 + ones))
    };
    ([0, 3, 7, 12, 15, 18, 21, 27].map(|at| text[at]) == *b"[//::: ]").then_some(())?;
    let month = MONTHS.iter().position(|name| text[4..7] == **name)?;
    let year = two_digits(8, 99)? * 100 + two_digits(10, 99)?;
    let month = Month::try_from(month as u8 + 1).ok()?;
    let date = Date::from_calendar_date(year, month, two_digits(1, 31)? as u8).ok()?;
    // A leap second is the first of the next minute, as in Unix time.
    let clock = two_digits(13, 23)? * 3600 + two_digits(16, 59)? * 60 + two_digits(19, 60)?;
    let zone = two_digits(23, 23)? * 3600 + two_digits(25, 59)? * 60;
    let utc = match text[22] {
        b'+' => clock - zone,
        b'-' => clock + zone,
        _ => return None,
    };
    Some((Timestamp(date.midnight().as_utc().unix_timestamp() + i64::from(utc)), rest))
}

#[cold]
fn bad_line(line: &[u8], problem: &str) -> Error {
    let line = excerpt(&String::from_utf8_lossy(line));
    Error::new(ErrorKind::BadRecord, format!("{problem} in {line}"))
}
