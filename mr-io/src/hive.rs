//! Hive's partition directories, such as `date=2026-01-01/`, each of which gives its files a column.

use std::ffi::OsStr;
use std::path::{Component, Path};

use percent_encoding::{percent_decode, percent_encode_byte};

/// The value that stands for null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// What Hive escapes beside control characters, and what Windows forbids in a name.
const SPECIAL: &str = "\"#%'*/:=?\\{[]^<>|";

/// The name and the value, still escaped, of a directory such as `date=2026-01-01`.
fn split(directory: &OsStr) -> Option<(&[u8], &[u8])> {
    let bytes = directory.as_encoded_bytes();
    let at = memchr::memchr(b'=', bytes).filter(|&at| at > 0)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

/// Whether a directory of this name gives a column.
pub fn is_partition(directory: &OsStr) -> bool {
    split(directory).is_some()
}

/// The columns that the directories in the path of `file` give, each with its value or `None` for
/// a null. Of two with one name, the inner one counts.
pub fn columns(file: &Path) -> Vec<(String, Option<Vec<u8>>)> {
    let mut directories = Vec::new();
    for component in file.parent().into_iter().flat_map(Path::components) {
        match component {
            Component::Normal(name) => directories.push(name),
            Component::ParentDir => _ = directories.pop(),
            _ => {}
        }
    }
    let mut columns = Vec::<(String, _)>::new();
    for (name, value) in directories.into_iter().filter_map(split) {
        let name = percent_decode(name).decode_utf8_lossy().into_owned();
        columns.retain(|(outer, _)| *outer != name);
        columns.push((name, (value != NULL).then(|| percent_decode(value).collect())));
    }
    columns
}

/// Appends the directory for a column's value, with a `/` after it.
pub fn push_directory(path: &mut impl Extend<u8>, name: &str, value: Option<&[u8]>) {
    // Readers skip a directory that starts with a dot.
    escape(path, name.as_bytes(), name.starts_with('.'));
    path.extend(*b"=");
    match value {
        Some(value) => escape(path, value, value == NULL),
        None => path.extend(NULL.iter().copied()),
    }
    path.extend(*b"/");
}

fn escape(path: &mut impl Extend<u8>, text: &[u8], mut escapes_next: bool) {
    // It is called for each row, and most text stands for itself.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() | matches!(byte, b'_' | b'-' | b'.');
    if !escapes_next && text.iter().all(is_plain) {
        return path.extend(text.iter().copied());
    }
    for chunk in text.utf8_chunks() {
        for byte in chunk.valid().bytes() {
            let is_special = !byte.is_ascii_alphanumeric()
                && (byte.is_ascii_control() || SPECIAL.as_bytes().contains(&byte));
            match std::mem::take(&mut escapes_next) || is_special {
                true => path.extend(percent_encode_byte(byte).bytes()),
                false => path.extend([byte]),
            }
        }
        path.extend(chunk.invalid().iter().flat_map(|&byte| percent_encode_byte(byte).bytes()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_is_one_directory_that_reads_back() {
        let cases: [(Option<&[u8]>, &str); 6] = [
            (Some(b"08:30 a/b=c%"), "k=08%3A30 a%2Fb%3Dc%25/"),
            (Some("../小米\n".as_bytes()), "k=..%2F小米%0A/"),
            (Some(b"\xff\0"), "k=%FF%00/"),
            (Some(b""), "k=/"),
            (None, "k=__HIVE_DEFAULT_PARTITION__/"),
            (Some(NULL), "k=%5F_HIVE_DEFAULT_PARTITION__/"),
        ];
        for (value, expected) in cases {
            let mut path = Vec::new();
            push_directory(&mut path, "k", value);
            assert_eq!(str::from_utf8(&path), Ok(expected));
            let file = format!("k=outer/j=1/../{expected}a=b.csv");
            assert_eq!(columns(file.as_ref()), [("k".into(), value.map(Vec::from))]);
        }
    }
}
