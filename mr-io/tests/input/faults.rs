//! Input that changes, and records past the limit.

use std::fs::{self, File};
use std::time::SystemTime;

use mr_io::ErrorKind;
use mr_io::input::{ReadLimits, TextInput};

use crate::harness::*;

#[test]
fn a_file_that_changes_while_it_is_read_is_an_error() {
    let changes: [fn(&File); 3] = [
        |file| file.set_len(2).unwrap(),
        |file| file.set_len(100).unwrap(),
        |file| file.set_modified(SystemTime::UNIX_EPOCH).unwrap(),
    ];
    let files = Files::new();
    for change in changes {
        for (split_size, batch_size) in [(UNSPLIT, 1), (UNSPLIT, 1000), (4, 1000)] {
            let path = files.add("in", "a\nb\nc\nd\ne\nf\n");
            let file = File::options().write(true).open(&path).unwrap();
            let limits = ReadLimits { batch_size, ..LIMITS };
            let result = read_with(&TextInput::new(path), split_size, limits, |_, _| change(&file));
            assert_says(&result.unwrap_err().to_string(), &["in: ", "changed"]);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_is_replaced_by_one_of_equal_size_and_time_is_an_error() {
    let files = Files::new();
    let add = |name, text| {
        let path = files.add(name, text);
        File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        path
    };
    for is_moved in [true, false] {
        let format = TextInput::new(add("in", "a\na\na\na\n"));
        let splits = splits(&format, 4).unwrap();
        let read = |split| read_split(&format, split, LIMITS, &mut Default::default(), &|_, _| ());
        read(&splits[0]).unwrap();
        if is_moved {
            fs::rename(add("new", "b\nb\nb\nb\n"), files.root().join("in")).unwrap();
        } else {
            // The file system's clock has coarse ticks.
            std::thread::sleep(std::time::Duration::from_millis(30));
            add("in", "b\nb\nb\nb\n");
        }
        assert_says(&read(&splits[1]).unwrap_err().to_string(), &["in: ", "changed"]);
        assert!(splits[0].source.verify().is_err());
    }
}

#[test]
fn a_file_that_goes_after_it_is_listed_is_an_error() {
    let files = Files::new();
    let format = TextInput::new(files.add("in", "a\n"));
    let split = &splits(&format, UNSPLIT).unwrap()[0];
    split.source.verify().unwrap();
    fs::remove_file(split.source.path()).unwrap();
    assert!(split.source.verify().is_err());
    let result = read_split(&format, split, LIMITS, &mut Default::default(), &|_, _| ());
    assert_says(&result.unwrap_err().to_string(), &["in: cannot open"]);
}

#[cfg(unix)] // Where the file is sparse.
#[test]
fn ten_gigabytes_with_no_newline_are_refused_in_every_split() {
    let files = Files::new();
    let path = files.add("in", "");
    File::options().write(true).open(&path).unwrap().set_len(10 << 30).unwrap();
    let format = TextInput::new(path);
    for split in splits(&format, 4 << 30).unwrap() {
        let result = read_split(&format, &split, LIMITS, &mut Default::default(), &|_, _| ());
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn the_limit_on_a_record_is_exact() {
    let files = Files::new();
    for (before, after) in [("", ""), ("\u{feff}", "\r\nb"), ("a\n", "\n"), ("a\r\n", "\rb\n")] {
        for (split_size, batch_size) in [(UNSPLIT, 8), (UNSPLIT, 1000), (5, 8), (60, 16)] {
            let read = |length| {
                let path = files.add("in", [before, &"x".repeat(length), after].concat());
                let limits = ReadLimits { batch_size, max_record: 50 };
                read_with(&TextInput::new(path), split_size, limits, |_, line| line.len())
            };
            assert!(good(read(50).unwrap()).contains(&50));
            assert_eq!(read(51).unwrap_err().kind(), ErrorKind::Limit);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_hides_its_size_is_not_read_as_empty() {
    assert_says(&failure(&TextInput::new("/proc/self/status")), &["reports no size"]);
}
