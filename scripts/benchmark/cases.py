"""The jobs and shapes of input, and the measurements that need only our binaries and the peers."""

import dataclasses
import math
import shutil
import statistics
import subprocess
import time

from . import answers
from .inputs import compute_size_mb
from .measure import SCRIPTS_DIR, Arguments, Bench
from .tables import MISSING_VALUE, Row, format_cpu_seconds, format_peak_memory, format_ratio, format_seconds

# case: (job, input)
JOBS = {
    "index-step-one": ("index-step-one", "books"),
    "index-step-two": ("index-step-two", "postings"),
    "invert-index": ("invert-index", "books-tabs"),
    "kv-text": ("kv-text", "books"),
    "anagram": ("anagram", "dictionaries"),
    "number-sort": ("number-sort", "numbers"),
    "small-files": ("index-step-one", "pages"),
}
USER_JOBS = {
    "word-count": ("word-count", "books"),
    "flow-sum": ("flow-sum", "flows"),
    "quoted-csv": ("flow-sum", "flows-quoted"),
    "dearest-item": ("dearest-item", "sales"),
    "reduce-join": ("reduce-join", "orders"),
    "grep-count": ("grep-count", "access-log"),
    "k-means": ("k-means", "points-small"),
    "terasort": ("terasort", "tera-records"),
    "pipeline": ("pipeline", "books"),
}
THREAD_CASES = JOBS | {job: USER_JOBS[job] for job in ("word-count", "flow-sum", "grep-count")}
DISTRIBUTION_CASES = {
    "long-keys": ("index-step-one", "addresses"),
    "hot-keys": ("index-step-one", "hot-words"),
    "one-file": ("index-step-one", "one-file"),
    "uneven-files": ("index-step-one", "uneven"),
    "prose": ("index-step-one", "prose"),
    "source-tree": ("index-step-one", "source-tree"),
    "source-step-one": ("index-step-one", "source-code"),
    "source-invert": ("invert-index", "source-code"),
    "source-kv-text": ("kv-text", "source-code"),
    "source-word-count": ("word-count", "source-code"),
    "nearly-sorted": ("number-sort", "numbers-nearly-sorted"),
    "skewed": ("number-sort", "numbers-skewed"),
    "repeated": ("number-sort", "numbers-repeated"),
    "64-bit": ("number-sort", "numbers-64-bit"),
    "mixed": ("number-sort", "numbers-mixed"),
}
# The peers' usual queries for these jobs are made for simpler text.
PEER_JOBS = {
    ("invert-index", "source-code"): "invert-index-spaces",
    ("kv-text", "source-code"): "kv-text-indented",
    ("flow-sum", "flows-quoted"): "flow-sum-quoted",
}
# Each peer's name, and its Python module.
PEERS = {"DuckDB": "duckdb", "Polars": "polars", "ClickHouse": "chdb"}


def get_job_options(bench: Bench, job: str) -> Arguments:
    """The peers take the same."""
    if job == "reduce-join":
        return ["--products", bench.inputs["products"]]
    if job == "k-means":
        return ["--files", f"{bench.inputs['centroids'] / 'text00000.txt'}#centroids", "--max-iterations", "10"]
    return ["--pattern", "/wiki/[A-Za-z]+"] if job == "grep-count" else []


def measure_against_peers(bench: Bench, job: str, name: str) -> Row:
    source, options = bench.inputs[name], get_job_options(bench, job)
    our_command = bench.build_job_command(job, source, *options)
    peer_job = PEER_JOBS.get((job, name), job)
    peers = {title: bench.build_peer_command(module, peer_job, source, *options) for title, module in PEERS.items()}
    bench.run_interleaved_commands([our_command, *peers.values()], answers.get_job_fingerprint(job))
    fastest_peer = min(peers.values(), key=lambda peer: peer.seconds or math.inf)
    return {
        "input": f"{compute_size_mb(source):,.0f} MB",
        "ours": format_seconds(our_command),
        "our CPU time": format_cpu_seconds(our_command),
        **{title: format_seconds(peer) for title, peer in peers.items()},
        "speedup": format_ratio(fastest_peer.seconds, our_command.seconds, 1),
        "our peak": format_peak_memory(our_command),
        "fastest baseline's peak": format_peak_memory(fastest_peer),
        "answer": bench.compare_answers(our_command, *peers.values()),
    }


