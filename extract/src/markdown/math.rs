//! Formulas as TeX: the source that the page carries, or else its MathML translated.

use html5ever::local_name;

use super::mathml;
use crate::dom::{Dom, Node, squeeze};

const DELIMITERS: [(&str, &str, bool); 4] =
    [("\\(", "\\)", false), ("\\[", "\\]", true), ("$$", "$$", true), ("$", "$", false)];

const LONGEST: usize = 4000;

pub struct Formula {
    tex: String,
    is_display: bool,
}

impl Formula {
    pub fn of(element: Node<'_>) -> Self {
        let source = element.descendants().find_map(|node| match node.tag() {
            "script" => Some(node.own_text()),
            "annotation"
                if node.attr("encoding").is_some_and(|kind| kind.to_ascii_lowercase().contains("tex")) =>
            {
                Some(node.own_text())
            }
            _ => ["data-latex", "data-tex", "alttext"].into_iter().find_map(|name| node.attr(name)),
        });
        let tex = source.map(str::to_owned).unwrap_or_else(|| {
            let math = element.descendants().find(|node| node.tag() == "math");
            let picture = || element.descendants().find_map(|node| node.attr("alt")).map(str::to_owned);
            math.map(|math| mathml::tex(math)).or_else(picture).unwrap_or_else(|| element.short_text())
        });
        let is_display = element.descendants().take(4).any(|node| {
            matches!(node.attr("display"), Some("block" | "true"))
                || node.attr("type").is_some_and(|kind| kind.contains("mode=display"))
                || node.has_class("katex-display")
        });
        Self { tex, is_display }
    }

    /// The first formula in text that a script is yet to draw, with the text before and after it.
    pub fn first_in(text: &str) -> Option<(&str, Self, &str)> {
        let formula_at = |at: usize| {
            let rest = &text[at..];
            // The search for an end is bounded, or text full of dollars would take quadratic time.
            let near = &rest[..rest.floor_char_boundary(LONGEST)];
            if let Some((name, _)) = near.strip_prefix("\\begin{").and_then(|after| after.split_once('}')) {
                let close = format!("\\end{{{name}}}");
                let (tex, after) = rest.split_at(near.find(&close)? + close.len());
                return Some((&text[..at], Self { tex: tex.to_owned(), is_display: true }, after));
            }
            let (open, close, is_display) =
                DELIMITERS.into_iter().find(|(open, ..)| near.starts_with(open))?;
            let (tex, _) = near[open.len()..].split_once(close)?;
            let after = &rest[open.len() + tex.len() + close.len()..];
            let is_price =
                open == "$" && (tex.trim() != tex || after.starts_with(|next: char| next.is_ascii_digit()));
            (!is_price).then(|| (&text[..at], Self { tex: tex.to_owned(), is_display }, after))
        };
        text.match_indices(['\\', '$']).find_map(|(at, _)| formula_at(at))
    }

    /// The formula that is all of `block`, if an editor has put `<br>` between its lines.
    pub fn across_breaks(block: Node<'_>) -> Option<Self> {
        block
            .first_child()?
            .next_sibling()
            .filter(|second| second.tag() == "br" && block.elements().all(|child| child.tag() == "br"))?;
        let text: String = block.children().map(|child| child.text().unwrap_or("\n")).collect();
        Self::first_in(text.trim())
            .filter(|(before, _, after)| before.is_empty() && after.is_empty())
            .map(|(_, formula, _)| formula)
    }

    pub fn markdown(&self) -> String {
        // On one line, a comment would swallow what follows it.
        let uncommented = self.tex.lines().map(|line| {
            line.match_indices('%')
                .find(|(at, _)| !line[..*at].ends_with('\\'))
                .map_or(line, |(at, _)| &line[..at])
        });
        let tex = squeeze(&if self.tex.trim().contains('\n') {
            uncommented.collect::<Vec<_>>().join(" ")
        } else {
            self.tex.clone()
        });
        let tex = tex
            .strip_prefix("{\\displaystyle ")
            .and_then(|inner| inner.strip_suffix('}'))
            .unwrap_or(&tex)
            .trim();
        // To a reader that knows no TeX, `<b` would open a tag and `](` end a link. TeX ignores spaces.
        let tex = tex.replace('<', "< ").replace("<  ", "< ").replace("](", "] (");
        let dollars = if self.is_display { "$$" } else { "$" };
        if tex.is_empty() { tex } else { format!("{dollars}{}{dollars}", tex.trim_end()) }
    }
}

/// Whether the page loads a script that draws the TeX in its text.
pub fn is_drawn_by_script(dom: &Dom) -> bool {
    let start = |code: &str| code[..code.floor_char_boundary(500)].to_ascii_lowercase();
    let mut sources =
        dom.all(local_name!("script")).map(|script| start(script.attr("src").unwrap_or(script.own_text())));
    sources.any(|source| source.contains("mathjax") || source.contains("katex"))
}
