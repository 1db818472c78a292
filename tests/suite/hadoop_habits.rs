//! Jobs that use common Hadoop idioms must behave as they do in Hadoop.

use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::Itertools;
use mr_core::{
    Arg, Job, KeyValueTextInputFormat, MapContext, Mapper, Result, Sum, SumReducer, Text, TextInputFormat, TextSink,
    ToText, fields, testing::Driver, text,
};
use mr_tests::{Sandbox, get_seeds, programs::top};

use crate::own_jobs::{self, mapper, reducer, run, try_run_job};

mapper!(Words: TextInputFormat => Text, i32 = |_, line, context| context.write(line, 1));

#[test]
fn a_header_skipping_mapper_skips_only_the_header() {
    #[derive(Clone)]
    struct HeaderSkippingMapper {
        has_seen_header: bool,
    }

    impl Mapper for HeaderSkippingMapper {
        type Input = TextInputFormat;
        type Key = Text;
        type Value = u64;

        fn map(&mut self, _: u64, _: &str, context: &mut MapContext<Self>) -> Result<()> {
            if std::mem::replace(&mut self.has_seen_header, true) {
                context.write("rows", 1);
            }
            Ok(())
        }
    }

    let job = Job::new("rows", HeaderSkippingMapper { has_seen_header: false }).combiner(Sum).reducer(SumReducer);
    for (thread_count, shuffle_memory) in [(1, None), (8, None), (3, Some(100_000))] {
        let result = try_run_job(&job, format!("name\n{}", "abcdef\n".repeat(300_000)), |options| {
            (options.threads, options.shuffle_memory) = (Some(thread_count), shuffle_memory);
        });
        assert_eq!(result.unwrap().0, "rows\t300000\n");
    }
}

#[test]
fn a_tuple_prints_as_fields_with_any_reducer_or_none() {
    mapper!(Pairs: KeyValueTextInputFormat => (Text, i32), u64 = |word, number, context| {
        context.write((word, number.parse::<i32>()?), 1)
    });
    reducer!(Total: (Text, i32), u64 = |key, counts, context| context.write(fields(key), counts.sum::<u64>()));

    let create_job = || Job::new("pairs", Pairs);
    for job in [create_job(), create_job().reducers(1), create_job().reducer(Total), create_job().reducer(SumReducer)] {
        assert_eq!(run(&job, "a\t11\na1\t1\n"), "a\t11\t1\na1\t1\t1\n");
    }
}

#[test]
fn grouping_by_all_fields_distinguishes_a_text_from_its_prefix() {
    mapper!(Pairs: KeyValueTextInputFormat => (Text, Text), u64 = |first, second, context| {
        context.write((first, second), 1)
    });
    let job = Job::new("pairs", Pairs).group_by_first_fields(2).reducer(SumReducer);
    assert_eq!(run(&job, "a\tb\na\tbc\na\t\na\tb\n"), "a\t\t1\na\tb\t2\na\tbc\t1\n");
}

#[test]
fn the_command_line_a_program_and_the_test_driver_run_the_same_job() {
    for seed in get_seeds(25) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut settings = Vec::new();
        // Sets one of `keys` to `value` or sets none, and returns the effective value.
        let mut choose_setting = |keys: &[&'static str], default: &'static str, value: &'static str| {
            let key = keys.get(random.usize(..=keys.len()));
            settings.extend(key.map(|&key| (key, value)));
            if key.is_some() { value } else { default }
        };
        let separators =
            ["mapreduce.input.keyvaluelinerecordreader.key.value.separator", "key.value.separator.in.input.line"];
        let (separator, record_delimiter) =
            (choose_setting(&separators, ",", "="), choose_setting(&["textinputformat.record.delimiter"], "\n", ";"));
        let output_separator = choose_setting(
            &["mapreduce.output.textoutputformat.separator", "mapred.textoutputformat.separator"],
            "\t",
            ":",
        );
        let reducer_count: usize =
            choose_setting(&["mapreduce.job.reduces", "mapred.reduce.tasks"], "1", "3").parse().unwrap();
        let (count, ascending_setting) =
            (choose_setting(&["top"], "2", "3").parse().unwrap(), choose_setting(&["least"], "false", "true"));
        let list_separator = choose_setting(&["between"], " ", "+");

        let keys = ["a", "b", "c", "d"];
        let text = keys
            .iter()
            .cartesian_product([3, 1, 4, 2])
            .map(|(key, n)| format!("{key}{separator}{n}{record_delimiter}"))
            .join("");
        let list = if ascending_setting == "true" { [1, 2, 3] } else { [4, 3, 2] }[..count].iter().join(list_separator);
        let mut expected = vec![String::new(); reducer_count];
        for key in keys {
            expected[crate::reference::compute_partition(key, reducer_count)] +=
                &format!("{key}{output_separator}{list}\n");
        }

        let (sandbox, args) = (Sandbox::default(), settings.iter().map(|(key, value)| format!("-D{key}={value}")));
        sandbox.write("in", &text);
        let outcome = sandbox.run(&format!("env PROGRAM=top test-program {} in out", args.clone().join(" ")));
        assert!(!outcome.assert_success().stderr.contains("no effect"), "{outcome}");
        assert_eq!(sandbox.read_parts("out"), expected, "{settings:?}");

        let mut options = own_jobs::create_options(&sandbox);
        settings.iter().for_each(|&(key, value)| options.conf.set(key, value));
        top::create_job().run(&options).unwrap();
        assert_eq!(sandbox.read_parts("out"), expected, "{settings:?}");

        let parts = Driver::job(top::create_job()).args(args).input(&text).parts();
        let parts = parts.iter().map(|lines| lines.iter().map(|line| format!("{line}\n")).join(""));
        assert_eq!(parts.collect_vec(), expected, "{settings:?}");
    }
}

