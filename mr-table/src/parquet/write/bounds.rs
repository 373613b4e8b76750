//! The least and the greatest value of a column chunk, by which readers skip it.

use parquet::basic::Type as Physical;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::parquet::plain;
use crate::table::Type;

/// A longer bound is cut, so that the footer stays small.
const MAX_LEN: usize = 64;

/// Each variant has the least value so far and the greatest. With none, they are the wrong way round.
pub enum Bounds {
    /// The type has no order, or a NaN was met.
    Unknown,
    Signed(i64, i64),
    Unsigned(u64, u64),
    Float(f64, f64),
    /// With what to flip in the first byte so that bytes compare as the values do.
    Bytes(Option<(Vec<u8>, Vec<u8>)>, u8),
}

/// The least and greatest of PLAIN numbers, widened, and of two more.
#[inline(always)]
fn extend<const N: usize, T: Copy + Ord + Into<W>, W: Copy + Ord>(
    (min, max): (&mut W, &mut W),
    plain: &[u8],
    decode: impl Fn([u8; N]) -> T,
) {
    let mut numbers = plain.as_chunks().0.iter().map(|bytes| decode(*bytes));
    if let Some(first) = numbers.next() {
        let (low, high) =
            numbers.fold((first, first), |(low, high), it| (low.min(it), high.max(it)));
        (*min, *max) = (low.into().min(*min), high.into().max(*max));
    }
}

/// Like [`extend`], for strings. Most are told from both bounds by one comparison of their heads.
fn extend_bytes(
    bounds: &mut Option<(Vec<u8>, Vec<u8>)>,
    flip: u8,
    mut plain: &[u8],
    width: Option<usize>,
) {
    let head = |bytes: &[u8], len| head(bytes, len) ^ u128::from(flip) << 120;
    // Each is a head and its value. They are borrowed, as in sorted strings every one is a new bound.
    let (mut least, mut most) = ((u128::MAX, None), (0, None));
    while !plain.is_empty() {
        let from_start = plain.get(width.map_or(plain::PREFIX, |_| 0)..).unwrap_or_default();
        let Ok(value) = plain::take(&mut plain, width) else { break };
        // The first half of the head mostly does.
        if let Some(first) = from_start.first_chunk() {
            let kept = !u64::MAX.unbounded_shr(8 * value.len().min(8) as u32);
            let word = u64::from_be_bytes(*first) & kept ^ u64::from(flip) << 56;
            if ((least.0 >> 64) as u64) < word && word < (most.0 >> 64) as u64 {
                continue;
            }
        }
        let ours = (head(from_start, value.len()), Some(value));
        if ours.0 >= most.0 && ours >= most {
            most = ours;
        }
        if ours.0 <= least.0 && (least.1.is_none() || ours < least) {
            least = ours;
        }
    }
    for value in [least.1, most.1].into_iter().flatten() {
        extend_by(bounds, flip, value);
    }
}

fn extend_by(bounds: &mut Option<(Vec<u8>, Vec<u8>)>, flip: u8, value: &[u8]) {
    let head = |bytes: &[u8]| head(bytes, bytes.len()) ^ u128::from(flip) << 120;
    // One byte more tells that it was cut.
    let value = &value[..value.len().min(MAX_LEN + 1)];
    let (min, max) = bounds.get_or_insert_with(|| (value.into(), value.into()));
    if (head(value), value) < (head(min), min) {
        value.clone_into(min);
    } else if (head(value), value) > (head(max), max) {
        value.clone_into(max);
    }
}

/// The first `len` of `bytes` as a number, as many as fit, and then zeros.
#[inline(always)]
fn head(bytes: &[u8], len: usize) -> u128 {
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; 16] {
        std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0))
    }
    let first = bytes.first_chunk().map_or_else(|| padded(bytes), |first| *first);
    u128::from_be_bytes(first) & !u128::MAX.unbounded_shr(8 * len.min(16) as u32)
}

impl Bounds {
    pub fn new(ty: &Type) -> Self {
        use Type::*;
        match ty {
            Bool | Int { signed: false, .. } => Bounds::Unsigned(u64::MAX, 0),
            Decimal { precision: 19.., .. } => Bounds::Bytes(None, 0x80),
            Int { .. } | Decimal { .. } | Date | Time { .. } | Timestamp { .. } => {
                Bounds::Signed(i64::MAX, i64::MIN)
            }
            F32 | F64 => Bounds::Float(f64::INFINITY, f64::NEG_INFINITY),
            Uuid | Text | Untyped | Enum | Binary | FixedBinary(..=64) => Bounds::Bytes(None, 0),
            _ => Bounds::Unknown,
        }
    }

