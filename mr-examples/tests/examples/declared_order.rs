//! What `sort` wrote passes `--sorted`, in whatever format it was read and written.

use crate::support::Sandbox;

const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];

#[test]
fn what_sort_wrote_counts_as_sorted() {
    let sandbox = Sandbox::new();
    sandbox.write("numbers.csv", "k,j,v\n10,1,a\n9,10,b\n9,9,c\n0200,1,d\n");
    let row = |(k, j)| format!("{{\"k\":\"{k}\",\"j\":{j},\"v\":\"x\"}}\n");
    sandbox.write("strings.jsonl", [(9, 10), (10, 1), (9, 9), (200, 1)].map(row).concat());
    for (source, format) in
        ["numbers.csv", "strings.jsonl"].iter().flat_map(|it| FORMATS.map(|to| (it, to)))
    {
        let file = format!("sorted.{format}");
        sandbox.stdout(&format!("sort {source} --by k,j --output-file {file} --overwrite"));
        for job in ["sort --by k,j", "dedup --key k,j", &format!("join --on k --with {file}")] {
            let job = format!("{job} {file} --output-format csv");
            let expected = sandbox.stdout(&format!("{job} -o -"));
            assert_eq!(sandbox.stdout(&format!("{job} --sorted -o -")), expected, "{job}");
            sandbox.stdout(&format!("{job} --sorted --output-file out.csv --overwrite"));
            assert_eq!(sandbox.read("out.csv"), expected, "{job}");
        }
    }
}

#[test]
fn a_file_in_no_order_fails_at_its_line_and_prints_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "k\n9\n10\n8\n0\n");
    for job in ["sort --by k", "dedup --key k", "join --on k --with in.csv"] {
        sandbox.assert_fails(&format!("{job} in.csv --sorted -o out"), 1, "in.csv:4: ");
        assert_eq!(sandbox.output(&format!("{job} in.csv --sorted -o -"), 1).stdout, b"");
    }
}
