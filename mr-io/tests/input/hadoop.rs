//! Against the splits and records that Hadoop gave.

use std::collections::BTreeMap;
use std::sync::Arc;

use mr_io::input::{InputFormat, KeyValueInput, ReadLimits, Source, Split, TextInput};

use crate::fixtures::*;
use crate::harness::*;

type Pair = (Vec<u8>, Vec<u8>);

/// For each split size, the records of each split.
fn expected(name: &str) -> BTreeMap<u64, Vec<Vec<Pair>>> {
    let mut sizes = BTreeMap::<_, Vec<Vec<_>>>::new();
    for row in table(&format!("lines/{name}.tsv")) {
        let splits = sizes.entry(row[0].parse().unwrap()).or_default();
        if row[3] == "-" || row[3] == "0" {
            splits.push(Vec::new());
        }
        if row[3] != "-" {
            splits.last_mut().unwrap().push((unescape(&row[4]), unescape(&row[5])));
        }
    }
    sizes
}

fn compare<F: InputFormat>(
    name: &str,
    format: &F,
    expected: BTreeMap<u64, Vec<Vec<Pair>>>,
    own: impl Fn(u64, F::Record<'_>) -> Pair,
) {
    assert!(!expected.is_empty());
    for (size, expected) in expected {
        for batch_size in [1, 4, 1000] {
            let limits = ReadLimits { batch_size, ..LIMITS };
            let read = |split| read_split(format, split, limits, &mut F::Batch::default(), &own);
            let splits = splits(format, if size == 0 { UNSPLIT } else { size }).unwrap();
            let found: Vec<_> = splits.iter().map(|split| good(read(split).unwrap())).collect();
            assert_eq!(found, expected, "{name}, splits of {size}, batches of {batch_size}");
        }
    }
}

#[test]
fn every_split_has_hadoops_records() {
    for case in table("lines/index.tsv") {
        let (name, setting) = (&*case[0], &*case[3]);
        let path = fixture(&format!("lines/{name}.txt"));
        let mut expected = expected(name);
        // Where Hadoop has a fault, the right result takes the place of its own.
        match name {
            "delim-self-overlap" => {
                let unsplit = expected[&0].clone();
                expected.values_mut().for_each(|splits| splits.clone_from(&unsplit));
            }
            "bom" => {
                for (_, line) in expected.values_mut().flatten().flatten() {
                    *line = String::from_utf8_lossy(line).replace('\u{feff}', "").into();
                }
            }
            "delim-prefix-repeat" => expected.retain(|size, _| ![2, 3, 4, 6, 12].contains(size)),
            "nline-leading-empty" => {
                _ = expected
                    .get_mut(&0)
                    .unwrap()
                    .splice(..2, [0, 1].map(|offset| vec![(vec![b'0' + offset], Vec::new())]))
            }
            "kv-long-separator" => {
                let pairs = vec![("a".into(), "b".into()), ("c:d".into(), "".into())];
                expected = [(0, vec![pairs])].into();
            }
            _ => {}
        }
        let text = TextInput::new(&path);
        let text = match (&*case[1], setting) {
            ("KeyValueTextInputFormat", _) => {
                let format = KeyValueInput::new(&path).separator(setting.replace('-', "\t"));
                compare(name, &format, expected, |_, (key, value)| (key.into(), value.into()));
                continue;
            }
            ("NLineInputFormat", lines) => text.lines_per_task(lines.parse().unwrap()),
            (_, "-") => text,
            (_, delimiter) => text.delimiter(unescape(delimiter)),
        };
        if name != "invalid-utf8" {
            compare(name, &text, expected.clone(), |at, line| (at.to_string().into(), line.into()));
        }
        compare(name, &text.bytes(), expected, |at, line| (at.to_string().into(), line.into()));
    }
}

#[test]
fn files_are_cut_where_hadoop_cuts_them() {
    for row in table("splits.tsv") {
        let [length, block, min, max] = [0, 1, 2, 3].map(|at| row[at].parse::<u64>().unwrap());
        let splits = Split::cut(&Arc::new(Source::named("file", length)), min.max(max.min(block)));
        let shown: Vec<_> = splits.iter().map(|s| format!("{}+{}", s.start, s.length)).collect();
        assert_eq!(shown.join(","), row[4]);
    }
}

#[cfg(feature = "compression")]
#[test]
fn compressed_text_has_hadoops_lines() {
    let sample = std::fs::read_to_string(fixture("compressed/sample.txt")).unwrap();
    for row in table("compressed/index.tsv") {
        let format = TextInput::new(fixture(&format!("compressed/{}", row[0])));
        let found = good(read(&format, |offset, line| (offset, line.to_owned())));
        let expected = sample.lines().cycle().take(row[2].parse().unwrap());
        assert!(found.iter().map(|(_, line)| line).eq(expected), "{}", row[0]);
        // Hadoop's offsets are wrong after the first block of bzip2.
        if let Some((offset, _)) = found.last().filter(|_| row[0] != "twice.txt.bz2") {
            assert_eq!(offset.to_string(), row[4]);
        }
    }
}
