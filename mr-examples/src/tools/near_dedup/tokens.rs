//! Cuts a text into tokens, and hashes each.
//!
//! A token is a word of letters, marks and digits, after NFKC and case folding. In a script with no
//! spaces each character is one, and so is a symbol such as an emoji. All else only separates them.

use std::fmt;
use std::ops::RangeInclusive;

use icu_casemap::CaseMapper;
use icu_normalizer::ComposingNormalizer;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup, Script};
use wide::i8x16;

use super::hash::absorb;

/// The bytes that one step of the search for words looks at.
const BLOCK: usize = 64;
/// The bytes of a word that are hashed at a time.
const STRIDE: usize = size_of::<u128>();
const HIGH_BITS: u128 = u128::from_ne_bytes([0x80; STRIDE]);
/// Makes an ASCII letter small, and is already set in a digit.
const CASE_BITS: u128 = u128::from_ne_bytes([0x20; STRIDE]);

/// For each length, the bits of so many bytes. Looking them up is faster than a shift of 128 bits.
const FIRST_BYTES: [u128; STRIDE + 1] = {
    let (mut masks, mut len) = ([0; STRIDE + 1], 1);
    while len <= STRIDE {
        masks[len] = masks[len - 1] << 8 | 0xff;
        len += 1;
    }
    masks
};

/// Appends the hashes of the tokens of `text`, which is UTF-8, to `tokens`. It calls `drain` whenever
/// they are more than `limit`, so that a long text takes no more memory than a short one.
pub fn tokenize(
    text: &[u8],
    tokens: &mut Vec<u64>,
    limit: usize,
    drain: impl FnMut(&mut Vec<u64>),
) {
    let mut out = Tokens { tokens, limit, drain, word: Word::default() };
    let mut edges = edges(text);
    while let (Some(start), Some(end)) = (edges.next(), edges.next()) {
        // Most runs are one short word of ASCII, which needs no loop over its bytes.
        if let (Some(ahead), Some(mask)) =
            (text[start..].first_chunk(), FIRST_BYTES.get(end - start))
            && let bytes = (u128::from_le_bytes(*ahead) | CASE_BITS) & mask
            && bytes & HIGH_BITS == 0
        {
            out.push(absorb(0, bytes));
        } else {
            out.split(&text[start..end]);
        }
    }
}

/// The start and then the end of each run of bytes with no ASCII in it but letters and digits.
#[inline(always)]
fn edges(text: &[u8]) -> impl Iterator<Item = usize> {
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..tail.len()].copy_from_slice(tail);
    let (mut taken, mut inside, mut edges) = (0, 0_u64, 0_u64);
    std::iter::from_fn(move || {
        while edges == 0 {
            let before = inside >> (BLOCK - 1);
            inside = run_bytes(blocks.get(taken).or((taken == blocks.len()).then_some(&last))?);
            edges = inside ^ (inside << 1 | before);
            taken += 1;
        }
        let edge = (taken - 1) * BLOCK + edges.trailing_zeros() as usize;
        edges &= edges - 1;
        Some(edge)
    })
}

/// A bit for each byte that is a letter, a digit or not ASCII.
#[inline(always)]
fn run_bytes(block: &[u8; BLOCK]) -> u64 {
    let splat = |byte: u8| i8x16::splat(byte.cast_signed());
    let within = |it: i8x16, low, high| it.simd_gt(splat(low - 1)) & it.simd_lt(splat(high + 1));
    let mut mask = 0;
    for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
        let bytes = i8x16::from_array(lanes.map(u8::cast_signed));
        let found = bytes | within(bytes, b'0', b'9') | within(bytes | splat(0x20), b'a', b'z');
        mask |= u64::from(found.to_bitmask()) << (16 * index);
    }
    mask
}

/// The hash of a word that comes a byte at a time.
#[derive(Default)]
struct Word {
    hash: u64,
    pending: u128,
    len: usize,
}

impl Word {
    #[inline]
    fn push(&mut self, byte: u8) {
        if self.len == STRIDE {
            *self = Word { hash: absorb(self.hash, self.pending), ..Word::default() };
        }
        self.pending |= u128::from(byte) << (8 * self.len);
        self.len += 1;
    }

    #[inline]
    fn push_char(&mut self, character: char) {
        character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| self.push(byte));
    }
}

struct Tokens<'t, F> {
    tokens: &'t mut Vec<u64>,
    limit: usize,
    drain: F,
    word: Word,
}

impl<F: FnMut(&mut Vec<u64>)> Tokens<'_, F> {
    #[inline(always)]
    fn push(&mut self, token: u64) {
        self.tokens.push(token);
        if self.tokens.len() > self.limit {
            (self.drain)(self.tokens);
        }
    }

    fn end_word(&mut self) {
        let Word { hash, pending, len } = std::mem::take(&mut self.word);
        if len > 0 {
            self.push(absorb(hash, pending));
        }
    }

    /// Adds the tokens of any run.
    #[inline(never)]
    fn split(&mut self, run: &[u8]) {
        if run.is_ascii() {
            run.iter().for_each(|byte| self.word.push(byte.to_ascii_lowercase()));
        } else {
            for chunk in run.utf8_chunks() {
                // Only `write_str` could make it fail.
                _ = ComposingNormalizer::new_nfkc().normalize_to(chunk.valid(), self);
            }
        }
        self.end_word();
    }
}

