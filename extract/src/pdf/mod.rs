//! PDF files.

mod columns;
mod escape;

use std::collections::BTreeMap;
use std::time::Instant;

use escape::Escaper;
use pdf_inspector::types::ItemType;
use pdf_inspector::{PdfError, PdfOptions, TextItem, to_markdown_from_items};

use crate::error::in_time;
use crate::{Document, Error, Input};

/// Each run of pages between those that we lay out ourselves costs one more reading of the file.
const MOST_RUNS: usize = 12;

pub fn markdown(input: &Input, deadline: Instant) -> Result<String, Error> {
    // A file that gives no items is still read, for the sake of the error or of its invisible text.
    let mut items =
        pdf_inspector::extractor::extract_text_with_positions_mem(&input.bytes).unwrap_or_default();
    items.retain(|item| matches!(item.item_type, ItemType::Text | ItemType::FormField));
    let escaper = Escaper::for_text(&items);
    let read = |options: PdfOptions| {
        in_time(deadline)?;
        pdf_inspector::process_pdf_mem_with_options(&input.bytes, options.markdown(escaper.options()))
            .map_err(unreadable)
    };
    let whole = read(PdfOptions::new())?;
    let mut pages = BTreeMap::<u32, Vec<TextItem>>::new();
    items.into_iter().for_each(|item| pages.entry(item.page).or_default().push(item));
    let trusts_tables = !whole.markdown.as_deref().unwrap_or_default().lines().any(is_a_row_of_prose);
    let is_laid_out = |page: &u32| match whole.layout.pages_with_tables.contains(page) {
        true => trusts_tables,
        false => whole.layout.pages_with_columns.contains(page),
    };
    let mut unfolded: BTreeMap<u32, Vec<TextItem>> = pages
        .iter()
        .filter(|(page, _)| !is_laid_out(page))
        .filter_map(|(page, items)| Some((*page, columns::unfold(items)?)))
        .collect();
    let numbers: Vec<u32> = (1..=whole.page_count).collect();
    let runs: Vec<&[u32]> =
        numbers.chunk_by(|a, b| unfolded.contains_key(a) == unfolded.contains_key(b)).collect();
    // The library gives up on a file that it takes for pictures, as it does one with a detailed chart.
    let is_declined =
        whole.markdown.is_none() && !whole.has_encoding_issues && is_legible(pages.values().flatten());
    let markdown = if is_declined || runs.len() > MOST_RUNS {
        pages.append(&mut unfolded);
        to_markdown_from_items(pages.into_values().flatten().collect(), escaper.options())
    } else if unfolded.is_empty() || whole.markdown.is_none() {
        whole.markdown.unwrap_or_default()
    } else {
        let convert = |run: &[u32]| match run
            .iter()
            .filter_map(|page| unfolded.remove(page))
            .flatten()
            .collect::<Vec<_>>()
        {
            items if items.is_empty() => {
                Ok(read(PdfOptions::new().pages(run.iter().copied()))?.markdown.unwrap_or_default())
            }
            items => Ok(to_markdown_from_items(items, escaper.options())),
        };
        runs.into_iter().map(convert).collect::<Result<Vec<_>, Error>>()?.join("\n")
    };
    if markdown.trim().is_empty() {
        return Err(Error::Empty("The PDF has no text; it may hold only scanned pictures."));
    }
    Ok(escaper.escape(&markdown))
}

/// A row whose every cell goes on from the one above is columns of text that were taken for a table.
fn is_a_row_of_prose(line: &str) -> bool {
    let goes_on = |cell: &str| cell.starts_with(char::is_lowercase) && cell.split(' ').count() > 3;
    line.starts_with('|') && line.trim_matches('|').split('|').all(goes_on)
}

/// Whether they are words, and more of them than a scanner's stamp has.
fn is_legible<'a>(items: impl Iterator<Item = &'a TextItem>) -> bool {
    const FEWEST_LETTERS: usize = 40;
    let signs = items.flat_map(|item| item.text.chars()).filter(|sign| !sign.is_whitespace());
    let (letters, all) =
        signs.fold((0, 0), |(letters, all), sign| (letters + usize::from(sign.is_alphanumeric()), all + 1));
    letters >= FEWEST_LETTERS && letters * 3 >= all * 2
}

/// What the file says about itself, as the head of a page would say it.
pub fn as_head(input: &Input, deadline: Instant) -> Result<Document, Error> {
    let read = pdf_inspector::detect_pdf_mem(&input.bytes).map_err(unreadable)?;
    let tags = [
        ("dc.title", read.title),
        ("author", read.author),
        ("description", read.subject),
        ("keywords", read.keywords),
        ("generator", read.producer),
        ("date", read.creation_date.as_deref().and_then(day)),
        ("last-modified", read.mod_date.as_deref().and_then(day)),
    ];
    let tag = |(name, value): (&str, Option<String>)| {
        Some(format!("<meta name={name} content=\"{}\">", htmlize::escape_attribute(value?)))
    };
    let head: String = tags.into_iter().filter_map(tag).collect();
    Document::parse(&Input::html(input.url.clone(), head), deadline)
}

/// PDF writes a time as `D:20240131…`.
fn day(time: &str) -> Option<String> {
    time.trim_start_matches("D:").get(..8).map(str::to_owned)
}

fn unreadable(error: PdfError) -> Error {
    let why = if matches!(error, PdfError::Encrypted) { "needs a password" } else { "is damaged" };
    Error::Unsupported(format!("The PDF {why}."))
}
