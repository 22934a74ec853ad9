//! From HTML to Markdown and metadata, with no network.

mod any_page;
mod choice;
mod content;
mod decoding;
mod markdown;
mod meta;
mod stand_ins;
mod whole;

use std::time::{Duration, Instant};

use fetchonce_extract::{Content, Error, Input, Opened, STACK_SIZE, Source};
use proptest::test_runner::{Config as ProptestConfig, RngSeed};

const BEFORE: &str =
    "The orchard keeps forty kinds of apple, and each tree is pruned in its own week of the winter.";
const AFTER: &str =
    "Windfalls go to the press on Fridays, and the juice is sold at the gate until it runs out.";

fn page(html: impl Into<Vec<u8>>) -> Input {
    Input::html("https://example.com/notes/today".parse().unwrap(), html.into())
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

fn read<T: Send>(page: &Input, take: impl FnOnce(&Source) -> Result<T, Error> + Send) -> Result<T, Error> {
    read_with(page, Content::Main, &[], take)
}

fn read_with<T: Send>(
    page: &Input,
    content: Content,
    removals: &[&str],
    take: impl FnOnce(&Source) -> Result<T, Error> + Send,
) -> Result<T, Error> {
    let removals: Vec<String> = removals.iter().map(|selector| (*selector).to_owned()).collect();
    let job =
        || match Source::open(page.clone(), content, &removals, Instant::now() + Duration::from_secs(120))? {
            Opened::Source(source) => take(&source),
            Opened::Forwards(_) => Err(Error::Empty("It forwards.")),
        };
    let done = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, job).unwrap().join()
    });
    done.unwrap()
}

fn markdown_of(page: &Input) -> Result<String, Error> {
    read(page, |source| source.reader().markdown())
}

fn article(inner: &str) -> String {
    format!(
        "<!doctype html><title>Orchard notes</title><nav><a href=/>Home</a> <a href=/cart>Basket</a></nav>\
         <main><article><h1>Orchard notes</h1><p>{BEFORE}</p>{inner}<p>{AFTER}</p></article></main><footer>Imprint</footer>"
    )
}

/// What `inner` becomes in the middle of an article.
fn converted(inner: &str) -> String {
    let whole = markdown_of(&page(article(inner))).unwrap();
    let middle =
        whole.strip_prefix(&format!("# Orchard notes\n\n{BEFORE}")).and_then(|rest| rest.strip_suffix(AFTER));
    middle.unwrap_or_else(|| panic!("the article around it changed:\n{whole}")).trim_matches('\n').to_owned()
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let wrong = cases
        .iter()
        .map(|(html, wanted)| (html, wanted, converted(html)))
        .filter(|(_, wanted, got)| got != *wanted);
    let wrong: Vec<_> =
        wrong.map(|(html, wanted, got)| format!("{html}\n  wanted {wanted:?}\n  got    {got:?}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
