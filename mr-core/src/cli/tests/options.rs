use log::LevelFilter;

use super::*;
use crate::{
    Codec, Segmentation,
    cli::{command::build_command, flags::GenerateTarget, manual},
    exec::hadoop::streaming_task::Task,
};

fn get_exit_code(result: Result<Invocation>) -> i32 {
    result.unwrap_err().downcast::<clap::Error>().unwrap().exit_code()
}

#[test]
fn every_option_is_parsed() {
    let invocation = parse_line(
        "a --hidden --encoding GBK --skip-bad-records --words chinese --ignore-case b --reducers 0 --no-combiner \
         --compress zst --overwrite --no-sync --threads 3 --memory 64m --temp-dir t -files x,y#z \
         --counters c --trace-key -5 --report r --check - -q",
    )
    .unwrap();
    let mut expected = Options {
        hidden: true,
        encoding: Some("GBK".into()),
        skip_bad_records: true,
        words: Segmentation::Chinese,
        ignore_case: true,
        reducers: Some(0),
        no_combiner: true,
        compress: Some(Codec::Zstd),
        overwrite: true,
        no_sync: true,
        threads: Some(3),
        memory: Some(64 << 20),
        temp_dir: Some("t".into()),
        files: vec!["x".into(), "y#z".into()],
        ..Options::new(["a", "b"], "-")
    };
    expected.command_line.piped_files = Some(Default::default());
    assert_eq!(format!("{:?}", invocation.options), format!("{expected:?}"));
    assert_eq!((invocation.counters_file, invocation.report), (Some("c".into()), Some("r".into())));
    assert_eq!((invocation.trace, invocation.trace_key, invocation.check.is_some()), (true, Some("-5".into()), true));
    assert_eq!(invocation.verbosity, LevelFilter::Error);
}

#[test]
fn last_value_overrides_earlier_values() {
    assert_eq!(parse_options("--reducers 2 --reducers 3").reducers, Some(3));
    assert!(parse_options("--overwrite --overwrite").overwrite);
    assert_eq!(parse_options("-fs hdfs://a -fs=hdfs://b").default_fs.unwrap(), "hdfs://b");
    assert_eq!(parse_line("-q -v in out").unwrap().verbosity, LevelFilter::Debug);
    assert_eq!(parse_line("-v -q in out").unwrap().verbosity, LevelFilter::Error);
}

#[test]
fn paths_and_values_may_start_with_hyphen() {
    assert_eq!(parse_options("-- -conf -fs --trace").inputs, ["-conf", "-fs", "--trace", "in"]);
    for (argument, expected) in [("-fs", "-fs"), ("--", "--"), ("->", "->"), (r"\t", "\t")] {
        let options = parse_options(&format!("--separator {argument} -fs hdfs://a"));
        assert_eq!(options.words, Segmentation::Separator(expected.into()));
        assert_eq!(options.default_fs.unwrap(), "hdfs://a");
    }
}

#[test]
fn invalid_command_lines_exit_with_status_two() {
    let flags = "--nonsense|--reducers 65536|--reducers -1|--threads 0|--memory 0|--memory lots|--memory M|\
                 --memory=-1G|--encoding klingon|--encoding iso-2022-kr|--separator=|--separator , --words unicode|\
                 --compress xz|-D key|-D =value|--style wavy|--task map|--generate man|";
    for flags in flags.split('|') {
        assert_eq!(get_exit_code(parse_line(&format!("{flags} in out"))), 2, "{flags}");
    }
    assert_eq!(get_exit_code(parse_line("in")), 2);
    assert_eq!(get_exit_code(parse_args([""; 0])), 2);
}

#[test]
fn word_options_are_rejected_unless_job_reads_words() {
    let metadata = JobMetadata { reads_words: false, ..create_metadata() };
    assert!(args::parse(&metadata, ["job", "in", "out"].map(Into::into)).is_ok());
    assert_eq!(get_exit_code(args::parse(&metadata, ["job", "--ignore-case", "in", "out"].map(Into::into))), 2);
}

