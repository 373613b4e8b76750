use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use mr_core::location::Location;
use mr_core::output::StoredFile;
use mr_io::hdfs::HdfsPath;

pub type Files = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// An empty directory on the test cluster. Fails before any request if there is no such cluster.
/// Tests take turns, as an injected fault hits the whole process.
pub fn new_dir() -> (PathBuf, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let cluster = env::var("MR_TEST_NAMENODE").unwrap_or_default();
    assert!(cluster.starts_with("127.0.0.1:"), "run this through .ci/hdfs");
    let dir = PathBuf::from(format!("hdfs://test/tests/{:x}", fastrand::u64(..)));
    at(&dir).create_dir(0o777, true).unwrap();
    (dir, TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn at(url: &Path) -> HdfsPath {
    let Ok(Location::Hdfs(path)) = Location::parse(url) else { panic!("{url:?}") };
    path
}

pub fn put(url: &Path, bytes: &[u8]) {
    at(url.parent().unwrap()).create_dir(0o777, true).unwrap();
    at(url).remove(false).unwrap();
    let mut file = Box::new(at(url).create().unwrap());
    file.append(bytes).unwrap();
    file.finish().unwrap();
}

/// Everything under `dir`, hidden or not, local or not. A directory has no bytes.
pub fn snapshot(dir: &Path) -> Files {
    let entries: Vec<_> = match Location::parse(dir).unwrap() {
        Location::Hdfs(dir) => {
            let entries = dir.list().unwrap();
            entries
                .map(|(it, status)| (it.url().into(), (!status.isdir).then(|| it.read().unwrap())))
                .collect()
        }
        _ => {
            let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
            paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
        }
    };
    let mut found = Files::new();
    for (path, bytes) in entries {
        let name = Path::new(path.file_name().unwrap());
        if bytes.is_none() {
            found.extend(snapshot(&path).into_iter().map(|(rest, bytes)| (name.join(rest), bytes)));
        }
        found.insert(name.into(), bytes);
    }
    found
}
