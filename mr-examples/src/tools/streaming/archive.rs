//! Unpacks the kinds of archive that Hadoop does. Nothing is written outside the directory.

use std::fs::{self, File, Permissions};
use std::io::{BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use mr_core::codec::Codec;
use mr_core::fs::attempt;
use mr_core::{Error, ErrorKind, Result};

use super::wrong_call;

/// Unpacks `file` into the new directory `dir`, by the extension of the name that was `given`.
pub fn unpack(given: &Path, file: &Path, dir: &Path) -> Result<()> {
    let name = given.to_string_lossy().to_ascii_lowercase();
    let is = |extensions: &[&str]| extensions.iter().any(|extension| name.ends_with(extension));
    let file = BufReader::new(attempt("open", file, || File::open(file))?);
    attempt("create", dir, || fs::create_dir(dir))?;
    if is(&[".zip", ".jar"]) {
        let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
        archive
            .file_names()
            .try_for_each(|name| check_inside(Path::new(&*name.map_err(damaged)?)))?;
        archive.extract(dir).map_err(damaged)
    } else if is(&[".tar.gz", ".tgz"]) {
        untar(Codec::Gzip.decoder(file)?, dir)
    } else if is(&[".tar"]) {
        untar(file, dir)
    } else {
        Err(wrong_call("an archive's name must end in .zip, .jar, .tar, .tar.gz or .tgz"))
    }
}

fn untar(file: impl Read, dir: &Path) -> Result<()> {
    for entry in tar::Archive::new(file).entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = entry.path()?.into_owned();
        check_inside(&path)?;
        // This refuses a path that leads out through a link.
        entry.unpack_in(dir).map_err(damaged)?;
        let unpacked = dir.join(path.components().collect::<std::path::PathBuf>());
        if unpacked.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            // It is yet to be filled, and to be emptied.
            fs::set_permissions(unpacked, Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

/// The libraries would skip such an entry, or move it, and say nothing.
fn check_inside(entry: &Path) -> Result<()> {
    if entry.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Ok(());
    }
    Err(damaged(format!("its entry {} is outside it", entry.display())))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("cannot unpack the archive: {cause}"))
}
