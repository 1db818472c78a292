"""A job for each scenario of Hadoop's own Streaming unit tests that uses only supported features.

The inputs and scripts are ours, and real Hadoop supplies the expected output. Each comment names the test classes in
hadoop-tools/hadoop-streaming whose scenarios follow it. Commands replace their Java mappers and reducers.

Omitted as unsupported: typed bytes, raw bytes, XML record readers, -background, record skipping, AutoInputFormat, user
classes, and YARN's task logs. Counters and standard error are checked in tests/suite/stream_job.rs.
"""

import gzip
import zipfile
from pathlib import Path

IO_PACKAGE = "org.apache.hadoop.io"
MAPRED_PACKAGE = "org.apache.hadoop.mapred"
IDENTITY_MAPPER = f"-mapper {MAPRED_PACKAGE}.lib.IdentityMapper"
IDENTITY_REDUCER = f"-reducer {MAPRED_PACKAGE}.lib.IdentityReducer"
# Most of the tests set these.
COMMON_SETTINGS = "-jobconf mapreduce.task.files.preserve.failedtasks=true -jobconf stream.tmpdir=."
PATH_SPLIT_MAPPER = "-mapper 'tr / \\n'"
UNIQUE_NAMES_OPTIONS = f"{PATH_SPLIT_MAPPER} -reducer 'uniq'"
LONG_KEY_OPTIONS = (
    f"-jobconf mapreduce.map.output.key.class={IO_PACKAGE}.LongWritable -jobconf mapreduce.job.output.key.class={IO_PACKAGE}.LongWritable "
    f"-outputformat {MAPRED_PACKAGE}.SequenceFileOutputFormat -input upstream/paths"
)
FAILING_CAT_COMMAND = "\"sh -c 'cat; exit 4'\""
MAP_VARIABLES = (
    "mapreduce_map_output_key_class mapreduce_map_output_value_class mapreduce_task_ismap mapreduce_task_io_sort_factor "
    "mapreduce_map_input_file map_input_file mapreduce_map_input_length map_input_length mapred_input_format_class"
)
REDUCE_VARIABLES = (
    "mapreduce_jobtracker_address mapred_output_format_class mapreduce_job_output_key_class "
    "mapreduce_job_output_value_class mapreduce_task_ismap mapreduce_task_io_sort_factor"
)


def build_script_command(name: str, arguments: str = "") -> str:
    return f"'sh upstream/{name}.sh {arguments}'"


def build_exit_status_job(mapper: str, reducer: str, setting_value: str) -> str:
    return f"-input upstream/paths -mapper {mapper} -reducer {reducer} -jobconf stream.non.zero.exit.is.failure={setting_value}"


def build_stderr_job(input_name: str, line_counts: str) -> str:
    mapper = build_script_command("log", line_counts)
    return f"-input upstream/{input_name} -mapper {mapper} -reducer NONE -jobconf mapreduce.task.timeout=60000"


