//! The five read-only calls of AWS's two load-balancing APIs.

mod signing;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use self::signing::Signer;
use crate::cloud;

/// Of 400 target groups each. AWS allows a balancer far fewer.
const MAX_PAGES: usize = 10;

pub struct Aws {
    client: reqwest::Client,
    signer: Signer,
}

/// One balancer with all that is registered in it.
#[derive(Debug)]
pub struct LoadBalancer {
    pub arn: Option<String>,
    pub scheme: Option<String>,
    /// `active`, `provisioning`, `active_impaired` or `failed`. A classic balancer has none.
    pub state: Option<String>,
    pub groups: Vec<TargetGroup>,
}

#[derive(Debug, Deserialize)]
pub struct TargetGroup {
    #[serde(rename = "TargetGroupArn")]
    pub arn: String,
    #[serde(rename = "TargetGroupName")]
    pub name: String,
    /// `instance`, `ip`, `lambda` or `alb`.
    #[serde(rename = "TargetType")]
    pub target_type: Option<String>,
    #[serde(skip)]
    pub targets: Vec<Target>,
}

#[derive(Debug)]
pub struct Target {
    pub id: String,
    pub port: Option<u16>,
    pub state: String,
    pub reason: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Copy)]
enum Api {
    Classic,
    V2,
}

#[derive(Deserialize)]
struct Members<T> {
    #[serde(default = "Vec::new")]
    member: Vec<T>,
}

impl Aws {
    pub async fn connect(timeout: Duration, metadata_service: bool) -> Result<Self> {
        // Unlike our other clients it follows the proxy variables, as the `aws` command does.
        let client = reqwest::Client::builder()
            .timeout(timeout)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("heat-watchdog/", env!("CARGO_PKG_VERSION")))
            .build()?;
        let signer = tokio::time::timeout(2 * timeout, Signer::find(&client, metadata_service))
            .await
            .map_err(|_| anyhow!("the search for AWS credentials did not end in {:?}", 2 * timeout))??;
        Ok(Self { client, signer })
    }

    /// A network, application or gateway balancer. None if AWS knows none by that name.
    pub async fn balancer(&self, region: &str, name: &str) -> Result<Option<LoadBalancer>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            load_balancers: Members<Description>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Description {
            load_balancer_arn: String,
            scheme: Option<String>,
            state: Option<State>,
        }
        #[derive(Deserialize)]
        struct State {
            #[serde(rename = "Code")]
            code: String,
        }
        let query = [("Names.member.1", name)];
        let reply: Option<Reply> = self.call(Api::V2, region, "DescribeLoadBalancers", &query).await?;
        let Some(found) = reply.and_then(|reply| reply.load_balancers.member.into_iter().next()) else {
            return Ok(None);
        };
        let mut groups = self.target_groups(region, &found.load_balancer_arn).await?;
        for group in &mut groups {
            group.targets = self.targets(region, &group.arn).await?;
        }
        let state = found.state.map(|state| state.code);
        Ok(Some(LoadBalancer { arn: Some(found.load_balancer_arn), scheme: found.scheme, state, groups }))
    }

    /// A classic balancer, as one with a single group of its own name.
    pub async fn classic_balancer(&self, region: &str, name: &str) -> Result<Option<LoadBalancer>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            load_balancer_descriptions: Members<Description>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Description {
            scheme: Option<String>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct HealthReply {
            instance_states: Members<InstanceState>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct InstanceState {
            instance_id: String,
            state: String,
            description: Option<String>,
        }
        let query = [("LoadBalancerNames.member.1", name)];
        let reply: Option<Reply> = self.call(Api::Classic, region, "DescribeLoadBalancers", &query).await?;
        let Some(found) = reply.and_then(|reply| reply.load_balancer_descriptions.member.into_iter().next()) else {
            return Ok(None);
        };
        let query = [("LoadBalancerName", name)];
        let health: Option<HealthReply> = self.call(Api::Classic, region, "DescribeInstanceHealth", &query).await?;
        let targets = health.context(VANISHED)?.instance_states.member.into_iter().map(|instance| Target {
            id: instance.instance_id,
            port: None,
            state: instance.state,
            reason: None,
            description: instance.description,
        });
        let group = TargetGroup { arn: name.into(), name: name.into(), target_type: None, targets: targets.collect() };
        Ok(Some(LoadBalancer { arn: None, scheme: found.scheme, state: None, groups: vec![group] }))
    }

    async fn target_groups(&self, region: &str, balancer: &str) -> Result<Vec<TargetGroup>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            target_groups: Members<TargetGroup>,
            next_marker: Option<String>,
        }
        let (mut groups, mut marker) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let mut query = vec![("LoadBalancerArn", balancer)];
            query.extend(marker.as_deref().map(|marker| ("Marker", marker)));
            let page: Option<Reply> = self.call(Api::V2, region, "DescribeTargetGroups", &query).await?;
            let Some(page) = page else { return Ok(groups) };
            groups.extend(page.target_groups.member);
            marker = page.next_marker.filter(|marker| !marker.is_empty());
            if marker.is_none() {
                return Ok(groups);
            }
        }
        bail!("it has more than {MAX_PAGES} pages of target groups")
    }

    /// Naming the targets would make a stranger come back as `unused`, and so look present.
    async fn targets(&self, region: &str, group: &str) -> Result<Vec<Target>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Reply {
            target_health_descriptions: Members<Description>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Description {
            target: Address,
            target_health: Health,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Address {
            id: String,
            port: Option<u16>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Health {
            state: String,
            reason: Option<String>,
            description: Option<String>,
        }
        let reply: Option<Reply> =
            self.call(Api::V2, region, "DescribeTargetHealth", &[("TargetGroupArn", group)]).await?;
        let targets = reply.context(VANISHED)?.target_health_descriptions.member.into_iter().map(|found| Target {
            id: found.target.id,
            port: found.target.port,
            state: found.target_health.state,
            reason: found.target_health.reason,
            description: found.target_health.description,
        });
        Ok(targets.collect())
    }

    /// None if AWS says that the thing asked about does not exist.
    async fn call<T: DeserializeOwned>(
        &self,
        api: Api,
        region: &str,
        action: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            #[serde(
                rename = "DescribeLoadBalancersResult",
                alias = "DescribeTargetGroupsResult",
                alias = "DescribeTargetHealthResult",
                alias = "DescribeInstanceHealthResult"
            )]
            result: T,
        }
        let (version, variable) = match api {
            Api::Classic => ("2012-06-01", "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING"),
            Api::V2 => ("2015-12-01", "AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2"),
        };
        let configured = [variable, "AWS_ENDPOINT_URL"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|url| !url.trim().is_empty()));
        let form = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("Action", action), ("Version", version)])
            .extend_pairs(query)
            .finish();
        let request = http::Request::post(endpoint(region, configured.as_deref())?.as_str())
            .header(http::header::CONTENT_TYPE, "application/x-www-form-urlencoded; charset=utf-8")
            .body(form)?;
        let (status, body) = exchange(&self.client, self.signer.sign(request, region).await?.try_into()?).await?;
        if !status.is_success() {
            return refusal(action, status, &body).map_or(Ok(None), Err);
        }
        let envelope: Envelope<T> = quick_xml::de::from_reader(body.as_slice())
            .map_err(|_| anyhow!("the reply to {action} is not as expected"))?;
        Ok(Some(envelope.result))
    }
}

