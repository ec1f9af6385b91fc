//! Logs go to the journal under systemd, and to standard error otherwise.

use std::os::unix::fs::MetadataExt;

use tracing::Level;
use tracing::field::{Field, Visit};
use tracing_journald::{Priority, PriorityMappings};
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{FormatFields, Writer};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const TARGET: &str = env!("CARGO_CRATE_NAME");

pub fn start(default: Level) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|value| !value.trim().is_empty());
    let wanted = wanted.and_then(|value| value.trim().replace("heat-watchdog", TARGET).parse::<Targets>().ok());
    let levels = [Level::TRACE, Level::DEBUG, Level::INFO, Level::WARN, Level::ERROR];
    let level = wanted.and_then(|wanted| levels.into_iter().find(|level| wanted.would_enable(TARGET, level)));
    // Libraries log URLs and headers, so only our own lines are ever written.
    let ours = Targets::new().with_target(TARGET, level.unwrap_or(default));
    let journal = is_under_journal().then(|| tracing_journald::layer().ok()).flatten().map(|journal| {
        let priorities =
            PriorityMappings { info: Priority::Informational, debug: Priority::Debug, ..PriorityMappings::new() };
        journal
            .with_field_prefix(None)
            .with_priority_mappings(priorities)
            .with_syslog_identifier("heat-watchdog".into())
    });
    let stderr = journal.is_none().then(|| {
        tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_target(false)
            .fmt_fields(MessageOnly)
            .log_internal_errors(false)
    });
    tracing_subscriber::registry().with(ours).with(journal).with(stderr).init();
}

/// The variable is inherited, so it counts only if it names our own standard error.
fn is_under_journal() -> bool {
    let ours = std::fs::metadata("/proc/self/fd/2").map(|stream| format!("{}:{}", stream.dev(), stream.ino()));
    ours.is_ok_and(|ours| std::env::var("JOURNAL_STREAM").is_ok_and(|journal| journal == ours))
}

/// The other fields are for the journal's index, and repeat what the message says.
struct MessageOnly;

impl<'w> FormatFields<'w> for MessageOnly {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> std::fmt::Result {
        struct Message(String);
        impl Visit for Message {
            fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
                if field.name() == "message" {
                    self.0 = format!("{value:?}");
                }
            }
        }
        let mut message = Message(String::new());
        fields.record(&mut message);
        writer.write_str(&crate::text::Text::new(message.0))
    }
}
