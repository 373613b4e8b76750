//! What a type's bytes hold, so that stored data is not read as something else.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::str::FromStr;

use super::corrupt;
use crate::{Error, ErrorKind, Result};

const UNKNOWN: &str = "?";
const STRUCT: &str = "struct";
const ENUM: &str = "enum";
const PUNCTUATION: [char; 4] = ['(', ')', ',', ':'];

/// Types that refer to each other can unfold into a huge tree. Past so many, the rest are unknown.
const MAX_TYPES: usize = 1000;
const MAX_NESTED_TYPES: usize = 32;
/// Keeps a damaged text from overflowing the stack.
const MAX_TEXT_DEPTH: usize = 512;

thread_local! {
    /// The types whose shapes are being built, outermost first.
    static OPEN: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
    /// How many types the outermost has reached so far.
    static REACHED: Cell<usize> = const { Cell::new(0) };
}

/// The wire types of a value, and the names of its fields and variants.
///
/// Its text, such as `struct(clicks:u64,tags:list(text))`, is stable and parses back. Store it
/// beside the data, and give it to [`Self::check_reads`] before reading.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// A wire type, or for a variant its tag.
    kind: String,
    /// Each has a name, which may be empty.
    parts: Vec<(String, Shape)>,
}

impl Shape {
    /// Bytes of which nothing is known. They pass for any others.
    pub fn unknown() -> Shape {
        Shape::scalar(UNKNOWN)
    }

    /// An encoding with no parts, which matches only another of the same name.
    pub fn scalar(name: &str) -> Shape {
        Shape::new(name, [])
    }

