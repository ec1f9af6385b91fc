//! One cloud's entry in clouds.yaml, merged with secure.yaml, its profile and its region's values, as openstacksdk does.

mod parse;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::parse::Entry;
use crate::files::{self, MIB};

/// Options by their clouds.yaml names, with the `auth` section flattened and a list joined by commas. It holds the secret.
pub type Options = BTreeMap<String, String>;

/// Which entry is wanted. Without a name, the file must hold one cloud. Without a region, its first is taken.
pub struct Wanted<'a> {
    pub name: Option<&'a str>,
    pub region: Option<&'a str>,
    pub file: Option<PathBuf>,
    pub secure_file: Option<PathBuf>,
}

/// Returns where the entry was found, and its options.
pub fn entry(wanted: Wanted) -> Result<(String, Options)> {
    let path = wanted.file.or_else(|| search("clouds", None)).context(
        "no clouds.yaml in this folder, ~/.config/openstack or /etc/openstack; put one there, or set cloud.clouds_file",
    )?;
    let mut clouds = read(&path)?;
    let names = clouds.keys().cloned().collect::<Vec<_>>();
    let name = match (wanted.name, &names[..]) {
        (_, []) => bail!("{} holds no clouds; add one under `clouds:`", path.display()),
        (Some(name), _) => name,
        (None, [only]) => only,
        _ => bail!("{} holds {} clouds; pick one with cloud.name or --os-cloud", path.display(), names.len()),
    };
    let mut entry = clouds
        .remove(name)
        .with_context(|| format!("{} has no cloud named {name:?}; it has: {}", path.display(), names.join(", ")))?;
    if let Some(secure) = wanted.secure_file.or_else(|| search("secure", path.parent())) {
        entry = read(&secure)?.remove(name).unwrap_or_default().over(entry);
    }
    let source = format!("cloud {name:?} in {}", path.display());
    let options = with_profile(entry, path.parent()).and_then(|entry| for_region(entry, wanted.region));
    Ok((source.clone(), options.context(source)?))
}

fn with_profile(entry: Entry, folder: Option<&Path>) -> Result<Entry> {
    let Some(name) = entry.options.get("profile").or(entry.options.get("cloud")) else { return Ok(entry) };
    let profiles = search("clouds-public", folder).map(|path| read(&path)).transpose()?;
    let Some(mut profile) = profiles.and_then(|mut profiles| profiles.remove(name)) else {
        ensure!(
            flattened(entry.clone()).contains_key("auth_url"),
            "profile {name:?} is not in a clouds-public.yaml, and the vendor profiles that openstacksdk ships or \
             downloads are not read; give the cloud's auth_url and region_name in its entry"
        );
        return Ok(entry);
    };
    if entry.options.contains_key("region_name") {
        profile.regions = None;
    }
    Ok(entry.over(profile))
}

fn for_region(mut entry: Entry, wanted: Option<&str>) -> Result<Options> {
    let regions = entry.regions.take().unwrap_or_default();
    let name_of = |region: &Entry| region.options.get("name").cloned();
    let in_list = || entry.options.get("region_name")?.split(',').next().map(|name| name.trim().to_owned());
    let name = wanted.map(str::to_owned).or_else(|| name_of(regions.first()?)).or_else(in_list);
    if let Some(values) = regions.into_iter().find(|region| name_of(region) == name).and_then(|region| region.values) {
        entry = values.over(entry);
    }
    entry.options.extend(name.map(|name| ("region_name".to_owned(), name)));
    expanded(flattened(entry))
}

/// The `auth` section wins, except for the project and the domains.
fn flattened(entry: Entry) -> Options {
    let mut options = entry.options;
    for (key, value) in entry.auth.unwrap_or_default().options {
        if !(options.contains_key(&key) && ["project", "tenant", "domain"].iter().any(|word| key.contains(word))) {
            options.insert(key, value);
        }
    }
    options
}

/// Fills in `{region_name}` and its like, in addresses and file names.
fn expanded(known: Options) -> Result<Options> {
    let is_place = |key: &str| {
        ["auth_url", "cacert", "cert", "key"].contains(&key) || key.ends_with("_endpoint") || key.ends_with("_override")
    };
    let is_secret = |key: &str| ["password", "passcode", "application_credential_secret"].contains(&key);
    let mut options = known.clone();
    for (key, value) in options.iter_mut().filter(|(key, _)| is_place(key)) {
        for (name, filling) in known.iter().filter(|(name, _)| !is_secret(name)) {
            *value = value.replace(&format!("{{{name}}}"), filling);
        }
        ensure!(
            !value.contains('{'),
            "{key} has a {{placeholder}} that no option fills; set region_name, or write it out"
        );
    }
    Ok(options)
}

fn search(stem: &str, first: Option<&Path>) -> Option<PathBuf> {
    let folders = [
        first.map(Path::to_owned),
        Some(".".into()),
        std::env::var_os("XDG_CONFIG_HOME").map(|folder| Path::new(&folder).join("openstack")),
        std::env::home_dir().map(|home| home.join(".config/openstack")),
        Some("/etc/xdg/openstack".into()),
        Some("/etc/openstack".into()),
    ];
    let files_in = |folder: PathBuf| ["yaml", "yml", "json"].map(|end| folder.join(stem).with_extension(end));
    folders.into_iter().flatten().flat_map(files_in).find(|path| path.is_file())
}

fn read(path: &Path) -> Result<BTreeMap<String, Entry>> {
    parse::clouds(&files::read_text(path, MIB)?)
        .with_context(|| format!("{} is not a valid clouds.yaml", path.display()))
}
