//! One versioned JSON file, replaced whole, so that a kill at any moment leaves the old state or the new.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, anyhow};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{self, MIB};
use crate::model::versioned::{self, Unusable};

const MAX_WRITTEN_BYTES: u64 = 32 * MIB;
const MAX_READ_BYTES: u64 = 2 * MAX_WRITTEN_BYTES;

pub trait Stored: Default + Clone + Serialize + DeserializeOwned {
    const VERSION: u64;

    /// Drops its oldest part, for a file that would be too large.
    fn shrink(&mut self);
}

#[derive(Default)]
pub struct Store<T> {
    /// None if it is never to be written.
    path: Option<PathBuf>,
    value: Mutex<T>,
    is_unsaved: AtomicBool,
    has_warned: AtomicBool,
}

enum NotLoaded {
    Damaged(anyhow::Error),
    /// Newer, or out of reach: it may be whole, so it must be left alone.
    NotOurs(anyhow::Error),
}

fn load<T: Stored>(path: &Path) -> Result<T, NotLoaded> {
    if path.metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)) {
        return Ok(T::default());
    }
    let bytes = files::read(path, MAX_READ_BYTES).map_err(NotLoaded::NotOurs)?;
    versioned::parse(&bytes, T::VERSION).map_err(|why| {
        let error = anyhow!("cannot use {}: {why}", path.display());
        if matches!(why, Unusable::Newer { .. }) { NotLoaded::NotOurs(error) } else { NotLoaded::Damaged(error) }
    })
}

impl<T: Stored> Store<T> {
    /// Sets a damaged file aside, and leaves one that is not ours untouched.
    pub fn open(path: PathBuf) -> Self {
        let (value, is_writable) = match load(&path) {
            Ok(value) => (value, true),
            Err(NotLoaded::Damaged(error)) => {
                let aside = path.with_added_extension("damaged");
                let moved = std::fs::rename(&path, &aside);
                match &moved {
                    Ok(()) => tracing::warn!("{error}; it is set aside as {}, and a new one begins", aside.display()),
                    Err(why) => tracing::warn!("{error}, and cannot be set aside ({why}); nothing is saved to it"),
                }
                (T::default(), moved.is_ok())
            }
            Err(NotLoaded::NotOurs(error)) => {
                tracing::warn!("{error}. It is left untouched, and nothing is saved to it");
                (T::default(), false)
            }
        };
        Self { path: is_writable.then_some(path), value: Mutex::new(value), ..Self::default() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        match load(path) {
            Ok(value) => Ok(Self { value: Mutex::new(value), ..Self::default() }),
            Err(NotLoaded::Damaged(error)) => Err(anyhow!("{error}; the daemon sets it aside when it next starts")),
            Err(NotLoaded::NotOurs(error)) => Err(error),
        }
    }

    pub fn value(&self) -> MutexGuard<'_, T> {
        self.value.lock()
    }

    /// `change` returns whether it changed anything worth saving.
    pub fn change(&self, change: impl FnOnce(&mut T) -> bool) {
        self.is_unsaved.fetch_or(change(&mut self.value()), Relaxed);
    }

    /// A failure is logged once, and tried again at the next call.
    pub fn save(&self) {
        let Some(path) = &self.path else { return };
        if !self.is_unsaved.swap(false, Relaxed) {
            return;
        }
        match self.encode().and_then(|bytes| files::replace(path, &bytes)) {
            Ok(()) if self.has_warned.swap(false, Relaxed) => tracing::info!("{} can be written again", path.display()),
            Ok(()) => {}
            Err(error) => {
                self.is_unsaved.store(true, Relaxed);
                if !self.has_warned.swap(true, Relaxed) {
                    tracing::warn!("{error:#}; the state is kept in memory until it can be saved");
                }
            }
        }
    }

    fn encode(&self) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u64,
            #[serde(flatten)]
            value: &'a T,
        }
        // A copy, so that readers do not wait for the encoding.
        let mut value = self.value().clone();
        loop {
            let bytes = serde_json::to_vec(&Versioned { version: T::VERSION, value: &value })?;
            if bytes.len() as u64 <= MAX_WRITTEN_BYTES {
                return Ok(bytes);
            }
            value.shrink();
        }
    }
}
