use tempfile::NamedTempFile;

use super::*;
use crate::Codec;

const COMPRESS_FLAG: &str = "-Dmapred.output.compress=TRUE";
const CODEC_FLAG_PREFIX: &str = "-Dmapred.output.compression.codec=org.apache.hadoop.io.compress.";

fn create_conf_file(properties: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("<configuration>{properties}</configuration>")).unwrap();
    file
}

fn parse_with_files(flags: &str, files: &[&NamedTempFile]) -> Settings {
    let files = files.iter().flat_map(|file| ["-conf".into(), file.path().as_os_str().to_owned()]);
    resolve_invocation(parse_args(flags.split_whitespace().chain(["in", "out"]).map(OsString::from).chain(files)))
        .unwrap()
}

fn get_notes(flags: &str) -> Vec<String> {
    parse_with_files(flags, &[]).notes
}

#[test]
fn current_and_deprecated_keys_set_options() {
    let new_key_flags = "-Dmapreduce.job.reduces=0x10 -Dmapreduce.task.io.sort.mb=2 -Dmapreduce.task.io.sort.factor=3 \
               -Dmapreduce.input.fileinputformat.split.maxsize=4 -Dmapreduce.input.fileinputformat.split.minsize=5 \
               -Dmapreduce.input.keyvaluelinerecordreader.key.value.separator== \
               -Dmapreduce.output.textoutputformat.separator= -Dmapreduce.output.fileoutputformat.compress=true \
               -Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec \
               -Dmapreduce.cluster.local.dir=/missing,. -Dfs.defaultFS=hdfs://h:1";
    let old_key_flags = "-Dmapred.reduce.tasks=0x10 -Dio.sort.mb=2 -Dio.sort.factor=3 -Dmapred.max.split.size=4 \
               -Dmapred.min.split.size=5 -Dkey.value.separator.in.input.line== -Dmapred.textoutputformat.separator= \
               -Dmapred.output.compress=true -Dmapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec \
               -Dmapred.local.dir=/missing,. -Dfs.default.name=hdfs://h:1";
    for flags in [new_key_flags, old_key_flags] {
        let Settings { input, resources, reducer_count, codec, output_separator, path_resolver, notes, .. } =
            resolve_settings(flags);
        assert_eq!((reducer_count, codec, &*output_separator), (Some(16), Some(Codec::Gzip), ""));
        assert_eq!((resources.sort_buffer, resources.merge_factor), (Some(2 << 20), Some(3)));
        assert_eq!((resources.temp_dir, path_resolver.default_fs), (".".into(), Some("hdfs://h:1".into())));
        assert_eq!((input.split_rule.compute_split_size(None, 0), input.key_value_separator), (5, Some("=".into())));
        assert!(notes.is_empty());
    }
}

#[test]
fn values_have_hadoop_semantics() {
    assert_eq!(resolve_settings("-Dtextinputformat.record.delimiter=||").input.record_delimiter.unwrap(), "||");
    assert_eq!(resolve_settings("-Dtextinputformat.record.delimiter=").input.record_delimiter, None);
    assert_eq!(resolve_settings("-Dmr.shuffle.memory.bytes=100").resources.shuffle_memory, Some(100));
    assert_eq!(resolve_settings(COMPRESS_FLAG).codec, Some(Codec::Deflate));
    assert_eq!(resolve_settings(&format!("{CODEC_FLAG_PREFIX}BZip2Codec")).codec, None);
    let get_split_size = |flags| resolve_settings(flags).input.split_rule.compute_split_size(None, 0);
    assert_eq!(get_split_size("-Dmapred.max.split.size=10"), 10);
    assert_eq!(get_split_size("-Dmapred.max.split.size=0x10000000"), 32 << 20);
    assert_eq!(get_split_size("-Dmapred.min.split.size=0x10000000"), 256 << 20);
    assert_eq!(get_split_size("-Dmapred.min.split.size=0"), 32 << 20);
    assert_eq!(resolve_settings("-fs local").path_resolver.default_fs, None);
    assert_eq!(resolve_settings("-fs host:9000").path_resolver.default_fs.unwrap(), "hdfs://host:9000");
}

#[test]
fn options_override_definitions_which_override_files() {
    let two_reducers_file = create_conf_file("<property name='mapreduce.job.reduces' value='2'/>");
    let final_property_file = create_conf_file("<property name='mapred.reduce.tasks' value='3' final='true'/>");
    let get_reducer_count = |flags, files: &[_]| parse_with_files(flags, files).reducer_count.unwrap();
    assert_eq!(get_reducer_count("", &[&two_reducers_file]), 2);
    assert_eq!(get_reducer_count("", &[&two_reducers_file, &final_property_file]), 3);
    assert_eq!(get_reducer_count("", &[&final_property_file, &two_reducers_file]), 3);
    assert_eq!(get_reducer_count("-D mapred.reduce.tasks=4", &[&two_reducers_file, &final_property_file]), 4);
    assert_eq!(get_reducer_count("--reducers 5 -D mapred.reduce.tasks=4", &[&two_reducers_file]), 5);
    assert_eq!(get_reducer_count("-Dmapreduce.job.reduces=6 -Dmapred.reduce.tasks=7", &[]), 7);
    assert_eq!(resolve_settings(&format!("--compress gz {CODEC_FLAG_PREFIX}SnappyCodec")).codec, Some(Codec::Gzip));
    assert_eq!(resolve_settings("--temp-dir .. -Dmapred.local.dir=.").resources.temp_dir.as_os_str(), "..");
}

