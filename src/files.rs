//! Reading small files within a limit, and replacing files whole.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::SecretString;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
const DRAFT_PREFIX: &str = ".heat-watchdog-draft-";

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
        let advice = match error.kind() {
            ErrorKind::PermissionDenied => "; use sudo, or let this user read it",
            ErrorKind::NotFound | ErrorKind::IsADirectory => "; check the path",
            _ => "",
        };
        bail!("cannot read {}: {error}{advice}", path.display());
    }
    ensure!(bytes.len() as u64 <= limit, "{} is over the limit of {} KiB; check the path", path.display(), limit / KIB);
    Ok(bytes)
}

/// Reads text as editors save it: with a byte-order mark, CRLF, or in UTF-16.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(&read(path, limit)?).ok_or_else(|| anyhow!("{} is not UTF-8 text; save it as UTF-8", path.display()))
}

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).ok()?,
    };
    Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The one line of a password or token file.
pub fn read_secret(path: &Path) -> Result<SecretString> {
    let text = read_text(path, 64 * KIB)?;
    let secret = text.trim_matches('\n');
    ensure!(
        !secret.trim().is_empty() && !secret.contains('\n'),
        "{} must hold the secret alone, on one line",
        path.display()
    );
    Ok(secret.into())
}

/// Replaces a file so that a crash at any moment leaves the old one or the new. Only its owner can read it.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    write_whole(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
    // A device or a pipe must be written to, not replaced. So must /dev/stdout when it leads to a file.
    if is_descriptor || path.metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    // A link stays, and the file that it leads to is replaced.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(Path::new("/"));
    let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    File::open(folder)?.sync_all()
}

/// Removes the drafts that a kill in the middle of [`replace`] has left in a folder of our own.
pub fn remove_drafts(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyday_encodings_read_alike() {
        let utf16: Vec<u8> = "\u{feff}a\r\né\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["a\né\n".as_bytes(), "\u{feff}a\r\né\r\n".as_bytes(), &utf16] {
            assert_eq!(decode(bytes).unwrap(), "a\né\n");
        }
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert!(read(Path::new("/dev/zero"), KIB).unwrap_err().to_string().contains("limit of 1 KiB"));
    }

    #[test]
    fn replacing_leaves_one_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.json");
        replace(&path, b"old").unwrap();
        replace(&path, b"new").unwrap();
        assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"new".to_vec(), 1));
    }

    #[test]
    fn replacing_keeps_a_link_and_spares_a_neighbour() {
        let folder = tempfile::tempdir().unwrap();
        let [real, link, neighbour] = ["real", "link", "link.tmp"].map(|name| folder.path().join(name));
        fs::write(&real, "old").unwrap();
        fs::write(&neighbour, "mine").unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let reader_of_old = File::open(&real).unwrap();
        replace(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"new");
        assert_eq!(fs::read(&neighbour).unwrap(), b"mine");
        assert_eq!(std::io::read_to_string(reader_of_old).unwrap(), "old", "it was written in place");
    }
}
