//! Keeps the man pages, the completions, the example settings and the README in step with the code.

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use super::{Cli, demo};
use crate::judge::judge;
use crate::model::observation::recording;
use crate::outputs::terminal::{self, Screen};
use crate::settings::Settings;
use crate::settings::load::Sources;
use crate::testing::assert_golden;

const EXAMPLE: &str = include_str!("../../etc/heat-watchdog.toml");

#[test]
fn the_commands_man_pages_are_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    for command in std::iter::once(&cli).chain(cli.get_subcommands()) {
        let man = Man::new(command.clone()).section("8").source("heat-watchdog");
        let mut roff = Vec::new();
        man.render(&mut roff).unwrap();
        // The generator refers to every subcommand in section 1, and names the release.
        let roff = String::from_utf8(roff).unwrap().replace("(1)", "(8)");
        let roff =
            roff.split(".SH VERSION").next().unwrap().to_owned() + ".SH \"SEE ALSO\"\n.BR heat\\-watchdog.toml (5)\n";
        assert_golden(&format!("packaging/man/{}", man.get_filename()), &roff);
    }
}

#[test]
fn the_settings_man_page_is_current() {
    let head = ".TH heat-watchdog.toml 5 \"\" heat-watchdog\n.SH NAME\nheat\\-watchdog.toml \\- settings of heat\\-watchdog\n\
                .SH DESCRIPTION\n.nf\n";
    let lines = EXAMPLE.lines().map(|line| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")));
    let roff = format!("{head}{}.fi\n.SH \"SEE ALSO\"\n.BR heat\\-watchdog (8)\n", lines.collect::<String>());
    assert_golden("packaging/man/heat-watchdog.toml.5", &roff);
}

#[test]
fn the_completions_are_current() {
    for (shell, file) in
        [(Shell::Bash, "heat-watchdog.bash"), (Shell::Zsh, "_heat-watchdog"), (Shell::Fish, "heat-watchdog.fish")]
    {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "heat-watchdog", &mut script);
        // For bash, the generator spells the hyphen of our name in two ways, and so never finds a subcommand.
        let script = String::from_utf8(script).unwrap().replace("heat__subcmd__watchdog", "heat__watchdog");
        assert_golden(&format!("packaging/completions/{file}"), &script);
    }
}

#[test]
fn bash_completes_the_flags_of_every_subcommand() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/completions/heat-watchdog.bash");
    let complete = r#". "$0"; COMP_WORDS=(heat-watchdog "$1" --os-r); COMP_CWORD=2
                      _heat__watchdog heat-watchdog --os-r "$1"; echo "${COMPREPLY[@]}""#;
    for command in Cli::command().get_subcommands().map(clap::Command::get_name) {
        let output = std::process::Command::new("bash").args(["-c", complete, script, command]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "--os-region-name\n", "{command}");
    }
}

fn load(text: &str) -> Settings {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Sources { file: Some(file.path().into()), ..Sources::default() }.load().unwrap()
}

#[test]
fn the_example_settings_parse_as_shipped_and_with_every_setting_switched_on() {
    assert!(load(EXAMPLE).allowance.is_empty());
    // A setting is commented out with no space after the mark, and prose with one.
    let lines =
        EXAMPLE.lines().map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    let text = lines.collect::<Vec<_>>().join("\n");
    let on: Settings = crate::testing::scenes::settings(&text);
    assert_eq!((on.allowance.len(), on.evidence.signature.len()), (1, 1));
    let defaults = Settings::default();
    assert_eq!((on.verdict, on.poll), (defaults.verdict, defaults.poll));
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let printed = terminal::report(&demo::silent_hang(&Settings::default()).unwrap(), Screen::PLAIN);
    assert_golden("tests/golden/demo.txt", &printed);
    assert!(include_str!("../../README.md").contains(&printed), "paste tests/golden/demo.txt into the README");
}

#[test]
fn every_shipped_recording_has_a_golden_text() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli/demo");
    // The others are the cluster, and the survey, which has golden files of its own.
    assert_eq!(folder.read_dir().unwrap().count(), demo::RECORDINGS.len() + 2);
    let (cluster, time) = demo::stuck_cluster().unwrap();
    let report = crate::judge::clusters::judge(&cluster, time, Settings::default().rules());
    assert_golden("tests/golden/recordings/cluster.txt", &terminal::report(&report, Screen::PLAIN));
    for recording in demo::RECORDINGS {
        let (observation, time) = demo::replay(recording).unwrap();
        let printed = terminal::report(&judge(&observation, time, Settings::default().rules()), Screen::PLAIN);
        assert_golden(&format!("tests/golden/recordings/{}.txt", observation.stack.name), &printed);
    }
}

/// The fixture is what the first release wrote, and must never be rewritten.
#[test]
fn a_version_1_recording_opens_whole() {
    let json = include_str!("../../tests/fixtures/recording-1.json");
    let observation = recording::parse(json).unwrap();
    crate::testing::assert_holds(
        &serde_json::to_value(&observation).unwrap(),
        &serde_json::from_str::<serde_json::Value>(json).unwrap()["observation"],
    );
    let report = judge(&observation, observation.observed_at, Settings::default().rules());
    assert_eq!((report.blockers[0].path.as_str(), report.causes.len()), ("kube_masters/0/master_config_deployment", 2));
}

/// This fixture must never be rewritten either.
#[test]
fn a_version_2_recording_opens_whole() {
    let json = include_str!("../../tests/fixtures/recording-2.json");
    let recording::Recorded::Cluster(cluster) = recording::parse_any(json).unwrap() else { panic!("it is a stack's") };
    crate::testing::assert_holds(
        &serde_json::to_value(&cluster).unwrap(),
        &serde_json::from_str::<serde_json::Value>(json).unwrap()["cluster"],
    );
    let report = crate::judge::clusters::judge(&cluster, cluster.observed_at, Settings::default().rules());
    assert_eq!(report.causes[0].id.to_string(), "quota_exceeded");
}
