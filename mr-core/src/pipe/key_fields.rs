//! Where a line's key ends.

use memchr::memmem::Finder;
use mr_io::BoxError;
use mr_io::input::BytesInput;
use mr_io::scan::load_short;

use crate::emit::Emitter;
use crate::map::Mapper;

/// Cuts a line into a key and a value, by default at its first tab. As a [`Mapper`] it emits them.
#[derive(Clone, Debug)]
pub struct KeyFields {
    separator: Finder<'static>,
    count: usize,
}

impl Default for KeyFields {
    fn default() -> Self {
        KeyFields::new(1, "\t")
    }
}

impl KeyFields {
    /// The key is the first `count` fields, and at least one.
    pub fn new(count: usize, separator: impl AsRef<[u8]>) -> Self {
        KeyFields { separator: Finder::new(separator.as_ref()).into_owned(), count: count.max(1) }
    }

    /// The key and the value. A line with too few separators is a key with an empty value.
    #[inline(always)]
    pub fn cut<'l>(&self, line: &'l [u8]) -> (&'l [u8], &'l [u8]) {
        let separator = self.separator.needle();
        let end = match (separator, self.count) {
            (&[byte], 1) if line.len() < 16 => find_in_short(byte, line),
            (&[byte], 1) => memchr::memchr(byte, line),
            _ => self.separator.find_iter(line).nth(self.count - 1),
        };
        end.map_or((line, &[]), |end| (&line[..end], &line[end + separator.len()..]))
    }
}

/// `memchr` would go byte by byte, and mispredict where each word of a word count ends.
#[inline(always)]
fn find_in_short(byte: u8, line: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let [low, high] = load_short(line).map(u128::from);
    let differences = (high << 64 | low) ^ (ONES * u128::from(byte));
    let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    Some(zeros.trailing_zeros() as usize / 8).filter(|&at| at < line.len())
}

impl Mapper<BytesInput> for KeyFields {
    type Key = &'static [u8];
    type Value = &'static [u8];

    #[inline(always)]
    fn map(
        &mut self,
        line: &[u8],
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError> {
        let (key, value) = self.cut(line);
        out.emit(key, value);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_any_length_is_cut_at_its_first_separator() {
        let (bytes, mut random) = ([0, 1, b'\t', 0x80, 0x89, 0xff], fastrand::Rng::with_seed(1));
        for length in (0..20).cycle().take(20_000) {
            let mut pick = || bytes[random.usize(..bytes.len())];
            let (separator, line) = (pick(), Vec::from_iter((0..length).map(|_| pick())));
            let mut parts = line.splitn(2, |&byte| byte == separator);
            let expected = (parts.next().unwrap(), parts.next().unwrap_or_default());
            assert_eq!(KeyFields::new(1, [separator]).cut(&line), expected);
        }
    }
}
