//! Merges the layers of settings: the file, its drop-ins, the environment, then flags.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use config::{Config, FileFormat, Map, Source, Value, ValueKind};

use super::Settings;
use crate::files::{self, MIB};

pub const DEFAULT_FILE: &str = "/etc/heat-watchdog/heat-watchdog.toml";
const VARIABLE_PREFIX: &str = "HEAT_WATCHDOG_";
const MAX_DROP_INS: usize = 1000;
/// Arrays of tables that a drop-in adds to. It replaces any other array.
const ADDED_TO: [&str; 2] = ["allowance", "signature"];

type Table = Map<String, Value>;

/// Where settings come from. The daemon keeps this to read them again.
#[derive(Clone, Default)]
pub struct Sources {
    /// From `--config`. It must exist, unlike the default file.
    pub file: Option<PathBuf>,
    pub skips_default_file: bool,
    pub variables: Vec<(String, String)>,
    /// Each flag's name, the key that it sets, and its value.
    pub flags: Vec<(&'static str, &'static str, Value)>,
}

impl Sources {
    pub fn load(&self) -> Result<Settings> {
        let main = self.file.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
        let folder = main.parent().unwrap_or(Path::new("."));
        let mut files = Vec::new();
        // A file that is there but out of reach must be an error, not an empty configuration.
        let reads_files = self.file.is_some() || !self.skips_default_file;
        if self.file.is_some() || (reads_files && main.try_exists().unwrap_or(true)) {
            files.push(main.to_owned());
        }
        let mut merged = Table::new();
        let mut add = |origin: &str, layer: Table| -> Result<()> {
            // Each layer is checked alone, so that an error can name it.
            typed(layer.clone()).context(origin.to_owned())?;
            merge(&mut merged, layer);
            Ok(())
        };
        let mut add_file = |file: &Path| {
            let text = files::read_text(file, MIB)?;
            let origin = file.display().to_string();
            let mut layer = parse(&text).context(origin.clone())?;
            self.tidy(&mut layer, folder);
            add(&origin, layer)
        };
        files.iter().try_for_each(|file| add_file(file))?;
        for file in if reads_files { drop_ins(&folder.join("conf.d"))? } else { Vec::new() } {
            add_file(&file)?;
            files.push(file);
        }
        for (name, value) in &self.variables {
            if let Some(key) = name.strip_prefix(VARIABLE_PREFIX).filter(|key| key.contains("__") && !value.is_empty())
            {
                add(name, one_key(&key.to_lowercase().replace("__", "."), value.as_str().into()))?;
            }
        }
        for (flag, key, value) in &self.flags {
            add(flag, one_key(key, value.clone()))?;
        }
        let mut settings = typed(merged)?;
        settings.files = files;
        settings.cloud.variables = self.variables.iter().filter(|(name, _)| name.starts_with("OS_")).cloned().collect();
        settings.validate()?;
        Ok(settings)
    }

    /// Lowers the case of keys, and anchors relative paths.
    fn tidy(&self, table: &mut Table, folder: &Path) {
        for (key, mut value) in std::mem::take(table) {
            let key = key.to_lowercase().replace('-', "_");
            let is_path = key.ends_with("_file") || ["cacert", "cert", "key", "kubeconfig", "dir"].contains(&&*key);
            match &mut value.kind {
                // Label names are the site's own.
                ValueKind::Table(_) if key == "labels" => {}
                ValueKind::Table(inner) => self.tidy(inner, folder),
                ValueKind::Array(items) => {
                    for item in items {
                        if let ValueKind::Table(inner) = &mut item.kind {
                            self.tidy(inner, folder);
                        }
                    }
                }
                ValueKind::String(path) if is_path && !path.is_empty() => *path = self.anchor(path, folder),
                _ => {}
            }
            table.insert(key, value);
        }
    }

    /// Prefers systemd's `LoadCredential=` copy. The same name then finds the original under `sudo`.
    fn anchor(&self, path: &str, folder: &Path) -> String {
        let credentials = self.variables.iter().find(|(name, _)| name == "CREDENTIALS_DIRECTORY");
        let copy = credentials.map(|(_, directory)| Path::new(directory).join(path)).filter(|copy| copy.exists());
        copy.unwrap_or_else(|| folder.join(path)).to_string_lossy().into_owned()
    }
}

fn drop_ins(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match folder.read_dir() {
        Ok(entries) => entries,
        Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        Err(error) => bail!("cannot read {}: {error}; use sudo, or let this user read it", folder.display()),
    };
    let is_drop_in = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".toml") && !name.starts_with('.')
    };
    let mut found: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_drop_in).collect();
    ensure!(found.len() <= MAX_DROP_INS, "{} holds over {MAX_DROP_INS} files; merge some", folder.display());
    found.sort();
    Ok(found)
}

/// The error leaves out the parser's quotation of the line, which may hold a password.
fn parse(text: &str) -> Result<Table> {
    config::File::from_str(text, FileFormat::Toml).collect().map_err(|error| {
        let message = error.to_string();
        let is_quotation =
            |line: &&str| line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|');
        let lines: Vec<_> = message.lines().filter(|line| !is_quotation(line) && !line.is_empty()).collect();
        anyhow!("{}; mend that line", lines.join(": "))
    })
}

fn one_key(key: &str, value: Value) -> Table {
    match key.split_once('.') {
        Some((section, rest)) => Table::from([(section.to_owned(), one_key(rest, value).into())]),
        None => Table::from([(key.to_owned(), value)]),
    }
}

fn merge(base: &mut Table, layer: Table) {
    for (key, value) in layer {
        match (base.get_mut(&key).map(|known| &mut known.kind), value.kind) {
            (Some(ValueKind::Table(known)), ValueKind::Table(more)) => merge(known, more),
            (Some(ValueKind::Array(known)), ValueKind::Array(more)) if ADDED_TO.contains(&&*key) => known.extend(more),
            (_, kind) => drop(base.insert(key, Value::new(None, kind))),
        }
    }
}

fn typed(table: Table) -> Result<Settings> {
    let mut config = Config::default();
    config.cache = table.into();
    serde_path_to_error::deserialize(config).map_err(|error| {
        let key = error.path().to_string();
        anyhow!("{key}: {}", explain(&key, &error.into_inner().to_string()))
    })
}

/// Rewords serde's messages, so that each says how to fix it.
fn explain(key: &str, message: &str) -> String {
    let message = message.split(" for key `").next().unwrap_or(message);
    if let Some(names) = message.strip_prefix("unknown field ") {
        let mut names = names.split('`').skip(1).step_by(2);
        let typed = names.next().unwrap_or_default();
        let known: Vec<_> = names.collect();
        return match known.iter().min_by_key(|name| strsim::damerau_levenshtein(typed, name)) {
            Some(near) if strsim::jaro_winkler(typed, near) > 0.8 => format!("unknown key; did you mean `{near}`?"),
            _ => format!("unknown key; remove it, or use one of: {}", known.join(", ")),
        };
    }
    match message.rsplit_once(", expected ") {
        Some((_, "a boolean")) => "write true or false".to_owned(),
        Some((_, wanted)) if wanted.starts_with("struct ") || wanted == "a map" => {
            format!("this is a section; write it as [{key}], with its keys below")
        }
        // The value is left out: it may be a secret in the wrong place.
        Some((_, wanted)) if message.starts_with("invalid type") => format!("wrong type of value; write {wanted}"),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests;
