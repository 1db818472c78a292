//! Typed records between steps, iteration, `--keep-intermediate`, and the counters after a job.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use itertools::Itertools;
use mr_core::{
    Bytes, Chain, Codec, Job, KeyValueTextInputFormat, SequenceFileOutputFormat, SumReducer, Text, TextInputFormat,
    TypedInputFormat, Writable, testing::Driver,
};
use mr_tests::{
    Sandbox, get_seeds,
    programs::typed_rounds::{self, RoundMapper, State},
};

use crate::own_jobs::{create_options, mapper, reducer};

const ROUNDS_COMMAND: &str = "env PROGRAM=typed-rounds test-program";

mapper!(CountWords: TextInputFormat => Text, u64 = |_, line, context| {
    line.split_whitespace().for_each(|word| context.write(word, 1))
});
mapper!(ReadCounts: TypedInputFormat<Text, u64> => Text, u64 = |word, count, context| context.write(word, count));

/// Returns the chain's output, on which `Chain::run` and the test driver must agree.
#[track_caller]
fn run_chain(create_chain: impl Fn() -> Chain, input: &str) -> String {
    let sandbox = Sandbox::default();
    sandbox.write("in", input);
    create_chain().run(&create_options(&sandbox)).unwrap();
    let output = sandbox.read_parts("out").concat();
    assert_eq!(Driver::chain(create_chain()).input(input).run(), output.lines().collect_vec());
    output
}

#[test]
fn any_writable_round_trips_between_steps() {
    #[derive(Writable, Debug)]
    struct Sample {
        #[writable(descending)]
        text: Text,
        bytes: Bytes,
        number: f64,
        nested: BTreeMap<Text, Vec<Option<i64>>>,
    }

    fn create_sample(seed: u64) -> Sample {
        let mut random = fastrand::Rng::with_seed(seed);
        let characters = ['a', '\t', '\n', '\r', '\0', '\u{1}', ',', '\u{feff}', '茶'];
        let text: Text = (0..random.usize(..200)).map(|_| random.choice(characters).unwrap()).collect();
        let items = (0..random.usize(..3)).map(|_| random.bool().then(|| random.i64(..))).collect();
        let bytes = (0..random.usize(..9)).map(|_| random.u8(..)).collect();
        Sample { nested: [(text.clone(), items)].into(), text, bytes, number: f64::from_bits(random.u64(..)) }
    }

    mapper!(Generate: TextInputFormat => u64, Sample = |_, line, context| {
        context.write(line.parse::<u64>()?, create_sample(line.parse()?))
    });
    reducer!(Forward: u64, Sample = |seed, samples, context| {
        samples.for_each(|sample| context.write_typed::<u64, Sample>(seed, sample))
    });
    mapper!(Describe: TypedInputFormat<u64, Sample> => u64, Text = |seed, sample, context| {
        context.write(seed, format_args!("{sample:?}"))
    });

    let input = (0..2000).join("\n");
    let expected = (0..2000).map(|seed| format!("{seed}\t{:?}\n", create_sample(seed))).join("");
    let writers: [fn(Job<Generate>) -> Job<Generate>; 3] =
        [|job| job, |job| job.reducers(3), |job| job.reducer(Forward).reducers(2)];
    for writer in writers {
        let create_describe_job = || Job::new("describe", Describe).reducers(1);
        let create_chain = || Chain::new("c").then(writer(Job::new("generate", Generate))).then(create_describe_job());
        assert!(run_chain(create_chain, &input) == expected);
    }
}

#[test]
fn sum_reducer_writes_typed_records_and_write_typed_writes_lines() {
    reducer!(Double: Text, u64 = |word, counts, context| context.write_typed::<Text, u64>(word, 2 * counts.sum::<u64>()));
    let create_count_job = || Job::new("count", CountWords).reducer(SumReducer).reducers(2);
    let create_chain = || Chain::new("c").then(create_count_job()).then(Job::new("double", ReadCounts).reducer(Double));
    assert_eq!(run_chain(create_chain, "b a b"), "a\t2\nb\t4\n");
    assert_eq!(run_chain(create_chain, ""), "");
}

#[test]
fn mismatched_types_are_an_error() {
    reducer!(WriteText: Text, u64 = |word, counts, context| context.write(word, counts.count()));
    reducer!(WriteSigned: Text, u64 = |word, _, context| context.write_typed::<Text, i64>(word, 1));
    mapper!(ReadLines: KeyValueTextInputFormat => Text, Text = |key, value, context| context.write(key, value));

    let (create_count_job, create_read_job) = (|| Job::new("count", CountWords), || Job::new("read", ReadCounts));
    let create_chain_with_reader = |job| Chain::new("c").then(job).then(create_read_job());
    let sequence_file_job = create_count_job().output_format(SequenceFileOutputFormat::<Text, u64>::default());
    let iterating_chain = Chain::new("c")
        .then(create_count_job())
        .iterate(create_read_job(), |_| Ok(true))
        .then(Job::new("lines", ReadLines));
    for (chain, expected) in [
        (
            create_chain_with_reader(create_count_job().reducer(WriteText)),
            "the job writes text, but the next step reads (alloc::string::String",
        ),
        (create_chain_with_reader(create_count_job().reducer(WriteSigned)), "i64), but the next step reads"),
        (
            create_chain_with_reader(sequence_file_job),
            "count has an output format, but its output is read as typed records",
        ),
        (iterating_chain, "u64), but lines reads it as text"),
        (Chain::new("c").then(create_read_job()), "only the output of the previous step"),
    ] {
        let sandbox = Sandbox::from_script("put in 'a b'");
        let message = format!("{:#}", chain.run(&create_options(&sandbox)).unwrap_err());
        assert!(message.contains(expected), "{message}");
        sandbox.assert_entries("in");
    }
}

