use mr_io::input::{InputFormat, MemoryInput, ReadLimits, TextInput};

use crate::harness::*;

fn without_last_empty<'a>(records: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut records: Vec<_> = records.map(String::from).collect();
    records.pop_if(|last| last.is_empty());
    records
}

#[test]
fn random_lines_equal_a_plain_split() {
    let (files, mut rng) = (Files::new(), fastrand::Rng::with_seed(1));
    let long = "x".repeat(70);
    for round in 0..150 {
        let pieces = ["a", "米", "\n", "\r", "\r\n", "\0", &long];
        let text = random_text(&mut rng, &pieces[..6 + round % 2], 25);
        let text = if round % 3 == 0 { text.replace('\r', "") } else { text };
        let bom = if rng.bool() { "\u{feff}" } else { "" };
        let format = TextInput::new(files.add("in", [bom, &text].concat()));
        let expected = without_last_empty(text.replace("\r\n", "\n").split(['\r', '\n']));
        let found = good(read(&format, |offset, line| (offset, line.to_owned())));
        assert!(found.iter().map(|(_, line)| line).eq(&expected), "{text:?}");
        let own = |offset, line: &[u8]| (offset, String::from_utf8(line.into()).unwrap());
        assert_eq!(good(read(&format.clone().bytes(), own)), found);

        let count = rng.usize(1..4);
        let format = format.lines_per_task(count as u64);
        let tasks = splits(&format, UNSPLIT).unwrap().into_iter().map(|split| {
            assert!(split.own_task);
            let own = |offset, line: &str| (offset, line.to_owned());
            good(read_split(&format, &split, LIMITS, &mut Default::default(), &own).unwrap())
        });
        let tasks: Vec<_> = tasks.filter(|task| !task.is_empty() || !found.is_empty()).collect();
        assert_eq!(tasks, found.chunks(count).collect::<Vec<_>>(), "{text:?}");
    }
}

#[test]
fn a_lone_cr_can_be_kept_unless_there_is_no_lf() {
    let (files, mut rng) = (Files::new(), fastrand::Rng::with_seed(8));
    for round in 0..150 {
        let text = random_text(&mut rng, &["a", "米", "\r", "\n", "\r\n"][..3 + round % 3], 15);
        let expected = match text.contains('\n') {
            true => text.lines().map(String::from).collect(),
            false => without_last_empty(text.split('\r')),
        };
        let format = TextInput::new(files.add("in", &text)).keep_lone_cr();
        assert_eq!(good(read(&format, |_, line| line.to_owned())), expected, "{text:?}");
        let own = |_, line: &[u8]| String::from_utf8(line.into()).unwrap();
        assert_eq!(good(read(&format.bytes(), own)), expected, "{text:?}");
    }
}

#[test]
fn a_late_lf_keeps_every_cr_before_it() {
    let (files, returns) = (Files::new(), "a\r".repeat(10_000));
    let read = |end: &str, split_size, max_record| {
        let format = TextInput::new(files.add("in", [&returns, end].concat())).keep_lone_cr();
        read_with(&format, split_size, ReadLimits { max_record, ..LIMITS }, |_, line| line.len())
    };
    for split_size in [5000, UNSPLIT] {
        assert_eq!(good(read("b\nc", split_size, 30_000).unwrap()), [20_001, 1]);
        assert_says(&read("b\nc", split_size, 9000).unwrap_err().to_string(), &["over the limit"]);
        assert_eq!(good(read("", split_size, 9000).unwrap()), [1; 10_000]);
    }
}

#[test]
fn random_delimiters_equal_a_plain_split() {
    let (files, mut rng) = (Files::new(), fastrand::Rng::with_seed(2));
    for _ in 0..150 {
        let delimiter = ["a", "ab", "aa", "aab", "aba", "\r\n", "\n\n", "abbb"][rng.usize(..8)];
        let text = random_text(&mut rng, &["a", "b", "\n", "\r", delimiter], 16);
        let format = TextInput::new(files.add("in", &text)).delimiter(delimiter);
        let expected = without_last_empty(text.split(delimiter));
        assert_eq!(good(read(&format, |_, record| record.to_owned())), expected, "{text:?}");
        let tasks = format.lines_per_task(1);
        assert_eq!(splits(&tasks, UNSPLIT).unwrap().len(), expected.len(), "{text:?}");
        let found = read_with(&tasks, UNSPLIT, LIMITS, |_, record| record.to_owned());
        assert_eq!(good(found.unwrap()), expected, "{text:?}");
    }
}

#[test]
fn bad_lines_are_found_by_number_in_any_order() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", b"\xff\r\na\rb\n\n\xfe!\r\nc\n\xfd"));
    let outcomes = read(&format, |_, line| line.to_owned());
    let lines: Vec<_> = outcomes.iter().filter_map(|o| Some(o.as_ref().err()?.0)).collect();
    assert_eq!((outcomes.len(), lines), (7, vec![1, 5, 7]));

    let split = &splits(&format, UNSPLIT).unwrap()[0];
    let mut batch = Default::default();
    assert!(format.fill(&mut format.open(split, LIMITS).unwrap(), &mut batch).unwrap());
    for (offset, line, text) in [(8, 5, &b"\xfe!"[..]), (3, 2, b"a")] {
        let located = format.locate(split, &batch, offset).unwrap();
        assert!(located.place.to_string().ends_with(&format!("in:{line}")));
        assert_eq!(located.text, text);
    }
}

#[test]
fn a_delimiter_inside_a_crlf_does_not_count_the_line_twice() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", b"a\r\nb\r\nc\r\xff")).delimiter("\r");
    assert_bad(&read(&format, |_, _| ())[3], 4, &["UTF-8"]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    assert_says(&failure(&TextInput::new("x").delimiter("")), &["delimiter"]);
    assert_says(&failure(&TextInput::new("x").lines_per_task(0)), &["one line"]);
    assert_says(&failure(&TextInput::new("x").key_value().separator("")), &["separator"]);
    assert_says(&failure(&TextInput::new("x").raw().encoding("gbk")), &["raw"]);
    assert_says(&failure(&TextInput::new("x").encoding("klingon")), &["klingon", "gbk"]);
}

#[test]
fn a_collection_gives_each_item_once() {
    for length in [0, 1, 100] {
        let items: Vec<u64> = (0..length).collect();
        let found = good(read(&MemoryInput::new(&items), |index, &item| (index, item)));
        assert!(found.into_iter().eq((0..length).zip(0..length)));
    }
}
