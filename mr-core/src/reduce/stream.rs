//! A shuffle's records, pulled by the caller's own loop.

use std::sync::Arc;

use mr_io::{Error, ErrorKind, Owned, Place, Result, SortKey, Writable};

use super::group::Group;
use super::merger::Merging;
use crate::runtime::{Phase, Report, Runtime};
use crate::shuffle::{Cursor, Feed, KeyLayout};

/// Sorted records, from [`Mapped::stream`](crate::Mapped::stream).
///
/// [`Self::next_record`] lends them. If they borrow nothing, it is also an [`Iterator`]. Ranges of
/// keys are sorted on all threads as they are needed.
pub struct SortedStream<'j, K, V> {
    group: Group<'j, K, V>,
    runtime: Arc<Runtime>,
    failed: bool,
}

impl<'j, K: SortKey, V: Writable> SortedStream<'j, K, V> {
    pub(crate) fn new(feed: &Arc<Feed<'j>>, merging: Option<Merging<'j>>) -> Result<Self> {
        feed.runtime.begin(Phase::Reduce, feed.sorted.records);
        let mut cursor = Cursor::new(feed, 0, true);
        cursor.next_morsel()?;
        // Other jobs must not wait for a stream, which may be kept for any time.
        feed.runtime.working_memory.lock().shrink_to(feed.sorted.threads << 21);
        feed.runtime.account.retire();
        let group = Group::new(cursor, feed.sorted.order.layout, merging);
        Ok(SortedStream { group, runtime: Arc::clone(&feed.runtime), failed: false })
    }

    /// Lends the next record. After an error there are no more.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(K::At<'_>, V::At<'_>)>> {
        if self.failed {
            return Ok(None);
        }
        // Every record may start a group, and the stream runs through them all.
        self.group.records.at_start = true;
        self.group.try_next().inspect_err(|_| self.failed = true)
    }

    /// Fails at the first group whose keys do not all have the same partition.
    pub(crate) fn check_groups_are_whole(
        mut self,
        partition_of: impl Fn(&K::At<'_>) -> usize,
    ) -> Result<()> {
        let mut first = (0, String::new());
        while self.group.records.cursor.fill()? {
            let starts_group =
                self.group.records.cursor.peek().is_some_and(|entry| entry.word != 0);
            let Some((key, _)) = self.next_record()? else { break };
            let partition = partition_of(&key);
            if starts_group {
                first = (partition, KeyLayout::describe_key::<K>(&key));
            } else if partition != first.0 {
                let message = format!(
                    "the partitioner splits this group: it goes to reducer {}, but its key {} goes \
                     to {partition}; partition on the group fields only",
                    first.0,
                    KeyLayout::describe_key::<K>(&key)
                );
                return Err(Error::new(ErrorKind::UserCode, message).at(Place::Key(first.1)));
            }
        }
        Ok(())
    }

    /// The figures of the map and shuffle phases.
    pub fn report(&self) -> Report {
        self.runtime.report.lock().clone()
    }
}

impl<K: SortKey + Owned, V: Owned> Iterator for SortedStream<'_, K, V> {
    type Item = Result<(K, V)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
