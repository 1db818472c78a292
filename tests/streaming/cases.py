"""The jobs that compare_with_hadoop.py runs, and their input.

Hadoop leaves the order of a key's values open, so no case may show it unless the input is tiny.
"""

import gzip
import io
import random
import struct
import tarfile
import zipfile
from pathlib import Path

LIB_PACKAGE = "org.apache.hadoop.mapred.lib"
COMPARATOR_OPTION = f"-D mapreduce.job.output.key.comparator.class={LIB_PACKAGE}.KeyFieldBasedComparator"
PARTITIONER_OPTION = f"-partitioner {LIB_PACKAGE}.KeyFieldBasedPartitioner"
WORD_COUNT_JOB = "-input words -mapper words.py -reducer sum.py -file scripts/words.py scripts/sum.py"
ESCAPE_TABS_COMMAND = "'sed s/\\t/<TAB>/g'"
SEQUENCE_OUTPUT_OPTION = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
COMPRESSION_OPTION = "-D mapreduce.output.fileoutputformat.compress=true"
XML_READER_OPTION = "-inputreader 'StreamXmlRecordReader,begin=<page>,end=</page>'"
IO_PACKAGE = "org.apache.hadoop.io"


def build_typed_job(key_class: str, value_class: str, options: str = "") -> str:
    """A job with no mapper, on the SequenceFile of these classes."""
    settings = f"-D mapred.output.key.class={IO_PACKAGE}.{key_class} -D mapred.output.value.class={IO_PACKAGE}.{value_class}"
    settings += f" -D mapred.mapoutput.key.class={IO_PACKAGE}.{key_class} -D mapred.mapoutput.value.class={IO_PACKAGE}.{value_class}"
    return f"{settings} -input typed/{key_class}-{value_class} -inputformat SequenceFileInputFormat {options}"


def build_sort_job(options: str, file: str) -> str:
    settings = f"-D stream.num.map.output.key.fields=9 -D 'mapreduce.partition.keycomparator.options={options}'"
    return f"{COMPARATOR_OPTION} {settings} -input {file} -mapper cat"


def build_partition_job(setting: str) -> str:
    return f"-D stream.num.map.output.key.fields=9 {setting} -input fields -mapper cat {PARTITIONER_OPTION} -numReduceTasks 5"


