//! Chooses one encoding for all chunks of a column of text, where the input suggests one.
//!
//! fastparquet reads nulls for the PLAIN strings of a column that has a dictionary elsewhere, and
//! gives no error. So a small directory or a short last row group must not choose for itself.

use std::collections::HashMap;

use parquet::file::metadata::ColumnChunkMetaData;

use super::footer::has_only_codes;
use crate::table::names::folded;
use crate::table::notes::TextCoding;
use crate::table::{Column, Type};

/// A column whose every dictionary is stored in so few bytes most likely fits one in any order.
const MAX_DICTIONARY_BYTES: u64 = 1 << 20;

/// How some chunks of a column are encoded.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Seen {
    #[default]
    Nothing,
    /// With dictionaries, the largest of which has so many bytes.
    Codes(u64),
    /// PLAIN, by fastparquet, which never uses a dictionary for text.
    Fastparquet,
    Other,
}

impl Seen {
    pub fn of(chunk: &ColumnChunkMetaData, is_from_fastparquet: bool) -> Seen {
        match chunk.dictionary_page_offset().filter(|&offset| offset > 0) {
            Some(start) if has_only_codes(chunk) => {
                Seen::Codes(chunk.data_page_offset().abs_diff(start))
            }
            None if is_from_fastparquet => Seen::Fastparquet,
            _ => Seen::Other,
        }
    }

    pub fn add(&mut self, more: Seen) {
        *self = match (*self, more) {
            (Seen::Nothing, seen) | (seen, Seen::Nothing) => seen,
            (Seen::Codes(ours), Seen::Codes(theirs)) => Seen::Codes(ours.max(theirs)),
            (Seen::Fastparquet, Seen::Fastparquet) => Seen::Fastparquet,
            _ => Seen::Other,
        };
    }
}

/// What was seen of each column of text in all files, by its folded name.
#[derive(Clone, Default)]
pub struct TextCodings(HashMap<String, Seen>);

impl TextCodings {
    pub fn add(&mut self, column: &Column, seen: Seen) {
        if column.ty == Type::Text {
            self.0.entry(folded(&column.name).into_owned()).or_default().add(seen);
        }
    }

    pub fn apply(&self, column: &mut Column) {
        let coding = match self.0.get(&*folded(&column.name)) {
            Some(Seen::Codes(..=MAX_DICTIONARY_BYTES)) => TextCoding::Dictionary,
            Some(Seen::Fastparquet) => TextCoding::Plain,
            _ => return,
        };
        column.notes_mut().text_coding = Some(coding);
    }
}
