//! Joins two sorted datasets in 32 MiB, and prints its time beside that of reading them.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use mr_core::input::MemoryInput;
use mr_core::{BoxError, Dataset, Emitter, Job, Report, Writable};

const ORDERS: u64 = 10_000_000;
const CUSTOMERS: u64 = 2_000_000;
const ROUNDS: usize = 7;
const BUDGET: u64 = 32 << 20;
const MOST_READS: f64 = 2.0;

#[derive(Writable)]
struct Order<'a> {
    id: u64,
    cents: i64,
    note: &'a str,
}

#[derive(Writable)]
struct Customer<'a> {
    name: &'a str,
    region: u32,
}

type Orders = Dataset<u64, Order<'static>>;
type Customers = Dataset<u64, Customer<'static>>;

fn mix(number: u64) -> u64 {
    (number ^ number >> 17).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20
}

/// Each order's note has about `note_len` bytes.
fn save(job: &Job, dir: &Path, note_len: usize) -> Result<(Orders, Customers), BoxError> {
    let (ids, words) = (Vec::from_iter(0..ORDERS), "lorem ipsum dolor sit amet ".repeat(note_len));
    let orders = job.clone().map(MemoryInput::new(&ids), |&id, out| {
        let note = &words[id as usize % 20..][..note_len / 2 + mix(id + 1) as usize % note_len];
        out.emit(mix(id) % CUSTOMERS, Order { id, cents: (id % 9999) as i64, note });
    });
    orders.sorted().save(dir.join("orders"))?;
    let customers = job.clone().map(MemoryInput::new(&ids[..CUSTOMERS as usize]), |&id, out| {
        out.emit(id, Customer { name: &format!("customer {}", mix(id)), region: id as u32 % 50 });
    });
    customers.sorted().save(dir.join("customers"))?;
    Ok((Dataset::open(dir.join("orders"))?, Dataset::open(dir.join("customers"))?))
}

fn read(orders: &Orders, customers: &Customers) -> mr_core::Result<()> {
    orders.for_each(|id, order| _ = black_box((id, order)))?;
    customers.for_each(|id, customer| _ = black_box((id, customer)))
}

/// With `merges` off, the same records go through the shuffle.
fn join(job: Job, orders: &Orders, customers: &Customers, merges: bool) -> mr_core::Result<Report> {
    let sides = match merges {
        true => job.read(orders).join_dataset(customers),
        false => job
            .map(orders, |(id, order), out| out.emit(id, order))
            .join(customers, |(id, customer), out| out.emit(id, customer)),
    };
    let pairs = sides
        .inner(|id, order, customer, _: &mut Emitter<(), ()>| _ = black_box((id, order, customer)));
    Ok(pairs.store()?.report().clone())
}

pub fn race(job: &Job, dir: &str, note_len: usize) -> Result<(), BoxError> {
    let (orders, customers) = save(job, Path::new(dir), note_len)?;
    let (small, mut seconds) = (job.clone().memory(BUDGET), [const { Vec::new() }; 3]);
    let mut spills = 0;
    for _ in 0..ROUNDS {
        for (way, seconds) in seconds.iter_mut().enumerate() {
            let start = Instant::now();
            match way {
                0 => read(&orders, &customers)?,
                1 => spills += join(small.clone(), &orders, &customers, true)?.counters.spills,
                _ => _ = join(small.clone(), &orders, &customers, false)?,
            }
            seconds.push(start.elapsed().as_secs_f64());
        }
    }
    let [read, merged, shuffled] = seconds.map(|mut all| {
        all.sort_by(f64::total_cmp);
        all[ROUNDS / 2]
    });
    let (ratio, of_shuffle) = (merged / read, shuffled / read);
    println!(
        "reading both {read:.3} s, merged {merged:.3} s ({ratio:.2}x), shuffled {shuffled:.3} s ({of_shuffle:.2}x)"
    );
    match spills == 0 && ratio <= MOST_READS {
        true => Ok(()),
        false => Err(format!("the target is missed, with {spills} spills").into()),
    }
}
