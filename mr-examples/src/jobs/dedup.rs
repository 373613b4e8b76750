//! Keeps one line of JSON for each key, dropping most of the others in the mappers.

use mr_core::cli::JobArgs;
use mr_core::input::{JsonFieldsInput, JsonKey, JsonValue};
use mr_core::key::UntypedCell;
use mr_core::{BoxError, Result};

/// Keep one of the JSON Lines for each key
#[derive(clap::Args)]
#[command(after_help = "Example:
  mr dedup mr-examples/data/accounts.jsonl --key id --latest version -o accounts")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// The top-level field that identifies a record
    #[arg(long, value_name = "FIELD")]
    key: String,
    /// Keep the line where this field is greatest, the later on a tie [default: the first line]
    #[arg(long, value_name = "FIELD")]
    latest: Option<String>,
}

/// Writes the chosen lines unchanged, by key.
pub fn run(Args { common, key, latest }: Args) -> Result<()> {
    let fields = [&key, latest.as_ref().unwrap_or(&key)];
    let input = JsonFieldsInput::new(common.inputs(), fields).options(common.line_options());
    let lines = common.job("dedup").map(input, |(line, [id, version]), out| {
        let id = required(id, &key)?;
        let version = latest.as_ref().map(|name| required(version, name)).transpose()?;
        out.emit(id, (version, line.as_bytes()));
        Ok(())
    });
    let chosen = lines.combine(|kept, later| {
        if let (Some(old), Some(new)) = (&kept.0, &later.0)
            && is_as_late(new, old)
        {
            *kept = later;
        }
    });
    common.run(chosen.reduce(|_, chosen, out| {
        if let Some((_, line)) = chosen.next_value() {
            out.emit(line, ());
        }
    }))
}

/// Versions and times often come as strings, so those compare by what they spell.
#[inline(always)]
fn is_as_late(new: &JsonKey, old: &JsonKey) -> bool {
    match (new.string_bytes(), old.string_bytes()) {
        (Some(new), Some(old)) => UntypedCell(new) >= UntypedCell(old),
        _ => new >= old,
    }
}

#[inline(always)]
fn required<'a>(value: JsonValue<'a>, name: &str) -> Result<JsonKey<'a>, BoxError> {
    value.into_key()?.ok_or_else(|| format!("the field {name:?} is missing or null").into())
}
