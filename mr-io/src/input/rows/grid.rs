//! Finds all cells of a batch at once, where it is *regular*: each row has the same number of cells
//! and ends in LF or CRLF, and any quotes are as a program writes them.
//!
//! A row then costs no branch for each cell, and a cell that nobody asks for costs nearly nothing.

use std::ops::Range;

use super::cells::Cells;
use crate::input::text::{BLOCK, matches_of};

/// A larger batch is one long record, whose cells could take four times its size here.
const MAX_BATCH: usize = 256 << 10;

/// Its memory is kept from batch to batch.
#[derive(Default)]
pub struct Grid {
    /// Where each cell starts, and then where the next would. More slots follow.
    starts: Vec<u32>,
    /// The numbers of the cells that have doubled quotes, in order. They may repeat.
    doubled: Vec<u32>,
}

/// What one block passes on to the next, as a bit for the byte before it or for its first.
#[derive(Default)]
struct Carry {
    /// All ones if that is inside quotes.
    inside: u64,
    ends_cell: u64,
    closes: u64,
    is_return: u64,
}

impl Grid {
    /// The rows of `cells` from `start` on, if they are regular and have `width` cells.
    pub fn cut<'g, 'a>(
        &'g mut self,
        cells: &Cells<'a>,
        start: usize,
        width: usize,
    ) -> Option<GridRows<'g, 'a>> {
        let (text, marks) = (cells.text, cells.marks?);
        let has_quotes = marks.other == b'"';
        let is_simple = !marks.blanks && !cells.is_padded && marks.multiline == has_quotes;
        if !is_simple || width == 0 || text.len() > MAX_BATCH || !text.ends_with('\n') {
            return None;
        }
        let quote = if has_quotes { b'"' } else { b'\r' };
        let (count, rows, is_plain) =
            self.find_cells(text.as_bytes(), start, marks.separator, quote)?;
        let starts = &self.starts[..=count];
        let ends_line = |&next: &u32| text.as_bytes()[next as usize - 1] == b'\n';
        let is_regular =
            count == rows * width && starts.iter().step_by(width).skip(1).all(ends_line);
        let (doubled, quotes) = (&self.doubled[..], has_quotes && !is_plain);
        is_regular.then_some(GridRows { text, starts, doubled, first_cell: 0, width, quotes })
    }

    /// Gives the number of cells and of rows, and whether there is neither a quote nor a CR.
    /// `quote` is CR if quotes are text.
    fn find_cells(
        &mut self,
        bytes: &[u8],
        start: usize,
        separator: u8,
        quote: u8,
    ) -> Option<(usize, usize, bool)> {
        let (blocks, tail) = bytes[start..].as_chunks::<BLOCK>();
        // Its padding is no mark.
        let mut last = [if separator == b'a' { b'b' } else { b'a' }; BLOCK];
        last[..tail.len()].copy_from_slice(tail);
        self.doubled.clear();
        self.starts.resize(self.starts.len().max(1), 0);
        self.starts[0] = start as u32;

        let (mut count, mut rows, mut is_plain) = (0, 0, true);
        let mut carry = Carry { ends_cell: 1, ..Carry::default() };
        for (block, base) in blocks.iter().chain([&last]).zip((start as u32 + 1..).step_by(BLOCK)) {
            let mut feeds = matches_of(block, *b"\n");
            let mut ends = feeds | matches_of(block, [separator]);
            let unusual = matches_of(block, [quote, b'\r']);
            if unusual | carry.closes | carry.is_return == 0 {
                ends &= !carry.inside;
            } else {
                is_plain = false;
                let returns = matches_of(block, *b"\r");
                let (inside, mut doubled) = carry.pass(unusual & !returns, returns, feeds, ends)?;
                ends &= !inside;
                while doubled != 0 {
                    let before = ends & (doubled - 1) & !doubled;
                    self.doubled.push(count as u32 + before.count_ones());
                    doubled &= doubled - 1;
                }
            }
            carry.ends_cell = ends >> (BLOCK - 1);
            feeds &= ends;
            if ends != 0 {
                rows += feeds.count_ones() as usize;
                count += self.add_starts(count + 1, base, ends);
            }
        }
        (carry.inside == 0).then_some((count, rows, is_plain))
    }

