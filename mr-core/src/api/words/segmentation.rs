//! The choice of word boundaries.

/// The tokenization rule: how a line is split into words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Segmentation {
    /// Splits at Unicode white space.
    #[default]
    WhiteSpace,
    /// Splits only at the given delimiter. Each word is trimmed, and keeps its interior spaces.
    Separator(String),
    /// Splits at Unicode word boundaries (UAX #29), and removes punctuation.
    Unicode,
    /// Dictionary-based Chinese word segmentation, which removes punctuation. Requires the cargo feature `chinese`.
    Chinese,
    /// Splits at every character that is neither a letter nor a letter's combining mark.
    Letters,
}
