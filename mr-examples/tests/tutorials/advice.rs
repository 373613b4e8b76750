//! An error advises what the command's user can do.

use crate::support::Sandbox;

#[test]
fn advice_names_flags_and_nothing_in_rust() {
    let sandbox = Sandbox::new();
    sandbox.run("sort pairs.txt");
    assert_eq!(
        sandbox.stderr("sort pairs.txt -o out", 1),
        "error: out: the output already exists; replace it with --overwrite, or choose another\n"
    );
    sandbox.write("beans", [b"SEQ\x06\x04Bean\x04Bean".as_slice(), &[0; 22]].concat());
    let error = sandbox.stderr("cat beans", 2);
    assert!(error.contains("hadoop fs") && !error.contains("SequenceInput"), "{error}");
}

#[test]
fn the_advice_of_a_format_names_a_flag_that_the_job_has() {
    let sandbox = Sandbox::new();
    sandbox.write("wide", "some words\n".bytes().flat_map(|byte| [byte, 0]).collect::<Vec<_>>());
    let advice = "name its encoding with --encoding utf-16le";
    sandbox.assert_fails("word-count wide -o out", 1, &format!("{advice}\n"));
    let both = format!("{advice}, or take its bytes as they are with --raw\n");
    sandbox.assert_fails("sort wide -o out", 1, &both);
}
