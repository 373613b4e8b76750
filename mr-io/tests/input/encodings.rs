//! Encodings and compression.

use mr_io::input::{RowInput, TextInput, TextOptions};

use crate::harness::*;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn lines(format: &TextInput) -> Vec<Outcome<String>> {
    read(format, |_, line| line.to_owned())
}

#[test]
fn a_bom_names_the_encoding_whatever_is_declared() {
    let (files, text) = (Files::new(), "\u{feff}小米\r\n😀\r\n");
    for bytes in [utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes), text.into()] {
        let format = TextInput::new(files.add("in", bytes));
        assert_eq!(good(lines(&format)), ["小米", "😀"]);
        assert_eq!(good(lines(&format.encoding("gbk"))), ["小米", "😀"]);
    }
}

#[test]
fn bytes_follow_a_bom_unless_they_are_raw() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", b"\xff\xfea\0"));
    assert_eq!(good(read(&format.clone().bytes(), |_, line| line.to_vec())), [b"a"]);
    assert_eq!(good(read(&format.raw(), |_, line| line.to_vec())), [b"\xff\xfea\0"]);
}

#[test]
fn files_joined_by_cat_lose_each_bom() {
    let (files, text) =
        (Files::new(), "\u{feff}a\n\u{feff}a\r\n\u{feff}\u{feff}，\u{feff}\n\u{feff}");
    let expected = ["a", "a", "，\u{feff}"];
    let own = |_, line: &[u8]| String::from_utf8(line.into()).unwrap();
    for bytes in [text.into(), text.replace('\r', "").into(), utf16(text, u16::to_le_bytes)] {
        let format = TextInput::new(files.add("in", bytes));
        assert_eq!(good(lines(&format)), expected);
        assert_eq!(good(read(&format.clone().bytes(), own)), expected);
        assert_eq!(good(read(&format.keep_lone_cr().bytes(), own)), expected);
    }
    let raw = TextInput::new(files.add("in", text)).raw();
    assert_eq!(good(read(&raw, own)), text.lines().collect::<Vec<_>>());
}

#[test]
fn gbk_is_read_if_declared_and_refused_if_not() {
    let files = Files::new();
    let format = RowInput::<Product>::new(files.add("in", b"02\tx\n01\t\xd0\xa1\xc3\xd7\n"));
    assert_bad(&read(&format, show_product)[1], 2, &["not valid UTF-8", "`.encoding(..)`"]);
    let options = TextOptions { encoding: Some("GBK".into()), ..TextOptions::default() };
    assert_eq!(good(read(&format.options(&options), show_product)), ["2=x", "1=小米"]);
}

#[test]
fn a_separator_byte_inside_a_character_separates_nothing() {
    let files = Files::new();
    let format = RowInput::<Product>::new(files.add("in", b"1|\x83\x7c\n"));
    assert_eq!(good(read(&format.separator('|').encoding("gbk"), show_product)), ["1=億"]);
}

#[test]
fn malformed_bytes_in_a_declared_encoding_are_bad_records() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", b"a\n\xd0\nb\n\xd0")).encoding("gbk");
    let outcomes = lines(&format);
    assert_eq!([&outcomes[0], &outcomes[2]], [&Ok("a".into()), &Ok("b".into())]);
    assert_bad(&outcomes[1], 2, &["not valid GBK"]);
    assert_bad(&outcomes[3], 4, &["not valid GBK"]);
    assert_bad(&read(&format.bytes(), |_, line| line.len())[1], 2, &["not valid GBK"]);

    let cut_short = TextInput::new(files.add("in", b"\xff\xfea\0\n\0b"));
    assert_bad(&lines(&cut_short)[1], 2, &["not valid UTF-16LE"]);
}

#[test]
fn utf16_without_a_bom_is_refused_until_it_is_named() {
    let files = Files::new();
    for text in ["1\tx\n", "one long line", "小米上海\n华为深圳\n", "привет\r\nмир\r\n"]
    {
        for (label, order) in
            [("utf-16le", u16::to_le_bytes as fn(_) -> _), ("utf-16be", u16::to_be_bytes)]
        {
            let format = TextInput::new(files.add("in", utf16(text, order)));
            assert_says(&failure(&format.clone().bytes()), &["in: ", "UTF-16", label]);
            assert!(good(lines(&format.encoding(label))).iter().eq(text.lines()));
        }
    }
}

#[test]
fn nuls_between_letters_can_be_meant() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", "a\0".repeat(9)));
    assert_eq!(good(lines(&format.clone().delimiter("\0"))), ["a"; 9]);
    assert_eq!(good(lines(&format.encoding("utf-8"))), ["a\0".repeat(9)]);
}

#[test]
fn utf32_is_refused_by_name() {
    let files = Files::new();
    for text in ["\u{feff}米\n", "a\nb\n"] {
        for order in [u32::to_le_bytes, u32::to_be_bytes] {
            let bytes: Vec<_> = text.chars().flat_map(|c| order(c.into())).collect();
            assert_says(&failure(&TextInput::new(files.add("in", bytes))), &["UTF-32"]);
        }
    }
}

#[test]
fn no_encoding_is_advised_for_binary_data() {
    let files = Files::new();
    let outcomes = lines(&TextInput::new(files.add("in", b"\x07\xff\0\x80")));
    assert_bad(&outcomes[0], 1, &["binary data"]);
    assert!(!format!("{outcomes:?}").contains("encoding"));
}

#[cfg(feature = "gzip")]
mod gzip {
    use std::io::Write;

    use mr_io::codec::Codec;
    use mr_io::input::{FixedLengthInput, WholeFileInput};

    use super::*;

    fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
        let mut encoder = Codec::Gzip.encoder(Vec::new(), 1).unwrap();
        encoder.write_all(bytes.as_ref()).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn joined_members_are_read_to_the_end() {
        let files = Files::new();
        let joined = [gzip("a\n"), gzip(b"b\n\xff\n")].concat();
        let path = files.add("in.GZ", &joined);
        let outcomes = lines(&TextInput::new(&path));
        assert_eq!(outcomes[..2], [Ok("a".into()), Ok("b".into())]);
        assert_bad(&outcomes[2], 3, &["UTF-8"]);
        assert_eq!(good(read(&WholeFileInput::new(&path), |_, all| all.len())), [6]);
        assert_eq!(good(read(&FixedLengthInput::new(&path, 2), |_, two| two[0])), b"ab\xff");
        assert_says(&failure(&FixedLengthInput::new(&path, 4)), &["2 of its 4"]);

        let cut = files.add("cut.gz", &joined[..joined.len() - 3]);
        assert_says(&failure(&TextInput::new(cut)), &["cut.gz: "]);
    }

    #[test]
    fn compressed_utf16_with_a_header() {
        let files = Files::new();
        let bytes = gzip(utf16("\u{feff}product_name\tpid\r\n米\t1\r\n", u16::to_le_bytes));
        let format = RowInput::<Product>::new(files.add("in.gz", bytes));
        assert_eq!(good(read(&format, show_product)), ["1=米"]);
    }

    #[test]
    fn a_small_file_cannot_unpack_to_a_record_past_the_limit() {
        let files = Files::new();
        let path = files.add("in.gz", gzip(vec![b'x'; 2 * LIMITS.max_record]));
        assert_says(&failure(&TextInput::new(&path)), &["in.gz:1", "over the limit"]);
        assert_says(&failure(&WholeFileInput::new(&path)), &["in.gz", "over the limit"]);
    }
}
