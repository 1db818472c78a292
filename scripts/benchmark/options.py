"""What each option or kind of text costs index-step-one, against its plain run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from . import answers
from .inputs import compute_size_mb
from .measure import Bench, TimedCommand
from .tables import MISSING_VALUE, Row, format_ratio, format_seconds

JOB = "index-step-one"


def compare_with_baseline(
    bench: Bench,
    baseline: TimedCommand,
    our_command: TimedCommand,
    *,
    reference: TimedCommand | None = None,
    library_command: TimedCommand | None = None,
    fingerprint: answers.Fingerprint = answers.hash_bytes,
    bytes_ratio: float = 1,
) -> Row:
    """The answer must be that of `reference`, or else of the plain run."""
    if reference:
        reference.runs_once, baseline.has_answer = True, False
    bench.run_interleaved_commands([timed_command for timed_command in (baseline, our_command, reference, library_command) if timed_command], fingerprint)
    baseline_seconds = baseline.seconds and baseline.seconds * bytes_ratio + (library_command and library_command.seconds or 0)
    return {
        "plain": format_seconds(baseline),
        "library alone": format_seconds(library_command) if library_command else MISSING_VALUE,
        "with the option": format_seconds(our_command),
        "cost": format_ratio(our_command.seconds, baseline_seconds),
        "answer": bench.compare_answers(our_command, reference or baseline),
    }


def build_baseline_command(bench: Bench, name: str = "books") -> TimedCommand:
    return bench.build_job_command(JOB, bench.inputs[name])


def build_library_command(bench: Bench, workload: str, name: str) -> TimedCommand:
    command = [bench.get_binary_path("library_alone"), workload, *sorted(bench.inputs[name].iterdir())]
    return TimedCommand(f"library_alone {workload}", [str(argument) for argument in command], has_answer=False)


def measure_crlf(bench: Bench) -> Row:
    return compare_with_baseline(bench, build_baseline_command(bench), build_baseline_command(bench, "books-crlf"))


def measure_reducers(bench: Bench) -> Row:
    our_command = bench.build_job_command(JOB, bench.inputs["books"], "--reducers", "8")
    return compare_with_baseline(bench, build_baseline_command(bench), our_command, fingerprint=answers.hash_unordered_lines)


def measure_ignore_case(bench: Bench) -> Row:
    books = bench.inputs["books"]
    reference = bench.build_peer_command("duckdb", f"{JOB}-lower", books)
    return compare_with_baseline(
        bench, build_baseline_command(bench), bench.build_job_command(JOB, books, "--ignore-case"), reference=reference
    )


def measure_pipe(bench: Bench) -> Row:
    our_command = bench.build_job_command(JOB, "-")
    command = ["sh", "-c", 'cat "$0" | "$@"', bench.inputs["one-file"] / "stdin", *our_command.command]
    return compare_with_baseline(
        bench, build_baseline_command(bench, "one-file"), replace(our_command, command=list(map(str, command)))
    )


def measure_sync(bench: Bench) -> Row:
    return compare_with_baseline(
        bench, build_baseline_command(bench), bench.build_job_command(JOB, bench.inputs["books"], sync=True)
    )


def measure_report(bench: Bench) -> Row:
    report_file = bench.scratch / "report.html"
    our_command = replace(bench.build_job_command(JOB, bench.inputs["books"], "--report", report_file), post_command=["rm", "-f", report_file])
    return compare_with_baseline(bench, build_baseline_command(bench), our_command)


def measure_language(bench: Bench, name: str) -> Row:
    source = bench.inputs[name]
    bytes_ratio = compute_size_mb(source) / compute_size_mb(bench.inputs["books"])
    reference = bench.build_peer_command("duckdb", JOB, source)
    return compare_with_baseline(
        bench, build_baseline_command(bench), build_baseline_command(bench, name), reference=reference, bytes_ratio=bytes_ratio
    )


def measure_compressed_input(bench: Bench, codec: str) -> Row:
    name = f"books-{codec}"
    library_command = build_library_command(bench, codec, name)
    return compare_with_baseline(
        bench,
        build_baseline_command(bench),
        build_baseline_command(bench, name),
        library_command=library_command,
        fingerprint=answers.hash_rows_without_extensions,
    )


def measure_gbk(bench: Bench) -> Row:
    our_command = bench.build_job_command(JOB, bench.inputs["chinese-prose-gbk"], "--encoding", "gbk")
    library_command = build_library_command(bench, "gbk", "chinese-prose-gbk")
    return compare_with_baseline(bench, build_baseline_command(bench, "chinese-prose"), our_command, library_command=library_command)


def measure_tokenizer(bench: Bench, rule: str, name: str) -> Row:
    our_command = bench.build_job_command(JOB, bench.inputs[name], "--words", rule)
    # No peer tokenizes this way, so the check is only that the engine's other path agrees.
    reference = bench.build_job_command(JOB, bench.inputs[name], "--words", rule, "--no-combiner")
    return compare_with_baseline(
        bench, build_baseline_command(bench, name), our_command, reference=reference, library_command=build_library_command(bench, rule, name)
    )


CASES: dict[str, Callable[[Bench], Row]] = {
    "crlf": measure_crlf,
    "8-reducers": measure_reducers,
    "ignore-case": measure_ignore_case,
    "pipe": measure_pipe,
    "sync": measure_sync,
    "report": measure_report,
    "accents": partial(measure_language, name="polish-words"),
    "chinese": partial(measure_language, name="chinese-words"),
    **{codec: partial(measure_compressed_input, codec=codec) for codec in ("gz", "zst", "bz2")},
    "gbk": measure_gbk,
    "words-unicode": partial(measure_tokenizer, rule="unicode", name="prose"),
    "words-chinese": partial(measure_tokenizer, rule="chinese", name="chinese-prose"),
}
