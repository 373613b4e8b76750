//! Decides how the cells of each key column are read, from its origin, its sample and the options.

use std::sync::Arc;

use mr_io::{Error, ErrorKind, Result};

use super::column::{Collation, Comparison, KeyColumn};
use super::part::{JsonKinds, KeyPart, Reading};
use super::refusal;
use super::sample::{self, Kind, Sample, Sampled};
use crate::input::TableInput;
use crate::input::address::Address;
use crate::input::notation::Notation;
use crate::input::typing::{CellSyntax, ColumnType, NullWords};
use crate::table::categories::CategoryOrder;
use crate::table::{TableFormat, Type};

/// What a table's format says about the cells of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Nothing, as in CSV, TSV and directories.
    Untyped,
    /// Each value has a type of its own.
    Json,
    /// They are strings of Parquet, which old writers store as binary.
    Strings,
    /// They have any other type of Parquet.
    Typed,
}

/// A key column on its way to a [`KeyPart`].
pub struct Draft {
    pub column: KeyColumn,
    pub address: Address,
    pub origin: Origin,
    pub stated: Option<Kind>,
    pub syntax: CellSyntax,
    /// It is empty unless it was [taken](take_samples).
    pub sample: Sample,
}

/// The parts of each of these keys of `table`.
pub fn resolve<const N: usize>(
    table: &TableInput,
    keys: [&[KeyColumn]; N],
) -> Result<[Vec<KeyPart>; N]> {
    let columns = keys.iter().copied().flatten();
    let mut drafts = columns.map(|column| Draft::new(table, column)).collect::<Result<Vec<_>>>()?;
    take_samples(table, drafts.iter_mut().filter(|draft| draft.needs_sample()))?;
    let mut drafts = drafts.into_iter();
    let mut parts = [const { Vec::new() }; N];
    for (parts, columns) in parts.iter_mut().zip(keys) {
        for (position, draft) in drafts.by_ref().take(columns.len()).enumerate() {
            let reading = draft.reading()?;
            parts.push(draft.finish(reading, position)?);
        }
    }
    Ok(parts)
}

pub fn take_samples<'d>(
    table: &TableInput,
    drafts: impl Iterator<Item = &'d mut Draft>,
) -> Result<()> {
    let sampled = drafts.map(|Draft { address, syntax, sample, .. }| Sampled {
        address: address.clone(),
        syntax,
        sample,
    });
    sample::take(table, sampled.collect())
}

impl Draft {
    pub fn new(table: &TableInput, column: &KeyColumn) -> Result<Self> {
        let column = match &column.given {
            Some(whole) if table.schema().index_of(whole).is_ok() => {
                KeyColumn::new(whole, column.comparison)
            }
            _ => column.clone(),
        };
        let address = table.address(&column.name)?;
        let origin = match address.ty {
            _ if table.is_delimited() => Origin::Untyped,
            Type::Untyped => Origin::Untyped,
            _ if table.format() == TableFormat::JsonLines || address.is_in_object() => Origin::Json,
            Type::Text | Type::Enum | Type::Binary => Origin::Strings,
            _ => Origin::Typed,
        };
        let stated = table.stated_type(&column.name).map(|ty| match ty {
            ColumnType::Text => Kind::Text,
            ColumnType::Number | ColumnType::Amount => Kind::Numbers,
            ColumnType::Time(_) => Kind::Times,
        });
        // A type of Parquet gives way only to text.
        let stated = stated.filter(|&kind| origin != Origin::Typed || kind == Kind::Text);
        let syntax = table.syntax(&column.name);
        Ok(Draft { column, address, origin, stated, syntax, sample: Sample::default() })
    }

    /// Whether its text is compared, whatever that spells.
    pub fn goes_by_text(&self) -> bool {
        matches!(self.column.collation, Some(Collation::Text | Collation::Natural))
            || self.stated == Some(Kind::Text)
    }

    pub fn merges_spellings(&self) -> bool {
        self.column.collation == Some(Collation::Value)
    }

