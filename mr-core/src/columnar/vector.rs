//! Large vectors of numbers, which are counted against the job's budget.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use bytemuck::Pod;
use mr_io::Result;
use mr_io::lender::LEAST_SPARE;
pub(super) use mr_table::plan::declined;
use parking_lot::Mutex;

use crate::map::Spares;
use crate::memory::{AsAtomic, Buffer, Reservation, Sheet, Slabs};
use crate::os::{self, HUGE_PAGE};
use crate::runtime::Runtime;

/// A smaller vector comes from the allocator.
const LEAST_MAPPED: usize = 128 << 10;
/// Vectors from this size up to a huge page may share a [`Sheet`].
const LEAST_SHARED: usize = 16 << 10;
/// The rows that a thread takes at a time. It is a multiple of the bits in a word of a bitmap.
pub(super) const BLOCK: usize = 64 << 10;

/// The threads and the memory of a job.
pub(super) struct Workspace<'w> {
    pub runtime: &'w Runtime,
    slabs: Slabs,
    /// For each thread.
    sheets: Vec<Mutex<OpenSheet>>,
    spares: Arc<Mutex<Vec<Storage>>>,
    /// Those of readers, encoders and spills. They last from step to step, and any thread takes them.
    buffers: Mutex<Spares>,
    /// The rows do not fit at once, so the job takes its whole budget, and the same again and again.
    has_batches: AtomicBool,
    /// What spares must leave to readers and encoders, of which `malloc` keeps some between batches.
    kept_free: AtomicUsize,
    ran_out: AtomicBool,
}

struct Storage {
    bytes: Bytes,
    _memory: Arc<Reservation>,
}

enum Bytes {
    Allocated(Vec<u64>),
    Mapped(Buffer),
}

/// Where one thread's smaller vectors come from.
#[derive(Default)]
struct OpenSheet {
    /// It is counted for as long as any of its vectors lives.
    sheet: Option<(Sheet, Arc<Reservation>)>,
    /// The bytes of all that it was asked for.
    asked: usize,
}

impl Storage {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Allocated(words) => bytemuck::cast_slice(words),
            Bytes::Mapped(buffer) => buffer,
        }
    }

    #[inline(always)]
    fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.bytes {
            Bytes::Allocated(words) => bytemuck::cast_slice_mut(words),
            Bytes::Mapped(buffer) => buffer,
        }
    }
}

impl<'w> Workspace<'w> {
    pub fn new(runtime: &'w Runtime) -> Self {
        let (slabs, spares, has_batches, kept_free, ran_out) = Default::default();
        let sheets = (0..runtime.budget.threads).map(|_| Mutex::default()).collect();
        let buffers = Spares::new(runtime, runtime.budget.threads).into();
        Workspace { runtime, slabs, sheets, spares, buffers, has_batches, kept_free, ran_out }
    }

    /// Starts a phase of batches, beside each of which other steps need `kept_free` bytes.
    pub fn expect_batches(&self, kept_free: usize) {
        self.has_batches.store(true, Relaxed);
        self.kept_free.store(kept_free, Relaxed);
        self.sheets.iter().for_each(|open| open.lock().sheet = None);
        self.drop_buffers();
    }

    /// Whether it is still worth trying to hold all rows at once.
    pub fn may_hold_all(&self) -> bool {
        !self.has_batches.load(Relaxed)
    }

    /// Whether memory was refused since this was last asked.
    pub fn take_ran_out(&self) -> bool {
        self.ran_out.swap(false, Relaxed)
    }

    /// What a batch may take of the [room](Self::room), if other steps need `kept_free`.
    pub fn room_beside(&self, kept_free: usize) -> usize {
        self.runtime.budget.shrunk(self.room().saturating_sub(kept_free))
    }

    pub fn threads(&self) -> usize {
        self.runtime.budget.threads
    }

    /// The bytes that the budget has left, once the spares and the buffers are freed.
    pub fn room(&self) -> usize {
        let buffers = self.buffers.lock().memory();
        let mut spares = self.spares.lock();
        let spare: usize = spares.iter().map(|spare| spare.bytes().len()).sum();
        let (allowed, used) = self.runtime.account.allowance_and_use();
        if used > allowed {
            // Another job wants the memory.
            spares.clear();
            self.drop_buffers();
        }
        allowed.saturating_sub(used.saturating_sub(spare + buffers))
    }

    /// A buffer that was kept, with room for `len` bytes. It is for the caller to count.
    pub fn take_buffer(&self, len: usize) -> Option<Vec<u8>> {
        // A thread has one column at a time, and so few buffers, which may be too large.
        let slack = len.min(2 * HUGE_PAGE);
        (len >= LEAST_SPARE).then(|| self.buffers.lock().take(len, slack)).flatten()
    }

    pub fn keep_buffer(&self, buffer: Vec<u8>) {
        if buffer.capacity() >= LEAST_SPARE {
            self.buffers.lock().keep(buffer);
        }
    }

