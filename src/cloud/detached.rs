//! Blocking work that may never end, such as a login program.

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

static THREADS: Semaphore = Semaphore::const_new(32);

/// Runs it on a thread of its own. In the runtime's small pool, hung work would soon starve Heat's name lookups.
pub async fn detached<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let permit = THREADS.try_acquire().context("too many earlier login programs have not ended; end them")?;
    let (runtime, (sender, receiver)) = (Handle::current(), oneshot::channel());
    std::thread::Builder::new().spawn(move || {
        let (_permit, _inside) = (permit, runtime.enter());
        let _ = sender.send(work());
    })?;
    Ok(receiver.await?)
}
