//! What other tools noted about a column, beyond its type.
//!
//! A tool's note in a file is about all its columns. It is taken apart on reading, so that each
//! column keeps its share through a join, a new name or a choice of columns.

// Only Parquet reads and writes notes.
#![cfg_attr(not(feature = "parquet"), allow(dead_code))]

use std::collections::BTreeMap;
use std::sync::Arc;

use super::categories::{Categories, CategoryOrder, CategoryValues};
use super::{Column, Type};

/// What Arrow, pandas, Polars, Spark, Hugging Face or GeoParquet noted about a [`Column`], such as
/// the name of its time zone or the order of its categories. Parquet output writes it again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes {
    /// The name of a timestamp's zone.
    pub(crate) zone: Option<Arc<str>>,
    /// The unit, if its integers are durations.
    pub(crate) duration: Option<DurationUnit>,
    pub(crate) categories: Option<Categories>,
    /// Its position among the levels of pandas' index.
    pub(crate) index_level: Option<usize>,
    /// Whether it may hold nulls that the tools did not know of, as after a left join.
    pub(crate) has_new_nulls: bool,
    pub(crate) entries: BTreeMap<Tool, Box<Entry>>,
    /// The encoding for all its chunks. Without one, each chunk takes whichever is smaller.
    pub(crate) text_coding: Option<TextCoding>,
    /// Of one file's column: its cells are all null, so its type does not count.
    pub(crate) is_all_null: bool,
    /// Of one file's column: its days are Julian before October 1582, as they were in Spark 2.
    pub(crate) legacy_calendar: Option<LegacyCalendar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tool {
    Arrow,
    Pandas,
    Spark,
    HuggingFace,
    Geo,
}

/// One tool's own words for a column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Entry {
    /// The name and the type that the column had in its file.
    pub name: String,
    pub ty: String,
    /// In the order of their keys. Each value is `None` if files differ on it. A map would take
    /// 500 bytes for each column.
    pub fields: Vec<(String, Option<Arc<str>>)>,
    /// What files need not agree on, such as what the note said of the whole table. It is the first's.
    pub context: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TextCoding {
    Plain,
    /// For as long as it is within the limits of a dictionary.
    Dictionary,
}

/// From the coarsest to the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum DurationUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LegacyCalendar {
    InUtc,
    /// The writer's zone was another, or is not known.
    InOtherZone,
}

impl DurationUnit {
    pub fn per_second(self) -> i64 {
        1000_i64.pow(self as u32)
    }

    pub fn symbol(self) -> &'static str {
        ["s", "ms", "us", "ns"][self as usize]
    }
}

impl Entry {
    pub fn new<'f>(
        column: &Column,
        fields: impl IntoIterator<Item = (&'f str, &'f str)>,
        context: &Arc<str>,
    ) -> Box<Self> {
        let fields: BTreeMap<_, _> = fields.into_iter().collect();
        Box::new(Entry {
            name: column.name.clone(),
            ty: column.ty.to_string(),
            fields: fields.iter().map(|(&key, &value)| (key.into(), Some(value.into()))).collect(),
            context: Arc::clone(context),
        })
    }

    /// Whether the column still has the type that this is about.
    pub fn describes(&self, ty: &Type) -> bool {
        self.ty == ty.to_string()
    }

    /// The value on which all files agree.
    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields[self.position(key).ok()?].1.as_deref()
    }

    /// Whether any file gives it.
    pub fn has_field(&self, key: &str) -> bool {
        self.position(key).is_ok()
    }

    /// Where that field is, or else where it would be.
    fn position(&self, key: &str) -> Result<usize, usize> {
        self.fields.binary_search_by_key(&key, |(key, _)| key)
    }

    /// Keeps only the values that `other` has too.
    fn keep_shared(&mut self, other: Option<&Entry>) {
        for (key, _) in other.iter().flat_map(|other| &other.fields) {
            if let Err(at) = self.position(key) {
                self.fields.insert(at, (key.clone(), None));
            }
        }
        for (key, value) in &mut self.fields {
            value.take_if(|value| other.and_then(|other| other.field(key)) != Some(value));
        }
    }
}

