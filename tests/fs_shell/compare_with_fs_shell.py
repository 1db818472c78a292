"""Runs generated `fs` commands with FsShell on HDFS and with mr-hadoop's emulated and cluster modes, and compares them.

Usage: scripts/with-test-cluster.sh --no-yarn python3 compare_with_fs_shell.py MR_HADOOP [FIRST_SEED END_SEED]

It deletes the contents of the user's home directory on the test cluster.
"""

import bz2
import getpass
import gzip
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from command_generator import FILE_NAMES, CommandGenerator

COMMANDS_PER_SEED = 120
DEFAULT_SEEDS = range(6)
FS_SHELL_RUNNER = Path(__file__).resolve().parents[2] / "scripts/hadoop/RunFsShell.java"
CLUSTER_URI = os.environ["TEST_CLUSTER_FS"]
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8"}
HOME = PurePosixPath("/user", getpass.getuser())
DATA_DIRECTORY = PurePosixPath("/fs-shell")
STANDARD_INPUT = b"from standard input\n"

# The emulated HDFS reports one replica, and has no site files that name the authority.
GENERIC_OPTIONS = ["-D", "dfs.replication=1", "-fs", CLUSTER_URI]
RESET_COMMANDS = [
    ["-rm", "-r", "-f", str(DATA_DIRECTORY), f"{HOME}/*"],
    ["-mkdir", "-p", str(DATA_DIRECTORY), str(HOME)],
    ["-chmod", "755", str(HOME)],
]
FINAL_COMMANDS = [["-ls", "-R", str(DATA_DIRECTORY), str(HOME)], ["-get", str(DATA_DIRECTORY), str(HOME), "final"]]


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: bytes

    def normalize_output(self) -> Outcome:
        """Masks times, and drops the usage text, in which mr-hadoop lists only what it supports."""
        stdout = re.sub(rb" \d{4}-\d\d-\d\d \d\d:\d\d ", b" TIME ", self.stdout)
        return Outcome(self.status, stdout, b"".join(self.stderr.partition(b"Usage: hadoop fs [generic options]")[:2]))


type CommandRunner = Callable[[list[str]], Outcome]


