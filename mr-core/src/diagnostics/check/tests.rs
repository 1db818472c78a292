use std::{
    marker::PhantomData,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{Strictness, check_input};
use crate::{
    Combiner, InputFormat, InputSplit, Job, MapContext, Mapper, NLineInputFormat, Options, Partitioner, ReduceContext,
    Reducer, Result, Sum, SumReducer, Text, TextInputFormat, Values, exec, job::settings::ResolvedJob, join,
    testing::Driver,
};

const TEXT: &str = "a b a\nc a\nb d a";

/// Writes each word with a value computed from the line's offset and its line number in the split.
#[derive(Clone)]
struct WordMapper(fn(u64, u64) -> u64, u64);

impl Mapper for WordMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        self.1 += 1;
        context.words(line).for_each(|word| context.write(word, self.0(offset, self.1)));
        Ok(())
    }
}

fn create_offset_job() -> Job<WordMapper> {
    Job::new("test", WordMapper(|offset, _| offset, 0))
}

fn find_dependencies(job: Job<WordMapper>) -> Vec<&'static str> {
    Driver::job(job).input(TEXT).depends_on()
}

/// Writes each key with its sequence number and `records_before`.
#[derive(Clone)]
struct NumberingReducer<const PARALLEL: bool>(u64);

impl<const PARALLEL: bool> Reducer for NumberingReducer<PARALLEL> {
    type Key = Text;
    type Value = u64;
    const PARALLEL: bool = PARALLEL;

    fn reduce(&mut self, word: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.0 += 1;
        context.write(crate::text!(self.0, word, context.records_before()), join(values, ","));
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("end of", context.partition());
        Ok(())
    }
}

/// Returns the first value that it receives.
#[derive(Clone)]
struct FirstValueCombiner<const COMMUTATIVE: bool>;

impl<const COMMUTATIVE: bool> Combiner<Text, u64> for FirstValueCombiner<COMMUTATIVE> {
    const COMMUTATIVE: bool = COMMUTATIVE;

    fn combine(&self, _: &str, mut values: impl Iterator<Item = u64>) -> u64 {
        values.next().unwrap()
    }
}

impl Reducer for FirstValueCombiner<false> {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(word, self.combine(word, values));
        Ok(())
    }
}

/// Valid only for three or more reducers.
struct ConstantPartitioner;

impl Partitioner<Text> for ConstantPartitioner {
    fn partition(&self, _: &str, _: usize) -> usize {
        2
    }
}

#[test]
fn split_dependency_is_reported_for_line_numbers_but_not_offsets() {
    assert!(find_dependencies(create_offset_job().combiner(Sum).reducer(SumReducer)).is_empty());
    assert!(find_dependencies(create_offset_job()).is_empty());
    let create_line_number_job = || Job::new("test", WordMapper(|_, number| number, 0));
    assert_eq!(find_dependencies(create_line_number_job().reducer(SumReducer)), ["splits"]);
    assert_eq!(find_dependencies(create_line_number_job()), ["splits"]);
}

#[test]
fn incorrect_commutative_or_parallel_declaration_is_detected() {
    assert_eq!(
        find_dependencies(create_offset_job().combiner(FirstValueCombiner::<false>).reducer(FirstValueCombiner)),
        ["value order"]
    );
    assert_eq!(
        find_dependencies(create_offset_job().combiner(FirstValueCombiner::<true>).reducer(FirstValueCombiner)),
        ["COMMUTATIVE", "value order"]
    );
    assert!(!find_dependencies(create_offset_job().reducer(NumberingReducer::<false>(0))).contains(&"PARALLEL"));
    assert!(find_dependencies(create_offset_job().reducer(NumberingReducer::<true>(0))).contains(&"PARALLEL"));
}

#[test]
fn disabled_combiner_is_not_reported() {
    let driver = Driver::job(create_offset_job().combiner(FirstValueCombiner::<true>).reducer(SumReducer)).input(TEXT);
    assert_eq!(driver.depends_on(), ["combiner count"]);
    assert!(driver.args(["--no-combiner"]).depends_on().is_empty());
}

#[test]
fn partitioner_failure_at_other_reducer_counts_is_not_reported() {
    assert!(find_dependencies(create_offset_job().partitioner(ConstantPartitioner).reducer(SumReducer)).is_empty());
}

#[test]
#[should_panic(expected = "the job is nondeterministic")]
fn static_counter_is_detected_as_nondeterminism() {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    find_dependencies(Job::new("test", WordMapper(|_, _| COUNT.fetch_add(1, Relaxed), 0)));
}

#[test]
fn simulator_and_engine_write_identical_part_files() {
    let mut rng = fastrand::Rng::with_seed(6);
    let text: String = (0..2000).map(|_| rng.choice(['a', 'b', 'é', ' ', ' ', '\n']).unwrap()).collect();
    let directory = tempfile::tempdir().unwrap();
    let input = directory.path().join("input.txt");
    std::fs::write(&input, &text).unwrap();
    let jobs: [fn() -> Job<WordMapper>; 3] = [
        || create_offset_job().reducer(NumberingReducer::<false>(0)),
        || create_offset_job().total_order().reducer(NumberingReducer::<false>(0)),
        || create_offset_job().combiner(Sum).reducer(SumReducer),
    ];
    for ((index, job), reducers) in itertools::iproduct!(jobs.iter().enumerate(), [1, 3, 150]) {
        let output = directory.path().join(format!("{index}-{reducers}"));
        job().run(&Options { reducers: Some(reducers), no_sync: true, ..Options::new([&input], &output) }).unwrap();
        let parts = Driver::job(job().reducers(reducers)).input(&text).parts();
        assert_eq!(parts.len(), reducers);
        for (number, lines) in parts.iter().enumerate() {
            let part_text = std::fs::read_to_string(output.join(format!("part-r-{number:05}"))).unwrap();
            assert_eq!(part_text.lines().collect::<Vec<_>>(), *lines, "job {index}, part {number} of {reducers}");
        }
    }
}

