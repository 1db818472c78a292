"""Times the jobs beside DuckDB, Polars, ClickHouse and Hadoop, checks the answers and prints Markdown tables."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import cases, chart, features, hadoop, launcher, options, streaming, tables
from .inputs import Inputs
from .measure import SCRIPTS_DIR, Bench
from .tables import Row

Cases = Mapping[str, Callable[[Bench], Row]]


class Suite(NamedTuple):
    caption: str
    cases: Cases


def bind_cases(measure: Callable[..., Row], table: dict[str, tuple[str, str]]) -> Cases:
    return {case: partial(measure, job=job, name=name) for case, (job, name) in table.items()}


SUITES = {
    "peers": Suite(
        "Against DuckDB, Polars and ClickHouse. The speedup is over the fastest of them.",
        bind_cases(cases.measure_against_peers, cases.JOBS),
    ),
    "users": Suite(
        "Jobs on the public API, and run-pipeline.sh as a whole, against one query of each peer. For k-means the peers "
        "load the points once and run one query for each round.",
        bind_cases(cases.measure_against_peers, cases.USER_JOBS),
    ),
    "shapes": Suite(
        "Other data distributions, against the same baselines.",
        bind_cases(cases.measure_against_peers, cases.DISTRIBUTION_CASES),
    ),
    "threads": Suite(
        "One thread against two, with one reducer. The serial share is of the time on one thread.",
        bind_cases(cases.measure_thread_scaling, cases.THREAD_CASES),
    ),
    "memory": Suite("Under a memory limit of 64 MiB.", bind_cases(cases.measure_memory_limit, cases.JOBS)),
    "growth": Suite(
        "Ten times the input, under a memory limit of 64 MiB. What is written includes the output.",
        bind_cases(cases.measure_memory_scaling, {job: cases.JOBS[job] for job in ("index-step-one", "number-sort")}),
    ),
    "options": Suite(
        "index-step-one. The cost is against the plain run plus the library alone; per byte for accents and chinese.",
        options.CASES,
    ),
    "features": Suite(
        "The plain run is word-count on the same text. For tagged-records and the cases that end in -out it is a copy to plain local "
        "files, and for chain it is invert-index.",
        features.CASES,
    ),
    "hadoop": Suite(
        "Against the Java versions on Hadoop's local runner, with a map task on each core and the JVM's start included.",
        hadoop.CASES,
    ),
    "streaming": Suite(
        "stream-job counts words with two reducers. The limit is the scripts' own CPU time over the cores. "
        "Our ratios are relative to the limit, and the others' to our time.",
        streaming.CASES,
    ),
    "launcher": Suite(
        "mr-hadoop against Hadoop's commands on a real HDFS. Our tutorial runs on the emulated HDFS; put and cat "
        "transfer 1 GB at scale 1.",
        launcher.CASES,
    ),
    "startup": Suite(
        "Each job on its sample, against mkdir.",
        {job: partial(cases.measure_startup, job=job) for job in hadoop.JAVA_JOBS},
    ),
}

ENVIRONMENT_HELP = """
environment:
  MR_BENCH_DIR  holds the inputs and, during a run, the outputs (default: target/bench)
  MR_BIN_DIR    the default of --binaries

