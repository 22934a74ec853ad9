//! Pages as the extractor's inputs, and its errors as failures.

use std::time::Instant;

use fetchonce_extract::{Content, Error, Input, Opened, Source};
use fetchonce_shared::model::{self, ContentOptions, Failure, MAX_DEPTH, PageOptions, Reason};
use fetchonce_shared::net::fetch::Page;
use fetchonce_shared::net::rendering::INCLUDED;

// The browser must write out every page that the extractor would take.
const _: () = assert!(MAX_DEPTH == fetchonce_extract::MAX_DEPTH);

pub fn open(
    page: &Page,
    page_options: &PageOptions,
    options: &ContentOptions,
    deadline: Instant,
) -> Result<Opened, Failure> {
    let content_type = page.header("content-type").unwrap_or_default().to_owned();
    let input = Input { url: page.url.clone(), content_type, bytes: page.bytes.clone() };
    if (200..300).contains(&page.status) {
        let content = content(options, options.inclusions());
        return Source::open(input, content, &page_options.removals(), deadline).map_err(failure);
    }
    let said = match Source::open(input, Content::Main, &[], deadline) {
        Err(Error::BotChallenge) => return Err(page.wall()),
        Ok(Opened::Source(source)) => {
            let reader = source.reader();
            reader.must_be_found().err().or_else(|| reader.is_still_loading().then_some(Error::STILL_LOADING))
        }
        _ => None,
    };
    let of_status = page.failure();
    Err(said.map_or(of_status.clone(), |said| Failure { retry: of_status.retry, ..failure(said) }))
}

/// For HTML that the browser has written out, with the options applied.
pub fn open_rendered(input: Input, options: &ContentOptions, deadline: Instant) -> Result<Source, Failure> {
    Source::rendered(input, content(options, vec![format!("[{INCLUDED}]")]), deadline).map_err(failure)
}

/// `selectors` find what the options include.
fn content(options: &ContentOptions, selectors: Vec<String>) -> Content {
    match options.content {
        _ if !options.include_selectors.0.is_empty() => Content::Matching(selectors),
        model::Content::Main => Content::Main,
        model::Content::All => Content::All,
    }
}

pub fn failure(error: Error) -> Failure {
    match error {
        Error::Timeout => Failure::timeout(),
        Error::TooLarge => Failure::too_large(),
        Error::BotChallenge => Failure::bot_challenge(),
        Error::NotFound => Failure::not_found(),
        Error::Empty(why) => Failure::new(Reason::Empty, why),
        Error::NoMatch => {
            Failure::new(Reason::SelectorNotFound, "No element matched page_options.include_selectors.")
        }
        Error::Unsupported(why) => Failure::new(Reason::UnsupportedContent, why),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_error_status_gives_way_to_what_the_page_says() {
        let wall = "<title>Just a moment...</title><p>Enable JavaScript and cookies to continue";
        for (html, reason) in [
            (wall, Reason::BotChallenge),
            ("<h1>Page not found</h1>", Reason::NotFound),
            ("<p>Loading...", Reason::Empty),
            ("<h1>Forbidden</h1>", Reason::HttpError),
        ] {
            let page = Page { status: 403, ..Page::html("https://example.com/".parse().unwrap(), html) };
            let opened = open(
                &page,
                &PageOptions::default(),
                &ContentOptions::default(),
                Instant::now() + Duration::from_secs(60),
            );
            assert_eq!(opened.err().map(|failure| failure.reason), Some(reason));
        }
    }
}
