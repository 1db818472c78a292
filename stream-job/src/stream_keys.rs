//! Warns about settings that have no effect on the job. The engine cannot detect them: every setting is exported to the
//! scripts, and so counts as read.
//!
//! A key that only tunes resources causes no warning. No warning includes a value.

use mr_core::Configuration;

use crate::{input_format::StreamInputFormat, line_limit::MAX_LINE_LENGTH};

pub const RECORD_DELIMITER: &str = "textinputformat.record.delimiter";

/// `PHASE` is a placeholder for `map` and `reduce`.
const KNOWN_KEYS: [&str; 20] = [
    "stream.PHASE.input",
    "stream.PHASE.output",
    "stream.PHASE.input.field.separator",
    "stream.PHASE.output.field.separator",
    "stream.num.PHASE.output.key.fields",
    "stream.map.input.ignoreKey",
    "stream.non.zero.exit.is.failure",
    "stream.stderr.reporter.prefix",
    "stream.jobconf.truncate.limit",
    "stream.minRecWrittenToEnableSkip_",
    "stream.joindelay.milli",
    "stream.shipped.hadoopstreaming",
    "stream.tmpdir",
    "stream.recordreader.begin",
    "stream.recordreader.end",
    "stream.recordreader.maxrec",
    "stream.recordreader.lookahead",
    "stream.recordreader.slowmatch",
    "mapreduce.partition.keycomparator.options",
    "mapreduce.partition.keypartitioner.options",
];
const STREAMING_KEY_PREFIXES: [&str; 2] = ["stream.", "mapreduce.partition.key"];

/// Keys that Hadoop Streaming ignores or overwrites, each with the recommended alternative.
const KEYS_IGNORED_BY_HADOOP: [(&str, &str); 10] = [
    ("mapred.input.format.class", "use -inputformat"),
    ("mapred.output.format.class", "use -outputformat"),
    ("mapreduce.input.fileinputformat.split.maxsize", "set mapreduce.job.maps or fs.local.block.size"),
    ("mapreduce.output.basename", "the files are always named part-NNNNN"),
    ("mapreduce.output.fileoutputformat.outputdir", "use -output"),
    ("mapreduce.output.lazyoutputformat.outputformat", "use -lazyOutput"),
    ("stream.addenvironment", "use -cmdenv"),
    ("stream.map.streamprocessor", "use -mapper"),
    ("stream.combine.streamprocessor", "use -combiner"),
    ("stream.reduce.streamprocessor", "use -reducer"),
];

/// A key that changes a result in Hadoop, and is not applied here.
struct UnappliedKey {
    key: &'static str,
    /// Hadoop's default, for which there is no difference. Empty if the key has none.
    default: &'static str,
    /// The behavior of this implementation, for the warning.
    behavior: &'static str,
}

const TASK_FAILURE_NOTE: &str = "a failed task fails the job";
const NO_SKIPPING_NOTE: &str = "a record on which a script fails is not skipped";
const NO_JAVA_NOTE: &str = "Java classes are not loaded";
const NO_DEBUG_SCRIPT_NOTE: &str = "a failed script's standard error is printed instead";
const OLD_API_NOTE: &str = "the job runs with the old API";

