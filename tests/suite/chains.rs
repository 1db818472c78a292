//! Chains of jobs: their results, their command line, and their cleanup.

use itertools::Itertools;
use mr_core::{JobError, testing::Driver};
use mr_tests::{Sandbox, get_seeds, programs::halving};

use crate::own_jobs::create_options;

const CHAIN_COMMAND: &str = "env PROGRAM=halving test-program";

#[test]
fn a_chain_repeats_until_its_counter_condition_holds_from_every_entry_point() {
    for seed in get_seeds(6) {
        let (mut random, sandbox) = (fastrand::Rng::with_seed(seed), Sandbox::default());
        // Halving these numbers never produces 13, which the mapper rejects.
        let mut numbers = (0..random.usize(1..60)).map(|_| random.u64(..13) << random.u32(..6)).collect_vec();
        let (text, limit) = (numbers.iter().join(" "), random.u64(1..20));
        let mut halved_counts = Vec::new();
        while halved_counts.last() != Some(&0) {
            halved_counts
                .push(numbers.iter_mut().filter(|number| **number > limit).map(|number| *number /= 2).count() as u64);
        }
        let counts = numbers.iter().sorted().dedup_with_count();
        let lines = counts.map(|(count, number)| format!("{number}\t{count}")).collect_vec();
        let expected = lines.join("\n") + "\n";

        sandbox.write("in", &text);
        sandbox.run(&format!("{CHAIN_COMMAND} --limit {limit} in -")).assert_stdout(&expected);
        assert_eq!(Driver::chain(halving::create_chain()).args([format!("--limit={limit}")]).input(&text).run(), lines);
        let mut options = create_options(&sandbox);
        options.conf.set("limit", limit.to_string());
        let counters = halving::create_chain().run(&options).unwrap();
        assert_eq!(sandbox.read_parts("out"), [expected]);
        assert_eq!(
            counters[1..counters.len() - 1].iter().map(|round| round.get("Halved")).collect_vec(),
            halved_counts
        );

        options.reducers = Some(1);
        halving::create_partial_chain().run(&options).unwrap();
        assert_eq!(sandbox.read_parts("out"), [numbers.iter().sorted().join("\n") + "\n"]);
        sandbox.assert_entries("in out");
    }
}

#[cfg(unix)]
#[test]
fn a_piped_side_file_is_available_to_every_step() {
    use std::{io::Write, os::fd::AsRawFd};

    use mr_core::{Chain, Job, Text, TextInputFormat, text};

    use crate::own_jobs::mapper;

    mapper!(AppendMarker: TextInputFormat => Text, () = |_, line, context| {
        let marker = context.side_file("mark")?.trim_end();
        context.write(text!(line, marker), ())
    });

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"!").unwrap();
    drop(writer);
    let sandbox = Sandbox::from_script("put in a");
    let mut options = create_options(&sandbox);
    options.files = vec![format!("/dev/fd/{}#mark", reader.as_raw_fd()).into()];
    let create_step = || Job::new("mark", AppendMarker);
    Chain::new("marks").then(create_step()).then(create_step()).run(&options).unwrap();
    assert_eq!(sandbox.read("out/part-m-00000"), "a!!\n");
}

#[test]
fn each_option_is_passed_to_the_step_that_uses_it() {
    let sandbox = Sandbox::from_script("put in '8,9;1'");
    let input_options = "--separator , -Dtextinputformat.record.delimiter=;";
    let output_options = "--reducers 3 --compress gz -Dmapreduce.output.textoutputformat.separator==";
    let outcome = sandbox.run(&format!("{CHAIN_COMMAND} {input_options} {output_options} -Dlimit=4 in out"));
    assert!(!outcome.assert_success().stderr.contains("no effect"), "{outcome}");
    assert_eq!(sandbox.read_parts("out"), ["", "1=1\n4=2\n", ""]);
    assert!(sandbox.run(&format!("{CHAIN_COMMAND} --help")).assert_success().stdout.contains("--limit"));
}

