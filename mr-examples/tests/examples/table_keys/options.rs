//! What a user can say of a key, and how it is shown.

use super::*;

#[test]
fn runs_of_digits_go_by_value_in_natural_order() {
    assert_ascending("chr1|chr1_alt|chr2|chr10|chrX", "k:natural");
    assert_ascending("0.9|1.9|1.9.0|1.10.0|1.10.0-rc2|1.10.0-rc10", "k:natural");
    assert_ascending(&format!("a{}|a1{}", "9".repeat(300), "0".repeat(300)), "k:natural");
    let sandbox = column("a02|a10|a2");
    assert_eq!(last_cells(&sandbox, "sort in.tsv --by k:natural:desc"), "1|0|2");
    assert_eq!(last_cells(&sandbox, "dedup in.tsv --key k:natural"), "0|2|1");
}

#[test]
fn a_stated_type_and_notation_are_followed() {
    assert_ascending("10|9", "k --type k=text");
    assert_ascending("9|10|X|Y|Z", "k --type n=text,k=number");
    assert_ascending("2026-03-01T10:00+02|2026-03-01T09:00Z|a|b|c", "k --type k=time");
    assert_ascending("31/12/2025|2/1/2026|01/02/2026", "k --type k=time:%d/%m/%Y");
    assert_ascending("Dec-99|JAN-26|Feb-26", "k --type k=time:%b-%y");
    assert_ascending("9:00AM|12:30PM|1:00PM", "k --type k=time:%I:%M%p");
    assert_ascending("10:00:00.25+0100|9:00:00.5+0000", "k --type k=time:%H:%M:%S.%f%z");
    assert_ascending("-1,5|1,25|1,5|900|1.234,5|2 000", "k --decimal-comma");
    assert_ascending("($1,000)|20-|-$5|5%|$900|$1,234.50|1,00,000 ₹", "k --type k=amount");
    let sandbox = column("1,5|2,5|1.5");
    assert_asks(&sandbox, "sort in.tsv --by k --decimal-comma", &["\"1.5\"", "decimal comma"]);
    assert_asks(&sandbox, "sort in.tsv --by k --type k=amount", &["\"1,5\""]);
    for (flag, message) in [
        ("--type m=text", "no column is called `m`"),
        ("--type k=date", "`date` is no type"),
        ("--type k", "`k` is not COL=TYPE"),
        ("--type k=time:%Q", "`%Q` is no format"),
    ] {
        sandbox.assert_fails(&format!("sort in.tsv --by n {flag} -o out"), 2, message);
    }
    sandbox.assert_fails("sort in.tsv --decimal-comma -o out", 2, "--by");
}

#[test]
fn a_year_of_two_digits_does_not_fit_a_format_with_a_whole_year() {
    let by = "k --type k=time:%d/%m/%Y";
    let job = format!("sort in.tsv --by {by}");
    assert_asks(&column("31/12/2025|01/02/26"), &job, &["\"01/02/26\" is none"]);
    assert_ascending("01/01/0001|31/12/2025", by);
}

#[test]
fn no_cell_that_is_written_as_text_changes() {
    let table = "k;day\nNA;\\N\n 1,50 ;01/02/2026\n1.000;x\n";
    let sandbox = with(&[("in.csv", table)]);
    let job = "sort in.csv --separator ; --by k,day --decimal-comma --type day=time:%d/%m/%Y";
    assert_eq!(sandbox.result(job), table);
    let json = sandbox.result(&format!("{job} --output-format jsonl"));
    assert_eq!(json.lines().next(), Some(r#"{"k":"NA","day":"\\N"}"#));
}

#[test]
fn a_key_may_be_a_field_of_an_object() {
    let lines = [
        r#"{"meta":{"url":"b","at":{"n":10}},"n":0}"#,
        r#"{"meta":{"at":{"n":9}, "url" : "b"},"n":1}"#,
        r#"{"meta":{"url":"a"},"n":2}"#,
        "",
    ];
    let sandbox = with(&[("in.jsonl", &lines.join("\n")), ("r.csv", "url,v\nb,x\nc,y\n")]);
    sandbox.output("sort in.jsonl --by n --output-file in.parquet", 0);
    for input in ["in.jsonl", "in.parquet"] {
        assert_eq!(last_cells(&sandbox, &format!("sort {input} --by meta.at.n")), "2|1|0");
        let job = format!("dedup {input} --key meta.url --latest meta.at.n:desc");
        assert_eq!(last_cells(&sandbox, &job), "2|1");
        let job = format!("join {input} --with r.csv --on meta.url=url --how full");
        assert_eq!(last_cells(&sandbox, &job), "|x|x|y");
        let job = format!("sort {input} --by meta.uri --output-format csv -o -");
        sandbox.assert_fails(&job, 2, "no column is called `meta.uri`");
    }
}

#[test]
fn a_column_with_the_whole_name_comes_first() {
    let lines = "{\"a\":{\"b\":1},\"a.b\":2,\"c:text\":10,\"n\":0}\n\
                 {\"a\":{\"b\":2},\"a.b\":1,\"c:text\":9,\"n\":1}\n";
    let sandbox = with(&[("in.jsonl", lines)]);
    assert_eq!(last_cells(&sandbox, "sort in.jsonl --by a.b"), "1|0");
    assert_eq!(last_cells(&sandbox, "dedup in.jsonl --key c:text"), "1|0");
}

#[test]
fn the_report_shows_the_value_of_each_reading() {
    for (cell, by, shown) in [
        ("-01.50", "k", "-1.5"),
        ("-Inf", "k:desc", "-inf"),
        ("2026-03-01", "k", "2026-03-01"),
        ("1969-12-31 23:59:01.0000000005", "k", "1969-12-31T23:59:01.0000000005"),
        ("chr02_0", "k:natural", "\"chr2_0\""),
        ("X", "k --type k=number", "\"X\""),
    ] {
        let report = column(&[cell; 3].join("|"))
            .run(&format!("sort in.tsv --by {by} --output-format jsonl"));
        assert_eq!(report["largest_groups"][0]["key"], format!("k={shown}"));
    }
}
