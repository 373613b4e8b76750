//! The key of each row as a string of bits, of which a sort takes a word at a time.
//!
//! ```text
//! nulls    one bit, before a column that has any
//! number   its distance from the column's least, in the bits that the greatest needs
//! string   up to six bytes at a time, padded with zeros | how many are left, in three bits
//! ```
//!
//! A float goes by its ordered bits, and a string that is coded or repeats by its rank. A descending
//! part has every bit flipped. So several small columns fit one word, which is made a column at a time.

use std::ops::Range;

use mr_io::Result;
use mr_table::parquet::columns::Word;
use mr_table::plan::OrderedColumn;
use mr_table::table::Type;

use super::array::{Array, Dictionary, Meaning, Words, with_word};
use super::bitmap::{Bitmap, is_set};
use super::heap::{Heap, HeapReader, view_len};
use super::vector::{Workspace, blocks};

const LENGTH_BITS: u32 = 3;
/// One more than this still fits the length's bits, and says that the string goes on.
const MAX_STRING_BYTES: u32 = 6;

pub(super) struct Key<'k> {
    parts: Vec<Part<'k>>,
}

struct Part<'k> {
    source: Source<'k>,
    /// All ones if it is descending.
    flip: u64,
}

enum Source<'k> {
    Nulls(&'k [u64]),
    Number { words: OrderedWords<'k>, least: u64, bits: u32 },
    String { views: &'k [u64], heap: HeapReader<'k> },
}

enum OrderedWords<'k> {
    Stored(&'k Words),
    Made(Words),
}

impl OrderedWords<'_> {
    fn get(&self) -> &Words {
        match self {
            OrderedWords::Stored(words) => words,
            OrderedWords::Made(words) => words,
        }
    }
}

/// A place in a key.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Position {
    part: u32,
    /// The bits of a number that lie before it, or the bytes of a string.
    offset: u32,
}

/// The rows whose words are wanted.
#[derive(Clone)]
pub(super) enum Rows<'r> {
    Range(Range<usize>),
    List(&'r [u32]),
}

/// The stretch of the key that one word holds.
pub(super) struct Window {
    /// Where each of its pieces starts, and its length in bits or bytes.
    pieces: Vec<(Position, u32)>,
    pub bits: u32,
    /// What follows it, if the key goes on.
    after: Option<Position>,
    /// If it ends in a string: the length bits that say that the string goes on, and where.
    longer: Option<(u64, Position)>,
}

impl Window {
    /// Where to go on with rows whose bits in this window are all `key`.
    #[inline(always)]
    pub fn next(&self, key: u64) -> Option<Position> {
        match self.longer {
            Some((length, position)) if key % (1 << LENGTH_BITS) == length => Some(position),
            _ => self.after,
        }
    }

    /// Whether equal words mean equal keys.
    pub fn is_last(&self) -> bool {
        self.after.is_none() && self.longer.is_none()
    }
}

/// A key that fits one word.
pub(super) struct ShortKey<'k> {
    key: &'k Key<'k>,
    window: Window,
}

impl ShortKey<'_> {
    pub fn bits(&self) -> u32 {
        self.window.bits
    }

    /// Gives each row's word its key.
    pub fn fill(&self, rows: &Rows, words: &mut [u64]) {
        words.fill(0);
        self.key.append(&self.window, rows, words);
    }
}

impl<'k> Key<'k> {
    /// `rank` gives the ranks of some strings, where that pays.
    pub fn new(
        workspace: &Workspace,
        columns: &[OrderedColumn],
        arrays: &[&'k Array],
        rank: impl Fn(&[u64], &Heap) -> Result<Option<Words>>,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        for (&OrderedColumn { ref column, descending, nulls_first }, &array) in
            columns.iter().zip(arrays)
        {
            let (flip, is_first) = (if descending { u64::MAX } else { 0 }, parts.is_empty());
            if let Some(nulls) = &array.nulls {
                let flip = if nulls_first { 0 } else { u64::MAX };
                parts.push(Part { source: Source::Nulls(&nulls.words), flip });
            }
            let words = match (&array.meaning, &column.ty) {
                (Meaning::View(heap), _) => {
                    let views = array.words.as_slice();
                    // A later column is read only for the rows that tie, which may be few.
                    let Some(ranks) = (if is_first { rank(views, heap)? } else { None }) else {
                        let source = Source::String { views, heap: heap.reader() };
                        parts.push(Part { source, flip });
                        continue;
                    };
                    OrderedWords::Made(ranks)
                }
                (Meaning::Code(dictionary), _) => {
                    OrderedWords::Made(ranks(workspace, &array.words, dictionary)?)
                }
                (_, Type::F32) => OrderedWords::Made(
                    array.words.map(workspace, |bits: u32| ordered(f32::from_bits(bits).into()))?,
                ),
                (_, Type::F64) => OrderedWords::Made(
                    array.words.map(workspace, |bits: u64| ordered(f64::from_bits(bits)))?,
                ),
                _ => OrderedWords::Stored(&array.words),
            };
            let (least, most) = bounds(workspace, words.get(), array.nulls.as_ref())?;
            let bits = u64::BITS - most.saturating_sub(least).leading_zeros();
            if bits > 0 {
                parts.push(Part { source: Source::Number { words, least, bits }, flip });
            }
        }
        Ok(Key { parts })
    }

    /// Strings by their bytes.
    pub fn of_strings(views: &'k [u64], heap: &'k Heap) -> Self {
        Key { parts: vec![Part { source: Source::String { views, heap: heap.reader() }, flip: 0 }] }
    }

    /// Numbers of so many `bits`.
    pub fn of_ranks(ranks: Words, bits: u32) -> Self {
        let source = Source::Number { words: OrderedWords::Made(ranks), least: 0, bits };
        Key { parts: vec![Part { source, flip: 0 }] }
    }

    /// The same, if it fits one word.
    pub fn short(&self) -> Option<ShortKey<'_>> {
        let window = self.window(Position::default(), u64::BITS - 1);
        window.is_last().then_some(ShortKey { key: self, window })
    }

