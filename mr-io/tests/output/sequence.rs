use std::path::Path;

use fastrand::Rng;
use mr_derive::Writable;
use mr_io::ErrorKind::{BadRecord, Config};
use mr_io::Owned;
use mr_io::sequence::{Compression, Header, SequenceInput, SequenceOutput, print_text};
use mr_io::writable::{VInt, VLong};

use crate::harness::{Files, UNSPLIT, random_text};
use crate::support::*;

fn as_text<K: Owned, V: Owned>(key: K, value: V) -> String {
    let (bytes, mut text) = (write(&SequenceOutput, &[(key, value)]).unwrap().bytes, Vec::new());
    print_text(Path::new("part"), &bytes[..], &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn round_trips_at_every_split_size_with_the_same_bytes_from_any_pieces() {
    let (files, mut rng) = (Files::new(), Rng::with_seed(5));
    for compression in compressions() {
        // Runs of 0xff look like the start of a sync.
        let mut record =
            |_| (random_text(&mut rng, &["a", "米"], 9), vec![0xffu8; rng.usize(..30)]);
        let records: Vec<_> = (0..12).map(&mut record).collect();
        let output = SequenceOutput.compression(compression).sync_interval(90).block_size(120);
        let part = write(&output, &records).unwrap();
        for _ in 0..3 {
            assert_eq!(write_in_pieces(&output, &records, &mut rng).unwrap(), part);
        }
        let input = SequenceInput::new(files.add("part", &part.bytes));
        let step = if compression == Compression::None { 1 } else { 17 };
        for split_size in (1..=part.bytes.len() as u64).step_by(step) {
            let found = read_sequence(&input, split_size).unwrap();
            assert_eq!(found, records, "{compression:?} in splits of {split_size}");
        }
    }
}

#[test]
fn round_trips_records_larger_than_its_buffers() {
    let (files, mut rng) = (Files::new(), Rng::with_seed(6));
    let mut noise = |length| (0..length).map(|_| rng.u8(..)).collect::<Vec<u8>>();
    let records = [(1, noise(10)), (2, noise(300_000)), (3, noise(0)), (4, noise(70_000))];
    for compression in compressions() {
        let part = write(&SequenceOutput.compression(compression), &records).unwrap();
        let input = SequenceInput::new(files.add("part", &part.bytes));
        for split_size in [UNSPLIT, 99_999] {
            assert!(read_sequence(&input, split_size).unwrap() == records, "{compression:?}");
        }
    }
}

#[test]
fn records_of_no_bytes_are_all_kept() {
    let files = Files::new();
    for compression in compressions() {
        let output = SequenceOutput.compression(compression).block_size(80).sync_interval(0);
        let path = files.add("part", write(&output, &[((), ()); 25]).unwrap().bytes);
        assert_eq!(read_sequence(&SequenceInput::<(), ()>::new(path), 100).unwrap().len(), 25);
    }
}

#[test]
fn stored_bytes_stay_the_same() {
    let bytes = write(&SequenceOutput, &[(7u16, (1u8, true))]).unwrap().bytes;
    let classes =
        b"SEQ\x06\x21org.apache.hadoop.io.LongWritable\x22org.apache.hadoop.io.BytesWritable";
    let metadata = b"\0\0\0\x01\x0emr.value.shape\x0fstruct(u8,bool)";
    let marker = "cb9c55d818a87a13467bc816f339a488";
    let record = ["0000000e", "00000008", "0000000000000007", "000000020101"].concat();
    assert_eq!(
        bytes,
        [&classes[..], &[0; 2], metadata, &from_hex(marker), &from_hex(&record)].concat()
    );
}

#[test]
fn types_without_a_class_get_one_that_hadoop_has() {
    let files = Files::new();
    let records = [(u32::MAX, ("小米".to_owned(), 3u32))];
    let path = files.add("part", write(&SequenceOutput, &records).unwrap().bytes);
    assert_eq!(read_sequence(&SequenceInput::new(&path), UNSPLIT).unwrap(), records);
    let narrow = read_sequence(&SequenceInput::<u16, (String, u32)>::new(&path), UNSPLIT);
    assert_fails(narrow, BadRecord, &["at byte 127", "key as `u16`", "4294967295"]);
    let short = read_sequence(&SequenceInput::<u32, (String, u8)>::new(&path), UNSPLIT);
    assert_fails(short, Config, &["values", "stored as u32"]);
    let bytes = files.add("bytes", write(&SequenceOutput, &[((), vec![1u8, 2, 3])]).unwrap().bytes);
    let short = read_sequence(&SequenceInput::<(), (u8, u8)>::new(bytes), UNSPLIT);
    assert_fails(short, BadRecord, &["value", "left over"]);
    assert_fails(write(&SequenceOutput, &[(u64::MAX, ())]), BadRecord, &["LongWritable"]);
}

#[test]
fn a_type_that_would_misread_the_file_is_refused() {
    #[derive(Writable)]
    #[mr(crate = mr_io)]
    struct Stats {
        clicks: u64,
        cents: u64,
    }
    #[derive(Writable)]
    #[mr(crate = mr_io)]
    struct Swapped {
        cents: u64,
        clicks: u64,
    }

    let (files, records) = (Files::new(), [(Stats { clicks: 1, cents: 2 }, ())]);
    let path = files.add("part", write(&SequenceOutput, &records).unwrap().bytes);
    let swapped = read_sequence(&SequenceInput::<Swapped, ()>::new(&path), 40);
    assert_fails(swapped, Config, &["part", "keys", "`clicks` was stored in another position"]);
    let tuples = read_sequence(&SequenceInput::<(u64, u64), ()>::new(&path), 40);
    assert_eq!(tuples.unwrap(), [((1, 2), ())]);
    let raw = read_sequence(&SequenceInput::<Vec<u8>, ()>::new(&path), 40);
    assert_eq!(raw.unwrap()[0].0.len(), 16);

    let path =
        files.add("beans", write(&SequenceOutput.key_class("Stats"), &records).unwrap().bytes);
    let floats = read_sequence(&SequenceInput::<(u64, f64), ()>::new(path).key_class("Stats"), 40);
    assert_fails(floats, Config, &["stored as u64, and is read as f64"]);
}

#[test]
fn a_given_class_holds_the_types_own_bytes() {
    let output = SequenceOutput.key_class("Pair").value_class("org.apache.hadoop.io.IntWritable");
    let bytes = write(&output, &[((1u8, 2u8), 3u32)]).unwrap().bytes;
    assert_eq!(Header::read(&bytes[..]).unwrap().key_class, "Pair");
    let files = Files::new();
    let input = SequenceInput::<u16, i32>::new(files.add("part", bytes)).key_class("Pair");
    assert_eq!(read_sequence(&input, UNSPLIT).unwrap(), [(0x102, 3)]);
}

#[test]
fn prints_each_standard_type() {
    assert_eq!(as_text(true, ()), "true\t(null)\n");
    assert_eq!(as_text(-1i8, -2i16), "-1\t-2\n");
    assert_eq!(as_text(VInt(-300), VLong(1 << 40)), "-300\t1099511627776\n");
    assert_eq!(as_text(1e7f32, 0.5f64), "1.0E7\t0.5\n");
    assert_eq!(as_text(u32::MAX, vec![0u8, 0xff, 0x1a]), "4294967295\t00 ff 1a\n");
}

#[test]
fn a_record_that_holds_the_files_own_marker_is_refused() {
    let inner = write(&SequenceOutput, &[(1, vec![0u8])]).unwrap().bytes;
    let records = [(2, inner)];
    assert_fails(write(&SequenceOutput, &records), BadRecord, &["sync marker", "metadata"]);
    write(&SequenceOutput.metadata("holds", "files"), &records).unwrap();
}

#[test]
#[cfg(not(feature = "lz4"))]
fn a_codec_that_was_left_out_names_its_feature() {
    let kind = mr_io::ErrorKind::Config;
    let output = SequenceOutput.compress(mr_io::codec::Codec::Lz4);
    assert_fails(write::<u8, u8>(&output, &[]), kind, &["feature `lz4`"]);
    let path = crate::fixtures::fixture("sequencefile/int-text.block-lz4.seq");
    let input = SequenceInput::<i32, String>::new(path);
    assert_fails(read_sequence(&input, UNSPLIT), kind, &["block-lz4.seq", "feature `lz4`"]);
}
