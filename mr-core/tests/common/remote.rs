//! What holds for S3 and HDFS alike.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use mr_core::input::{MemoryInput, Paths, Source, TextInput};
use mr_core::output::{NullOutput, OutputFormat, TextOutput};
use mr_core::{Emitter, ErrorKind, Job, PartitionedOutput, Report, Result};

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("a refusal");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

pub fn read(source: &Arc<Source>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.open()?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Sorts lines, and panics when it comes to write one that says `stop`.
pub fn sort(job: Job, input: &Path, output: &Path) -> Result<Report> {
    job.split_size(20_000)
        .map(TextInput::new(input), |line, out| out.emit(line, ()))
        .reduce(|line: &str, group, out| {
            assert_ne!(line, "stop");
            while group.next().is_some() {
                out.emit(line, ());
            }
        })
        .run(output, TextOutput)
}

/// Paths under `root` name the same files as on a file system. `odd` is one more name.
pub fn check_paths(root: &Path, odd: &str, put: impl Fn(&Path, &[u8])) {
    let local = tempfile::tempdir().unwrap();
    let names = "top a/1.txt a/2.csv a/_SUCCESS a/.crc a-b/1.txt a.b b/1.txt b/c/3.txt b/_tmp/4.txt \
                 odd/订单é odd/[x] odd/x odd/{y,z} odd/* d[1]/f";
    for name in names.split(' ').chain(["odd/two  spaces ", odd]) {
        put(&root.join(name), name.as_bytes());
        fs::create_dir_all(local.path().join(name).parent().unwrap()).unwrap();
        fs::write(local.path().join(name), name).unwrap();
    }
    let paths = "top a a/ b odd . a/_SUCCESS */1.txt a*/* a/?.{txt,csv} {b,a}/1.txt **/*.txt b/** \
                 [a-b]/c odd/[x] odd/* odd/{y,z} odd/%* odd/订* d[1]/* b/_tmp/* t* top/* none none/*";
    for (path, recursive) in paths.split(' ').flat_map(|path| [(path, false), (path, true)]) {
        let [remote, local] = [root, local.path()].map(|root| {
            let path = root.join(path.replace('.', if path == "." { "" } else { "." }));
            let sources = Paths::from(path).recursive(recursive).list().map_err(|it| it.kind())?;
            let text = |source| String::from_utf8(read(source).unwrap()).unwrap();
            Ok::<Vec<_>, ErrorKind>(sources.iter().map(text).collect())
        });
        assert_eq!(remote, local, "{path}");
        let is_missing = ["top/*", "none", "none/*"].contains(&path);
        assert!(!recursive || remote.is_ok_and(|files| !files.is_empty()) != is_missing, "{path}");
    }
}

/// A table with a log under `root` is refused, by whatever path into it.
pub fn check_logs(root: &Path, put: impl Fn(&Path, &[u8])) {
    for (table, log) in [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json")] {
        put(&root.join(table).join(log), b"{}");
        put(&root.join(table).join("data/day=1/part-0"), b"row");
        for inside in ["", "data", "data/day=1/part-0", "*/*/part-*"] {
            let paths = Paths::from(root.join(table).join(inside));
            assert_refused(paths.list(), ErrorKind::Config, "only its log");
            assert!(!paths.recursive(true).ignore_log(true).list().unwrap().is_empty());
        }
    }
}

/// Reads at any position give the listed version of `file`, or fail.
pub fn check_reads(file: &Path, put: impl Fn(&Path, &[u8]), remove: impl Fn(&Path)) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; 3 << 20];
    random.fill(&mut bytes);
    put(file, &bytes);
    let source = &Paths::from(file).list().unwrap()[0];
    assert!(read(source).unwrap() == bytes);
    let reader = source.open().unwrap();
    for _ in 0..20 {
        let start = random.usize(..bytes.len());
        let mut buffer = vec![0; random.usize(..=bytes.len() - start)];
        reader.read_exact_at(&mut buffer, start as u64).unwrap();
        assert!(bytes[start..].starts_with(&buffer));
    }
    assert_refused(reader.read_exact_at(&mut [0; 2], (3 << 20) - 1), ErrorKind::Corrupt, "short");

    let mut reader = source.open().unwrap();
    reader.read_exact(&mut [0; 10]).unwrap();
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
    put(file, &bytes);
    // HDFS keeps the blocks of a replaced file for a moment.
    let mut rest = Vec::new();
    match reader.read_to_end(&mut rest).map_err(Into::into) {
        Ok(_) => assert!(bytes[10..].iter().map(|byte| !byte).eq(rest)),
        result => assert_refused(result, ErrorKind::Io, "/file: the file changed"),
    }
    assert_refused(read(source), ErrorKind::Io, "/file: the file changed");
    remove(file);
    assert_refused(read(source), ErrorKind::Io, "/file: the file changed");
}

/// Puts one record into each of these `days` of `table`, two directories down.
pub fn put_days(
    table: &Path,
    days: &[&str],
    text: &str,
    format: impl OutputFormat<&'static str, ()> + Send + 'static,
) -> Result<Report> {
    let output = PartitionedOutput::<&str, ()>::new(["month", "day"], format)?;
    let emit = |day: &&str, out: &mut Emitter<(), ()>| {
        out.emit_to_partition(&output, (1, *day), format!("{day} {text}").as_str(), ());
    };
    let job = Job::new("days").threads(1).replace_partitions(true);
    job.map(MemoryInput::new(days), emit).run(table, NullOutput)
}

pub fn read_days(table: &Path) -> Vec<String> {
    let input = TextInput::new(Paths::from(table).recursive(true));
    let lines = Job::new("read").map(input, |line, out| out.emit(line.to_owned(), ())).collect();
    lines.unwrap().into_iter().map(|(line, ())| line).collect()
}

/// Jobs add partitions to `table`, also at once, and one that does not fit changes nothing.
pub fn check_adding_partitions(table: &Path) {
    put_days(table, &["a", "b:%"], "old", TextOutput).unwrap();
    std::thread::scope(|scope| {
        for day in ["c", "d", "e"] {
            scope.spawn(move || put_days(table, &[day], "new", TextOutput).unwrap());
        }
    });
    #[cfg(feature = "parquet")]
    let other = put_days(table, &["f"], "new", mr_core::parquet::ParquetOutput);
    #[cfg(feature = "parquet")]
    assert_refused(other, ErrorKind::OutputExists, "another format");
    assert_eq!(read_days(table), ["a old", "b:% old", "c new", "d new", "e new"]);

    #[cfg(feature = "parquet")]
    {
        macro_rules! put {
            ($table:expr, $day:expr, $value:expr => $type:ty) => {{
                let format = mr_core::parquet::ParquetOutput;
                let output = PartitionedOutput::<$type, ()>::new(["day"], format).unwrap();
                let emit = |&day: &u8, out: &mut Emitter<(), ()>| {
                    out.emit_to_partition(&output, day, $value, ());
                };
                let job = Job::new("typed").replace_partitions(true);
                job.map(MemoryInput::new(&[$day]), emit).run($table, NullOutput)
            }};
        }
        let table = &table.with_file_name("typed");
        put!(table, 1, 7 => i64).unwrap();
        assert_refused(put!(table, 2, 0.5 => f64), ErrorKind::OutputExists, "and the job wrote `");
        put!(table, 2, 8 => i64).unwrap();
        assert_eq!(Paths::from(table).recursive(true).list().unwrap().len(), 2);
    }
}