const UNAPPLIED_KEYS: [UnappliedKey; 21] = [
    UnappliedKey { key: "mapreduce.map.failures.maxpercent", default: "0", behavior: TASK_FAILURE_NOTE },
    UnappliedKey { key: "mapreduce.reduce.failures.maxpercent", default: "0", behavior: TASK_FAILURE_NOTE },
    UnappliedKey { key: "mapreduce.map.skip.maxrecords", default: "0", behavior: NO_SKIPPING_NOTE },
    UnappliedKey { key: "mapreduce.reduce.skip.maxgroups", default: "0", behavior: NO_SKIPPING_NOTE },
    UnappliedKey { key: "mapreduce.job.skiprecords", default: "false", behavior: NO_SKIPPING_NOTE },
    UnappliedKey { key: "mapreduce.map.debug.script", default: "", behavior: NO_DEBUG_SCRIPT_NOTE },
    UnappliedKey { key: "mapreduce.reduce.debug.script", default: "", behavior: NO_DEBUG_SCRIPT_NOTE },
    UnappliedKey { key: "mapred.mapper.new-api", default: "false", behavior: OLD_API_NOTE },
    UnappliedKey { key: "mapred.reducer.new-api", default: "false", behavior: OLD_API_NOTE },
    UnappliedKey { key: "map.sort.class", default: "org.apache.hadoop.util.QuickSort", behavior: NO_JAVA_NOTE },
    UnappliedKey {
        key: "mapreduce.job.map.output.collector.class",
        default: "org.apache.hadoop.mapred.MapTask$MapOutputBuffer",
        behavior: NO_JAVA_NOTE,
    },
    UnappliedKey {
        key: "mapreduce.job.reduce.shuffle.consumer.plugin.class",
        default: "org.apache.hadoop.mapreduce.task.reduce.Shuffle",
        behavior: NO_JAVA_NOTE,
    },
    UnappliedKey { key: "mapreduce.outputcommitter.factory.class", default: "", behavior: NO_JAVA_NOTE },
    UnappliedKey { key: "io.compression.codecs", default: "", behavior: "only the built-in codecs are available" },
    UnappliedKey { key: "tmpjars", default: "", behavior: NO_JAVA_NOTE },
    UnappliedKey { key: "io.skip.checksum.errors", default: "false", behavior: "corrupt input fails the job" },
    UnappliedKey {
        key: "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs",
        default: "false",
        behavior: "subdirectories are always read",
    },
    UnappliedKey {
        key: "mapreduce.job.committer.setup.cleanup.needed",
        default: "true",
        behavior: "the output is always committed",
    },
    UnappliedKey {
        key: "mapreduce.job.working.dir",
        default: "",
        behavior: "relative paths are resolved in the current directory, or in the home directory on HDFS",
    },
    UnappliedKey { key: "mapreduce.job.max.map", default: "-1", behavior: "the number of splits has no limit" },
    UnappliedKey { key: "mapreduce.job.end-notification.url", default: "", behavior: "no notification is sent" },
];

pub fn warn_ineffective_settings(conf: &Configuration, input_format: StreamInputFormat) {
    for UnappliedKey { key, default, behavior } in UNAPPLIED_KEYS {
        if conf.get(key).is_some_and(|value| !value.trim().eq_ignore_ascii_case(default)) {
            log::warn!("{key} applies in Hadoop, but has no effect here: {behavior}");
        }
    }
    for (key, advice) in KEYS_IGNORED_BY_HADOOP {
        if conf.get(key).is_some() {
            log::warn!("{key} has no effect, as in Hadoop Streaming; {advice}");
        }
    }
    let is_key_value = matches!(input_format, StreamInputFormat::KeyValueText { .. });
    for (key, is_applied, formats) in [
        (RECORD_DELIMITER, input_format == StreamInputFormat::Text, "TextInputFormat"),
        ("mapreduce.input.keyvaluelinerecordreader.key.value.separator", is_key_value, "KeyValueTextInputFormat"),
        ("mapreduce.input.lineinputformat.linespermap", input_format == StreamInputFormat::NLine, "NLineInputFormat"),
        (MAX_LINE_LENGTH, input_format.reads_lines(), "formats that read lines"),
    ] {
        if !is_applied && conf.get(key).is_some() {
            log::warn!("{key} has no effect, as in Hadoop: it applies only to {formats}");
        }
    }
    warn_unknown_keys(conf);
}

fn warn_unknown_keys(conf: &Configuration) {
    let keys = conf.iter().map(|(key, _)| key);
    let is_streaming_key = |key: &str| STREAMING_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    let unknown_keys: Vec<&str> = keys.filter(|key| is_streaming_key(key) && !is_known_key(key)).collect();
    if !unknown_keys.is_empty() {
        log::warn!("unknown settings, which only scripts will see: {}", unknown_keys.join(", "));
    }
}

fn is_known_key(key: &str) -> bool {
    KNOWN_KEYS.iter().any(|known_key| ["map", "reduce"].iter().any(|phase| known_key.replace("PHASE", phase) == key))
        || KEYS_IGNORED_BY_HADOOP.iter().any(|(ignored_key, _)| *ignored_key == key)
}
