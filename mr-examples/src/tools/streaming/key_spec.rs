//! The options of `KeyFieldBasedComparator` and `KeyFieldBasedPartitioner`, such as `-k2,2nr`.

use memchr::memmem::Finder;

/// A stretch of a key, and how it compares.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KeySpec {
    /// The fields before the first, and the bytes skipped from there.
    start: (usize, usize),
    /// The fields before the last, and the bytes taken from there, or 0 for all of that field.
    /// `None` is the key's end.
    end: Option<(usize, usize)>,
    pub numeric: bool,
    pub reverse: bool,
}

impl KeySpec {
    /// The whole key, as a number.
    pub const NUMBER: KeySpec = KeySpec { start: (0, 0), end: None, numeric: true, reverse: false };

    /// Reads options. `-n` and `-r` alone apply to each `-k` that has neither.
    pub fn parse_all(options: &str) -> Result<Vec<KeySpec>, String> {
        let (mut specs, mut whole) = (Vec::new(), KeySpec::default());
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let spec = match word {
                "-n" | "-r" | "-nr" => {
                    whole.take_letters(word);
                    continue;
                }
                "-k" => words.next().and_then(KeySpec::parse),
                _ => word.strip_prefix("-k").and_then(KeySpec::parse),
            };
            let expected = || format!("{word} is none of -n, -r, -nr and -kF[.C][nr][,F[.C][nr]]");
            specs.push(spec.ok_or_else(expected)?);
        }
        for spec in specs.iter_mut().filter(|spec| !spec.numeric && !spec.reverse) {
            (spec.numeric, spec.reverse) = (whole.numeric, whole.reverse);
        }
        Ok(if specs.is_empty() && !options.is_empty() { vec![whole] } else { specs })
    }

    fn parse(text: &str) -> Option<KeySpec> {
        let mut spec = KeySpec::default();
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let mut position = |text, no_byte| {
            let text = spec.take_letters(text);
            let (field, byte) = text.split_once('.').unwrap_or((text, no_byte));
            Some((field.parse::<u32>().ok()? as usize, byte.parse::<u32>().ok()? as usize))
        };
        let (start, end) = (position(start, "1")?, position(end, "0")?);
        spec.start = (start.0.saturating_sub(1), start.1.checked_sub(1)?);
        spec.end = end.0.checked_sub(1).map(|before| (before, end.1));
        Some(spec)
    }

    /// Takes `n` and `r` from the end of `text`, and returns the rest.
    fn take_letters<'t>(&mut self, text: &'t str) -> &'t str {
        let (rest, letters) = text.split_at(text.trim_end_matches(['n', 'r']).len());
        self.numeric |= letters.contains('n');
        self.reverse |= letters.contains('r');
        rest
    }

    /// Its stretch of `key`, or `None` if the key ends before that starts.
    #[inline]
    pub fn find<'k>(&self, key: &'k [u8], separator: &Finder<'_>) -> Option<&'k [u8]> {
        let field_end = |from: usize| match *separator.needle() {
            [byte] => memchr::memchr(byte, &key[from..]).map(|length| from + length),
            _ => separator.find(&key[from..]).map(|length| from + length),
        };
        let skip = |from, fields| {
            (0..fields).try_fold(from, |from, _| Some(field_end(from)? + separator.needle().len()))
        };
        let first = skip(0, self.start.0)?;
        let start = Some(first + self.start.1).filter(|&start| start < key.len())?;
        let end = self.end.and_then(|(before, bytes)| {
            let last = match before.checked_sub(self.start.0) {
                Some(more) => skip(first, more)?,
                None => skip(0, before)?,
            };
            if bytes == 0 { field_end(last) } else { Some(last + bytes) }
        });
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}
