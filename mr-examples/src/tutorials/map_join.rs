//! Joins a large table with one that fits in memory, with no shuffle.

use std::path::PathBuf;

use mr_core::Result;
use mr_core::cli::JobArgs;

use super::tables::{ORPHANS, Order, Product};

/// Name the product of each order (id TAB pid TAB amount), in input order
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mr map-join mr-examples/data/orders.txt --products mr-examples/data/products.txt -o joined"
)]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// The products: pid TAB pname
    #[arg(long, value_name = "FILE")]
    products: PathBuf,
}

/// Writes `id TAB pname TAB amount`.
pub fn run(Args { common, products }: Args) -> Result<()> {
    common.refuse_reducers("map-join has none")?;
    let job = common.job("map-join");
    let names = job.side_table(common.rows_of::<Product>(products), |product, out| {
        out.emit(product.pid, product.pname);
    })?;
    let orders = names.join(common.rows::<Order>(), |order| order.pid);
    let joined = job.map(orders, |(order, pname), out| {
        if pname.is_none() {
            out.count(ORPHANS, 1);
        }
        out.emit(order.id, (pname, order.amount));
    });
    common.run(joined.map_only())
}
