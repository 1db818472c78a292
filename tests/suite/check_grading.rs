//! `--check` as a grader: a table of correct jobs that must pass, and one of wrong jobs that must not.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use mr_core::{
    Chain, Combiner, InputFormat, Job, MapContext, Mapper, NLineInputFormat, Partitioner, ReduceContext, Reducer,
    Result, SequenceFileOutputFormat, Sum, SumReducer, Text, TextInputFormat, Values, testing::Driver,
};

/// A mapper's state between records, and its pending output.
#[derive(Clone, Default)]
struct MapState {
    line_count: u64,
    sums: HashMap<String, f64>,
    top_scores: Vec<f64>,
    pending_records: Vec<(String, f64)>,
}

/// A mapper of `name score` lines, made of two functions.
#[derive(Clone)]
struct ScoreMapper<const PARALLEL: bool = false> {
    map: fn(&mut MapState, u64, &str, f64),
    cleanup: fn(&mut MapState),
    state: MapState,
}

impl<const PARALLEL: bool> Mapper for ScoreMapper<PARALLEL> {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = f64;
    const PARALLEL: bool = PARALLEL;

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (name, score) = line.split_once(' ').unwrap();
        self.state.line_count += 1;
        (self.map)(&mut self.state, offset, name, score.parse()?);
        self.state.pending_records.drain(..).for_each(|(name, score)| context.write(name, score));
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        (self.cleanup)(&mut self.state);
        self.state.pending_records.drain(..).for_each(|(name, score)| context.write(name, score));
        Ok(())
    }
}

impl MapState {
    fn write(&mut self, name: &str, score: f64) {
        self.pending_records.push((name.into(), score));
    }
}

fn create_job<const PARALLEL: bool>(
    map: fn(&mut MapState, u64, &str, f64),
    cleanup: fn(&mut MapState),
) -> Job<ScoreMapper<PARALLEL>> {
    Job::new("test", ScoreMapper { map, cleanup, state: MapState::default() })
}

fn create_map_job(map: fn(&mut MapState, u64, &str, f64)) -> Job<ScoreMapper> {
    create_job(map, |_| {})
}

fn create_score_job() -> Job<ScoreMapper> {
    create_map_job(|state, _, name, score| state.write(name, score))
}

fn create_in_mapper_combining_job<const PARALLEL: bool>() -> Job<ScoreMapper<PARALLEL>> {
    create_job(
        |state, _, name, score| *state.sums.entry(name.into()).or_default() += score,
        |state| state.pending_records.extend(state.sums.drain()),
    )
}

/// A reducer's state between groups: keys, each with a number.
type ReduceState = Vec<(String, f64)>;
type ReduceFn = fn(&mut ReduceState, &str, Vec<f64>, &mut ReduceContext);

#[derive(Clone)]
struct FnReducer<const PARALLEL: bool = false>(ReduceFn, fn(&mut ReduceState, &mut ReduceContext), ReduceState);

impl<const PARALLEL: bool> Reducer for FnReducer<PARALLEL> {
    type Key = Text;
    type Value = f64;
    const PARALLEL: bool = PARALLEL;

    fn reduce(&mut self, name: &str, scores: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.0(&mut self.2, name, scores.collect(), context);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.1(&mut self.2, context);
        Ok(())
    }
}

fn create_reducer(reduce: ReduceFn) -> FnReducer {
    FnReducer(reduce, |_, _| {}, Vec::new())
}

fn create_top_three_reducer() -> FnReducer {
    let write_top_three = |state: &mut ReduceState, context: &mut ReduceContext| {
        state.sort_by(|a, b| b.1.total_cmp(&a.1));
        state.iter().take(3).for_each(|(name, total)| context.write(name, total));
    };
    FnReducer(|state, name, scores, _| state.push((name.into(), scores.iter().sum())), write_top_three, Vec::new())
}

fn create_rank_reducer<const PARALLEL: bool>() -> FnReducer<PARALLEL> {
    let write_rank: ReduceFn = |state, name, _, context| {
        state.push((name.into(), 0.0));
        context.write(state.len(), name);
    };
    FnReducer(write_rank, |_, _| {}, Vec::new())
}

fn create_drop_last_key_reducer() -> FnReducer {
    create_reducer(|state, name, scores, context| {
        state.drain(..).for_each(|(name, total)| context.write(name, total));
        state.push((name.into(), scores.iter().sum()));
    })
}

fn compute_mean(scores: Vec<f64>) -> f64 {
    scores.iter().sum::<f64>() / scores.len() as f64
}

