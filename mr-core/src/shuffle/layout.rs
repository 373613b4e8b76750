//! What surrounds a user's key in a frame: `[partition][sorted bytes][tag]`, then the rest.

use mr_io::key::KeyReader;
use mr_io::writable::Reader;
use mr_io::{Result, SortKey};

use super::frame::Record;

/// Orders records with equal keys when threads take turns on one stream: the task group of the input,
/// then the batch within it. Otherwise each thread has a segment of its own, and needs no tag.
pub(crate) type Tag = [u8; 6];

#[derive(Clone, Copy, Default)]
pub(crate) struct KeyLayout {
    /// With the partition in front, one sort orders all partitions.
    partition_len: u8,
    tag_len: u8,
}

impl KeyLayout {
    pub const MAX_PARTITIONS: usize = 1 << 16;

    pub fn new(partitioned: bool, tagged: bool) -> Self {
        let tag_len = if tagged { size_of::<Tag>() as u8 } else { 0 };
        KeyLayout { partition_len: if partitioned { 2 } else { 0 }, tag_len }
    }

    #[inline(always)]
    pub fn partition_len(self) -> usize {
        self.partition_len.into()
    }

    #[inline(always)]
    pub fn is_partitioned(self) -> bool {
        self.partition_len > 0
    }

    /// Whether a frame's key is the user's alone.
    #[inline(always)]
    pub fn is_bare(self) -> bool {
        self.partition_len | self.tag_len == 0
    }

    #[inline(always)]
    pub fn is_tagged(self) -> bool {
        self.tag_len > 0
    }

    #[inline(always)]
    pub fn partition(self, record: Record<'_>) -> usize {
        if self.is_partitioned() { u16::from_be_bytes(*record.window(0)).into() } else { 0 }
    }

    #[inline(always)]
    pub fn untagged(self, key: &[u8]) -> &[u8] {
        key.get(..key.len().wrapping_sub(self.tag_len.into())).unwrap_or_default()
    }

    #[inline(always)]
    pub fn sorted_bytes(self, key: &[u8]) -> &[u8] {
        if self.is_bare() {
            return key;
        }
        self.untagged(key).get(self.partition_len()..).unwrap_or_default()
    }

    /// That of the first batch of a task group.
    pub fn tag_of_group(group: u16) -> Tag {
        let [high, low] = group.to_be_bytes();
        [high, low, 0, 0, 0, 0]
    }

    pub fn tag(self, key: &[u8]) -> &[u8] {
        &key[self.untagged(key).len()..]
    }

    /// The length of the partition and the group fields.
    #[inline(always)]
    pub fn group_len<K: SortKey>(self, key: &[u8]) -> usize {
        self.partition_len().saturating_add(K::group_len(self.sorted_bytes(key)))
    }

    /// Decodes the key of a frame's two parts, and returns a reader of the value.
    #[inline(always)]
    pub fn decode<'a, K: SortKey>(
        self,
        (key, rest): (&'a [u8], &'a [u8]),
        scratch: &'a mut Scratch,
    ) -> Result<(K::At<'a>, Reader<'a>)> {
        // A key of a fixed width has no strings.
        let scratch = if K::WIDTH.is_some() { &mut [] } else { scratch.at_least(key.len()) };
        let mut input = KeyReader::new(self.sorted_bytes(key), rest, scratch);
        let key = K::decode(&mut input)?;
        Ok((key, Reader::new(input.unsorted().rest())))
    }

    /// Shows a key in a message, shortened if it is long.
    #[cold]
    pub fn describe<K: SortKey>(self, record: Record<'_>) -> String {
        let (key, rest) = record.split();
        Self::describe_bytes::<K>(self.sorted_bytes(key), rest)
    }

    #[cold]
    pub fn describe_bytes<K: SortKey>(sorted: &[u8], rest: &[u8]) -> String {
        match Self::default().decode::<K>((sorted, rest), &mut Scratch::default()) {
            Ok((key, _)) => Self::describe_key::<K>(&key),
            Err(error) => format!("<{error}>"),
        }
    }

    #[cold]
    pub fn describe_key<K: SortKey>(key: &K::At<'_>) -> String {
        const LONGEST: usize = 200;
        let mut text = String::new();
        K::describe(key, &mut text);
        if text.len() > LONGEST {
            text = format!("{}…", &text[..text.floor_char_boundary(LONGEST)]);
        }
        text
    }
}

/// Room for the strings of a key that cannot be borrowed from its frame.
#[derive(Default)]
pub(crate) struct Scratch(Vec<u8>);

impl Scratch {
    #[inline(always)]
    pub fn at_least(&mut self, len: usize) -> &mut [u8] {
        if self.0.len() < len {
            self.grow(len);
        }
        &mut self.0
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        // Fresh zeroed pages take no memory until a key needs them.
        self.0 = vec![0; len.next_power_of_two()];
    }
}
