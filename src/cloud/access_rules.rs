//! An application credential's access rules: which of them a request needs, and why a service answered 401.

use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::{Service, Token};

static SHIPPED: LazyLock<Vec<AccessRule>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../etc/keystone/access-rules.json")).expect("a test reads the same file")
});

#[derive(Clone, Debug, Deserialize)]
pub struct AccessRule {
    pub service: String,
    pub method: String,
    pub path: String,
}

impl AccessRule {
    fn allows(&self, service: &str, method: &str, path: &str) -> bool {
        let segments = |path| str::split(path, '/').collect::<Vec<_>>();
        self.service == service && self.method == method && matches(&segments(&self.path), &segments(path))
    }

    /// The rule to suggest. It never holds a name or an id from the path.
    fn needed_for(service: &str, method: &str, path: &str, below_root: &[&str]) -> Self {
        SHIPPED.iter().find(|rule| rule.allows(service, method, path)).cloned().unwrap_or_else(|| {
            // Collections and ids take turns in a path.
            let pattern = below_root.iter().enumerate().map(|(place, part)| if place % 2 == 0 { part } else { "*" });
            let path = format!("/**/{}", pattern.collect::<Vec<_>>().join("/"));
            Self { service: service.to_owned(), method: method.to_owned(), path }
        })
    }
}

/// As it is written in the file of rules.
impl fmt::Display for AccessRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{{"service": "{}", "method": "{}", "path": "{}"}}"#, self.service, self.method, self.path)
    }
}

/// `*` and `{name}` stand for one segment, and `**` for one or more.
fn matches(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        (["**", rest @ ..], _) => (1..=path.len()).any(|taken| matches(rest, &path[taken..])),
        ([wanted, pattern @ ..], [segment, path @ ..]) => {
            (wanted.starts_with('{') || WildMatch::new(wanted).matches(segment)) && matches(pattern, path)
        }
        _ => pattern.is_empty() && path.is_empty(),
    }
}

impl Token {
    /// The shipped rules that this credential lacks, for the services that the cloud has. None if it has no rules.
    pub fn lacking_rules(&self) -> Option<Vec<AccessRule>> {
        let held = self.access_rules.as_ref()?;
        let mut lacking = Vec::new();
        for service in Service::ALL {
            let Ok(root) = self.root(service) else { continue };
            let is_lacking = |rule: &&AccessRule| {
                let example = format!("{}{}", root.path(), rule.path.trim_start_matches("/**").replace('*', "x"));
                rule.service == self.service_type(service)
                    && !held.iter().any(|held| held.allows(&rule.service, &rule.method, &example))
            };
            lacking.extend(SHIPPED.iter().filter(is_lacking).cloned());
        }
        Some(lacking)
    }

    /// The likely reason for a 401, which does not say it.
    pub(super) fn why_unauthorized(&self, service: Service, method: &str, below_root: &[&str]) -> String {
        let root = self.root(service).map_or("", url::Url::path);
        why_unauthorized(self.access_rules.as_deref(), service, self.service_type(service), method, root, below_root)
    }
}

fn why_unauthorized(
    held: Option<&[AccessRule]>,
    service: Service,
    service_type: &str,
    method: &str,
    root: &str,
    below_root: &[&str],
) -> String {
    let Some(held) = held else {
        return format!("it does not accept Keystone's token; check [keystone_authtoken] in {service}'s settings");
    };
    let path = format!("{root}/{}", below_root.join("/"));
    let setting = format!("[keystone_authtoken] service_type = {service_type}");
    if !held.iter().any(|rule| rule.allows(service_type, method, &path)) {
        let rule = AccessRule::needed_for(service_type, method, &path, below_root);
        format!(
            "the credential lacks the access rule {rule}; make it again with that, and see that {service} has {setting}"
        )
    } else if service == Service::Nova {
        format!(
            "the credential's access rules allow this, so Nova needs {setting}. To show a server it asks Neutron, \
             which needs service_type = network and the rules for /**/ports and /**/security-groups"
        )
    } else {
        format!("the credential's access rules allow this, so {service} needs {setting}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(path: &str) -> AccessRule {
        AccessRule { service: "compute".into(), method: "GET".into(), path: path.into() }
    }

    #[test]
    fn patterns_match_as_in_keystonemiddleware() {
        for (pattern, expected) in [
            ("/**", true),
            ("/**/servers/*", true),
            ("/v2*/servers/{server_id}", true),
            ("/**/servers", false),
            ("/*/*", false),
            ("/**/v2.1/servers/*", false),
            ("/**/servers/*/*", false),
        ] {
            assert_eq!(rule(pattern).allows("compute", "GET", "/v2.1/servers/1"), expected, "{pattern}");
        }
        assert!(!rule("/**").allows("compute", "POST", "/a") && !rule("/**").allows("network", "GET", "/a"));
    }

    #[test]
    fn a_401_names_the_rule_that_is_lacking_or_else_the_setting() {
        let why = |held, method, path: &[&str]| why_unauthorized(held, Service::Nova, "compute", method, "/v2.1", path);
        let lacking = why(Some(&[]), "GET", &["servers", "canary"]);
        assert!(lacking.contains(r#"{"service": "compute", "method": "GET", "path": "/**/servers/*"}"#), "{lacking}");
        let console = why(Some(&SHIPPED), "POST", &["servers", "canary", "action"]);
        assert!(console.contains(r#""method": "POST", "path": "/**/servers/*/action"}"#), "{console}");
        let allowed = why(Some(&SHIPPED), "GET", &["servers", "canary"]);
        assert!(allowed.contains("[keystone_authtoken] service_type = compute") && !allowed.contains("lacks"));
        assert!(!why(None, "GET", &["servers", "canary"]).contains("access rule"));
    }
}
