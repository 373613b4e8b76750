//! Adds floats with no rounding, so that their order cannot change the total.

use mr_io::writable::Reader;
use mr_io::{Result, Writable};
use smallvec::SmallVec;

/// A float is an integer times 2^-1074. That integer is kept in digits of this many bits.
const DIGIT_BITS: u32 = 32;
/// The places of the bins that count infinities. A NaN counts as both.
const INFINITE: [u8; 2] = [u8::MAX - 1, u8::MAX];

/// A sum of floats, in bins by their size. Numbers within about nine decimal orders of each other
/// take two at most.
#[derive(Default)]
pub struct ExactSum(SmallVec<[Bin; 2]>);

/// `sum` times 2^(32 `place` - 1074). A float takes up to 85 of its bits, which leaves room to add.
#[derive(Clone, Copy)]
#[repr(Rust, packed(8))]
struct Bin {
    sum: i128,
    place: u8,
}

impl ExactSum {
    #[inline(always)]
    pub(super) fn of(number: f64) -> Self {
        let (mut total, bits) = (ExactSum::default(), number.to_bits());
        let (exponent, fraction) = ((bits >> 52) as u32 & 0x7FF, bits & ((1 << 52) - 1));
        if !number.is_finite() {
            let signs = [number != f64::INFINITY, number != f64::NEG_INFINITY];
            let places = INFINITE.into_iter().zip(signs).filter(|&(_, counts)| counts);
            total.0.extend(places.map(|(place, _)| Bin { sum: 1, place }));
        } else if number != 0.0 {
            let (mantissa, shift) = (fraction | u64::from(exponent > 0) << 52, exponent.max(1) - 1);
            let size = i128::from(mantissa) << (shift % DIGIT_BITS);
            let sum = if number < 0.0 { -size } else { size };
            total.0.push(Bin { sum, place: (shift / DIGIT_BITS) as u8 });
        }
        total
    }

    #[inline(always)]
    pub(super) fn add(&mut self, more: &ExactSum) {
        for &Bin { sum, place } in &more.0 {
            // A bin that is nearly full gets a twin, and keeps room for the carries of `round`.
            match self
                .0
                .iter_mut()
                .find(|bin| bin.place == place && (bin.sum.abs() | sum.abs()) >> 118 == 0)
            {
                Some(bin) => bin.sum += sum,
                None => self.0.push(Bin { sum, place }),
            }
        }
    }

    pub(super) fn heap_size(&self) -> usize {
        if self.0.spilled() { self.0.capacity() * size_of::<Bin>() + 16 } else { 0 }
    }

    /// The nearest float.
    pub(crate) fn round(&self) -> f64 {
        match INFINITE.map(|place| self.0.iter().any(|bin| bin.place == place)) {
            [true, true] => return f64::NAN,
            [true, false] => return f64::NEG_INFINITY,
            [false, true] => return f64::INFINITY,
            [false, false] => {}
        }
        let places = || self.0.iter().map(|bin| usize::from(bin.place));
        let (Some(least), Some(most)) = (places().min(), places().max()) else { return 0.0 };
        // The digits of the total or of its negative, from the lowest, unless that is below zero.
        let digits_of = |sign: i128| {
            let mut carry = 0;
            let digits: SmallVec<[u32; 8]> = (least..most + 5)
                .map(|place| {
                    let bins = self.0.iter().filter(|bin| usize::from(bin.place) == place);
                    let total = carry + sign * bins.map(|bin| bin.sum).sum::<i128>();
                    carry = total >> DIGIT_BITS;
                    total as u32
                })
                .collect();
            (carry == 0).then_some((sign as f64, digits))
        };
        let Some((sign, digits)) = digits_of(1).or_else(|| digits_of(-1)) else { unreachable!() };
        // Three digits hold more bits than a float. All that those below can do is break a tie.
        let top = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0);
        let (low, high) = digits[..=top].split_at(top.saturating_sub(2));
        let high = high.iter().rfold(0, |bits, &digit| bits << DIGIT_BITS | u128::from(digit));
        let rounded = (high | u128::from(low.iter().any(|&digit| digit != 0))) as f64;
        // In two steps, since the power alone may be out of range.
        let exponent = (least + low.len()) as i64 * i64::from(DIGIT_BITS) - 1074;
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        sign * rounded * power(exponent / 2) * power(exponent - exponent / 2)
    }
}

impl Writable for ExactSum {
    type At<'a> = ExactSum;

    const MAY_HOLD_FLOATS: bool = false;

    fn write(total: &ExactSum, out: &mut Vec<u8>) -> Result<()> {
        mr_io::writable::write_vlong(total.0.len() as i64, out);
        total.0.iter().try_for_each(|&Bin { sum, place }| <(u8, i128)>::write(&(place, sum), out))
    }

    fn read(input: &mut Reader<'_>) -> Result<ExactSum> {
        let count = input.read_vlong()?;
        let bin = |_| <(u8, i128)>::read(input).map(|(place, sum)| Bin { sum, place });
        (0..count).map(bin).collect::<Result<_>>().map(ExactSum)
    }
}
