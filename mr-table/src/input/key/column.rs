//! A column of a key, as a user asks for it.

/// A column of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyColumn {
    /// Its name, or that of a field inside a column, as in `meta.url`.
    pub name: String,
    /// What its cells are compared for.
    pub comparison: Comparison,
    /// How its text is compared, if not by the column's type.
    pub collation: Option<Collation>,
    /// Whether the greatest cell comes first, and nulls last.
    pub descending: bool,
    /// What it was parsed from, which may be a column's whole name, as `og:text` is.
    pub(super) given: Option<String>,
}

/// What the cells of a [`KeyColumn`] are compared for. Null is always least.
///
/// A column of CSV, TSV or a directory holds numbers, times or text, as its first 10,000 cells say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// To find equal cells. Those that spell one value have one key, and each has its own
    /// [`Spelling`](super::Spelling).
    Equality,
    /// To sort. A cell that does not fit the column's type fails the job, unless it has no digit.
    Order,
    /// To find the greatest. Strings of JSON and Parquet get a type too, a NaN is null, and nulls
    /// are least even in a descending column. Any cell that does not fit fails the job.
    Latest,
    /// For a key of one ascending column, to read its text: the key's bytes are the string itself,
    /// as valid UTF-8 with no escapes. A cell that is no string is a bad record.
    String,
    /// To tell whether it is true. Its key is one byte: 1 for `true` or `1`, and 0 for `false`, `0`
    /// or a null. Any other cell is a bad record.
    Flag,
}

/// How the text of a [`KeyColumn`] is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Collation {
    /// By its bytes as they are.
    Text,
    /// By what it spells, so that `7` and `7.0` are one key with no spelling.
    Value,
    /// By its bytes, but runs of digits by their value: `chr2` is before `chr10`.
    Natural,
}

impl KeyColumn {
    /// The column `name`, with the least cell first.
    pub fn new(name: impl Into<String>, comparison: Comparison) -> Self {
        KeyColumn { name: name.into(), comparison, collation: None, descending: false, given: None }
    }

    /// Reads a name, and after it any of `:asc`, `:desc`, `:text`, `:value` and `:natural`.
    pub fn parse(text: &str, comparison: Comparison) -> Self {
        let mut column = KeyColumn::new(text, comparison);
        while let Some((name, suffix)) = column.name.rsplit_once(':') {
            match suffix {
                "asc" => column.descending = false,
                "desc" => column.descending = true,
                "text" => column.collation = Some(Collation::Text),
                "value" => column.collation = Some(Collation::Value),
                "natural" => column.collation = Some(Collation::Natural),
                _ => break,
            }
            column.name.truncate(name.len());
            column.given = Some(text.to_owned());
        }
        column
    }

    /// Reads the left and the right column of a join from `COL` or `LEFT=RIGHT`. What follows
    /// either name holds for both.
    pub fn parse_pair(text: &str) -> [Self; 2] {
        let (left, right) = text.split_once('=').unwrap_or((text, text));
        [left, right].map(|text| KeyColumn::parse(text, Comparison::Equality))
    }
}
