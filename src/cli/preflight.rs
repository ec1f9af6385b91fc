//! `preflight`: would a guest get back to Heat? Asked before there is a guest.

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use ipnet::IpNet;

use super::{CANNOT_TELL, Format};
use crate::cloud::Fault;
use crate::judge;
use crate::model::preflight::{PlannedGuest, Prospects};
use crate::outputs::terminal;
use crate::settings::Settings;
use crate::watch::stacks::Watcher;

const HAS_FINDINGS: u8 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// A DNS server that the guest would use; repeat for each
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = address)]
    resolver: Vec<IpAddr>,
    /// The range of the guest's own subnet
    #[arg(long, value_name = "RANGE", value_parser = range)]
    cidr: Option<IpNet>,
    /// A Neutron subnet's name or id
    #[arg(long, conflicts_with_all = ["resolver", "cidr"], value_parser = NonEmptyStringValueParser::new())]
    subnet: Option<String>,
    /// A Magnum cluster template's name or id [default: every public template]
    #[arg(long, conflicts_with_all = ["resolver", "cidr", "subnet"], value_parser = NonEmptyStringValueParser::new())]
    template: Option<String>,
}

fn address(given: &str) -> Result<IpAddr, &'static str> {
    given.trim().parse().map_err(|_| "write an IP address, such as 8.8.8.8")
}

fn range(given: &str) -> Result<IpNet, &'static str> {
    given
        .trim()
        .parse()
        .map(|range: IpNet| range.trunc())
        .map_err(|_| "write a range with its length, such as 10.0.0.0/24")
}

pub async fn run(args: Args, settings: Settings, format: Format) -> Result<u8> {
    let preflight = judge::preflight(&read(args, &super::watcher(Arc::new(settings))?).await?);
    format.print(&preflight, |screen| terminal::preflight(&preflight, screen))?;
    // What is known to be wrong outranks what is not known.
    Ok(if preflight.finding_count() > 0 {
        HAS_FINDINGS
    } else if preflight.is_complete() {
        0
    } else {
        CANNOT_TELL
    })
}

async fn read(args: Args, watcher: &Watcher) -> Result<Prospects> {
    let guest = if let Some(template) = &args.template {
        watcher.guest_of_template(template.trim()).await?
    } else if let Some(subnet) = &args.subnet {
        watcher.guest_on_subnet(subnet.trim()).await?
    } else if !args.resolver.is_empty() || args.cidr.is_some() {
        PlannedGuest::on_network(args.resolver, args.cidr)
    } else {
        watcher.cloud.token().await?;
        let lack = match watcher.public_templates().await {
            Ok(prospects) if prospects.guests.is_empty() && prospects.unchecked.is_empty() => {
                "Magnum has no public template"
            }
            Err(error) if error.fault == Fault::NoEndpoint => "The catalog has no Magnum",
            read => return read.context("cannot read Magnum's templates (--subnet, --resolver and --cidr need none)"),
        };
        terminal::remark(&format!(
            "{lack}, so Magnum's default resolver and range are tried.\n\
             For your own guests, give --subnet, or --resolver and --cidr.\n"
        ));
        PlannedGuest::with_magnums_defaults()
    };
    Ok(watcher.prospects(vec![guest]).await?)
}