# Both must write the same part files. Each job's -output is added.
SAME_OUTPUT_CASES = {
    "count": WORD_COUNT_JOB,
    "three-reducers": f"{WORD_COUNT_JOB} -numReduceTasks 3",
    "old-reducer-key": f"-D mapred.reduce.tasks=2 {WORD_COUNT_JOB}",
    "jobconf": f"{WORD_COUNT_JOB} -jobconf mapred.reduce.tasks=3",
    "option-beats-key": f"-D mapreduce.job.reduces=4 {WORD_COUNT_JOB} -numReduceTasks 2",
    "conf-file": f"-conf conf.xml {WORD_COUNT_JOB}",
    "combiner": f"{WORD_COUNT_JOB} -combiner sum.py -numReduceTasks 2",
    "combiner-passes": "-D fs.local.block.size=6000 -input words -mapper cat -combiner 'sed -n 1s/.*/x/p' -numReduceTasks 2",
    "combiner-fields": "-D stream.num.map.output.key.fields=2 -D stream.num.reduce.output.key.fields=2 "
    "-input tiny -mapper cat -combiner cat -reducer cat",
    "several-inputs": "-input words/a.txt words/b.txt -input 'tin?,odd' -mapper 'wc -l' -reducer sort",
    "odd-bytes": f"-input odd -mapper cat -reducer {ESCAPE_TABS_COMMAND}",
    "odd-bytes-map-only": "-input odd -mapper cat -reducer NONE",
    "odd-line-ends": "-input tiny -mapper 'printf a\\rb\\r\\n\\nc\\t\\t\\n\\td' -numReduceTasks 0",
    "gzip-input": "-input packed.gz -mapper cat -reducer 'uniq -c'",
    "empty-input": "-input empty -mapper 'echo mapped' -reducer cat",
    "empty-partitions": "-input tiny -mapper 'echo one' -reducer 'wc -l' -numReduceTasks 3",
    "lazy-output": "-input tiny -mapper 'echo one' -numReduceTasks 3 -lazyOutput",
    "splits": "-D fs.local.block.size=5000 -input words/a.txt -mapper 'wc -l' -reducer 'sort -n'",
    "default-splits": "-input words -mapper 'wc -l' -numReduceTasks 0",
    "minimum-split": "-D fs.local.block.size=2000 -D mapred.min.split.size=9000 -input words -mapper 'wc -c' -reducer sort",
    "record-delimiter": "-D textinputformat.record.delimiter=b -input tiny -mapper cat -reducer NONE",
    "no-scripts": "-input odd -numReduceTasks 2",
    "no-mapper-map-only": "-input tiny -numReduceTasks 0",
    "offsets-to-reducer": "-D mapreduce.map.output.key.class=org.apache.hadoop.io.LongWritable -input odd -reducer cat",
    "identity-classes": f"-input tiny -mapper {LIB_PACKAGE}.IdentityMapper -reducer {LIB_PACKAGE}.IdentityReducer",
    "quotes": """-input tiny -mapper "printf '%s|' a'b c'd '' \\$HOME * ;" -reducer NONE""",
    "unread-input": "-input tiny -mapper 'head -1'",
    "excused-mapper": "-D stream.minRecWrittenToEnableSkip_=0 -input large -mapper 'head -1'",
    "status-ignored": "-D stream.non.zero.exit.is.failure=false -input tiny -mapper \"sh -c 'cat; exit 3'\"",
    "reporter-lines": "-input tiny -mapper \"sh -c 'echo reporter:counter:a,b,1 >&2; echo reporter:status:x >&2; cat'\"",
    # Shipping and the environment
    "files": "-files scripts/words.py#renamed.py,scripts/sum.py -input words -mapper renamed.py -reducer ./sum.py",
    "file-by-path": "-input words -mapper scripts/words.py -reducer uniq -file scripts/words.py",
    "shipped-directory": "-files scripts#bin -input words -mapper 'python3 bin/words.py' -reducer uniq",
    "archives": "-archives scripts/data.zip#z,scripts/data.tgz -input tiny -mapper 'cat z/d/x.txt data.tgz/d/x.txt'",
    "not-shipped": "-input words -mapper 'python3 scripts/words.py' -reducer uniq",
    "cmdenv": "-input tiny -mapper 'printenv A B C' -cmdenv A=1=2 -cmdenv 'B=x C=y' -reducer NONE",
    "map-environment": "-D my.own-key=${other}! -D other=7 -D mapred.job.name=n -D fs.local.block.size=9000 "
    "-input words/a.txt -reducer NONE -mapper 'printenv my_own_key mapreduce_job_name mapreduce_map_input_file "
    "map_input_file map_input_start mapreduce_map_input_length mapreduce_task_partition mapred_task_is_map "
    "mapreduce_job_reduces mapreduce_input_fileinputformat_inputdir'",
    "reduce-environment": "-input words -mapper cat -numReduceTasks 2 "
    "-reducer 'printenv mapred_task_partition mapreduce_task_ismap mapreduce_job_reduces'",
    "truncated-environment": "-D stream.jobconf.truncate.limit=3 -D a=abcdef -input tiny -mapper 'printenv a'",
    "cmdenv-variables": "-D n=7 -D k=${mapreduce.task.ismap} -input tiny -mapper 'printenv A B k' -reducer NONE "
    "-cmdenv A=${n} -cmdenv B=${map.input.length}",
    "deprecated-variables": "-D mapred.job.name=n -D mapred.job.queue.name=q -D mapred.reduce.tasks=1 -input tiny "
    "-mapper \"sh -c 'printenv mapreduce_job_queuename mapred_job_queue_name mapred_job_name mapred_reduce_tasks "
    "mapred_input_dir mapred_output_dir; true'\"",
    "cache-settings": "-D mapreduce.job.cache.files=tiny#t -D mapred.cache.archives=scripts/data.zip#z "
    "-input tiny -mapper 'cat t z/d/x.txt'",
    "several-cache-files": "-input tiny -mapper 'cat t r' -cacheFile tiny#t ragged#r -reducer sort",
    # Other settings and options
    "empty-values": "-D mapred.textoutputformat.separator= -D stream.map.output.field.separator= -D a= -input tiny "
    "-mapper \"sh -c 'cat; printenv a || echo unset'\" -reducer sort",
    "max-line-length": "-D mapreduce.input.linerecordreader.line.maxlength=6 -input tiny -mapper cat",
    "max-record-length": "-D mapred.linerecordreader.maxlength=9 -D textinputformat.record.delimiter=x -input tiny "
    "-mapper cat -reducer NONE",
    "no-success-marker": "-D mapreduce.fileoutputcommitter.marksuccessfuljobs=false -input tiny -mapper cat",
    "input-setting": "-D mapred.input.dir=ragged -input tiny -mapper cat -reducer sort",
    "repeated-options": "-input tiny -mapper 'echo first' -mapper 'echo second' -numReduceTasks 2 -numReduceTasks 3",
    "local-job-tracker": "-jt local -input tiny -mapper cat",
    # Separators and key fields
    "map-output-fields": "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 "
    f"-input dotted -mapper cat -reducer {ESCAPE_TABS_COMMAND} -numReduceTasks 2",
    "long-separators": "-D stream.map.output.field.separator=.1 -D stream.reduce.input.field.separator=:: "
    "-D stream.reduce.output.field.separator=: -D stream.num.reduce.output.key.fields=2 "
    "-D mapred.textoutputformat.separator=<=> -input dotted -mapper cat -reducer sort",
    "offsets-wanted": "-D stream.map.input.ignoreKey=false -D stream.map.input.field.separator=, "
    "-input odd -mapper cat -reducer NONE",
    "key-only": "-io keyonlytext -input tiny -mapper cat -reducer cat",
    "key-only-result": "-D stream.reduce.output=keyonlytext -input tiny -mapper cat -reducer cat",
    "key-only-map": "-D stream.map.output=keyonlytext -input odd -mapper cat -reducer NONE",
    "key-only-reduce-input": "-D stream.reduce.input=keyonlytext -input tiny -mapper cat -reducer cat",
    "null-values-to-reducer": "-D stream.map.output=keyonlytext -input tiny -mapper cat -reducer cat",
    "key-only-sequence": f"-D stream.reduce.output=keyonlytext -input tiny -mapper cat -reducer cat {SEQUENCE_OUTPUT_OPTION}",
    # KeyFieldBasedPartitioner and KeyFieldBasedComparator
    "partition-field": build_partition_job("-D mapreduce.partition.keypartitioner.options=-k2,2"),
    "partition-ranges": build_partition_job("-D 'mapred.text.key.partitioner.options=-k1.2,1.3 -k3 -k7'"),
    "partition-count": build_partition_job("-D num.key.fields.for.partition=2"),
    "partition-string": build_partition_job(""),
    "partition-odd-bytes": f"-D num.key.fields.for.partition=1 -input odd -mapper cat {PARTITIONER_OPTION} -numReduceTasks 7",
    "partition-long-separator": build_partition_job("-D map.output.key.field.separator=ab -D num.key.fields.for.partition=2"),
    "sort-numbers": build_sort_job("-k2,2n -k4,4", "fields"),
    "sort-reversed": build_sort_job("-k1,1r -k2,2nr -k4", "fields"),
    "sort-global-flags": build_sort_job("-nr -k2,2 -k4,4r", "fields"),
    "sort-bytes-of-fields": build_sort_job("-k1.1,1.2 -k 3.1,4.1r -k4", "fields"),
    "sort-odd-numbers": build_sort_job("-n", "numbers"),
    "sort-ties": build_sort_job("-k2,2", "tiny"),
    "sort-missing-range": build_sort_job("-k2,2r -k1,1", "ragged"),
    "secondary-sort": f"-D mapred.output.key.comparator.class={LIB_PACKAGE}.KeyFieldBasedComparator "
    "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 -D map.output.key.field.separator=. "
    "-D mapred.text.key.partitioner.options=-k1,1 -D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr -k3' "
    f"-input dotted -mapper cat -reducer cat {PARTITIONER_OPTION} -numReduceTasks 3",
    # aggregate
    "aggregate": "-input functions -mapper cat -reducer aggregate -numReduceTasks 2",
    "aggregate-splits": "-D fs.local.block.size=4000 -input functions -mapper cat -combiner false -reducer Aggregate",
    # Formats
    "key-value": f"-input odd -inputformat KeyValueTextInputFormat -mapper {ESCAPE_TABS_COMMAND} -reducer NONE",
    "key-value-separator": "-D key.value.separator.in.input.line=.1 -input dotted -reducer cat "
    "-inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat -numReduceTasks 0",
    "key-value-no-mapper": "-input tiny -inputformat KeyValueTextInputFormat -reducer cat",
    "n-lines": f"-D mapreduce.input.lineinputformat.linespermap=2 -input tiny -inputformat {LIB_PACKAGE}.NLineInputFormat "
    "-mapper 'paste -s' -reducer cat",
    "key-value-ignores-delimiter": "-D textinputformat.record.delimiter=x -input tiny -mapper cat -reducer NONE "
    "-inputformat KeyValueTextInputFormat",
    "n-lines-ignores-delimiter": f"-D textinputformat.record.delimiter=x -input tiny -inputformat {LIB_PACKAGE}.NLineInputFormat "
    "-mapper cat",
    "n-lines-empty-file": f"-input empty -inputformat {LIB_PACKAGE}.NLineInputFormat -mapper 'echo ran' -reducer NONE",
    "xml-records": f"-input pages.xml {XML_READER_OPTION} -mapper {ESCAPE_TABS_COMMAND} -reducer NONE",
    "xml-records-sorted": f"-input pages.xml {XML_READER_OPTION} -mapper cat -reducer 'uniq -c'",
    "xml-records-no-mapper": f"-D mapreduce.map.output.key.class={IO_PACKAGE}.Text -input pages.xml {XML_READER_OPTION} "
    "-numReduceTasks 2",
    "xml-format-overrides": f"-input pages.xml -inputformat TextInputFormat {XML_READER_OPTION} -mapper cat -reducer NONE",
    "xml-tags-as-settings": "-D 'stream.recordreader.begin=<id' -D 'stream.recordreader.end=/>' -input pages.xml "
    "-inputreader org.apache.hadoop.streaming.StreamXmlRecordReader -mapper cat",
    "long-keys": build_typed_job("LongWritable", "Text", "-numReduceTasks 3"),
    "long-keys-to-reducer": build_typed_job("LongWritable", "Text", "-reducer cat -numReduceTasks 2"),
    "int-keys-to-sequence": build_typed_job("IntWritable", "DoubleWritable", SEQUENCE_OUTPUT_OPTION),
    "double-keys": build_typed_job("DoubleWritable", "NullWritable", "-numReduceTasks 3"),
    "float-keys": build_typed_job("FloatWritable", "BytesWritable", "-numReduceTasks 3"),
    "bytes-keys": build_typed_job("BytesWritable", "IntWritable", "-numReduceTasks 3"),
    "text-keys": build_typed_job("Text", "LongWritable", "-numReduceTasks 3 -reducer cat"),
    "null-keys-map-only": build_typed_job("NullWritable", "Text", "-reducer NONE"),
    "compressed": f"{COMPRESSION_OPTION} -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec {WORD_COUNT_JOB}",
    "write-sequence": f"-input odd -mapper cat -reducer cat {SEQUENCE_OUTPUT_OPTION}",
    "write-compressed-sequence": f"{COMPRESSION_OPTION} -input tiny -mapper cat -reducer cat {SEQUENCE_OUTPUT_OPTION}",
    # These read what the other side has written.
    "read-sequence": "-input other/write-sequence -inputformat SequenceFileInputFormat -mapper cat -reducer NONE",
    "read-sequence-as-text": "-input other/write-sequence other/write-compressed-sequence "
    "-inputformat SequenceFileAsTextInputFormat -mapper cat -reducer sort",
}

