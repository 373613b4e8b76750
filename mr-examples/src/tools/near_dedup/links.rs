//! Finds similar signatures: those that share a band meet in a bucket, and are compared there.

use mr_core::cli::JobArgs;
use mr_core::{Dataset, Result, SortKey, Writable};

use super::components::Links;
use super::documents::Document;
use super::hash::absorb;
use super::minhash::{HASHES, Signature, agreement};
use super::{Signed, stage};

/// Fewer bytes in a band would fill the buckets of a large corpus with unrelated documents.
const LEAST_ROWS: usize = 4;
const MOST_BANDS: usize = HASHES / LEAST_ROWS;
/// A member of a bucket is compared with at most this many before it.
const WINDOW: usize = 64;

/// How signatures are cut into bands, and when two are similar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Banding {
    /// The places in a band.
    rows: usize,
    least_agreement: usize,
}

impl Banding {
    /// The longest bands in which nine of ten pairs at the threshold still meet.
    pub fn new(threshold: f64) -> Self {
        // `powi` may round differently on another machine.
        let power = |base: f64, exponent| std::iter::repeat_n(base, exponent).product::<f64>();
        let missed = |rows| power(1.0 - power(threshold, rows), HASHES / rows);
        let rows = (LEAST_ROWS..=HASHES).rfind(|&rows| missed(rows) <= 0.1).unwrap_or(LEAST_ROWS);
        Banding { rows, least_agreement: (threshold * HASHES as f64).ceil() as usize }
    }

    fn bands(self) -> std::ops::Range<usize> {
        0..HASHES / self.rows
    }

    /// A hash of the band's bytes, with its number in the low bits.
    fn bucket(self, signature: &Signature, band: usize) -> u64 {
        let bytes = &signature[band * self.rows..][..self.rows];
        let number = |bytes: &[u8]| bytes.iter().fold(0, |it, &byte| it << 8 | u128::from(byte));
        let hash = bytes.chunks(size_of::<u128>()).map(number).fold(0, absorb);
        hash.wrapping_mul(MOST_BANDS as u64) + band as u64
    }
}

/// A bucket is in the order of its signatures, so that similar ones are close however large it is.
#[derive(Writable, SortKey)]
#[mr(group_by(bucket))]
struct Member {
    bucket: u64,
    /// Rotated to end with the bucket's band, so that each band has an order of its own.
    signature: Signature,
}

/// Links that connect the same documents as all similar pairs that were found do.
pub fn find(
    common: &JobArgs,
    signed: &Dataset<Document, Signed>,
    banding: Banding,
) -> Result<Links> {
    // Most buckets have one member, so signatures are sent only to the others.
    let buckets = stage(common, "bands").map(signed, |(document, signed), out| {
        if let Signed::First(signature) = signed {
            banding.bands().for_each(|band| out.emit(banding.bucket(&signature, band), document));
        }
    });
    let shared = common.store(buckets.reduce(|bucket, members, out| {
        let mut members = members.values();
        if let (Some(first), Some(second)) = (members.next(), members.next()) {
            let band = 1_u32 << (bucket % MOST_BANDS as u64);
            [first, second].into_iter().chain(members).for_each(|member| out.emit(member, band));
        }
    }))?;

    let bands = stage(common, "candidates")
        .map(&shared, |(document, band), out| out.emit(document, (band, None::<Signature>)))
        .map(signed, |(document, signed), out| {
            if let Signed::First(signature) = signed {
                out.emit(document, (0, Some(signature)));
            }
        });
    let candidates = common.store(bands.reduce(|document, parts, out| {
        let mut bands = 0_u32;
        for (band, signature) in parts.values() {
            bands |= band;
            signature.filter(|_| bands != 0).inspect(|&it| out.emit(document, (bands, it)));
        }
    }))?;
    drop(shared);

    let members = stage(common, "compare").map(&candidates, |(document, (bands, whole)), out| {
        for band in banding.bands().filter(|band| bands >> band & 1 == 1) {
            let mut member = Member { bucket: banding.bucket(&whole, band), signature: whole };
            member.signature.rotate_left((band + 1) * banding.rows);
            out.emit(member, document);
        }
    });
    common.store(members.reduce(|_, members, out| {
        let mut window = Window::default();
        while let Some((Member { signature, .. }, document)) = members.next() {
            window.add(signature, document, banding, |later, earlier| out.emit(later, earlier));
        }
    }))
}

/// The last members of a bucket.
#[derive(Default)]
struct Window {
    signatures: Vec<Signature>,
    /// For each, the first document that it is known to be connected to.
    firsts: Vec<Document>,
    added: usize,
}

impl Window {
    /// Links a member to each cluster that holds a similar one, so a bucket has fewer links than
    /// members. They lead to a cluster's first document, which keeps paths short.
    fn add(
        &mut self,
        signature: Signature,
        mut first: Document,
        banding: Banding,
        mut link: impl FnMut(Document, Document),
    ) {
        for (index, other) in self.signatures.iter().enumerate() {
            let theirs = self.firsts[index];
            if theirs != first && agreement(&signature, other) >= banding.least_agreement {
                let later = first.max(theirs);
                first = first.min(theirs);
                link(later, first);
                self.firsts.iter_mut().for_each(|it| *it = if *it == later { first } else { *it });
            }
        }
        if self.added < WINDOW {
            self.signatures.push(signature);
            self.firsts.push(first);
        } else {
            let oldest = self.added % WINDOW;
            (self.signatures[oldest], self.firsts[oldest]) = (signature, first);
        }
        self.added += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_follow_the_threshold() {
        let rows = [0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0].map(|it| Banding::new(it).rows);
        assert_eq!(rows, [4, 4, 6, 8, 14, 21, 128]);
    }

    #[test]
    fn a_member_joins_each_cluster_that_it_is_similar_to() {
        // Neighbours in `shift` agree in 112 places, and all others in at most 96.
        let signature = |shift: usize| std::array::from_fn(|at| u8::from(at < 16 * shift));
        let (mut window, mut links) = (Window::default(), Vec::new());
        for (document, shift) in [(1, 8), (5, 0), (4, 2), (6, 1), (2, 0), (7, 5)] {
            window.add(signature(shift), document, Banding::new(0.8), |a, b| links.push((a, b)));
        }
        assert_eq!(links, [(6, 5), (5, 4), (4, 2)]);
    }
}
