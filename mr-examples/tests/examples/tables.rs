//! `mr sort --by`, `mr dedup` and `mr join`, on each format.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use mr_core::parquet::ParquetTableInput;

use crate::support::Sandbox;
use crate::{RESOURCES, assert_always};

const SAMPLE: &[u8] = include_bytes!("../../../mr-table/tests/fixtures/parquet/snappy.parquet");
const FORMATS: [&str; 4] = ["parquet", "csv", "tsv", "jsonl"];

fn with(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

/// Gives `NAME.csv`, which is in the order of `by`, a twin in each other format.
fn convert(sandbox: &Sandbox, name: &str, by: &str) {
    for format in FORMATS.iter().filter(|format| **format != "csv") {
        sandbox.output(&format!("sort {name}.csv --by {by} --output-file {name}.{format}"), 0);
    }
}

#[test]
fn untyped_cells_sort_by_what_they_spell_and_come_out_as_they_went_in() {
    let rows = [
        ",none",
        "-1e3,\"needless quotes\"",
        "007,5\" nail",
        "7,\"a,\"\"b\"\"\r\nc\"",
        "7,later",
        "10,",
        "1e2,x",
        "inf,x",
        "pear,x",
    ];
    let table = |order: [usize; 9]| format!("k,v\n{}\n", order.map(|at| rows[at]).join("\n"));
    let sandbox = with(&[("in.csv", &table([8, 3, 5, 7, 0, 4, 6, 2, 1]))]);
    assert_always(&sandbox, "sort in.csv --by k", &table([0, 1, 3, 4, 2, 5, 6, 7, 8]));
    assert_always(&sandbox, "sort in.csv --by k:desc", &table([8, 7, 6, 5, 3, 4, 2, 1, 0]));
    assert_always(&sandbox, "sort in.csv --by k:text", &table([0, 1, 2, 5, 6, 3, 4, 7, 8]));
}

#[test]
fn numbers_of_any_size_sort_by_value() {
    let numbers = "-1e400 -12345678901234567891 -12345678901234567890 -100 -1.5 -1 -1e-400 0 1e-400 \
                   0.01 1 1.0000000000000000001 1.01 10 101 12345678901234567890 1e400";
    let numbers: Vec<_> = numbers.split(' ').collect();
    for (name, header, [before, after]) in
        [("in.csv", "k,v\n", ["", ",x"]), ("in.jsonl", "", ["{\"k\":", "}"])]
    {
        let mut lines: Vec<_> = numbers.iter().map(|it| format!("{before}{it}{after}\n")).collect();
        let ascending = header.to_owned() + &lines.concat();
        lines.reverse();
        let descending = header.to_owned() + &lines.concat();
        fastrand::Rng::with_seed(1).shuffle(&mut lines);
        let sandbox = with(&[(name, &(header.to_owned() + &lines.concat()))]);
        assert_eq!(sandbox.result(&format!("sort {name} --by k")), ascending);
        assert_eq!(sandbox.result(&format!("sort {name} --by k:desc")), descending);
    }
}

#[test]
fn lines_of_json_sort_by_value_with_nulls_least() {
    let lines =
        [r#"{"v":1}"#, r#"{"k": null}"#, r#"{"k":9, "v":[1, 2]}"#, r#"{"k":1e1}"#, r#"{"k":"10"}"#];
    let table = |order: [usize; 5]| order.map(|at| format!("{}\n", lines[at])).concat();
    let sandbox = with(&[("in.ndjson", &table([4, 0, 3, 1, 2]))]);
    assert_always(&sandbox, "sort in.ndjson --by k", &table([0, 1, 2, 3, 4]));
    assert_always(&sandbox, "sort in.ndjson --by k:desc", &table([4, 3, 2, 0, 1]));
    sandbox.assert_fails(
        "sort in.ndjson --by j -o -",
        2,
        "no column is called `j`; there are k, v",
    );
}

#[test]
fn each_command_gives_the_same_rows_in_every_format() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rows: Vec<_> = (1000..4000)
        .map(|n| (n, if random.bool() { 500 } else { random.u32(100..1000) }, random.u32(0..10)))
        .collect();
    let table = |rows: &[(u32, u32, u32)]| {
        let lines = rows.iter().map(|(n, k, v)| format!("{n},{k},{v}\n"));
        "n,k,v\n".to_owned() + &lines.collect::<String>()
    };
    let names: String = (100..1000).step_by(2).map(|k| format!("{k},a{k}\n{k},b\n")).collect();
    let sandbox = with(&[("in.csv", &table(&rows)), ("names.csv", &format!("id,v\n{names}"))]);
    convert(&sandbox, "in", "n");
    convert(&sandbox, "names", "id");
    rows.sort_by_key(|row| row.1);
    let joined = rows.iter().filter(|row| row.1 % 2 == 0);
    let joined: String =
        joined.map(|(n, k, v)| format!("{n},{k},{v},a{k}\n{n},{k},{v},b\n")).collect();
    let groups = rows.chunk_by(|a, b| a.1 == b.1);
    let latest: Vec<_> = groups.map(|rows| *rows.iter().max_by_key(|row| row.2).unwrap()).collect();
    for (left, right) in FORMATS.into_iter().zip(["jsonl", "csv", "parquet", "jsonl"]) {
        for (job, expected) in [
            (format!("sort in.{left} --by k"), table(&rows)),
            (format!("dedup in.{left} --key k --latest v"), table(&latest)),
            (
                format!("join in.{left} --with names.{right} --on k=id"),
                format!("n,k,v,v_right\n{joined}"),
            ),
        ] {
            // Parts in turn are one whole, and sorting again keeps their order.
            sandbox.run(&format!("{job} --reducers 3 {}", RESOURCES[1]));
            let all = sandbox
                .stdout(&format!("sort out --input-format {left} --by k --output-format csv -o -"));
            assert_eq!(all, expected, "{job}");
            assert_eq!(sandbox.result(&format!("{job} --output-format csv")), expected, "{job}");
        }
    }
}

#[test]
fn each_kind_of_join_has_its_rows_and_a_null_matches_nothing() {
    let sandbox = with(&[
        ("l.csv", "v,k\n1,b\n2,\n3,a\n4,b\n"),
        ("r.csv", "id,v,\"w,\"\nb,5,\"x\"\n,6,y\nb,7,z\nc,8,\n"),
        ("l.jsonl", "{\"v\": 1, \"k\": 2.0}\n{}\n{\"k\":1}\n"),
        ("r.jsonl", "{\"id\":2,\"v\":[ 5 ]}\n{\"id\":\"b\",\"w\":true}\n"),
    ]);
    let (header, pairs) = ("v,k,v_right,\"w,\"\n", "1,b,5,\"x\"\n1,b,7,z\n4,b,5,\"x\"\n4,b,7,z\n");
    let join = |how| format!("join l.csv --with r.csv --on k=id --how {how}");
    assert_always(&sandbox, &join("inner"), &format!("{header}{pairs}"));
    assert_always(&sandbox, &join("left"), &format!("{header}2,,,\n3,a,,\n{pairs}"));
    let full = format!("{header}2,,,\n,,6,y\n3,a,,\n{pairs},c,8,\n");
    assert_always(&sandbox, &join("full"), &full);
    assert_always(&sandbox, &join("anti"), "v,k\n2,\n3,a\n");
    sandbox.run(&(join("full") + " --output-format parquet"));
    assert_eq!(
        sandbox.stdout("sort out --by k --output-format csv -o -"),
        full.replace("\"x\"", "x")
    );

    let lines = [
        r#"{"v_right":null,"w":null}"#,
        r#"{"k":1,"v_right":null,"w":null}"#,
        r#"{"v": 1, "k": 2.0,"v_right":[ 5 ]}"#,
        r#"{"v":null,"k":"b","w":true}"#,
        "",
    ];
    assert_always(&sandbox, "join l.jsonl --with r.jsonl --on k=id --how full", &lines.join("\n"));
}

#[test]
fn an_untyped_key_is_text_unless_it_is_joined_to_a_type() {
    let sandbox = with(&[
        ("a.csv", "k,a\n007,x\n7,y\n"),
        ("b.csv", "k,b\n7,z\n"),
        ("bad.csv", "k\nseven\n"),
        ("b.jsonl", "{\"k\":7,\"b\":\"z\"}\n"),
        ("c.jsonl", "{\"k\":true}\n"),
    ]);
    sandbox.output("sort b.jsonl --by k --output-file b.parquet", 0);
    assert_eq!(sandbox.result("join a.csv --with b.csv --on k:text"), "k,a,b\n7,y,z\n");
    assert_eq!(sandbox.result("join a.csv --with b.parquet --on k"), "k,a,b\n007,x,z\n7,y,z\n");
    assert_eq!(sandbox.result("dedup a.csv --key k:text"), "k,a\n007,x\n7,y\n");
    let message = "bad.csv:2: cannot read \"seven\" as int64";
    sandbox.assert_fails(
        "join b.parquet --with bad.csv --on k -o -  --output-format csv",
        1,
        message,
    );
    let message = "cannot join `k`, which is int64, to `k`, which is bool";
    sandbox.assert_fails("join b.parquet --with c.jsonl --on k -o new", 2, message);
}

#[test]
fn files_are_united_by_name() {
    let sandbox = with(&[
        ("in/1.csv", "k,a\n2,\"x\"\nk,a\n4,y\n"),
        ("in/2.csv", "\u{feff}b,k,,\r\n\r\nz,3,,\r\n"),
        ("in/3.csv", ""),
        ("other.csv", "k;a\n1;x\n"),
        ("moved.csv", "k,a\n1,x\na,k\ny,2\n"),
        ("int.jsonl", "{\"k\":1}"),
    ]);
    assert_always(&sandbox, "sort in --by k", "k,a,b\n2,\"x\",\n3,,z\n4,y,\n");
    assert_eq!(sandbox.result("sort in/1.csv other.csv --by k"), "k,a\n1,x\n2,\"x\"\n4,y\n");
    sandbox.assert_fails("sort moved.csv --by k -o new", 1, "moved.csv:3: this header orders");
    sandbox.assert_fails("sort in int.jsonl --by k -o new", 2, "int.jsonl: this is JSON Lines");
    sandbox.output("sort in --by k --type k=text --output-file text.parquet", 0);
    sandbox.output("sort int.jsonl --by k --output-file int.parquet", 0);
    sandbox.assert_fails(
        "sort text.parquet int.parquet --by k -o new",
        2,
        "is int64 here, but text",
    );
}

#[test]
fn json_gets_the_types_that_lose_nothing() {
    let lines = concat!(
        r#"{"i":9007199254740993,"f":0.5,"b":true,"s":"é\n","m":1,"x":0.12345678901234567891,"n":null}"#,
        "\n",
        r#"{"i":9007199254740994,"f":2,"b":false,"s":"","m":{"a":[1]},"x":1,"n":null}"#,
        "\n",
    );
    let sandbox = with(&[("in.jsonl", lines)]);
    let typed = sandbox.result("sort in.jsonl --by i --output-format parquet");
    assert_eq!(typed, lines.replace("\"f\":2,", "\"f\":2.0,"));
    let csv = "i,f,b,s,m,x,n\n9007199254740993,0.5,true,\"é\n\",1,0.12345678901234567891,\n\
               9007199254740994,2,false,\"\",\"{\"\"a\"\":[1]}\",1,\n";
    assert_eq!(sandbox.result("sort in.jsonl --by i --output-format csv"), csv);
}

#[test]
fn partitions_read_back_as_the_same_rows() {
    let table = "n,p,q\n1,a/b,1\n2,,1\n3,..,2\n4,a/b,1\n5,\"\",2\n";
    let sandbox = with(&[("in.csv", table), ("r.csv", "n,r\n1,x\n6,y\n")]);
    for format in FORMATS {
        let file = format!("out/p=a%2Fb/q=1/part-r-00000.{format}");
        let bytes = RESOURCES.map(|resources| {
            sandbox.run(&format!(
                "sort in.csv --by n --partition-by p,q --output-format {format} {resources}"
            ));
            fs::read(sandbox.path(&file)).unwrap()
        });
        assert_eq!(bytes[0], bytes[1]);
        assert!(sandbox.path("out/p=__HIVE_DEFAULT_PARTITION__/q=1").is_dir());
        assert_eq!(sandbox.stdout("sort out --by n --output-format csv -o -"), table, "{format}");
    }
    assert_eq!(
        sandbox.read("out/p=a%2Fb/q=1/part-r-00000.jsonl"),
        "{\"n\":\"1\"}\n{\"n\":\"4\"}\n"
    );
    assert_eq!(
        sandbox.stdout("dedup out --key n -o -").lines().next(),
        Some(r#"{"n":"1","p":"a/b","q":"1"}"#)
    );
    assert_eq!(sandbox.stdout("dedup out/p=../q=2 --key n -o -"), "{\"n\":\"3\"}\n");

    sandbox.run("join in.csv --with r.csv --on n --how full --partition-by r,n");
    assert_eq!(sandbox.read("out/r=x/n=1/part-r-00000.csv"), "p,q\na/b,1\n");
    assert_eq!(sandbox.read("out/r=y/n=6/part-r-00000.csv"), "p,q\n,\n");
    assert_eq!(
        sandbox.read("out/r=__HIVE_DEFAULT_PARTITION__/n=3/part-r-00000.csv"),
        "p,q\n..,2\n"
    );
}

#[test]
fn an_output_file_appears_whole_and_replaces_only_on_request() {
    let sandbox =
        with(&[("in.csv", "k;v\n2;a\n1;b\n"), ("bad.csv", "k;v\n1\n"), ("old.csv", "old")]);
    let sort = |rest| format!("sort --by k --separator ; {rest}");
    sandbox.assert_fails(&sort("in.csv --output-file old.csv"), 1, "already exists");
    sandbox.assert_fails(&sort("bad.csv --output-file old.csv --overwrite"), 1, "bad.csv:2");
    sandbox.assert_fails(&sort("in.csv --output-file in.csv --overwrite"), 1, "overlaps the input");
    sandbox.assert_fails(&sort("in.csv --output-file . --overwrite"), 1, "not a regular file");
    sandbox.assert_fails(&sort("in.csv --output-file new --reducers 2"), 2, "cannot be used with");
    assert_eq!(sandbox.read("old.csv"), "old");
    let names = sandbox.names();
    sandbox.output(&sort("in.csv --output-file old.csv --overwrite"), 0);
    assert_eq!((sandbox.read("old.csv").as_str(), sandbox.names()), ("k;v\n1;b\n2;a\n", names));
    sandbox.output(&sort("in.csv --output-file new/in.tsv.gz"), 0);
    assert!(fs::read(sandbox.path("new/in.tsv.gz")).unwrap().starts_with(b"\x1f\x8b"));
    assert_eq!(sandbox.stdout("sort new --by v -o -"), "k\tv\n2\ta\n1\tb\n");
    sandbox.output("sort in.csv --output-file lines", 0);
    assert_eq!(sandbox.read("lines"), "1;b\n2;a\nk;v\n");
}

#[test]
fn a_table_comes_through_a_pipe() {
    let rows = |order: &mut dyn Iterator<Item = u32>| {
        "k,v\n".to_owned() + &order.map(|k| format!("{k},some more text\n")).collect::<String>()
    };
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("sort - --input-format csv --by k -o - -q");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(rows(&mut (0..70_000).rev()).as_bytes()).unwrap();
    assert!(child.wait_with_output().unwrap().stdout == rows(&mut (0..70_000)).as_bytes());
}

#[test]
fn an_empty_table_joins_to_any() {
    let sandbox = with(&[("a.csv", "k,v\n1,x\n"), ("none.csv", ""), ("none.jsonl", "")]);
    for none in ["none.csv", "none.jsonl"] {
        assert_eq!(
            sandbox.result(&format!("join a.csv --with {none} --on k --how left")),
            "k,v\n1,x\n"
        );
        assert_eq!(
            sandbox.result(&format!("join {none} --with a.csv --on k --output-format parquet")),
            ""
        );
    }
}

#[test]
fn a_full_join_of_integers_to_floats_has_floats() {
    let sandbox =
        with(&[("a.jsonl", "{\"k\":1}\n{\"k\":2}"), ("b.jsonl", "{\"k\":1.5}\n{\"k\":2}")]);
    for name in ["a", "b"] {
        sandbox.output(&format!("sort {name}.jsonl --by k --output-file {name}.parquet"), 0);
    }
    let joined = sandbox.result("join a.parquet --with b.parquet --on k --how full");
    assert_eq!(joined, "{\"k\":1.0}\n{\"k\":1.5}\n{\"k\":2.0}\n");
}

#[test]
fn a_time_zone_keeps_its_name_through_a_join_and_directories() {
    let sandbox = with(&[("names.csv", "i8,micros\n0,taken\n")]);
    sandbox.write("in.parquet", SAMPLE);
    sandbox.run("join names.csv --with in.parquet --on i8 --how full --output-format parquet");
    sandbox.output("sort out --by i8 --partition-by flag -o parts", 0);
    sandbox.output("sort parts --by i8 --output-file whole.parquet", 0);
    let note = |file, name| {
        let input = ParquetTableInput::open(sandbox.path(file)).unwrap();
        input.schema().columns()[input.schema().index_of(name).unwrap()]
            .notes
            .zone()
            .map(String::from)
    };
    assert!(note("in.parquet", "micros").is_some_and(|zone| zone != "UTC"));
    assert_eq!(note("whole.parquet", "micros_right"), note("in.parquet", "micros"));
}

#[test]
fn the_report_shows_keys_by_their_cells() {
    let lines = "{\"n\":-12.5,\"s\":\"a\\u0001\\\"\"}\n".repeat(3);
    let sandbox =
        with(&[("in.csv", &format!("n,s,e\n{}", "007,梨,\n".repeat(3))), ("in.jsonl", &lines)]);
    let largest = |job: &str| sandbox.run(job)["largest_groups"][0]["key"].clone();
    assert_eq!(largest("sort in.csv --by n:desc,s,e --reducers 2"), "n=7, s=\"梨\", e=null");
    assert_eq!(largest("join in.csv --with in.csv --on n"), "n=7");
    assert_eq!(largest("dedup in.jsonl --key s,n --reducers 2"), r#"s="a\u0001\"", n=-12.5"#);

    // Each typed cell is shown as it is written.
    sandbox.write("in.parquet", SAMPLE);
    let rows = sandbox.stdout("sort in.parquet --by flag --output-format jsonl -o -");
    for name in "flag i8 i64 u64 f32 f64 d4 d30 date time micros nanos".split(' ') {
        let groups = sandbox.run(&format!("join in.parquet --with in.parquet --on {name}"));
        let shown = groups["largest_groups"][0]["key"].as_str().unwrap().split_once('=').unwrap().1;
        let has = |quote| rows.contains(&format!("\"{name}\":{quote}{shown}{quote},"));
        assert!(has("") || has("\""), "{name}={shown}");
    }
}
