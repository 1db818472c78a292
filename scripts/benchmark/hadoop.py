"""Our jobs beside their Java versions on Hadoop's local runner."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import answers
from .cases import JOBS
from .cluster import measure_on_hdfs
from .measure import SCRIPTS_DIR, Bench, TimedCommand
from .tables import Row, count_cores, format_peak_memory, format_ratio, format_seconds

# job: the Java class, and the options with which our output equals its output.
JAVA_JOBS = {
    "index-step-one": ["IndexStepOne"],
    # IndexStepTwo cannot read step one's tabs.
    "index-step-two": ["InvalidDriver2", "--style", "arrow"],
    "invert-index": ["InvertIndex2"],
    "kv-text": ["KVTextDriver"],
    "anagram": ["Anagram"],
    "number-sort": ["NumberSort"],
}

# Arguments: the job, the input directory, the output directory.
STREAMING_SCRIPT = """
mkdir "$2"
for file in "$1"/*; do mapreduce_map_input_file=file:$file "$0" --task map <"$file" || exit; done |
  LC_ALL=C sort --buffer-size=1G | "$0" --task reduce >"$2/part-00000"
"""

# The Java runs so far. Each takes a minute or so, and two cases share one.
finished_java_runs: dict[tuple[str, Path], TimedCommand] = {}


def build_java_command(name: str, source: str | Path, output: str | Path) -> TimedCommand:
    # By default the local runner uses one core, and a sort buffer that spills frequently.
    tuning_options = [f"-Dmapreduce.local.map.tasks.maximum={count_cores()}", "-Dmapreduce.task.io.sort.mb=400"]
    return TimedCommand(name, [SCRIPTS_DIR / "hadoop/run-twin.sh", *tuning_options, name, source, output], is_peer=True)


def warm_up_java_jobs(bench: Bench) -> None:
    """The first run of a Java job does both, which must not be timed."""
    output = bench.scratch / "warm-up"
    if not output.exists() and not bench.ours_only:
        command = build_java_command("KVTextDriver", SCRIPTS_DIR.parent / "kv-text/sample", output).command
        if (process := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise SystemExit(process.stderr)


def format_row(our_command: TimedCommand, java_command: TimedCommand, outcome: str) -> Row:
    return {
        "ours": format_seconds(our_command),
        "Hadoop": format_seconds(java_command),
        "speedup": format_ratio(java_command.seconds, our_command.seconds, 1),
        "our peak": format_peak_memory(our_command),
        "Hadoop's peak": format_peak_memory(java_command),
        "answer": outcome,
    }


def measure_against_java(bench: Bench, job: str, our_command: TimedCommand, name: str) -> Row:
    source, fingerprint = bench.inputs[JOBS[job][1]], answers.get_job_fingerprint(job)
    warm_up_java_jobs(bench)
    bench.run_interleaved_commands([our_command], fingerprint)
    if (name, source) not in finished_java_runs:
        finished_java_runs[name, source] = build_java_command(name, source, bench.output)
        bench.run_interleaved_commands([finished_java_runs[name, source]], fingerprint)
    java_command = reference = finished_java_runs[name, source]
    if name == "InvertIndex2":
        # Its combiner changes keys, so on a large input it lists some words twice.
        reference = replace(bench.build_peer_command("duckdb", job, source), runs_once=True)
        bench.run_interleaved_commands([reference], fingerprint)
    return format_row(our_command, java_command, bench.compare_answers(our_command, reference) + ("" if reference is java_command else " (DuckDB)"))


def measure_job(bench: Bench, job: str) -> Row:
    name, *options = JAVA_JOBS[job]
    return measure_against_java(bench, job, bench.build_job_command(job, bench.inputs[JOBS[job][1]], *options), name)


def measure_without_combiner(bench: Bench) -> Row:
    our_command = bench.build_job_command("index-step-one", bench.inputs["books"], "--no-combiner")
    return measure_against_java(bench, "index-step-one", our_command, "InvalidDriver")


def measure_streaming_tasks(bench: Bench) -> Row:
    operands = [bench.get_binary_path("index-step-one"), bench.inputs["books"], bench.output]
    our_command = TimedCommand("index-step-one --task", ["bash", "-o", "pipefail", "-c", STREAMING_SCRIPT, *operands])
    return measure_against_java(bench, "index-step-one", our_command, "IndexStepOne")


def measure_hdfs_job(bench: Bench) -> Row:
    warm_up_java_jobs(bench)
    our_command, java_command = measure_on_hdfs(bench, partial(time_index_on_hdfs, books_directory=bench.inputs["books"]))
    return format_row(our_command, java_command, bench.compare_answers(our_command, java_command))


def time_index_on_hdfs(bench: Bench, books_directory: Path) -> tuple[TimedCommand, TimedCommand]:
    source, output = (f"{os.environ['TEST_CLUSTER_FS']}/{name}" for name in ("books", "index"))
    subprocess.run(["hadoop", "fs", "-put", books_directory, source], check=True)
    our_command = TimedCommand(
        "index-step-one on HDFS", [bench.get_binary_path("index-step-one"), "--no-sync", source, output]
    )
    java_command = build_java_command("IndexStepOne", source, output)
    for timed_command in (our_command, java_command):
        timed_command.post_command = ["sh", "-c", 'hadoop fs -get "$0" "$1" && hadoop fs -rm -r "$0"', output, bench.output]
    bench.run_interleaved_commands([our_command, java_command], answers.hash_bytes)
    return our_command, java_command


CASES: dict[str, Callable[[Bench], Row]] = {
    **{job: partial(measure_job, job=job) for job in JAVA_JOBS},
    "no-combiner": measure_without_combiner,
    "task": measure_streaming_tasks,
    "hdfs": measure_hdfs_job,
}