#[test]
fn each_step_is_checked_traced_counted_and_reported() {
    let sandbox = Sandbox::from_script("put in '4 1'");
    let outcome = sandbox.run(&format!("{CHAIN_COMMAND} --check --trace --counters c.json --report r.html in out"));
    outcome
        .assert_success()
        .assert_stderr_contains("Step 1: read")
        .assert_stderr_contains("Step 3: halve")
        .assert_stderr_contains("Step 4: count")
        .assert_stderr_contains("Halved=1");
    let steps = ["four", "one", "three", "two"];
    let counters = steps.map(|step| format!("c.step-{step}.json")).join(" ");
    sandbox.assert_entries(&format!("{counters} in out r.html"));
    assert!(sandbox.read("c.step-two.json").contains("Halved"));
}

#[test]
fn a_failed_chain_reports_the_step_and_removes_its_temporary_files() {
    let cases = [("x", "step 1, read"), ("52", "step 4, halve"), ("1048576", "has run 12 times")];
    for (text, message) in cases {
        let sandbox = Sandbox::from_script(&format!("put in {text}"));
        sandbox.run(&format!("{CHAIN_COMMAND} -q in out")).assert_failure(&[message]);
        sandbox.assert_entries("in");

        let (mut options, temp_sandbox) = (create_options(&sandbox), Sandbox::default());
        options.temp_dir = Some(temp_sandbox.path("."));
        assert!(halving::create_chain().run(&options).unwrap_err().is::<JobError>());
        temp_sandbox.assert_entries("");
    }
}

#[test]
fn skip_bad_records_is_suggested_only_for_the_first_step() {
    let run = |text| Sandbox::from_script(&format!("put in {text}")).run(&format!("{CHAIN_COMMAND} -q in out"));
    run("x").assert_failure(&["bad record: step 1", "(--skip-bad-records skips it)"]);
    let later_outcome = run("52");
    assert!(
        !later_outcome.assert_failure(&["bad record: step 4"]).stderr.contains("--skip-bad-records"),
        "{later_outcome}"
    );
}

#[test]
fn an_existing_output_is_rejected_before_the_first_step() {
    let sandbox = Sandbox::from_script("put in x; put out/mine text");
    let outcome = sandbox.run(&format!("{CHAIN_COMMAND} in out"));
    assert!(!outcome.assert_failure(&["out"]).stderr.contains("line 1"), "{outcome}");
}

#[test]
#[cfg(unix)]
fn an_interrupted_chain_removes_its_temporary_files() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let sandbox = Sandbox::from_script("put in '40 7'");
        let chain = sandbox.start_paused_job("gate", &format!("{CHAIN_COMMAND} -Dgate=gate in out"));
        sandbox.run_script("find $TMPDIR -name _SUCCESS | grep _SUCCESS").assert_success();
        chain.assert_terminates_on_signal(signal);
        sandbox.assert_entries("gate in");
    }
}

mod intermediate_records {
    use mr_core::{
        Chain, Job, KeyValueTextInputFormat, SequenceFileInputFormat, SequenceFileOutputFormat, Text, TextInputFormat,
        join,
    };

    use super::*;
    use crate::own_jobs::{mapper, reducer};

    fn unescape_text(text: &str) -> String {
        text.replace('T', "\t").replace('N', "\n").replace('R', "\r").replace('B', "\u{feff}")
    }

    mapper!(Unescape: KeyValueTextInputFormat => Text, Text = |key, value, context| {
        context.write(unescape_text(key), unescape_text(value))
    });
    mapper!(QuotePair: KeyValueTextInputFormat => Text, () = |key, value, context| {
        context.write(format_args!("{key:?} {value:?}"), ())
    });
    mapper!(QuoteStoredPair: SequenceFileInputFormat<Text, Text> => Text, () = |key, value, context| {
        context.write(format_args!("{key:?} {value:?}"), ())
    });
    mapper!(QuoteLine: TextInputFormat => Text, () = |_, line, context| context.write(format_args!("{line:?}"), ()));

    /// Returns the chain's output or its error message, on which `Chain::run` and the test driver must agree.
    fn run_chain(create_chain: impl Fn() -> Chain, input: &str) -> Result<String, String> {
        let sandbox = Sandbox::default();
        sandbox.write("in", input);
        let driver = Driver::chain(create_chain()).input(input);
        if let Err(error) = create_chain().run(&create_options(&sandbox)) {
            sandbox.assert_entries("in");
            assert!(driver.error().contains("would misread the record"));
            return Err(format!("{error:#}"));
        }
        let output = sandbox.read_parts("out").concat();
        assert_eq!(driver.run(), output.lines().collect_vec());
        Ok(output)
    }

