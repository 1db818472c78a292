"""mr-hadoop beside Hadoop's own commands, which run on a real HDFS with one data node."""

import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import answers
from .cluster import MeasureFunction, measure_on_hdfs
from .hadoop import format_row
from .measure import SCRIPTS_DIR, Arguments, Bench, TimedCommand
from .tables import Row

LARGE_FILE_BYTES = 1_000_000_000

# The single-node tutorial without starting and stopping the daemons. Arguments: the examples jar, the output directory.
TUTORIAL_SCRIPT = """
hadoop fs -mkdir -p "/user/$(id -un)"
hadoop fs -mkdir input
hadoop fs -put "$HADOOP_CONF_DIR"/*.xml input
hadoop jar "$0" grep input output 'dfs[a-z.]+'
hadoop fs -get output "$1"
hadoop fs -cat 'output/*'
"""
# The arguments of these are the output directory, and then a command.
SAVE_OUTPUT_SCRIPT = 'mkdir "$0" && "$@" >"$0/output"'
SAVE_CHECKSUM_SCRIPT = 'mkdir "$0" && "$@" | cksum >"$0/output"'


def build_launcher_command(bench: Bench, mode: str) -> Arguments:
    variables = [f"MR_HADOOP_DIR={get_data_directory(bench)}", f"MR_DFS_ROOT={bench.scratch / 'dfs'}"]
    return ["env", *variables, bench.get_binary_path("mr-hadoop"), "--mode", mode]


def get_data_directory(bench: Bench) -> Path:
    return bench.inputs.directory / "mr-hadoop"


def time_tutorial(bench: Bench) -> tuple[TimedCommand, TimedCommand]:
    (examples_jar,) = get_data_directory(bench).glob("jars-*/hadoop-mapreduce-examples.jar")
    launcher_command = [*build_launcher_command(bench, "emulated"), "exec"]
    script = ["bash", "-ec", TUTORIAL_SCRIPT]
    cleanup_command = ["hadoop", "fs", "-rm", "-r", "input", "output"]
    our_command = TimedCommand("mr-hadoop", [*launcher_command, *script, "hadoop-examples.jar", bench.output], [*launcher_command, *cleanup_command])
    java_command = TimedCommand("Hadoop", [*script, examples_jar, bench.output], cleanup_command)
    bench.run_interleaved_commands([our_command, java_command], answers.hash_unordered_lines)
    return our_command, java_command


def time_file_system_command(
    bench: Bench, prefix: Arguments, arguments: Arguments, post_command: Arguments = ()
) -> tuple[TimedCommand, TimedCommand]:
    our_command = TimedCommand("mr-hadoop", [*prefix, *build_launcher_command(bench, "cluster"), "fs", *arguments], post_command)
    java_command = TimedCommand("Hadoop", [*prefix, "hadoop", "fs", *arguments], post_command)
    bench.run_interleaved_commands([our_command, java_command], answers.hash_bytes)
    return our_command, java_command


def time_ls(bench: Bench) -> tuple[TimedCommand, TimedCommand]:
    subprocess.run(["hadoop", "fs", "-put", SCRIPTS_DIR.parent / "docs", "/docs"], check=True)
    return time_file_system_command(bench, ["sh", "-c", SAVE_OUTPUT_SCRIPT, bench.output], ["-ls", "/docs"])


def create_large_file(bench: Bench) -> Path:
    """Returns a new local file of LARGE_FILE_BYTES times the scale."""
    # The test cluster's wrapper disables the JVM's optimizing compiler, which would slow a long transfer.
    os.environ["HADOOP_CLIENT_OPTS"] = "-XX:TieredStopAtLevel=4"
    path, size = bench.scratch / "large-file", int(LARGE_FILE_BYTES * bench.inputs.scale)
    with path.open("wb") as file:
        while (remaining_size := size - file.tell()) > 0:
            file.write(os.urandom(min(remaining_size, 1 << 20)))
    return path


def time_put(bench: Bench) -> tuple[TimedCommand, TimedCommand]:
    verify_script = 'mkdir "$0" && hadoop fs -cat /large | cksum >"$0/output" && hadoop fs -rm /large'
    post_command: Arguments = ["sh", "-c", verify_script, bench.output]
    return time_file_system_command(bench, [], ["-put", create_large_file(bench), "/large"], post_command)


def time_cat(bench: Bench) -> tuple[TimedCommand, TimedCommand]:
    subprocess.run(["hadoop", "fs", "-put", create_large_file(bench), "/large"], check=True)
    prefix: Arguments = ["bash", "-o", "pipefail", "-c", SAVE_CHECKSUM_SCRIPT, bench.output]
    return time_file_system_command(bench, prefix, ["-cat", "/large"])


def measure_launcher(bench: Bench, measure_function: MeasureFunction) -> Row:
    if measure_function is time_tutorial:
        # Maven cannot reach its repository from the cluster's network namespace.
        subprocess.run([*build_launcher_command(bench, "emulated"), "fetch-jars"], check=True)
    our_command, java_command = measure_on_hdfs(bench, measure_function)
    return format_row(our_command, java_command, bench.compare_answers(our_command, java_command))


CASES: dict[str, Callable[[Bench], Row]] = {
    "tutorial": partial(measure_launcher, measure_function=time_tutorial),
    "ls": partial(measure_launcher, measure_function=time_ls),
    "put": partial(measure_launcher, measure_function=time_put),
    "cat": partial(measure_launcher, measure_function=time_cat),
}