    /// Writes `base` plus the position of each bit from the slot `first` on, and gives their number.
    #[inline(always)]
    fn add_starts(&mut self, first: usize, base: u32, mut bits: u64) -> usize {
        /// So many are written whether they are there or not, which saves a branch on each.
        const AT_ONCE: usize = 6;
        const SLOTS: usize = BLOCK.next_multiple_of(AT_ONCE);
        if self.starts.len() < first + SLOTS {
            self.starts.resize(2 * first + SLOTS, 0);
        }
        let count = bits.count_ones() as usize;
        for slots in self.starts[first..first + SLOTS].as_chunks_mut::<AT_ONCE>().0 {
            for slot in slots {
                *slot = base + (bits | 1 << (BLOCK - 1)).trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
        count
    }
}

impl Carry {
    /// Takes a block's bits for each kind of mark. Gives those of the bytes inside quotes, and of
    /// the second quote of each pair, unless a quote or a CR is out of place.
    #[inline(always)]
    fn pass(&mut self, quotes: u64, returns: u64, feeds: u64, ends: u64) -> Option<(u64, u64)> {
        // A bit for each byte up to which there is an odd number of quotes.
        let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, step| odd ^ odd << step);
        let inside = inside ^ self.inside;
        let (opens, closes, returns) = (quotes & inside, quotes & !inside, returns & !inside);
        let after = |bits: u64, carried: u64| bits << 1 | carried;
        let after_closing = after(closes, self.closes);
        let misplaced = opens & !(after(ends & !inside, self.ends_cell) | after_closing)
            | after_closing & !(ends | returns | opens)
            | after(returns, self.is_return) & !feeds;
        let last = |bits: u64| bits >> (BLOCK - 1);
        (self.inside, self.closes, self.is_return) =
            (last(inside).wrapping_neg(), last(closes), last(returns));
        (misplaced == 0).then_some((inside, after_closing & opens))
    }
}

/// The rows of a regular batch.
pub struct GridRows<'g, 'a> {
    text: &'a str,
    /// Those of the rows that are left.
    starts: &'g [u32],
    doubled: &'g [u32],
    first_cell: u32,
    width: usize,
    quotes: bool,
}

impl<'g, 'a> Iterator for GridRows<'g, 'a> {
    type Item = GridRow<'g, 'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (text, starts, first_cell) =
            (self.text, self.starts.get(..=self.width)?, self.first_cell);
        self.starts = &self.starts[self.width..];
        self.first_cell += self.width as u32;
        let count = self.doubled.iter().take_while(|&&cell| cell < self.first_cell).count();
        let doubled = self.doubled.split_off(..count)?;
        let (start, feed) = (starts[0] as usize, starts[self.width] as usize - 1);
        let end = feed - usize::from(text.as_bytes()[..feed].ends_with(b"\r"));
        Some(GridRow { text, starts, doubled, first_cell, span: start..end, quotes: self.quotes })
    }
}

/// One row of a [`Grid`].
pub struct GridRow<'g, 'a> {
    text: &'a str,
    starts: &'g [u32],
    doubled: &'g [u32],
    first_cell: u32,
    /// Where it is in its batch, without its line end.
    pub span: Range<usize>,
    quotes: bool,
}

impl<'a> GridRow<'_, 'a> {
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.span.clone()]
    }

    /// A cell without the quotes around it, and whether it had those. Others stay doubled.
    #[inline(always)]
    pub fn cell(&self, position: usize) -> (&'a str, bool) {
        let start = self.starts[position] as usize;
        let end = self.span.end.min(self.starts[position + 1] as usize - 1);
        let is_quoted = self.quotes && self.text.as_bytes()[start] == b'"';
        (&self.text[start + usize::from(is_quoted)..end - usize::from(is_quoted)], is_quoted)
    }

    /// The positions of the cells that have doubled quotes. They may repeat.
    #[inline(always)]
    pub fn doubled(&self) -> impl Iterator<Item = usize> {
        self.doubled.iter().map(|cell| (cell - self.first_cell) as usize)
    }
}

#[cfg(all(test, feature = "csv"))]
mod tests {
    use super::*;
    use crate::input::TextBatch;
    use crate::input::rows::Dialect;

    fn random_table(random: &mut fastrand::Rng, width: usize) -> String {
        let long = "x".repeat(61);
        let cells =
            ["", "7", "梨", &long, "\"\"", "\"a,b\"", "\"a\"\"b\"", "\"\"\"\"", "\"\r\n\r\""];
        let mut text = String::new();
        for _ in 0..random.usize(1..12) {
            let row: Vec<_> = (0..width).map(|_| random.choice(cells).unwrap()).collect();
            text += &row.join(",");
            text += random.choice(["\n", "\n", "\r\n"]).unwrap();
        }
        text
    }

    /// Whether the grid takes `text`. If so, it has the cells that are cut one by one.
    fn agrees(grid: &mut Grid, dialect: Dialect, text: &str, width: usize) -> bool {
        let (batch, mut room) = (TextBatch::of(text.as_bytes()), Vec::new());
        let mut cells = Cells::new(dialect, &batch, &mut room);
        let Some(rows) = grid.cut(&cells, 0, width) else { return false };
        let mut next = 0;
        for row in rows {
            let expected;
            (expected, next) = cells.cut(next);
            assert_eq!(row.bytes(), expected.unwrap().as_bytes(), "{text:?}");
            let cell = |at| match row.doubled().any(|doubled| doubled == at) {
                true => row.cell(at).0.replace("\"\"", "\""),
                false => row.cell(at).0.to_owned(),
            };
            assert_eq!((0..width).map(cell).collect::<Vec<_>>(), cells.cells, "{text:?}");
        }
        assert_eq!(next, text.len(), "{text:?}");
        true
    }

    #[test]
    fn a_regular_batch_has_the_cells_of_any_other_and_a_damaged_one_is_never_misread() {
        let (mut random, mut grid) = (fastrand::Rng::with_seed(1), Grid::default());
        let csv = Dialect::Csv { separator: b',' };
        let literal = Dialect::Separated { separator: ",", quotes: false };
        for _ in 0..20_000 {
            let width = random.usize(1..5);
            let mut text = random_table(&mut random, width);
            assert!(agrees(&mut grid, csv, &text, width), "{text:?}");
            let at = text.floor_char_boundary(random.usize(..text.len()));
            text.insert_str(at, random.choice(["\"", "\r", "\n", ",", "a", "\"\""]).unwrap());
            agrees(&mut grid, csv, &text, width);
            agrees(&mut grid, literal, &text, width);
        }
    }
}
