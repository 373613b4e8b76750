//! Reads sorted links beside the documents, so that those need no shuffle to meet them.

use mr_core::input::{ReadLimits, Split};
use mr_core::{InputFormat, Result};

use super::components::Links;
use super::documents::Document;

/// A dataset has its own blocks, whatever the limits.
const LIMITS: ReadLimits = ReadLimits { batch_size: 256 << 10, max_record: 256 << 10 };

/// Links in the order of their later documents, in the smallest pieces that can be read alone.
pub struct SortedLinks<'a> {
    links: &'a Links,
    pieces: Vec<Split>,
}

/// Looks up documents in rising order.
pub struct Cursor<'a> {
    sorted: &'a SortedLinks<'a>,
    next_piece: usize,
    /// What is left of the last piece, backwards.
    ahead: Vec<(Document, Document)>,
}

impl<'a> SortedLinks<'a> {
    pub fn new(links: &'a Links) -> Result<Self> {
        Ok(SortedLinks { pieces: links.splits(&links.sources()?[0], 1)?, links })
    }

    /// For `first` and later documents.
    pub fn cursor(&self, first: Document) -> Result<Cursor<'_>> {
        let (mut low, mut high) = (0, self.pieces.len());
        while high - low > 1 {
            let middle = low.midpoint(high);
            match self.read(middle, 1)?.first() {
                Some(&(document, _)) if document <= first => low = middle,
                _ => high = middle,
            }
        }
        Ok(Cursor { sorted: self, next_piece: low, ahead: Vec::new() })
    }

    /// Whole batches of a piece, until there are `enough` links.
    fn read(&self, piece: usize, enough: usize) -> Result<Vec<(Document, Document)>> {
        let mut reader = self.links.open(&self.pieces[piece], LIMITS)?;
        let (mut batch, mut links) = (Default::default(), Vec::new());
        while links.len() < enough && self.links.fill(&mut reader, &mut batch)? {
            self.links.parse(&mut batch, |_, link| link.map(|link| links.push(link)))?;
        }
        Ok(links)
    }
}

impl Cursor<'_> {
    /// The earlier document that `document` is linked to.
    pub fn get(&mut self, document: Document) -> Result<Option<Document>> {
        loop {
            match self.ahead.last() {
                Some(&(later, _)) if later < document => _ = self.ahead.pop(),
                Some(&(later, earlier)) => return Ok((later == document).then_some(earlier)),
                None if self.next_piece == self.sorted.pieces.len() => return Ok(None),
                None => {
                    self.ahead = self.sorted.read(self.next_piece, usize::MAX)?;
                    self.ahead.reverse();
                    self.next_piece += 1;
                }
            }
        }
    }
}
