//! `history`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: crate::settings::Settings, _: super::Format) -> anyhow::Result<u8> {
    anyhow::bail!("not built yet")
}