/// Takes normalised text.
impl<F: FnMut(&mut Vec<u64>)> fmt::Write for Tokens<'_, F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            match role(character) {
                Role::InWord(folded) => self.word.push_char(folded),
                Role::Alone => {
                    self.end_word();
                    self.word.push_char(character);
                    self.end_word();
                }
                Role::Separator => self.end_word(),
                Role::Invisible => {}
            }
        }
        Ok(())
    }
}

enum Role {
    /// With its case folded.
    InWord(char),
    Alone,
    Separator,
    /// Such as a soft hyphen or a mark of direction.
    Invisible,
}

#[inline]
fn role(character: char) -> Role {
    const VARIATION_SELECTORS: RangeInclusive<char> = '\u{fe00}'..='\u{fe0f}';
    const IN_WORDS: GeneralCategoryGroup = GeneralCategoryGroup::Letter
        .union(GeneralCategoryGroup::Mark)
        .union(GeneralCategoryGroup::Number);
    match CodePointMapData::<GeneralCategory>::new().get(character) {
        // Folding is slow, and of the small letters before Cherokee it changes only this one.
        GeneralCategory::LowercaseLetter if character < 'Ꭰ' && character != 'ς' => {
            Role::InWord(character)
        }
        category if GeneralCategoryGroup::CasedLetter.contains(category) => {
            Role::InWord(CaseMapper::new().simple_fold(character))
        }
        GeneralCategory::Format => Role::Invisible,
        _ if VARIATION_SELECTORS.contains(&character) => Role::Invisible,
        // What is unknown may be a letter, so it must tell texts apart.
        GeneralCategory::OtherSymbol
        | GeneralCategory::PrivateUse
        | GeneralCategory::Unassigned => Role::Alone,
        category if !IN_WORDS.contains(category) => Role::Separator,
        _ => match CodePointMapData::<Script>::new().get(character) {
            Script::Han | Script::Hiragana | Script::Katakana => Role::Alone,
            Script::Thai | Script::Lao | Script::Khmer | Script::Myanmar => Role::Alone,
            _ => Role::InWord(character),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<u64> {
        let mut tokens = Vec::new();
        tokenize(text.as_bytes(), &mut tokens, usize::MAX, |_| {});
        tokens
    }

    #[test]
    fn spelling_does_not_count_and_scripts_mix() {
        for (text, words) in [
            ("  It's\t3.50, OK?!\n", "it s 3 50 ok"),
            ("It’s “so”—really\u{a0}so", "it s so really so"),
            ("CAFE\u{301} ﬁn ＡＢ１ co\u{ad}op", "café fin ab1 coop"),
            ("ΟΔΟΣ МОСКВА", "οδος москва"),
            ("我用Rust写，ｶﾞすき。", "我 用 rust 写 ガ す き"),
            ("ไทยok👍👍 한국어", "ไ ท ย ok 👍 👍 한국어"),
            ("— … !", ""),
        ] {
            let expected: Vec<_> = words.split_terminator(' ').flat_map(tokens).collect();
            assert_eq!(expected.len(), words.split_terminator(' ').count(), "{words}");
            assert_eq!(tokens(text), expected, "{text}");
        }
        assert_ne!(tokens("café"), tokens("cafe"));
    }

    #[test]
    fn every_letter_matches_its_folded_form() {
        let categories = CodePointMapData::<GeneralCategory>::new();
        let letters = categories.iter_ranges_for_group(GeneralCategoryGroup::CasedLetter);
        for letter in letters.flatten().filter_map(char::from_u32) {
            let normal = ComposingNormalizer::new_nfkc().normalize_iter([letter].into_iter());
            let folded: String = normal.map(|it| CaseMapper::new().simple_fold(it)).collect();
            assert_eq!(tokens(&letter.to_string()), tokens(&folded), "{letter}");
        }
    }

    #[test]
    fn a_word_has_one_hash_whatever_its_length_and_place() {
        let mut seen = std::collections::HashSet::new();
        for len in 1..2 * BLOCK {
            let word: String = "Az09".chars().cycle().take(len).collect();
            let [hash] = tokens(&word.to_lowercase())[..] else { panic!("{word}") };
            assert!(seen.insert(hash));
            for padding in (0..=BLOCK).map(|len| "@[`{/:".repeat(BLOCK)[..len].to_owned()) {
                assert_eq!(tokens(&format!("{padding}{word}{padding}")), [hash]);
                assert_eq!(tokens(&format!("{padding}«{word}»")), [hash]);
            }
        }
    }
}
