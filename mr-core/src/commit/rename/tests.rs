use std::collections::BTreeMap;
use std::process::{Command, Output};
use std::sync::Barrier;
use std::{fs, thread};

use mr_io::ErrorKind;
use mr_io::fs::faults;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::os;

fn no_exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(super) fn stage(output: &Path, overwrite: bool, text: &str) -> Result<Staging> {
    let staging = Staging::begin(&Local, output, overwrite, &[])?;
    write_files(&*staging.store(), text)?;
    Ok(staging)
}

pub(super) fn write_files(store: &dyn OutputStore, text: &str) -> Result<()> {
    for name in ["part", "sub/dir/a\nb"] {
        let mut file = store.create(name)?;
        file.append(text.as_bytes())?;
        file.finish()?;
    }
    Ok(())
}

/// A directory that holds the output `out`, with `text` in each of its files.
pub(super) fn published(text: &str) -> (TempDir, PathBuf) {
    let dir = tempdir().unwrap();
    let output = dir.path().join("out");
    stage(&output, false, text).unwrap().publish(&|| Ok(())).unwrap();
    (dir, output)
}

/// Everything under `root`, hidden or not. A directory has no bytes.
fn snapshot(root: impl AsRef<Path>) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let Tree { files, dirs } = Tree::list(&Local, root.as_ref()).unwrap();
    let entry = |path: &PathBuf| (path.strip_prefix(&root).unwrap().into(), fs::read(path).ok());
    files.iter().chain(&dirs).map(entry).collect()
}

#[track_caller]
pub(in crate::commit) fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("a refusal");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// Runs the calling test again in a process of its own, where this returns `None`.
fn rerun_alone(argument: impl AsRef<std::ffi::OsStr>) -> Option<Output> {
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test]).env(ARGUMENT, argument);
    std::env::var_os(ARGUMENT).is_none().then(|| command.output().unwrap())
}

const ARGUMENT: &str = "MR_COMMIT_TEST";

/// For a test that changes what the whole process shares.
fn alone(test: impl FnOnce()) {
    let Some(output) = rerun_alone("alone") else { return test() };
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains(" 1 passed"), "{report}");
}

#[test]
fn output_appears_only_when_published() {
    let dir = tempdir().unwrap();
    let output = dir.path().join("a/b/out/");
    drop(stage(&output, false, "dropped").unwrap());
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);

    let staging = stage(&output, false, "text").unwrap();
    fs::write(staging.dir().join("scratch"), "").unwrap();
    assert!(!output.exists());
    staging.publish(&|| Ok(())).unwrap();
    let files: Vec<_> = snapshot(dir.path().join("a/b"))
        .into_iter()
        .filter_map(|(path, bytes)| Some((path, String::from_utf8(bytes?).unwrap())))
        .collect();
    let expected = [
        ("out/.mr-manifest", ""),
        ("out/.mr-manifest-78b86f23cedf6cdd8d02c41296946fdb9143ef2fde2e62fc", ""),
        ("out/_SUCCESS", ""),
        ("out/part", "text"),
        ("out/sub/dir/a\nb", "text"),
    ];
    assert_eq!(files, expected.map(|(path, text)| (path.into(), text.into())));
}

#[test]
fn only_adopted_attempts_reach_the_output() {
    let dir = tempdir().unwrap();
    let staging = Staging::begin(&Local, &dir.path().join("out"), false, &[]).unwrap();
    let location = PathBuf::from(staging.location());
    let [won, lost, failed, killed, late] =
        ["won", "lost", "failed", "killed", "late"].map(|name| {
            let attempt = Attempt::begin(&Local, &location, name).unwrap();
            write_files(&*attempt.store(), name).unwrap();
            attempt
        });
    drop(failed);
    std::mem::forget(killed);
    staging.adopt(&won.finish().unwrap()).unwrap();
    assert_refused(staging.adopt(&lost.finish().unwrap()), ErrorKind::Io, "exists");
    staging.publish(&|| Ok(())).unwrap();

    assert_refused(late.store().create("more/files"), ErrorKind::Io, "cannot create");
    assert_refused(late.finish(), ErrorKind::Io, "late");
    assert_refused(Attempt::begin(&Local, &location, "later"), ErrorKind::Io, "every executor");
    assert_eq!(snapshot(&dir), snapshot(published("won").0));
}

