//! Cuts URLs in free text down to their hosts. Error messages quote them broken, escaped or in part, so no URL parser
//! will do. Where it is not clear which part is the host, none is shown.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// The ends of the names of parameters whose values are secret, with or without a URL around them.
const SECRET_NAMES: [&str; 5] = ["sig=", "signature=", "token=", "password=", "secret="];
/// How many words a password with spaces in it is followed for.
const PASSWORD_WORDS: usize = 4;

/// Joins the words with spaces.
pub fn without_secrets(words: &[&str]) -> String {
    let mut kept: Vec<Cow<str>> = Vec::with_capacity(words.len());
    let mut at = 0;
    while let Some(&word) = words.get(at) {
        // Python's HTTP errors quote a bare path in this way.
        let is_path = word.starts_with('/') && at > 0 && words[at - 1].eq_ignore_ascii_case("url:");
        let shown = if is_path { Some("/…".to_owned()) } else { cut(word) };
        at += 1;
        if shown.as_ref().is_some_and(|shown| shown.ends_with("://…")) {
            let end_of_password = words[at..].iter().take(PASSWORD_WORDS).position(|word| word.contains('@'));
            at += end_of_password.map_or(0, |last| last + 1);
        }
        kept.push(shown.map_or(word.into(), Cow::Owned));
    }
    kept.join(" ")
}

/// None if the word is harmless.
fn cut(word: &str) -> Option<String> {
    if !word.contains([':', '%', '=']) {
        return None;
    }
    let word = unescaped(word);
    let Some((before, rest)) = split_at_scheme(&word) else { return cut_without_scheme(&word) };
    // This URL may be a parameter of another.
    cut_without_scheme(before).or_else(|| Some(format!("{before}://{}", host_of(rest))))
}

fn unescaped(word: &str) -> String {
    let mut word = word.to_owned();
    // Heat's signed URLs are encoded twice, and once more inside another URL.
    for _ in 0..3 {
        word = percent_decode_str(&word).decode_utf8_lossy().into_owned();
    }
    let slashes = ["\\u002f", "\\u002F", "&#x2f;", "&#x2F;", "&#47;", "\\\\/", "\\/", "\\"];
    slashes.iter().fold(word, |word, slash| word.replace(slash, "/"))
}

fn split_at_scheme(word: &str) -> Option<(&str, &str)> {
    word.match_indices(":/").find_map(|(at, _)| {
        let (before, rest) = (&word[..at], &word[at + 2..]);
        let ends_in = |scheme: &str| {
            before.get(at.saturating_sub(scheme.len())..).is_some_and(|end| end.eq_ignore_ascii_case(scheme))
        };
        // Joining paths can swallow a slash.
        let rest = rest.strip_prefix('/').or((ends_in("http") || ends_in("https")).then_some(rest))?;
        Some((before, rest))
    })
}

/// What may be shown of all that follows a scheme.
fn host_of(rest: &str) -> String {
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    // A later `@` may end a password that has a slash in it, or be part of a secret path.
    if path.contains('@') || !is_host(host.trim_end_matches(['.', ',', ':', ';', ')', '\'', '"', '>', '}'])) {
        return "…".to_owned();
    }
    format!("{host}{}", if path.is_empty() { "" } else { "/…" })
}

/// A name or an address, perhaps with a port.
fn is_host(text: &str) -> bool {
    let (name, port) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, port)) if address.parse::<std::net::Ipv6Addr>().is_ok() => ("", port),
        _ => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    name.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_'))
        && (port.is_empty() || port.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok()))
}