FAILURE_CASES = {
    "mapper-fails": "-input tiny -mapper false",
    "empty-reducer-fails": "-input empty -mapper cat -reducer false",
    "not-found": "-input tiny -mapper no-such-program",
    "large-unread-input": "-input large -mapper 'head -1'",
    "offsets-as-text": "-input tiny -reducer cat",
    "no-function": "-input tiny -mapper cat -reducer aggregate",
    "bad-number": "-input tiny -mapper 'printf LongValueSum:a\\t1.5' -reducer aggregate",
    "bad-key-option": build_sort_job("-k1x", "tiny"),
    "unknown-class": "-input tiny -mapper cat -partitioner com.example.Mine",
    "xml-without-end": "-input pages.xml -inputreader 'StreamXmlRecordReader,begin=<page>' -mapper cat",
    "missing-input": "-input nowhere -mapper cat",
}

WORDS_SCRIPT = """#!/usr/bin/env python3
import sys
for line in sys.stdin:
    for word in line.split():
        print(word, 1, sep="\\t")
"""
SUM_SCRIPT = """#!/usr/bin/env python3
import itertools, sys
for word, lines in itertools.groupby(sys.stdin, lambda line: line.split("\\t")[0]):
    print(word, sum(int(line.split("\\t")[1]) for line in lines), sep="\\t")
"""
CONFIGURATION_XML = "<configuration><property><name>mapreduce.job.reduces</name><value>2</value></property></configuration>"