def measure_thread_scaling(bench: Bench, job: str, name: str) -> Row:
    source, options = bench.inputs[name], get_job_options(bench, job)
    one_thread_run, two_thread_run = (bench.build_job_command(job, source, *options, "--threads", count) for count in ("1", "2"))
    bench.run_interleaved_commands([one_thread_run, two_thread_run], answers.hash_bytes)
    return {
        "1 thread": format_seconds(one_thread_run),
        "2 threads": format_seconds(two_thread_run),
        "speedup": format_ratio(one_thread_run.seconds, two_thread_run.seconds),
        # two_thread_run = one_thread_run * (serial + (1 - serial) / 2)
        "serial, by Amdahl": f"{2 * two_thread_run.seconds / one_thread_run.seconds - 1:.1%}" if one_thread_run.seconds and two_thread_run.seconds else MISSING_VALUE,
        "answer": bench.compare_answers(two_thread_run, one_thread_run),
    }


def measure_memory_limit(bench: Bench, job: str, name: str) -> Row:
    source = bench.inputs[name]
    unlimited_run, limited_run = bench.build_job_command(job, source), bench.build_job_command(job, source, "--memory", "64M")
    duckdb_run = bench.build_peer_command("duckdb", job, source, "--memory", "64M")
    bench.run_interleaved_commands([unlimited_run, limited_run, duckdb_run], answers.get_job_fingerprint(job))
    if limited_run.peak_mib > 64:
        bench.errors.append(f"{limited_run.name}: a peak of {format_peak_memory(limited_run)}")
    return {
        "in memory": format_seconds(unlimited_run),
        "at 64M": format_seconds(limited_run),
        "slowdown": format_ratio(limited_run.seconds, unlimited_run.seconds),
        "our peak": format_peak_memory(limited_run),
        "DuckDB at 64M": format_seconds(duckdb_run),
        "DuckDB's peak": format_peak_memory(duckdb_run),
        "answer": bench.compare_answers(limited_run, unlimited_run, duckdb_run),
    }


def measure_memory_scaling(bench: Bench, job: str, name: str) -> Row:
    small_input = bench.inputs[name]
    temporary_directory = bench.scratch / "tenfold"
    large_input = dataclasses.replace(bench.inputs, scale=10 * bench.inputs.scale, temporary_directory=temporary_directory)[name]
    small_run, large_run = (bench.build_job_command(job, source, "--memory", "64M") for source in (small_input, large_input))
    small_run.has_answer = False
    # No peer finishes in so little memory, so the check is only that a run without the limit agrees.
    reference = dataclasses.replace(bench.build_job_command(job, large_input), runs_once=True)
    bench.run_interleaved_commands([small_run, large_run, reference], answers.hash_bytes)
    if large_run.peak_mib > 64:
        bench.errors.append(f"{large_run.name}: a peak of {format_peak_memory(large_run)}")
    large_megabytes = compute_size_mb(large_input)
    shutil.rmtree(temporary_directory)
    record_count = sum(path.read_bytes().count(b"\n") for path in small_input.iterdir())
    return {
        "input": f"{large_megabytes:,.0f} MB",
        "time, 10% of input": format_seconds(small_run),
        "time, full input": format_seconds(large_run),
        "growth": format_ratio(large_run.seconds, small_run.seconds, 1),
        "CPU time": " to ".join(format_cpu_seconds(run) for run in (small_run, large_run)),
        "CPU growth": format_ratio(large_run.cpu_seconds, small_run.cpu_seconds, 1),
        "n log n": format_ratio(10 * math.log(10 * record_count), math.log(record_count), 1),
        "bytes written": " to ".join(f"{run.written_mb:,.0f} MB" for run in (small_run, large_run)),
        "our peak": format_peak_memory(large_run),
        "answer": bench.compare_answers(large_run, reference),
    }


def measure_startup(bench: Bench, job: str) -> Row:
    """Timed with nothing in between, and far more often, since each run takes a millisecond or so."""
    sample_directory = SCRIPTS_DIR.parent / job / "sample"
    commands: list[Arguments] = [
        [shutil.which("mkdir") or "mkdir", bench.output],
        [bench.get_binary_path(job), "--no-sync", sample_directory, bench.output],
    ]
    times: list[list[float]] = [[], []]
    for _ in range(40 * bench.run_count):
        for command, command_times in zip(commands, times, strict=True):
            start_time = time.perf_counter()
            subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
            command_times.append(time.perf_counter() - start_time)
            shutil.rmtree(bench.output)
    mkdir_seconds, our_seconds = map(statistics.median, times)
    return {"ours": f"{our_seconds * 1e3:.2f} ms", "mkdir": f"{mkdir_seconds * 1e3:.2f} ms", "ratio": format_ratio(our_seconds, mkdir_seconds, 1)}
