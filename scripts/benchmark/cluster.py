"""Runs a measurement on a test cluster. The cluster has its own network namespace, so a second process measures."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .measure import SCRIPTS_DIR, Arguments, Bench, TimedCommand

# Times our command and Hadoop's, and returns the two in that order. It must be picklable.
MeasureFunction = Callable[[Bench], tuple[TimedCommand, TimedCommand]]


def measure_on_hdfs(bench: Bench, measure_function: MeasureFunction) -> tuple[TimedCommand, TimedCommand]:
    exchange_file = bench.scratch / "cluster.pickle"
    exchange_file.write_bytes(pickle.dumps((bench, measure_function)))
    cluster_command: Arguments = [SCRIPTS_DIR / "with-test-cluster.sh", "--no-yarn", "--datanodes", "1"]
    command: Arguments = [*cluster_command, sys.executable, "-Bm", __name__, exchange_file]
    subprocess.run(command, check=True, stdout=sys.stderr)
    timed_commands, bench.errors = pickle.loads(exchange_file.read_bytes())
    return timed_commands


def main(exchange_file: Path) -> None:
    bench, measure_function = pickle.loads(exchange_file.read_bytes())
    timed_commands = measure_function(bench)
    exchange_file.write_bytes(pickle.dumps((timed_commands, bench.errors)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
