//! Telling a file's format from its first bytes.
//!
//! Text can start with any letters, so a signature made of them counts only before binary data.

use crate::codec::{Codec, FileCodec};

/// What a file is, if it is not plain text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Compressed(FileCodec),
    /// A frame that readers skip, which both zstd and LZ4 may start with.
    SkippableFrame,
    SequenceFile,
    /// The rest have their name, with its article.
    Archive(&'static str),
    OtherCompression(&'static str),
    Binary(&'static str),
}

use Format::*;

/// What must hold of a file's first bytes, besides the signature.
type Check = fn(&[u8]) -> bool;

pub const PARQUET: Format = Binary("a Parquet file");

const CERTAIN: Check = |_| true;

const SIGNATURES: &[(&[u8], Check, Format)] = &[
    (b"\x1f\x8b\x08", CERTAIN, Compressed(FileCodec::Hadoop(Codec::Gzip))),
    (b"\x28\xb5\x2f\xfd", CERTAIN, Compressed(FileCodec::Hadoop(Codec::Zstd))),
    (b"BZh", is_bzip2, Compressed(FileCodec::Hadoop(Codec::Bzip2))),
    (b"\xfd7zXZ\0", CERTAIN, Compressed(FileCodec::Xz)),
    (b"\x04\x22\x4d\x18", CERTAIN, Compressed(FileCodec::Lz4Frames)),
    // `lz4 -l`
    (b"\x02\x21\x4c\x18", CERTAIN, Compressed(FileCodec::Lz4Frames)),
    (b"\xff\x06\0\0sNaPpY", CERTAIN, Compressed(FileCodec::SnappyFrames)),
    (b"", |head| matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]), SkippableFrame),
    (b"", is_tar, Archive("a tar archive")),
    (b"x", is_zlib, Compressed(FileCodec::Hadoop(Codec::Deflate))),
    (b"\0", is_hadoop_snappy, Compressed(FileCodec::Hadoop(Codec::Snappy))),
    (b"\0", is_hadoop_lz4, Compressed(FileCodec::Hadoop(Codec::Lz4))),
    // Hive separates fields by the bytes 1 to 3, which are also old version numbers.
    (b"SEQ", |head| matches!(head[3..], [4..=6, ..] | [1..=3, 0, ..]), SequenceFile),
    (b"PK\x03\x04", CERTAIN, Archive("a zip archive")),
    (b"PK\x05\x06", CERTAIN, Archive("a zip archive")),
    (b"PK\x07\x08", CERTAIN, Archive("a zip archive")),
    (b"7z\xbc\xaf\x27\x1c", CERTAIN, Archive("a 7z archive")),
    (b"Rar!\x1a\x07", CERTAIN, Archive("a RAR archive")),
    (
        b"\x1f\x9d",
        |head| matches!(head[2..], [0x89..=0x90, ..]),
        OtherCompression("a .Z file of the `compress` program"),
    ),
    (b"\x89LZO\0", CERTAIN, OtherCompression("an LZO file")),
    (b"LZIP\x01", is_binary, OtherCompression("an lzip file")),
    (b"\x5d\0\0", is_binary, OtherCompression("an LZMA file")),
    (b"\x82SNAPPY\0", CERTAIN, OtherCompression("a snappy-java stream")),
    (b"LZ4Block", is_binary, OtherCompression("an lz4-java stream")),
    (b"PAR1", |head| head.get(4) == Some(&0x15) || is_binary(head), PARQUET),
    (b"PARE", is_binary, Binary("an encrypted Parquet file")),
    (b"ORC", is_binary, Binary("an ORC file")),
    (b"Obj\x01", is_avro, Binary("an Avro file")),
    (b"RCF\x01", is_binary, Binary("an RCFile")),
    (b"ARROW1\0\0", CERTAIN, Binary("an Arrow file")),
    (b"\xff\xff\xff\xff", |head| head.get(8..12) == Some(b"\x10\0\0\0"), Binary("an Arrow stream")),
    (b"SQLite format 3\0", CERTAIN, Binary("an SQLite database")),
    (b"\x89HDF\r\n\x1a\n", CERTAIN, Binary("an HDF5 file")),
    (b"\x93NUMPY", CERTAIN, Binary("a NumPy array")),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", CERTAIN, Binary("an Excel or other Office file")),
    (b"%PDF-", is_pdf, Binary("a PDF document")),
    (b"\x89PNG\r\n\x1a\n", CERTAIN, Binary("a PNG image")),
    (b"\xff\xd8\xff", is_binary, Binary("a JPEG image")),
    (b"GIF8", is_binary, Binary("a GIF image")),
    (b"\x7fELF", CERTAIN, Binary("an ELF program")),
];

/// The format of a file that starts with `head`.
pub fn identify(head: &[u8]) -> Option<Format> {
    let found = SIGNATURES.iter().find(|(start, check, _)| head.starts_with(start) && check(head));
    found.map(|&(_, _, format)| format)
}

/// Text may have one of these three traits, such as NULs between its records, but hardly two.
pub fn is_binary(head: &[u8]) -> bool {
    let traits = [head.contains(&0), has_controls(head), !is_utf8(head)];
    traits.into_iter().filter(|&has| has).count() >= 2
}

/// Whether it has control characters that are neither layout nor in use as separators.
fn has_controls(head: &[u8]) -> bool {
    head.iter().any(|byte| matches!(byte, 0x04..=0x08 | 0x0e..=0x19))
}