#[test]
fn driver_passes_typed_input_to_a_mapper() {
    let create_state = |weight| State { weight, history: vec![7] };
    let driver = Driver::mapper(RoundMapper).typed_input::<Text, State>("a", create_state(0.5));
    assert_eq!(driver.typed_input::<Text, State>("b", create_state(2.0)).run(), ["a\t0.5\t7,1", "b\t2.0\t7,1"]);
}

#[test]
fn last_round_runs_once() {
    static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
    mapper!(Increment: TextInputFormat => u64, u64 = |_, line, context| {
        CALL_COUNT.fetch_add(1, Relaxed);
        context.write(line.split('\t').next().unwrap().parse::<u64>()? + 1, 0)
    });

    let sandbox = Sandbox::from_script("put in 10");
    let chain = Chain::new("c").iterate(Job::new("increment", Increment), |job| Ok(job.round == 3));
    let mut options = create_options(&sandbox);
    (options.reducers, options.compress) = (Some(2), Some(Codec::Gzip));
    assert_eq!(chain.run(&options).unwrap().len(), 3);
    assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000.gz part-r-00001.gz");
    assert_eq!(sandbox.read_parts("out"), ["", "13\t0\n"]);
    assert_eq!(CALL_COUNT.load(Relaxed), 3);

    options.output_separator = Some("=".into());
    chain.run(&options).unwrap();
    assert_eq!(sandbox.read_parts("out"), ["", "13=0\n"]);
}

#[test]
fn typed_rounds_honor_the_output_options() {
    let sandbox = Sandbox::from_script("put in 'b a b'");
    let expected = "a\t0.125\t1,2,3\nb\t0.25\t1,2,3\n";
    sandbox.run(&format!("{ROUNDS_COMMAND} in -")).assert_stdout(expected);
    assert_eq!(Driver::chain(typed_rounds::create_chain()).input("b a b").run(), expected.lines().collect_vec());

    let options = "--rounds 1 --reducers 2 --compress gz -Dmapreduce.output.textoutputformat.separator==";
    let outcome = sandbox.run(&format!("{ROUNDS_COMMAND} {options} in out"));
    assert!(!outcome.assert_success().stderr.contains("no effect"), "{outcome}");
    assert_eq!(sandbox.read_parts("out"), ["a=0.5\t1\n", "b=1.0\t1\n"]);
    sandbox.assert_entries("in out");
}

#[test]
fn repeated_step_prints_one_summary() {
    let outcome = Sandbox::from_script("put in 'b a b'").run(&format!("{ROUNDS_COMMAND} --rounds 9 in out"));
    outcome
        .assert_success()
        .assert_stderr_contains("Step 1: read\n")
        .assert_stderr_contains("Steps 2 to 10: round, 9 rounds");
    assert_eq!(outcome.stderr.matches("Counters:").count(), 2, "{outcome}");
}

#[test]
fn typed_records_are_traced_checked_and_reported_as_text() {
    let sandbox = Sandbox::from_script("put in 'b a b'");
    let outcome = sandbox.run(&format!("{ROUNDS_COMMAND} --trace --check --report r.html in out"));
    outcome.assert_success().assert_stderr_contains("Step 4: round").assert_stderr_contains("0.125");
    assert!(!outcome.stderr.contains(['\0', '\u{fffd}']) && !outcome.stderr.contains("\\0"), "{outcome}");
    assert!(sandbox.read("r.html").contains("0.125"));
}

#[test]
fn error_suggests_keep_intermediate() {
    let sandbox = Sandbox::from_script("put in 'a bad'");
    let causes = ["step 3, round", "record 2", "bad\\t0.5\\t1", "the word is bad"];
    sandbox
        .run(&format!("{ROUNDS_COMMAND} -q in out"))
        .assert_failure(&causes)
        .assert_stderr_contains("--keep-intermediate DIR");
    sandbox.assert_entries("in");

    let outcome = sandbox.run(&format!("{ROUNDS_COMMAND} -q --keep-intermediate kept in out"));
    assert!(!outcome.assert_failure(&["kept/step-2/part-r-00000"]).stderr.contains("deleted"), "{outcome}");
    assert_eq!(sandbox.list_names("kept"), "step-1 step-1-as-text step-2 step-2-as-text");
    assert_eq!(sandbox.read_parts("kept/step-2-as-text"), ["a\t0.5\t1\nbad\t0.5\t1\n"]);
}