#[test]
#[cfg(unix)]
fn a_scheme_is_never_a_directory() {
    let dir = tempdir().unwrap();
    let begin = |path: &str| crate::commit::Staging::begin(Path::new(path), false, &[]);
    begin(&format!("file://{}/a%20b", dir.path().display())).unwrap().publish(&|| Ok(())).unwrap();
    assert!(dir.path().join("a b/_SUCCESS").exists());
    assert_refused(begin("gs://bucket/out"), ErrorKind::Config, "file://, hdfs:// or s3://");
    #[cfg(not(feature = "s3"))]
    for path in ["s3://bucket/out", "s3a://bucket/out"] {
        assert_refused(begin(path), ErrorKind::Config, "feature `s3`");
    }
    #[cfg(not(feature = "hdfs"))]
    for path in ["hdfs://node:8020/a@b", "hdfs:/out"] {
        assert_refused(begin(path), ErrorKind::Config, "feature `hdfs`");
    }
    let error = begin("s3n://key:hunter2/more@bucket/out").err().unwrap().to_string();
    assert!(error.contains("AWS_SECRET_ACCESS_KEY") && !error.contains("hunter2"), "{error}");
}

#[test]
fn taken_and_bad_paths_are_refused_at_once() {
    let (dir, output) = published("old");
    let before = snapshot(&dir);
    let begin = |path: &str, overwrite| Staging::begin(&Local, &output.join(path), overwrite, &[]);
    assert_refused(begin(".", false), ErrorKind::OutputExists, "with `Job::overwrite`, or");
    assert_refused(begin("part", true), ErrorKind::OutputExists, "not a directory");
    assert_refused(begin("..", true), ErrorKind::OutputExists, "no job wrote out/");
    assert_refused(begin("part/out", false), ErrorKind::Io, "part/out");
    assert_refused(begin("missing/../x", false), ErrorKind::Config, "does not exist");
    assert_refused(begin(&format!("a/{}", "x".repeat(300)), false), ErrorKind::Io, "xxx");
    assert_refused(Staging::begin(&Local, Path::new(""), true, &[]), ErrorKind::Config, "empty");
    assert_eq!(snapshot(&dir), before);
}

#[test]
fn overwriting_spares_a_file_added_before_or_during_the_job() {
    let (dir, output) = published("old");
    let staging = stage(&output, true, "new").unwrap();
    fs::write(output.join("sub/notes"), "mine").unwrap();
    assert_refused(staging.publish(&|| Ok(())), ErrorKind::OutputExists, "notes");
    assert_refused(stage(&output, true, "new"), ErrorKind::OutputExists, "notes");
    fs::remove_file(output.join("sub/notes")).unwrap();
    assert_eq!(snapshot(dir), snapshot(published("old").0));
}

/// As `cp -r` does, which keeps nothing but names and bytes.
fn copy(from: &Path, to: &Path) {
    for (name, bytes) in snapshot(from) {
        match bytes {
            Some(bytes) => fs::write(to.join(name), bytes).unwrap(),
            None => fs::create_dir(to.join(name)).unwrap(),
        }
    }
}

/// The fixture is stored data, as 0.1.0 and 0.2.0 both wrote it: it is never written again.
#[test]
fn a_copied_output_of_any_release_is_overwritten_unless_it_holds_another_file() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored/dataset-1");
    let (_dir, current) = published("old");
    for original in [Path::new(fixture), &current] {
        let dir = tempdir().unwrap();
        let output = dir.path().join("out");
        copy(original, &output);
        fs::write(output.join("notes"), "").unwrap();
        assert_refused(stage(&output, true, "new"), ErrorKind::OutputExists, "no job wrote notes");
        // Files may be missing.
        ["notes", "_SUCCESS"].iter().for_each(|name| fs::remove_file(output.join(name)).unwrap());
        stage(&output, true, "new").unwrap().publish(&|| Ok(())).unwrap();
        assert_eq!(snapshot(&dir), snapshot(published("new").0));
    }
}

#[test]
fn an_output_that_was_copied_without_its_hidden_files_is_refused_with_the_reason() {
    let (_dir, output) = published("old");
    for name in snapshot(&output).keys().filter(|name| name.to_string_lossy().starts_with('.')) {
        fs::remove_file(output.join(name)).unwrap();
    }
    assert_refused(stage(&output, true, "new"), ErrorKind::OutputExists, "no .mr-manifest");
}

