//! Joins two tables of any size, on the reduce side.

use std::cell::RefCell;
use std::path::PathBuf;

use mr_core::cli::TableArgs;
use mr_core::input::KeyedRow;
use mr_core::output::{JoinKind, TableJoin};
use mr_core::{Emitter, Result};

/// Join two tables: Parquet, CSV, TSV or JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Example:
  mr join orders.parquet --with customers.csv --on customer=id --how left -o joined")]
pub struct Args {
    /// The right table, beside the left that INPUT names; may be repeated
    #[arg(long, value_name = "RIGHT", required = true)]
    with: Vec<PathBuf>,
    /// The columns that must be equal, each as COL or LEFT_COL=RIGHT_COL
    #[arg(long, value_name = "COL,...", value_delimiter = ',', required = true)]
    on: Vec<String>,
    /// Which rows to write
    #[arg(long, value_name = "KIND", default_value = "inner")]
    how: How,
    #[command(flatten)]
    tables: TableArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum How {
    Inner,
    Left,
    Full,
    Anti,
}

thread_local!(static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// Writes the rows in key order, then in the left's order, then in the right's.
pub fn run(Args { with, on, how, tables }: Args) -> Result<()> {
    let on = on.iter().map(|pair| pair.split_once('=').unwrap_or((pair, pair)));
    let on: Vec<(String, String)> = on.map(|(left, right)| (left.into(), right.into())).collect();
    let common = tables.common();
    let mut left =
        tables.open(common.inputs(), &tables.input_options(on.iter().map(|it| &it.0)))?;
    let mut right = tables.open(with, &tables.input_options(on.iter().map(|it| &it.1)))?;
    tables.find_columns(&mut left)?;
    tables.find_columns(&mut right)?;
    let kind = [JoinKind::Inner, JoinKind::Left, JoinKind::Full, JoinKind::Anti][how as usize];
    let (join, [lefts, rights]) =
        TableJoin::new([&left, &right], &on, kind, &tables.output_options())?;
    let writer = tables.writer(&[&left, &right], join.output().clone())?;
    let writer = writer.showing_keys(lefts.key_printer(0));

    let job = common.job("join").map(lefts, side(0, kind != JoinKind::Inner));
    let sides = job.join(rights, side(1, kind == JoinKind::Full)).total_order();
    let write = |left: Option<&[u8]>, right: Option<&[u8]>, out: &mut Emitter<_, _>| {
        JOINED.with_borrow_mut(|row| {
            join.join(left, right, row)?;
            writer.emit(row, out);
            Ok(())
        })
    };
    writer.run(match how {
        How::Inner => sides.inner(|_, left, right, out| write(Some(left), Some(right), out)),
        How::Left => sides.left(|_, left, right, out| write(Some(left), right, out)),
        How::Full => sides.full(|_, left, right, out| write(left, right, out)),
        How::Anti => sides.anti(|_, left, out| writer.emit(left, out)),
    })
}

type Bytes = &'static [u8];

/// The mapper of one side. A key with a null matches nothing, so it gets the side's own `number`.
fn side(
    number: u8,
    keeps_unmatched: bool,
) -> impl Fn(KeyedRow<1>, &mut Emitter<(Bytes, u8), Bytes>) {
    move |KeyedRow { keys: [key], bytes }, out| match key.null {
        None => out.emit((key.bytes, 0_u8), bytes),
        Some(_) if keeps_unmatched => out.emit((key.bytes, number), bytes),
        Some(_) => {}
    }
}
