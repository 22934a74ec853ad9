//! The bags of tokens that the linear models weigh.

use serde::Serialize;

use super::layout::Layout;
use super::outline::{Block, Outline, Shape};
use super::subject::Subject;
use super::tokens::{self, BUCKETS, Token, TokenSet};
use super::wording;

/// Buttons, labels and headings are this short, and say more of a page's kind than its prose does.
const LONGEST_LABEL: usize = 40;

/// All of a page's bags, for training. Each list has one bag for each block.
#[derive(Serialize)]
pub struct Bags {
    markup: Vec<Vec<Token>>,
    inline: Vec<Vec<Token>>,
    words: Vec<Vec<Token>>,
    sections: Vec<Vec<Token>>,
    page: Vec<Token>,
}

impl Bags {
    pub fn of(outline: &Outline<'_>) -> Self {
        let words = |text: &str| wording::words(text).collect::<Vec<_>>();
        let mut markup = vec![Vec::new(); outline.blocks.len()];
        let layout = Layout::of(outline, &vec![0.0; BUCKETS], |block, path| markup[block] = path.to_vec());
        let of_inline = |block| {
            let mut bag = Vec::new();
            inline(outline, block, &mut bag);
            bag
        };
        Self {
            markup,
            inline: outline.blocks.iter().map(of_inline).collect(),
            words: outline.texts().map(words).collect(),
            sections: sections(outline, words).into_iter().map(|headings| headings.concat()).collect(),
            page: page(outline, &layout, &Subject::of(outline.document)).iter().collect(),
        }
    }
}

/// Fills `bag` with the names of the first links and spans in a block, and the words of the links' targets.
pub fn inline(outline: &Outline<'_>, block: &Block, bag: &mut Vec<Token>) {
    bag.clear();
    for element in block.inner.iter().take_while(|id| **id != 0).map(|id| outline.document.dom.node(*id)) {
        tokens::in_markup(element, |name| bag.push(name.token()));
        for target in [element.attr("href"), element.attr("rel")].into_iter().flatten() {
            bag.extend(tokens::in_name(target).take(8).map(tokens::variant));
        }
    }
}

/// For each block, what `read` makes of the last heading up to it, and of the last of a higher rank.
pub fn sections<T: Clone + Default>(outline: &Outline<'_>, read: impl Fn(&str) -> T) -> Vec<[T; 2]> {
    let mut open: Vec<(u8, T)> = Vec::new();
    let above = |block: &Block| {
        if let Shape::Heading(level) = block.shape {
            open.retain(|(outer, _)| *outer < level);
            open.push((level, if level > 1 { read(outline.text_of(block)) } else { T::default() }));
        }
        [0, 1].map(|steps| open.iter().nth_back(steps).map(|(_, value)| value.clone()).unwrap_or_default())
    };
    outline.blocks.iter().map(above).collect()
}

/// What tells the kind of page.
pub fn page(outline: &Outline<'_>, layout: &Layout, subject: &Subject) -> TokenSet {
    let mut bag = layout.markup.clone();
    let labels = outline.texts().filter(|text| text.len() <= LONGEST_LABEL).flat_map(tokens::in_text);
    labels.map(tokens::variant).for_each(|token| _ = bag.insert(token));
    subject
        .labels
        .iter()
        .for_each(|token| _ = bag.insert(token.reverse_bits() >> (Token::BITS - BUCKETS.ilog2())));
    bag
}
