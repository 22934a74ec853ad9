//! The parameters that shape a result, and whether this server can honour them.

use fetchonce_shared::http::{ApiError, Field, Fields};
use fetchonce_shared::work::{
    AuditOptions, ExtractOptions, ImageFormat, Need, Operation, Param, Render, ScreenshotOptions, Work,
};
use serde_json::Value;
use url::Url;

/// A run's row holds its options, and DynamoDB takes 400 KB for a row.
const MAX_OPTIONS: usize = 128 * 1024;

/// Takes all that is left of `body`. Also gives a scrape's operations, in the caller's order.
pub fn take(operation: Operation, url: Url, mut body: Fields) -> Result<(Work, Vec<Operation>), ApiError> {
    let mut work = Work::new(operation, url);
    let mut in_order = Vec::new();
    if operation == Operation::Scrape {
        in_order = body
            .read("operations", operations)?
            .ok_or_else(|| ApiError::invalid_options("operations is required."))?;
        work.operations.clone_from(&in_order);
        work.operations.sort_unstable();
    }
    let singles = work.singles().to_vec();
    work.render = body.read("render", Param::read)?.unwrap_or_default();
    work.residential = body.read("residential", Param::read)?.unwrap_or_default();
    if singles != [Operation::Lighthouse] {
        work.page = body.read("page_options", Param::read)?.unwrap_or_default();
    }
    for single in &singles {
        match single {
            Operation::Screenshot => {
                work.screenshot = body.read("screenshot_options", Param::read)?.unwrap_or_default()
            }
            Operation::Pdf => work.pdf = body.read("pdf_options", Param::read)?.unwrap_or_default(),
            Operation::Lighthouse => work.audit = AuditOptions::take(&mut body)?,
            Operation::Extract => work.extract = ExtractOptions::take(&mut body)?,
            _ => {}
        }
    }
    let names: Vec<&str> = singles.iter().map(|single| single.name()).collect();
    body.finish(&names.join(" or "))?;
    check(&work)?;
    Ok((without_what_changes_nothing(work), in_order))
}

fn operations(field: Field) -> Result<Vec<Operation>, ApiError> {
    let field = match &field.value {
        Value::String(names) => {
            Field { value: names.split(',').filter(|name| !name.trim().is_empty()).collect(), ..field }
        }
        _ => field,
    };
    let singles: Vec<_> = Operation::ALL
        .into_iter()
        .filter(|single| *single != Operation::Scrape)
        .map(|single| (single.name(), single))
        .collect();
    let (none, mut distinct) = (field.refuse("must name at least one operation"), Vec::new());
    for operation in field.list(100, |name| name.choice(&singles))? {
        distinct.extend((!distinct.contains(&operation)).then_some(operation));
    }
    if distinct.is_empty() { Err(none) } else { Ok(distinct) }
}

fn check(work: &Work) -> Result<(), ApiError> {
    if work.singles().contains(&Operation::Extract) && work.extract.fields.0.is_empty() {
        return Err(ApiError::invalid_options("fields is required."));
    }
    let reads_markdown = work.singles().iter().any(|single| single.reads_markdown());
    match work.page.content_keys().collect::<Vec<_>>()[..] {
        [key, ..] if !reads_markdown => {
            return Err(ApiError::invalid_options(format!(
                "page_options.{key} is only for markdown, keywords, summarize and extract."
            )));
        }
        [one, other] => {
            return Err(ApiError::invalid_options(format!(
                "page_options.{one} and page_options.{other} cannot both be set."
            )));
        }
        _ => {}
    }
    if serde_json::to_vec(work).is_ok_and(|stored| stored.len() > MAX_OPTIONS) {
        return Err(ApiError::invalid_options(
            "The options, selectors and styles included, are over the limit of 128 KiB in all.",
        ));
    }
    match needs(work).find(|(_, need)| *need == Need::Browser && work.render == Render::Never) {
        Some((what, _)) => {
            Err(ApiError::invalid_options(format!("{what} needs a browser, which render: never rules out.")))
        }
        None => Ok(()),
    }
}

/// So that requests that must give the same result are the same work.
fn without_what_changes_nothing(mut work: Work) -> Work {
    if work.singles().iter().all(|single| single.always_renders()) {
        work.render = Render::Auto;
    }
    if work.screenshot.format == ImageFormat::Png {
        work.screenshot.quality = ScreenshotOptions::default().quality;
    }
    work
}

/// Each thing that the work needs, with the operation or option that needs it.
fn needs(work: &Work) -> impl Iterator<Item = (&'static str, Need)> {
    let of_operations = work
        .singles()
        .iter()
        .flat_map(|single| single.spec().needs.iter().map(|need| (single.name(), *need)));
    let of_options = [
        work.option_needing_a_browser().map(|option| (option, Need::Browser)),
        work.residential.then_some(("residential", Need::Proxy)),
    ];
    of_operations.chain(of_options.into_iter().flatten())
}

pub fn check_abilities(work: &Work, abilities: &[Need]) -> Result<(), ApiError> {
    let Some((what, need)) = needs(work).find(|(_, need)| !abilities.contains(need)) else { return Ok(()) };
    let (lacking, fix) = match need {
        Need::Browser => ("a browser", "install Chromium or set FETCHONCE_BROWSER (on AWS, RenderFunction)"),
        Need::Lighthouse => ("Lighthouse", "install it from npm or set FETCHONCE_LIGHTHOUSE"),
        Need::Model => ("a language model", "set FETCHONCE_MODEL_URL and FETCHONCE_MODEL"),
        Need::Proxy => ("a proxy", "set FETCHONCE_RESIDENTIAL_PROXY"),
    };
    Err(ApiError::invalid_options(format!(
        "{what} needs {lacking}, and this server has none. Its operator can {fix}."
    )))
}
