//! Hides what looks like a secret in a script's output. A secret that looks like a plain word gets through.

use super::Text;

/// The rest of a line after one of these is dropped.
const LEADS_TO_SECRET: [&str; 10] =
    ["pass", "pwd", "secret", "token", "key", "credential", "authorization", "trust", "signature", " -u "];
const HIDDEN: &str = "[redacted]";
/// A UUID's parts, and a path's, are shorter.
const RANDOM_FROM: usize = 20;

/// The last `most` lines that are not blank.
pub fn redacted_tail(output: &str, most: usize) -> Vec<Text> {
    let (mut lines, mut is_in_pem) = (Vec::new(), false);
    for line in output.lines().rev().filter(|line| !line.trim().is_empty()) {
        if lines.len() == most {
            break;
        }
        if !is_in_pem {
            is_in_pem = line.contains("-----END");
            lines.push(if is_in_pem { HIDDEN.into() } else { redacted(line) });
        }
        is_in_pem &= !line.contains("-----BEGIN");
    }
    lines.reverse();
    lines
}

fn redacted(line: &str) -> Text {
    let line = Text::reason(line);
    let lower = line.to_ascii_lowercase();
    let lead_ends = LEADS_TO_SECRET.iter().filter_map(|lead| Some(lower.find(lead)? + lead.len())).min();
    let word_ends = |at: usize| at + line[at..].find(|c: char| !c.is_ascii_alphabetic() && c != '_').unwrap_or(0);
    let cut = lead_ends.map(|at| if line[..at].ends_with(' ') { at } else { word_ends(at) });
    let kept = line[..cut.unwrap_or(line.len())].split_whitespace();
    let words = kept.map(|word| if looks_random(word) { HIDDEN } else { word });
    Text::new(words.chain(cut.map(|_| HIDDEN)).collect::<Vec<_>>().join(" "))
}

fn looks_random(word: &str) -> bool {
    let mut runs = word.split(|c: char| !c.is_ascii_alphanumeric() && c != '+');
    runs.any(|run| run.len() >= RANDOM_FROM && run.contains(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_of_printing_a_secret_are_hidden() {
        for line in [
            "+ TRUSTEE_PASSWORD=canary",
            "+ openstack --os-password canary token issue",
            r#"{"user": {"password": "canary"}}"#,
            "+ curl -H 'X-Auth-Token: canary' https://heat",
            "+ curl -u me:canary https://heat",
            "+ curl https://discovery.etcd.io/canary",
            "gAAAAABcanary0123456789abcdefgh",
            "-----BEGIN RSA\ncanary\n-----END RSA",
            "-----BEGIN RSA canary -----END RSA",
        ] {
            let shown = format!("{:?}", redacted_tail(&format!("first\n{line}\nlast\n"), 5));
            assert!(!shown.contains("canary") && shown.contains("first") && shown.contains("last"), "{shown}");
        }
    }

    #[test]
    fn an_error_stays_readable_and_cannot_move_the_cursor() {
        let tail = redacted_tail("one\n\n/usr/bin/make-cert: line 7: no such file\r\n\x1b[2Jend\n", 2);
        assert_eq!(tail, ["/usr/bin/make-cert: line 7: no such file", "\\u{1b}[2Jend"]);
    }
}
