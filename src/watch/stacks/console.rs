//! Reduces a console log to the known phrases in its latest boot. The log's own text goes no further.

use std::sync::LazyLock;

use config::{Config, File, FileFormat};

use crate::model::observation::{BootSigns, ConsolePhrase};
use crate::settings::Signature;

const MAX_BYTES: usize = 256 * 1024;
/// The first thing that a firmware or a kernel prints.
const BOOT_MARKS: [&str; 3] = ["SeaBIOS (version", "] Linux version ", "] Booting Linux on "];

const BOOTED: [&str; 4] = ["login:", "Cloud-init v.", "Reached target Multi-User", "Reached target multi-user"];
/// Ignition's, CirrOS's and cloud-init's words for a metadata service that answered.
const FETCHED_METADATA: [&str; 4] =
    ["GET result: OK", "successful after", "Datasource DataSourceOpenStack", "Datasource DataSourceEc2"];

static BUILT_IN: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let file = File::from_str(include_str!("signatures.toml"), FileFormat::Toml);
    Config::builder()
        .add_source(file)
        .build()
        .and_then(|config| config.get("signature"))
        .expect("signatures.toml is valid")
});

fn latest_boot(log: &str) -> String {
    let mut log = without_colours(&log[log.ceil_char_boundary(log.len().saturating_sub(MAX_BYTES))..]);
    log.split_off(BOOT_MARKS.iter().filter_map(|mark| log.rfind(mark)).max().unwrap_or(0))
}

pub fn boot_signs(log: &str) -> BootSigns {
    let boot = latest_boot(log);
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| boot.contains(phrase));
    BootSigns { has_booted: has_any(&BOOTED), has_metadata: has_any(&FETCHED_METADATA) }
}

/// At most one sighting for each cause. The operator's signatures come first.
pub fn scan(log: &str, operators: &[Signature]) -> Vec<ConsolePhrase> {
    let boot = latest_boot(log);
    let mut sightings: Vec<ConsolePhrase> = Vec::new();
    for signature in operators.iter().chain(BUILT_IN.iter()) {
        let Some(last) = boot.rfind(&signature.phrase) else { continue };
        let is_repeated = boot.matches(&signature.phrase).count() >= signature.repeats.map_or(1, |count| count.0);
        let is_cleared = signature.cleared_by.iter().any(|phrase| boot[last..].contains(phrase));
        if is_repeated && !is_cleared && sightings.iter().all(|known| known.cause != signature.cause.0) {
            sightings.push(ConsolePhrase { cause: signature.cause.0, phrase: signature.phrase.as_str().into() });
        }
    }
    sightings
}

/// Nova strips the escape character and leaves the rest of each code, such as `[0;32m`.
fn without_colours(log: &str) -> String {
    let mut pieces = log.split('[');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_numbers = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        match after_numbers.strip_prefix('m').filter(|_| after_numbers.len() < piece.len()) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["[", piece]),
        }
    }
    plain.replace('\x1b', "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::cause::CauseId::{self, *};

    fn causes(log: &str) -> Vec<CauseId> {
        scan(log, &[]).into_iter().map(|sighting| sighting.cause).collect()
    }

    #[test]
    fn only_the_latest_boot_counts() {
        let panic = "[ 2.1] Kernel [0;31mpanic[0m - not syncing: VFS\n";
        assert_eq!(causes(panic), [GuestBootFailed]);
        assert_eq!(causes(&format!("{panic}[    0.000000] Linux version 6.1\nlogin:")), []);
    }

    #[test]
    fn what_a_healthy_boot_prints_too_must_repeat_and_not_be_cleared() {
        let attempt = "ignition[7]: GET error: dial tcp: connect: network is unreachable\n";
        assert_eq!(causes(attempt), []);
        assert_eq!(causes(&attempt.repeat(8)), [GuestNetworkFailed]);
        assert_eq!(causes(&format!("{}ignition[7]: GET result: OK\n", attempt.repeat(8))), []);
    }

    #[test]
    fn a_guest_that_gave_up_on_its_metadata_boots_on_and_has_not_recovered() {
        let warning = "No active metadata service found\nCloud-init v. 23 running 'modules:final'\n";
        assert_eq!(causes(warning), []);
        for gave_up in [
            &format!("{warning}Cloud-init v. 23 finished. Datasource DataSourceNone."),
            "failed to read iid from metadata. tried 20",
            "Ignition: no config provided by user",
        ] {
            let log = format!("{gave_up}\nguest login: ");
            assert_eq!(causes(&log), [GuestNetworkFailed], "{gave_up}");
            assert_eq!(boot_signs(&log), BootSigns { has_booted: true, has_metadata: false });
        }
    }

    #[test]
    fn cloud_init_finishing_does_not_clear_a_failed_script() {
        assert_eq!(causes("Failed to run module scripts-user\nCloud-init v. 23 finished at Mon"), [GuestScriptFailed]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn nothing_of_the_log_itself_comes_out(before in "\\PC{0,60}", after in "\\PC{0,60}") {
            let sightings = scan(&format!("{before}\nNo bootable device\n{after}"), &[]);
            prop_assert_eq!(sightings, [ConsolePhrase { cause: GuestBootFailed, phrase: "No bootable device".into() }]);
        }
    }
}
