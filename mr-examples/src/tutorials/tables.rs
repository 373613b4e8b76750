//! The two tables that both joins read.

use mr_core::Row;
use mr_core::row::Numeral;

/// The counter of orders that are kept with an empty name.
pub const ORPHANS: &str = "orders with no product";

#[derive(Row)]
pub struct Order<'a> {
    pub id: Numeral<'a>,
    pub pid: i64,
    pub amount: Numeral<'a>,
}

#[derive(Row)]
pub struct Product<'a> {
    pub pid: i64,
    pub pname: &'a str,
}
