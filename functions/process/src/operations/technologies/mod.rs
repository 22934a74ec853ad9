//! `technologies`: what a page is built with, by the rules in `rules.toml`.

mod rules;

use std::collections::BTreeMap;

use fetchonce_shared::net::fetch::Page;
use rules::{RULES, Technology};
use serde_json::{Value, json};
use url::Url;

use fetchonce_extract::Source;
use fetchonce_shared::model::{Failure, View};
use fetchonce_shared::net::rendering::RenderRequest;

use super::{Draft, Handler};
use crate::page::{Fetched, Rendered};

/// The start of an inline script or a list of classes says what it is.
const LONGEST_READ: usize = 3000;

pub struct Technologies;

impl Handler for Technologies {
    fn of_fetched(&self, page: &Fetched<'_>) -> Result<Draft, Failure> {
        // Without a browser, the headers and the markup still tell most of it.
        if page.needs_tab(|| page.has_browser && page.main_reader.sign_of_more().is_some()) {
            return Ok(Draft::NeedsTab(None));
        }
        Ok(Draft::Done(
            page.output(report(&Evidence::new(page.response, page.source, None), &page.response.url)),
        ))
    }

    fn configure(&self, request: &mut RenderRequest) {
        request.globals = globals();
    }

    fn of_rendered(&self, page: &Rendered<'_>) -> Result<Draft, Failure> {
        let (source, globals) =
            (page.parse(View::Html)?, serde_json::from_slice(&page.view(View::Globals)?).ok());
        Ok(Draft::Done(page.output(report(&Evidence::new(page.response, &source, globals), page.url()))))
    }
}

/// For each kind of clue, the page's clues of that kind, one a line.
pub struct Evidence([String; rules::KINDS.len()]);

impl Evidence {
    pub fn new(page: &Page, source: &Source, globals: Option<BTreeMap<String, String>>) -> Self {
        let mut clues: [String; rules::KINDS.len()] = Default::default();
        let [headers, cookies, metas, scripts, markup, inline, window] = &mut clues;
        let add = |lines: &mut String, parts: &[&str]| {
            parts.iter().for_each(|part| {
                lines.extend(part[..part.floor_char_boundary(LONGEST_READ)].split(['\n', '\r']))
            });
            lines.push('\n');
        };
        for (name, value) in &page.headers {
            match name.as_str() {
                "set-cookie" => add(cookies, &[value.split('=').next().unwrap_or_default().trim()]),
                _ => add(headers, &[name, ": ", value]),
            }
        }
        // Only what the page loads or is marked with counts, never what its text or its links mention.
        for element in source.document.root().descendants().filter(|node| node.is_element()) {
            match (element.tag(), element.attr("src").or(element.attr("href"))) {
                ("meta", _) => add(
                    metas,
                    &[
                        element.attr("name").or(element.attr("property")).unwrap_or_default(),
                        ": ",
                        element.attr("content").unwrap_or_default(),
                    ],
                ),
                ("link", _)
                    if !element.attr("rel").is_some_and(|rel| {
                        ["stylesheet", "preload", "icon", "api.w.org"]
                            .iter()
                            .any(|loaded| rel.contains(loaded))
                    }) => {}
                ("script" | "link" | "iframe", Some(address)) => add(scripts, &[address]),
                ("script", None) if element.attr("type").is_none_or(|kind| !kind.contains("json")) => {
                    add(inline, &[element.own_text()])
                }
                _ => {}
            }
            if element.tag().contains('-') {
                add(markup, &["<", element.tag()]);
            }
            for (name, value) in element.attrs() {
                match name {
                    "class" => value.split_ascii_whitespace().for_each(|class| add(markup, &[".", class])),
                    "id" => add(markup, &["#", value]),
                    "href" | "src" | "srcset" | "style" | "alt" | "title" | "content" | "d" => {}
                    _ => add(markup, &["[", name, "=", &value[..value.floor_char_boundary(40)]]),
                }
            }
        }
        globals.iter().flatten().for_each(|(path, value)| add(window, &[path, "=", value]));
        Self(clues)
    }
}

/// The paths into `window` that the rules ask about.
pub fn globals() -> Vec<String> {
    RULES.technologies.iter().flat_map(|technology| technology.globals.iter().cloned()).collect()
}

#[derive(Default)]
struct Finding {
    version: Option<String>,
    confidence: u32,
    detected_by: Vec<&'static str>,
    implied_by: Vec<&'static str>,
}

pub fn report(evidence: &Evidence, final_url: &Url) -> String {
    let mut found = BTreeMap::<usize, Finding>::new();
    for (clues, kind) in evidence.0.iter().zip(&RULES.kinds) {
        for (technology, version) in kind.matches(clues) {
            let finding = found.entry(technology).or_default();
            // The longer of two versions is the more exact.
            finding.version = finding.version.take().into_iter().chain(version).rev().max_by_key(String::len);
            if !finding.detected_by.contains(&kind.name) {
                finding.detected_by.push(kind.name);
                finding.confidence = (finding.confidence + kind.confidence).min(100);
            }
        }
    }
    let mut implying: Vec<usize> = found.keys().copied().collect();
    while let Some(index) = implying.pop() {
        let (technology, confidence) = (&RULES.technologies[index], found[&index].confidence);
        for implied in technology.implies.iter().filter_map(|name| RULES.index_of(name)) {
            implying.extend((!found.contains_key(&implied)).then_some(implied));
            let finding = found.entry(implied).or_default();
            finding.implied_by.push(&technology.name);
            finding.confidence = finding.confidence.max(confidence);
        }
    }
    let mut found: Vec<_> =
        found.into_iter().map(|(index, finding)| (&RULES.technologies[index], finding)).collect();
    found.sort_by_key(|(technology, finding)| (100 - finding.confidence, technology.name.to_lowercase()));
    json!({"final_url": final_url, "technologies": found.into_iter().map(entry).collect::<Value>()})
        .to_string()
}

fn entry((technology, finding): (&Technology, Finding)) -> Value {
    json!({
        "name": technology.name,
        "slug": slug(&technology.name),
        "version": finding.version,
        "confidence": finding.confidence,
        "categories": [{"slug": slug(&technology.category), "name": technology.category}],
        "website": format!("https://{}", technology.site),
        "description": null,
        "cpe": technology.cpe.as_ref().map(|product| format!("cpe:2.3:a:{product}:*:*:*:*:*:*:*:*")),
        "detected_by": finding.detected_by,
        "implied_by": finding.implied_by,
    })
}

fn slug(name: &str) -> String {
    name.to_lowercase()
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}
