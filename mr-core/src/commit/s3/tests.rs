#[path = "../../../tests/s3/support.rs"]
mod support;

use std::mem;

use mr_io::fs::faults;
use mr_io::location::{MANIFEST, SUCCESS};
use parking_lot::MutexGuard;

use self::support::{new_prefix, objects, open_uploads};
use super::store::{MAX_OBJECT, part_size};
use super::*;
use crate::commit::manifest::Manifest;
use crate::commit::rename::tests::{assert_refused, race};
use crate::commit::{Attempt, SharedScratch, Staging};

const NAMES: [&str; 2] = ["part", "sub/other"];

/// Tests take turns, as an injected fault hits the whole process.
fn new_output() -> (Key, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    (new_prefix(), TURN.lock())
}

fn write(store: &dyn OutputStore, name: &str, bytes: &[u8]) -> Result<()> {
    let mut file = store.create(name)?;
    file.append(bytes)?;
    file.finish()
}

fn stage(output: &Key, text: &str) -> Result<Staging> {
    let staging = Staging::begin(output.url(), false, &[])?;
    write(&*staging.store(), NAMES[0], text.as_bytes())?;
    let attempt = Attempt::begin(&staging.location(), "only")?;
    write(&*attempt.store(), NAMES[1], text.as_bytes())?;
    staging.adopt(&attempt.finish()?)?;
    Ok(staging)
}

fn open_parts(output: &Key) -> usize {
    NAMES.iter().map(|name| open_uploads(output, name)).sum()
}

#[track_caller]
fn assert_holds(output: &Key, text: Option<&str>) {
    let page = &Manifest::of(NAMES).pages()[0];
    let files = |text| {
        [(MANIFEST, ""), (page.as_str(), ""), (SUCCESS, ""), (NAMES[0], text), (NAMES[1], text)]
    };
    let files = text.into_iter().flat_map(files).map(|(name, text)| (name.into(), text.into()));
    assert_eq!(objects(output), files.collect());
    assert_eq!(open_parts(output), 0);
}

#[test]
fn the_largest_object_fits_the_limits_on_parts() {
    let (mut sent, mut parts) = (0, 0);
    while sent < MAX_OBJECT {
        assert!((5 << 20..=5 << 30).contains(&part_size(sent)));
        sent += part_size(sent);
        parts += 1;
    }
    assert!(parts <= 10_000, "{parts}");
}

#[test]
#[ignore = "needs MinIO"]
fn files_of_any_size_are_written_side_by_side() {
    let (output, _turn) = new_output();
    let staging = Staging::begin(output.url(), false, &[]).unwrap();
    let mut bytes = vec![0; 11 << 20];
    fastrand::fill(&mut bytes);
    let sizes = [0, 1, 5 << 20, (5 << 20) + 1, 11 << 20];
    let mut files = sizes.map(|size| {
        (
            staging.store().create(&size.to_string()).unwrap(),
            bytes[bytes.len() - size..].chunks(99_991),
        )
    });
    for _ in 0..bytes.len().div_ceil(99_991) {
        for (file, chunks) in &mut files {
            file.append(chunks.next().unwrap_or_default()).unwrap();
        }
    }
    files.into_iter().for_each(|(file, _)| file.finish().unwrap());
    assert_refused(staging.store().create("1"), ErrorKind::Io, "already exists");
    assert_refused(staging.store().create("_mr-staging/x"), ErrorKind::UserCode, "reserved");
    assert!(objects(&output).keys().all(|name| name.starts_with(S3_STAGING)));

    staging.publish(&|| Ok(())).unwrap();
    let published = objects(&output);
    assert_eq!(published.len(), sizes.len() + 3);
    assert!(sizes.iter().all(|size| published[&size.to_string()] == bytes[bytes.len() - size..]));
}

#[test]
#[ignore = "needs MinIO"]
fn attempts_that_lose_fail_die_or_come_late_leave_nothing() {
    for publishes in [true, false] {
        let (output, _turn) = new_output();
        let staging = stage(&output, "won").unwrap();
        let location = staging.location();
        let [lost, failed, killed, late] = ["lost", "failed", "killed", "late"].map(|name| {
            let Attempt::S3(attempt) = Attempt::begin(&location, name).unwrap() else { panic!() };
            if name != "late" {
                write(&attempt.store, "sub/other", name.as_bytes()).unwrap();
                attempt.store.stop();
            }
            attempt
        });
        assert_eq!(open_uploads(&output, "sub/other"), 4);
        drop(failed);
        assert_eq!(open_uploads(&output, "sub/other"), 3);
        lost.finish().unwrap();
        mem::forget(killed);
        if publishes {
            staging.publish(&|| Ok(())).unwrap()
        } else {
            drop(staging)
        }

        write(&late.store, "part", b"late").unwrap();
        assert!(late.finish().is_err() && Attempt::begin(&location, "later").is_err());
        assert_holds(&output, publishes.then_some("won"));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn one_of_several_jobs_wins_and_cleans_up_after_a_killed_one() {
    for _ in 0..5 {
        let (output, _turn) = new_output();
        let Staging::S3(killed) = stage(&output, "killed").unwrap() else { panic!() };
        killed.store.stop();
        mem::forget(killed);
        assert_eq!(open_parts(&output), 2);

        assert_holds(&output, Some(race(|text| stage(&output, text), Staging::publish)));
    }
}

#[test]
#[ignore = "needs MinIO"]
fn an_object_that_appears_during_the_job_is_spared() {
    let (output, _turn) = new_output();
    let staging = stage(&output, "new").unwrap();
    output.join("part").unwrap().put("mine".into()).unwrap();
    assert_refused(staging.publish(&|| Ok(())), ErrorKind::OutputExists, "exists");
    assert_eq!(objects(&output), [("part".into(), "mine".into())].into());
    assert_eq!(open_parts(&output), 0);
}

#[test]
#[ignore = "needs MinIO"]
fn a_claim_that_is_sent_twice_is_still_won() {
    let (key, _turn) = new_output();
    let wins = ["first", "first", "second"].map(|owner| key.claim(owner).unwrap());
    assert_eq!(wins, [true, true, false]);
}

#[test]
#[ignore = "needs MinIO"]
fn any_one_failed_request_leaves_nothing_or_the_output() {
    for successes in 0.. {
        let (output, _turn) = new_output();
        faults::fail_after(successes);
        let result = stage(&output, "text").and_then(|staging| staging.publish(&|| Ok(())));
        let has_failed = faults::disarm();
        assert!(result.as_ref().err().is_none_or(|error| error.place().is_some()));
        assert_holds(&output, result.is_ok().then_some("text"));
        if !has_failed {
            assert!(result.is_ok() && successes > 20);
            break;
        }
    }
}

#[test]
#[ignore = "needs MinIO"]
fn shared_files_are_read_by_position_and_removed() {
    let (parent, _turn) = new_output();
    crate::commit::scratch::tests::share_and_remove(parent.url());
    assert!(objects(&parent).is_empty());

    let scratch = SharedScratch::create(parent.url()).unwrap();
    stage(&parent, "text").unwrap().publish(&|| Ok(())).unwrap();
    write(&*SharedScratch::store(&scratch.location()).unwrap(), "outlives", b"").unwrap();
    drop(scratch);
    assert_holds(&parent, Some("text"));
}
