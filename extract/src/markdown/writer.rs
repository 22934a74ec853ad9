//! Writing Markdown. Breaks and marks are owed until text follows, so none is ever left empty.

use super::escape;
use super::seam::Seam;

/// Each level adds to every line inside it, so deeper ones are flattened.
const DEEPEST: usize = 20;

/// What goes between two pieces of text. Of several, the greatest is written.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Seam(Seam),
    Space,
    Break,
    Line,
    Paragraph,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Mark {
    /// Its delimiter, and the HTML element to use where Markdown would not see that as one.
    Emphasis(&'static str, &'static str),
    Html(&'static str),
    Link(String),
}

pub const BOLD: Mark = Mark::Emphasis("**", "strong");

struct Span {
    mark: Mark,
    /// Where it was opened, if it is open in the output.
    start: Option<usize>,
    as_html: bool,
    /// A link around several blocks is written for the first that has words.
    spent: bool,
}

/// A list item, a quotation or a footnote.
struct Level {
    first: Option<String>,
    rest: String,
}

#[derive(Default)]
pub struct Writer {
    out: String,
    /// A table cell and a heading have one line. This stands for their breaks.
    pub joiner: Option<&'static str>,
    /// Goes before the next text, as a heading's `#` does.
    pub lead: String,
    /// Goes before the next text too, as a list item's letter does.
    label: String,
    gap: Gap,
    /// How many levels the gap is inside.
    gap_depth: usize,
    levels: Vec<Level>,
    spans: Vec<Span>,
    /// Emphasis that was closed, and the length of the output just after.
    closed: Option<(Span, usize)>,
    line_start: usize,
    has_words: bool,
}

impl Writer {
    pub fn for_cell() -> Self {
        Self { joiner: Some("<br>"), line_start: usize::MAX, ..Self::default() }
    }

    pub fn finish(mut self) -> String {
        self.close_all();
        self.out
    }

    pub fn size(&self) -> usize {
        self.out.len()
    }

    pub fn gap(&mut self, gap: Gap) {
        self.gap =
            if (self.gap, gap) == (Gap::Break, Gap::Break) { Gap::Paragraph } else { self.gap.max(gap) };
    }

    pub fn label(&mut self, label: &str) {
        label.clone_into(&mut self.label);
    }

    /// Gives a label that is still owed a line of its own, as what comes next starts with a mark.
    pub fn label_alone(&mut self) {
        if !self.label.is_empty() {
            self.pay_gap("");
            self.out.pop();
            self.gap(Gap::Line);
        }
    }

    /// Whatever gap is owed, writes `gap`.
    pub fn narrow_gap(&mut self, gap: Gap) {
        self.gap = gap;
    }

    /// Whether the innermost level has no text yet.
    pub fn is_at_marker(&self) -> bool {
        self.levels.last().is_some_and(|level| level.first.is_some())
    }

    /// Returns whether a level was added, and so must be left.
    pub fn enter(&mut self, first: String, rest: String) -> bool {
        self.label_alone();
        let fits = self.levels.len() < DEEPEST && self.joiner.is_none();
        self.levels.extend(fits.then_some(Level { first: Some(first), rest }));
        fits
    }

    pub fn leave(&mut self) {
        self.levels.pop();
        self.gap_depth = self.gap_depth.min(self.levels.len());
    }

    /// Returns whether the mark was added, and so must be ended. None nests in its own kind.
    pub fn begin(&mut self, mark: Mark) -> bool {
        let clashes =
            |span: &Span| span.mark == mark || matches!((&span.mark, &mark), (Mark::Link(_), Mark::Link(_)));
        let is_new = !self.spans.iter().any(clashes);
        self.spans.extend(is_new.then_some(Span { mark, start: None, as_html: false, spent: false }));
        is_new
    }

    pub fn end(&mut self) {
        if let Some(span) = self.spans.pop().filter(|span| span.start.is_some()) {
            close(&mut self.out, &span);
            if matches!(span.mark, Mark::Emphasis(..)) && !span.as_html {
                self.closed = Some((span, self.out.len()));
            }
        }
    }

    pub fn text(&mut self, text: &str) {
        let is_space = |letter: char| {
            letter.is_ascii_whitespace()
                || matches!(letter, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{2028}' | '\u{2029}')
        };
        for (index, word) in text.split(is_space).enumerate() {
            if index > 0 {
                self.gap(Gap::Space);
            }
            let visible = word.trim_start_matches(escape::is_invisible);
            if !visible.is_empty() {
                self.prepare(visible);
                escape::word(word, self.line_start, &mut self.out);
                self.has_words = true;
            }
        }
    }

    /// Writes what is Markdown already.
    pub fn raw(&mut self, markdown: &str) {
        if let Some(first) = markdown.chars().next() {
            self.prepare(markdown);
            // Two code spans would run into one.
            if first == '`' && self.out.ends_with('`') {
                self.out.push(' ');
            }
            self.out.push_str(markdown);
        }
    }

    /// Writes a block of Markdown, outside any mark.
    pub fn lines(&mut self, markdown: &str) {
        self.label_alone();
        self.gap(Gap::Paragraph);
        self.pay_gap("");
        for (index, line) in markdown.split('\n').enumerate() {
            if index > 0 {
                self.new_line(self.levels.len(), line.is_empty());
            }
            self.out.push_str(line);
        }
        self.gap(Gap::Paragraph);
    }

    fn new_line(&mut self, depth: usize, is_blank: bool) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
        for level in &mut self.levels[..depth] {
            self.out.push_str(level.first.take().as_ref().unwrap_or(&level.rest));
        }
        if is_blank {
            self.out.truncate(self.out.trim_end_matches(' ').len());
        }
        self.line_start = self.out.len();
    }

    fn close_all(&mut self) {
        for span in self.spans.iter_mut().rev().filter(|span| span.start.is_some()) {
            close(&mut self.out, span);
            (span.start, span.spent) = (None, self.has_words && matches!(span.mark, Mark::Link(_)));
        }
    }

    fn pay_gap(&mut self, next: &str) {
        let gap = std::mem::take(&mut self.gap);
        match (gap, self.joiner) {
            _ if self.out.is_empty() && self.levels.is_empty() => {}
            (Gap::Space, _) if !self.out.is_empty() => self.out.push(' '),
            (Gap::None, _) if !self.out.is_empty() => {}
            (Gap::Seam(seam), _) if !self.out.is_empty() => {
                self.out.extend(seam.parts(&self.out, next).then_some(' '))
            }
            (_, Some(joiner)) if self.lead.is_empty() => self.out.push_str(joiner),
            _ => {
                self.close_all();
                match gap {
                    _ if self.out.is_empty() => {}
                    Gap::Paragraph => self.new_line(self.gap_depth, true),
                    Gap::Break => self.out.push_str("  "),
                    _ => {}
                }
                self.new_line(self.levels.len(), false);
            }
        }
        self.gap_depth = self.levels.len();
        if !self.lead.is_empty() {
            self.out.push_str(&std::mem::take(&mut self.lead));
        }
        if !self.label.is_empty() {
            escape::word(&std::mem::take(&mut self.label), self.line_start, &mut self.out);
            self.out.push(' ');
        }
    }

    /// Pays all that is owed before `next` is written.
    fn prepare(&mut self, next: &str) {
        let first = next.chars().next().unwrap_or(' ');
        self.pay_gap(next);
        let mut closed = self.closed.take().filter(|(_, end)| *end == self.out.len()).map(|(span, _)| span);
        for index in 0..self.spans.len() {
            let is_last = index + 1 == self.spans.len();
            let span = &mut self.spans[index];
            if span.start.is_some() || span.spent {
                continue;
            }
            span.start = Some(self.out.len());
            match (&span.mark, closed.take()) {
                (Mark::Emphasis(delimiter, _), Some(before)) if before.mark == span.mark => {
                    self.out.truncate(self.out.len() - delimiter.len());
                    span.start = before.start;
                }
                (Mark::Emphasis(delimiter, tag), before) => {
                    let after_word = self.out.chars().next_back().is_some_and(char::is_alphanumeric);
                    span.as_html = before.is_some() || (after_word && !(is_last && first.is_alphanumeric()));
                    self.out.extend(if span.as_html { ["<", tag, ">"] } else { [delimiter, "", ""] });
                }
                (Mark::Html(tag), _) => self.out.extend(["<", tag, ">"]),
                (Mark::Link(_), _) => {
                    if self.out.ends_with('!') {
                        self.out.insert(self.out.len() - 1, '\\');
                    }
                    self.out.push('[');
                    self.has_words = false;
                }
            }
        }
        // A delimiter between punctuation and a letter does not close, as in `**Note:**this`.
        if let Some(Span { mark: Mark::Emphasis(delimiter, tag), start: Some(start), .. }) =
            closed.filter(|_| first.is_alphanumeric())
        {
            let end = self.out.len() - delimiter.len();
            if !self.out[..end].ends_with(char::is_alphanumeric) {
                self.out.replace_range(end.., &format!("</{tag}>"));
                self.out.replace_range(start..start + delimiter.len(), &format!("<{tag}>"));
            }
        }
    }
}

fn close(out: &mut String, span: &Span) {
    match &span.mark {
        Mark::Emphasis(delimiter, _) if !span.as_html => out.push_str(delimiter),
        Mark::Emphasis(_, tag) | Mark::Html(tag) => out.extend(["</", tag, ">"]),
        Mark::Link(target) => out.extend(["](", target, ")"]),
    }
}
