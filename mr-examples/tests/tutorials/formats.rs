//! Compressed text and SequenceFiles, and `mr cat`.

use std::fs;
use std::process::Stdio;

use mr_core::codec::Codec;

use crate::support::{BY_PID, Sandbox};

#[test]
fn cat_reads_back_every_format_and_codec() {
    let sandbox = Sandbox::new();
    let join = "reduce-join orders.txt --products products.txt";
    for codec in Codec::ALL {
        assert_eq!(sandbox.result(&format!("{join} --compress {codec}")), BY_PID);
        let part = format!("out/part-r-00000.{}", codec.extension());
        assert_eq!(sandbox.stdout(&format!("sort {part} -o -")).len(), BY_PID.len());
        assert_eq!(
            sandbox.result(&format!("{join} --output-format sequence --compress {codec}")),
            BY_PID
        );
        assert!(fs::read(sandbox.path("out/part-r-00000")).unwrap().starts_with(b"SEQ"));
    }
}

#[test]
fn sequence_files_hold_hadoops_standard_types() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "2 1\n1 1\n");
    for (job, value_class, text) in [
        ("word-count", "LongWritable", "1\t3\n2\t1\n"),
        ("sort", "NullWritable", "1 1\t(null)\n2 1\t(null)\n"),
        ("secondary-sort", "NullWritable", "1 1\t(null)\n2 1\t(null)\n"),
    ] {
        assert_eq!(sandbox.result(&format!("{job} in --output-format sequence")), text);
        let file = fs::read(sandbox.path("out/part-r-00000")).unwrap();
        let header = String::from_utf8_lossy(&file);
        assert!(header.contains("io.Text") && header.contains(value_class));
    }
}

#[test]
fn cat_decodes_only_when_told() {
    let sandbox = Sandbox::new();
    sandbox.write("in/deep/gbk", b"\xd0\xa1\r\n");
    sandbox.write("utf16", b"\xff\xfe\x0f\x5c");
    assert_eq!(sandbox.output("cat in --recursive", 0).stdout, b"\xd0\xa1\r\n");
    assert_eq!(sandbox.stdout("cat in/*/* utf16 --encoding gbk"), "小\r\n小");
    assert_eq!(sandbox.stdout("cat utf16"), "小");
}

#[test]
fn cat_refuses_what_it_would_garble() {
    let sandbox = Sandbox::new();
    sandbox.write("archive", b"PK\x03\x04\x14\0");
    sandbox.assert_fails("cat archive", 1, "archive: this is a zip archive");
    sandbox.write("cut", b"a\n\xd0");
    sandbox.assert_fails("cat cut --encoding gbk", 1, "cut: the text is not valid GBK");
}

#[test]
fn compressed_standard_input_is_decompressed() {
    let sandbox = Sandbox::new();
    for codec in Codec::ALL {
        let expected = sandbox.result(&format!("sort orders.txt --compress {codec}"));
        for call in ["cat -", "sort - -q -o -"] {
            let part = sandbox.path(&format!("out/part-r-00000.{}", codec.extension()));
            let output = sandbox.command(call).stdin(fs::File::open(part).unwrap()).output();
            assert_eq!(output.unwrap().stdout, expected.as_bytes(), "{call}, {codec}");
        }
    }
}

#[test]
fn a_job_on_text_names_any_other_format() {
    let sandbox = Sandbox::new();
    sandbox.run("word-count orders.txt --output-format sequence");
    let refusal = "this is a SequenceFile, not text; pipe its text in from `mr cat`";
    sandbox.assert_fails("word-count out -o -", 1, &format!("{refusal}\n"));
    sandbox.assert_fails("sort out -o -", 1, "with --raw");
}

#[test]
fn sort_ends_a_line_at_a_lone_cr_only_in_a_file_with_no_lf() {
    let sandbox = Sandbox::new();
    sandbox.write("unix", "2\tz\rb\r\n1\tx\n");
    sandbox.write("mac", "3\r0\r");
    let sorted = "0\n1\tx\n2\tz\rb\n3\n";
    assert_eq!(sandbox.stdout("sort unix mac -o -"), sorted);
    assert_eq!(sandbox.result("sort unix mac --split-size 2"), sorted);
}

#[test]
fn sort_decodes_by_a_bom_unless_it_is_raw() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"\xff\xfeb\0\n\0a\0");
    assert_eq!(sandbox.stdout("sort in -o -"), "a\nb\n");
    assert_eq!(sandbox.output("sort in --raw -o -", 0).stdout, b"\0a\0\n\xff\xfeb\0\n");
}

#[test]
#[cfg(unix)]
fn a_glob_does_not_pass_over_a_directory_that_it_may_not_search() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    let sandbox = Sandbox::new();
    let set_mode = |name, mode| {
        fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    sandbox.write("open/log", "a\n");
    sandbox.write("shut/log", "b\n");
    set_mode("", 0o755);
    set_mode("shut", 0);
    // Root may search anything, and another user may be unable to reach the build directory.
    let mut command = sandbox.command("cat */log");
    if fs::metadata(sandbox.path("open")).unwrap().uid() == 0 {
        let copy = std::process::Command::new("cp")
            .arg(command.get_program())
            .arg(sandbox.path("mr"))
            .status();
        assert!(copy.unwrap().success());
        command = std::process::Command::new(sandbox.path("mr"));
        command.args(["cat", "*/log"]).current_dir(sandbox.path("")).uid(65534);
    }
    let output = command.output().unwrap();
    set_mode("shut", 0o755);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("shut: cannot list"), "{output:?}");
}

#[test]
fn cat_names_a_damaged_file() {
    let sandbox = Sandbox::new();
    sandbox.write("cut.gz", b"\x1f\x8b\x08");
    sandbox.write("cut.seq", b"SEQ\x06\x19org");
    for name in ["cut.gz", "cut.seq", "missing"] {
        sandbox.assert_fails(&format!("cat {name}"), 1, name);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a line of some length\n".repeat(20_000));
    for call in ["cat in", "sort in -q -o -"] {
        let mut command = sandbox.command(call);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_output_is_an_error() {
    let full = fs::File::create("/dev/full").unwrap();
    let output = Sandbox::new().command("cat orders.txt").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("<stdout>: cannot write"));
}
