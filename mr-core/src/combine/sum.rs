//! Sums whose result does not depend on how the values were grouped.

use mr_io::writable::{Reader, write_vlong};
use mr_io::{Audience, BoxError, Error, ErrorKind, Owned, Result, Writable};

use super::aggregate::Aggregate;
use super::exact::ExactSum;

/// A number, or a tuple of up to four, that [`Mapped::sum`](crate::Mapped::sum) can add.
#[diagnostic::on_unimplemented(
    message = "values of type `{Self}` cannot be summed",
    note = "emit integers of up to 64 bits or floats, or merge the values with `.fold(|total, value| ..)`"
)]
pub trait Summable: Owned + Send + Sync {
    /// A type wide enough for any partial sum. Its default is zero.
    type Total: Owned + Default + Send;

    /// The number as a total.
    fn widen(self) -> Self::Total;

    /// Adds two totals.
    fn add(total: &mut Self::Total, more: Self::Total);

    /// The total as a number, if it fits.
    fn narrow(total: Self::Total) -> Result<Self, BoxError>;

    /// See [`Aggregate::heap_size`].
    fn heap_size(_total: &Self::Total) -> Option<usize> {
        (!std::mem::needs_drop::<Self::Total>()).then_some(0)
    }
}

/// A partial sum of integers. Most are small counts, so it is stored in as few bytes as it needs.
#[derive(Default)]
pub struct WideSum(pub(crate) i128);

/// Stands before a sum that is stored in full.
const IN_FULL: i64 = i64::MIN;

impl Writable for WideSum {
    type At<'a> = WideSum;

    const MAY_HOLD_FLOATS: bool = false;

    #[inline(always)]
    fn write(sum: &WideSum, out: &mut Vec<u8>) -> Result<()> {
        let short = i64::try_from(sum.0).unwrap_or(IN_FULL);
        write_vlong(short, out);
        if short == IN_FULL { i128::write(&sum.0, out) } else { Ok(()) }
    }

    #[inline(always)]
    fn read(input: &mut Reader<'_>) -> Result<WideSum> {
        match input.read_vlong()? {
            IN_FULL => i128::read(input).map(WideSum),
            short => Ok(WideSum(short.into())),
        }
    }
}

macro_rules! summable_integers {
    ($($ty:ty),*) => {$(
        impl Summable for $ty {
            type Total = WideSum;

            #[inline(always)]
            fn widen(self) -> WideSum {
                WideSum(self as i128)
            }

            #[inline(always)]
            fn add(total: &mut WideSum, more: WideSum) {
                total.0 += more.0;
            }

            #[inline]
            fn narrow(WideSum(total): WideSum) -> Result<Self, BoxError> {
                total.try_into().map_err(|_| overflow(total, stringify!($ty)))
            }
        }
    )*};
}

summable_integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

#[cold]
fn overflow(total: i128, ty: &str) -> BoxError {
    Error::new(ErrorKind::UserCode, format!("the sum {total} does not fit `{ty}`"))
        .advise(Audience::Library, "emit a wider type, such as `1_i64`")
        .into()
}

macro_rules! summable_floats {
    ($($ty:ty),*) => {$(
        impl Summable for $ty {
            type Total = ExactSum;

            #[inline(always)]
            fn widen(self) -> ExactSum {
                ExactSum::of(self.into())
            }

            #[inline(always)]
            fn add(total: &mut ExactSum, more: ExactSum) {
                total.add(&more);
            }

            #[inline]
            fn narrow(total: ExactSum) -> Result<Self, BoxError> {
                Ok(total.round() as Self)
            }

            #[inline(always)]
            fn heap_size(total: &ExactSum) -> Option<usize> {
                Some(total.heap_size())
            }
        }
    )*};
}

summable_floats!(f32, f64);

macro_rules! summable_tuple {
    ($($ty:ident $place:tt),*) => {
        /// Each field is summed on its own.
        impl<$($ty: Summable),*> Summable for ($($ty,)*) {
            type Total = ($($ty::Total,)*);

            #[inline(always)]
            fn widen(self) -> Self::Total {
                ($(self.$place.widen(),)*)
            }

            #[inline(always)]
            fn add(total: &mut Self::Total, more: Self::Total) {
                $($ty::add(&mut total.$place, more.$place);)*
            }

            #[inline]
            fn narrow(total: Self::Total) -> Result<Self, BoxError> {
                Ok(($($ty::narrow(total.$place)?,)*))
            }

            #[inline(always)]
            fn heap_size(total: &Self::Total) -> Option<usize> {
                Some(0 $(+ $ty::heap_size(&total.$place)?)*)
            }
        }
    };
}

summable_tuple!(A 0, B 1);
summable_tuple!(A 0, B 1, C 2);
summable_tuple!(A 0, B 1, C 2, D 3);

/// The aggregate behind [`Mapped::sum`](crate::Mapped::sum).
#[derive(Clone, Copy, Debug)]
pub struct Sum;

impl<V: Summable> Aggregate<V> for Sum {
    type State = V::Total;
    type Output = V;

    const COMMUTATIVE: bool = true;

    #[inline(always)]
    fn heap_size(total: &V::Total) -> Option<usize> {
        V::heap_size(total)
    }

    #[inline(always)]
    fn add(&self, total: &mut V::Total, value: V::At<'_>) {
        V::add(total, V::widen(value));
    }

    #[inline(always)]
    fn merge(&self, total: &mut V::Total, later: V::Total) {
        V::add(total, later);
    }

    #[inline(always)]
    fn finish(&self, total: V::Total) -> Result<V, BoxError> {
        V::narrow(total)
    }
}