fn create_mean_reducer() -> FnReducer {
    create_reducer(|_, name, scores, context| context.write(name, format!("{:.2}", compute_mean(scores))))
}

struct FnCombiner<const COMMUTATIVE: bool>(fn(Vec<f64>) -> f64);

impl<const COMMUTATIVE: bool> Combiner<Text, f64> for FnCombiner<COMMUTATIVE> {
    const COMMUTATIVE: bool = COMMUTATIVE;

    fn combine(&self, _: &str, scores: impl Iterator<Item = f64>) -> f64 {
        self.0(scores.collect())
    }
}

struct FiveWayPartitioner;

impl Partitioner<Text> for FiveWayPartitioner {
    fn partition(&self, name: &str, _: usize) -> usize {
        usize::from(name.as_bytes()[1]) % 5
    }
}

/// A mapper with no fields. It writes a header, and each line's score in single precision.
#[derive(Clone)]
struct F32Mapper;

impl Mapper for F32Mapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = f32;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("header", 0.0);
        Ok(())
    }

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (name, score) = line.split_once(' ').unwrap();
        context.write(name, score.parse::<f32>()?);
        Ok(())
    }
}

#[derive(Clone)]
struct HeaderFooterReducer;

impl Reducer for HeaderFooterReducer {
    type Key = Text;
    type Value = f64;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("part", context.partition());
        Ok(())
    }

    fn reduce(&mut self, name: &str, scores: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(name, scores.count());
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("end", ());
        Ok(())
    }
}

/// Numbers the lines of a split, and keys them for a secondary sort.
#[derive(Clone, Default)]
struct LineNumberMapper<F>(u64, std::marker::PhantomData<F>);

impl<F: Clone + for<'a> InputFormat<Key<'a> = u64, Value<'a> = &'a str>> Mapper for LineNumberMapper<F> {
    type Input = F;
    type Key = u64;
    type Value = Text;

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        self.0 += 1;
        context.write(self.0, line);
        Ok(())
    }
}

#[derive(Clone)]
struct NameAndScore;

impl Mapper for NameAndScore {
    type Input = TextInputFormat;
    type Key = (Text, f64);
    type Value = ();

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (name, score) = line.split_once(' ').unwrap();
        context.write((name, score.parse::<f64>()?), ());
        Ok(())
    }
}

#[derive(Clone)]
struct MinScoreReducer;

impl Reducer for MinScoreReducer {
    type Key = (Text, f64);
    type Value = ();

    fn reduce(&mut self, (name, score): (&str, f64), _: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(name, score);
        Ok(())
    }
}

struct FnPartitioner(fn(&str, f64) -> usize);

impl Partitioner<(Text, f64)> for FnPartitioner {
    fn partition(&self, (name, score): (&str, f64), reducer_count: usize) -> usize {
        self.0(name, score) % reducer_count
    }
}

fn create_min_score_job(partitioner: FnPartitioner) -> Job<NameAndScore> {
    Job::new("test", NameAndScore).group_by_first_field().partitioner(partitioner).reducer(MinScoreReducer).reducers(3)
}

/// Uses few distinct scores, so that many sums are equal except for rounding errors.
fn generate_lines(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..150).map(|_| format!("n{} {}.{}\n", random.u8(..25), random.u8(..2), random.u8(..10))).collect()
}

fn find_dependencies<M: Mapper>(job: Job<M>, input: &str) -> Vec<&'static str> {
    Driver::job(job).input(input).depends_on()
}

