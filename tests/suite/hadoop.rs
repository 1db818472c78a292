//! Against real Hadoop, on its local runner.

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{Outcome, Sandbox, assert_same_text};

use crate::{generate, reference};

/// Generates mixed-script, normalized text: NFC words separated by one space, which the Java jobs also process
/// correctly.
fn create_sandbox_with_text(line_count: usize) -> Sandbox {
    let (sandbox, random) = (Sandbox::default(), &mut Rng::with_seed(1));
    for name in ["in/a.txt", "in/中文.txt"] {
        let mut generate_words = || {
            reference::split_words(&(0..random.usize(1..8)).map(|_| generate::generate_short_word(random)).join(" "))
        };
        sandbox.write(name, (0..line_count).map(|_| generate_words().join(" ") + "\n").join(""));
    }
    sandbox
}

fn run_hadoop(sandbox: &Sandbox, arguments: &str) -> Outcome {
    sandbox.run_script(&format!(r#""$PROJECT/scripts/hadoop/run-twin.sh" {arguments}"#))
}

#[test]
#[ignore = "needs Java and Maven"]
fn parts_and_counters_match_hadoop() {
    const COUNTER_NAMES: [&str; 8] = [
        "Map input records",
        "Map output records",
        "Combine input records",
        "Combine output records",
        "Reduce input groups",
        "Reduce input records",
        "Reduce output records",
        "Bytes Read",
    ];
    // KVTextDriver has no combiner.
    let jobs = [("IndexStepOne", "index-step-one"), ("KVTextDriver", "kv-text --no-combiner")];
    for ((driver, job), reducer_count) in jobs.into_iter().cartesian_product([1, 2, 7]) {
        let (sandbox, setting) = (create_sandbox_with_text(1000), format!("-D mapreduce.job.reduces={reducer_count}"));
        let hadoop_outcome = run_hadoop(&sandbox, &format!("{setting} {driver} in theirs"));
        let local_outcome = sandbox.run(&format!("{job} --threads 1 {setting} in ours"));
        let get_counters =
            |outcome: &Outcome| COUNTER_NAMES.map(|name| (name, outcome.assert_success().get_counter(name)));
        assert_eq!(get_counters(&local_outcome), get_counters(&hadoop_outcome), "{job} {setting}");
        // IndexStepOne counts in 32 bits, and we in 64.
        let extra_bytes =
            if driver == "IndexStepOne" { 4 * local_outcome.get_counter("Map output records") } else { 0 };
        assert_eq!(
            local_outcome.get_counter("Map output bytes"),
            hadoop_outcome.get_counter("Map output bytes") + extra_bytes
        );

        sandbox.run(&format!("{} {setting} in combined", job.replace("--no-combiner", ""))).assert_success();
        for directory in ["ours", "combined"] {
            for (local_part, hadoop_part) in sandbox.read_parts(directory).iter().zip_eq(sandbox.read_parts("theirs")) {
                assert_same_text(local_part, &hadoop_part, &format!("{job} {setting}"));
            }
        }
    }
}

/// Hadoop's zstd codec needs a native library that its jars do not have.
#[test]
#[ignore = "needs Java and Maven"]
fn compressed_output_interoperates_with_hadoop() {
    // Enough for a part to be compressed in several blocks.
    let sandbox = create_sandbox_with_text(30_000);
    sandbox
        .run_script("index-step-one in plain; index-step-two plain index; kv-text --separator ' ' plain lines")
        .assert_success();
    for (suffix, codec) in [("gz", "GzipCodec"), ("bz2", "BZip2Codec"), ("deflate", "DefaultCodec")] {
        sandbox
            .run(&format!("index-step-one --threads 3 --reducers 2 --compress {suffix} in ours-{suffix}"))
            .assert_success();
        run_hadoop(&sandbox, &format!("KVTextDriver ours-{suffix} read-{suffix}")).assert_success();
        assert_same_text(&sandbox.read_parts(&format!("read-{suffix}"))[0], &sandbox.read_parts("lines")[0], suffix);

        let key = "-D mapreduce.output.fileoutputformat.compress";
        let compression_options = format!("{key}=true {key}.codec=org.apache.hadoop.io.compress.{codec}");
        run_hadoop(&sandbox, &format!("{compression_options} IndexStepOne in theirs-{suffix}")).assert_success();
        assert!(sandbox.path(format!("theirs-{suffix}/part-r-00000.{suffix}")).exists());
        sandbox.run(&format!("index-step-two theirs-{suffix} -")).assert_stdout(&sandbox.read_parts("index")[0]);
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn snappy_and_lz4_interoperate_with_hadoop() {
    // Hadoop writes a key that exceeds its buffer as one block of several chunks. Random text grows when compressed.
    let (sandbox, random) = (create_sandbox_with_text(30_000), &mut Rng::with_seed(2));
    sandbox.write("in/long.txt", std::iter::repeat_with(|| random.alphanumeric()).take(700_000).collect::<String>());
    sandbox.run_script("index-step-one in plain; echo word >one; index-step-one one plain-one").assert_success();
    let count_keys = |inputs: &str| sandbox.run(&format!("kv-text {inputs} -")).assert_success().stdout.clone();
    for (suffix, codec) in [("snappy", "SnappyCodec"), ("lz4", "Lz4Codec")] {
        // One of the second job's two parts is empty.
        let script = format!(
            "index-step-one --threads 3 --compress {suffix} in ours-{suffix}
             index-step-one --reducers 2 --compress {suffix} one small-{suffix}
             for part in 0 1; do mv small-{suffix}/part-r-0000$part.{suffix} ours-{suffix}/$part.{suffix}; done"
        );
        sandbox.run_script(&script).assert_success();
        // Hadoop reads our parts and writes its own, so one run checks both directions.
        let key = "-D mapreduce.output.fileoutputformat.compress";
        let compression_options = format!("{key}=true {key}.codec=org.apache.hadoop.io.compress.{codec}");
        run_hadoop(&sandbox, &format!("{compression_options} KVTextDriver ours-{suffix} theirs-{suffix}"))
            .assert_success();
        sandbox.run_script(&format!("kv-text --separator ' ' ours-{suffix} again-{suffix}")).assert_success();
        assert_same_text(&count_keys(&format!("ours-{suffix}")), &count_keys("plain plain-one"), suffix);
        let expected = &sandbox.read_parts(&format!("again-{suffix}"))[0];
        assert_same_text(&sandbox.read_parts(&format!("theirs-{suffix}"))[0], expected, suffix);
        assert_same_text(&count_keys(&format!("theirs-{suffix}")), &count_keys(&format!("again-{suffix}")), suffix);

        run_hadoop(
            &sandbox,
            &format!("{compression_options} -D mapreduce.job.reduces=2 IndexStepOne one few-{suffix}"),
        )
        .assert_success();
        assert!(sandbox.read_parts(&format!("few-{suffix}")).contains(&String::new()));
        assert_eq!(count_keys(&format!("few-{suffix}")), "word--one\t1\n");
    }
}
