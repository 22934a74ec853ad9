//! Pages as the extractor's inputs, and its errors as failures.

use std::time::Instant;

use fetchonce_extract::{Document, Error, Input, Opened, Source};
use fetchonce_shared::fetch::Page;
use fetchonce_shared::work::{Failure, MAX_DEPTH, Reason};

// The browser must write out every page that the extractor would take.
const _: () = assert!(MAX_DEPTH == fetchonce_extract::MAX_DEPTH);

pub fn open(page: &Page, removals: &[String], deadline: Instant) -> Result<Opened, Failure> {
    let content_type = page.header("content-type").unwrap_or_default().to_owned();
    let input = Input { url: page.url.clone(), content_type, bytes: page.bytes.clone() };
    if (200..300).contains(&page.status) {
        Source::open(input, removals, deadline).map_err(failure)
    } else if Document::parse(&input, deadline).is_ok_and(|document| document.is_bot_challenge()) {
        Err(Failure::bot_challenge())
    } else {
        Err(Failure::of_status(page.status))
    }
}

pub fn failure(error: Error) -> Failure {
    match error {
        Error::Timeout => Failure::timeout(),
        Error::TooLarge => Failure::too_large(),
        Error::BotChallenge => Failure::bot_challenge(),
        Error::Empty(why) => Failure::new(Reason::Empty, why),
        Error::Unsupported(why) => Failure::new(Reason::UnsupportedContent, why),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_error_status_may_come_from_a_bot_wall() {
        let wall = "<title>Just a moment...</title><p>Enable JavaScript and cookies to continue";
        for (html, reason) in [(wall, Reason::BotChallenge), ("<h1>Forbidden</h1>", Reason::HttpError)] {
            let page = Page { status: 403, ..Page::html("https://example.com/".parse().unwrap(), html) };
            let opened = open(&page, &[], Instant::now() + Duration::from_secs(60));
            assert_eq!(opened.err().map(|failure| failure.reason), Some(reason));
        }
    }
}
