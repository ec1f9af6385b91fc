//! What Heat's reason strings mean. Nothing else looks inside them.

use super::cause::CauseId;
use crate::text::Text;

/// Why a stack or a resource is FAILED.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// An error of its own. Another service's timeout, which ends in "… request timed out", is one.
    Error,
    /// Heat's timeout for the action ran out.
    TimedOut,
    /// A wait condition's own timeout ran out.
    NoSignalInTime,
    /// It was still running when a timeout or another's failure stopped it.
    CutOff,
}

impl Ending {
    pub fn of(reason: &str) -> Self {
        if reason.split(' ').nth(1) == Some("aborted") || reason.ends_with(" cancelled") {
            Self::CutOff
        } else if ["WaitConditionTimeout", "SwiftSignalTimeout"].iter().any(|name| reason.contains(name)) {
            Self::NoSignalInTime
        } else if tells_of_timeout(reason) {
            Self::TimedOut
        } else {
            Self::Error
        }
    }

    pub fn is_timeout(self) -> bool {
        matches!(self, Self::TimedOut | Self::NoSignalInTime)
    }
}

/// Heat's own timeout, here or carried up from a nested stack or an aborted task.
pub fn tells_of_timeout(reason: &str) -> bool {
    let is_legacy = reason.strip_suffix(" timed out").is_some_and(|action| !action.contains(' '));
    reason == "Timed out" || is_legacy || reason.ends_with(": Timed out") || reason.ends_with(" Timed out)")
}

/// A root's reason may be cut short, or say only that something below it was stopped.
pub fn tells_of_cut_off(reason: &str) -> bool {
    reason.contains("cancelled") || reason.contains("aborted")
}

/// A deployment's record was closed by its guest. NO_SIGNAL and a cancelled action close one without it.
pub fn tells_of_signal(reason: &str) -> bool {
    // A failure lists the exit status and each `error_output` as `name : value`.
    reason == "Outputs received" || reason.contains("non-zero status code") || reason.contains(" : ")
}

/// A deployment or a wait condition failed because its guest said so.
pub fn tells_of_guests_failure(reason: &str) -> bool {
    reason.contains("Deployment to server failed") || reason.contains("WaitConditionFailure")
}

pub fn exit_status(reason: &str) -> Option<i32> {
    let (_, rest) = reason.split_once("non-zero status code: ")?;
    rest.split([' ', ',']).next()?.parse().ok()
}

/// The class of another service's error, by the words of Nova, Neutron, Cinder, Octavia, Glance and their clients.
pub fn class_of_error(reason: &str) -> Option<CauseId> {
    const QUOTA: [&str; 6] = [
        "quota exceeded",
        "overquota",
        "exceedsavailablequota",
        "volumelimitexceeded",
        "snapshotlimitexceeded",
        "quota has been met",
    ];
    const HOST: [&str; 3] = ["no valid host", "novalidhost", "exhausted all hosts"];
    const IMAGE: [&str; 5] = [
        "imagenotfound",
        "no images were found",
        "no images matching",
        "can not find requested image",
        "invalid image identifier",
    ];
    // The rest of such a reason is the guest's own text.
    if tells_of_guests_failure(reason) {
        return None;
    }
    let reason = reason.to_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| reason.contains(phrase));
    let is_absent = |after: &str| {
        let predicate = after.split_once(' ').map_or("", |(_name, predicate)| predicate);
        predicate.starts_with("could not be found") || predicate.starts_with("is not active")
    };
    if has_any(&QUOTA) {
        Some(CauseId::QuotaExceeded)
    } else if has_any(&HOST) {
        Some(CauseId::NoValidHost)
    } else if has_any(&IMAGE) || reason.split("image ").skip(1).any(is_absent) {
        Some(CauseId::ImageMissing)
    } else {
        None
    }
}

/// What an event says of a hook.
#[derive(Clone, Debug, PartialEq)]
pub enum HookChange {
    Paused(Text),
    Cleared,
    /// The action timed out or was cancelled during the pause.
    GaveUp,
}

impl HookChange {
    pub fn of(reason: &str) -> Option<Self> {
        match reason.splitn(8, ' ').collect::<Vec<_>>()[..] {
            [_, "paused", "until", "Hook", name, "is", "cleared"] => Some(Self::Paused(Text::shared(name))),
            ["Hook", _, "is", "cleared"] => Some(Self::Cleared),
            ["Failure", "occurred", "while", "waiting."] => Some(Self::GaveUp),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_output_is_a_guests_answer() {
        let reasons = ["errors : disk full", "Deployment cancelled.", "Deploy data available"];
        assert_eq!(reasons.map(tells_of_signal), [true, false, false]);
    }

    #[test]
    fn each_services_error_has_its_class() {
        use CauseId::*;
        for (reason, class) in [
            ("Forbidden: resources.vm: Quota exceeded for cores: Requested 4", Some(QuotaExceeded)),
            ("OverQuotaClient: resources.port: Quota exceeded for resources: ['port'].", Some(QuotaExceeded)),
            ("OverLimit: VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds", Some(QuotaExceeded)),
            ("Quota has been met for resources: Load Balancer", Some(QuotaExceeded)),
            ("Went to status ERROR due to \"Message: No valid host was found. , Code: 500\"", Some(NoValidHost)),
            ("Exceeded maximum number of retries. Exhausted all hosts available", Some(NoValidHost)),
            ("The Image (fedora) could not be found.", Some(ImageMissing)),
            ("Image 5b6e is not active.", Some(ImageMissing)),
            ("resources.image: The Flavor (big) could not be found.", None),
            ("WaitConditionFailure: resources.ready: Disk quota exceeded", None),
        ] {
            assert_eq!(class_of_error(reason), class, "{reason}");
        }
    }

    #[test]
    fn each_of_heats_reasons_has_its_ending() {
        for (reason, ending) in [
            ("Timed out", Ending::TimedOut),
            ("Create timed out", Ending::TimedOut),
            ("resources.nodes: Timed out", Ending::TimedOut),
            ("WaitConditionTimeout: resources.wait: 0 of 1 received", Ending::NoSignalInTime),
            ("CREATE aborted (Task create from SoftwareDeployment Timed out)", Ending::CutOff),
            ("Stack CREATE cancelled", Ending::CutOff),
            ("ConnectTimeout: request timed out", Ending::Error),
            ("ResourceInError: Build of instance 1 aborted: no volume", Ending::Error),
        ] {
            assert_eq!(Ending::of(reason), ending, "{reason}");
        }
    }
}