Needs Debian or a relative, with GNU time, gzip, bzip2 and zstd; the suites that run Hadoop need a JDK and Maven.
At scale 1 the inputs take about 8 GB, and growth needs 20 GB more while it runs. The status is 1 if a job fails,
returns a wrong answer or exceeds its memory limit."""


def parse_positive_float(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def parse_arguments() -> argparse.Namespace:
    suite_listing = "".join(f"  {name:10}{' '.join(suite.cases)}\n" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="bench",
        description=__doc__,
        epilog=f"suites and their cases:\n{suite_listing}{ENVIRONMENT_HELP}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    add_argument("-c", "--case", action="append", metavar="GLOB", help="only these cases; may be repeated")
    add_argument("--scale", type=parse_positive_float, default=1, help="1, the default, makes most inputs about 300 MB")
    add_argument("--seed", type=int, default=1)
    add_argument("--runs", type=int, default=5, help="the maximum number of runs of one command (default: 5)")
    add_argument(
        "--time-limit",
        dest="time_limit_seconds",
        type=float,
        default=4,
        metavar="S",
        help="do not repeat a command whose runs total more than S seconds (default: 4)",
    )
    add_argument("--timeout", type=parse_positive_float, default=300, metavar="S", help="stop a run after S seconds (default: 300)")
    add_argument(
        "--binaries",
        type=Path,
        default=os.environ.get("MR_BIN_DIR") or None,
        metavar="DIR",
        help="the binaries to time, with examples/ below them (default: a fresh release build)",
    )
    add_argument("--ours-only", action="store_true", help="run no peer; use their figures and answers from their last run")
    add_argument(
        "--hdfs",
        metavar="URI",
        help="a directory for the features suite, which leaves bench-input and bench-output there",
    )
    add_argument("--chart", type=Path, metavar="FILE", help="draw the peers and users suites as SVG")
    args = parser.parse_intermixed_args()

    if unknown_suites := set(args.suites) - set(SUITES):
        parser.error(f"unknown suite: {', '.join(unknown_suites)}")
    if args.runs < 1 or args.seed < 0:
        parser.error("--runs must be at least 1, and --seed at least 0")
    patterns = args.case or ["*"]

    def is_selected(case: str) -> bool:
        return any(fnmatch(case, glob) for glob in patterns) and (args.hdfs or case not in features.HDFS_CASES)

    suites = args.suites or SUITES
    args.selected_cases = {name: selected_cases for name in suites if (selected_cases := list(filter(is_selected, SUITES[name].cases)))}
    if not args.selected_cases:
        parser.error("no case matches; hdfs-in and hdfs-out need --hdfs")
    if args.chart and "peers" not in args.selected_cases:
        parser.error("--chart needs the peers suite")
    return args


def build_binaries(target_directory: Path) -> Path:
    build_command = ["cargo", "build", "--release", "--workspace", "--bins", "--example=library_alone", "--example=library_job"]
    if subprocess.run(build_command, cwd=SCRIPTS_DIR.parent, stdout=sys.stderr, check=False).returncode:
        raise SystemExit(1)
    return target_directory / "release"


def run_suite(bench: Bench, name: str, selected_cases: list[str]) -> dict[str, Row]:
    print(f"\n## {name}\n\n{SUITES[name].caption}\n", flush=True)
    rows: dict[str, Row] = {}
    for case in selected_cases:
        error_count = len(bench.errors)
        rows[case] = SUITES[name].cases[case](bench)
        tables.print_row({"case": case} | rows[case], is_first_row=len(rows) == 1)
        bench.errors[error_count:] = [f"{name}, {case}: {error}" for error in bench.errors[error_count:]]
    return rows


def main() -> int:
    args = parse_arguments()
    if not shutil.which("time"):
        raise SystemExit("bench: GNU time is needed, but is not on PATH")
    target_directory = Path(os.environ["CARGO_TARGET_DIR"])
    cache_directory = Path(os.environ.get("MR_BENCH_DIR") or target_directory / "bench").resolve()
    cache_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_directory, prefix="run-") as scratch:
        inputs = Inputs(cache_directory, args.scale, args.seed)
        binaries = args.binaries.resolve() if args.binaries else build_binaries(target_directory)
        bench = Bench(
            inputs,
            binaries,
            Path(scratch),
            args.runs,
            args.time_limit_seconds,
            args.timeout,
            args.ours_only,
            args.hdfs,
        )
        tables.print_environment(bench)
        speedups: dict[str, float] = {}
        for name, selected_cases in args.selected_cases.items():
            rows = run_suite(bench, name, selected_cases)
            if name in ("peers", "users"):
                ratios = {case: row["speedup"] for case, row in rows.items()}
                speedups |= {case: float(ratio[:-1]) for case, ratio in ratios.items() if ratio.endswith("×")}
                if args.chart and speedups:
                    args.chart.write_text(chart.draw_svg(speedups), "utf-8")
    for error in bench.errors:
        print(f"bench: {error}", file=sys.stderr)
    return 1 if bench.errors else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
