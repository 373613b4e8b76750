use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

use mr_core::output::{Piece, PieceWriter};
use mr_core::{Error, ErrorKind, JobHandle, Result};
use mr_io::serial::SerialTime;
use shuttle::sync::atomic::AtomicUsize;
use shuttle::thread;

use crate::check;
use crate::ordered::{Files, Ordered, Sizes};
use crate::signal::Signal;
use crate::sync::Mutex;

const THREADS: usize = 3;
/// Each record's file is its letter. There are empty morsels, long ones, and several files in one.
const MORSELS: [&str; 8] =
    ["aaaaaaaaaaaaaaaaaa", "", "aabbbc", "c", "cccccccccccccc", "d", "", "deef"];

#[derive(Default)]
struct Directory {
    closed: Mutex<BTreeMap<u8, Vec<u8>>>,
    /// The records that were emitted and not yet written.
    unwritten: AtomicUsize,
    fails_at: Option<u8>,
}

struct File<'d>(&'d Directory, u8, Vec<u8>);

impl Files<u8> for Directory {
    fn open(&self, &file: &u8) -> Result<Box<dyn PieceWriter + '_>> {
        Ok(Box::new(File(self, file, Vec::new())))
    }

    fn prepare(&self, _: &u8, _: &mut Piece) -> Result<()> {
        Ok(())
    }

    fn name(&self, &file: &u8) -> String {
        char::from(file).to_string()
    }
}

impl PieceWriter for File<'_> {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        if self.0.fails_at.is_some_and(|record| piece.contains(&record)) {
            return Err(Error::new(ErrorKind::Io, "full"));
        }
        self.0.unwritten.fetch_sub(piece.len(), SeqCst);
        self.2.extend(piece);
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        assert!(self.0.closed.lock().insert(self.1, self.2).is_none(), "a file was opened twice");
        Ok(())
    }
}

/// Writes each record as its number. Returns the errors.
fn write(directory: &Directory) -> Vec<String> {
    let (signal, serial) = (Signal::new(JobHandle::new()), SerialTime::default());
    let sizes = Sizes { piece: 2, usual: 2, most: 6, long_morsel: 5 };
    let ordered = Ordered::new(directory, Some(b'a'), &signal, &serial, sizes).unwrap();
    let (taken, errors, help) = (AtomicUsize::new(0), Mutex::new(Vec::new()), || Ok(false));
    let work = || {
        let mut outlet = ordered.outlet(&help);
        outlet.piece.bytes.reserve_exact(2);
        while let morsel = taken.fetch_add(1, SeqCst)
            && morsel < MORSELS.len()
        {
            outlet.begin_morsel(morsel as u64);
            if morsel == 5 {
                ordered.await_turn(5, &help)?;
            }
            for (file, number) in
                MORSELS[morsel].bytes().zip(MORSELS[..morsel].concat().len() as u8..)
            {
                outlet.begin_file(file)?;
                // The limit, and for each thread a few pieces that it has handed in or is filling.
                assert!(directory.unwritten.fetch_add(1, SeqCst) < 6 + THREADS * 3 * 2);
                outlet.piece.bytes.push(number);
                outlet.end_record()?;
            }
            outlet.end_morsel()?;
        }
        Ok::<_, Error>(())
    };
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                if let Err(error) = work() {
                    errors
                        .lock()
                        .extend((error.kind() != ErrorKind::Cancelled).then(|| error.to_string()));
                    signal.fail();
                }
            });
        }
    });
    let errors = errors.lock().clone();
    if errors.is_empty() {
        ordered.finish().unwrap();
    }
    errors
}

#[test]
fn every_file_is_whole_and_in_order_and_little_waits() {
    check(|| {
        let directory = Directory::default();
        assert_eq!(write(&directory), [""; 0]);
        let mut expected = BTreeMap::<u8, Vec<u8>>::new();
        MORSELS
            .concat()
            .bytes()
            .zip(0..)
            .for_each(|(file, number)| expected.entry(file).or_default().push(number));
        assert_eq!(*directory.closed.lock(), expected);
    });
}

#[test]
fn a_failed_write_names_its_file_and_stops_all_threads() {
    check(|| {
        assert_eq!(write(&Directory { fails_at: Some(26), ..Directory::default() }), ["c: full"])
    });
}