    /// As much of the key from `position` on as fits `room` bits.
    pub fn window(&self, mut position: Position, room: u32) -> Window {
        let mut window = Window { pieces: Vec::new(), bits: 0, after: None, longer: None };
        while let Some(part) = self.parts.get(position.part as usize) {
            let next_part = Position { part: position.part + 1, offset: 0 };
            let left = room - window.bits;
            let bits = match part.source {
                Source::Nulls(_) => 1,
                Source::Number { bits, .. } => bits - position.offset,
                Source::String { .. } => {
                    let bytes = (left.saturating_sub(LENGTH_BITS) / 8).min(MAX_STRING_BYTES);
                    if bytes > 0 {
                        window.pieces.push((position, bytes));
                        window.bits += 8 * bytes + LENGTH_BITS;
                        let length = (u64::from(bytes + 1) ^ part.flip) % (1 << LENGTH_BITS);
                        position.offset += bytes;
                        window.longer = Some((length, position));
                        position = next_part;
                    }
                    break;
                }
            };
            let taken = bits.min(left);
            if taken > 0 {
                window.pieces.push((position, taken));
                window.bits += taken;
                position.offset += taken;
            }
            if taken < bits {
                break;
            }
            position = next_part;
        }
        window.after = Some(position).filter(|it| (it.part as usize) < self.parts.len());
        window
    }

    /// Those of `rows` whose key is less than that of the row before, in no order.
    pub fn descents(&self, rows: Range<usize>) -> Vec<u32> {
        let (mut descents, mut tied) = (Vec::new(), Vec::new());
        let mut compare =
            |window: &Window, row: u32, [before, own]: [u64; 2], tied: &mut Vec<_>| {
                if own < before {
                    descents.push(row);
                } else if own == before && !window.is_last() {
                    tied.extend(window.next(own).map(|position| (position, row)));
                }
            };
        let window = self.window(Position::default(), u64::BITS - 1);
        let rows = rows.start.saturating_sub(1)..rows.end;
        let mut words = vec![0; rows.len()];
        self.append(&window, &Rows::Range(rows.clone()), &mut words);
        for (&pair, row) in words.array_windows().zip(rows.start as u32 + 1..) {
            compare(&window, row, pair, &mut tied);
        }
        while let Some(&(position, _)) = tied.first() {
            let here = tied.extract_if(.., |(own, _)| *own == position);
            let pairs: Vec<u32> = here.flat_map(|(_, row)| [row - 1, row]).collect();
            let window = self.window(position, u64::BITS - 1);
            words.clear();
            words.resize(pairs.len(), 0);
            self.append(&window, &Rows::List(&pairs), &mut words);
            for (&pair, &[_, row]) in words.as_chunks().0.iter().zip(pairs.as_chunks().0) {
                compare(&window, row, pair, &mut tied);
            }
        }
        descents
    }

