//! Exit statuses and help.

use crate::support::Sandbox;

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::new();
    for (call, message) in [
        ("sort urls.txt", "--output"),
        ("sort -o out", "<INPUT>"),
        ("map-join orders.txt -o out", "--products"),
        ("sort urls.txt -o out --reducers 0", "--reducers"),
        ("sort urls.txt -o out --threads 0", "--threads"),
        ("sort urls.txt -o out --split-size 0", "above 0"),
        ("sort urls.txt -o out --memory lots", "256M"),
        ("sort urls.txt -o out --memory 1M", "16"),
        ("sort urls.txt -o out --compress rar", "gzip"),
        ("sort urls.txt -o out --encoding klingon", "unknown encoding"),
        ("sort urls.txt -o out --separator ,", "--separator"),
        ("sort urls.txt -o - --json", "--json"),
        ("sort urls.txt -o - --skip-bad 1", "--skip-bad"),
        ("sort urls.txt -o - --compress gzip", "--compress"),
        ("log-partition urls.txt -o out --reducers 3", "--reducers"),
        ("log-split urls.txt -o out --compress gzip", "--compress"),
        ("log-split urls.txt -o out --output-format sequence", "--output-format"),
        ("map-join orders.txt --products products.txt -o out --reducers 3", "--reducers"),
    ] {
        sandbox.assert_fails(call, 2, message);
    }
}

#[test]
fn a_failed_job_exits_with_1_and_spares_the_output() {
    let sandbox = Sandbox::new();
    sandbox.assert_fails("sort missing -o out", 1, "missing");
    let sorted = sandbox.result("sort urls.txt");
    sandbox.assert_fails("sort pairs.txt -o out", 1, "--overwrite");
    sandbox.assert_fails("secondary-sort urls.txt -o out --overwrite", 1, "urls.txt:1");
    assert_eq!(sandbox.stdout("cat out"), sorted);
}

#[test]
fn directories_nest_on_request() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "2\n");
    sandbox.write("in/deep/b", "1\n");
    sandbox.assert_fails("sort in -o out", 2, "--recursive");
    assert_eq!(sandbox.result("sort in --recursive"), "1\n2\n");
}

#[test]
fn a_check_writes_nothing() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("word-count urls.txt --check");
    assert_eq!(report["checked_stages"][0]["input_records"], 29);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn every_command_has_an_example_and_completions() {
    let sandbox = Sandbox::new();
    let (help, completions) = (sandbox.stdout("--help"), sandbox.stdout("completions bash"));
    let (listed, _) = help.split_once("Options:").unwrap();
    let headings: Vec<_> = listed.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings, ["Tools:", "Hadoop's tutorial jobs:", "Examples of the library:"]);
    let names = listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.collect();
    assert_eq!((names[0], names[names.len() - 1]), ("sort", "pagerank"));
    assert!(names.contains(&"reduce-join") && help.contains("Example:"));
    for name in names {
        let help = sandbox.stdout(&format!("{name} --help"));
        let (_, example) = help.split_once("Example").expect(name);
        assert!(example.contains(&format!("mr {name} ")) && completions.contains(name), "{name}");
    }
}
