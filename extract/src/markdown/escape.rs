//! Keeping text from being read as Markdown or HTML, with no more backslashes than that takes.

use url::Url;

pub fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{ad}' | '\u{200b}' | '\u{feff}') || letter.is_control()
}

/// Adds `word` to `out`, whose last line's own text starts at `line_start`.
pub fn word(word: &str, line_start: usize, out: &mut String) {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b',') {
        return out.push_str(word);
    }
    for (at, letter) in word.char_indices().filter(|(_, letter)| !is_invisible(*letter)) {
        let (rest, line) = (&word[at + letter.len_utf8()..], out.get(line_start..));
        let starts_line = line == Some("");
        let is_syntax = match letter {
            '\\' | '*' | '`' | '[' | ']' | '~' => true,
            '_' => !(out.ends_with(char::is_alphanumeric) && rest.starts_with(char::is_alphanumeric)),
            // What follows the word may come from the next element.
            '<' => !rest.starts_with(|next: char| next.is_ascii_digit() || next == '='),
            '&' => {
                rest.bytes().take(34).find(|byte| !byte.is_ascii_alphanumeric() && *byte != b'#')
                    == Some(b';')
            }
            '#' => starts_line || (at == 0 && rest.bytes().all(|byte| byte == b'#')),
            '>' | '-' | '+' | '=' | '|' => starts_line,
            // After a footnote's call, it would make a definition of it.
            ':' => {
                starts_line
                    || (at == 0 && line.is_some_and(|line| line.starts_with("[^") && line.ends_with(']')))
            }
            '.' | ')' => {
                rest.is_empty()
                    && line.is_some_and(|line| {
                        (1..10).contains(&line.len()) && line.bytes().all(|byte| byte.is_ascii_digit())
                    })
            }
            '(' => at == 0 && out.ends_with(']'),
            _ => false,
        };
        out.extend(is_syntax.then_some('\\'));
        out.push(letter);
    }
}

/// `text` on one line, as a picture's description.
pub fn phrase(text: &str) -> String {
    let mut out = String::new();
    for part in text.split_whitespace() {
        out.extend((!out.is_empty()).then_some(' '));
        word(part, usize::MAX, &mut out);
    }
    out
}

/// `url` as a link's destination.
pub fn destination(url: Url) -> String {
    let url = String::from(url);
    if !url.contains(['(', ')', ' ', '\\', '<', '`']) {
        return url;
    }
    let step = |depth: u8, letter| match letter {
        '(' => (depth < 2).then_some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    };
    let is_balanced = url.chars().try_fold(0, step) == Some(0);
    let url = if is_balanced { url } else { url.replace('(', "%28").replace(')', "%29") };
    url.replace(' ', "%20").replace('\\', "%5C").replace('<', "%3C").replace('`', "%60")
}

/// A run of backticks that is longer than any in `code`.
pub fn ticks(code: &str, least: usize) -> String {
    let longest = code.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

pub fn code_span(code: &str) -> String {
    let (ticks, pad) = (ticks(code, 1), if code.starts_with('`') || code.ends_with('`') { " " } else { "" });
    format!("{ticks}{pad}{code}{pad}{ticks}")
}
