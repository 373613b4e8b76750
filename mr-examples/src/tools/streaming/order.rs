//! `KeyFieldBasedComparator` as bytes in front of each key, so that the shuffle only compares bytes.
//!
//! ```text
//! key      stretch...  END  the key itself, which breaks ties
//! stretch  MISSING | TEXT bytes STOP | ZERO | POSITIVE magnitude | NEGATIVE magnitude, reversed
//! magnitude  the count of digits before the point | all digits but outer zeros | STOP
//! ```
//!
//! A stretch has only bytes above `END`, even when it is reversed. So the first `END` shows where
//! the key is, and the engine, which escapes 0 and 1, has nothing to escape.

use memchr::memmem::Finder;

use super::key_spec::KeySpec;

const END: u8 = 2;
const STOP: u8 = 3;
/// Before a byte of text that is no greater than itself, which is then raised by it.
const ESCAPE: u8 = 4;

const MISSING: u8 = 3;
const TEXT: u8 = 4;
const NEGATIVE: u8 = 4;
const ZERO: u8 = 5;
const POSITIVE: u8 = 6;

/// How keys are sorted. With no specs it is by their bytes, and nothing is put in front.
pub struct Order {
    pub specs: Vec<KeySpec>,
    pub separator: Finder<'static>,
}

impl Order {
    /// The bytes to sort `key` by, which may be made in `scratch`.
    #[inline(always)]
    pub fn encode<'k>(&self, key: &'k [u8], scratch: &'k mut Vec<u8>) -> &'k [u8] {
        if self.specs.is_empty() {
            return key;
        }
        self.write(key, scratch);
        scratch
    }

    /// The key in what [`Self::encode`] gave.
    #[inline(always)]
    pub fn decode<'k>(&self, encoded: &'k [u8]) -> &'k [u8] {
        if self.specs.is_empty() {
            return encoded;
        }
        memchr::memchr(END, encoded).map_or(encoded, |end| &encoded[end + 1..])
    }

    fn write(&self, key: &[u8], out: &mut Vec<u8>) {
        out.clear();
        for spec in &self.specs {
            let start = out.len();
            match spec.find(key, &self.separator) {
                None => out.push(MISSING),
                Some(number) if spec.numeric => write_number(number, out),
                Some(text) => write_text(text, out),
            }
            if spec.reverse {
                reverse(&mut out[start..]);
            }
        }
        out.push(END);
        out.extend_from_slice(key);
    }
}

/// Swaps 3 and 255, 4 and 254, and so on.
fn reverse(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = END.wrapping_sub(*byte));
}

fn write_text(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(TEXT);
    while let Some(low) = text.iter().position(|&byte| byte <= ESCAPE) {
        out.extend_from_slice(&text[..low]);
        out.extend([ESCAPE, ESCAPE + text[low]]);
        text = &text[low + 1..];
    }
    out.extend_from_slice(text);
    out.push(STOP);
}

/// As in Hadoop, a number is `-`, digits, `.` and digits, as far as they go, and no digits are 0.
fn write_number(text: &[u8], out: &mut Vec<u8>) {
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = text.strip_prefix(b"-");
    let (mut whole, rest) = digits(unsigned.unwrap_or(text));
    let (mut fraction, _) = digits(rest.strip_prefix(b".").unwrap_or_default());
    while let [b'0', rest @ ..] = whole {
        whole = rest;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    if whole.is_empty() && fraction.is_empty() {
        return out.push(ZERO);
    }
    out.push(if unsigned.is_some() { NEGATIVE } else { POSITIVE });
    let (start, per_byte) = (out.len(), usize::from(u8::MAX - STOP));
    out.resize(start + whole.len() / per_byte, u8::MAX);
    out.push(STOP + (whole.len() % per_byte) as u8);
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    out.push(STOP);
    if unsigned.is_some() {
        reverse(&mut out[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that keys come back whole, and in the order given.
    fn assert_ascending(options: &str, keys: &[&[u8]]) {
        let order =
            Order { specs: KeySpec::parse_all(options).unwrap(), separator: Finder::new(":") };
        let encoded: Vec<_> =
            keys.iter().map(|key| order.encode(key, &mut vec![]).to_vec()).collect();
        assert_eq!(encoded.iter().map(|key| order.decode(key)).collect::<Vec<_>>(), keys);
        for (index, pair) in encoded.windows(2).enumerate() {
            assert!(pair[0] < pair[1], "{options}: after {}", keys[index].escape_ascii());
        }
    }

    #[test]
    fn numbers_of_any_length_sort_by_value() {
        let long = [251, 252, 253, 504, 505].map(|digits| "1".repeat(digits));
        let mut keys =
            vec!["", "-10", "-9.5", "-9", "-.01", "0", "0.001", ".1x", "1e9", "02", "10"];
        keys.extend(long.iter().map(String::as_str));
        let mut keys: Vec<_> = keys.into_iter().map(str::as_bytes).collect();
        assert_ascending("-n", &keys);
        keys.reverse();
        assert_ascending("-k1nr", &keys);
    }

    #[test]
    fn equal_numbers_leave_the_order_to_the_next_stretch() {
        assert_ascending("-k1,1n -k2", &[b"0:a", b"-0.0:b", b"x:c", b":d", b"1.50:a", b"01.5:b"]);
    }

    #[test]
    fn text_of_any_bytes_sorts_by_them() {
        let mut keys: Vec<&[u8]> = vec![b"z", b"y::", b"x:\0:", b"w:\0\0", b"v:\x02", b"u:\x04"];
        keys.extend([&b"t:\x05"[..], b"s:a:\xff", b"r:a\0", b"q:\xff"]);
        assert_ascending("-k 2,2", &keys);
        keys.reverse();
        assert_ascending("-r -k2,2", &keys);
    }

    #[test]
    fn a_stretch_may_start_and_end_inside_fields() {
        assert_ascending("-k1.2,2.1", &[b"z", b"za:bz", b"ya:ca", b"xb"]);
        assert_ascending("-k2,1", &[b"a:z", b"b:a"]);
    }
}
