//! One cloud's entry in clouds.yaml, merged with secure.yaml and its profile in clouds-public.yaml.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use crate::files::{self, MIB};

/// Options by their clouds.yaml names, with the `auth` section flattened. It holds the secret.
pub type Options = BTreeMap<String, String>;

/// Declares the options that we use as strings, so that a password such as `007` is not read as a number.
macro_rules! entry_with {
    ($($option:ident)*) => {
        #[derive(Default, Deserialize)]
        struct Entry {
            auth: Option<Box<Entry>>,
            #[serde(rename = "<<")]
            inherited: Option<Box<Entry>>,
            regions: Option<Vec<serde_yaml::Value>>,
            $($option: Option<String>,)*
        }

        impl Entry {
            fn own_options(self) -> impl Iterator<Item = (&'static str, Option<String>)> {
                [$((stringify!($option), self.$option)),*].into_iter()
            }
        }
    };
}

entry_with!(
    auth_type auth_url username user_id password user_domain_name user_domain_id project_name project_id tenant_name
    tenant_id project_domain_name project_domain_id domain_name domain_id default_domain application_credential_id
    application_credential_name application_credential_secret system_scope trust_id passcode region_name interface
    endpoint_type cacert cert key verify insecure profile orchestration_endpoint_override compute_endpoint_override
    network_endpoint_override block_storage_endpoint_override volumev3_endpoint_override load_balancer_endpoint_override
);

#[derive(Default, Deserialize)]
struct File {
    #[serde(alias = "public_clouds")]
    clouds: Option<BTreeMap<String, Option<Entry>>>,
}

impl Entry {
    fn options(mut self) -> Options {
        let first_region = self.regions.take().and_then(|regions| {
            let first = regions.first()?;
            first.get("name").unwrap_or(first).as_str().map(str::to_owned)
        });
        self.region_name = self.region_name.or(first_region);
        let below = [self.inherited.take(), self.auth.take()].map(|entry| entry.map(|entry| entry.options()));
        let [inherited, auth] = below.map(Option::unwrap_or_default);
        let own = self.own_options().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        inherited.into_iter().chain(own).chain(auth).collect()
    }
}

/// Returns where the entry was found, and its options. With no name, the file must hold one cloud.
pub fn entry(name: Option<&str>, file: Option<PathBuf>, secure_file: Option<PathBuf>) -> Result<(String, Options)> {
    let path = file.or_else(|| search("clouds", None)).context(
        "no clouds.yaml in this folder, ~/.config/openstack or /etc/openstack; put one there, or set cloud.clouds_file",
    )?;
    let mut clouds = read(&path)?;
    let names = clouds.keys().cloned().collect::<Vec<_>>();
    let name = match (name, &names[..]) {
        (_, []) => bail!("{} holds no clouds; add one under `clouds:`", path.display()),
        (Some(name), _) => name,
        (None, [only]) => only,
        _ => bail!("{} holds {} clouds; pick one with cloud.name or --os-cloud", path.display(), names.len()),
    };
    let mut options = clouds
        .remove(name)
        .with_context(|| format!("{} has no cloud named {name:?}; it has: {}", path.display(), names.join(", ")))?;
    if let Some(secure) = secure_file.or_else(|| search("secure", path.parent())) {
        options.extend(read(&secure)?.remove(name).unwrap_or_default());
    }
    if let Some((profile, public)) = options.get("profile").zip(search("clouds-public", path.parent())) {
        for (key, value) in read(&public)?.remove(profile).unwrap_or_default() {
            options.entry(key).or_insert(value);
        }
    }
    Ok((format!("cloud {name:?} in {}", path.display()), options))
}

fn search(stem: &str, first: Option<&Path>) -> Option<PathBuf> {
    let user =
        std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".config")));
    let folders = [
        first.map(Path::to_owned),
        Some(".".into()),
        user.map(|user| user.join("openstack")),
        Some("/etc/openstack".into()),
    ];
    let mut paths = folders
        .into_iter()
        .flatten()
        .flat_map(|folder| ["yaml", "yml"].map(|end| folder.join(stem).with_extension(end)));
    paths.find(|path| path.is_file())
}

fn read(path: &Path) -> Result<BTreeMap<String, Options>> {
    let file: Option<File> =
        serde_yaml::from_str(&with_plain_keys(&files::read_text(path, MIB)?)).map_err(|error| {
            // The parser's message may quote a value, so only its place is given.
            let place = error
                .location()
                .map(|at| format!(" at line {}, column {}", at.line(), at.column()))
                .unwrap_or_default();
            anyhow!(
                "{} is not a valid clouds.yaml{place}; check the indentation (spaces, not tabs) and quotes",
                path.display()
            )
        })?;
    let clouds = file.and_then(|file| file.clouds).unwrap_or_default();
    Ok(clouds.into_iter().map(|(name, entry)| (name, entry.unwrap_or_default().options())).collect())
}

/// The `openstack` command takes `region-name` for `region_name`. A key with no value on its line may name a cloud.
fn with_plain_keys(yaml: &str) -> String {
    let plain = |line: &str| match line.split_once(": ") {
        Some((key, value))
            if value.trim_start().starts_with(|c| !"{#&*".contains(c))
                && key.trim_start().starts_with(char::is_alphabetic)
                && !key.trim_start().contains([' ', '"', '\'']) =>
        {
            format!("{}: {value}\n", key.to_lowercase().replace('-', "_"))
        }
        _ => format!("{}\n", line.replace("public-clouds:", "public_clouds:")),
    };
    yaml.lines().map(plain).collect()
}
