//! The shuffle's paths for short keys and for bare numbers, on inputs large enough to take them.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    Combiner, Job, MapContext, Mapper, Options, ReduceContext, Reducer, Result, Text, TextInputFormat, Values, text,
};
use mr_tests::{Sandbox, assert_same_text, get_all_seeds};

/// Writes each line with its offset, as a string on some lines and as a concatenation on the others.
#[derive(Clone)]
struct OffsetMapper;

impl Mapper for OffsetMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = (u64, u64);

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        match offset % 2 {
            0 => context.write(line, (offset, offset)),
            _ => context.write(text!(line, ""), (offset, offset)),
        }
        Ok(())
    }
}

/// Keeps the first offset of the last value and the second of the first, which depends on the value order.
#[derive(Clone)]
struct SpanReducer;

fn merge_spans(spans: impl Iterator<Item = (u64, u64)>) -> (u64, u64) {
    spans.reduce(|later, earlier| (earlier.0, later.1)).unwrap()
}

impl Combiner<Text, (u64, u64)> for SpanReducer {
    fn combine(&self, _line: &str, spans: impl Iterator<Item = (u64, u64)>) -> (u64, u64) {
        merge_spans(spans)
    }
}

impl Reducer for SpanReducer {
    type Key = Text;
    type Value = (u64, u64);

    fn reduce(&mut self, line: &str, spans: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let (first_offset, last_offset) = merge_spans(spans);
        context.write(line, text!(first_offset, "-", last_offset));
        Ok(())
    }
}

#[test]
fn short_and_long_keys_keep_their_value_order_and_counters() {
    for seed in get_all_seeds(6) {
        let (rng, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        // Nearly distinct keys disable hash aggregation for some runs.
        let key_count = [300, 5000, 10_000_000][seed as usize % 3];
        let (mut input, mut spans) = (String::new(), BTreeMap::new());
        for _ in 0..20_000 {
            let number = rng.usize(..key_count);
            let line = format!("{number:0width$}", width = number % 20);
            spans.entry(line.clone()).or_insert((input.len(), 0)).1 = input.len();
            input += &(line + "\n");
        }
        sandbox.write("input.txt", &input);
        let mut options = Options::new([sandbox.path("input.txt")], sandbox.path("out"));
        (options.no_sync, options.threads, options.split_size) = (true, Some(2), Some(100_000));
        options.shuffle_memory = Some([2 << 20, 1 << 30][seed as usize % 2]);
        let counters = Job::new("test", OffsetMapper).combiner(SpanReducer).reducer(SpanReducer).run(&options).unwrap();

        let expected = spans.iter().map(|(line, (first, last))| format!("{line}\t{first}-{last}\n")).join("");
        assert_same_text(&sandbox.read_parts("out").concat(), &expected, &format!("seed {seed}"));
        assert_eq!([counters.get("Map output records"), counters.get("Combine input records")], [20_000; 2]);
        // A key's length byte takes the place of its line terminator.
        assert_eq!(counters.get("Map output bytes"), (input.len() + 20_000 * 16) as u64);
    }
}

#[test]
fn number_sort_ranks_every_distribution_across_part_files() {
    let generators: [fn(&mut Rng, i64) -> i64; 4] = [
        |rng, _| rng.i32(..).into(),
        |rng, _| rng.i64(..),
        |rng, _| rng.i64(-99..99),
        |rng, index| index + rng.i64(0..99),
    ];
    for (index, generate_number) in generators.iter().enumerate() {
        let (rng, sandbox) = (&mut Rng::with_seed(1), Sandbox::default());
        let numbers = (0..30_000).map(|index| generate_number(rng, index)).collect_vec();
        sandbox.write("numbers.txt", numbers.iter().join("\n"));
        sandbox
            .run("number-sort --no-sync --reducers 3 -Dmr.shuffle.memory.bytes=1000000 numbers.txt out")
            .assert_success();
        let expected = numbers.iter().sorted().zip(1..).map(|(number, rank)| format!("{rank}\t{number}\n")).join("");
        assert_same_text(&sandbox.read_parts("out").concat(), &expected, &format!("generator {index}"));
    }
}