SUCCEEDING_JOBS = {
    # TestStreaming, with the variables that its scripts expect
    "streaming": f"-input upstream/paths {UNIQUE_NAMES_OPTIONS}",
    "map-variables": f"-input upstream/paths -mapper {build_script_command('variables', MAP_VARIABLES)}",
    "reduce-variables": f"-input upstream/paths -mapper cat -reducer {build_script_command('variables', REDUCE_VARIABLES)}",
    # TestGzipInput, TestStreamingCombiner, TestStreamingCounters, TestStreamAggregate, TestStreamReduceNone
    "gzip": f"-input upstream/paths.gz {UNIQUE_NAMES_OPTIONS}",
    "combiner": f"-input upstream/paths {UNIQUE_NAMES_OPTIONS} -combiner uniq",
    "counters": f"-input upstream/paths -mapper {build_script_command('count')} -reducer uniq",
    "aggregate": "-input upstream/paths -mapper 'sed s,/.*,\\t1,;s,^,LongValueSum:,' -reducer aggregate",
    "reduce-none": f"-input upstream/paths {PATH_SPLIT_MAPPER} {IDENTITY_REDUCER} -numReduceTasks 0",
    # TestStreamDataProtocol
    "data-protocol": f"-input upstream/paths -mapper cat -reducer \"sh -c 'cut -f1 | uniq -c'\" "
    f"-partitioner {MAPRED_PACKAGE}.lib.KeyFieldBasedPartitioner -jobconf stream.map.output.field.separator=/ "
    "-jobconf stream.num.map.output.key.fields=2 -jobconf mapreduce.map.output.key.field.separator=/ "
    "-jobconf num.key.fields.for.partition=1 -jobconf mapreduce.job.reduces=2",
    # TestStreamingKeyValue
    "with-key": "-input upstream/tabs -mapper cat -jobconf stream.map.input.ignoreKey=false",
    "without-key": "-input upstream/tabs -mapper cat -jobconf stream.map.input.ignoreKey=true",
    # TestStreamingSeparator
    "separators": "-input upstream/prices -inputformat KeyValueTextInputFormat -mapper 'tr + %' -reducer 'tr % @' "
    "-jobconf mapreduce.input.keyvaluelinerecordreader.key.value.separator=: -jobconf stream.map.input.field.separator=+ "
    "-jobconf stream.map.output.field.separator=% -jobconf stream.reduce.input.field.separator=% "
    "-jobconf stream.reduce.output.field.separator=@ -jobconf mapreduce.output.textoutputformat.separator=~",
    # TestStreamingOutputOnlyKeys, TestKeyOnlyTextOutputReader
    "only-keys": f"-input upstream/paths {UNIQUE_NAMES_OPTIONS} "
    "-jobconf stream.reduce.input=keyonlytext -jobconf stream.reduce.output=keyonlytext",
    "key-only-reader": "-input upstream/tabs -mapper cat -reducer NONE -jobconf stream.map.output=keyonlytext",
    # TestStreamingOutputKeyValueTypes
    "types-identity": f"{LONG_KEY_OPTIONS} {IDENTITY_MAPPER} {IDENTITY_REDUCER}",
    "types-identity-zero-reducers": f"{LONG_KEY_OPTIONS} {IDENTITY_MAPPER} {IDENTITY_REDUCER} -numReduceTasks 0",
    "types-identity-none": f"{LONG_KEY_OPTIONS} {IDENTITY_MAPPER} -reducer NONE",
    "types-reducer-command": f"{LONG_KEY_OPTIONS} {IDENTITY_MAPPER} -reducer cat",
    "types-reducer-command-zero-reducers": f"{LONG_KEY_OPTIONS} {IDENTITY_MAPPER} -reducer cat -numReduceTasks 0",
    "types-unused-reducer-class": f"{LONG_KEY_OPTIONS} -mapper cat -reducer com.example.Unused -numReduceTasks 0",
    "types-mapper-command-none": f"{LONG_KEY_OPTIONS} -mapper cat -reducer NONE",
    "types-commands": f"{LONG_KEY_OPTIONS} -mapper cat -reducer cat",
    "types-commands-zero-reducers": f"{LONG_KEY_OPTIONS} -mapper cat -reducer cat -numReduceTasks 0",
    "types-repeated-mapper": f"{LONG_KEY_OPTIONS} {PATH_SPLIT_MAPPER} -inputformat {MAPRED_PACKAGE}.TextInputFormat {UNIQUE_NAMES_OPTIONS}",
    # TestStreamingExitStatus
    "mapper-status-ignored": build_exit_status_job(FAILING_CAT_COMMAND, "cat", "false"),
    "reducer-status-ignored": build_exit_status_job("cat", FAILING_CAT_COMMAND, "false"),
    # TestStreamingStderr
    "stderr-without-input": build_stderr_job("empty", "8000 0 0"),
    "stderr-after-output": build_stderr_job("empty", "0 0 8000"),
    "stderr-between-lines": build_stderr_job("paths", "5 300 0"),
    # TestStreamingStatus
    "mapper-reports": f"-input upstream/paths -mapper {build_script_command('report')} -reducer cat",
    "mapper-reports-without-input": f"-input upstream/empty -mapper {build_script_command('report')} -reducer cat",
    "reducer-reports": f"-input upstream/paths -mapper cat -reducer {build_script_command('report')}",
    "reducer-reports-without-input": f"-input upstream/empty -mapper cat -reducer {build_script_command('report')}",
    # TestUnconsumedInput
    "unconsumed-input": f"-input upstream/large -mapper 'seq 9000' {IDENTITY_REDUCER} -numReduceTasks 0 "
    "-jobconf stream.minRecWrittenToEnableSkip_=0",
    # TestFileArgs, TestSymLink, TestMultipleCachefiles, TestMultipleArchiveFiles
    "file": "-input upstream/empty -mapper 'ls east' -reducer cat -file upstream/east -numReduceTasks 0",
    "cache-file": "-input upstream/link -mapper 'xargs cat' -reducer cat -cacheFile upstream/east#first",
    "cache-files": "-input upstream/links -mapper 'xargs cat' -reducer cat "
    "-cacheFile upstream/east#first -cacheFile upstream/west#second",
    "cache-archives": "-input upstream/members -mapper 'xargs cat' -reducer cat "
    "-cacheArchive upstream/east.zip#first -cacheArchive upstream/west.zip#second",
    # TestStreamJob
    "key-value-format": f"-input upstream/tabs -inputformat {MAPRED_PACKAGE}.KeyValueTextInputFormat -mapper cat -reducer cat",
}

