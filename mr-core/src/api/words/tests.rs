use unicode_normalization::UnicodeNormalization;

use super::*;

const ALPHABET: &str = "aaabbZ-  \t\u{b}\u{1f}\u{85}\u{a0}\u{3000}\u{feff}\u{2003}éÉe\u{301}ЖΣ中。，\u{f900}😀\
                        \u{ad}\u{200b}\u{200e}\u{2060}\u{61c}\u{200d}\r\n,İIi\u{307}\0_’";

fn create_settings(segmentation: &Segmentation, ignore_case: bool) -> WordSettings<'_> {
    WordSettings { segmentation, ignore_case, stop_words: None, dictionary: None }
}

/// Short and long lines, from plain ASCII to a mix of everything that the tokenizer treats specially.
fn generate_random_lines(line_count: usize) -> impl Iterator<Item = String> {
    let alphabet: Vec<char> = ALPHABET.chars().collect();
    let mut rng = fastrand::Rng::with_seed(4);
    (0..line_count).map(move |_| {
        let subset = &alphabet[..rng.usize(1..=alphabet.len())];
        (0..rng.usize(0..150) >> rng.u32(0..4)).map(|_| subset[rng.usize(..subset.len())]).collect()
    })
}

/// Lines whose words are about as long as one or two windows of the scan, with a few special characters anywhere.
fn generate_long_word_lines(line_count: usize) -> impl Iterator<Item = String> {
    let alphabet: Vec<char> = ALPHABET.chars().collect();
    let mut rng = fastrand::Rng::with_seed(5);
    (0..line_count).map(move |_| {
        let mut line = String::new();
        for _ in 0..rng.usize(1..5) {
            line.push_str(&"a".repeat(rng.usize(..3) * 62 + rng.usize(..6)));
            line.extend([None, Some(' '), rng.choice(&alphabet).copied()][rng.usize(..3)]);
        }
        line
    })
}

fn normalize_with_reference_implementation(text: &str, ignore_case: bool) -> String {
    let text = text.replace(is_ignorable, "").replace("\r\n", " ").replace(['\r', '\n'], " ");
    let mut word: String = text.trim_matches(is_space).nfc().collect();
    if ignore_case {
        word = word.to_lowercase();
        while word.contains("i\u{307}") {
            word = word.replace("i\u{307}", "i");
        }
    }
    word.nfc().collect()
}

#[test]
fn fast_paths_match_reference_implementation() {
    for (iteration, line) in generate_random_lines(20_000).chain(generate_long_word_lines(4_000)).enumerate() {
        let (ignore_case, has_separator, has_stop_words) = (iteration & 1 != 0, iteration & 2 != 0, iteration & 4 != 0);
        let segmentation = if has_separator { Segmentation::Separator("-".into()) } else { Segmentation::WhiteSpace };
        let long_word = "a".repeat(64);
        let stop_list = format!("a\ne\u{301}\n{long_word}\n");
        let stop_words = has_stop_words.then_some(stop_list.as_str());
        let tokenizer =
            Tokenizer::new(WordSettings { stop_words, ..create_settings(&segmentation, ignore_case) }).unwrap();
        let filter_stop_word = |word: String| {
            if has_stop_words && (word == "a" || word == "é" || word == long_word) { "".into() } else { word }
        };

        let fields = line.split(|character| if has_separator { character == '-' } else { is_space(character) });
        let fields: Vec<String> =
            fields.map(|field| normalize_with_reference_implementation(field, ignore_case)).collect();
        let first_word = fields.iter().find(|field| has_separator || !field.is_empty()).cloned().unwrap_or_default();
        let words: Vec<String> = fields.into_iter().map(filter_stop_word).filter(|word| !word.is_empty()).collect();
        assert_eq!(tokenizer.words(&line).collect::<Vec<_>>(), words, "{line:?}");
        assert_eq!(tokenizer.split_first_word(&line).0, filter_stop_word(first_word), "{line:?}");
        assert_eq!(
            tokenizer.normalize_word(&line),
            filter_stop_word(normalize_with_reference_implementation(&line, ignore_case)),
            "{line:?}"
        );
    }
}

#[test]
fn stored_words_are_only_trimmed_and_composed() {
    for line in generate_random_lines(10_000) {
        let trimmed_line = line.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        assert_eq!(trim_and_compose(&line), trimmed_line.nfc().collect::<String>(), "{line:?}");
    }
}

#[test]
fn segmentation_is_independent_of_composition_and_ignorable_characters() {
    let mut segmentations = vec![Segmentation::Letters, Segmentation::Unicode];
    segmentations.extend(cfg!(feature = "chinese").then_some(Segmentation::Chinese));
    for segmentation in segmentations {
        let tokenizer = Tokenizer::new(create_settings(&segmentation, true)).unwrap();
        for line in generate_random_lines(2_000) {
            let words: Vec<_> = tokenizer.words(&line).collect();
            let decomposed_line: String = line.replace(is_ignorable, "").nfd().collect();
            assert_eq!(tokenizer.words(&decomposed_line).collect::<Vec<_>>(), words, "{segmentation:?} {line:?}");
            assert!(words.iter().all(|word| !word.is_empty() && !word.contains(is_blank)), "{words:?}");
        }
    }
}

#[test]
#[cfg(not(feature = "chinese"))]
fn error_reports_missing_cargo_feature() {
    let error = Tokenizer::new(create_settings(&Segmentation::Chinese, false)).err().unwrap();
    assert!(error.to_string().contains("cargo feature \"chinese\""), "{error}");
}
