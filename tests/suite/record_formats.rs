//! `FixedLengthInputFormat` and `TaggedInputFormat`, and the programs that use them.

use std::fs;

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{FixedLengthInputFormat, Job, TaggedInputFormat, Text, testing::Driver};
use mr_tests::{SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox, archive, assert_same_text, get_seeds};

use crate::own_jobs::{mapper, try_run_job};

mapper!(PrintElement: TaggedInputFormat => u64, Text = |offset, text, context| {
    context.write(offset, &*format!("{text:?}"))
});
mapper!(PrintSplit: FixedLengthInputFormat => u64, u64 = |offset, _, context| {
    context.write(offset, context.input_split().start)
});

fn create_tagged_job() -> Job<PrintElement> {
    Job::with_format("elements", TaggedInputFormat::new("<p>", "</p>"), PrintElement)
}

#[test]
fn terasort_matches_a_sort_of_random_bytes() {
    for seed in get_seeds(4) {
        let (mut random, sandbox, mut records) = (Rng::with_seed(seed), Sandbox::default(), Vec::new());
        for name in ["in/a", "in/b.gz", "in/c"] {
            let max_byte = random.choice([1, 255]).unwrap();
            let bytes = (0..100 * random.usize(..2000)).map(|_| random.u8(..=max_byte)).collect_vec();
            records.extend(bytes.chunks(100).map(<[u8]>::to_vec));
            sandbox.write(name, if name.ends_with(".gz") { archive::compress("gz", &bytes) } else { bytes });
        }
        let (split_size, thread_count) = (random.choice([777, 20_000, 1 << 20]).unwrap(), random.u8(1..=4));
        let settings = format!("--threads {thread_count} {SPLIT_SIZE}={split_size} {SHUFFLE_MEMORY}=100000");
        sandbox.run(&format!("terasort -q --no-sync --check=strict --reducers 3 {settings} in out")).assert_success();
        let parts = [0, 1, 2].map(|part| fs::read(sandbox.path(format!("out/part-r-0000{part}"))).unwrap());
        records.sort();
        assert!(parts.concat() == records.concat(), "seed {seed}");
        assert!(parts.iter().all(|part| !part.is_empty()), "seed {seed}");
    }
}

#[test]
fn a_fixed_length_record_belongs_to_the_split_of_its_first_byte() {
    let create_job = || Job::new("splits", PrintSplit).set("fixedlengthinputformat.record.length", 4);
    let expected = ["0\t0", "4\t0", "8\t6", "12\t12", "16\t12", "20\t18"];
    let (output, _) = try_run_job(&create_job(), [7; 24], |options| options.split_size = Some(6)).unwrap();
    assert_eq!(output.lines().collect_vec(), expected);
    let driver = Driver::job(create_job()).args([format!("{SPLIT_SIZE}=6")]).file_of_bytes("in", [7; 24]);
    assert_eq!(driver.run(), expected);

    let error = try_run_job(&create_job(), [7; 23], |options| options.split_size = Some(6)).unwrap_err();
    assert!(format!("{error:#}").contains("record 6 at byte offset 20"), "{error:#}");
    assert!(Driver::mapper(PrintSplit).input("a").error().contains("fixedlengthinputformat.record.length"));
}

#[test]
fn tagged_records_are_independent_of_chunk_boundaries() {
    for seed in get_seeds(6) {
        let mut random = Rng::with_seed(seed);
        let (mut text, mut expected) = (String::new(), String::new());
        for _ in 0..300 {
            let mut generate_text = || {
                let repeat_count = if random.u8(..50) == 0 { 30_000 } else { random.usize(..40) };
                random.choice(["<p", "é\r\n", "</", "p"]).unwrap().repeat(repeat_count) + " "
            };
            text += &generate_text();
            let element = format!("<p>{}</p>", generate_text());
            expected += &format!("{}\t{element:?}\n", text.len());
            text += &element;
        }
        let (output, _) = try_run_job(&create_tagged_job(), text.clone() + "<p", |_| {}).unwrap();
        assert_same_text(&output, &expected, &format!("seed {seed}"));

        let error = try_run_job(&create_tagged_job(), text.clone() + "<p>open", |_| {}).unwrap_err();
        let location = format!("line {}: \"<p>open\"", text.matches('\n').count() + 1);
        assert!(format!("{error:#}").contains(&location), "seed {seed}: {error:#}");
    }
}

#[test]
fn a_record_without_its_end_tag_does_not_consume_the_next() {
    let driver = Driver::job(create_tagged_job()).input("<doc>\n<p>a\n</p>\n\n<p>b\n<p>c</p>");
    let error = driver.error();
    assert!(error.contains("line 5") && error.contains("no end tag"), "{error}");
    assert_eq!(driver.args(["--skip-bad-records"]).run(), ["6\t\"<p>a\\n</p>\"", "22\t\"<p>c</p>\""]);
}

#[test]
#[cfg(unix)]
fn stream_job_passes_each_element_as_a_key() {
    let sandbox = Sandbox::from_script(r"put in '<r><p>a</p> <p>b\nc</p></r>'; put open '\n<p>a'");
    let run = |reader: &str, input: &str| {
        sandbox.run_script(&format!(
            "stream-job -inputreader '{reader}' -input {input} -output - -mapper cat -reducer NONE"
        ))
    };
    let reader = "StreamXmlRecordReader,begin=<p>,end=</p>";
    run(reader, "in").assert_stdout("<p>a</p>\t\n<p>b\t\nc</p>\t\n");
    run(reader, "open").assert_failure(&["open, line 2", "no end tag"]);
    run("StreamXmlRecordReader,begin=<p>", "in").assert_failure(&["stream.recordreader.end"]);
    run(&format!("{reader},slowmatch=true"), "in").assert_failure(&["slowmatch=true is not supported"]);
    run("com.example.Reader", "in").assert_failure(&["-inputreader com.example.Reader is not supported"]);
}