def serialize_writable(class_name: str, number: int) -> bytes:
    digits = str(number).encode()
    return {
        "Text": bytes([len(digits)]) + digits,
        "BytesWritable": struct.pack(">i", len(digits)) + digits,
        "IntWritable": struct.pack(">i", number),
        "LongWritable": struct.pack(">q", number**5),
        "FloatWritable": struct.pack(">f", number / 7),
        "DoubleWritable": struct.pack(">d", number**3 / 7),
        "NullWritable": b"",
    }[class_name]


def write_typed_input(directory: Path) -> None:
    directory.mkdir()
    numbers = random.Random(2).sample(range(-999, 999), 40)
    for key_class, value_class in [
        ("LongWritable", "Text"),
        ("IntWritable", "DoubleWritable"),
        ("DoubleWritable", "NullWritable"),
        ("FloatWritable", "BytesWritable"),
        ("BytesWritable", "IntWritable"),
        ("Text", "LongWritable"),
        ("NullWritable", "Text"),
    ]:
        data = b"SEQ\x06"
        for name in (f"{IO_PACKAGE}.{key_class}", f"{IO_PACKAGE}.{value_class}"):
            data += bytes([len(name)]) + name.encode()
        # No compression, no metadata, and the sync marker.
        data += bytes(6) + b"\x07" * 16
        for number in numbers:
            key, value = serialize_writable(key_class, number), serialize_writable(value_class, number)
            data += struct.pack(">ii", len(key) + len(value), len(key)) + key + value
        (directory / f"{key_class}-{value_class}").write_bytes(data)