    /// Shifts the bits that each row has in `window` into its word.
    pub fn append(&self, window: &Window, rows: &Rows, out: &mut [u64]) {
        for &(Position { part, offset }, len) in &window.pieces {
            let Part { source, flip } = &self.parts[part as usize];
            match source {
                Source::Nulls(nulls) => {
                    let bit = |row: usize| (u64::from(!is_set(nulls, row)) ^ flip) & 1;
                    match rows {
                        Rows::Range(range) => shift_in(out, 1, range.clone().map(bit)),
                        Rows::List(list) => {
                            shift_in(out, 1, list.iter().map(|&it| bit(it as usize)))
                        }
                    }
                }
                Source::Number { words, least, bits } => {
                    let (words, skipped) = (words.get(), bits - offset - len);
                    let mask = u64::MAX >> (u64::BITS - len);
                    // The word of a null may be out of bounds, but is the same for all nulls.
                    let piece = |word: u64| (word.wrapping_sub(*least) >> skipped ^ flip) & mask;
                    with_word!(words.width, T => append_numbers::<T>(words.as_slice(), rows, len, piece, out));
                }
                Source::String { views, heap } => {
                    let piece = StringPiece { heap, skipped: offset as usize, len, flip: *flip };
                    match rows {
                        Rows::Range(range) => piece.append(&views[range.clone()], out),
                        Rows::List(list) => piece.append_scattered(views, list, out),
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn shift_in(out: &mut [u64], bits: u32, pieces: impl Iterator<Item = u64>) {
    out.iter_mut().zip(pieces).for_each(|(word, piece)| *word = *word << bits | piece);
}

#[inline(never)]
fn append_numbers<T: Word>(
    words: &[T],
    rows: &Rows,
    bits: u32,
    piece: impl Fn(u64) -> u64,
    out: &mut [u64],
) {
    match rows {
        Rows::Range(range) => {
            shift_in(out, bits, words[range.clone()].iter().map(|it| piece(it.widen())))
        }
        Rows::List(list) => {
            shift_in(out, bits, list.iter().map(|&it| piece(words[it as usize].widen())))
        }
    }
}

/// `len` bytes of each string, after those that are `skipped`.
struct StringPiece<'p> {
    heap: &'p HeapReader<'p>,
    skipped: usize,
    len: u32,
    flip: u64,
}

impl<'p> StringPiece<'p> {
    #[inline(always)]
    fn bytes_of(&self, view: u64) -> &'p [u8; 8] {
        self.heap.padded(view)[self.skipped..].first_chunk().expect("it is padded")
    }

    /// Takes each view with its [bytes](Self::bytes_of).
    #[inline(always)]
    fn shift_in(&self, strings: impl Iterator<Item = (u64, [u8; 8])>, out: &mut [u64]) {
        let bits = 8 * self.len + LENGTH_BITS;
        let flip = self.flip >> (u64::BITS - bits);
        let piece = |(view, bytes)| {
            let left = (view_len(view) - self.skipped).min(self.len as usize + 1);
            let own = u64::from_be_bytes(bytes) & !(u64::MAX >> (8 * left));
            (own >> (u64::BITS - 8 * self.len) << LENGTH_BITS | left as u64) ^ flip
        };
        shift_in(out, bits, strings.map(piece));
    }

    #[inline(never)]
    fn append(&self, views: &[u64], out: &mut [u64]) {
        self.shift_in(views.iter().map(|&view| (view, *self.bytes_of(view))), out);
    }

    /// Each fetch has a loop that does nothing else, so that many wait for memory together.
    #[inline(never)]
    fn append_scattered(&self, all: &[u64], rows: &[u32], out: &mut [u64]) {
        const AT_ONCE: usize = 256;
        let (mut views, mut places, mut bytes) =
            ([0; AT_ONCE], [&[0; 8]; AT_ONCE], [[0; 8]; AT_ONCE]);
        for (rows, out) in rows.chunks(AT_ONCE).zip(out.chunks_mut(AT_ONCE)) {
            let views = &mut views[..rows.len()];
            views.iter_mut().zip(rows).for_each(|(view, &row)| *view = all[row as usize]);
            places.iter_mut().zip(&*views).for_each(|(place, &view)| *place = self.bytes_of(view));
            bytes.iter_mut().zip(&places[..rows.len()]).for_each(|(bytes, place)| *bytes = **place);
            self.shift_in(views.iter().copied().zip(bytes.iter().copied()), out);
        }
    }
}

/// Bits in the order of the floats. The two zeros are equal, and all NaNs are equal and greatest.
fn ordered(number: f64) -> u64 {
    const ZERO: u64 = 1 << 63;
    match number {
        _ if number.is_nan() => u64::MAX,
        _ if number < 0.0 => ZERO - number.abs().to_bits(),
        _ => ZERO + number.abs().to_bits(),
    }
}

/// The place of each row's entry among all of them in order.
fn ranks(workspace: &Workspace, codes: &Words, dictionary: &Dictionary) -> Result<Words> {
    let mut sorted: Vec<usize> = (0..dictionary.entries.len()).collect();
    sorted.sort_unstable_by_key(|&code| &dictionary.entries[code]);
    // A column of nulls has the code 0, and no entry.
    let mut ranks = vec![0; sorted.len().max(1)];
    sorted.into_iter().zip(0..).for_each(|(code, rank)| ranks[code] = rank);
    with_word!(codes.width, T => codes.map(workspace, |code: T| T::truncate(ranks[code.widen() as usize])))
}

/// The least word and the greatest, of those that are no nulls.
fn bounds(workspace: &Workspace, words: &Words, nulls: Option<&Bitmap>) -> Result<(u64, u64)> {
    let of_blocks = workspace.map(blocks(words.len()), |block| {
        let nulls = nulls.filter(|nulls| nulls.count(block.clone()) > 0).map(|it| &it.words[..]);
        Ok(with_word!(words.width, T => {
            let words = &words.as_slice::<T>()[block.clone()];
            match nulls {
                None => T::bounds(words),
                Some(nulls) => {
                    let present = words.iter().zip(block).filter(|(_, row)| !is_set(nulls, *row));
                    T::bounds(&present.map(|(&word, _)| word).collect::<Vec<_>>())
                }
            }
        }))
    })?;
    Ok(of_blocks.into_iter().fold((u64::MAX, 0), |all, it| (all.0.min(it.0), all.1.max(it.1))))
}
