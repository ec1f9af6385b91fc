//! Reading small files within a limit, and replacing files whole.

use std::fs::{self, File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::SecretString;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Err(error) = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)) {
        let mend = match error.kind() {
            ErrorKind::PermissionDenied => "; use sudo, or let this user read it",
            ErrorKind::NotFound | ErrorKind::IsADirectory => "; check the path",
            _ => "",
        };
        bail!("cannot read {}: {error}{mend}", path.display());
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
    let write = || {
        // A device, a pipe or a link to one, such as /dev/stdout, must be written to and not replaced.
        if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        let draft = path.with_added_extension("tmp");
        let _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, path)).inspect_err(
            |_| {
                let _ = fs::remove_file(&draft);
            },
        )?;
        File::open(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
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
}
