//! MathML as TeX.

use crate::dom::Node;

const INVISIBLE_TIMES: &str = "\u{2062}";
const DEEPEST: usize = 40;
/// Each `mathvariant`, and the command that gives it. A bold or a double-struck letter is another symbol.
const VARIANTS: [(&str, &str); 8] = [
    ("bold", "mathbf"),
    ("bold-italic", "boldsymbol"),
    ("double-struck", "mathbb"),
    ("script", "mathcal"),
    ("bold-script", "mathcal"),
    ("fraktur", "mathfrak"),
    ("sans-serif", "mathsf"),
    ("monospace", "mathtt"),
];
/// The signs that stand over a symbol, and their commands.
const ACCENTS: [(&str, &str); 6] = [
    ("^ˆ\u{302}", "hat"),
    ("~˜\u{303}", "tilde"),
    ("¯‾―_\u{304}\u{305}", "overline"),
    ("→\u{20d7}", "vec"),
    ("˙\u{307}", "dot"),
    ("¨\u{308}", "ddot"),
];

pub fn tex(math: Node<'_>) -> String {
    translate(math, 0)
}

fn translate(node: Node<'_>, depth: usize) -> String {
    if depth > DEEPEST {
        return escaped(&node.short_text());
    }
    let parts: Vec<String> = node.elements().map(|child| translate(child, depth + 1)).collect();
    let text = || escaped(&node.short_text());
    let tex = match (node.tag(), parts.as_slice()) {
        ("mi", []) if node.short_text().chars().count() > 1 => format!("\\mathrm{{{}}}", text()),
        ("mo", _)
            if node.own_text() == INVISIBLE_TIMES
                && node.next_element().is_some_and(|next| next.tag() == "mn") =>
        {
            "\\cdot ".into()
        }
        ("mi" | "mn" | "mo", _) => text(),
        ("mtext" | "ms", _) => format!(
            "\\text{{{}}}",
            if node.own_text().contains(' ') { escaped(node.own_text()) } else { text() }
        ),
        ("mspace", _) => "\\,".into(),
        ("annotation" | "annotation-xml" | "mphantom", _) => String::new(),
        ("maction", [shown, ..]) => shown.clone(),
        ("mfrac", [over, under]) if has_no_bar(node) => format!("{{{over} \\atop {under}}}"),
        ("mfrac", [over, under]) => format!("\\frac{{{over}}}{{{under}}}"),
        ("msqrt", _) => format!("\\sqrt{{{}}}", parts.concat()),
        ("mroot", [base, index]) => format!("\\sqrt[{index}]{{{base}}}"),
        ("msup", [base, up]) => format!("{}^{}", group(base), group(up)),
        ("msub" | "munder", [base, down]) => format!("{}_{}", group(base), group(down)),
        ("mover", [base, up]) => match accent(node) {
            Some(command) => format!("\\{command}{{{base}}}"),
            None => format!("\\overset{{{up}}}{{{base}}}"),
        },
        ("msubsup" | "munderover", [base, down, up]) => {
            format!("{}_{}^{}", group(base), group(down), group(up))
        }
        ("mmultiscripts", [_, ..]) => multiscripts(node, &parts),
        ("menclose", _) => format!("\\{}{{{}}}", enclosure(node), parts.concat()),
        ("mfenced", _) => {
            let [open, separator, close] = [("open", "("), ("separators", ","), ("close", ")")]
                .map(|(name, usual)| node.attr(name).unwrap_or(usual).trim());
            let separator = escaped(&separator[..separator.ceil_char_boundary(1)]);
            [escaped(open), parts.join(&separator), escaped(close)].concat()
        }
        ("mtable", _) => format!("\\begin{{matrix}}{}\\end{{matrix}}", parts.join(" \\\\ ")),
        ("mtr", _) => parts.join(" & "),
        ("mlabeledtr", [label, cells @ ..]) => format!("{} \\qquad {label}", cells.join(" & ")),
        (_, []) => text(),
        _ => parts.concat(),
    };
    match VARIANTS.into_iter().find(|(name, _)| node.attr("mathvariant") == Some(name)) {
        Some((_, command)) => format!("\\{command}{{{tex}}}"),
        None => tex,
    }
}

fn group(tex: &str) -> String {
    if tex.chars().count() == 1 { tex.to_owned() } else { format!("{{{tex}}}") }
}

fn escaped(text: &str) -> String {
    let mut tex = String::new();
    for sign in text.chars() {
        match sign {
            '\u{2061}'..='\u{2064}' => {}
            '\\' => tex += "\\backslash ",
            '~' => tex += "\\sim ",
            '^' => tex += "\\wedge ",
            '{' | '}' | '$' | '%' | '#' | '&' | '_' => tex.extend(['\\', sign]),
            _ => tex.push(sign),
        }
    }
    tex
}

/// As in a binomial coefficient.
fn has_no_bar(fraction: Node<'_>) -> bool {
    let thickness = fraction.attr("linethickness").unwrap_or_default().trim();
    thickness.trim_end_matches(|unit: char| unit.is_ascii_alphabetic() || unit == '%').parse() == Ok(0.0)
}

fn accent(over: Node<'_>) -> Option<&'static str> {
    let sign = over.elements().nth(1)?.short_text().parse::<char>().ok()?;
    ACCENTS.into_iter().find(|(signs, _)| signs.contains(sign)).map(|(_, command)| command)
}

fn enclosure(node: Node<'_>) -> &'static str {
    match node.attr("notation").unwrap_or_default() {
        strike if strike.contains("strike") => "cancel",
        "radical" => "sqrt",
        "top" | "longdiv" | "" => "overline",
        "bottom" => "underline",
        _ => "boxed",
    }
}

/// The base comes first, then pairs of lower and upper scripts, and after `<mprescripts>` those that go before it.
fn multiscripts(node: Node<'_>, parts: &[String]) -> String {
    let divider =
        node.elements().position(|child| child.tag() == "mprescripts").unwrap_or(parts.len()).max(1);
    let scripts = |parts: &[String]| -> String {
        parts.as_chunks().0.iter().map(|[down, up]| format!("{{}}_{{{down}}}^{{{up}}}")).collect()
    };
    [scripts(parts.get(divider + 1..).unwrap_or_default()), group(&parts[0]), scripts(&parts[1..divider])]
        .concat()
}
