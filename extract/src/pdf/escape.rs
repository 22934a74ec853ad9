//! The PDF library writes its marks around text that it has not escaped. Knowing the file's own
//! text, we can tell the two apart.

use std::collections::{BTreeSet, HashMap, HashSet};

use pdf_inspector::extractor::group_into_lines_preserving_all_text;
use pdf_inspector::{MarkdownOptions, TextItem};

use url::Url;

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
    /// The text's words that have asterisks, by their other characters.
    starred: HashMap<String, Vec<String>>,
    /// The tags that the text does not have, which can only be the library's.
    tags: Vec<(&'static str, &'static str)>,
    /// The starts of the text's lines that look like a heading, a quotation, a row or a fence.
    lookalikes: HashSet<String>,
}

impl Escaper {
    pub fn for_text(items: &[TextItem]) -> Self {
        let is_lookalike = |text: &str| text.trim_start().starts_with(['#', '>', '|', '`']);
        let pages: HashSet<u32> = items
            .iter()
            .filter(|item| is_lookalike(&item.text) || item.text.contains('*'))
            .map(|item| item.page)
            .collect();
        let lines = group_into_lines_preserving_all_text(
            items.iter().filter(|item| pages.contains(&item.page)).cloned().collect(),
        );
        let lines: Vec<String> = lines.iter().map(|line| line.text()).collect();
        let mut starred = HashMap::<String, Vec<String>>::new();
        let words =
            lines.iter().chain(items.iter().map(|item| &item.text)).flat_map(|text| text.split_whitespace());
        for word in words.filter(|word| word.contains('*')).collect::<BTreeSet<_>>() {
            starred.entry(word.replace('*', "")).or_default().push(word.to_owned());
        }
        let text: String = items.iter().map(|item| item.text.as_str()).collect();
        Self {
            starred,
            tags: TAGS.into_iter().filter(|(tag, _)| !text.contains(&tag.replace('/', ""))).collect(),
            lookalikes: lines
                .into_iter()
                .filter(|line| is_lookalike(line))
                .map(|line| start_of(&line))
                .collect(),
        }
    }

    pub fn options(&self) -> MarkdownOptions {
        MarkdownOptions {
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
        while !text.is_empty() {
            let (word, rest) = text.split_at(text.find([' ', '<', '|']).unwrap_or(text.len()));
            self.word(word, line_start, out);
            let tag = self.tags.iter().find(|(tag, _)| rest.starts_with(tag));
            let sign = rest.get(..1).unwrap_or_default();
            let is_syntax = sign == "<" || (sign == "|" && out.len() == line_start);
            out.extend(tag.map_or([if is_syntax { "\\" } else { "" }, sign], |(_, ours)| ["", ours]));
            text = &rest[tag.map_or(sign.len(), |(tag, _)| tag.len())..];
        }
    }

    /// Its asterisks are the library's marks of emphasis, but for those that the text has there.
    fn word(&self, word: &str, line_start: usize, out: &mut String) {
        let known = word.contains('*').then(|| self.starred.get(&word.replace('*', ""))).flatten();
        let own =
            known.into_iter().flatten().filter(|own| word.contains(own.as_str())).max_by_key(|own| own.len());
        if let Some((own, (before, after))) = own.and_then(|own| Some((own, word.split_once(own.as_str())?)))
        {
            out.push_str(before);
            escape::word(own, line_start, out);
            return out.push_str(after);
        }
        for (index, piece) in word.split('*').enumerate() {
            out.extend((index > 0).then_some('*'));
            linked(piece, line_start, out);
        }
    }
}

/// A bare address would keep its backslashes, so it is made a link.
fn linked(word: &str, line_start: usize, out: &mut String) {
    let start = word.find("https://").or_else(|| word.find("http://")).unwrap_or(word.len());
    let address = word[start..].trim_end_matches(['.', ',', ';', ':', '!', '?', '>', ']', '"', '”']);
    let address = if address.contains('(') { address } else { address.trim_end_matches(')') };
    let Ok(url) = Url::parse(address) else { return escape::word(word, line_start, out) };
    escape::word(&word[..start], line_start, out);
    out.extend(["[", &escape::phrase(address), "](", &escape::destination(url), ")"]);
    escape::word(&word[start + address.len()..], line_start, out);
}

fn start_of(line: &str) -> String {
    line.chars().filter(|sign| !sign.is_whitespace() && *sign != '*').take(KNOWN_BY).collect()
}