fn cut_without_scheme(word: &str) -> Option<String> {
    let lower = word.to_ascii_lowercase();
    let query = word.find('?').filter(|&at| word[at..].contains('=')).map(|at| at + 1);
    let value = SECRET_NAMES.iter().filter_map(|name| Some(lower.find(name)? + name.len())).min();
    let secret_from = query.into_iter().chain(value).min();
    let has_password = word.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    match secret_from {
        Some(_) if has_password => Some("…".to_owned()),
        Some(at) => Some(format!("{}…", &word[..at])),
        None if has_password => Some(format!("…@{}", host_of(word.rsplit('@').next()?))),
        None => None,
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::sample::select;

    use crate::text::Text;

    #[test]
    fn oddly_spelt_urls_are_cut() {
        for (reason, shown) in [
            ("mysql://root:canary@db/x", "mysql://db/…"),
            ("mysql://root:canary/x9@db/keystone", "mysql://…"),
            ("amqp://guest:canary#1@mq:5672/", "amqp://…"),
            ("at mysql://root:canary and canary@db/x failed", "at mysql://… failed"),
            ("cut short at mysql://root:canary", "cut short at mysql://…"),
            ("/v1/signal?Signature=canary&next=http://heat:8000/x", "/v1/signal?…"),
            ("GET https%3A%2F%2Fswift%2Fv1%2Fo%3Ftemp_url_sig%3Dcanary failed", "GET https://swift/… failed"),
            (r#"{"url":"https:\/\/swift\/canary"}"#, r#"{"url":"https://swift/…"#),
            ("https:/etcd/canary", "https://etcd/…"),
            ("with url: /canary (Caused by X)", "with url: /… (Caused by X)"),
            ("proxy: me:canary@proxy:3128", "proxy: …@proxy:3128"),
            ("https://swift/my file.yaml?temp_url_sig=canary", "https://swift/… file.yaml?…"),
            ("OS_PASSWORD=canary", "OS_PASSWORD=…"),
        ] {
            assert_eq!(Text::reason(reason), shown);
        }
    }

    #[test]
    fn harmless_text_is_left_alone() {
        for reason in [
            "ResourceInError: resources.a[0]: Went to status ERROR due to \"Message: 100% full, Code: 500\"",
            "cannot reach (http://[fd00::1]:5000), or 'https://keystone.example:13000'.",
            "ask me@example.com why? /var/lib/a%20b nfs:/export count=3 OS::Heat::None a\\nb",
        ] {
            assert_eq!(Text::reason(reason), reason);
        }
    }

    fn url() -> impl Strategy<Value = String> {
        let scheme = select(vec!["https://", "HTTP://", "mysql+pymysql://", "https:/", ""]);
        let secret = || "[0-9]{0,3}[/#?:@=&%!,;]{0,2}canary[/#?:@=&%!,;]{0,2}(canary)?";
        let host = select(vec!["db", "10.0.0.1:8000", "[fd00::1]:443"]);
        let next = select(vec!["", "&next=http://heat:8000/x", "&mail=me@canary"]);
        (scheme, prop::option::of(secret()), host, secret(), secret(), next).prop_map(
            |(scheme, password, host, path, signature, next)| {
                let user = password.map(|password| format!("me:{password}@")).unwrap_or_default();
                // With no scheme, a path cannot be told from a file's name.
                let path = if scheme.is_empty() { "v1" } else { &path };
                format!("{scheme}{user}{host}/{path}?key={signature}{next}")
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::testing::seeded() })]

        #[test]
        fn no_spelling_of_a_url_shows_its_secrets(
            url in url(),
            spelling in 0..5_u8,
            (open, close) in select(vec![("", ""), ("('", "'),"), ("{\"url\":\"", "\"}"), ("url=", ".")]),
        ) {
            let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
            let spelt = match spelling {
                0 => encoded(&url),
                1 => encoded(&encoded(&url)),
                2 => url.replace('/', "\\/"),
                _ => url,
            };
            let shown = Text::reason(&format!("cannot get {open}{spelt}{close} today"));
            // `%ca` is itself an escape.
            prop_assert!(!shown.contains("nary"), "{spelt} gave {shown}");
            prop_assert!(shown.starts_with("cannot get ") && shown.ends_with(" today"));
        }
    }
}
