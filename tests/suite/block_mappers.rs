//! `Mapper::map_input_block` and `RegexMapper`, on the engine's real blocks.

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    Counters, InputBlock, Job, MapContext, Mapper, Options, RegexMapper, Result, Text, TextInputFormat, ensure,
    testing::Driver,
};
use mr_tests::{Sandbox, assert_same_text, get_all_seeds};
use regex::Regex;

/// Runs a map-only job on `input`, and returns its output and its counters.
fn run_mapper(mapper: impl Mapper, input: &[u8], configure: impl FnOnce(&mut Options)) -> Result<(String, Counters)> {
    let sandbox = Sandbox::default();
    sandbox.write("input.txt", input);
    let mut options = Options::new([sandbox.path("input.txt")], sandbox.path("out"));
    (options.reducers, options.no_sync) = (Some(0), true);
    configure(&mut options);
    let counters = Job::new("test", mapper).run(&options)?;
    Ok((sandbox.read_parts("out").concat(), counters))
}

/// Each pattern with its group. Most could match across a line terminator, or depend on where a line starts or ends.
const PATTERNS: [(&str, usize); 16] = [
    ("ab+", 0),
    ("ab[^b]+", 0),
    (r"a\s+b", 0),
    ("(?s)b.+a", 0),
    (r"a\nb|b\r|ba", 0),
    (r"(?-u:[\x00-\x7f]){2}", 0),
    (r"\bab\b", 0),
    (r"\Bb", 0),
    ("^a+", 0),
    ("b+$", 0),
    (r"(?m)^é", 0),
    ("b*", 0),
    ("aba(é|b)", 1),
    (r"a(\n)?(b*)", 2),
    (r"(a)|b(\n)|é", 1),
    (r"a(\n)|b", 1),
];

#[test]
fn regex_mapper_matches_a_search_of_each_line() {
    for seed in get_all_seeds(3) {
        let rng = &mut Rng::with_seed(seed);
        let generate_line = |_| (0..rng.usize(..12)).map(|_| ["a", "b", "ab", " ", "é"][rng.usize(..5)]).join("");
        let lines = (0..3000).map(generate_line).collect_vec();
        let terminator = ["\n", "\r\n", "\r"][seed as usize % 3];
        let input = format!("\u{feff}{}{terminator}", lines.join(terminator));
        for (pattern, group) in PATTERNS {
            let regex = Regex::new(pattern).unwrap();
            let matches = lines.iter().flat_map(|line| regex.captures_iter(line));
            let matches = matches.filter_map(|captures| captures.get(group)).filter(|text| !text.is_empty());
            let expected = matches.map(|text| format!("{}\t1\n", text.as_str())).join("");
            let mapper = RegexMapper::new(pattern).unwrap().group(group);
            let (actual, counters) = run_mapper(mapper, input.as_bytes(), |_| ()).unwrap();
            assert_same_text(&actual, &expected, &format!("seed {seed}, pattern {pattern}"));
            assert_eq!(counters.get("Map input records"), lines.len() as u64);
        }
    }
}

#[test]
fn regex_mapper_searches_records_with_a_custom_delimiter_whole() {
    let set_delimiter = |options: &mut Options| options.conf.set("textinputformat.record.delimiter", ";");
    let (output, _) = run_mapper(RegexMapper::new(r"a\sb|b.a").unwrap(), b"a\nb;b;a", set_delimiter).unwrap();
    assert_eq!(output, "a\nb\t1\n");
}

#[test]
fn regex_mapper_reports_and_skips_a_bad_record() {
    let (mapper, input) = (RegexMapper::new("a.").unwrap(), b"a1\na2\na\0\na4\n");
    let input = [&b"-\n".repeat(50_000)[..], input].concat();
    let error = run_mapper(mapper.clone(), &input, |_| ()).unwrap_err();
    assert!(format!("{error:#}").contains("line 50003"), "{error:#}");
    let (output, _) = run_mapper(mapper, &input, |options| options.skip_bad_records = true).unwrap();
    assert_eq!(output, "a1\t1\na2\t1\na4\t1\n");
}

#[derive(Clone)]
struct ErrorMapper;

impl Mapper for ErrorMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, _offset: u64, text: &str, context: &mut MapContext<Self>) -> Result<()> {
        for level in text.matches("ERROR") {
            context.write(level, 1);
        }
        Ok(())
    }

    fn map_input_block(&mut self, block: InputBlock<TextInputFormat>, context: &mut MapContext<Self>) -> Result<()> {
        match block.text() {
            Some(lines) => self.map(0, lines, context),
            None => block.for_each(|offset, line| self.map(offset, line, context)),
        }
    }
}

#[test]
fn block_text_has_every_line_once() {
    let input = "ERROR ok\r\nERROR\n".repeat(5000);
    assert_eq!(run_mapper(ErrorMapper, input.as_bytes(), |_| ()).unwrap().0, "ERROR\t1\n".repeat(10_000));
}

#[derive(Clone)]
enum FailingMapper {
    FailsBlock,
    DiscardsError,
    WritesAfterReading,
}

impl Mapper for FailingMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = ();

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line.parse::<u64>()?, ());
        Ok(())
    }

    fn map_input_block(&mut self, block: InputBlock<TextInputFormat>, context: &mut MapContext<Self>) -> Result<()> {
        match self {
            Self::FailsBlock => ensure!(block.text().is_none(), "the block is bad"),
            Self::DiscardsError => drop(block.for_each(|offset, line| self.map(offset, line, context))),
            Self::WritesAfterReading => {
                let mut numbers = Vec::new();
                block.for_each(|_offset, line| {
                    numbers.push(line.parse::<u64>()?);
                    Ok(())
                })?;
                numbers.iter().for_each(|number| context.write(number, ()));
            }
        }
        Ok(())
    }
}

#[test]
fn an_error_in_a_block_loses_no_record() {
    let (input, skip) = ("1\nbad\n2\nbad\n", |options: &mut Options| options.skip_bad_records = true);
    let error = run_mapper(FailingMapper::FailsBlock, input.as_bytes(), skip).unwrap_err();
    assert!(format!("{error:#}").contains("the block is bad"), "{error:#}");
    assert!(Driver::mapper(FailingMapper::FailsBlock).input(input).error().contains("the block is bad"));
    for mapper in [FailingMapper::DiscardsError, FailingMapper::WritesAfterReading] {
        let error = run_mapper(mapper.clone(), input.as_bytes(), |_| ()).unwrap_err();
        assert!(format!("{error:#}").contains("line 2"), "{error:#}");
        assert_eq!(run_mapper(mapper, input.as_bytes(), skip).unwrap().0, "1\n2\n");
    }
}

#[test]
fn an_oversized_pattern_names_the_limit() {
    assert!(RegexMapper::new(r"\w{1000}").is_err_and(|error| error.to_string().contains("size limit")));
}
