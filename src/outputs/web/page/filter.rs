//! Narrowing a list by words and kind, and cutting it into pages. All of it is in the address.

use maud::{Markup, html};
use url::form_urlencoded::Serializer;

use super::address::Address;
use super::words::{self, Words};
use crate::model::report::Report;

/// Room for some pasted lines of a log.
const MAX_CHARS: usize = 4000;
const PAGE_SIZE: usize = 100;

#[derive(Clone, Default)]
pub struct Filter {
    pub q: String,
    /// Empty for all.
    pub verdict: String,
    /// From 1.
    page: usize,
}

/// A link to the page at `list`, with only the rows that have `word`.
pub fn link_to_word(list: &str, word: String) -> String {
    format!("{list}{}", Filter { q: word, ..Filter::default() }.link())
}

/// The project's name, which leads to that project's rows.
pub fn project_link(list: &str, report: &Report) -> Markup {
    let (id, name) = words::project_of(report);
    html! { a.project href=(link_to_word(list, words::for_project(id, name))) { bdi { (name) } } }
}

impl Filter {
    pub fn of(address: &Address) -> Result<Self, String> {
        let q = address.parameter("q");
        if q.chars().count() > MAX_CHARS {
            return Err(format!("The filter has over {MAX_CHARS} characters. Shorten it."));
        }
        let page = address.parameter("page").parse().unwrap_or(1);
        Ok(Self { q, verdict: address.parameter("verdict"), page })
    }

    pub fn words(&self) -> Words {
        Words::new(&self.q)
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

    /// `action` is the list to filter, if that is on another page.
    pub fn form(&self, hint: &str, action: Option<&str>) -> Markup {
        html! {
            form #filter role="search" action=[action] {
                input #q type="search" name="q" value=(self.q) placeholder=(hint) aria-label=(hint)
                    maxlength=(MAX_CHARS) autocomplete="off" autocapitalize="none" spellcheck="false";
                @if !self.verdict.is_empty() { input type="hidden" name="verdict" value=(self.verdict); }
                button { @if action.is_some() { "Find" } @else { "Filter" } }
            }
        }
    }

    pub fn no_match(advice: Option<Markup>) -> Markup {
        html! {
            .empty {
                h2 { "Nothing matches this filter" }
                @if let Some(advice) = advice { p { (advice) } }
                p { a href="?" { "Show all" } }
            }
        }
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
