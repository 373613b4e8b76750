use std::sync::Mutex;

use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::TextOutput;
use mr_core::{Dataset, ErrorKind, Job};

use crate::remote::assert_refused;
use crate::support::{at, new_dir, put, snapshot};

#[test]
#[ignore = "needs HDFS"]
fn a_rerun_resumes_from_a_checkpoint_unless_its_input_changed() {
    let (dir, _turn) = new_dir();
    let run = |fails: bool| {
        let ran = Mutex::new(Vec::new());
        let job = Job::new("chain").threads(1).checkpoint(dir.join("kept"));
        let counts = job.named("count").map(TextInput::new(dir.join("in")), |line, out| {
            ran.lock().unwrap().push("count");
            out.emit(line, 1_u64);
        });
        let counts = counts.sum().store().unwrap();
        let last = job.map(&counts, |(line, count), out| {
            ran.lock().unwrap().push("last");
            assert!(!fails, "this stage fails");
            out.emit(line, count);
        });
        assert_eq!(last.sorted().run(dir.join("out"), TextOutput).is_err(), fails);
        std::mem::take(&mut *ran.lock().unwrap())
    };
    for text in [b"a\n", b"b\n"] {
        put(&dir.join("in"), text);
        assert_eq!(run(true), ["count", "last"]);
    }
    assert_eq!(run(false), ["last"]);
    assert_eq!(at(&dir.join("out/part-r-00000")).read().unwrap(), b"b\t1\n");
    assert!(snapshot(&dir).keys().all(|name| !name.starts_with("kept")));
}

#[test]
#[ignore = "needs HDFS"]
fn chains_take_turns_at_a_checkpoint_and_spare_each_others_datasets() {
    let (dir, _turn) = new_dir();
    let new_chain = || Job::new("chain").checkpoint(dir.join("kept"));
    let store = |job: &Job, number: u8| {
        job.clone().map(MemoryInput::new(&[number]), |&n, out| out.emit(n, ())).store()
    };
    let datasets = [1, 2].map(|number| {
        let job = new_chain();
        let dataset = store(&job, number).unwrap();
        assert_refused(store(&new_chain(), 0).map(drop), ErrorKind::Io, "another run holds");
        job.clear_checkpoint().map(|()| dataset).unwrap()
    });
    assert_eq!(datasets.map(|dataset| dataset.to_vec().unwrap()), [[(1, ())], [(2, ())]]);
    assert!(snapshot(&dir).is_empty());
}

#[test]
#[ignore = "needs HDFS"]
fn a_saved_dataset_is_an_input_again() {
    let (dir, _turn) = new_dir();
    put(&dir.join("in"), b"b\na\nb\n");
    let lines =
        Job::new("save").map(TextInput::new(dir.join("in")), |line, out| out.emit(line, 1_u64));
    lines.sum().save(dir.join("saved")).unwrap();
    let opened = Dataset::<String, u64>::open(dir.join("saved")).unwrap();
    assert_eq!(opened.to_vec().unwrap(), [("a".into(), 1), ("b".into(), 2)]);
    let job =
        Job::new("itself").overwrite(true).map(&opened, |(_, count), out| out.emit(count, ()));
    assert_refused(job.run(dir.join("saved"), TextOutput), ErrorKind::OutputExists, "overlaps");
}
