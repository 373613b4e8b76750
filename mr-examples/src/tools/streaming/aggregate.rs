//! `-reducer aggregate`: each key is `FUNCTION:ID`, and gives the line `ID TAB RESULT`.
//!
//! What Hadoop keeps in a set for each key is sorted here, so that a key may have any number of
//! distinct values.

use std::collections::BTreeMap;
use std::str::FromStr;

use mr_core::row::FieldWriter;
use mr_core::sequence::Text;
use mr_core::{BoxError, Emitter, Group, SortKey, Summable, ToFields, Writable};

use super::order::Order;
use super::tasks::{Collect, Out, Outcome};

#[derive(Clone, Copy)]
enum Function {
    LongSum,
    LongMax,
    LongMin,
    DoubleSum,
    StringMax,
    StringMin,
    UniqueCount,
    Histogram,
}

const FUNCTIONS: [(&str, Function); 8] = [
    ("LongValueSum", Function::LongSum),
    ("LongValueMax", Function::LongMax),
    ("LongValueMin", Function::LongMin),
    ("DoubleValueSum", Function::DoubleSum),
    ("StringValueMax", Function::StringMax),
    ("StringValueMin", Function::StringMin),
    ("UniqValueCount", Function::UniqueCount),
    ("ValueHistogram", Function::Histogram),
];

/// One of a key's distinct values. For the functions of longs it is empty.
#[derive(Writable, SortKey)]
#[mr(sort_by(key, value), group_by(key))]
pub struct Item<'a> {
    pub key: &'a [u8],
    value: &'a [u8],
}

/// A long, or how often an item came.
#[derive(Writable)]
pub enum Partial {
    Sum(i128),
    Max(i64),
    Min(i64),
}

impl Partial {
    /// Both are of one key, and so of one kind.
    #[inline]
    pub fn merge(&mut self, later: Partial) {
        match (self, later) {
            (Partial::Sum(sum), Partial::Sum(later)) => *sum += later,
            (Partial::Max(max), Partial::Max(later)) => *max = later.max(*max),
            (Partial::Min(min), Partial::Min(later)) => *min = later.min(*min),
            _ => unreachable!("a key names one function"),
        }
    }

    fn long(self) -> Result<i64, BoxError> {
        match self {
            Partial::Sum(sum) => {
                sum.try_into().map_err(|_| format!("the sum {sum} does not fit a long").into())
            }
            Partial::Max(long) | Partial::Min(long) => Ok(long),
        }
    }
}

/// The function and the id.
#[inline]
fn parse_key(key: &[u8]) -> Result<(Function, &[u8]), BoxError> {
    let found = FUNCTIONS.iter().find_map(|&(name, function)| {
        let (front, rest) = key.split_at_checked(name.len())?;
        let id = rest.strip_prefix(b":")?;
        (front == name.as_bytes() || front.eq_ignore_ascii_case(name.as_bytes()))
            .then_some((function, id))
    });
    found.ok_or_else(|| {
        let (key, names) = (excerpt(key), FUNCTIONS.map(|(name, _)| name).join(", "));
        format!("aggregate: the key {key:?} does not start with a function and a colon; there are {names}").into()
    })
}

#[inline]
fn parse_number<T: FromStr>(text: &[u8], key: &[u8]) -> Result<T, BoxError> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        format!("aggregate: {:?} is no number for the key {:?}", excerpt(text), excerpt(key)).into()
    })
}

fn excerpt(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(100)]).into_owned()
}

pub struct ToAggregate<'j> {
    pub order: &'j Order,
    pub scratch: Vec<u8>,
}