/// Writes the split of each mapper, and the offsets of its records.
#[derive(Clone, Default)]
struct SplitMapper<F>(Vec<u64>, PhantomData<F>);

impl<F: Clone + for<'a> InputFormat<Key<'a> = u64, Value<'a> = &'a str>> Mapper for SplitMapper<F> {
    type Input = F;
    type Key = Text;
    type Value = Text;

    fn map(&mut self, offset: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
        self.0.push(offset);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        let InputSplit { start, length, task, .. } = context.input_split().clone();
        context.write(format!("task {task}: {start}+{length} {:?}", self.0), "");
        Ok(())
    }
}

fn assert_same_splits<M: Mapper>(job: Job<M>, rng: &mut fastrand::Rng) {
    let job = if rng.bool() { job.old_api() } else { job };
    let job = job.reducers(1).set("mapreduce.input.fileinputformat.split.maxsize", rng.u64(1..40));
    let directory = tempfile::tempdir().unwrap();
    let mut files = Vec::new();
    for name in ["a", "b", "c"] {
        let fragments = ["x", "long line", "\n", "\n", "\r\n"];
        let text: String = (0..rng.usize(..20)).map(|_| rng.choice(fragments).unwrap()).collect();
        std::fs::write(directory.path().join(name), &text).unwrap();
        // A recently modified file may have an unfinished last line, for which the engine waits.
        let file = std::fs::File::options().write(true).open(directory.path().join(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        files.push((name, text));
    }
    let output = directory.path().join("_output");
    job.run(&Options { no_sync: true, ..Options::new([directory.path()], &output) }).unwrap();
    let expected =
        ["part-r-00000", "part-00000"].iter().find_map(|name| std::fs::read_to_string(output.join(name)).ok());
    let driver = files.iter().fold(Driver::job(job), |driver, (name, text)| driver.file(name, text));
    assert_eq!(driver.run(), expected.unwrap().lines().collect::<Vec<_>>(), "{files:?}");
}

#[test]
fn simulator_and_engine_have_identical_splits() {
    let rng = &mut fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        assert_same_splits(Job::new("test", SplitMapper::<TextInputFormat>::default()), rng);
        let format = NLineInputFormat::new(rng.u64(1..4));
        assert_same_splits(Job::with_format("test", format, SplitMapper::default()), rng);
    }
}

/// Checks `job` on a file that contains `text`, and returns the report.
fn run_check(job: Job<WordMapper>, text: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("in"), text).unwrap();
    let options = Options::new([directory.path().join("in")], "-");
    let job = ResolvedJob::new(&job.spec, &options).unwrap();
    let mut input = exec::list_input(&job).unwrap();
    check_input(&job, &options, &mut input, Strictness::Normal, &|_| {}).unwrap().to_string()
}

#[test]
fn incorrect_combiner_is_detected_when_values_are_outside_the_sample() {
    let padding_lines: String = (0..15_000).map(|number| format!("word{number}\n")).collect();
    let text = format!("{padding_lines}late one\n{}late two\n", padding_lines.to_uppercase());
    let report = run_check(create_offset_job().combiner(FirstValueCombiner::<false>).reducer(SumReducer), &text);
    assert!(
        report.contains("(combiner count)\n  input in\n      \"late one\"\n      \"late two\"\n  output"),
        "{report}"
    );
    assert!(!run_check(create_offset_job().combiner(Sum).reducer(SumReducer), &text).contains("FAILED"));
}

/// Like a join, it needs two records for each key.
#[derive(Clone)]
struct PairReducer;

impl Reducer for PairReducer {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        assert_eq!(values.count(), 2);
        context.write(word, ());
        Ok(())
    }
}

#[test]
fn group_that_is_incomplete_in_the_sample_is_skipped() {
    let report = run_check(create_offset_job().reducer(PairReducer), &format!("a a far\n{}far\n", "\n".repeat(70_000)));
    assert!(report.contains("Skipped 1 key ") && !report.contains("FAILED"), "{report}");
}

#[test]
fn diagnosis_matches_the_violated_invariant() {
    let line_number_job = Job::new("test", WordMapper(|_, number| number, 0));
    assert!(run_check(line_number_job, TEXT).contains("a line counter"));
    let numbering_report = run_check(create_offset_job().reducer(NumberingReducer::<true>(0)), TEXT);
    assert!(numbering_report.contains("PARALLEL        changes the result: FAILED"), "{numbering_report}");
    assert_eq!(numbering_report.matches("Cause:").count(), 1, "{numbering_report}");
    let parallel_report = run_check(create_offset_job().reducer(NumberingReducer::<true>(0)).reducers(1), TEXT);
    assert!(parallel_report.contains("Remove `const PARALLEL` from the reducer"), "{parallel_report}");
}

/// Writes each key only when the next one arrives.
#[derive(Clone)]
struct LastKeyDroppingReducer(Option<String>);

impl Reducer for LastKeyDroppingReducer {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word: &str, _: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        if let Some(previous_word) = self.0.replace(word.into()) {
            context.write(previous_word, ());
        }
        Ok(())
    }
}

#[test]
fn dropped_last_key_is_detected_when_the_sample_has_one_key() {
    let year_lines = format!("{}2021 2021 2022 2022 2023 2023\n", "2020\n".repeat(20_000));
    let report = run_check(create_offset_job().reducer(LastKeyDroppingReducer(None)).reducers(1), &year_lines);
    assert!(report.contains("FAILED") && report.contains("never writes its last key"), "{report}");
}
