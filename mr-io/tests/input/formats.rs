//! What a file is, by its first bytes.

use std::fs;

use mr_io::input::{FixedLengthInput, TextInput, WholeFileInput};

use crate::fixtures::fixture;
use crate::harness::*;

fn sample(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

#[test]
fn other_formats_are_refused_by_name_at_any_split_size() {
    let files = Files::new();
    for (path, name) in [
        ("formats/fruit.avro", "Avro"),
        ("formats/fruit.lzma", "LZMA"),
        ("formats/fruit.orc", "ORC"),
        ("formats/fruit.parquet", "Parquet"),
        ("formats/fruit.v7.tar", "tar"),
        ("formats/fruit.zip", "zip"),
        ("sequencefile/text-text.none.seq", "SequenceFile"),
    ] {
        for (file, split_size) in [("in", UNSPLIT), ("in", 10), ("in.snappy", UNSPLIT)] {
            let format = TextInput::new(files.add(file, sample(path))).encoding("windows-1252");
            let error = read_with(&format.bytes(), split_size, LIMITS, |_, _| ()).unwrap_err();
            assert_says(&error.message(), &[name, "not text", "`TextInput::raw`"]);
        }
    }
}

#[test]
fn text_that_starts_like_a_signature_is_text() {
    let files = Files::new();
    for start in
        ["ORC", "SEQ", "PAR1", "PARE", "BZh", "BZh91AY&SY", "Obj", "PK", "x^", "GIF89a", "%PDF-1.4"]
    {
        for rest in [&b""[..], b"HID", b"\t1", b"\x01a\x02b", b"\x01caf\xe9", b"\0x", b" \x1b[1m"] {
            let line = [start.as_bytes(), rest].concat();
            let format = TextInput::new(files.add("in", [&line[..], b"\nlast\n"].concat())).bytes();
            let found = read_with(&format, 4, LIMITS, |_, line| line.to_vec());
            assert_eq!(good(found.unwrap()), [line, b"last".into()]);
        }
    }
}

#[test]
fn binary_and_raw_inputs_are_not_looked_into() {
    let files = Files::new();
    for bytes in [sample("formats/fruit.zip"), sample("compressed/sample.txt.gz")] {
        let own = |_, record: &[u8]| record.to_vec();
        let (plain, named) = (files.add("in", &bytes), files.add("in.gz", &bytes));
        for found in [
            read(&WholeFileInput::new(&plain), own),
            read(&WholeFileInput::new(&named).raw(), own),
            read(&FixedLengthInput::new(&plain, 1), own),
            read(&FixedLengthInput::new(&named, 1).raw(), own),
            read(&TextInput::new(&named).delimiter("absent").raw(), own),
        ] {
            assert_eq!(good(found).concat(), bytes);
        }
    }
}

#[cfg(feature = "compression")]
mod compressed {
    use std::io::Write;

    use mr_io::codec::Codec;
    use mr_io::input::ReadLimits;
    use mr_io::{ErrorKind, Result};

    use super::*;

    const SKIPPABLE_FRAME: &[u8] = b"\x50\x2a\x4d\x18\x02\0\0\0ab";

    fn fruit() -> String {
        "pear\napple\nfig\napple\n".repeat(20)
    }

    fn compress(codec: Codec, bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let mut encoder = codec.encoder(Vec::new(), 1).unwrap();
        encoder.write_all(bytes.as_ref()).unwrap();
        encoder.finish().unwrap()
    }

    fn text(name: &str, bytes: impl AsRef<[u8]>) -> Result<String> {
        let files = Files::new();
        let format = TextInput::new(files.add(name, bytes));
        let [whole, split] = [UNSPLIT, 10].map(|split_size| {
            read_with(&format, split_size, LIMITS, |_, line| format!("{line}\n"))
                .map(|lines| good(lines).concat())
        });
        assert_eq!(whole.as_ref().ok(), split.as_ref().ok());
        whole
    }

    #[test]
    fn every_codec_is_read_whatever_the_name() {
        let ours = Codec::ALL.map(|codec| compress(codec, fruit()));
        let others = ["xz", "lz4", "legacy.lz4", "sz", "long31.zst"]
            .map(|extension| sample(&format!("formats/fruit.{extension}")));
        for bytes in ours.iter().chain(&others) {
            for name in ["in", "in.gz", "in.xz"] {
                assert_eq!(text(name, bytes).unwrap(), fruit(), "{name}: {bytes:x?}");
            }
            assert_eq!(text("in.gz", compress(Codec::Gzip, bytes)).unwrap(), fruit());
        }
        for codec in Codec::ALL {
            let hadoops = sample(&format!("compressed/sample.txt.{}", codec.extension()));
            assert_eq!(text("in", hadoops).unwrap().as_bytes(), sample("compressed/sample.txt"));
        }
    }

    #[test]
    fn joined_frames_are_read_to_the_end_and_a_cut_is_an_error() {
        for name in ["fruit.xz", "fruit.lz4", "fruit.sz"] {
            let bytes = sample(&format!("formats/{name}"));
            assert_eq!(text(name, bytes.repeat(3)).unwrap(), fruit().repeat(3));
            // Snappy's frames have no end mark, and its first ten bytes are an empty stream.
            for cut in (1..bytes.len()).filter(|&cut| (name, cut) != ("fruit.sz", 10)) {
                let error = text(name, [&bytes, &bytes[..cut]].concat()).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Corrupt, "{name}, {cut}: {error}");
            }
            let files = Files::new();
            let whole = WholeFileInput::new(files.add(name, bytes));
            assert_eq!(good(read(&whole, |_, all| all.to_vec())), [fruit().into_bytes()]);
        }
    }

    #[test]
    fn padding_and_skippable_frames_are_passed_over() {
        for bytes in [
            compress(Codec::Gzip, fruit()),
            compress(Codec::Bzip2, fruit()),
            sample("formats/fruit.xz"),
        ] {
            let padded = [&bytes[..], &[0; 512]].concat();
            assert_eq!(text("in", padded.repeat(2)).unwrap(), fruit().repeat(2));
            assert!(text("in", [&padded[..], b"more text\n"].concat()).is_err());
        }
        for (name, file) in [("in", "fruit.long31.zst"), ("in.lz4", "fruit.lz4")] {
            let bytes = [SKIPPABLE_FRAME, &sample(&format!("formats/{file}"))].concat();
            assert_eq!(text(name, bytes.repeat(2)).unwrap(), fruit().repeat(2));
        }
    }

    #[test]
    fn what_comes_out_is_looked_into_too() {
        let refusal = |bytes| text("in", bytes).unwrap_err().message();
        assert_says(&refusal(sample("formats/fruit.tar.gz")), &["tar archive"]);
        assert_says(&refusal(compress(Codec::Zstd, sample("formats/fruit.parquet"))), &["Parquet"]);
        let nested = (0..5).fold(Vec::from("a"), |bytes, _| compress(Codec::Gzip, bytes));
        assert_says(&refusal(nested), &["more than 4 times"]);
    }

    #[test]
    fn only_the_part_of_a_window_that_is_filled_counts() {
        let length = |name: &str, max_record| {
            let format = FixedLengthInput::new(fixture(&format!("formats/20MB.{name}")), 100_000);
            let limits = ReadLimits { max_record, ..LIMITS };
            read_with(&format, UNSPLIT, limits, |_, _| ()).map(|records| records.len() * 100_000)
        };
        for small_window in ["19.zst", "6.xz"] {
            assert_eq!(length(small_window, 1 << 20).unwrap(), 20_000_000);
        }
        for large_window in ["long31.zst", "9.xz"] {
            assert_eq!(length(large_window, 4 << 20).unwrap(), 20_000_000);
            let error = length(large_window, 1 << 20).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Limit);
            assert_says(&error.message(), &["window", "`Job::memory`"]);
        }
    }
}
