use std::fs;
use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::model::report::Kind;

fn load(files: &[(&str, &str)], sources: Sources) -> Result<Settings, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("conf.d")).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    Sources { file: Some(folder.path().join("main.toml")), ..sources }.load().map_err(|error| format!("{error:#}"))
}

fn error_of(text: &str) -> String {
    load(&[("main.toml", ""), ("conf.d/site.toml", text)], Sources::default()).err().expect("it should be refused")
}

#[test]
fn later_layers_win_and_rules_add_up() {
    let files = [
        ("main.toml", "poll = {interval = '1s', concurrency = 1, requests_per_second = 1}\n[[allowance]]\nwait = '1m'"),
        ("conf.d/b.toml", "poll.concurrency = 3\n[[allowance]]\nwait = '3m'"),
        ("conf.d/a.toml", "poll.concurrency = 2\n[[allowance]]\nwait = '2m'"),
        ("conf.d/a.toml.rpmsave", "not settings"),
    ];
    let variables = [("POLL__INTERVAL", "2s"), ("POLL__REQUESTS_PER_SECOND", "7"), ("STACKS__EXCLUDE__NAMES", "a, b*")];
    let sources = Sources {
        variables: variables.map(|(key, value)| (format!("HEAT_WATCHDOG_{key}"), value.to_owned())).into(),
        flags: vec![("--poll-interval", "poll.interval", "3s".into())],
        ..Sources::default()
    };
    let settings = load(&files, sources).unwrap();
    let poll = &settings.poll;
    assert_eq!((poll.interval.0.as_secs(), poll.concurrency.0, poll.requests_per_second.0), (3, 3, 7));
    assert_eq!(settings.allowance.iter().map(|rule| rule.wait.0.as_secs()).collect::<Vec<_>>(), [60, 120, 180]);
    assert!(settings.stacks.exclude.names[1].matches("bee"));
}

#[test]
fn a_file_as_people_type_it_reads_like_a_clean_one() {
    let text = "\u{feff}[Poll]\r\nInterval = \" 5M \"\r\nconcurrency = \"8\"\r\n[cloud]\r\nsingle-project = \"True\"\r\n\
                auth_url = \"HTTP://keystone:5000/v3/\"\r\n[verdict]\r\nallowance_share = \"20%\"\r\n\
                [allowance]\r\nkind = \"Wait-Condition\"\r\nwait = \"1h 30min\"\r\n";
    let settings = load(&[("main.toml", text)], Sources::default()).unwrap();
    assert_eq!((settings.poll.interval.0, settings.poll.concurrency.0), (Duration::from_secs(300), 8));
    assert!(settings.cloud.single_project);
    assert_eq!(settings.cloud.auth_url.unwrap().to_string(), "http://keystone:5000/v3");
    assert_eq!(settings.verdict.allowance_share.0, 0.2);
    assert_eq!(settings.allowance[0].kind.unwrap().0, Kind::WaitCondition);
}

#[test]
fn an_error_names_the_file_the_key_and_the_mend() {
    for (text, key, mend) in [
        ("[poll]\nintervall = '5s'", "poll.intervall", "did you mean `interval`"),
        ("[zzz]\na = 1", "zzz", "use one of: cloud, poll"),
        ("[poll]\ninterval = 30", "poll.interval", "with a unit"),
        ("[poll]\nconcurrency = 0", "poll.concurrency", "from 1 to 256"),
        ("[evidence]\nconsole = 'maybe'", "evidence.console", "true or false"),
        ("[web]\nlisten = '18004'", "web.listen", "127.0.0.1:18004"),
        ("[[allowance]]\nkind = 'vm'\nwait = '1m'", "allowance", "`server`"),
        ("[[allowance]]\nwiat = '1m'", "allowance", "did you mean `wait`"),
        ("poll = 5", "poll", "[poll]"),
    ] {
        let error = error_of(text);
        assert!(error.contains("conf.d/site.toml") && error.contains(key) && error.contains(mend), "{error}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    for text in [
        "[cloud]\npassword = canary",
        "[cloud]\npassword = \"canary",
        "[cloud]\npassword = ['canary']",
        "[cloud]\npasword = 'canary'",
        "[cloud]\nauth_url = 'http://me:canary@keystone'",
        "cloud = 'canary'",
    ] {
        let error = error_of(text);
        assert!(!error.contains("canary"), "{error}");
    }
}

#[test]
fn a_relative_secret_file_is_systemds_copy_or_lies_beside_the_settings() {
    let files = [("main.toml", "cloud.password_file = 'secret'")];
    let beside = load(&files, Sources::default()).unwrap();
    assert_eq!(beside.cloud.password_file.unwrap(), beside.files[0].with_file_name("secret"));

    let credentials = tempfile::tempdir().unwrap();
    fs::write(credentials.path().join("secret"), "x").unwrap();
    let variables = vec![("CREDENTIALS_DIRECTORY".to_owned(), credentials.path().display().to_string())];
    let under_systemd = load(&files, Sources { variables, ..Sources::default() }).unwrap();
    assert_eq!(under_systemd.cloud.password_file.unwrap(), credentials.path().join("secret"));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_count_is_taken_exactly_within_its_range(number in -50..400_i64, is_quoted: bool) {
        let value = if is_quoted { format!(" {number}").into() } else { number.into() };
        match typed(one_key("poll.concurrency", value)) {
            Ok(settings) => prop_assert!((1..=256).contains(&number) && settings.poll.concurrency.0 as i64 == number),
            Err(error) => prop_assert!(!(1..=256).contains(&number) && error.to_string().starts_with("poll.concurrency")),
        }
    }

    #[test]
    fn a_word_is_refused_by_the_key_that_it_was_given_for(
        key in prop::sample::select(&["poll.interval", "poll.concurrency", "verdict.at_risk_share", "web.listen"][..]),
        value in "[g-z%/:. -]{0,24}",
    ) {
        let error = typed(one_key(key, value.into())).err().expect("it should be refused");
        prop_assert!(error.to_string().starts_with(key), "{}", error);
    }
}
