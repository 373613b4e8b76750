//! Cuts each client's requests into sessions, with a secondary sort on time.

use mr_core::cli::JobArgs;
use mr_core::input::AccessLogInput;
use mr_core::{Result, SortKey, Timestamp, Writable};

/// Cut an Apache or nginx access log into each client's sessions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr sessions mr-examples/data/access.log -o sessions")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// A longer pause starts a session
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    gap: u64,
}

#[derive(Writable, SortKey)]
#[mr(group_by(client))]
struct Visit<'a> {
    client: &'a str,
    time: Timestamp,
}

/// Writes `client TAB start TAB end TAB requests`, by client, then start.
pub fn run(Args { common, gap }: Args) -> Result<()> {
    let log = AccessLogInput::new(common.inputs()).options(common.line_options());
    let visits = common.job("sessions").map(log, |request, out| {
        out.emit(Visit { client: request.client, time: request.time }, ());
    });
    common.run(visits.reduce(|first, visits, out| {
        let (mut start, mut end, mut requests) = (first.time, first.time, 0_u64);
        while let Some((Visit { time, .. }, ())) = visits.next() {
            if time.abs_diff(end) > gap {
                out.emit(first.client, (start, end, requests));
                (start, requests) = (time, 0);
            }
            end = time;
            requests += 1;
        }
        out.emit(first.client, (start, end, requests));
    }))
}
