//! The PDF library writes its marks around text that it has not escaped. Knowing the file's own
//! text, we can tell the two apart.

use std::collections::HashSet;

use pdf_inspector::extractor::group_into_lines_preserving_all_text;
use pdf_inspector::{MarkdownOptions, TextItem};

use crate::markdown::escape;

/// The library's tags, and what we write for each.
const TAGS: [(&str, &str); 9] = [
    ("<sup>", "<sup>"),
    ("</sup>", "</sup>"),
    ("<sub>", "<sub>"),
    ("</sub>", "</sub>"),
    ("<br>", "<br>"),
    ("<s>", "<del>"),
    ("</s>", "</del>"),
    ("<u>", ""),
    ("</u>", ""),
];
/// So much of a line's start is enough to know it by.
const KNOWN_BY: usize = 6;

pub struct Escaper {
    /// Whether the text has any. If so the library is to write no emphasis, so that all of them are text.
    has_asterisks: bool,
    /// The tags that the text does not have, which can only be the library's.
    tags: Vec<(&'static str, &'static str)>,
    /// The starts of the text's lines that look like a heading, a quotation, a row or a fence.
    lookalikes: HashSet<String>,
}

impl Escaper {
    pub fn for_text(items: &[TextItem]) -> Self {
        let is_lookalike = |text: &str| text.trim_start().starts_with(['#', '>', '|', '`']);
        let pages: HashSet<u32> =
            items.iter().filter(|item| is_lookalike(&item.text)).map(|item| item.page).collect();
        let lines = group_into_lines_preserving_all_text(
            items.iter().filter(|item| pages.contains(&item.page)).cloned().collect(),
        );
        let text: String = items.iter().map(|item| item.text.as_str()).collect();
        Self {
            has_asterisks: text.contains('*'),
            tags: TAGS.into_iter().filter(|(tag, _)| !text.contains(&tag.replace('/', ""))).collect(),
            lookalikes: lines
                .iter()
                .map(|line| line.text())
                .filter(|line| is_lookalike(line))
                .map(|line| start_of(&line))
                .collect(),
        }
    }

    pub fn options(&self) -> MarkdownOptions {
        MarkdownOptions {
            detect_bold: !self.has_asterisks,
            detect_italic: !self.has_asterisks,
            detect_underline: ["<s>", "<u>"].iter().all(|tag| self.tags.iter().any(|(own, _)| own == tag)),
            format_urls: false,
            ..MarkdownOptions::default()
        }
    }

    /// `markdown` is what the library wrote with those options.
    pub fn escape(&self, markdown: &str) -> String {
        let lines: Vec<&str> = markdown.lines().collect();
        let mut out = String::new();
        let mut at = 0;
        while let Some(line) = lines.get(at) {
            let fenced =
                (*line == "```").then(|| lines[at + 1..].iter().position(|line| *line == "```")).flatten();
            match fenced {
                Some(length) => {
                    let code = lines[at + 1..][..length].join("\n");
                    let fence = escape::ticks(&code, 3);
                    out.extend([&fence, "\n", &code, "\n", &fence]);
                    at += length + 1;
                }
                None => self.line(line, &mut out),
            }
            out.push('\n');
            at += 1;
        }
        out
    }

    fn line(&self, line: &str, out: &mut String) {
        let is_text = self.lookalikes.contains(&start_of(line));
        if !is_text && line.starts_with('|') {
            let is_rule = line.chars().all(|sign| "|-: ".contains(sign));
            return if is_rule { out.push_str(line) } else { self.text(line, usize::MAX, out) };
        }
        let (first, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        let is_number = first.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
        let is_heading = (1..=6).contains(&first.len()) && first.bytes().all(|byte| byte == b'#');
        let text = if !is_text && (is_number || is_heading || matches!(first, "-" | ">")) {
            rest
        } else {
            line.trim_start()
        };
        out.push_str(&line[..line.len() - text.len()]);
        self.text(text, out.len(), out);
    }

    fn text(&self, mut text: &str, line_start: usize, out: &mut String) {
        while let Some(at) = text.find([' ', '<', '*']).or((!text.is_empty()).then_some(text.len())) {
            let (word, rest) = text.split_at(at);
            escape::word(word, line_start, out);
            let tag = self.tags.iter().find(|(tag, _)| rest.starts_with(tag));
            let sign = rest.get(..1).unwrap_or_default();
            match tag {
                Some((_, ours)) => out.push_str(ours),
                None if sign == "<" || (sign == "*" && self.has_asterisks) => out.extend(["\\", sign]),
                None => out.push_str(sign),
            }
            text = &rest[tag.map_or(sign.len(), |(tag, _)| tag.len())..];
        }
    }
}

fn start_of(line: &str) -> String {
    line.chars().filter(|sign| !sign.is_whitespace() && *sign != '*').take(KNOWN_BY).collect()
}
