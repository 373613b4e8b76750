use std::fs;
use std::io::{self, Cursor, Read};
use std::path::Path;

use fastrand::Rng;
use mr_io::codec::Codec;
use mr_io::output::TextOutput;
use mr_io::{Error, ErrorKind, Result};

use crate::fixtures::{fixture, table};
use crate::support::*;

fn decode(codec: Codec, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    codec.decoder_within(Cursor::new(bytes.to_vec()), 0)?.read_to_end(&mut plain)?;
    Ok(plain)
}

fn encode(codec: Codec, plain: &[u8], threads: usize, write_size: usize) -> Vec<u8> {
    let mut encoder = codec.encoder(Vec::new(), threads).unwrap();
    plain.chunks(write_size).for_each(|bytes| encoder.append(bytes).unwrap());
    encoder.finish().unwrap()
}

/// A file's codec, and what it decodes to.
type Expected = (Codec, Vec<u8>);

/// Hadoop's files.
fn samples() -> Vec<(Expected, Vec<u8>)> {
    let text = fs::read(fixture("compressed/sample.txt")).unwrap();
    let load = |row: Vec<String>| {
        let path = fixture("compressed").join(&row[0]);
        let codec = Codec::from_path(&path).filter(|codec| codec.ensure_built().is_ok())?;
        let copies = row[2].parse::<usize>().unwrap() / 200;
        Some(((codec, text.repeat(copies)), fs::read(path).unwrap()))
    };
    let mut rows = table("compressed/index.tsv");
    rows.push(["sample.txt.zst", "1", "200"].map(String::from).into());
    rows.into_iter().filter_map(load).collect()
}

/// Gives out one byte at a time.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(&mut buffer[..1])
    }
}

#[test]
fn names_and_extensions_are_known_in_any_case() {
    assert_eq!(Codec::from_path(Path::new("logs/A.TXT.GZ")), Some(Codec::Gzip));
    assert_eq!(Codec::from_path(Path::new("gz")), None);
    assert_eq!("BZip2".parse::<Codec>().unwrap(), Codec::Bzip2);
    assert_fails("zip".parse::<Codec>(), ErrorKind::Config, &["\"zip\"", "snappy"]);
}

#[test]
#[cfg(not(feature = "lz4"))]
fn a_codec_that_was_left_out_names_its_feature() {
    assert_fails(decode(Codec::Lz4, &[0; 4]), ErrorKind::Config, &["feature `lz4`"]);
    let output = TextOutput.compress(Codec::Lz4);
    assert_fails(write(&output, &[(1, 2)]), ErrorKind::Config, &["feature `lz4`"]);
}

#[test]
fn reads_hadoops_files_however_the_bytes_arrive() {
    assert!(!cfg!(feature = "compression") || samples().len() == 20);
    for ((codec, plain), bytes) in samples() {
        assert_eq!(decode(codec, &bytes).unwrap(), plain, "{codec}");
        let mut decoder = codec.decoder(Trickle(Cursor::new(bytes))).unwrap();
        let (mut found, mut buffer) = (Vec::new(), [0; 3]);
        while let count @ 1.. = decoder.read(&mut buffer).unwrap() {
            found.extend_from_slice(&buffer[..count]);
        }
        assert_eq!(found, plain, "{codec}");
    }
}

#[test]
fn joined_members_are_read_to_the_end_and_a_cut_is_an_error() {
    for codec in codecs() {
        let [a, empty, b] = ["a\n", "", "b\n"].map(|text| encode(codec, text.as_bytes(), 1, 9));
        let whole_at = [a.len(), a.len() + empty.len()];
        let joined = [a, empty, b].concat();
        assert_eq!(decode(codec, &joined).unwrap(), b"a\nb\n");
        for cut in (0..joined.len()).filter(|cut| !whole_at.contains(cut)) {
            assert_fails(decode(codec, &joined[..cut]), ErrorKind::Corrupt, &[codec.name(), "cut"]);
        }
    }
}

#[test]
fn plain_text_under_a_codecs_name_is_an_error() {
    for codec in codecs() {
        let error = decode(codec, b"this was never compressed\n").unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Limit), "{error}");
    }
}

#[test]
fn a_failed_read_is_not_taken_for_damage() {
    struct Failing;
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("disk fell off"))
        }
    }
    for codec in codecs() {
        let result = codec.decoder(Failing).unwrap().read(&mut [0]).map_err(Error::from);
        assert_fails(result, ErrorKind::Io, &["disk fell off"]);
    }
}

#[test]
fn compressed_bytes_depend_on_neither_threads_nor_writes() {
    let mut rng = Rng::with_seed(3);
    // Noise, and runs of four, which are the worst case of bzip2's first step.
    let mut plain: Vec<u8> = (0..60_000).map(|_| rng.u8(..)).collect();
    plain.extend((0..130_000u32).flat_map(|index| [(index % 2) as u8 * 128 + rng.u8(..8); 4]));
    for codec in codecs() {
        let bytes = encode(codec, &plain, 1, 1 << 30);
        assert!(bytes == encode(codec, &plain, 3, 9999), "{codec}");
        assert!(decode(codec, &bytes).unwrap() == plain, "{codec}");
    }
}

#[test]
fn text_output_adds_the_extension() {
    let records: Vec<_> = (0..500).map(|n| (n, n * n)).collect();
    for codec in codecs() {
        let format = TextOutput.compress(codec);
        let part = write(&format, &records).unwrap();
        assert_eq!(Codec::from_path(Path::new(&part.name)), Some(codec));
        assert_eq!(decode(codec, &part.bytes).unwrap(), printed(&TextOutput, &records).as_bytes());
        assert_eq!(write_in_pieces(&format, &records, &mut Rng::with_seed(4)).unwrap(), part);
    }
}

#[test]
#[cfg(all(feature = "gzip", feature = "snappy"))]
fn stored_bytes_hold_no_time_or_system() {
    let gzip = "1f8b08000000000000ff4ae402000000ffff030007a1eadd02000000";
    assert_eq!(encode(Codec::Gzip, b"a\n", 1, 9), from_hex(gzip));
    assert_eq!(encode(Codec::Snappy, b"a\n", 1, 9), from_hex("00000002000000040204610a"));
}

#[test]
#[cfg(feature = "lz4")]
fn huge_chunks_are_refused_before_allocating() {
    let peak = allocation_counter::measure(|| {
        let chunk = from_hex("7fffffff7ffffff000");
        assert_fails(decode(Codec::Lz4, &chunk), ErrorKind::Limit, &["2147483632 bytes"]);
        let block = from_hex("7fffffff000000021061");
        assert_fails(decode(Codec::Lz4, &block), ErrorKind::Corrupt, &["cut short"]);
    });
    assert!(peak.bytes_max < 1 << 20);
}

#[test]
fn fuzz_streams() {
    fuzz(&samples(), 1500, 10 << 20, |(codec, _), bytes| {
        let mut decoder = codec.decoder_within(Cursor::new(bytes), 0).unwrap();
        let Err(error) = io::copy(&mut decoder, &mut io::sink()).map_err(Error::from) else {
            return true;
        };
        assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Limit), "{error}");
        false
    });
}
