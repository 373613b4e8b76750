//! Ready-made [`Aggregate`]s, for [`Mapped::aggregate`](crate::Mapped::aggregate) and
//! [`Mapped::aggregate_with`](crate::Mapped::aggregate_with).

use std::cmp::Ordering;
use std::marker::PhantomData;

use mr_io::{BoxError, Owned, SortKey, Writable};

pub use crate::combine::Sum;
use crate::combine::{Aggregate, ExactSum, Summable, WideSum};

/// The mean of integers or floats, as an `f64`. It divides a total as wide as that of [`Sum`].
#[derive(Clone, Copy, Debug)]
pub struct Mean;

mod sealed {
    #[diagnostic::on_unimplemented(message = "`Mean` takes values that are a single number")]
    pub trait Total {
        fn to_f64(self) -> Result<f64, mr_io::BoxError>;
    }
}

impl sealed::Total for WideSum {
    fn to_f64(self) -> Result<f64, BoxError> {
        Ok(self.0 as f64)
    }
}

impl sealed::Total for ExactSum {
    fn to_f64(self) -> Result<f64, BoxError> {
        Ok(self.round())
    }
}

impl<V: Summable<Total: sealed::Total>> Aggregate<V> for Mean {
    type State = (V::Total, u64);
    type Output = f64;

    const COMMUTATIVE: bool = true;

    #[inline(always)]
    fn heap_size((total, _): &Self::State) -> Option<usize> {
        V::heap_size(total)
    }

    #[inline(always)]
    fn add(&self, (total, count): &mut Self::State, value: V::At<'_>) {
        V::add(total, V::widen(value));
        *count += 1;
    }

    #[inline(always)]
    fn merge(&self, (total, count): &mut Self::State, later: Self::State) {
        V::add(total, later.0);
        *count += later.1;
    }

    fn finish(&self, (total, count): Self::State) -> Result<f64, BoxError> {
        Ok(sealed::Total::to_f64(total)? / count as f64)
    }
}

/// The `n` values `(score, item)` with the greatest scores, greatest first.
///
/// Equal scores are separate entries, in input order. Scores compare as keys do, so `Reverse` gives
/// the least. An item is converted to a `T`, as `&str` is to `String`, only if it may be kept, and
/// a key holds at most twice the entries that it may return.
///
/// ```
/// use mr_core::aggregates::TopN;
/// use mr_core::{Job, input::MemoryInput};
///
/// let scores = [("p", 9), ("r", 4), ("q", 9)];
/// let top = Job::new("top")
///     .map(MemoryInput::new(&scores), |&(name, score), out| out.emit((), (score, name)))
///     .aggregate(TopN::<String>::new(2))
///     .collect()?;
/// assert_eq!(top[0].1, [(9, "p".to_owned()), (9, "q".to_owned())]);
/// # Ok::<(), mr_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TopN<T> {
    n: usize,
    most_ties: Option<usize>,
    items: PhantomData<fn() -> T>,
}

impl<T> TopN<T> {
    /// Keeps `n` entries. Of those that tie for the last place, the earliest stay.
    pub fn new(n: usize) -> Self {
        TopN { n, most_ties: None, items: PhantomData }
    }

    /// Also keeps the entries that tie with the last, as SQL's `WITH TIES` does. More than
    /// `at_most` of them fail the job, so that memory stays bounded.
    #[must_use]
    pub fn with_ties(self, at_most: usize) -> Self {
        TopN { most_ties: Some(at_most), ..self }
    }

    /// Whether an entry with this score could still be among the results.
    #[inline(always)]
    fn admits<S: SortKey + Owned>(&self, (ranked, entries): &Ranking<S, T>, score: &S) -> bool {
        let Some(last) = self.n.checked_sub(1) else { return false };
        last >= *ranked
            || match S::compare(score, &entries[last].0) {
                Ordering::Equal => self.most_ties.is_some(),
                order => order.is_gt(),
            }
    }

    /// Ranking only when the entries have doubled takes `log n` time for each, in any order.
    #[inline]
    fn push<S: SortKey + Owned>(&self, ranking: &mut Ranking<S, T>, entry: (S, T)) {
        ranking.1.push(entry);
        if ranking.1.len() / 2 >= self.n.max(ranking.0) {
            self.rank(ranking);
        }
    }

    fn rank<S: SortKey + Owned>(&self, (ranked, entries): &mut Ranking<S, T>) {
        entries.sort_by(|a, b| S::compare(&b.0, &a.0));
        if let Some(([.., last], rest)) = entries.split_at_checked(self.n) {
            // One tie too many is kept, for `finish` to see.
            let room = self.most_ties.map_or(0, |most| most.saturating_add(1));
            let ties = rest.iter().take(room).take_while(|tie| S::compare(&tie.0, &last.0).is_eq());
            entries.truncate(self.n + ties.count());
        }
        *ranked = entries.len();
    }
}

/// How many entries are in their order, then the entries. The rest are in input order.
type Ranking<S, T> = (usize, Vec<(S, T)>);

impl<S, I, T> Aggregate<(S, I)> for TopN<T>
where
    S: SortKey + Owned + Send,
    I: for<'a> Writable<At<'a>: Into<T>>,
    T: Owned + Send,
{
    type State = Ranking<S, T>;
    type Output = Vec<(S, T)>;

    const EXACT: bool = true;

    #[inline(always)]
    fn add(&self, ranking: &mut Self::State, (score, item): <(S, I) as Writable>::At<'_>) {
        if self.admits(ranking, &score) {
            self.push(ranking, (score, item.into()));
        }
    }

    fn merge(&self, ranking: &mut Self::State, (_, later): Self::State) {
        for entry in later {
            if self.admits(ranking, &entry.0) {
                self.push(ranking, entry);
            }
        }
    }

    fn finish(&self, mut ranking: Self::State) -> Result<Self::Output, BoxError> {
        self.rank(&mut ranking);
        match self.most_ties {
            Some(most) if ranking.0.saturating_sub(self.n) > most => {
                Err(format!("more than {most} entries tie with the last of the top {}", self.n)
                    .into())
            }
            _ => Ok(ranking.1),
        }
    }
}