#[test]
fn correct_jobs_violate_no_invariant() {
    for input in mr_tests::get_seeds(3).map(generate_lines) {
        let input = &input;
        let local_top_three_job = create_job::<false>(
            |state, _, _, score| state.top_scores.push(score),
            |state| {
                state.pending_records.extend(
                    state
                        .top_scores
                        .drain(..)
                        .sorted_by(f64::total_cmp)
                        .rev()
                        .take(3)
                        .map(|score| ("top".into(), score)),
                )
            },
        );
        let global_top_three_reducer = create_reducer(|_, _, scores, context| {
            scores.into_iter().sorted_by(f64::total_cmp).rev().take(3).for_each(|score| context.write(score, ()));
        });
        let list_reducer = create_reducer(|_, name, scores, context| {
            context.write(
                name,
                format!("[sum:{},max:{}]", scores.iter().sum::<f64>(), scores.iter().fold(0.0, |a, b| b.max(a))),
            );
        });
        let cancelling_job = create_map_job(|state, _, name, score| {
            state.write(name, score);
            state.write(name, 0.1);
            state.write(name, -score - 0.1);
        });
        let hash_map_reducer = FnReducer::<false>(
            |state, name, scores, _| state.push((name.into(), scores.len() as f64)),
            |state, context| {
                state
                    .drain(..)
                    .collect::<HashMap<_, _>>()
                    .into_iter()
                    .for_each(|(name, count)| context.write(name, count))
            },
            Vec::new(),
        );
        let named_output_reducer =
            create_reducer(|_, name, scores, context| context.write_named("sums", name, scores.iter().sum::<f64>()));
        let offset_filter_job = create_map_job(|state, offset, name, score| {
            state.pending_records.extend((offset > 0).then(|| (name.into(), score)))
        });
        let create_space_separated_job = || {
            create_score_job().combiner(Sum).reducer(SumReducer).set("mapreduce.output.textoutputformat.separator", " ")
        };
        let two_input_job = create_score_job().add_input(
            "more",
            ScoreMapper::<true> {
                map: |state, _, name, _| state.write(name, 1.0),
                cleanup: |_| {},
                state: MapState::default(),
            },
        );

        let table = BTreeMap::from([
            ("a floating-point sum", find_dependencies(create_score_job().combiner(Sum).reducer(SumReducer), input)),
            ("a sum in f32", find_dependencies(Job::new("test", F32Mapper).combiner(Sum).reducer(SumReducer), input)),
            ("a sum that cancels", find_dependencies(cancelling_job.combiner(Sum).reducer(SumReducer), input)),
            ("a mean to two decimals", find_dependencies(create_score_job().reducer(create_mean_reducer()), input)),
            ("a sum inside a list", find_dependencies(create_score_job().reducer(list_reducer), input)),
            (
                "a top three with near-ties",
                find_dependencies(
                    create_score_job().combiner(Sum).reducer(create_top_three_reducer()).reducers(1),
                    input,
                ),
            ),
            (
                "ranks, with the count in a setting",
                find_dependencies(
                    create_score_job().reducer(create_rank_reducer::<false>()).set("mapred.reduce.tasks", 1),
                    input,
                ),
            ),
            (
                "ranks, with the count in an option",
                Driver::job(create_score_job().reducer(create_rank_reducer::<false>()))
                    .args(["--reducers", "1"])
                    .input(input)
                    .depends_on(),
            ),
            (
                "a five-way partitioner",
                find_dependencies(create_score_job().partitioner(FiveWayPartitioner).reducer(SumReducer), input),
            ),
            (
                "ranks in each of five parts",
                find_dependencies(
                    create_score_job()
                        .partitioner(FiveWayPartitioner)
                        .reducer(create_rank_reducer::<false>())
                        .reducers(5),
                    input,
                ),
            ),
            (
                "in-mapper combining",
                find_dependencies(create_in_mapper_combining_job::<false>().combiner(Sum).reducer(SumReducer), input),
            ),
            (
                "a top three in each mapper",
                find_dependencies(local_top_three_job.reducer(global_top_three_reducer), input),
            ),
            ("a mapper's header", find_dependencies(Job::new("test", F32Mapper), input)),
            (
                "a reducer's header and footer",
                find_dependencies(create_score_job().reducer(HeaderFooterReducer), input),
            ),
            ("a header skipped by its offset", find_dependencies(offset_filter_job, input)),
            (
                "splits that the format fixes",
                find_dependencies(
                    Job::with_format("test", NLineInputFormat::new(10), LineNumberMapper::default()),
                    input,
                ),
            ),
            ("a secondary sort", find_dependencies(create_min_score_job(FnPartitioner(|name, _| name.len())), input)),
            ("lines in a HashMap's order", find_dependencies(create_score_job().reducer(hash_map_reducer), input)),
            (
                "a named output",
                find_dependencies(
                    create_score_job().combiner(Sum).reducer(named_output_reducer).named_output("sums"),
                    input,
                ),
            ),
            (
                "an output format",
                find_dependencies(
                    create_score_job().combiner(Sum).reducer(SumReducer).output_format(SequenceFileOutputFormat::<
                        Text,
                        f64,
                    >::default(
                    )),
                    input,
                ),
            ),
            (
                "two inputs",
                Driver::job(two_input_job.reducer(SumReducer)).input(input).input_for("more", input).depends_on(),
            ),
            (
                "a chain",
                Driver::chain(
                    Chain::new("test")
                        .then(create_space_separated_job())
                        .then(create_score_job().reducer(create_top_three_reducer()).reducers(1)),
                )
                .input(input)
                .depends_on(),
            ),
        ]);
        let false_positives = table.iter().filter(|(_, actual)| !actual.is_empty()).collect_vec();
        assert!(false_positives.is_empty(), "{false_positives:?}");
    }
}

