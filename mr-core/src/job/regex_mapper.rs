//! The library's mapper for regular expressions, which searches a whole block of lines at once.

use std::{str::FromStr, sync::Arc};

use anyhow::{Error, Result, anyhow, ensure};
use regex_automata::{
    Anchored, Input, MatchKind, Span,
    meta::{Cache, Regex},
    util::{captures::Captures, prefilter::Prefilter},
};
use regex_syntax::hir::{
    Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};

use crate::{
    api::{InputBlock, MapContext, Mapper},
    input::formats::TextInputFormat,
    record::Text,
};

/// Emits `(match, 1)` for each match of a regular expression in each line, like Hadoop's `RegexMapper`. It requires the
/// cargo feature `regex`, and patterns have the syntax of the [`regex`](https://docs.rs/regex) crate.
///
/// ```
/// use mr_core::{Job, RegexMapper, Sum, SumReducer, testing::Driver};
///
/// let mapper = RegexMapper::new(r"status=(\d+)")?.group(1);
/// let job = Job::new("statuses", mapper).combiner(Sum).reducer(SumReducer);
/// let driver = Driver::job(job).input("status=200\nstatus=404 status=200");
/// assert_eq!(driver.run(), ["200\t2", "404\t1"]);
/// # Ok::<(), mr_core::Error>(())
/// ```
#[derive(Clone)]
pub struct RegexMapper {
    source: PatternSource,
    group: usize,
    emits_empty_matches: bool,
    /// `None` until `setup` has run.
    searchers: Option<Searchers>,
}

#[derive(Clone)]
enum PatternSource {
    Compiled(Arc<Searchers>),
    Property(String),
}

impl RegexMapper {
    /// Creates a mapper for `pattern`, or returns an error if that is invalid.
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self::from_source(PatternSource::Compiled(Arc::new(pattern.parse()?))))
    }

    /// Creates a mapper whose pattern is the value of the configuration property `key`, such as Hadoop's
    /// `mapreduce.mapper.regex`.
    pub fn from_property(key: &str) -> Self {
        Self::from_source(PatternSource::Property(key.into()))
    }

    fn from_source(source: PatternSource) -> Self {
        Self { source, group: 0, emits_empty_matches: false, searchers: None }
    }

    /// Emits the capture group with this `index` in place of the whole match, and nothing for a match without it.
    pub fn group(self, index: usize) -> Self {
        Self { group: index, ..self }
    }

    /// Emits empty matches too, as Java's `Matcher.find` reports them. By default they are skipped, as by `grep -o`.
    pub fn with_empty_matches(self) -> Self {
        Self { emits_empty_matches: true, ..self }
    }

    fn get_searchers(&mut self) -> &mut Searchers {
        self.searchers.as_mut().expect("setup runs before map")
    }
}

impl Mapper for RegexMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    // After `setup`, only scratch memory changes.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        let searchers = match &self.source {
            PatternSource::Compiled(searchers) => Arc::clone(searchers),
            PatternSource::Property(key) => context.shared_setting(key)?,
        };
        ensure!(self.group < searchers.line.regex.captures_len(), "the regular expression has no group {}", self.group);
        self.searchers = Some(Searchers::clone(&searchers));
        Ok(())
    }

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let Self { group, emits_empty_matches, .. } = *self;
        self.get_searchers().line.write_matches(line, group, emits_empty_matches, context);
        Ok(())
    }

    fn map_input_block(&mut self, block: InputBlock<TextInputFormat>, context: &mut MapContext<Self>) -> Result<()> {
        let Self { group, emits_empty_matches, .. } = *self;
        let Searchers { block: block_searcher, has_unicode_word_boundary, .. } = self.get_searchers();
        match (block_searcher, block.text()) {
            (Some(searcher), Some(lines)) if !*has_unicode_word_boundary || lines.is_ascii() => {
                searcher.write_matches(lines, group, emits_empty_matches, context);
                Ok(())
            }
            _ => block.for_each(|offset, line| self.map(offset, line, context)),
        }
    }
}

#[derive(Clone)]
struct Searchers {
    line: Searcher,
    /// Finds the same matches in several lines at once. `None` if the pattern has an anchor or can match the empty
    /// string, since those matches depend on where a line starts and ends.
    block: Option<Searcher>,
    /// If so, a non-ASCII character switches the rest of a search to a much slower engine.
    has_unicode_word_boundary: bool,
}

