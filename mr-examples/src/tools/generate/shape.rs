//! How keys are spread and ordered, whatever the workload.

use clap::value_parser;
use fastrand::Rng;

/// Departures from a workload's usual keys and values.
#[derive(clap::Args, Clone, Copy)]
pub struct Shape {
    /// Draw from this many keys; 1 makes them all equal
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=u32::MAX.into()))]
    pub keys: Option<u64>,
    /// Use each key once
    #[arg(long, conflicts_with_all = ["keys", "hot"])]
    pub distinct: bool,
    /// Draw all keys equally often, where the workload has them Zipf-distributed
    #[arg(long, conflicts_with = "distinct")]
    pub uniform: bool,
    /// Put this share of the records on one key
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    pub hot: Option<f64>,
    /// Write the keys in order
    #[arg(long)]
    pub order: Option<Order>,
    /// Start every text key with the same bytes
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub prefix: u16,
    /// Make half of the signed numbers negative (secondary-sort, top-n, dedup)
    #[arg(long)]
    pub negative: bool,
    /// The characters in a record's free text (sort-records, product names, sessions, dedup)
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 28))]
    pub value_size: Option<u32>,
    /// Write text in Chinese characters
    #[arg(long)]
    pub non_ascii: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Order {
    Sorted,
    Reversed,
}

fn parse_fraction(text: &str) -> Result<f64, &'static str> {
    let is_valid = |share: &f64| (0.0..=1.0).contains(share);
    text.parse().ok().filter(is_valid).ok_or("expected a number from 0 to 1")
}

/// Picks the key, a number below `count`, for each of `draws` places in the data.
pub struct Keys {
    pub count: u64,
    draws: u64,
    shape: Shape,
    seed: u64,
}

impl Keys {
    pub fn new(shape: Shape, usual_count: u64, draws: u64, seed: u64) -> Keys {
        let count = if shape.distinct { draws } else { shape.keys.unwrap_or(usual_count.max(1)) };
        Keys { count, draws, shape, seed }
    }

    /// `usual` draws a key as the workload does when the shape leaves it free to.
    #[inline]
    pub fn pick(&self, place: u64, rng: &mut Rng, usual: impl FnOnce(&mut Rng, u64) -> u64) -> u64 {
        let hot_key = self.count / 2;
        let hot_share = self.shape.hot.unwrap_or(0.0);
        if let Some(rank) = self.rank(place) {
            // The hot key takes the middle, and the others share what is left.
            let cool = ((self.draws as f64 * (1.0 - hot_share)) as u64).min(self.draws);
            let hot = cool / 2..cool / 2 + (self.draws - cool);
            let spread =
                |rank| (u128::from(rank) * u128::from(self.count) / u128::from(cool)) as u64;
            match rank {
                _ if rank < hot.start => spread(rank),
                _ if rank < hot.end => hot_key,
                _ => {
                    spread(rank - (self.draws - cool)).max(if hot.is_empty() { 0 } else { hot_key })
                }
            }
        } else if self.shape.distinct {
            self.shuffled(place)
        } else if hot_share > 0.0 && rng.f64() < hot_share {
            hot_key
        } else if self.shape.uniform {
            uniform(rng, self.count)
        } else {
            usual(rng, self.count)
        }
    }

    /// Where `place` comes in sorted order, if the data is ordered.
    #[inline]
    pub fn rank(&self, place: u64) -> Option<u64> {
        self.shape.order.map(|order| match order {
            Order::Sorted => place,
            Order::Reversed => self.draws - 1 - place,
        })
    }

    /// Maps the numbers below `count` one to one, with no table: each step permutes the numbers
    /// below the next power of two, and steps repeat until one lands in range.
    fn shuffled(&self, mut number: u64) -> u64 {
        let bits = self.count.next_power_of_two().ilog2();
        loop {
            for _ in 0..3 {
                number = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(self.seed | 1);
                number &= (1 << bits) - 1;
                number ^= number >> (bits / 2 + 1);
            }
            if number < self.count {
                return number;
            }
        }
    }
}

#[inline]
pub fn uniform(rng: &mut Rng, count: u64) -> u64 {
    rng.u64(..count)
}

/// Zipf's law with exponent 1, by inverting its continuous form.
#[inline]
pub fn zipf(rng: &mut Rng, count: u64) -> u64 {
    let rank = 0.5 * (2.0 * count as f64 + 1.0).powf(rng.f64()) - 0.5;
    (rank as u64).min(count - 1)
}
