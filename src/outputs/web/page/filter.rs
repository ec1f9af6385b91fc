//! Narrowing a list by words and kind, and cutting it into pages. All of it is in the address.

use maud::{Markup, html};
use serde::Deserialize;
use url::form_urlencoded::Serializer;

use crate::model::report::Report;

const MAX_CHARS: usize = 200;
const PAGE_SIZE: usize = 100;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    /// Empty for all.
    pub verdict: String,
    /// From 1.
    page: usize,
}

/// The words that a row must all have, in lower case.
pub struct Words(Vec<String>);

impl Words {
    pub fn are_in<'a>(&self, texts: impl Iterator<Item = &'a str>) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let all = texts.collect::<Vec<_>>().join("\n").to_lowercase();
        self.0.iter().all(|word| all.contains(word))
    }

    /// `also` is a word of the list's own.
    pub fn describe(&self, report: &Report, also: &str) -> bool {
        let stack = &report.stack;
        let own = [&stack.name, &stack.id, &stack.project_id].into_iter().chain(&stack.tags);
        let own = own.chain(stack.project_name.iter().chain(&stack.cluster_uuid).chain(&stack.reason));
        let blockers = report.blockers.iter().flat_map(|blocker| {
            let server =
                blocker.server.iter().flat_map(|server| server.name.iter().chain(&server.host).chain([&server.id]));
            server.chain([&blocker.path])
        });
        let causes = report.causes.iter().flat_map(|cause| [cause.id.into(), cause.summary.as_str()]);
        self.are_in(own.chain(blockers).map(|text| text.as_str()).chain(causes).chain([also]))
    }
}

impl Filter {
    pub fn words(&self) -> Result<Words, String> {
        if self.q.chars().count() > MAX_CHARS {
            return Err(format!("The filter has over {MAX_CHARS} characters. Shorten it."));
        }
        Ok(Words(self.q.split_whitespace().map(str::to_lowercase).collect()))
    }

    /// The first page of the same words, with another verdict.
    pub fn link_to_verdict(&self, verdict: &str) -> String {
        Self { q: self.q.clone(), verdict: verdict.to_owned(), page: 1 }.link()
    }

    fn link(&self) -> String {
        let page = if self.page > 1 { self.page.to_string() } else { String::new() };
        let pairs = [("q", &self.q), ("verdict", &self.verdict), ("page", &page)];
        let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        format!("?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
    }

    pub fn form(&self, hint: &str) -> Markup {
        html! {
            form #filter role="search" {
                input #q type="search" name="q" value=(self.q) placeholder=(hint) aria-label=(hint)
                    maxlength=(MAX_CHARS) autocomplete="off" autocapitalize="none" spellcheck="false";
                @if !self.verdict.is_empty() { input type="hidden" name="verdict" value=(self.verdict); }
                button { "Filter" }
            }
        }
    }

    pub fn no_match() -> Markup {
        html! { .empty { h2 { "Nothing matches this filter" } p { a href="?" { "Show all" } } } }
    }

    /// The rows of the page asked for, or of the last one if the list has shrunk, and the links to its neighbours.
    pub fn page_of<'a, T>(&self, rows: &'a [T]) -> (&'a [T], Markup) {
        let pages = rows.len().div_ceil(PAGE_SIZE).max(1);
        let page = self.page.clamp(1, pages);
        let (from, to) = ((page - 1) * PAGE_SIZE, rows.len().min(page * PAGE_SIZE));
        let link = |page| Self { page, ..self.clone() }.link();
        let links = html! {
            @if pages > 1 {
                nav #pages aria-label="Pages" {
                    @if page > 1 { a rel="prev" href=(link(page - 1)) { "Previous" } }
                    span { (from + 1) " to " (to) " of " (rows.len()) }
                    @if page < pages { a rel="next" href=(link(page + 1)) { "Next" } }
                }
            }
        };
        (&rows[from..to], links)
    }
}
