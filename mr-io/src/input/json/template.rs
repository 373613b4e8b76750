//! Reads lines of JSON that have the names, the order and the spacing of an earlier one, as those
//! of one program do. What stands between two values is then compared, and not parsed.

use std::ops::Range;

use super::skim;
use crate::writable::sweep::window;

/// The shape of one line.
pub struct Template {
    /// What stands before each value, and then what follows the last.
    labels: Vec<Label>,
}

struct Label {
    bytes: Box<[u8]>,
    /// Its first bytes, and a mask for them.
    head: u128,
    mask: u128,
}

const HEAD: usize = size_of::<u128>();

impl Label {
    fn new(bytes: &[u8]) -> Self {
        let (mut head, len) = ([0; HEAD], bytes.len().min(HEAD));
        head[..len].copy_from_slice(&bytes[..len]);
        let mask = u128::MAX >> (8 * (HEAD - len));
        Label { bytes: bytes.into(), head: u128::from_le_bytes(head), mask }
    }

    /// The position after it, if `bytes` have it `at` that one.
    #[inline(always)]
    fn pass(&self, bytes: &[u8], at: usize) -> Option<usize> {
        let (head, end) = (u128::from_le_bytes(*window(bytes, at)?), at + self.bytes.len());
        let has_tail = || bytes.get(at..end) == Some(&self.bytes);
        ((head ^ self.head) & self.mask == 0 && (self.bytes.len() <= HEAD || has_tail()))
            .then_some(end)
    }
}

impl Template {
    /// The most that it reads at once.
    pub const LINES: usize = 8;

    /// That of `line`, which `rest` starts with, if it is a usual object. `name` gets each name.
    pub fn learn(line: &str, rest: &[u8], mut name: impl FnMut(&[u8])) -> Option<Self> {
        let (mut labels, mut start) = (Vec::new(), 0);
        let (end, _) = skim::object(rest, |own_name, value| {
            name(own_name);
            labels.push(Label::new(&rest[start..value.start]));
            start = value.end;
        })?;
        labels.push(Label::new(&rest[start..end]));
        (end == line.len() && skim::can_skim(line.as_bytes())).then_some(Template { labels })
    }

    /// Says which of these `lines` of `bytes` are valid JSON of this shape. For those, `values`,
    /// which has slots for each name, tells where they are.
    ///
    /// Each value starts where the last one ends, and so waits for it. Those of several lines are
    /// found side by side.
    #[inline(never)]
    pub fn read(
        &self,
        bytes: &[u8],
        lines: &[Range<usize>],
        values: &mut [[Range<usize>; Self::LINES]],
    ) -> [bool; Self::LINES] {
        /// The position in a line that has another shape.
        const LOST: usize = usize::MAX / 2;
        let (last, labels) = self.labels.split_last().expect("an object has an end");
        let mut positions = [LOST; Self::LINES];
        positions.iter_mut().zip(lines).for_each(|(at, line)| *at = line.start);
        for (label, values) in labels.iter().zip(values) {
            for (at, value) in positions.iter_mut().zip(values) {
                let start = label.pass(bytes, *at).unwrap_or(LOST);
                *at = skim::lone_value(bytes, start).unwrap_or(LOST);
                *value = start..*at;
            }
        }
        std::array::from_fn(|line| {
            lines.get(line).is_some_and(|own| last.pass(bytes, positions[line]) == Some(own.end))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_taken_only_if_it_is_json_with_those_values() {
        let values = [
            "0",
            "-12",
            "1234567890123456789",
            "1.5e-3",
            "null",
            "true",
            "false",
            r#""""#,
            r#""a\"b\\""#,
            r#""\u00e9 and a text that goes on past one window of bytes, and the next""#,
            r#"[1,{"a":"}"}]"#,
            "{}",
        ];
        let line = |[a, b]: [&str; 2]| format!(r#"{{"a": {a},"a rather long name":{b}}}"#);
        let padded = |line: &str| format!("{line}\n{}", " ".repeat(80)).into_bytes();
        let first = line(["1", "2"]);
        let template = Template::learn(&first, &padded(&first), |_| {}).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        // It is the second of two lines.
        let read = |text: &str| {
            let (both, start) = (format!("{first}\n{text}"), first.len() + 1);
            let mut values = [const { [const { 0..0 }; Template::LINES] }; 2];
            let are_usual =
                template.read(&padded(&both), &[0..start - 1, start..both.len()], &mut values);
            assert!(are_usual[0] && !are_usual[2]);
            are_usual[1].then(|| values.map(|spans| both[spans[1].clone()].to_owned()))
        };
        for _ in 0..100_000 {
            let chosen = [(); 2].map(|()| random.choice(values).unwrap());
            let mut text = line(chosen);
            assert_eq!(read(&text).unwrap(), chosen);

            let at = random.usize(..text.len());
            let other =
                random.choice(["", "\"", "\\", "0", ".", "e", "-", "\t", "\u{1}", "}"]).unwrap();
            text.replace_range(at..at + random.usize(..2), other);
            if let Some(found) = read(&text) {
                let whole: std::collections::BTreeMap<String, &serde_json::value::RawValue> =
                    serde_json::from_str(&text).unwrap();
                let expected = ["a", "a rather long name"].map(|name| whole[name].get());
                assert_eq!(found, expected);
            }
        }
    }
}