FAILING_JOBS = {
    # TestStreamingExitStatus
    "mapper-status": build_exit_status_job(FAILING_CAT_COMMAND, "cat", "true"),
    "reducer-status": build_exit_status_job("cat", FAILING_CAT_COMMAND, "true"),
    # TestStreamingFailure
    "missing-input": f"-input upstream/missing {UNIQUE_NAMES_OPTIONS}",
    # TestStreamJob
    "stray-argument": "-input upstream/paths -mapper cat stray -reducer cat",
    "no-input-option": "-mapper cat",
}

SAME_OUTPUT_CASES = {f"upstream-{name}": f"{job} {COMMON_SETTINGS}" for name, job in SUCCEEDING_JOBS.items()}
FAILURE_CASES = {f"upstream-{name}": f"{job} {COMMON_SETTINGS}" for name, job in FAILING_JOBS.items()}

INPUT_FILES = {
    "paths": "usr/lib/libc\nusr/bin/awk\netc/ssh/config\nusr/lib/libm\nvar/log/boot\netc/hosts\n",
    "prices": "tea:3.50\ncoffee:4.20\nmilk:1.10\n",
    "tabs": "north \tcold\t\n\tno key here\nno value here\nsouth of the river\twarm and dry\n",
    "empty": "",
    "large": "this line is never read\n" * 40_000,
    "east": "sunrise\n",
    "west": "sunset\n",
    "link": "first\n",
    "links": "first\nsecond\n",
    "members": "first/east\nsecond/west",
    "count.sh": 'while read -r line; do echo "$line"; echo reporter:counter:Paths,Lines,1 >&2; done\n',
    "log.sh": 'seq "$1" >&2\nwhile read -r line; do echo "$line"; seq "$2" >&2; done\nseq "$3" >&2\n',
    "report.sh": "echo reporter:status:starting >&2\necho reporter:counter:Script,Steps,1 >&2\nseq -s, 2000\n"
    "cat >/dev/null\necho finished >&2\necho reporter:counter:Script,Steps,1 >&2\n",
    "variables.sh": 'set -eu\n: "$mapreduce_cluster_local_dir" "$mapreduce_task_attempt_id"\n'
    'for name; do printf "%s=" "$name"; printenv "$name"; done\n',
}


def write_input(parent_directory: Path) -> None:
    directory = parent_directory / "upstream"
    directory.mkdir()
    for name, text in INPUT_FILES.items():
        (directory / name).write_bytes(text.encode())
    (directory / "paths.gz").write_bytes(gzip.compress(INPUT_FILES["paths"].encode()))
    for name in ("east", "west"):
        with zipfile.ZipFile(directory / f"{name}.zip", "w") as archive:
            archive.writestr(name, INPUT_FILES[name])
