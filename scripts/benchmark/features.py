"""Each feature through its own interface, on a small and a large input, beside a baseline run."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from . import answers
from .cases import get_job_options
from .inputs import compute_size_mb
from .measure import Arguments, Bench, TimedCommand
from .tables import Row, format_peak_memory, format_ratio, format_seconds

# Each size's fraction of the scale.
SCALE_FRACTIONS = {"small": 0.001, "large": 0.3}
CODECS = ("gz", "zst", "bz2", "deflate", "snappy", "lz4")
# program: input
COURSE_INPUTS = {
    "flow-top": "flow-sums",
    "map-join": "orders",
    "log-split": "access-log",
    "pack-files": "pages",
    "co-occurrence": "short-book",
    "common-friends": "friends",
    "tf-idf": "books",
    "page-rank": "links",
    "shortest-paths": "links",
    "k-means": "points",
    "matrix-multiply": "matrix",
    "terasort": "tera-records",
}
LINE_INPUT_FORMAT = "KeyValueTextInputFormat"
SEQUENCE_FILE_OPTIONS = ("-outputformat", "SequenceFileOutputFormat")


@dataclass
class Comparison:
    source: Path
    baseline: TimedCommand
    feature: TimedCommand
    # The run that provides the expected answer, if that is not the baseline.
    reference: TimedCommand | None = None
    fingerprint: answers.Fingerprint = answers.hash_bytes


def measure_feature(bench: Bench, prepare_comparison: Callable[[Bench], Comparison]) -> Row:
    row: Row = {}
    outcomes = []
    for size, fraction in SCALE_FRACTIONS.items():
        inputs = replace(bench.inputs, scale=fraction * bench.inputs.scale)
        scaled_bench = replace(bench, inputs=inputs, scratch=bench.scratch / size)
        scaled_bench.scratch.mkdir()
        comparison = prepare_comparison(scaled_bench)
        if comparison.reference:
            comparison.reference.runs_once, comparison.baseline.has_answer = True, False
        scaled_bench.run_interleaved_commands(
            [timed_command for timed_command in (comparison.baseline, comparison.feature, comparison.reference) if timed_command], comparison.fingerprint
        )
        outcomes.append(scaled_bench.compare_answers(comparison.feature, comparison.reference or comparison.baseline))
        row |= {
            f"{size} input": f"{compute_size_mb(comparison.source):,.2f} MB",
            f"{size}, plain": format_seconds(comparison.baseline),
            f"{size}, with it": f"{format_seconds(comparison.feature)} ({format_ratio(comparison.feature.seconds, comparison.baseline.seconds)})",
        }
        shutil.rmtree(scaled_bench.scratch)
    return row | {"peak": format_peak_memory(comparison.feature), "answer": ", ".join(dict.fromkeys(outcomes))}


def build_word_count_command(bench: Bench, source: str | Path, *options: str | Path) -> TimedCommand:
    return bench.build_job_command("word-count", source, *options)


def build_copy_command(
    bench: Bench, source: str | Path, target: str | Path, *options: str, input_format: str = LINE_INPUT_FORMAT
) -> Arguments:
    """A job with neither mapper nor reducer, which only changes how the lines are stored."""
    job = ["-inputformat", input_format, "-numReduceTasks", "0", "--no-sync", "-q", *options]
    return [bench.get_binary_path("stream-job"), *job, "-input", source, "-output", target]


def build_read_back_command(bench: Bench, input_format: str) -> Arguments:
    """Turns a compressed or binary output into plain lines."""
    script = 'mv "$0" "$0.stored" && "$@" && rm -r "$0.stored"'
    copy_command = build_copy_command(bench, f"{bench.output}.stored", bench.output, input_format=input_format)
    return ["sh", "-c", script, bench.output, *copy_command]


def prepare_course_comparison(bench: Bench, program: str) -> Comparison:
    """The check is only that one thread with little memory agrees."""
    source = bench.inputs[COURSE_INPUTS[program]]
    options: Arguments = ["--match", '" 404 '] if program == "log-split" else get_job_options(bench, program)
    if program == "map-join":
        options = ["--files", f"{bench.inputs['products'] / 'text00000.txt'}#products"]
    if program == "shortest-paths":
        options = ["--source", "page0000000"]
    if program == "matrix-multiply":
        options = ["--right", source]
    reference = bench.build_job_command(program, source, *options, "--threads", "1", "--memory", "256M")
    return Comparison(
        source, build_word_count_command(bench, source), bench.build_job_command(program, source, *options), reference
    )


def prepare_chain_comparison(bench: Bench) -> Comparison:
    """Two steps, against the one job that builds the same index."""
    source = bench.inputs["books"]
    reference = bench.build_job_command("pipeline", source, "--threads", "1")
    return Comparison(
        source, bench.build_job_command("invert-index", source), bench.build_job_command("pipeline", source), reference
    )


def prepare_option_comparison(bench: Bench, options: Arguments) -> Comparison:
    source = bench.inputs["books"]
    return Comparison(source, build_word_count_command(bench, source), build_word_count_command(bench, source, *options))


def prepare_report_comparison(bench: Bench) -> Comparison:
    return prepare_option_comparison(bench, ["--report", bench.scratch / "report.html"])


def prepare_input_format_comparison(bench: Bench, options: tuple[str, ...]) -> Comparison:
    source, stored_directory = bench.inputs["books"], bench.scratch / "stored"
    subprocess.run(build_copy_command(bench, source, stored_directory, *options), check=True)
    return Comparison(source, build_word_count_command(bench, source), build_word_count_command(bench, stored_directory))


def prepare_output_format_comparison(bench: Bench, options: tuple[str, ...], input_format: str = LINE_INPUT_FORMAT) -> Comparison:
    source = bench.inputs["books"]
    baseline = TimedCommand("a copy", build_copy_command(bench, source, bench.output))
    feature_command = TimedCommand(" ".join(options), build_copy_command(bench, source, bench.output, *options))
    feature_command.post_command = build_read_back_command(bench, input_format)
    return Comparison(source, baseline, feature_command, fingerprint=answers.hash_unordered_lines)


def prepare_encoding_comparison(bench: Bench, name: str, encoding: str) -> Comparison:
    source, encoded_directory = bench.inputs[name], bench.scratch / "encoded"
    encoded_directory.mkdir()
    for path in source.iterdir():
        (encoded_directory / path.name).write_bytes(path.read_bytes().decode().encode(encoding))
    return Comparison(source, build_word_count_command(bench, source), build_word_count_command(bench, encoded_directory, "--encoding", encoding))


def prepare_xml_reader_comparison(bench: Bench) -> Comparison:
    """Copies lines that are each one tagged record, as tagged records and as lines."""
    tagged_directory = bench.scratch / "tagged"
    tagged_directory.mkdir()
    for path in bench.inputs["books"].iterdir():
        lines = b"<p>" + path.read_bytes().replace(b"\n", b"</p>\n<p>")
        (tagged_directory / path.name).write_bytes(lines.removesuffix(b"<p>"))
    baseline = TimedCommand("a copy", build_copy_command(bench, tagged_directory, bench.output))
    reader_options = ["-inputreader", "StreamXmlRecordReader,begin=<p>,end=</p>", "-numReduceTasks", "0", "--no-sync", "-q"]
    command: Arguments = [bench.get_binary_path("stream-job"), *reader_options, "-input", tagged_directory, "-output", bench.output]
    return Comparison(tagged_directory, baseline, TimedCommand("-inputreader", command), fingerprint=answers.hash_unordered_lines)


def prepare_pipe_comparison(bench: Bench) -> Comparison:
    source = bench.inputs["books"]
    script = 'mkdir "$2" && cat "$1"/* | "$0" - - | cat >"$2/part-r-00000"'
    command: Arguments = [
        "bash",
        "-o",
        "pipefail",
        "-c",
        script,
        bench.get_binary_path("word-count"),
        source,
        bench.output,
    ]
    return Comparison(source, build_word_count_command(bench, source), TimedCommand("word-count - -", command))


def prepare_library_job_comparison(bench: Bench, name: str, input_format: str) -> Comparison:
    source = bench.inputs[name]
    command: Arguments = [bench.get_binary_path("library_job"), input_format, source, bench.output]
    return Comparison(source, build_word_count_command(bench, source), TimedCommand(f"library_job {input_format}", command))


def prepare_hdfs_input_comparison(bench: Bench) -> Comparison:
    source, remote_uri = bench.inputs["books"], f"{bench.hdfs_uri}/bench-input"
    subprocess.run(build_copy_command(bench, source, remote_uri, "--overwrite"), check=True)
    return Comparison(source, build_word_count_command(bench, source), build_word_count_command(bench, remote_uri))


def prepare_hdfs_output_comparison(bench: Bench) -> Comparison:
    source, remote_uri = bench.inputs["books"], f"{bench.hdfs_uri}/bench-output"
    baseline = TimedCommand("a copy", build_copy_command(bench, source, bench.output))
    upload_command = TimedCommand("a copy to HDFS", build_copy_command(bench, source, remote_uri, "--overwrite"))
    upload_command.post_command = build_copy_command(bench, remote_uri, bench.output)
    return Comparison(source, baseline, upload_command, fingerprint=answers.hash_unordered_lines)


FEATURES: dict[str, Callable[[Bench], Comparison]] = {
    **{program: partial(prepare_course_comparison, program=program) for program in COURSE_INPUTS},
    "chain": prepare_chain_comparison,
    "sequence-in": partial(prepare_input_format_comparison, options=SEQUENCE_FILE_OPTIONS),
    "sequence-out": partial(prepare_output_format_comparison, options=SEQUENCE_FILE_OPTIONS, input_format="SequenceFileAsTextInputFormat"),
    **{f"{codec}-in": partial(prepare_input_format_comparison, options=("--compress", codec)) for codec in CODECS},
    **{f"{codec}-out": partial(prepare_output_format_comparison, options=("--compress", codec)) for codec in CODECS},
    "gbk": partial(prepare_encoding_comparison, name="chinese-prose", encoding="gbk"),
    "utf-16": partial(prepare_encoding_comparison, name="books", encoding="utf-16le"),
    "check": partial(prepare_option_comparison, options=["--check"]),
    "trace": partial(prepare_option_comparison, options=["--trace"]),
    "trace-key": partial(prepare_option_comparison, options=["--trace-key", "whale"]),
    "report": prepare_report_comparison,
    "tagged-records": prepare_xml_reader_comparison,
    "pipes": prepare_pipe_comparison,
    "library": partial(prepare_library_job_comparison, name="books", input_format="lines"),
    "n-lines": partial(prepare_library_job_comparison, name="books", input_format="n-lines"),
    "whole-files": partial(prepare_library_job_comparison, name="pages", input_format="whole-files"),
    "hdfs-in": prepare_hdfs_input_comparison,
    "hdfs-out": prepare_hdfs_output_comparison,
}
HDFS_CASES = ("hdfs-in", "hdfs-out")
CASES = {name: partial(measure_feature, prepare_comparison=prepare_comparison) for name, prepare_comparison in FEATURES.items()}