#[test]
fn incorrect_jobs_violate_the_expected_invariant() {
    for input in mr_tests::get_seeds(3).map(generate_lines) {
        let input = &input;
        let create_first_value_reducer = || create_reducer(|_, name, scores, context| context.write(name, scores[0]));
        let count_reducer = create_reducer(|_, name, scores, context| context.write(name, scores.len()));
        let named_mean_reducer =
            create_reducer(|_, name, scores, context| context.write_named("means", name, compute_mean(scores)));
        let header_flag_job = create_map_job(|state, _, name, score| {
            state.pending_records.extend((state.line_count > 1).then(|| (name.into(), score)))
        });
        let stateful_parallel_job =
            create_job::<true>(|state, _, name, _| state.write(name, state.line_count as f64), |_| {});
        let running_total_reducer = create_reducer(|state, name, scores, context| {
            state.push((name.into(), scores.iter().sum()));
            context.write(name, state.iter().map(|entry| entry.1).sum::<f64>());
        });
        let table: [(&str, Vec<&str>, &[&str]); 17] = [
            (
                "a mean of means that is right in reverse",
                find_dependencies(
                    create_score_job().combiner(FnCombiner::<false>(compute_mean)).reducer(create_mean_reducer()),
                    "a 60\na 90\na 30",
                ),
                &["combiner count"],
            ),
            (
                "a mean of means",
                find_dependencies(
                    create_score_job().combiner(FnCombiner::<false>(compute_mean)).reducer(create_mean_reducer()),
                    input,
                ),
                &["combiner count"],
            ),
            (
                "the same in a named output",
                find_dependencies(
                    create_score_job()
                        .combiner(FnCombiner::<false>(compute_mean))
                        .reducer(named_mean_reducer)
                        .named_output("means"),
                    input,
                ),
                &["combiner count"],
            ),
            (
                "a count of sums",
                find_dependencies(create_score_job().combiner(Sum).reducer(count_reducer), input),
                &["combiner count"],
            ),
            (
                "a bad combiner after a mapper that combines",
                find_dependencies(
                    create_in_mapper_combining_job::<false>()
                        .combiner(FnCombiner::<false>(compute_mean))
                        .reducer(SumReducer),
                    input,
                ),
                &["combiner count"],
            ),
            (
                "the first value",
                find_dependencies(create_score_job().reducer(create_first_value_reducer()), input),
                &["value order"],
            ),
            (
                "a false COMMUTATIVE",
                find_dependencies(
                    create_score_job()
                        .combiner(FnCombiner::<true>(|scores| scores[0]))
                        .reducer(create_first_value_reducer()),
                    input,
                ),
                &["COMMUTATIVE", "value order"],
            ),
            ("a header flag", find_dependencies(header_flag_job.reducer(SumReducer), input), &["splits"]),
            (
                "a line counter",
                find_dependencies(Job::new("test", LineNumberMapper::<TextInputFormat>::default()), input),
                &["splits"],
            ),
            (
                "ranks by a counter",
                find_dependencies(create_score_job().reducer(create_rank_reducer::<false>()), input),
                &["reducer count"],
            ),
            (
                "a top three for each reducer",
                find_dependencies(create_score_job().reducer(create_top_three_reducer()), input),
                &["reducer count"],
            ),
            (
                "a total that is not reset",
                find_dependencies(create_score_job().reducer(running_total_reducer), input),
                &["reducer count"],
            ),
            (
                "a forgotten last key",
                find_dependencies(create_score_job().reducer(create_drop_last_key_reducer()).reducers(1), input),
                &["reducer count"],
            ),
            (
                "a partitioner that divides groups",
                find_dependencies(create_min_score_job(FnPartitioner(|_, score| score as usize)), input),
                &["partitioner"],
            ),
            (
                "a false PARALLEL in a reducer",
                find_dependencies(create_score_job().reducer(create_rank_reducer::<true>()).reducers(1), input),
                &["PARALLEL"],
            ),
            (
                "a false PARALLEL in a mapper",
                find_dependencies(create_in_mapper_combining_job::<true>().reducer(SumReducer), input),
                &["PARALLEL"],
            ),
            ("the same in a map-only job", find_dependencies(stateful_parallel_job, input), &["splits", "PARALLEL"]),
        ];
        for (name, actual, expected) in table {
            assert_eq!(actual, expected, "{name}");
        }
    }
}