#[test]
#[cfg(unix)]
fn overwriting_spares_inputs_and_follows_links() {
    let (dir, output) = published("old");
    let path = |name| dir.path().join(name);
    for (link, target) in [("to-out", "out"), ("to-part", "out/part"), ("dangling", "nowhere")] {
        std::os::unix::fs::symlink(target, path(link)).unwrap();
    }
    for input in ["out", "out/./part", "out/sub/..", "to-out/", "to-out/part", "to-part", "."] {
        let result = Staging::begin(&Local, &path("to-out"), true, &[&path(input)]);
        assert_refused(result, ErrorKind::OutputExists, "overlaps the input");
    }
    assert_refused(stage(&path("dangling"), true, ""), ErrorKind::OutputExists, "dangling");
    fs::write(path("out2"), "").unwrap();
    Staging::begin(&Local, &output, true, &[&path("out2"), Path::new("-")]).unwrap();

    stage(&path("to-out"), true, "new").unwrap().publish(&|| Ok(())).unwrap();
    assert!(path("to-out").is_symlink());
    assert_eq!(snapshot(&output), snapshot(&published("new").1));
}

#[test]
fn reserved_and_repeated_names_are_refused() {
    let dir = tempdir().unwrap();
    let staging = stage(&dir.path().join("out"), false, "").unwrap();
    for name in ["_SUCCESS", "_SUCCESS/x", ".mr-manifest", ".mr-manifest-0123456789abcdef"] {
        assert_refused(staging.store().create(name), ErrorKind::UserCode, "reserved");
    }
    assert_refused(staging.store().create("part"), ErrorKind::Io, "part");
}

/// Has four jobs `stage` a text each, and then all `publish` at once. Returns the only winner's.
pub(in crate::commit) fn race<S>(
    stage: impl Fn(&str) -> Result<S> + Sync,
    publish: fn(S, &dyn Fn() -> Result<()>) -> Result<()>,
) -> &'static str {
    let staged = Barrier::new(4);
    let job = &|text| {
        let staging = stage(text);
        staged.wait();
        publish(staging?, &|| Ok(())).map(|()| text)
    };
    let results = thread::scope(|scope| {
        ["a", "b", "c", "d"].map(|text| scope.spawn(move || job(text))).map(|job| job.join())
    });
    let (mut won, lost): (Vec<_>, _) = results.into_iter().flatten().partition(Result::is_ok);
    assert_eq!((won.len(), lost.len()), (1, 3));
    lost.into_iter().for_each(|lost| assert_refused(lost, ErrorKind::OutputExists, "exists"));
    won.remove(0).unwrap()
}

#[test]
fn one_of_several_jobs_wins_and_none_is_removed() {
    for _ in 0..10 {
        let dir = tempdir().unwrap();
        let winner = race(|text| stage(&dir.path().join("out"), false, text), Staging::publish);
        assert_eq!(snapshot(&dir), snapshot(published(winner).0));
    }
}

#[test]
fn the_next_job_cleans_up_after_a_death_at_each_step() {
    for (steps, survivor) in ["old", "old", "new"].into_iter().enumerate() {
        let (dir, output) = published("old");
        let Some(child) = rerun_alone(output.join(steps.to_string())) else {
            drop(dir);
            die_while_overwriting(Path::new(&std::env::var_os(ARGUMENT).unwrap()));
        };
        assert_eq!(child.status.code(), Some(9));
        assert!(snapshot(&dir).keys().any(|path| path.extension() == Some("lock".as_ref())));
        assert_refused(stage(&output, false, ""), ErrorKind::OutputExists, "already exists");
        assert_eq!(snapshot(&dir), snapshot(published(survivor).0));
    }
}

/// Takes `OUTPUT/STEPS`, and exits with no cleanup after that many renames.
fn die_while_overwriting(argument: &Path) -> ! {
    let output = argument.parent().unwrap();
    let staging = stage(output, true, "new").unwrap();
    let staged = staging.work.staged();
    tree::seal(&Local, &staged, &mut Tree::list(&Local, &staged).unwrap(), &[]).unwrap();
    if !argument.ends_with("0") {
        staging.work.set_aside(output).unwrap();
    }
    if argument.ends_with("2") {
        fs::rename(staged, output).unwrap();
    }
    std::process::exit(9)
}

#[test]
fn only_a_job_that_is_known_to_be_dead_is_swept() {
    let (dir, output) = published("old");
    // As another host's job looks where locks are not shared: between its renames, and unlocked.
    let [elsewhere, unlocked] =
        ["0-0-x", "y"].map(|it| dir.path().join(format!(".mr-staging-{it}")));
    fs::write(elsewhere.with_extension("lock"), "").unwrap();
    let no_locks = |_: &fs::File| Err(io::Error::other("No locks available"));
    let _held =
        local::create_lock_with(&unlocked.with_extension("lock"), no_locks).unwrap().unwrap();
    for work in [&elsewhere, &unlocked] {
        ["new", "old"].iter().for_each(|name| fs::create_dir_all(work.join(name)).unwrap());
    }
    let before = snapshot(&dir);
    assert!(!unlocked.with_extension("lock").exists());
    fs::rename(&output, elsewhere.join("old/out")).unwrap();
    assert_refused(stage(&output, false, ""), ErrorKind::OutputExists, "already exists");
    assert_eq!(snapshot(&dir), before);
}