    /// Takes in PLAIN values, or booleans of a byte each.
    pub fn add(&mut self, plain: &[u8], width: Option<usize>) {
        match (&mut *self, width) {
            (Bounds::Unknown, _) => {}
            (Bounds::Signed(min, max), Some(4)) => extend((min, max), plain, i32::from_le_bytes),
            (Bounds::Signed(min, max), _) => extend((min, max), plain, i64::from_le_bytes),
            (Bounds::Unsigned(min, max), Some(1)) => extend((min, max), plain, u8::from_le_bytes),
            (Bounds::Unsigned(min, max), Some(4)) => extend((min, max), plain, u32::from_le_bytes),
            (Bounds::Unsigned(min, max), _) => extend((min, max), plain, u64::from_le_bytes),
            (Bounds::Float(min, max), _) => {
                let mut has_nan = false;
                let mut add = |number: f64| {
                    has_nan |= number.is_nan();
                    *min = if number < *min { number } else { *min };
                    *max = if number > *max { number } else { *max };
                };
                match width {
                    Some(4) => {
                        plain
                            .as_chunks()
                            .0
                            .iter()
                            .for_each(|it| add(f32::from_le_bytes(*it).into()));
                    }
                    _ => plain.as_chunks().0.iter().for_each(|it| add(f64::from_le_bytes(*it))),
                }
                // Readers that take NaN for the greatest float would skip it.
                if has_nan {
                    *self = Bounds::Unknown;
                }
            }
            (Bounds::Bytes(bounds, flip), _) => extend_bytes(bounds, *flip, plain, width),
        }
    }

    /// Takes in one value that is no number.
    pub fn add_bytes(&mut self, value: &[u8]) {
        if let Bounds::Bytes(bounds, flip) = self {
            extend_by(bounds, *flip, value);
        }
    }

    pub fn into_statistics(self, physical: Physical, nulls: u64) -> Statistics {
        fn of<T>(bounds: Option<(T, T)>, nulls: u64) -> ValueStatistics<T> {
            let (min, max) = bounds.unzip();
            ValueStatistics::new(min, max, None, Some(nulls), false)
        }
        let (mut integers, mut floats, mut bytes) = (None, None, None);
        match self {
            Bounds::Signed(min, max) if min <= max => integers = Some((min, max)),
            Bounds::Unsigned(min, max) if min <= max => integers = Some((min as i64, max as i64)),
            // The format asks for a bound of zero to take in both zeros.
            Bounds::Float(min, max) if min <= max => floats = Some((-(0.0 - min), max + 0.0)),
            Bounds::Bytes(bounds, _) => bytes = bounds,
            _ => {}
        }
        match physical {
            Physical::BOOLEAN => of(integers.map(|(min, max)| (min != 0, max != 0)), nulls).into(),
            Physical::INT32 => {
                of(integers.map(|(min, max)| (min as i32, max as i32)), nulls).into()
            }
            Physical::INT64 => of(integers, nulls).into(),
            Physical::INT96 => of::<Int96>(None, nulls).into(),
            Physical::FLOAT => of(floats.map(|(min, max)| (min as f32, max as f32)), nulls).into(),
            Physical::DOUBLE => of(floats, nulls).into(),
            Physical::FIXED_LEN_BYTE_ARRAY => {
                of::<FixedLenByteArray>(bytes.map(|(min, max)| (min.into(), max.into())), nulls)
                    .into()
            }
            Physical::BYTE_ARRAY => {
                let exact =
                    bytes.as_ref().map(|(min, max)| [min, max].map(|it| it.len() <= MAX_LEN));
                let cut =
                    bytes.and_then(|(min, max)| Some((cut_down(min).into(), cut_up(max)?.into())));
                let [min, max] = exact.filter(|_| cut.is_some()).unwrap_or_default();
                of::<ByteArray>(cut, nulls).with_min_is_exact(min).with_max_is_exact(max).into()
            }
        }
    }
}

/// Statistics that only count the nulls.
pub fn without_bounds(physical: Physical, nulls: u64) -> Statistics {
    Bounds::Unknown.into_statistics(physical, nulls)
}

/// A short bound that is no greater, and still UTF-8 if it was.
fn cut_down(mut bound: Vec<u8>) -> Vec<u8> {
    if bound.len() > MAX_LEN {
        bound.truncate(bound.iter().rposition(|byte| byte & 0xc0 != 0x80).unwrap_or(0));
    }
    bound
}

/// A short bound that is no less, and still UTF-8 if it was.
fn cut_up(mut bound: Vec<u8>) -> Option<Vec<u8>> {
    if bound.len() > MAX_LEN {
        // A last byte of a character that is not the greatest such can grow by one.
        let can_grow =
            |&[byte, next]: &[u8; 2]| byte & 0x3f != 0x3f && byte < 0xc0 && next & 0xc0 != 0x80;
        let last = bound.array_windows().rposition(can_grow)?;
        bound.truncate(last + 1);
        bound[last] += 1;
    }
    Some(bound)
}