const VANISHED: &str = "it changed while it was being read";

/// The region comes from a tenant's object and becomes part of a host name, so it must be nothing but a region.
fn endpoint(region: &str, configured: Option<&str>) -> Result<Url> {
    let parts: Vec<&str> = region.split('-').collect();
    let is_word = |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_region = parts.split_last().is_some_and(|(number, words)| {
        number.parse::<u8>().is_ok_and(|n| n.to_string() == *number) && words.len() >= 2 && words.iter().all(is_word)
    });
    ensure!(is_region, "the AWSCluster's spec.region is not the name of an AWS region");
    if let Some(url) = configured {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        return url.context("AWS_ENDPOINT_URL is not an http or https URL");
    }
    let domain = match parts[0] {
        "cn" => "amazonaws.com.cn",
        "eusc" => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    Ok(Url::parse(&format!("https://elasticloadbalancing.{region}.{domain}/"))?)
}

/// None for "not found". AWS's own message is left out: after a bad signature it quotes the session token.
fn refusal(action: &str, status: StatusCode, body: &[u8]) -> Option<anyhow::Error> {
    #[derive(Deserialize)]
    struct Reply {
        #[serde(rename = "Error")]
        error: Detail,
    }
    #[derive(Deserialize)]
    struct Detail {
        #[serde(rename = "Code")]
        code: String,
    }
    let code = quick_xml::de::from_reader(body).map_or_else(|_| status.to_string(), |reply: Reply| reply.error.code);
    let advice = match code.as_str() {
        "LoadBalancerNotFound" | "TargetGroupNotFound" => return None,
        "InvalidClientTokenId" | "SignatureDoesNotMatch" | "ExpiredToken" => "; check the credentials and the clock",
        _ if status == StatusCode::FORBIDDEN => "; grant the shipped iam-policy.json",
        _ => "",
    };
    Some(anyhow!("AWS answered {action} with {code}{advice}"))
}

async fn exchange(client: &reqwest::Client, request: reqwest::Request) -> cloud::Result<(StatusCode, Vec<u8>)> {
    let peer = request.url().origin().ascii_serialization();
    let reply = client.execute(request).await.map_err(|error| cloud::Error::of_transport(&peer, &error))?;
    Ok((reply.status(), cloud::http::body(&peer, reply).await?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_follows_the_region_unless_one_is_configured() {
        let url = |region, configured| endpoint(region, configured).unwrap().to_string();
        assert_eq!(url("us-gov-west-1", None), "https://elasticloadbalancing.us-gov-west-1.amazonaws.com/");
        assert_eq!(url("cn-north-1", None), "https://elasticloadbalancing.cn-north-1.amazonaws.com.cn/");
        assert_eq!(url("us-east-2", Some(" http://127.0.0.1:5000\r")), "http://127.0.0.1:5000/");
    }

    #[test]
    fn a_region_cannot_name_another_host() {
        for region in ["", "s3", "s3-us-west-2", "example.org/", "us-east-1.example.org#-1", "us-east-+1", "a@b-c-1"] {
            assert!(endpoint(region, None).is_err(), "{region}");
        }
    }
}