    /// Fields, one after another. Those of a tuple have empty names.
    pub fn fields<'n>(fields: impl IntoIterator<Item = (&'n str, Shape)>) -> Shape {
        Shape::new(STRUCT, fields)
    }

    /// An enum: each variant's tag, name and [`Self::fields`].
    pub fn variants<'n>(variants: impl IntoIterator<Item = (i64, &'n str, Shape)>) -> Shape {
        let variant =
            |(tag, name, fields): (i64, _, Shape)| (name, fields.inside(&tag.to_string()));
        Shape::new(ENUM, variants.into_iter().map(variant))
    }

    /// An `Option` of this.
    #[must_use]
    pub fn option(self) -> Shape {
        self.inside("option")
    }

    /// A count, and that many of this.
    #[must_use]
    pub fn list(self) -> Shape {
        self.inside("list")
    }

    pub(super) fn inside(self, kind: &str) -> Shape {
        Shape::new(kind, [("", self)])
    }

    pub(super) fn tuple(elements: impl IntoIterator<Item = Shape>) -> Shape {
        Shape::fields(elements.into_iter().map(|element| ("", element)))
    }

    fn new<'n>(kind: &str, parts: impl IntoIterator<Item = (&'n str, Shape)>) -> Shape {
        let plain = |name: &str| name.replace(PUNCTUATION, "_");
        let parts = parts.into_iter().map(|(name, shape)| (plain(name), shape));
        Shape { kind: plain(kind), parts: parts.collect() }
    }

    /// The shape that `build` gives for the type called `name`, which may hold itself.
    pub fn recursive(name: &'static str, build: impl FnOnce() -> Shape) -> Shape {
        struct Close;
        impl Drop for Close {
            fn drop(&mut self) {
                OPEN.with_borrow_mut(Vec::pop);
            }
        }
        let (depth, is_open) = OPEN.with_borrow(|open| (open.len(), open.contains(&name)));
        REACHED.set(if depth == 0 { 1 } else { REACHED.get() + 1 });
        if is_open {
            return Shape::scalar("recursion");
        }
        if depth == MAX_NESTED_TYPES || REACHED.get() > MAX_TYPES {
            return Shape::unknown();
        }
        OPEN.with_borrow_mut(|open| open.push(name));
        let _close = Close;
        build()
    }

    /// Fails with [`ErrorKind::Config`] if a type of this shape would misread `stored` data: a
    /// wire type differs, or the name of a stored field or variant is now in another position.
    /// Names may change, variants may be added, and fields may be grouped into other structs.
    pub fn check_reads(&self, stored: &Shape) -> Result<()> {
        self.check(stored, "").map_err(|difference| Error::new(ErrorKind::Config, difference))
    }

    /// `path` is the names that lead here, each followed by a dot.
    fn check(&self, stored: &Shape, path: &str) -> Result<(), String> {
        let subject = |path: &str| match path.strip_suffix('.') {
            Some(path) => format!("`{path}`"),
            None => "it".to_owned(),
        };
        let (old, new) = (stored.leaves(), self.leaves());
        if old.len() != new.len() {
            // What is unknown may stand for any number of fields.
            if old.iter().chain(&new).any(|(_, shape)| shape.kind == UNKNOWN) {
                return Ok(());
            }
            return Err(format!("{} was stored as {stored}, and is read as {self}", subject(path)));
        }
        let pairs = || old.iter().zip(&new);
        for ((old_names, _), (new_names, _)) in pairs() {
            let mut lost = old_names.iter().filter(|name| !new_names.contains(name));
            let is_gained = |name: &&&str| {
                pairs().any(|(old, new)| new.0.contains(name) && !old.0.contains(name))
            };
            if let Some(name) = lost.find(is_gained) {
                return Err(format!("the field `{path}{name}` was stored in another position"));
            }
        }
        pairs().try_for_each(|((_, old), (names, new))| {
            let path = names.iter().fold(path.to_owned(), |path, name| path + name + ".");
            match (old.kind.as_str(), new.kind.as_str()) {
                (UNKNOWN, _) | (_, UNKNOWN) => Ok(()),
                (ENUM, ENUM) => new.check_variants(old, &path),
                (was, is) if was == is => new.check_parts(old, &path),
                _ => Err(format!("{} was stored as {old}, and is read as {new}", subject(&path))),
            }
        })
    }

    fn check_parts(&self, stored: &Shape, path: &str) -> Result<(), String> {
        let mut pairs = self.parts.iter().zip(&stored.parts);
        pairs.try_for_each(|((_, new), (_, old))| new.check(old, path))
    }

    /// A variant that is gone is let pass, since a record that holds it fails to read.
    fn check_variants(&self, stored: &Shape, path: &str) -> Result<(), String> {
        for (old_name, old) in &stored.parts {
            for (name, new) in &self.parts {
                if new.kind == old.kind {
                    new.check_parts(old, &format!("{path}{name}."))?;
                } else if name == old_name && !name.is_empty() {
                    return Err(format!(
                        "the variant `{path}{name}` was stored in another position"
                    ));
                }
            }
        }
        Ok(())
    }

    /// What is stored one after another, however structs group it, with the names that lead to each.
    fn leaves(&self) -> Vec<(Vec<&str>, &Shape)> {
        if self.kind != STRUCT {
            return vec![(Vec::new(), self)];
        }
        let mut all = Vec::new();
        for (name, part) in &self.parts {
            for (mut names, leaf) in part.leaves() {
                if !name.is_empty() {
                    names.insert(0, name);
                }
                all.push((names, leaf));
            }
        }
        all
    }

    /// Takes `[name:]kind[(part,part..)]` from the front of `text`.
    fn parse(text: &mut &str, depth: usize) -> Option<(String, Shape)> {
        fn word(text: &mut &str) -> String {
            let word;
            (word, *text) = text.split_at(text.find(PUNCTUATION).unwrap_or(text.len()));
            word.to_owned()
        }
        let skip = |text: &mut &str, mark| {
            text.strip_prefix(mark).map(str::len).map(|left| *text = &text[text.len() - left..])
        };
        let first = word(text);
        let (name, kind) = match skip(text, ':') {
            Some(()) => (first, word(text)),
            None => (String::new(), first),
        };
        let mut parts = Vec::new();
        if depth < MAX_TEXT_DEPTH && skip(text, '(').is_some() {
            while parts.is_empty() || skip(text, ',').is_some() {
                parts.push(Shape::parse(text, depth + 1)?);
            }
            skip(text, ')')?;
        }
        (!kind.is_empty()).then_some((name, Shape { kind, parts }))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        for (index, (name, part)) in self.parts.iter().enumerate() {
            let before = if index == 0 { "(" } else { "," };
            write!(f, "{before}{name}{}{part}", if name.is_empty() { "" } else { ":" })?;
        }
        f.write_str(if self.parts.is_empty() { "" } else { ")" })
    }
}

impl FromStr for Shape {
    type Err = Error;

    fn from_str(mut text: &str) -> Result<Shape> {
        let parsed = Shape::parse(&mut text, 0).filter(|_| text.is_empty());
        parsed
            .map(|(_, shape)| shape)
            .ok_or_else(|| corrupt("the stored shape of a type is damaged"))
    }
}
