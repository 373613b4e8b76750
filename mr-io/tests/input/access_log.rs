use mr_io::input::AccessLogInput;
use mr_io::{SortKey, Timestamp};

use crate::harness::*;

fn requests(log: impl AsRef<[u8]>) -> Vec<Outcome<(String, i64)>> {
    let files = Files::new();
    let input = AccessLogInput::new(files.add("in", log));
    read(&input, |_, request| (request.client.to_owned(), request.time.0))
}

#[test]
fn only_the_client_and_the_time_have_to_be_valid() {
    let log = b"\xef\xbb\xbfa - - [01/Jan/1970:00:00:00 +0000] \"GET /caf\xe9\" 200 1\r\n \n\
        ::1 id Ann [x] Lee [01/Jan/1970:05:30:01 +0530] \"GET /\" 200 1\n\
        b - - [31/Dec/1969:23:59:60 -0100]\n\
        c - - [29/Feb/2024:12:00:00 +0000] \"-\"";
    let expected = [("a", 0), ("::1", 1), ("b", 3600), ("c", 1_709_208_000)];
    assert_eq!(good(requests(log)), expected.map(|(client, time)| (client.to_owned(), time)));
}

#[test]
fn a_line_with_no_client_or_no_real_time_is_bad() {
    for line in [
        "a - - [29/Feb/2023:00:00:00 +0000]",
        "a - - [00/Jan/2023:00:00:00 +0000]",
        "a - - [01/Jan/2023:24:00:00 +0000]",
        "a - - [01/Mai/2023:00:00:00 +0000]",
        "a - - [01/Jan/2023:00:00:0x +0000]",
        "a - - [01/Jan/2023:00:00:00]",
        " - - [01/Jan/2023:00:00:00 +0000]",
        "a",
    ] {
        assert_bad(&requests(line)[0], 1, &["expected `client ident user", line]);
    }
    assert_bad(&requests(b"\xff - - [01/Jan/2023:00:00:00 +0000]")[0], 1, &["UTF-8"]);
}

const REQUEST: &str = "[01/Jan/1970:00:00:00 +0000] \"GET /\" 200 1";

#[test]
fn a_virtual_host_and_a_port_are_no_part_of_the_client() {
    for (fields, client) in [
        ("192.0.2.7:42918 - -", "192.0.2.7"),
        ("192.0.2.7:42918 - Ann Lee", "192.0.2.7"),
        ("[2001:db8::1]:443 - -", "2001:db8::1"),
        ("2001:db8::1:443 - -", "2001:db8::1:443"),
        ("fe80::1%eth0 - ann", "fe80::1%eth0"),
        ("255.255.255.255 - -", "255.255.255.255"),
        ("192.0.2.7.dsl.example.net - ann@example.com", "192.0.2.7.dsl.example.net"),
        ("example.com:443 192.0.2.7 - -", "192.0.2.7"),
        ("example.com:443 192.0.2.7:42918 id ann", "192.0.2.7"),
        ("example.com:443 a.example.net - Ann Lee", "a.example.net"),
        ("127.0.1.1:80 ::1 - -", "::1"),
        ("localhost:80 localhost - -", "localhost"),
    ] {
        assert_eq!(requests(format!("{fields} {REQUEST}")), [Ok((client.into(), 0))], "{fields}");
    }
}

#[test]
fn anything_else_before_the_client_makes_a_bad_record() {
    for fields in [
        "Mar  1 10:00:00 web1 nginx: 192.0.2.7 - -",
        "2026-03-01T10:00:00Z stdout F 192.0.2.7 - -",
        "example.com 192.0.2.7 - -",
        "example.com a.example.net - -",
        "example.com laptop - ann",
        "example.com - 192.0.2.7",
        "example.com:443 - -",
        "web-1  | 192.0.2.7 - -",
        "web1 - laptop - -",
        "web1\t192.0.2.7 - -",
        "access.log:192.0.2.7 - -",
        "192.0.2.7, 10.0.0.1 - -",
        "192.0.2.7,10.0.0.1 - -",
        "10.0.0.1 192.0.2.7 - -",
        "10.0.0.1 laptop - -",
        "192.0.2.7:42918 10.0.0.1:80 - -",
        "- - -",
    ] {
        assert_bad(&requests(format!("{fields} {REQUEST}"))[0], 1, &["before the client"]);
    }
}

#[test]
fn times_print_as_rfc_3339_where_that_can_say_them() {
    for (seconds, expected) in [
        (-1, "1969-12-31T23:59:59Z"),
        (1_709_208_000, "2024-02-29T12:00:00Z"),
        (253_402_300_799, "9999-12-31T23:59:59Z"),
        (253_402_300_800, "253402300800"),
    ] {
        let mut text = String::new();
        Timestamp::describe(&Timestamp(seconds), &mut text);
        assert_eq!(text, expected);
    }
}
