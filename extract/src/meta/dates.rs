//! When the page was published and changed, in ISO 8601, as exactly as the page says it.

use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;

use super::byline;
use super::sources::{Sources, string_of};
use crate::dom::Node;

const PUBLISHED: [&str; 17] = [
    "article:published_time",
    "datepublished",
    "og:published_time",
    "og:article:published_time",
    "article:published",
    "citation_publication_date",
    "citation_date",
    "parsely-pub-date",
    "sailthru.date",
    "publish_date",
    "publish-date",
    "publishdate",
    "pubdate",
    "dcterms.issued",
    "dc.date.issued",
    "dc.date",
    "date",
];
const MODIFIED: [&str; 5] =
    ["article:modified_time", "datemodified", "og:updated_time", "dcterms.modified", "last-modified"];
/// In English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&str; 12] = [
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];

pub fn published(page: &Sources<'_>) -> Option<String> {
    declared(page, &PUBLISHED, &["datePublished", "dateCreated", "uploadDate"])
        .or_else(|| {
            page.byline.iter().find_map(|node| shown(*node).filter(|_| !page.article.is_elsewhere(*node)))
        })
        .or_else(|| in_path(page.document.url.path()))
}

pub fn modified(page: &Sources<'_>) -> Option<String> {
    declared(page, &MODIFIED, &["dateModified"])
}

fn declared(page: &Sources<'_>, tags: &[&str], properties: &[&str]) -> Option<String> {
    let structured = properties.iter().flat_map(|property| page.values(property)).filter_map(string_of);
    page.metas(&tags[..1]).chain(structured).chain(page.metas(&tags[1..])).find_map(|text| iso(&text))
}

fn shown(node: Node<'_>) -> Option<String> {
    if let Some(text) = node.text() {
        let is_prose = node.parent().is_some_and(|parent| {
            parent.descendants().take(12).filter_map(Node::text).any(|text| text.trim().len() > 100)
        });
        return in_words(text).filter(|_| !is_prose);
    }
    let is_dated = node.tag() == "time"
        || ["date", "time", "publish"].iter().any(|name| byline::names(node).contains(name));
    ["datetime", "content", "title"]
        .into_iter()
        .filter(|name| is_dated || *name == "datetime")
        .find_map(|name| iso(node.attr(name)?))
}

fn iso(text: &str) -> Option<String> {
    let exact = Pieces::parse(text.trim())
        .ok()
        .filter(|pieces| pieces.date().year() > 1000 && pieces.date() != jiff::civil::date(1970, 1, 1));
    exact
        .map(|pieces| if pieces.time().is_some() { pieces.to_string() } else { pieces.date().to_string() })
        .or_else(|| in_words(text))
}

/// A day whose order of parts is beyond doubt: `2024/3/9`, `9 March 2024`, `Mar 9th, 2024`, `25.03.2024`.
fn in_words(text: &str) -> Option<String> {
    let text = &text[..text.floor_char_boundary(200)];
    let parts: Vec<&str> = text
        .split(|letter: char| {
            !letter.is_alphanumeric() || matches!(letter, '年' | '月' | '日' | '년' | '월' | '일')
        })
        .filter(|part| !matches!(*part, "" | "de" | "of"))
        .collect();
    let number = |part: &str| part.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse::<i8>().ok();
    let month = |part: &str| {
        let part = part.to_lowercase();
        MONTHS
            .iter()
            .position(|names| part.len() >= 3 && names.split(' ').any(|name| name.starts_with(&part)))
            .map(|at| at as i8 + 1)
    };
    let year = |part: &str| part.parse::<i16>().ok().filter(|year| (1971..2100).contains(year));
    parts.array_windows().find_map(|[first, second, third]| {
        let (year, month, day) =
            match (year(first), month(first), month(second), number(first), number(second)) {
                (Some(year), .., Some(month)) => (year, month, number(third.split('T').next()?)?),
                (_, Some(month), .., Some(day)) | (_, _, Some(month), Some(day), _) => {
                    (year(third)?, month, day)
                }
                (.., Some(day), Some(month))
                    if day > 12 || day == month || text.contains(&format!("{second}.{third}")) =>
                {
                    (year(third)?, month, day)
                }
                (.., Some(month), Some(day)) if day > 12 => (year(third)?, month, day),
                _ => return None,
            };
        Date::new(year, month, day).ok().map(|date| date.to_string())
    })
}

/// A day is a whole step of the path, or is joined to its month as to what follows: `/2024/03/10-tips` has none.
fn in_path(path: &str) -> Option<String> {
    let rest = &path[path.find("/20").or(path.find("/19"))? + 1..];
    let separator = rest.chars().nth(4).filter(|separator| matches!(separator, '/' | '-' | '_'))?;
    let mut parts = rest.split([separator, '/']);
    let [year, month, day] = [parts.next()?, parts.next()?, parts.next()?];
    let day = match day.split_once(['.', '_', '-']) {
        Some((day, ending))
            if separator != '/'
                || (ending.len() <= 5 && !day.is_empty() && rest.ends_with(&format!(".{ending}"))) =>
        {
            day
        }
        _ => day,
    };
    day.parse::<u8>().ok()?;
    in_words(&format!("{year} {month} {day}")).or_else(|| in_words(&format!("{day} {month} {year}")))
}