#[test]
fn conf_file_variable_expands_to_definition() {
    let file = create_conf_file("<property name='mapreduce.job.reduces' value='${parts}'/>");
    let resolved_settings = parse_with_files("-Dparts=9", &[&file]);
    assert_eq!((resolved_settings.reducer_count, resolved_settings.notes.len()), (Some(9), 0));
}

#[test]
fn invalid_value_error_includes_key_and_value() {
    let settings = "mapred.reduce.tasks=65536 mapreduce.job.reduces=-1 mapreduce.job.maps=many io.sort.mb=64m \
                    io.sort.factor=1 mapred.max.split.size=0 mapred.output.compress=yes fs.defaultFS=/tmp \
                    key.value.separator.in.input.line= \
                    style=wavy top=256 loud=1";
    for setting in settings.split(' ') {
        let message = get_error_message(&format!("-D {setting}"));
        assert!(message.starts_with(&format!("{setting}: ")), "{message}");
    }
    // Any value may be a secret, and every value is expanded.
    assert!(get_error_message("-D a=${a}").starts_with("cannot expand a: its variables form a cycle"));
    assert!(get_error_message("-conf missing.xml").starts_with("cannot read -conf missing.xml: "));
}

#[test]
fn ineffective_settings_produce_warnings() {
    assert!(get_notes(&format!("{CODEC_FLAG_PREFIX}GzipCodec"))[0].contains("has no effect without"));
    assert!(get_notes("-Dmapred.input.dir.recursive=false")[0].contains("subdirectories are always read"));
    assert!(get_notes("-Dmapred.input.dir.recursive=true").is_empty());
}

#[test]
fn custom_options_are_stored_in_configuration() {
    let format_custom_options = |flags| {
        let conf = resolve_settings(flags).conf;
        ["style", "top", "loud"].map(|id| conf.get(id).unwrap_or("unset")).join(" ")
    };
    assert_eq!(format_custom_options("-q"), "dashes unset false");
    assert_eq!(format_custom_options("--style arrow --top 3 --loud"), "arrow 3 true");
    assert_eq!(format_custom_options("-Dstyle=arrow -Dtop=3 -Dloud=True"), "arrow 3 true");
    assert_eq!(format_custom_options("--style dashes --loud -Dstyle=arrow -Dloud=false"), "dashes unset true");
}

#[test]
fn numbers_are_decimal_or_hexadecimal() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let expected = rng.u64(1..1 << 63) >> rng.u32(..63) | 1;
        let text = rng
            .choice([
                format!("{expected}"),
                format!(" 0{expected} "),
                format!("{expected:#x}"),
                format!("0X{expected:X}"),
            ])
            .unwrap();
        let resolved_settings =
            resolve_invocation(parse_args(["-D", &format!("mr.shuffle.memory.bytes={text}"), "in", "out"])).unwrap();
        assert_eq!(resolved_settings.resources.shuffle_memory, Some(expected), "{text}");
    }
}

#[test]
fn typed_options_are_exported_and_override_invalid_keys() {
    let keys = "-Dmapred.reduce.tasks=x -Dmapred.output.compress=x -Dmapred.max.split.size=x";
    let mut invocation = parse_line(&format!("--reducers 3 --compress gz {keys} in out")).unwrap();
    invocation.options.split_size = Some(70);
    let user_conf = invocation.options.conf.clone();
    let resolved_settings = resolve_invocation(Ok(invocation)).unwrap();
    assert_eq!(
        (resolved_settings.codec, resolved_settings.input.split_rule.compute_split_size(None, 0)),
        (Some(Codec::Gzip), 70)
    );
    for (key, expected) in
        [("mapred.reduce.tasks", "3"), ("mapred.output.compress", "true"), ("mapred.max.split.size", "70")]
    {
        assert_eq!(resolved_settings.conf.peek(key), Some(expected));
        assert!(mr_io::conf::hadoop_keys::was_read(&user_conf, key), "{key} would be reported as unused");
    }
}

#[test]
fn programmatic_reducer_count_is_validated() {
    let mut invocation = parse_line("in out").unwrap();
    invocation.options.reducers = Some(65_536);
    let error = resolve_invocation(Ok(invocation)).unwrap_err();
    assert!(format!("{error:#}").contains("the maximum number of reducers is 65535"), "{error:#}");
}
