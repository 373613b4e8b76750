//! Lets all threads change the numbers in a slice that one of them owns.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64};

pub(crate) trait AsAtomic: Sized {
    type Atomic;

    fn as_atomic(numbers: &mut [Self]) -> &[Self::Atomic];
}

macro_rules! as_atomic {
    ($($number:ty => $atomic:ty),*) => {$(
        impl AsAtomic for $number {
            type Atomic = $atomic;

            fn as_atomic(numbers: &mut [Self]) -> &[$atomic] {
                // SAFETY: an atomic has the size and the valid bits of its number. The slice is
                // borrowed mutably, so nothing else reads or writes it meanwhile.
                let (before, atomics, _) = unsafe { numbers.align_to_mut() };
                assert!(before.is_empty(), "the numbers are aligned to their size");
                atomics
            }
        }
    )*};
}

as_atomic!(u32 => AtomicU32, u64 => AtomicU64);

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn what_threads_store_is_in_the_numbers() {
        let mut numbers = [1_u32, 2, 3];
        let atomics = u32::as_atomic(&mut numbers[1..]);
        std::thread::scope(|scope| {
            for atomic in atomics {
                scope.spawn(|| atomic.fetch_add(10, Relaxed));
            }
        });
        assert_eq!(numbers, [1, 12, 13]);
    }
}