impl FromStr for Searchers {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let hir = regex_syntax::parse(pattern)?;
        let properties = hir.properties();
        let can_search_blocks = !properties.look_set().contains_anchor() && properties.minimum_len() > Some(0);
        let block = can_search_blocks.then(|| Searcher::new(&exclude_line_terminators(&hir))).transpose()?;
        Ok(Self {
            line: Searcher::new(&hir)?,
            block,
            has_unicode_word_boundary: properties.look_set().contains_word_unicode(),
        })
    }
}

/// Returns `hir` without the matches that contain an LF or a CR.
fn exclude_line_terminators(hir: &Hir) -> Hir {
    let exclude_in = |sub: &Hir| Box::new(exclude_line_terminators(sub));
    match hir.kind() {
        HirKind::Literal(literal) if literal.0.contains(&b'\n') || literal.0.contains(&b'\r') => Hir::fail(),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Look(_) => hir.clone(),
        HirKind::Class(class) => {
            let mut class = class.clone();
            match &mut class {
                Class::Unicode(class) => {
                    class.difference(&ClassUnicode::new(
                        ['\n', '\r'].map(|terminator| ClassUnicodeRange::new(terminator, terminator)),
                    ));
                }
                Class::Bytes(class) => {
                    class.difference(&ClassBytes::new(
                        b"\n\r".map(|terminator| ClassBytesRange::new(terminator, terminator)),
                    ));
                }
            }
            Hir::class(class)
        }
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: exclude_in(&repetition.sub), ..*repetition })
        }
        HirKind::Capture(capture) => Hir::capture(Capture { sub: exclude_in(&capture.sub), ..capture.clone() }),
        HirKind::Concat(subs) => Hir::concat(subs.iter().map(exclude_line_terminators).collect()),
        HirKind::Alternation(subs) => Hir::alternation(subs.iter().map(exclude_line_terminators).collect()),
    }
}

/// A compiled pattern, which clones share, with scratch memory of its own.
#[derive(Clone)]
struct Searcher {
    regex: Regex,
    /// Finds the literal text with which every match starts, if there is any.
    prefilter: Option<Prefilter>,
    cache: Cache,
    captures: Captures,
}

impl Searcher {
    fn new(hir: &Hir) -> Result<Self> {
        let regex = Regex::builder().build_from_hir(hir).map_err(|error| match error.size_limit() {
            Some(limit) => anyhow!("the compiled regular expression exceeds the size limit of {limit} bytes"),
            None => error.into(),
        })?;
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, hir)
            .filter(|prefilter| prefilter.is_fast() && !hir.properties().look_set().contains_anchor());
        Ok(Self { prefilter, cache: regex.create_cache(), captures: regex.create_captures(), regex })
    }

    /// Returns the first match in the span of `input`.
    #[inline(always)]
    fn find_match(&mut self, mut input: Input) -> Option<Span> {
        // An unanchored search scans each match a second time, backward, for its start.
        if let Some(prefilter) = &self.prefilter {
            input.set_start(prefilter.find(input.haystack(), input.get_span())?.start);
            if let Some(end) = self.regex.search_half_with(&mut self.cache, &input.clone().anchored(Anchored::Yes)) {
                return Some(Span { start: input.start(), end: end.offset() });
            }
        }
        Some(self.regex.search_with(&mut self.cache, &input)?.span())
    }

    fn write_matches(
        &mut self,
        text: &str,
        group: usize,
        emits_empty_matches: bool,
        context: &mut MapContext<RegexMapper>,
    ) {
        let mut input = Input::new(text);
        while let Some(regex_match) = self.find_match(input.clone()) {
            let span = if group == 0 {
                Some(regex_match)
            } else {
                input.set_start(regex_match.start);
                self.regex.search_captures_with(&mut self.cache, &input, &mut self.captures);
                self.captures.get_group(group)
            };
            if let Some(span) = span.filter(|span| emits_empty_matches || !span.is_empty()) {
                context.write(&text[span], 1);
            }
            input.set_start(regex_match.end);
            if regex_match.is_empty() {
                let Some(next_character) = text[regex_match.end..].chars().next() else { break };
                input.set_start(regex_match.end + next_character.len_utf8());
            }
        }
    }
}
