use std::fs;

use mr_core::input::MemoryInput;
use mr_core::output::TextOutput;
use mr_core::{Dataset, ErrorKind, Job, Writable};

use crate::support::{any_job, for_seeds};

#[derive(Clone, Debug, PartialEq, Writable)]
struct Page {
    views: u64,
    title: String,
}

fn pages(count: u32) -> Vec<(u32, Page)> {
    (0..count).map(|n| (n, Page { views: u64::from(n) * 3, title: format!("page {n}") })).collect()
}

fn save(job: Job, pages: &[(u32, Page)], dir: &std::path::Path) {
    let mapped = job.map(MemoryInput::new(pages), |(id, page), out| out.emit(*id, page.clone()));
    mapped.total_order().sorted().save(dir).unwrap();
}

#[test]
fn a_saved_dataset_is_an_input_again() {
    for_seeds(12, |random| {
        let (dir, pages) = (tempfile::tempdir().unwrap(), pages(random.choice([0, 3000]).unwrap()));
        let [first, second] = ["saved [1]", "copy"].map(|name| dir.path().join(name));
        save(any_job(random).reducers(random.usize(1..4)), &pages, &first);
        let opened = Dataset::<u32, Page>::open(&first).unwrap();
        any_job(random).save(&opened, &second).unwrap();
        assert_eq!(Dataset::<u32, Page>::open(&second).unwrap().to_vec().unwrap(), pages);

        let onto_itself =
            Job::new("itself").overwrite(true).map(&opened, |(id, _), out| out.emit(id, ()));
        assert_eq!(
            onto_itself.run(&first, TextOutput).unwrap_err().kind(),
            ErrorKind::OutputExists
        );
    });
}

#[test]
fn another_shape_is_refused() {
    #[derive(Writable)]
    struct Swapped {
        title: String,
        views: u64,
    }
    let dir = tempfile::tempdir().unwrap();
    let saved = dir.path().join("saved");
    save(Job::new("save"), &pages(2), &saved);
    let error = Dataset::<u32, Swapped>::open(&saved).err().unwrap().to_string();
    assert!(error.contains("saved") && error.contains("`views` was stored in another"), "{error}");
    assert_eq!(Dataset::<i32, Page>::open(&saved).err().unwrap().kind(), ErrorKind::Config);
    assert_eq!(Dataset::<u32, (u64, &str)>::open(&saved).map(drop).ok(), Some(()));
    assert_eq!(Dataset::<u32, Page>::open(dir.path()).err().unwrap().kind(), ErrorKind::Io);
}

#[test]
fn no_damage_to_a_saved_dataset_goes_unnoticed() {
    let dir = tempfile::tempdir().unwrap();
    let (saved, file) = (dir.path().join("saved"), dir.path().join("saved/_records"));
    save(Job::new("save").shrink_buffers(8192), &pages(6), &saved);
    let bytes = fs::read(&file).unwrap();
    for offset in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[offset] ^= 0x41;
        for damaged in [&flipped[..], &bytes[..offset]] {
            fs::write(&file, damaged).unwrap();
            let error = Dataset::<u32, Page>::open(&saved).and_then(|it| it.to_vec()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt, "at {offset}: {error}");
            assert!(error.to_string().contains("_records"), "{error}");
        }
    }
}

/// The fixture is stored data: it is never written again.
#[test]
fn format_1_opens() {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored/dataset-1");
    let opened = Dataset::<u32, Page>::open(dir).unwrap();
    let copy = Job::new("read").split_size(1).map(&opened, |(id, page), out| out.emit(id, page));
    let copy = copy.store().unwrap();
    assert_eq!((copy.to_vec().unwrap(), copy.report().counters.map_tasks > 1), (pages(40), true));
}

#[test]
fn format_2_opens_and_knows_its_order() {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored/dataset-2");
    let opened = Dataset::<u32, Page>::open(dir).unwrap();
    assert_eq!((opened.to_vec().unwrap(), opened.is_sorted()), (pages(40), true));
}
