//! Joins two tables of any size by a secondary sort: each product arrives just before its orders.

use std::path::PathBuf;

use mr_core::cli::JobArgs;
use mr_core::row::Numeral;
use mr_core::{Result, SortKey, Writable};

use super::tables::{ORPHANS, Order, Product};

/// Name the product of each order (id TAB pid TAB amount), sorted by pid
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mr reduce-join mr-examples/data/orders.txt --products mr-examples/data/products.txt -o joined"
)]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// The products: pid TAB pname
    #[arg(long, value_name = "FILE")]
    products: PathBuf,
}

/// A row of either table. Only a product has a name, so it leads its group.
#[derive(Writable, SortKey, Default)]
#[mr(sort_by(pid, desc(pname)), group_by(pid))]
struct OrderBean<'a> {
    id: Numeral<'a>,
    pid: i64,
    amount: Numeral<'a>,
    pname: Option<&'a str>,
}

/// Writes `id TAB pname TAB amount`, by pid, then in input order.
pub fn run(Args { common, products }: Args) -> Result<()> {
    let joined = common
        .job("reduce-join")
        .map(common.rows::<Order>(), |Order { id, pid, amount }, out| {
            out.emit(OrderBean { id, pid, amount, pname: None }, ());
        })
        .map(common.rows_of::<Product>(products), |Product { pid, pname }, out| {
            out.emit(OrderBean { pid, pname: Some(pname), ..Default::default() }, ());
        })
        .strict()
        .reduce(|first, group, out| {
            if first.pname.is_some() {
                group.next();
            }
            while let Some((order, ())) = group.next() {
                if order.pname.is_some() {
                    return Err(
                        format!("pid {} is listed twice among the products", first.pid).into()
                    );
                }
                if first.pname.is_none() {
                    out.count(ORPHANS, 1);
                }
                out.emit(order.id, (first.pname, order.amount));
            }
            Ok(())
        });
    common.run(joined)
}