impl Collect for ToAggregate<'_> {
    type Key = Item<'static>;
    type Value = Partial;

    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8], out: &mut Out<'_, Self>) -> Outcome {
        let bits;
        let sum = |text| parse_number::<i64>(text, key).map(|long| Partial::Sum(long.into()));
        let (value, partial): (&[u8], _) = match parse_key(key)?.0 {
            Function::LongSum => (&[], sum(value)?),
            Function::LongMax => (&[], Partial::Max(parse_number(value, key)?)),
            Function::LongMin => (&[], Partial::Min(parse_number(value, key)?)),
            Function::DoubleSum => {
                bits = parse_number::<f64>(value.trim_ascii(), key)?.to_be_bytes();
                (&bits, Partial::Sum(1))
            }
            Function::Histogram if let Some(tab) = memchr::memrchr(b'\t', value) => {
                (&value[..tab], sum(&value[tab + 1..])?)
            }
            _ => (value, Partial::Sum(1)),
        };
        out.emit_ref(&Item { key: self.order.encode(key, &mut self.scratch), value }, &partial);
        Ok(())
    }
}

type Items<'j> = Group<'j, Item<'static>, Partial>;

/// Emits the result of one key, whose items are merged already.
pub fn reduce(key: &[u8], items: &mut Items<'_>, out: &mut Emitter<'_, Text, Text>) -> Outcome {
    let ((function, id), mut result) = (parse_key(key)?, Tabbed(Vec::new()));
    match function {
        Function::LongSum | Function::LongMax | Function::LongMin => {
            items.next_value().map(Partial::long).transpose()?.write_fields(&mut result)
        }
        Function::DoubleSum => sum_doubles(items)?.write_fields(&mut result),
        Function::StringMax => result.text(&extreme(items, std::cmp::Ordering::Greater)),
        Function::StringMin => result.text(&extreme(items, std::cmp::Ordering::Less)),
        Function::UniqueCount => items.values().count().write_fields(&mut result),
        Function::Histogram => histogram(items)?.write_fields(&mut result),
    }?;
    out.emit_ref(&id, &&result.0[1..]);
    Ok(())
}

fn sum_doubles(items: &mut Items<'_>) -> Result<f64, BoxError> {
    let mut total = Default::default();
    while let Some((item, count)) = items.next() {
        let double = f64::from_be_bytes(item.value.try_into()?);
        (0..count.long()?).for_each(|_| <f64 as Summable>::add(&mut total, double.widen()));
    }
    f64::narrow(total)
}

/// Java compares strings by their UTF-16.
fn extreme(items: &mut Items<'_>, wanted: std::cmp::Ordering) -> Vec<u8> {
    let mut best = items.next().map(|(item, _)| item.value.to_vec()).unwrap_or_default();
    while let Some((Item { value, .. }, _)) = items.next() {
        let [new, old] = [value, &best].map(String::from_utf8_lossy);
        if new.encode_utf16().cmp(old.encode_utf16()) == wanted {
            value.clone_into(&mut best);
        }
    }
    best
}

/// The number of items, and of their counts the least, the median, the greatest, the mean and the
/// standard deviation.
fn histogram(items: &mut Items<'_>) -> Result<(usize, [i64; 3], f64, f64), BoxError> {
    let mut items_with = BTreeMap::<i64, usize>::new();
    for count in items.values() {
        *items_with.entry(count.long()?).or_default() += 1;
    }
    let counts =
        || items_with.iter().flat_map(|(&count, &items)| std::iter::repeat_n(count, items));
    let len = counts().count();
    let ranked = [0, len / 2, len.saturating_sub(1)].map(|rank| counts().nth(rank).unwrap_or(0));
    let mean = counts().map(i128::from).sum::<i128>() as f64 / len as f64;
    let squares: f64 = counts().map(|count| count as f64 - mean).map(|off| off * off).sum();
    Ok((len, ranked, mean, (squares / len as f64).sqrt()))
}

/// Fields, with a tab before each.
struct Tabbed(Vec<u8>);

impl FieldWriter for Tabbed {
    fn text(&mut self, text: &[u8]) -> mr_core::Result<()> {
        self.0.push(b'\t');
        self.0.extend_from_slice(text);
        Ok(())
    }
}
