"""Runs commands interleaved, and records their time, peak memory and answer."""

import contextlib
import os
import pickle
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .answers import Fingerprint
from .inputs import Inputs

SCRIPTS_DIR = Path(__file__).resolve().parent.parent
Arguments = Sequence[str | Path]


@dataclass
class TimedCommand:
    """A command, and the measurements of its runs."""

    name: str
    command: Arguments
    # Runs, untimed, after each run.
    post_command: Arguments = ()
    prints_seconds: bool = False
    # Runs once, only to provide the expected answer.
    runs_once: bool = False
    may_fail: bool = False
    has_answer: bool = True
    is_peer: bool = False

    times: list[float] = field(default_factory=list)
    cpu_times: list[float] = field(default_factory=list)
    written_mb: float = 0
    peak_mib: float = 0
    answer: object = None
    failure: str = ""

    @property
    def seconds(self) -> float | None:
        return None if self.failure else statistics.median(self.times)

    @property
    def cpu_seconds(self) -> float | None:
        return None if self.failure else statistics.median(self.cpu_times)


@dataclass
class Bench:
    """The settings of one benchmark run, and the errors that it has found."""

    inputs: Inputs
    binaries: Path
    scratch: Path
    run_count: int
    time_limit_seconds: float
    timeout: float
    ours_only: bool
    # The URI of a directory on HDFS.
    hdfs_uri: str | None
    errors: list[str] = field(default_factory=list)

    @property
    def output(self) -> Path:
        """The output directory of every command."""
        return self.scratch / "output"

    def get_binary_path(self, name: str) -> Path:
        example_path = self.binaries / "examples" / name
        return example_path if example_path.exists() else self.binaries / name

    def build_job_command(self, job: str, source: str | Path, *options: str | Path, sync: bool = False) -> TimedCommand:
        """No peer syncs its output, so `sync` is off by default."""
        flags = [*options, *([] if sync else ["--no-sync"])]
        pipeline: Arguments = ["env", f"MR_BIN_DIR={self.binaries}", SCRIPTS_DIR / "run-pipeline.sh"]
        program = pipeline if job == "pipeline" else [self.get_binary_path(job)]
        command = [*program, *flags, "--temp-dir", self.scratch, source, self.output]
        return TimedCommand(" ".join(map(str, [job, *options])), command)

    def build_peer_command(self, peer: str, job: str, source: Path, *options: str | Path) -> TimedCommand:
        command: Arguments = [sys.executable, SCRIPTS_DIR / "benchmark/peers.py", peer, job, source, self.output, *options]
        return TimedCommand(peer, command, prints_seconds=True, may_fail=True, is_peer=True)

    def run_interleaved_commands(self, timed_commands: Sequence[TimedCommand], fingerprint: Fingerprint) -> None:
        """Interleaves the runs, so that noise affects all commands equally. Each stops at the time limit."""
        peers = [timed_command for timed_command in timed_commands if timed_command.is_peer]
        if self.ours_only:
            timed_commands = [timed_command for timed_command in timed_commands if not timed_command.is_peer]
        for run_index in range(self.run_count):
            for timed_command in timed_commands:
                if run_index and (timed_command.runs_once or timed_command.failure or sum(timed_command.times) > self.time_limit_seconds):
                    continue
                self._run_command(timed_command)
                if not run_index and not timed_command.failure and timed_command.has_answer:
                    timed_command.answer = fingerprint(self.output)
                shutil.rmtree(self.output, ignore_errors=True)
        for peer in peers:
            self._save_or_load_peer(peer)

    def _save_or_load_peer(self, peer: TimedCommand) -> None:
        """Saves a peer's measurements and answer, or with --ours-only loads those of its last run."""
        command = " ".join(map(str, peer.command)).replace(str(self.scratch), "").replace(str(SCRIPTS_DIR), "")
        cache_file = self.inputs.directory / "peers" / f"{zlib.crc32(command.encode()):08x}.pickle"
        if not self.ours_only:
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            cache_file.write_bytes(pickle.dumps(vars(peer)))
        elif cache_file.exists():
            vars(peer).update(pickle.loads(cache_file.read_bytes()))
        else:
            peer.failure = "not run"

    def compare_answers(self, our_command: TimedCommand, *other_commands: TimedCommand) -> str:
        """Compares the answers of the commands that finished, and records a mismatch in `errors`."""
        finished_commands = [other_command for other_command in other_commands if not other_command.failure]
        differing_names = [other_command.name for other_command in finished_commands if other_command.answer != our_command.answer]
        if our_command.failure:
            return "NONE"
        if finished_commands and not differing_names:
            return "same"
        if self.ours_only and not finished_commands:
            return "not compared"
        outcome = f"DIFFERS from {', '.join(differing_names)}" if differing_names else "UNCHECKED"
        self.errors.append(f"{our_command.name}: the answer {outcome}")
        return outcome

    def _run_command(self, timed_command: TimedCommand) -> None:
        # A direct child would inherit this process's peak RSS, so GNU time starts the command.
        usage_file = self.scratch / "usage"
        command: Arguments = ["time", "--quiet", "-f", "%M %U %S %O", "-o", usage_file, *timed_command.command]
        seconds, status, stdout, stderr_text = _time_command(command, self.timeout)
        if status:
            out_of_memory = "outofmemory" in stderr_text.lower().replace(" ", "")
            timed_out = seconds >= self.timeout
            timed_command.failure = f"over {self.timeout:g} s" if timed_out else "out of memory" if out_of_memory else "failed"
            if not timed_command.may_fail or timed_command.failure == "failed":
                self.errors.append(f"{timed_command.name}: {timed_command.failure}\n{stderr_text[-1000:].strip()}")
        else:
            timed_command.times.append(float(stdout) if timed_command.prints_seconds else seconds)
            if timed_command.post_command:
                subprocess.run(timed_command.post_command, check=True, stdout=subprocess.DEVNULL)
        if usage_fields := usage_file.read_text().split():
            peak_kib, user_seconds, system_seconds, blocks_written = map(float, usage_fields)
            timed_command.peak_mib = max(timed_command.peak_mib, peak_kib / 1024)
            timed_command.cpu_times.append(user_seconds + system_seconds)
            timed_command.written_mb = blocks_written * 512 / 1e6


def _time_command(command: Arguments, timeout: float) -> tuple[float, int, str, str]:
    """Returns the elapsed seconds, the exit status, standard output and standard error."""
    start_time = time.perf_counter()
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, process_group=0)

    def terminate_process_group() -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)

    # Python's own timeout polls, which would distort short times.
    timer = threading.Timer(timeout, terminate_process_group)
    timer.start()
    try:
        stdout, stderr_text = process.communicate()
    except KeyboardInterrupt:
        terminate_process_group()
        process.communicate()
        raise
    finally:
        timer.cancel()
    return time.perf_counter() - start_time, process.returncode, stdout.decode(), stderr_text.decode(errors="replace")
