"""Runs each job of cases.py and upstream_cases.py with stream-job and real Hadoop Streaming, and compares the output.

Usage: compare_with_hadoop.py STREAM_JOB [CASE...]
"""

import gzip
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import cases
import upstream_cases

SAME_OUTPUT_CASES = cases.SAME_OUTPUT_CASES | upstream_cases.SAME_OUTPUT_CASES
FAILURE_CASES = cases.FAILURE_CASES | upstream_cases.FAILURE_CASES
STREAMING_RUNNER = Path(__file__).resolve().parents[2] / "scripts/hadoop/run-streaming.sh"
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8"}
# Hadoop would clear 100 MB for each map task.
SMALL_SORT_BUFFER = ["-D", "mapreduce.task.io.sort.mb=4"]


def build_arguments(name: str, side: str, other_side: str) -> list[str]:
    words = shlex.split({**SAME_OUTPUT_CASES, **FAILURE_CASES}[name].replace("other/", f"{other_side}/"))
    return [*SMALL_SORT_BUFFER, *words, "-output", f"{side}/{name}"]


def run_stream_job(program: Path, name: str, directory: Path) -> subprocess.CompletedProcess[str]:
    command = [str(program), "--no-sync", *build_arguments(name, "ours", "hadoop")]
    return subprocess.run(
        command, cwd=directory, env=ENVIRONMENT, capture_output=True, text=True, errors="replace", check=False
    )


def run_hadoop(names: list[str], directory: Path) -> dict[str, int]:
    files = [directory / f"{name}.arguments" for name in names]
    for name, file in zip(names, files, strict=True):
        file.write_text("\0".join(build_arguments(name, "hadoop", "ours")))
    command = [str(STREAMING_RUNNER), "--batch", *map(str, files)]
    process = subprocess.run(
        command, cwd=directory, env=ENVIRONMENT, capture_output=True, text=True, errors="replace", check=False
    )
    statuses = [int(line.split()[1]) for line in process.stdout.splitlines() if line.startswith("status ")]
    if process.returncode != 0 or len(statuses) != len(names):
        sys.exit(f"Hadoop did not run every job:\n{process.stderr[-5000:]}")
    return dict(zip(names, statuses, strict=True))


def read_comparable_bytes(file: Path) -> bytes:
    """Returns a file's bytes, without those that differ between runs."""
    data = file.read_bytes()
    if file.suffix == ".gz":
        return gzip.decompress(data)
    if data.startswith(b"SEQ\x06"):
        # The header ends with no metadata and a random marker. Compressed records are compared by reading them back.
        if b"Codec" in data[:200]:
            return data[: data.index(bytes(4))]
        marker_offset = data.index(bytes(6)) + 6
        return data.replace(data[marker_offset : marker_offset + 16], b"")
    return data


def read_output(directory: Path) -> dict[str, bytes]:
    return {file.name: read_comparable_bytes(file) for file in sorted(directory.iterdir()) if file.suffix != ".crc"}


def find_difference(name: str, directory: Path, our_result: subprocess.CompletedProcess[str], hadoop_status: int) -> str | None:
    should_succeed = name in SAME_OUTPUT_CASES
    if (our_result.returncode == 0, hadoop_status == 0) != (should_succeed, should_succeed) or "panicked" in our_result.stderr:
        return f"our status is {our_result.returncode} and Hadoop's {hadoop_status}\n{our_result.stderr[-300:]}"
    if not should_succeed:
        return None
    actual, expected = read_output(directory / "ours" / name), read_output(directory / "hadoop" / name)
    if list(actual) != list(expected):
        return f"we wrote {list(actual)} and Hadoop {list(expected)}"
    for part in expected:
        if actual[part] != expected[part]:
            start = max(0, len(os.path.commonprefix([actual[part], expected[part]])) - 40)
            return f"{part} from byte {start}\n  ours   {actual[part][start:][:160]!r}\n  Hadoop {expected[part][start:][:160]!r}"
    return None


def main() -> None:
    program, names = Path(sys.argv[1]).resolve(), sys.argv[2:] or [*SAME_OUTPUT_CASES, *FAILURE_CASES]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        cases.write_input(directory)
        upstream_cases.write_input(directory)
        # Ours go first, because Hadoop changes the permissions of scripts, except those that read its output.
        our_results = {name: run_stream_job(program, name, directory) for name in names if not name.startswith("read-")}
        statuses = run_hadoop(names, directory)
        our_results |= {name: run_stream_job(program, name, directory) for name in names if name not in our_results}
        differences = {name: difference for name in names if (difference := find_difference(name, directory, our_results[name], statuses[name]))}
    for name, difference in differences.items():
        print(f"{name}: {difference}")
    print(f"{len(names) - len(differences)} of {len(names)} jobs agree with Hadoop Streaming")
    sys.exit(1 if differences else 0)


if __name__ == "__main__":
    main()
