//! The tools, called as a program calls them.

mod budget;
mod columns;
mod copies;
mod hash_join;
mod merge;
mod model;
mod text_columns;
mod upsert;

use mr_tools::{JoinKind, RowOrder, TableOutputOptions};

const ORDERS: [RowOrder; 2] = [RowOrder::Key, RowOrder::Input];
const KINDS: [JoinKind; 5] =
    [JoinKind::Inner, JoinKind::Left, JoinKind::Full, JoinKind::Anti, JoinKind::Semi];

fn names(list: &str) -> Vec<String> {
    list.split_terminator(',').map(String::from).collect()
}

/// Writes the columns in `list`, or all if it is empty.
fn choosing(list: &str) -> TableOutputOptions {
    TableOutputOptions { columns: names(list), ..Default::default() }
}