#[test]
fn custom_option_cannot_override_shared_option() {
    let parse_with_option = |option, reads_words| {
        args::parse(
            &JobMetadata { custom_options: vec![option], reads_words, ..create_metadata() },
            ["job", "in", "out"].map(Into::into),
        )
    };
    let get_conflict_message = |option| parse_with_option(option, true).unwrap_err().to_string();
    assert!(
        get_conflict_message(Arg::new("cut").long("separator"))
            .contains("--separator; rename it, or call without_word_options()")
    );
    assert!(get_conflict_message(Arg::new("threads").long("workers")).contains("shared option --threads"));
    assert!(get_conflict_message(Arg::new("quick").short('q')).contains("shared option --quiet"));
    assert!(parse_with_option(Arg::new("separator").long("separator"), false).is_ok());

    let metadata = JobMetadata { custom_options: vec![Arg::new("dictionary").long("dictionary")], ..create_metadata() };
    let options = args::parse(&metadata, ["job", "--dictionary", "mine", "in", "out"].map(Into::into)).unwrap().options;
    assert_eq!((options.dictionary, options.command_line.literal_values.get("dictionary")), (None, Some("mine")));
}

#[test]
fn task_and_generate_options_require_no_paths() {
    assert_eq!(parse_line("--task combine --style arrow").unwrap().task, Some(Task::Combine));
    assert_eq!(parse_line("--generate zsh").unwrap().generate, Some(GenerateTarget::Zsh));
}

#[test]
fn help_starts_with_example_and_short_help_omits_rare_options() {
    for (flag, is_long) in [("-h", false), ("--help", true)] {
        let help = get_error_message(flag);
        assert!(help.starts_with("Counts things\n\nExample: job input/ output/\n"), "{help}");
        assert_eq!(help.contains("--temp-dir"), is_long);
        assert!(!help.contains("--as-first-step"));
        assert_eq!(get_exit_code(parse_line(flag)), 0);
    }
    assert_eq!(get_error_message("--version"), "job 1.2.3\n");
}

#[test]
fn manual_and_completions_list_all_options() {
    for &target in <GenerateTarget as clap::ValueEnum>::value_variants() {
        let mut text = Vec::new();
        manual::write_generated_text(&build_command(&create_metadata()).unwrap(), target, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(["style", "reducers", "compress"].iter().all(|option| text.contains(option)), "{target:?}");
        assert!(
            manual::write_generated_text(
                &build_command(&create_metadata()).unwrap(),
                target,
                &mut [0; 8].as_mut_slice()
            )
            .is_err()
        );
    }
}

#[test]
fn sizes_are_parsed_with_any_unit_suffix() {
    let mut rng = fastrand::Rng::with_seed(1);
    let units = [("", 1), ("k", 1 << 10), ("M", 1 << 20), ("m", 1 << 20), ("GiB", 1 << 30), ("MB", 1_000_000)];
    for _ in 0..100 {
        let (count, (unit, bytes)) = (rng.u64(1..100_000), rng.choice(units).unwrap());
        assert_eq!(parse_options(&format!("--memory {count}{unit}")).memory, Some(count * bytes));
    }
    assert_eq!(parse_options("--memory 1.5G").memory, Some(3 << 29));
}

#[test]
fn options_are_accepted_at_any_position() {
    let mut rng = fastrand::Rng::with_seed(2);
    let flags = ["-D a=b=c", "-Dd=", "-fs hdfs://h", "--separator -conf", "--reducers=7", "--loud", "--trace"];
    let format_invocation = |line: &str| {
        let mut invocation = parse_line(line).unwrap();
        invocation.options.command_line.specified_keys.sort();
        format!("{invocation:?}")
    };
    let expected = format_invocation(&format!("{} x y z", flags.join(" ")));
    for _ in 0..200 {
        let mut line = vec!["x", "y", "z"];
        for flag in flags {
            line.insert(rng.usize(..=line.len()), flag);
        }
        assert_eq!(format_invocation(&line.join(" ")), expected, "{line:?}");
    }
}

#[test]
fn random_command_lines_do_not_panic() {
    let mut rng = fastrand::Rng::with_seed(3);
    let tokens = ["-", "--", "-D", "-fs", "=", "${", "}", "a", "中", "top", "--memory", "--separator", " ", " ", " "];
    for _ in 0..1000 {
        let line: String = (0..rng.usize(..12)).map(|_| rng.choice(tokens).unwrap()).collect();
        let _ = parse_line(&format!("in out {line}"));
    }
}
