"""Markdown tables, and the lines that say where they were measured."""

import os
import platform
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from .measure import SCRIPTS_DIR, Bench, TimedCommand

Row = dict[str, str]
MISSING_VALUE = "–"


def format_seconds(timed_command: TimedCommand) -> str:
    return timed_command.failure or f"{timed_command.seconds:.3f} s"


def format_cpu_seconds(timed_command: TimedCommand) -> str:
    return timed_command.failure or f"{timed_command.cpu_seconds:.2f} s"


def format_peak_memory(timed_command: TimedCommand) -> str:
    return f"{timed_command.peak_mib:,.0f} MiB" if timed_command.peak_mib else MISSING_VALUE


def format_ratio(numerator: float | None, denominator: float | None, precision: int = 2) -> str:
    return f"{numerator / denominator:.{precision}f}×" if numerator and denominator else MISSING_VALUE


def print_row(row: Row, is_first_row: bool) -> None:
    if is_first_row:
        print("|", " | ".join(row), "|")
        print("|" + "".join("---|" if title in ("case", "job", "answer") else "--:|" for title in row))
    print("|", " | ".join(row.values()), "|", flush=True)


def print_environment(bench: Bench) -> None:
    cpu_model_match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    commit = _read_first_line("git", "-C", str(SCRIPTS_DIR), "describe", "--always", "--dirty")
    hadoop_version_match = re.search(r"<hadoop\.version>(.*?)<", (SCRIPTS_DIR / "hadoop/pom.xml").read_text())
    print(
        f"- Hardware: {cpu_model_match[1] if cpu_model_match else platform.machine()}, {count_cores()} cores, {memory_gib:.0f} GiB, "
        f"{platform.system()} {platform.release()}; load {os.getloadavg()[0]:.1f} at the start.\n"
        f"- Versions: commit {commit}, {_read_first_line('rustc', '--version')}, DuckDB {version('duckdb')}, "
        f"Polars {version('polars')}, ClickHouse {version('chdb-core')}, "
        f"Hadoop {hadoop_version_match[1] if hadoop_version_match else MISSING_VALUE} on {_read_first_line('java', '--version')}.\n"
        f"- Method: scale {bench.inputs.scale:g}, seed {bench.inputs.seed}. The median time of {bench.run_count} runs, or "
        f"of as many as start within {bench.time_limit_seconds:g} s; the highest peak RSS."
    )
    if bench.ours_only:
        print("- The peers' figures and answers are those of their last run on the same input.")


def count_cores() -> int:
    return len(os.sched_getaffinity(0))


def _read_first_line(*command: str) -> str:
    if not shutil.which(command[0]):
        return MISSING_VALUE
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition("\n")[0] or MISSING_VALUE