class JavaShell:
    """One JVM that runs all of FsShell's commands."""

    def __init__(self, directory: Path, working_directory: Path) -> None:
        self.stream_files = [directory / name for name in ["stdin", "stdout", "stderr"]]
        self.stream_files[0].write_bytes(STANDARD_INPUT)
        class_path = subprocess.check_output(["hadoop", "classpath"], text=True).strip()
        options = ["--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"]
        options += ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dmr.log.level=ERROR", "-cp", class_path]
        self.process = subprocess.Popen(
            ["java", *options, FS_SHELL_RUNNER, *self.stream_files],
            cwd=working_directory,
            env=ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def run_command(self, command: list[str]) -> Outcome:
        assert self.process.stdin and self.process.stdout
        print(*GENERIC_OPTIONS, *command, sep="\t", file=self.process.stdin, flush=True)
        return Outcome(int(self.process.stdout.readline()), self.stream_files[1].read_bytes(), self.stream_files[2].read_bytes())


def create_launcher(program: Path, mode: str, root: Path, working_directory: Path) -> CommandRunner:
    def run_command(command: list[str]) -> Outcome:
        result = subprocess.run(
            [program, "fs", *GENERIC_OPTIONS, *command],
            cwd=working_directory,
            env={**ENVIRONMENT, "MR_DFS_MODE": mode, "MR_DFS_ROOT": str(root)},
            input=STANDARD_INPUT,
            capture_output=True,
            timeout=120,
            check=False,
        )
        return Outcome(result.returncode, result.stdout, result.stderr)

    return run_command


def build_sequence_file() -> bytes:
    """Returns an uncompressed SequenceFile of DoubleWritable keys and BytesWritable values."""
    content = b"SEQ\x06"
    for class_name in [b"org.apache.hadoop.io.DoubleWritable", b"org.apache.hadoop.io.BytesWritable"]:
        content += bytes([len(class_name)]) + class_name
    content += bytes(2 + 4) + bytes(range(16))
    for key, value in [(1e7, b"\x00\xff"), (-0.5, b"")]:
        content += struct.pack(">iidi", 12 + len(value), 8, key, len(value)) + value
    return content


def reset_local_files(directory: Path) -> None:
    for path in directory.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    long_text = "".join(f"line {number}\n" for number in range(500)).encode()
    files = {
        "empty": b"",
        "small": b"no final newline",
        "2k": b"x" * 2048,
        "long": long_text,
        "small.gz": gzip.compress(b"gzip\n", mtime=0),
        "long.bz2": bz2.compress(long_text),
        "records.seq": build_sequence_file(),
        "tree/sub/a": b"y" * 1280,
    }
    files |= {f"tree/{name}": name.encode() * index for index, name in enumerate(FILE_NAMES)}
    for name in ["tree/sub/none", "got", "final"]:
        (directory / name).mkdir(parents=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)


def read_local_files(directory: Path) -> dict[Path, bytes | None]:
    """Skips the checksum files, which only Hadoop writes."""
    paths = [path for path in directory.rglob("*") if not path.match(".*.crc")]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def reset_state(run_command: CommandRunner, working_directory: Path) -> None:
    reset_local_files(working_directory)
    for command in RESET_COMMANDS:
        outcome = run_command(command)
        assert outcome.status == 0, (command, outcome)


def describe_difference(expected: Outcome, actual: Outcome) -> str:
    lines = [f"  status: expected {expected.status}, got {actual.status}"]
    for name in ["stdout", "stderr"]:
        expected_lines, actual_lines = ([*getattr(outcome, name).split(b"\n"), None] for outcome in [expected, actual])
        for expected_line, actual_line in zip(expected_lines, actual_lines, strict=False):
            if expected_line != actual_line:
                lines.append(f"  {name}: expected {expected_line!r:.300}\n          but got {actual_line!r:.300}")
                break
    return "\n".join(lines)


def compare_seed(seed: int, shells: dict[str, CommandRunner], root: Path, directory: Path, status_counts: Counter[int]) -> bool:
    """Returns whether all shells agree. The commands are generated while the emulated mode runs them."""
    reset_state(shells["emulated"], directory)
    generator = CommandGenerator(seed, root, [HOME, DATA_DIRECTORY], CLUSTER_URI)
    commands, emulated_outcomes = [], []
    for index in range(-COMMANDS_PER_SEED, len(FINAL_COMMANDS)):
        commands.append(generator.generate_command() if index < 0 else FINAL_COMMANDS[index])
        emulated_outcomes.append(shells["emulated"](commands[-1]).normalize_output())
    results = {"emulated": (emulated_outcomes, read_local_files(directory))}
    for name in ["cluster", "FsShell"]:
        reset_state(shells[name], directory)
        results[name] = ([shells[name](command).normalize_output() for command in commands], read_local_files(directory))

    expected_outcomes, expected_files = results.pop("FsShell")
    status_counts.update(outcome.status for outcome in expected_outcomes)
    differences = []
    for name, (outcomes, files) in results.items():
        # Later differences may be consequences of the first ones.
        differences += [
            f"{name}: {command}\n{describe_difference(expected, actual)}"
            for command, expected, actual in zip(commands, expected_outcomes, outcomes, strict=True)
            if actual != expected
        ][:5]
        if different_paths := {path for path, _ in files.items() ^ expected_files.items()}:
            differences.append(f"{name}: local files differ, such as {min(different_paths)}")
    for difference in differences:
        print(f"seed {seed}, {difference}", flush=True)
    return not differences


def main() -> int:
    program = Path(sys.argv[1]).resolve()
    seeds = range(int(sys.argv[2]), int(sys.argv[3])) if sys.argv[2:] else DEFAULT_SEEDS
    status_counts: Counter[int] = Counter()
    with tempfile.TemporaryDirectory() as temporary_directory:
        root, directory = (Path(temporary_directory).resolve() / name for name in ["dfs", "local"])
        directory.mkdir()
        java = JavaShell(Path(temporary_directory), directory)
        shells = {mode: create_launcher(program, mode, root, directory) for mode in ["emulated", "cluster"]}
        shells["FsShell"] = java.run_command
        with java.process:
            failed_seeds = [seed for seed in seeds if not compare_seed(seed, shells, root, directory, status_counts)]
            reset_state(java.run_command, directory)
    print(f"fs: {status_counts.total()} commands with exit statuses {dict(status_counts)}; seeds that differ: {failed_seeds}")
    assert status_counts[0] > status_counts[1] > 0, "the generator must produce mostly successful commands, and some failures"
    return 1 if failed_seeds else 0


if __name__ == "__main__":
    sys.exit(main())
