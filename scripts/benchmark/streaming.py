"""Word count by scripts: stream-job beside a shell pipeline, Hadoop's local runner, madoop and the scripts alone."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import answers
from .inputs import compute_size_mb
from .measure import SCRIPTS_DIR, Arguments, Bench, TimedCommand
from .tables import Row, count_cores, format_ratio, format_seconds

STREAMING_RUNNER = SCRIPTS_DIR / "hadoop/run-streaming.sh"
# Hadoop's local runner divides a file into splits of this size. The last may be a tenth larger.
SPLIT_BYTES = 32 << 20
# Arguments: the mapper, the reducer, the input directory, the output directory.
PIPELINE_SCRIPT = 'mkdir "$3" && cat "$2"/* | "$0" | LC_ALL=C sort | "$1" >"$3/part-00000"'


def build_script_command(bench: Bench, script: Path, source: Path) -> TimedCommand:
    """A script from file to file, for its CPU time."""
    command: Arguments = ["sh", "-c", 'mkdir "$2" && exec "$0" <"$1" >"$2/lines"', script, source, bench.output]
    return TimedCommand(f"{script.name} alone", command, has_answer=False)


def compute_lower_bounds(map_command: TimedCommand, reduce_command: TimedCommand, input_file: Path) -> tuple[float, float]:
    """The scripts' CPU time spread over the cores, and the same if one mapper must take the longest split alone."""
    if map_command.cpu_seconds is None or reduce_command.cpu_seconds is None:
        raise SystemExit("a word count script fails on its own")
    size = input_file.stat().st_size
    max_split_fraction = 1.0 if size <= 1.1 * SPLIT_BYTES else max(SPLIT_BYTES / size, 1 / count_cores())
    reduce_seconds = reduce_command.cpu_seconds / count_cores()
    return map_command.cpu_seconds / count_cores() + reduce_seconds, map_command.cpu_seconds * max_split_fraction + reduce_seconds


def measure_word_count(bench: Bench, suffix: str) -> Row:
    # With this set, Python makes a system call for each line.
    os.environ.pop("PYTHONUNBUFFERED", None)
    mapper, reducer = (SCRIPTS_DIR / f"benchmark/word_count/{phase}.{suffix}" for phase in ("map", "reduce"))
    source = bench.inputs["short-book"]
    job: Arguments = ["-input", source, "-output", bench.output, "-mapper", mapper, "-reducer", reducer]
    job = [*job, "-numReduceTasks", "2"]
    stream_job_command: Arguments = [bench.get_binary_path("stream-job"), "--no-sync", "--temp-dir", bench.scratch]

    our_command = TimedCommand("stream-job", [*stream_job_command, *job])
    even_splits_command = TimedCommand("stream-job with even splits", [*stream_job_command, f"-Dmapreduce.job.maps={count_cores()}", *job])
    parallelism_options = [f"-Dmapreduce.local.{phase}.tasks.maximum={count_cores()}" for phase in ("map", "reduce")]
    peers = [
        TimedCommand("pipeline", ["bash", "-o", "pipefail", "-c", PIPELINE_SCRIPT, mapper, reducer, source, bench.output]),
        TimedCommand("Hadoop", [STREAMING_RUNNER, *parallelism_options, *job]),
        TimedCommand("madoop", [Path(sys.executable).with_name("madoop"), *job]),
    ]
    for peer in peers:
        peer.is_peer = True
    if not bench.ours_only:
        # The first run fetches Hadoop's jars, which must not be timed.
        subprocess.run([STREAMING_RUNNER, "-help"], capture_output=True, check=False)
    (input_file,) = source.iterdir()
    sorted_file = bench.scratch / "sorted"
    subprocess.run(["sh", "-c", '"$0" <"$1" | LC_ALL=C sort >"$2"', mapper, input_file, sorted_file], check=True)
    map_command, reduce_command = build_script_command(bench, mapper, input_file), build_script_command(bench, reducer, sorted_file)
    bench.run_interleaved_commands([map_command, reduce_command, our_command, even_splits_command, *peers], answers.hash_unordered_lines)
    sorted_file.unlink()
    lower_bound, lower_bound_with_splits = compute_lower_bounds(map_command, reduce_command, input_file)
    return {
        "input": f"{compute_size_mb(source):,.0f} MB",
        "lower bound": f"{lower_bound:.3f} s",
        "bound with Hadoop's splits": f"{lower_bound_with_splits:.3f} s ({format_ratio(lower_bound_with_splits, lower_bound)})",
        **{
            title: f"{format_seconds(timed_command)} ({format_ratio(timed_command.seconds, lower_bound)})"
            for title, timed_command in (("ours", our_command), ("a split for each core", even_splits_command))
        },
        **{peer.name: f"{format_seconds(peer)} ({format_ratio(peer.seconds, our_command.seconds, 1)})" for peer in peers},
        "answer": bench.compare_answers(our_command, even_splits_command, *peers),
    }


CASES: dict[str, Callable[[Bench], Row]] = {
    "python": partial(measure_word_count, suffix="py"),
    "awk": partial(measure_word_count, suffix="awk"),
}