/// The last character may be cut off.
fn is_utf8(head: &[u8]) -> bool {
    str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none())
}

/// The level is followed by the mark of a block, or of the end.
fn is_bzip2(head: &[u8]) -> bool {
    matches!(head.get(4..10), Some(b"1AY&SY" | b"\x17\x72\x45\x38\x50\x90")) && is_binary(head)
}

fn is_zlib(head: &[u8]) -> bool {
    matches!(head, [_, 0x01 | 0x5e | 0x9c | 0xda, ..]) && is_binary(head)
}

/// The oldest kind of tar has no signature, but every kind has a checksum of its header.
fn is_tar(head: &[u8]) -> bool {
    let Some(header) = head.first_chunk::<512>() else { return false };
    let field = &header[148..156];
    let digits = str::from_utf8(field).unwrap_or_default().trim_matches([' ', '\0']);
    let sum = |bytes: &[u8]| bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>();
    u32::from_str_radix(digits, 8)
        .is_ok_and(|stored| stored == sum(header) - sum(field) + sum(&[b' '; 8]))
        && header.contains(&0)
}

/// The plain length of a first block in Hadoop's framing, and the start of its chunk. There is no
/// signature, so the two lengths must agree, and fit Hadoop's buffer.
fn hadoop_block(head: &[u8]) -> Option<(u32, &[u8])> {
    let (plain, rest) = head.split_first_chunk()?;
    let (packed, chunk) = rest.split_first_chunk()?;
    let [plain, packed] = [*plain, *packed].map(u32::from_be_bytes);
    let agree = (1..=256 << 10).contains(&plain)
        && (plain / 255 + 1..=plain + plain / 6 + 32).contains(&packed)
        // A head of under a block is all of the file.
        && chunk.len() >= (packed as usize).min(512);
    agree.then_some((plain, chunk))
}

/// Snappy starts with the plain length again, seven bits to a byte.
fn is_hadoop_snappy(head: &[u8]) -> bool {
    hadoop_block(head).is_some_and(|(plain, chunk)| {
        let Some(last) = chunk.iter().take(3).position(|byte| *byte < 0x80) else { return false };
        chunk[..=last].iter().rfold(0, |high, byte| high << 7 | u32::from(byte & 0x7f)) == plain
    })
}

/// LZ4 starts with a count of literal bytes, which cannot be 0, in four bits.
fn is_hadoop_lz4(head: &[u8]) -> bool {
    hadoop_block(head).is_some_and(|(_, chunk)| chunk[0] >= 0x10)
}

/// A long schema is all text, but follows a key such as `avro.schema`.
fn is_avro(head: &[u8]) -> bool {
    is_binary(head) || memchr::memmem::find(head, b"\x16avro.schema").is_some()
}

fn is_pdf(head: &[u8]) -> bool {
    matches!(head[5..], [b'1' | b'2', b'.', b'0'..=b'9', b'\n' | b'\r' | b' ', ..])
        && memchr::memmem::find(head, b" 0 obj").is_some()
}

/// The name of the UTF-32 that `head` is in, with a BOM or without.
pub fn utf32(head: &[u8]) -> Option<&'static str> {
    let (units, _) = head.as_chunks::<4>();
    let is_text = |read: fn([u8; 4]) -> u32| {
        let mut characters = units.iter().map(|&unit| char::from_u32(read(unit)));
        characters.clone().next() == Some(Some('\u{feff}'))
            || (units.len() >= 2
                && characters.clone().all(|found| found.is_some_and(is_printable))
                && characters.any(|found| found.is_some_and(|found| found.is_ascii())))
    };
    let orders = [("UTF-32LE", u32::from_le_bytes as fn(_) -> _), ("UTF-32BE", u32::from_be_bytes)];
    orders.into_iter().find(|&(_, read)| is_text(read)).map(|(name, _)| name)
}

/// The name of the UTF-16 that `head` seems to be in, though it has no BOM.
pub fn unmarked_utf16(head: &[u8]) -> Option<&'static str> {
    let (units, []) = head.as_chunks::<2>() else { return None };
    memchr::memchr(0, head)?;
    let is_text = |read: fn([u8; 2]) -> u16| {
        let units = || units.iter().map(|&unit| read(unit));
        let (count, has_line_end) = (units().len(), units().any(|unit| matches!(unit, 10 | 13)));
        // The head may end in the first half of a pair.
        let whole = count - usize::from(matches!(units().next_back(), Some(0xd800..0xdc00)));
        let is_valid =
            char::decode_utf16(units().take(whole)).all(|found| found.is_ok_and(is_printable));
        let is_mostly_ascii =
            units().filter(|unit| (1..0x80).contains(unit)).count() * 4 >= count * 3;
        is_valid
            && match (has_line_end, count >= 8) {
                (false, false) => false,
                // In another script, the bytes must also be no text as they are.
                (true, true) => is_mostly_ascii || is_binary(head),
                _ => is_mostly_ascii,
            }
    };
    let orders = [("UTF-16LE", u16::from_le_bytes as fn(_) -> _), ("UTF-16BE", u16::from_be_bytes)];
    orders.into_iter().find(|&(_, read)| is_text(read)).map(|(name, _)| name)
}

fn is_printable(character: char) -> bool {
    !character.is_control() || character.is_ascii_whitespace()
}