impl Notes {
    /// The name of a timestamp's zone, such as `Europe/Paris`.
    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref()
    }

    /// Those of a column of type `ty` that holds the cells of two.
    pub(super) fn unite(&self, other: &Notes, ty: &Type) -> Notes {
        let zone = match (&self.zone, &other.zone) {
            (Some(ours), Some(theirs)) if ours != theirs => Some("UTC".into()),
            (ours, theirs) => ours.clone().or(theirs.clone()),
        };
        let mut entries = other.entries.clone();
        entries.extend(self.entries.clone());
        for (tool, entry) in &mut entries {
            let [ours, theirs] =
                [self, other].map(|notes| notes.entries.get(tool).filter(|it| it.describes(ty)));
            *entry = ours.or(theirs).unwrap_or(entry).clone();
            // These promise things of every cell, such as the length of a list or the bounds of a
            // shape. So a file that is silent disagrees.
            if matches!(tool, Tool::Arrow | Tool::Geo) || ours.is_some() && theirs.is_some() {
                entry.keep_shared(ours.and(theirs).map(Box::as_ref));
            }
        }
        Notes {
            zone,
            duration: self.duration.max(other.duration),
            categories: Categories::unite(self.categories.as_ref(), other.categories.as_ref()),
            index_level: self.index_level.or(other.index_level),
            has_new_nulls: self.has_new_nulls || other.has_new_nulls,
            entries,
            ..Notes::default()
        }
    }
}

impl Column {
    /// Its type, with what tools add to that: a zone, the unit of a duration, or categories.
    pub fn noted_type(&self) -> String {
        let Notes { zone, duration, categories, .. } = &*self.notes;
        let mut words = vec![self.ty.to_string()];
        words.extend(
            zone.as_ref().filter(|zone| &zone[..] != "UTC").map(|zone| format!("in {zone}")),
        );
        words.extend(duration.map(|unit| format!("as a duration in {}", unit.symbol())));
        words.extend(categories.as_ref().map(|_| "as categories".to_owned()));
        for child in self.ty.children() {
            let noted = child.noted_type();
            words.extend(
                (noted != child.ty.to_string()).then(|| format!("with `{}` {noted}", child.name)),
            );
        }
        words.join(" ")
    }

    pub(crate) fn notes_mut(&mut self) -> &mut Notes {
        Arc::make_mut(&mut self.notes)
    }

    pub(crate) fn entry(&self, tool: Tool) -> Option<&Entry> {
        self.notes.entries.get(&tool).map(Box::as_ref)
    }

    /// The same column where some rows have no cell for it, as in a file that lacks it.
    #[must_use]
    pub(crate) fn with_new_nulls(&self) -> Column {
        let mut column = Column { nullable: true, ..self.clone() };
        column.notes_mut().has_new_nulls = true;
        column
    }

    /// Whether it holds only nulls, and so goes with any type.
    pub(crate) fn is_all_null(&self) -> bool {
        self.ty == Type::Null || self.notes.is_all_null
    }

    /// The unit, if its integers are durations.
    pub(crate) fn duration(&self) -> Option<DurationUnit> {
        self.notes.duration.filter(|_| self.ty == Type::I64)
    }

    /// All its categories, if it has any and they are known.
    pub(crate) fn category_values(&self) -> Option<&Arc<CategoryValues>> {
        self.notes.categories.as_ref()?.values.as_ref().filter(|values| values.ty == self.ty)
    }

    /// Whether its cells go by the order of its [categories](Self::category_values).
    pub(crate) fn category_order(&self) -> CategoryOrder {
        match self.notes.categories.as_ref().map(|categories| categories.order) {
            Some(CategoryOrder::Ordered) if self.category_values().is_none() => {
                CategoryOrder::Unordered
            }
            order => order.unwrap_or(CategoryOrder::Unordered),
        }
    }
}