#[test]
#[cfg(unix)]
fn other_users_can_write_attempts_only_where_the_parent_lets_them() {
    let mode = |path: &Path| os::mode(&path.metadata().unwrap()) & 0o777;
    for (parent, is_open) in [(0o755, false), (0o775, true), (0o1777, true)] {
        let dir = tempdir().unwrap();
        os::set_mode(dir.path(), parent).unwrap();
        let staging = Staging::begin(&Local, &dir.path().join("out"), false, &[]).unwrap();
        let shared = staging.share().unwrap();
        let attempt = Attempt::begin(&Local, &shared, "task").unwrap();
        write_files(&*attempt.store(), "text").unwrap();
        for path in [shared.clone(), shared.join("task"), shared.join("task/sub/dir")] {
            assert_eq!(mode(&path) == 0o777, is_open);
        }
        assert_eq!(mode(shared.parent().unwrap()) & 0o066, 0, "its name cannot be listed");
        staging.adopt(&attempt.finish().unwrap()).unwrap();
        staging.publish(&|| Ok(())).unwrap();
        assert_eq!(mode(&dir.path().join("out/sub")), mode(&published("").1));
    }
}

#[test]
fn any_one_failed_operation_leaves_the_old_state_or_the_new() {
    alone(|| {
        let cases = [("a/out", false), ("out", true)];
        let exchanges = [os::exchange, no_exchange];
        for ((name, overwrite), exchange) in cases.iter().flat_map(|c| exchanges.map(|e| (*c, e))) {
            let run = |dir: &Path| {
                stage(&dir.join(name), overwrite, "new")?.publish_with(&exchange, &|| Ok(()))
            };
            let (dir, _) = published("old");
            let before = snapshot(&dir);
            run(dir.path()).unwrap();
            let after = snapshot(&dir);
            assert_eq!(snapshot(dir.path().join(name)), snapshot(&published("new").1));

            for successes in 0.. {
                let (dir, _) = published("old");
                faults::fail_after(successes);
                let result = run(dir.path());
                if !faults::disarm() {
                    assert!(successes > 20);
                    break;
                }
                assert!(result.as_ref().err().is_none_or(|error| error.place().is_some()));
                let expected = if result.is_ok() { &after } else { &before };
                assert_eq!(&snapshot(&dir), expected, "fault {successes}: {result:?}");
            }
        }
    });
}

#[test]
#[cfg(unix)]
fn thousands_of_open_files_need_few_descriptors() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    alone(|| {
        setrlimit(Resource::Nofile, Rlimit { current: Some(32), maximum: Some(32) }).unwrap();
        let dir = tempdir().unwrap();
        let output = dir.path().join("out");
        let staging = Staging::begin(&Local, &output, false, &[]).unwrap();
        let names: Vec<_> = (0..2000).map(|n| format!("{}/{n}", n % 50)).collect();
        let mut files: Vec<_> = names.iter().map(|n| staging.store().create(n).unwrap()).collect();
        for _ in 0..2 {
            files.iter_mut().zip(&names).for_each(|(file, n)| file.append(n.as_bytes()).unwrap());
        }
        files.into_iter().for_each(|file| file.finish().unwrap());
        staging.publish(&|| Ok(())).unwrap();
        for name in names {
            assert_eq!(fs::read_to_string(output.join(&name)).unwrap(), name.repeat(2));
        }
    });
}

#[test]
#[cfg(unix)]
fn a_file_past_the_size_limit_is_an_error() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    alone(|| {
        os::ignore_file_size_signal();
        setrlimit(Resource::Fsize, Rlimit { current: Some(4), maximum: Some(4) }).unwrap();
        let dir = tempdir().unwrap();
        let result = stage(&dir.path().join("out"), false, "too long");
        assert_refused(result, ErrorKind::Io, "part: cannot write");
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    });
}

#[test]
fn a_failed_last_check_keeps_the_old_output() {
    let (dir, output) = published("old");
    let before = snapshot(&dir);
    let cancel = || Err(mr_io::Error::new(ErrorKind::Cancelled, "too late"));
    let staging = stage(&output, true, "new").unwrap();
    assert_refused(staging.publish(&cancel), ErrorKind::Cancelled, "too late");
    assert_eq!(snapshot(&dir), before);
}
