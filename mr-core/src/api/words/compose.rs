//! Unicode's Normalization Form C (NFC), with no memory beyond the result.
//!
//! `unicode-normalization` buffers each run of combining marks, at many times the run's size. One huge run would exceed
//! the memory limit, so long text is composed here, from that crate's tables.

use std::{borrow::Cow, collections::BTreeSet};

use itertools::Itertools;
use unicode_normalization::{
    IsNormalized, UnicodeNormalization,
    char::{canonical_combining_class, compose, decompose_canonical},
    is_nfc_quick,
};

use super::scan;

/// Up to this many bytes, the crate's buffers are negligible.
const MAX_BUFFERED_LEN: usize = 16 << 10;

/// `text` in NFC. It is returned unchanged if a quick check shows that nothing would change.
pub(super) fn to_nfc(text: Cow<'_, str>) -> Cow<'_, str> {
    let is_simple = text.chars().all(|character| character.is_ascii() || scan::is_simple(character, false));
    if is_simple || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text
    } else if text.len() <= MAX_BUFFERED_LEN {
        Cow::Owned(text.nfc().collect())
    } else {
        Cow::Owned(compose_unbuffered(&text))
    }
}

/// The canonical composition algorithm of the Unicode Standard, section 3.11.
fn compose_unbuffered(text: &str) -> String {
    let mut composed_text = String::with_capacity(text.len());
    // The offset and value of the latest starter, which is a character of combining class 0.
    let mut starter: Option<(usize, char)> = None;
    // The class of the last mark that remains uncomposed after the starter. It blocks all but higher classes.
    let mut blocking_class = None;
    for_each_in_canonical_order(text, |character, class| {
        if let Some((offset, base)) = starter
            && blocking_class.is_none_or(|blocker_class| blocker_class < class)
            && let Some(composite) = compose(base, character)
        {
            composed_text.replace_range(offset..offset + base.len_utf8(), composite.encode_utf8(&mut [0; 4]));
            starter = Some((offset, composite));
            return;
        }
        if class == 0 {
            starter = Some((composed_text.len(), character));
            blocking_class = None;
        } else {
            blocking_class = Some(class);
        }
        composed_text.push(character);
    });
    composed_text
}

/// Visits each character of the decomposed text with its combining class. A run of marks is visited in order of class.
/// It is read once for each class in it, which avoids a sort buffer.
fn for_each_in_canonical_order(text: &str, mut visit: impl FnMut(char, u8)) {
    let mut rest =
        text.chars().flat_map(decompose_character).map(|part| (part, canonical_combining_class(part))).peekable();
    loop {
        let run = rest.clone().take_while(|&(_, class)| class != 0);
        let mut classes = BTreeSet::new();
        for (_, class) in rest.peeking_take_while(|&(_, class)| class != 0) {
            classes.insert(class);
        }
        for current_class in classes {
            for (mark, class) in run.clone().filter(|&(_, class)| class == current_class) {
                visit(mark, class);
            }
        }
        let Some((starter, class)) = rest.next() else { return };
        visit(starter, class);
    }
}

/// Returns the canonical decomposition of `character`, which has at most four characters.
fn decompose_character(character: char) -> impl Iterator<Item = char> + Clone {
    let (mut parts, mut part_count) = (['\0'; 4], 0);
    decompose_canonical(character, |part| {
        parts[part_count] = part;
        part_count += 1;
    });
    parts.into_iter().take(part_count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unbuffered_composition_matches_unicode_normalization() {
        let alphabet: Vec<char> =
            "aeoαω\u{301}\u{323}\u{302}\u{31b}\u{313}\u{345}\u{344}ệᾂ\u{212b}\u{1112}\u{1161}\u{11ab}하\
             \u{9c7}\u{9be}\u{958}\u{f73}\u{1d160}"
                .chars()
                .collect();
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let subset = &alphabet[..rng.usize(1..=alphabet.len())];
            let text: String = (0..rng.usize(..12)).map(|_| subset[rng.usize(..subset.len())]).collect();
            assert_eq!(compose_unbuffered(&text), text.nfc().collect::<String>(), "{text:?}");
        }
        let all_characters: String = ('\0'..'\u{30000}').collect();
        assert!(compose_unbuffered(&all_characters).chars().eq(all_characters.nfc()));
    }
}
