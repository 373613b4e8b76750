use mr_io::input::{CsvInput, TextOptions};

use crate::harness::*;

fn products(text: &str) -> Vec<Outcome<String>> {
    let files = Files::new();
    read(&CsvInput::<Product>::new(files.add("in", text)), show_product)
}

#[test]
fn a_quoted_line_break_ends_no_row() {
    assert_eq!(good(products("1,\"x\n2,y\"\n3,z")), ["1=x\n2,y", "3=z"]);
    let saved = "\u{feff}\"product_name\",pid\r\n\"a\r\n\"\"b\",1\r\n\r\n,\r\n\u{feff}5\",2\r\n";
    assert_eq!(good(products(saved)), ["1=a\r\n\"b", "2=5\""]);
    let joined = "product_name,pid\na,1\n\u{feff}\"b\nc\",2\n";
    assert_eq!(good(products(joined)), ["1=a", "2=b\nc"]);
}

#[test]
fn a_bad_row_has_the_line_on_which_it_starts() {
    assert_bad(&products("1,\"a\nb\"\nx,\"c\nd\"\n")[1], 3, &["`pid`"]);
}

#[test]
fn a_stray_quote_never_swallows_rows_silently() {
    assert_bad(&products("1,a\n2,\"b\n3,c\n")[1], 2, &["does not end with a quote"]);
    let outcomes = products("1,\"a\n2,\"b\"\n3,c\n");
    assert_bad(&outcomes[0], 1, &["does not end with a quote"]);
    assert_eq!(outcomes[1..], [Ok("3=c".into())]);
}

#[test]
fn what_the_csv_crate_writes_is_read_back() {
    let (files, mut rng) = (Files::new(), fastrand::Rng::with_seed(5));
    for _ in 0..200 {
        let separator = [b',', b';', b'\t'][rng.usize(..3)];
        let mut writer = ::csv::WriterBuilder::new()
            .delimiter(separator)
            .quote_style([::csv::QuoteStyle::Always, ::csv::QuoteStyle::Necessary][rng.usize(..2)])
            .terminator([::csv::Terminator::CRLF, ::csv::Terminator::Any(b'\n')][rng.usize(..2)])
            .from_writer(Vec::new());
        let padding = vec![""; rng.usize(..40)];
        let mut expected = Vec::new();
        for pid in 0..rng.u32(..20) {
            let name = random_text(&mut rng, &["a", "米", "\"", ",", ";", "\n", "\r", " "], 8);
            writer.write_record([&*pid.to_string(), &name].iter().chain(&padding)).unwrap();
            expected.push(format!("{pid}={name}"));
        }
        let separator = Some(char::from(separator).into());
        let format = CsvInput::<Product>::new(files.add("in", writer.into_inner().unwrap()))
            .options(TextOptions { separator, ..TextOptions::default() });
        assert_eq!(good(read(&format, show_product)), expected);
    }
}

#[test]
fn the_fast_ways_agree_with_the_csv_crate() {
    let (files, mut rng) = (Files::new(), fastrand::Rng::with_seed(6));
    let mut rows = 0;
    for _ in 0..300 {
        let text = random_text(&mut rng, &["\n1,", "\n2,\"", "\"", "\"\"", ",", "\r", "米"], 30);
        // A batch with an invalid line is left wholly to that crate's parser.
        let [fast, general] = [&b"x\n"[..], b"\xff\n"].map(|first| {
            let format =
                CsvInput::<Product>::new(files.add("in", [first, text.as_bytes()].concat()));
            read_with(&format, UNSPLIT, LIMITS, show_product).unwrap().split_off(1)
        });
        assert_eq!(fast, general, "{text:?}");
        rows += fast.iter().flatten().count();
    }
    assert!(rows > 300);
}

#[test]
fn a_row_of_too_many_columns_leaves_the_next_intact() {
    let files = Files::new();
    let text = format!("\"1\",a{}\n2,\"b\"", ",".repeat(200_000));
    let format = CsvInput::<Product>::new(files.add("in", text));
    let outcomes = read_with(&format, UNSPLIT, LIMITS, show_product).unwrap();
    assert_bad(&outcomes[0], 1, &["65536 columns"]);
    assert_eq!(outcomes[1..], [Ok("2=b".into())]);
}

#[test]
fn the_separator_is_one_byte() {
    assert_says(&failure(&CsvInput::<Product>::new("x").separator("，")), &["ASCII"]);
}