    pub fn needs_sample(&self) -> bool {
        // Only a sample finds a misspelt name of a field.
        if self.address.is_in_object() {
            return true;
        }
        let comparison = self.column.comparison;
        if matches!(comparison, Comparison::String | Comparison::Flag) || self.goes_by_text() {
            return false;
        }
        match (self.stated, self.origin) {
            // That leaves open whether they have zones.
            (Some(Kind::Times), _) => comparison != Comparison::Equality,
            (Some(_), _) | (None, Origin::Typed) => false,
            (None, Origin::Untyped | Origin::Json) => true,
            (None, Origin::Strings) => comparison == Comparison::Latest || self.merges_spellings(),
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.stated.or(self.sample.kind())
    }

    fn reading(&self) -> Result<Reading> {
        let Draft { column, origin, sample, .. } = self;
        let is_latest = match column.comparison {
            Comparison::String => return Ok(Reading::String),
            Comparison::Flag => return Ok(Reading::Flag),
            Comparison::Equality => return Ok(reading_for_equality(&[self])),
            Comparison::Order => false,
            Comparison::Latest => true,
        };
        if self.goes_by_text() {
            let is_natural = column.collation == Some(Collation::Natural);
            return Ok(if is_natural { Reading::Natural } else { Reading::Bytes });
        }
        if let Some(ranks) = self.ranks()? {
            return Ok(ranks);
        }
        let keeps_json_types = self.stated.is_none() && !is_latest && !self.merges_spellings();
        Ok(match (self.kind(), origin) {
            (_, Origin::Typed) => Reading::Typed,
            (Some(Kind::Times), _) => Reading::Times { is_zoned: sample.is_zoned() },
            (Some(Kind::Numbers) | None, Origin::Json) if keeps_json_types => {
                Reading::Json(JsonKinds::Apart)
            }
            (Some(Kind::Numbers), _) => match sample.doubtful_point() {
                Some(example)
                    if self.stated.is_none() && self.syntax.notation == Notation::Usual =>
                {
                    return Err(refusal::doubtful_point(&column.name, example));
                }
                _ => Reading::Numbers,
            },
            _ if sample.is_mostly_other_json() => Reading::Json(JsonKinds::Apart),
            // Such as the row versions of SQL Server.
            _ if self.address.ty == Type::Binary => Reading::Typed,
            (None, _) if is_latest => Reading::Numbers,
            _ if is_latest => return Err(refusal::no_latest(&column.name, sample.any_text())),
            (_, Origin::Json) => match sample.misordered_date() {
                Some(example) => return Err(refusal::misordered(&column.name, example)),
                None => Reading::Json(JsonKinds::Apart),
            },
            (_, Origin::Strings) => Reading::Bytes,
            (_, Origin::Untyped) => match sample.misordered() {
                Some(example) => return Err(refusal::misordered(&column.name, example)),
                None => Reading::Bytes,
            },
        })
    }

    /// Ordered categories go by their order, unless the user asks for their values.
    fn ranks(&self) -> Result<Option<Reading>> {
        let column = self.address.to_column(&self.column.name);
        match column.category_order() {
            _ if self.merges_spellings() || self.stated.is_some() => Ok(None),
            CategoryOrder::Unordered => Ok(None),
            CategoryOrder::Ordered => {
                Ok(column.category_values().map(Arc::clone).map(Reading::Ranks))
            }
            order => Err(refusal::no_ranks(&column.name, order)),
        }
    }

    /// The words that are null in it, unless the user has stated some.
    fn null_words(&self, reading: &Reading) -> NullWords {
        match reading {
            _ if self.origin == Origin::Typed => NullWords::None,
            _ if self.column.collation == Some(Collation::Text) => NullWords::None,
            Reading::Numbers | Reading::Times { .. } | Reading::Flag => NullWords::Usual,
            Reading::As(ty) if ty.width().is_some() => NullWords::Usual,
            // A version is never Namibia.
            Reading::Natural if self.column.comparison == Comparison::Latest => NullWords::Usual,
            _ if self.origin == Origin::Untyped => NullWords::Escape,
            _ => NullWords::None,
        }
    }

    /// `position` is its place in its key.
    pub fn finish(self, reading: Reading, position: usize) -> Result<KeyPart> {
        if self.address.is_in_object() && self.sample.lacks_field() {
            let message =
                format!("no column is called `{}`, and no row has that field", self.column.name);
            return Err(Error::new(ErrorKind::Config, message));
        }
        let nulls = self.null_words(&reading);
        let syntax = match self.origin {
            Origin::Typed => CellSyntax::default(),
            _ => self.syntax.with_nulls(nulls),
        };
        // A string of Parquet has the key of its bytes.
        let reading = match (reading, self.origin) {
            (Reading::Bytes, Origin::Strings) if syntax.nulls == NullWords::None => Reading::Typed,
            (reading, _) => reading,
        };
        Ok(KeyPart::new(self.column, self.address, reading, syntax, position))
    }
}

/// The one reading of a column, or of both sides of a join unless they need a common type.
pub fn reading_for_equality(sides: &[&Draft]) -> Reading {
    let all = |origin| sides.iter().all(|side| side.origin == origin);
    let any = |origin| sides.iter().any(|side| side.origin == origin);
    let merges = sides[0].merges_spellings();
    match sides[0].column.collation {
        Some(Collation::Natural) => return Reading::Natural,
        Some(Collation::Text) if all(Origin::Json) => return Reading::Json(JsonKinds::Verbatim),
        Some(Collation::Text) => return Reading::Bytes,
        _ if all(Origin::Typed) && !sides.iter().any(|side| side.goes_by_text()) => {
            return Reading::Typed;
        }
        _ => {}
    }
    // Strings are text, unless the user asks for what they spell. But JSON has no other way to
    // hold a time.
    let kind_of = |side: &&Draft| match (side.origin, side.kind()) {
        (Origin::Untyped, kind) | (Origin::Json, kind @ Some(Kind::Times)) => kind,
        (_, kind) if merges => kind,
        _ => side.stated.or(Some(Kind::Text)),
    };
    let kind = common_kind(sides.iter().filter_map(kind_of));
    let is_stated = sides.iter().any(|side| side.stated.is_some());
    match kind {
        Some(Kind::Numbers) if all(Origin::Json) => Reading::Json(JsonKinds::AsNumbers),
        Some(Kind::Numbers) => Reading::Numbers,
        Some(Kind::Times) => Reading::Times { is_zoned: false },
        _ if all(Origin::Json) && !is_stated => Reading::Json(json_kinds(sides)),
        _ if any(Origin::Untyped) || merges => Reading::Trimmed,
        _ => Reading::Bytes,
    }
}

/// If either side is text, both are.
fn common_kind(kinds: impl Iterator<Item = Kind>) -> Option<Kind> {
    kinds.reduce(|ours, theirs| if ours == theirs { ours } else { Kind::Text })
}

/// `1` must meet `"1"`. Whichever is rarer takes the other's key, so most keys keep their own order.
fn json_kinds(sides: &[&Draft]) -> JsonKinds {
    let has = |are_bare| sides.iter().any(|side| side.sample.has_bare_numbers() == Some(are_bare));
    let are_numbers =
        common_kind(sides.iter().filter_map(|side| side.kind())) == Some(Kind::Numbers);
    if has(true) && (are_numbers || !has(false)) {
        JsonKinds::AsNumbers
    } else {
        JsonKinds::AsStrings
    }
}
