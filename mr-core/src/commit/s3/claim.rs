//! Takes prefixes that hold nothing, and completes a job's uploads there.

use mr_io::Result;
use mr_io::location::{MANIFEST, SUCCESS};
use mr_io::s3::Key;

use super::area::Area;
use super::store::Uploaded;
use super::{check_unused, in_parallel, taken, tidy};
use crate::commit::manifest::Manifest;
use crate::commit::{S3_SCRATCH, S3_STAGING};

/// A prefix that is to be one job's alone: an output, or a partition of a table.
pub(super) struct Claim {
    dir: Key,
    /// The object by which it is taken.
    lock: Key,
    success: Key,
    pages: Vec<Key>,
}

impl Claim {
    /// For files that have these `names` in `dir`.
    pub fn new<'n>(dir: Key, names: impl Iterator<Item = &'n str>) -> Result<Claim> {
        let pages = Manifest::of(names).pages();
        let pages = pages.iter().map(|page| dir.join(page)).collect::<Result<_>>()?;
        Ok(Claim { lock: dir.join(MANIFEST)?, success: dir.join(SUCCESS)?, pages, dir })
    }

    fn take(&self, job: &str) -> Result<()> {
        match self.lock.claim(job)? {
            // Checked again, since the job may have run for hours.
            true => check_unused(&self.dir, &[S3_STAGING, S3_SCRATCH, MANIFEST]),
            false => Err(taken(&self.dir)),
        }
    }
}

/// Takes all `claims`, and makes `files` appear. `unclaimed` are those under none, such as a table's
/// `_rejects`. `last_check` can read them, and may call it off before any `_SUCCESS` is written.
/// After an error, nothing of the job is left.
pub(super) fn publish(
    area: &Area,
    claims: &[Claim],
    unclaimed: &[Key],
    files: &[Uploaded],
    last_check: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let release = || {
        in_parallel(claims, |claim| match claim.lock.is_claimed_by(area.job())? {
            true => claim.lock.remove(),
            false => Ok(()),
        })
    };
    // In order, so that one of two jobs that want the same prefixes gets them all.
    if let Err(error) = claims.iter().try_for_each(|claim| claim.take(area.job())) {
        tidy(&area.files, release);
        return Err(error);
    }

    let pages: Vec<_> = claims.iter().flat_map(|claim| &claim.pages).collect();
    let complete = || {
        in_parallel(unclaimed, |key| {
            key.claim(area.job())?.then_some(()).ok_or_else(|| taken(key))
        })?;
        in_parallel(files, |file| file.complete(area))?;
        // Nothing is overwritten here, but a copy of the output may be.
        in_parallel(&pages, |page| page.put(Vec::new()))?;
        last_check()?;
        in_parallel(claims, |claim| claim.success.put(Vec::new()))
    };
    let withdraw = || {
        // Someone may have cleared the prefix, and given it to another job.
        for claim in claims {
            if !claim.lock.is_claimed_by(area.job())? {
                return release();
            }
        }
        // A request that failed may still have taken effect.
        in_parallel(claims, |claim| claim.success.remove())?;
        area.remove()?;
        in_parallel(files, |file| {
            let key = area.key(&file.upload.name)?;
            // One that is under no claim may be another job's.
            if key.is_claimed_by(area.job())? { key.remove() } else { Ok(()) }
        })?;
        in_parallel(&pages, |page| page.remove())?;
        release()
    };
    complete().inspect_err(|_| tidy(&area.files, withdraw))?;
    area.forget(files.iter().map(|file| &file.upload));
    Ok(())
}
