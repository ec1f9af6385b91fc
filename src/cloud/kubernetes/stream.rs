//! Lists a kind in one request, however many objects it has, holding only one whole object at a time.

use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::{Kubernetes, describe, refusal};
use crate::cloud::clock::parse_http_date;
use crate::time::Time;

const MAX_BYTES: usize = 1 << 30;
const MAX_OBJECTS: usize = 200_000;

pub struct Listed<T> {
    pub items: Vec<T>,
    /// By the server's own clock.
    pub at: Time,
}

impl Kubernetes {
    /// `keep` is given each object's JSON.
    pub(super) async fn stream<T: Send + 'static>(
        &self,
        path: &str,
        keep: impl FnMut(&str) -> Option<T> + Send + 'static,
    ) -> Result<Listed<T>> {
        let exchange = async {
            let request = http::Request::get(path).body(Vec::new().into())?;
            let (head, mut body) = self.client.send(request).await.map_err(describe)?.into_parts();
            ensure!(head.status.is_success(), refusal(head.status));
            let date = head.headers.get("Date").and_then(|date| parse_http_date(date.to_str().ok()?));
            let (chunks, receiver) = mpsc::channel(4);
            let parsing = tokio::task::spawn_blocking(move || parse(Chunks(receiver, Bytes::new()), keep));
            let mut size = 0;
            while let Some(frame) = body.frame().await {
                let chunk = frame.map_err(describe).context("reading the reply")?.into_data().unwrap_or_default();
                size += chunk.len();
                ensure!(size <= MAX_BYTES, "the reply is over {} MiB; set clusters.namespaces", MAX_BYTES >> 20);
                if chunks.send(chunk).await.is_err() {
                    break;
                }
            }
            drop(chunks);
            Ok(Listed { items: parsing.await??, at: date.unwrap_or_else(Time::now) })
        };
        tokio::time::timeout(self.timeout, exchange).await.map_err(|_| anyhow!("no answer in {:?}", self.timeout))?
    }
}

fn parse<T>(reply: impl Read, keep: impl FnMut(&str) -> Option<T>) -> Result<Vec<T>> {
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(reply));
    // The parser's own message may quote the reply.
    de::Deserializer::deserialize_map(&mut json, List(keep))
        .map_err(|_| anyhow!("the reply is not a whole list of at most {MAX_OBJECTS} objects"))
}

/// The chunks that are still to come, and the rest of the present one.
struct Chunks(mpsc::Receiver<Bytes>, Bytes);

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.1.is_empty() {
            let Some(next) = self.0.blocking_recv() else { return Ok(0) };
            self.1 = next;
        }
        (&mut self.1).reader().read(buffer)
    }
}

struct List<F>(F);

impl<'de, T, F: FnMut(&str) -> Option<T>> Visitor<'de> for List<F> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut kept = None;
        while let Some(key) = list.next_key::<String>()? {
            if key == "items" {
                kept = Some(list.next_value_seed(List(&mut self.0 as &mut dyn FnMut(&str) -> Option<T>))?);
            } else {
                list.next_value::<IgnoredAny>()?;
            }
        }
        kept.ok_or_else(|| de::Error::missing_field("items"))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            kept.extend((self.0)(item.get()));
            if kept.len() > MAX_OBJECTS {
                return Err(de::Error::custom("too many"));
            }
        }
        Ok(kept)
    }
}

impl<'de, T, F: FnMut(&str) -> Option<T>> DeserializeSeed<'de> for List<F> {
    type Value = Vec<T>;

    fn deserialize<D: de::Deserializer<'de>>(self, items: D) -> Result<Vec<T>, D::Error> {
        items.deserialize_seq(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_cut_short_or_has_no_items_is_an_error_that_quotes_nothing() {
        let lengths = |reply: &str| parse(reply.as_bytes(), |item| Some(item.len()));
        assert_eq!(lengths(r#"{"kind": "List", "items": [{}, {"a": 1}], "metadata": {}}"#).unwrap(), [2, 8]);
        for reply in [r#"{"items": [{"token": "canary"}"#, r#"{"kind": "canary"}"#, r#""canary""#] {
            assert!(!format!("{:#}", lengths(reply).unwrap_err()).contains("canary"));
        }
    }
}