def write_input(directory: Path) -> None:
    rng = random.Random(1)

    def draw_word() -> str:
        return "".join(rng.choices("abé中😀", k=rng.randint(1, 3)))

    def generate_lines(count: int) -> str:
        return "".join(f"{draw_word()} {draw_word()} {draw_word()}\n" for _ in range(count))

    def generate_aggregate_lines() -> str:
        number = rng.randint(-999, 999)
        values = {
            "LongValueSum": number,
            "longvaluemax": number,
            "LongValueMin": number,
            "DoubleValueSum": number * 8e3,
        }
        texts = {
            name: rng.choice([draw_word(), "\uffff"]) for name in ("StringValueMax", "StringValueMin", "UniqValueCount")
        }
        name, value = rng.choice([*values.items(), *texts.items(), ("ValueHistogram", f"{draw_word()}\t{number}")])
        return f"{name}:{rng.choice(['a', 'b:c', 'é'])}\t{value}\n"

    texts = {
        "words/a.txt": generate_lines(900),
        "words/b.txt": generate_lines(500),
        "large": "a line of text\n" * 30_000,
        "tiny": "b\tx\t1\na\tx\t2\nc\ta\nb\ty\t3\nd\tx\n",
        "ragged": "a\t2\nb\nc\t1\nd\t3\n",
        "empty": "",
        "dotted": "".join(f"{rng.randint(10, 14)}.{rng.randint(1, 12)}{n:02}.{n}.{draw_word()}\n" for n in range(60)),
        "fields": "".join(f"{draw_word()}\t{rng.randint(-300, 300) / 4:g}\t{draw_word()}\t{n}\n" for n in range(400)),
        "numbers": "7\n007\n-3\n+5\n0\nabc\n1e5\n2\n-2.50\n-2.6\n.5\n10\n123456789012345678901234567890\n",
        "functions": "".join(generate_aggregate_lines() for _ in range(600)) + "ValueHistogram:plain\tx\nDoubleValueSum:d\t 1e-5f\n",
        "pages.xml": "<wiki>\n" + "".join(f"  <page><id n='{n}'/>\n{draw_word()}</page>\n" for n in range(200)) + "</wiki>",
        "scripts/words.py": WORDS_SCRIPT,
        "scripts/sum.py": SUM_SCRIPT,
        "conf.xml": CONFIGURATION_XML,
    }
    for name, text in texts.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text.encode())
    write_typed_input(directory / "typed")
    irregular_bytes = b"\xef\xbb\xbfbom\r\nlone\rcr\n\n\xff\xfe\tbad\nnul\0\t\0\n\xed\xa0\x80\nx\t\t\n y \t z \nunended"
    (directory / "odd").write_bytes(irregular_bytes)
    (directory / "packed.gz").write_bytes(gzip.compress(generate_lines(50).encode()))
    with zipfile.ZipFile(directory / "scripts/data.zip", "w", zipfile.ZIP_DEFLATED) as zip_archive:
        zip_archive.writestr("d/x.txt", "from the zip\n")
    with tarfile.open(directory / "scripts/data.tgz", "w:gz") as tar_archive:
        entry = tarfile.TarInfo("d/x.txt")
        entry.size = 4
        tar_archive.addfile(entry, io.BytesIO(b"tar\n"))
