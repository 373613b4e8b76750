//! What the driver keeps until its process exits.
//!
//! Executors of any later job run all of `main` so far again, and may need any of it.

use std::fs::File;
use std::sync::{Arc, Once};
use std::thread;

use mr_io::Result;
use parking_lot::{Mutex, MutexGuard};

use super::Spark;
use super::session::Session;
use crate::os;
use crate::runtime::Runtime;

#[derive(Default)]
pub(super) struct Cluster {
    session: Option<Session>,
    /// Of the scratches and checkpoints where the datasets are.
    pub owners: Vec<Arc<dyn Send + Sync>>,
    /// Each with the name that it has on executors. It has none here, so that a kill leaves nothing.
    pub side_files: Vec<(String, File)>,
}

static CLUSTER: Mutex<Option<Cluster>> = Mutex::new(None);

pub(super) fn lock() -> parking_lot::MappedMutexGuard<'static, Cluster> {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| os::at_exit(shut_down));
    MutexGuard::map(CLUSTER.lock(), Option::get_or_insert_default)
}

/// After a kill, or an exit in the middle of a job, the shim stops Spark when its socket closes.
extern "C" fn shut_down() {
    let cluster = CLUSTER.try_lock().and_then(|mut cluster| cluster.take());
    // This thread's own thread-locals are gone by now. There is nobody left to tell of a failure.
    _ = os::spawn("exit", || drop(cluster)).map(thread::JoinHandle::join);
}

impl Cluster {
    /// Lends a session that has all side files. If `work` fails, it is told to end, and is waited
    /// for only when another is needed or the process exits.
    pub fn with_session<T>(
        &mut self,
        spark: &Spark,
        runtime: &Runtime,
        work: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        // One with other options ends first, since it may hold all of the cluster's cores.
        let running = self.session.take_if(|session| session.serves(&spark.options));
        self.session = None;
        let session = running.map_or_else(|| Session::start(spark.options.clone(), runtime), Ok)?;
        let session = self.session.insert(session);
        let unsent = &self.side_files[session.files_sent..];
        unsent.iter().try_for_each(|(name, file)| session.send_file(name, file))?;
        session.files_sent = self.side_files.len();
        work(session).inspect_err(|_| session.close())
    }
}