    #[test]
    fn the_error_names_the_record_and_the_reader() {
        let create_chain = || Chain::new("c").then(Job::new("first", Unescape)).then(Job::new("second", QuotePair));
        let message = run_chain(create_chain, "xT999NAcme\t1").unwrap_err();
        assert!(message.contains("second would misread the record \"x\t999\nAcme\t"), "{message}");
    }

    #[test]
    fn a_record_round_trips_between_steps_or_fails_the_chain() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..60 {
            let parts = ["a", "a", ":", "T", "N", "R", "B", "\u{1a}", "é"];
            let [key, value] = [(); 2].map(|()| (0..random.usize(..3)).map(|_| random.choice(parts).unwrap()).join(""));
            let (input, key, value) = (format!("{key}\t{value}\n"), unescape_text(&key), unescape_text(&value));
            let has_terminator = format!("{key}{value}").contains(['\n', '\r']);
            let pair = format!("{key:?} {value:?}\n");
            let reducer_count = random.usize(..2);
            let create_first_job = || Job::new("first", Unescape).reducers(reducer_count);
            let create_sequence_file_job =
                || create_first_job().output_format(SequenceFileOutputFormat::<Text, Text>::default());

            let line_result =
                run_chain(|| Chain::new("c").then(create_first_job()).then(Job::new("second", QuoteLine)), &input);
            assert_eq!(line_result.ok(), (!has_terminator).then(|| format!("{:?}\n", format!("{key}\t{value}"))));

            let expected = (!has_terminator && !key.contains('\t')).then(|| pair.clone());
            for create_first_job in [&create_first_job as &dyn Fn() -> Job<Unescape>, &create_sequence_file_job] {
                let pair_result =
                    run_chain(|| Chain::new("c").then(create_first_job()).then(Job::new("second", QuotePair)), &input);
                assert_eq!(pair_result.ok(), expected, "{input:?}");
            }

            let create_colon_chain = || {
                let first_job = create_first_job().set("mapreduce.output.textoutputformat.separator", "::");
                let second_job = Job::new("second", QuotePair).set("key.value.separator.in.input.line", "::");
                Chain::new("c").then(first_job).then(second_job)
            };
            let is_unambiguous = !has_terminator && format!("{key}::").find("::") == Some(key.len());
            assert_eq!(run_chain(create_colon_chain, &input).ok(), is_unambiguous.then(|| pair.clone()), "{input:?}");

            let create_typed_chain =
                || Chain::new("c").then(create_sequence_file_job()).then(Job::new("second", QuoteStoredPair));
            assert_eq!(run_chain(create_typed_chain, &input), Ok(pair));
        }
    }

    #[test]
    fn a_line_terminator_is_found_in_a_line_longer_than_the_output_buffer() {
        reducer!(RepeatValue: Text, Text = |key, mut values, context| {
            let items = values.next().into_iter().chain(std::iter::repeat_n("0123456789", 1_000_000));
            context.write(key, join(items, ","))
        });
        let create_first_job = || Job::new("first", Unescape).reducer(RepeatValue);
        assert!(
            run_chain(|| Chain::new("c").then(create_first_job()).then(Job::new("second", QuoteLine)), "k\taNb")
                .is_err()
        );
    }

    #[test]
    fn a_key_with_a_file_signature_prefix_round_trips_between_steps() {
        mapper!(SkipPrefix: TextInputFormat => Text, () = |_, line, context| context.write(&line[1..], ()));
        for key in ["BZh91AY&SY", "SEQ\u{6}x", "%PDF-1.4", "PK\u{3}\u{4}"] {
            let create_chain =
                || Chain::new("c").then(Job::new("first", SkipPrefix)).then(Job::new("second", QuoteLine));
            assert_eq!(run_chain(create_chain, &format!("_{key}")), Ok(format!("{key:?}\n")));
        }
    }
}
