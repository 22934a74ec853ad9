//! Cutting a text into pieces that a model can read at once. Nothing is left out.

/// On the high side for any language: English has about four bytes to a token, and Chinese three.
const BYTES_A_TOKEN: usize = 3;

pub fn tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_A_TOKEN)
}

pub fn split(mut text: &str, most_tokens: usize) -> Vec<&str> {
    let (most, mut pieces) = (most_tokens * BYTES_A_TOKEN, Vec::new());
    while text.len() > most {
        let head = &text[..text.floor_char_boundary(most)];
        let seams = ["\n#", "\n\n", "\n", ". ", " "].into_iter().filter_map(|seam| head.rfind(seam));
        let (piece, rest) =
            text.split_at(seams.into_iter().find(|at| *at > most / 2).map_or(head.len(), |at| at + 1));
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_pieces_fit_and_make_up_the_whole(text in "([a-z]{0,9}[ .\n#]|.){0,200}", most in 2..40_usize) {
            let pieces = super::split(&text, most);
            prop_assert!(pieces.iter().all(|piece| super::tokens(piece) <= most));
            prop_assert_eq!(pieces.concat(), text);
        }
    }
}