    /// Frees those of whole huge pages, which are quick to get again, unless batches will follow.
    pub fn drop_large_buffers(&self) {
        if self.may_hold_all() {
            self.buffers.lock().drop_from(HUGE_PAGE);
        }
    }

    fn drop_buffers(&self) {
        *self.buffers.lock() = Spares::new(self.runtime, self.threads());
        os::trim_heap();
    }

    /// Counts `bytes` that are held elsewhere, or declines if the budget has no room for them.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut memory = self.runtime.account.reservation();
        self.grow(&mut memory, bytes).map(|()| memory)
    }

    /// Raises a reservation to at least `bytes`, or declines.
    pub fn grow(&self, memory: &mut Reservation, bytes: usize) -> Result<()> {
        let more = bytes.saturating_sub(memory.bytes());
        if more == 0 || memory.try_grow(more)? {
            return Ok(());
        }
        // Other threads may take what is freed, so the last try comes after all spares have gone.
        for wanted in [more, usize::MAX / 2] {
            self.drop_spares_until_free(wanted);
            if memory.try_grow(more)? {
                return Ok(());
            }
        }
        self.drop_buffers();
        if memory.try_grow(more)? {
            return Ok(());
        }
        self.ran_out.store(true, Relaxed);
        Err(declined("the columns do not fit"))
    }

    /// `len` numbers of any value. The memory of a vector that was dropped is used again, since the
    /// system takes about as long to clear a page as we do to fill it.
    pub fn vector<T: Pod>(&self, len: usize) -> Result<Vector<T>> {
        // A sheet stays for as long as any of its vectors does, so there must be room for that.
        self.vector_leaving(len, self.runtime.budget.share() / 2)
    }

    /// The same for one of many that are dropped together.
    pub fn block(&self, len: usize) -> Result<Vector<u8>> {
        self.vector_leaving(len, self.runtime.budget.share() / 8)
    }

    /// It is cut from a sheet only if that leaves so much `room`.
    fn vector_leaving<T: Pod>(&self, len: usize, room: usize) -> Result<Vector<T>> {
        let size = len.checked_mul(size_of::<T>()).ok_or_else(|| declined("too many rows"))?;
        let storage = match self.take_spare(size) {
            Some(spare) => spare,
            None => self.allocate(size, room)?,
        };
        let spares = Arc::clone(&self.spares);
        Ok(Vector { storage: Some(storage), size, spares, item: PhantomData })
    }

    pub fn filled<T: Pod + Send + Sync>(&self, len: usize, value: T) -> Result<Vector<T>> {
        let mut vector = self.vector(len)?;
        self.for_each(vector.chunks_mut(HUGE_PAGE / size_of::<T>()), |block| {
            block.fill(value);
            Ok(())
        })?;
        Ok(vector)
    }

    /// On this thread alone, which may hold a lock.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Vector<T>> {
        let mut vector = self.vector(len)?;
        vector.fill(T::zeroed());
        Ok(vector)
    }

    pub fn copy_of<T: Pod>(&self, items: &[T]) -> Result<Vector<T>> {
        let mut vector = self.vector(items.len())?;
        vector.copy_from_slice(items);
        Ok(vector)
    }

    /// The smallest that is large enough. If there is none, all are freed, so that spares never add
    /// to the job's peak, unless later batches will need them.
    fn take_spare(&self, size: usize) -> Option<Storage> {
        if size < LEAST_MAPPED {
            return None;
        }
        let mut spares = self.spares.lock();
        let sizes = spares.iter().map(|spare| spare.bytes().len()).enumerate();
        let most = if self.may_hold_all() { 8 * size } else { rounded(size) + size / 4 };
        let found =
            sizes.filter(|(_, own)| (size..=most).contains(own)).min_by_key(|&(_, own)| own);
        if found.is_none() && self.may_hold_all() && size >= HUGE_PAGE / 2 {
            spares.clear();
        }
        found.map(|(index, _)| spares.remove(index))
    }

    fn allocate(&self, size: usize, room: usize) -> Result<Storage> {
        if let Some(storage) = self.share_sheet(size, room)? {
            return Ok(storage);
        }
        let size = rounded(size);
        if size >= LEAST_MAPPED {
            let buffers = self.buffers.lock().memory();
            self.drop_spares_until_free(
                size + self.kept_free.load(Relaxed).saturating_sub(buffers),
            );
        }
        let _memory = self.reserve(size)?.into();
        let bytes = match size < LEAST_MAPPED {
            true => Bytes::Allocated(vec![0; size / 8]),
            false => Bytes::Mapped(self.slabs.buffer(size)?),
        };
        Ok(Storage { bytes, _memory })
    }

    /// Small pages take several times as long to get as huge ones. So a thread that needs many
    /// smaller vectors cuts them from a sheet, while the budget has room for the waste.
    fn share_sheet(&self, size: usize, room: usize) -> Result<Option<Storage>> {
        if !(LEAST_SHARED..HUGE_PAGE).contains(&size) || !self.may_hold_all() {
            return Ok(None);
        }
        let thread = rayon::current_thread_index().unwrap_or(0) % self.sheets.len();
        let OpenSheet { sheet, asked } = &mut *self.sheets[thread].lock();
        *asked += size;
        if sheet.as_ref().is_none_or(|(sheet, _)| !sheet.has_room(size)) {
            *sheet = None;
            let is_roomy = || self.room() > room + self.threads() * Sheet::SIZE;
            if *asked < HUGE_PAGE / 2 || !is_roomy() {
                return Ok(None);
            }
            let memory = self.reserve(Sheet::SIZE)?.into();
            *sheet = Some((self.slabs.sheet()?, memory));
        }
        Ok(sheet.as_mut().map(|(sheet, memory)| Storage {
            bytes: Bytes::Mapped(sheet.cut(size)),
            _memory: Arc::clone(memory),
        }))
    }

    fn drop_spares_until_free(&self, bytes: usize) {
        let mut spares = self.spares.lock();
        while !spares.is_empty()
            && let (allowed, used) = self.runtime.account.allowance_and_use()
            && used + bytes > allowed
        {
            // The oldest is the least likely to be asked for.
            spares.remove(0);
        }
    }

    /// Calls `work` on each of some short tasks, on as many threads as are worth waking.
    pub fn for_each<T: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        const FEW_THREADS: usize = 8;
        const TASKS_A_THREAD: usize = 8;
        let tasks: Vec<T> = tasks.into_iter().collect();
        let workers = (tasks.len() / TASKS_A_THREAD).max(FEW_THREADS);
        self.runtime.for_each(workers, tasks.into_iter(), |(), task| work(task))
    }

    /// The same, and gives the results in the order of the tasks.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tasks: Vec<T> = tasks.into_iter().collect();
        let mut results: Vec<Option<R>> = tasks.iter().map(|_| None).collect();
        self.for_each(tasks.into_iter().zip(&mut results), |(task, result)| {
            *result = Some(work(task)?);
            Ok(())
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}

/// The part of `room` to plan with. The rest is for vectors that are rounded up, or misjudged.
pub(super) fn planned(room: usize) -> usize {
    room / 5 * 4
}

/// The bytes that a vector of `size` takes.
fn rounded(size: usize) -> usize {
    size.next_multiple_of(match size {
        ..LEAST_MAPPED => size_of::<u64>(),
        // The next batch's is then likely to fit it too.
        LEAST_MAPPED..HUGE_PAGE => size.next_power_of_two() / 8,
        // Linux backs a mapping with huge pages only if it is made of whole ones.
        _ => HUGE_PAGE,
    })
}

/// Numbers that take a fixed room.
pub(super) struct Vector<T> {
    /// It is `None` only while the vector is dropped.
    storage: Option<Storage>,
    /// In bytes.
    size: usize,
    spares: Arc<Mutex<Vec<Storage>>>,
    item: PhantomData<T>,
}

impl<T: Pod> Vector<T> {
    pub fn truncate(&mut self, len: usize) {
        self.size = self.size.min(len * size_of::<T>());
    }

    /// Its numbers, for any thread to change.
    pub fn atomics(&mut self) -> &[T::Atomic]
    where
        T: AsAtomic,
    {
        T::as_atomic(self)
    }

    /// The same bytes, as numbers of another width.
    pub fn cast<U: Pod>(mut self) -> Vector<U> {
        let (storage, spares) = (self.storage.take(), Arc::clone(&self.spares));
        Vector { storage, size: self.size, spares, item: PhantomData }
    }
}

impl<T: Pod> Deref for Vector<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.storage.as_ref().map_or(&[], |it| bytemuck::cast_slice(&it.bytes()[..self.size]))
    }
}

impl<T: Pod> DerefMut for Vector<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let size = self.size;
        self.storage
            .as_mut()
            .map_or(&mut [], |it| bytemuck::cast_slice_mut(&mut it.bytes_mut()[..size]))
    }
}

impl<T> Drop for Vector<T> {
    fn drop(&mut self) {
        if let Some(mapped) = self.storage.take().filter(|it| it.bytes().len() >= LEAST_MAPPED) {
            self.spares.lock().push(mapped);
        }
    }
}

/// Cuts `0..len` into ranges of a [`BLOCK`].
pub(super) fn blocks(len: usize) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Send {
    (0..len).step_by(BLOCK).map(move |start| start..len.min(start + BLOCK))
}

/// Cuts `items` into consecutive slices of these lengths.
pub(super) fn split_by<T>(
    mut items: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> Vec<&mut [T]> {
    let take = |len| items.split_off_mut(..len).expect("the lengths add up to no more than all");
    lengths.into_iter().map(take).collect()
}