#[test]
fn intermediate_outputs_are_replaced_only_with_overwrite() {
    let sandbox = Sandbox::from_script("put in '16 1'");
    let command = "env PROGRAM=halving test-program --keep-intermediate kept";
    sandbox.run(&format!("{command} in out")).assert_success();
    assert_eq!(sandbox.list_names("kept"), "step-1 step-2 step-3 step-4 step-5");
    assert_eq!(sandbox.read_parts("kept/step-2"), ["8\n", "1\n"]);

    sandbox.run(&format!("{command} in other")).assert_failure(&["kept/step-1", "--overwrite"]);
    sandbox
        .run(&format!("{command} --overwrite --limit 8 in out"))
        .assert_success()
        .assert_stderr_contains("step-4 and any later steps");
    sandbox
        .run(&format!("{ROUNDS_COMMAND} --keep-intermediate . in other"))
        .assert_failure(&["a directory of its own"]);
    sandbox
        .run(&format!("{ROUNDS_COMMAND} --keep-intermediate other/kept in other"))
        .assert_failure(&["outside OUTPUT"]);
}

#[test]
fn intermediate_output_that_the_chain_reads_is_not_replaced() {
    let sandbox = Sandbox::from_script("put in '16 1'");
    let command = "env PROGRAM=halving test-program --keep-intermediate kept";
    sandbox.run(&format!("{command} in out")).assert_success();
    for arguments in ["kept/step-2 other", "-files kept/step-2 out other"] {
        sandbox
            .run(&format!("{command} --overwrite {arguments}"))
            .assert_failure(&["kept/step-2, which the chain reads"]);
        assert_eq!(sandbox.read_parts("kept/step-2"), ["8\n", "1\n"]);
    }
}

#[test]
fn each_round_reads_the_fixed_input_and_the_previous_output() {
    mapper!(AddTotal: TextInputFormat => Text, u64 = |_, line, context| {
        let total: u64 = context.side_file("total")?.trim().trim_start_matches("é\t").parse()?;
        context.write("é", total + line.parse::<u64>()?)
    });
    mapper!(Copy: TextInputFormat => Text, () = |_, line, context| context.write(line, ()));

    for seed in get_seeds(4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let numbers = (0..random.usize(1..9)).map(|_| random.u64(..100)).collect_vec();
        let (input, round_count) = (numbers.iter().join("\n"), random.usize(1..6));
        let total = (0..round_count).fold(5, |total, _| numbers.iter().map(|number| total + number).sum());
        for is_between_steps in [false, true] {
            let create_chain = || {
                let add_copy_step =
                    |chain: Chain| if is_between_steps { chain.then(Job::new("copy", Copy)) } else { chain };
                let job = Job::new("add", AddTotal).reducer(SumReducer);
                let is_done = move |job: &mr_core::CompletedJob| Ok(job.round == round_count);
                add_copy_step(add_copy_step(Chain::new("c")).iterate_with_side_file(job, "total", is_done))
            };
            let sandbox = Sandbox::from_script("put total 5");
            sandbox.write("in/numbers", &input);
            let mut options = create_options(&sandbox);
            (options.files, options.encoding) = (vec![sandbox.path("total").into()], Some("latin1".into()));
            options.keep_intermediate = random.bool().then(|| sandbox.path("in/kept").into());
            create_chain().run(&options).unwrap();
            assert_eq!(sandbox.read_parts("out"), [format!("é\t{total}\n")]);
            let driver = Driver::chain(create_chain()).input(&input).side_file("total", "5");
            assert_eq!(driver.run(), [format!("é\t{total}")]);
        }
    }
}

#[test]
fn driver_computes_the_word_median_from_counters() {
    const MEDIAN_COMMAND: &str = "env PROGRAM=word-median test-program";
    for seed in get_seeds(4) {
        let (mut random, sandbox) = (fastrand::Rng::with_seed(seed), Sandbox::default());
        let lengths = (0..random.usize(1..500)).map(|_| random.usize(1..30)).collect_vec();
        sandbox.write("in", lengths.iter().map(|&length| "x".repeat(length)).join("\n"));
        let median = lengths.iter().sorted().nth(lengths.len() / 2).unwrap();
        let outcome = sandbox.run(&format!("{MEDIAN_COMMAND} -Dlabel=middle in out"));
        assert!(!outcome.assert_stdout(&format!("middle {median} out\n")).stderr.contains("no effect"), "{outcome}");
    }
    let sandbox = Sandbox::from_script("put in ''");
    sandbox.run(&format!("{MEDIAN_COMMAND} -q in out")).assert_failure(&["the input has no words"]);
    assert_eq!(sandbox.run(&format!("{MEDIAN_COMMAND} missing other")).assert_exit_code(1).stdout, "");
}
