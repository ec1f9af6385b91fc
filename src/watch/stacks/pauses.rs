//! Finds out whether a group in which nothing runs is pausing between the batches of a rolling update.

use super::Watcher;
use crate::cloud::Result;
use crate::model::observation::Run;

impl Watcher {
    /// `before` is the last read of the same action.
    pub(super) async fn add_pauses(&self, _run: &mut Run, _before: Option<&Run>) -> Result<()> {
        Ok(())
    }
}
