//! Columns of running text that are too short for the PDF library to notice.

use std::ops::Range;

use pdf_inspector::TextItem;

/// A column needs this many lines beside another's.
const FEWEST_LINES: usize = 3;
const FEWEST_LETTERS: usize = 18;
/// How far, in points, the starts of a column's lines may differ.
const SLACK: f32 = 2.0;
/// A page with more lines than this is long enough for the library.
const MOST_LINES: usize = 400;

/// Items on one baseline, with no gap wider than a space between them.
struct Line {
    items: Vec<TextItem>,
    across: Range<f32>,
    y: f32,
    size: f32,
}

/// One page's items with its columns set below one another, if it has any.
pub fn unfold(page: &[TextItem]) -> Option<Vec<TextItem>> {
    let lines = Some(lines(page)).filter(|lines| lines.len() <= MOST_LINES)?;
    let starts = column_starts(&lines)?;
    let column_of =
        |line: &Line| starts.iter().rposition(|start| line.across.start > start - SLACK).unwrap_or(0);
    let spans = |line: &Line| starts.get(column_of(line) + 1).is_some_and(|next| line.across.end > *next);
    let mut unfolded = Vec::new();
    let mut bottom: Option<(f32, bool)> = None;
    // A line across the columns, such as a title, ends those above it.
    for band in lines.chunk_by(|a, b| spans(a) == spans(b)) {
        for (column, start) in starts.iter().enumerate() {
            let own: Vec<_> = band
                .iter()
                .filter(|line| if spans(line) { column == 0 } else { column_of(line) == column })
                .collect();
            let (Some(first), Some(last)) = (own.first(), own.last()) else { continue };
            let runs_on = |ends_sentence: bool| column > 0 && !ends_sentence;
            let top =
                bottom.map_or(first.y, |(y, ends)| y - first.size * if runs_on(ends) { 1.2 } else { 3.0 });
            for mut item in own.iter().flat_map(|line| line.items.iter().cloned()) {
                item.x -= start - starts[0];
                item.y += top - first.y;
                unfolded.push(item);
            }
            bottom = Some((last.y + top - first.y, last.ends_sentence()));
        }
    }
    Some(unfolded)
}

/// From the top down, and from the left.
fn lines(page: &[TextItem]) -> Vec<Line> {
    let mut items: Vec<_> = page.iter().filter(|item| !item.text.trim().is_empty()).collect();
    items.sort_by(|a, b| b.y.total_cmp(&a.y));
    let mut lines: Vec<Line> = Vec::new();
    for row in items.chunk_by_mut(|a, b| a.y - b.y < a.font_size / 2.0) {
        row.sort_by(|a, b| a.x.total_cmp(&b.x));
        for run in row.chunk_by(|a, b| b.x - (a.x + a.width) < 1.2 * a.font_size) {
            let end = run.iter().map(|item| item.x + item.width).fold(f32::MIN, f32::max);
            let items = run.iter().copied().cloned().collect();
            lines.push(Line { items, across: run[0].x..end, y: run[0].y, size: run[0].font_size });
        }
    }
    lines
}

/// Where each column starts, if there are several of much the same width whose sentences run from line to line.
fn column_starts(lines: &[Line]) -> Option<Vec<f32>> {
    let prose: Vec<_> = lines.iter().filter(|line| line.letters() >= FEWEST_LETTERS).collect();
    let has_neighbour = |line: &&&Line| {
        prose.iter().any(|left| left.across.end < line.across.start && (left.y - line.y).abs() < line.size)
    };
    let mut later: Vec<f32> = prose.iter().filter(has_neighbour).map(|line| line.across.start).collect();
    later.sort_by(f32::total_cmp);
    let aligned = later.chunk_by(|a, b| b - a < SLACK).filter(|starts| starts.len() >= FEWEST_LINES);
    let mut starts = vec![prose.iter().map(|line| line.across.start).reduce(f32::min)?];
    for start in aligned.map(|starts| starts[0]) {
        // The indented first lines of paragraphs are aligned too.
        starts.extend((start > starts[starts.len() - 1] + 60.0).then_some(start));
    }
    let pitch = starts.get(1)? - starts[0];
    let is_running_text = |start: &f32| {
        let fills = |line: &&&&Line| (start + 0.7 * pitch..start + 1.1 * pitch).contains(&line.across.end);
        let own: Vec<_> =
            prose.iter().filter(|line| (line.across.start - start).abs() < 0.2 * pitch).collect();
        let continued = own.iter().filter(|line| !line.starts_sentence()).count();
        let mut all = lines.iter().filter(|line| (line.across.start - start).abs() < 0.2 * pitch);
        let has_sentences = all.any(|line| line.signs().any(|sign| ".!?。".contains(sign)));
        has_sentences && own.iter().filter(fills).count() * 2 >= own.len() && continued * 4 >= own.len()
    };
    starts.iter().all(is_running_text).then_some(starts)
}

impl Line {
    fn signs(&self) -> impl DoubleEndedIterator<Item = char> {
        self.items.iter().flat_map(|item| item.text.chars()).filter(|sign| !sign.is_whitespace())
    }

    /// In bytes, so that scripts whose letters are whole words need fewer.
    fn letters(&self) -> usize {
        self.signs().filter(|sign| sign.is_alphabetic()).map(char::len_utf8).sum()
    }

    fn starts_sentence(&self) -> bool {
        self.signs().next().is_none_or(|first| first.is_uppercase() || !first.is_alphabetic())
    }

    fn ends_sentence(&self) -> bool {
        self.signs().next_back().is_some_and(|last| ".!?:。".contains(last))
    }
}