#[test]
fn an_option_overrides_its_setting_and_only_unread_settings_are_reported() {
    let sandbox = Sandbox::from_script(r"put in 'a,1\na,2\n'");
    let outcome = sandbox.run("env PROGRAM=top test-program -D top=9 --top 1 -D tpo=3 in -");
    outcome.assert_stdout("a\t2\n").assert_stderr_contains("no effect here: tpo\n");
    sandbox.run("env PROGRAM=top test-program -D top=many in -").assert_failure(&["top=many"]);
}

#[test]
fn reducer_count_without_a_reducer_sorts_the_output() {
    let create_job = || Job::new("sort", Words);
    for job in [create_job().reducers(1), create_job().total_order(), create_job().total_order().reducers(3)] {
        assert_eq!(run(&job, "c\na\nb\na\n"), "a\t1\na\t1\nb\t1\nc\t1\n");
    }
    assert_eq!(try_run_job(&create_job(), "b\na\n", |options| options.reducers = Some(1)).unwrap().0, "a\t1\nb\t1\n");
    assert_eq!(run(&create_job(), "b\na\n"), "b\t1\na\t1\n");
}

#[test]
fn an_option_that_conflicts_with_a_shared_one_is_rejected() {
    for (id, long_name) in [("mark", "separator"), ("threads", "workers"), ("n", "reducers")] {
        let driver = Driver::job(Job::new("clash", Words).option(Arg::new(id).long(long_name))).input("a");
        assert!(driver.error().contains("shared option"), "{}", driver.error());
    }
}

#[test]
fn job_components_without_effect_are_rejected() {
    let create_job = || Job::new("idle", Words);
    let jobs = [
        (create_job().reducer(SumReducer).group_by_first_field(), "no tuple"),
        (create_job().combiner(Sum), "no reducer"),
    ];
    for (job, text) in jobs {
        assert!(format!("{:#}", try_run_job(&job, "a", |_| {}).unwrap_err()).contains(text));
    }
}

#[test]
fn counters_of_one_name_in_two_groups_are_distinct() {
    mapper!(CountingMapper: TextInputFormat => (), () = |_, line, context| context.increment(line, "Rows", 1));

    let (_, counters) = try_run_job(&Job::new("count", CountingMapper), "Good\nBad\nGood\n", |_| {}).unwrap();
    assert_eq!(["Good", "Bad", "Ugly"].map(|group| counters.find(group, "Rows")), [2, 1, 0]);
    assert!(catch_unwind(|| counters.get("Rows")).is_err());
}

#[test]
fn floats_group_sort_and_print_as_in_java() {
    mapper!(Floats: TextInputFormat => f64, u32 = |_, line, context| context.write(line.parse::<f64>()?, 1));

    let output = run(&Job::new("floats", Floats).reducer(SumReducer), "NaN\n1e16\n-NaN\n0.0001\ninf\n0\n-0\n");
    assert_eq!(output, "-0.0\t1\n0.0\t1\n1.0E-4\t1\n1.0E16\t1\nInfinity\t1\nNaN\t2\n");
}

#[test]
fn the_built_in_sum_accepts_every_number_type() {
    macro_rules! check {
        ($($number:ty => $total:literal),+) => {$({
            mapper!(Numbers: TextInputFormat => Text, $number = |_, line, context| {
                context.write("sum", line.parse::<$number>()?)
            });
            assert_eq!(run(&Job::new("sum", Numbers).combiner(Sum).reducer(SumReducer), "2\n3"), concat!("sum\t", $total, "\n"));
        })+};
    }
    check!(i32 => "5", i64 => "5", u32 => "5", u64 => "5", f32 => "5.0", f64 => "5.0");
}

#[test]
fn a_caught_panic_discards_the_partial_record() {
    struct PanickingText;

    impl ToText for PanickingText {
        fn write_to(self, out: &mut impl TextSink) {
            out.text("中");
            std::panic::resume_unwind(Box::new(()));
        }
    }

    mapper!(CatchingMapper: TextInputFormat => (Text, Text), Text = |_, line, context| {
        catch_unwind(AssertUnwindSafe(|| context.write((text!(line, PanickingText), "x"), "y"))).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| context.write((line, "x"), PanickingText))).unwrap_err();
        context.write((line, "k"), "v")
    });
    reducer!(CatchingReducer: (Text, Text), Text = |(line, _), _, context| {
        catch_unwind(AssertUnwindSafe(|| context.write(line, PanickingText))).unwrap_err();
        context.write(line, "r")
    });

    let create_job = || Job::new("catcher", CatchingMapper);
    assert_eq!(run(&create_job(), "b\na"), "b\tk\tv\na\tk\tv\n");
    assert_eq!(run(&create_job().reducers(1), "b\na"), "a\tk\tv\nb\tk\tv\n");
    assert_eq!(run(&create_job().reducer(CatchingReducer), "b\na"), "a\tr\nb\tr\n");
}
